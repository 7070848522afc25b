// The tab of advice.

/** @import { Advice, Proposal } from "./protocol.js" */
import { description, edit } from "./description.js";
import { button, byId, find, make, offer } from "./dom.js";
import { look, state } from "./state.js";
import { startTool } from "./tool.js";

const policyChoice = find("advice-policy", HTMLSelectElement);

/** @returns {void} */
export function startAdvice() {
  policyChoice.onchange = () => look({ policy: policyChoice.value });
  startTool({
    tab: "advice",
    doing: "Looking for the smallest change that fixes it…",
    prepare() {
      const policy = offer(policyChoice, description?.compared ?? [], state.view.policy);
      return { scenario: state.scenario, question: { ask: "advise", policy } };
    },
    /** @param {Advice} advice */
    show(advice, output) {
      output.innerHTML = advice.html;
      const terms = [...output.querySelectorAll("dt")];
      advice.proposals.forEach((proposal, place) => {
        const words = terms.find((term) => term.textContent === proposal.label)?.nextElementSibling;
        words?.replaceChildren(make("span", {}, ...words.childNodes), applyButton(proposal, place));
        words?.classList.add("proposal");
      });
    },
  });
}

/**
 * @param {Proposal} proposal
 * @param {number} place
 * @returns {HTMLElement}
 */
function applyButton({ label, rewrites }, place) {
  const apply = () => {
    byId("results-tab").focus();
    // The pin shows what the change did.
    edit({ rewrites, also: { pinned: state.scenario.text, view: { ...state.view, tab: "results" } } });
  };

  const properties = { className: place === 0 ? "primary" : "", ariaLabel: `Apply: ${label}` };
  return button("Apply", apply, properties);
}
