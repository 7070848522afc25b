// The tab of advice.

/** @import { Advice, Proposal } from "./protocol.js" */
import { description, diagram, edit } from "./description.js";
import { button, byId, find, make, offer } from "./dom.js";
import { copy } from "./notice.js";
import { look, state } from "./state.js";
import { startTool } from "./tool.js";

const policyChoice = find("advice-policy", HTMLSelectElement);

/** @returns {void} */
export function startAdvice() {
  policyChoice.onchange = () => {
    const [subject, policy] = JSON.parse(policyChoice.value);
    look({ subject, policy: policy ?? state.view.policy });
  };
  byId("get-advice").onclick = () => {
    look({ tab: "advice" });
    byId("advice-tab").focus();
  };
  startTool({
    tab: "advice",
    doing: "Looking for the smallest change that fixes it…",
    isSlow: true,
    prepare() {
      const [subject, policy] = JSON.parse(offerSubjects());
      return { scenario: state.scenario, question: { ask: "advise", policy, server: subject === "server" } };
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
      for (const code of output.querySelectorAll("pre")) {
        code.before(button("Copy the code", () => copy(code.textContent ?? "", "The code is copied.")));
      }
    },
  });
}

/** @returns {string} What is to be fixed, as JSON: a kind of subject, and for "policy" its name. */
function offerSubjects() {
  const compared = description?.compared ?? [];
  const hasLayers = diagram?.boxes.some(({ level }) => level > 1) ?? false;
  const choices = [
    ...(hasLayers ? [{ value: ["layers"], label: "every layer" }] : []),
    ...compared.map((name) => ({ value: ["policy", name], label: name })),
    { value: ["server"], label: "the server" },
  ];
  const { subject, policy } = state.view;
  const wanted = subject === "layers" || subject === "server" ? [subject] : ["policy", policy];
  const values = choices.map(({ value }) => JSON.stringify(value));
  return offer(
    policyChoice,
    values,
    JSON.stringify(wanted),
    choices.map(({ label }) => label),
  );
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
