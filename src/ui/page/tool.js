// What the tabs for the storm, advice, code and fitting share: one question, asked again whenever it changes.

/** @import { Question, Scenario } from "./protocol.js" */
import { followDescription, isDescriptionPending } from "./description.js";
import { button, byId, make } from "./dom.js";
import { markLine } from "./editor.js";
import { Lane } from "./engine.js";
import { follow, isSameScenario } from "./state.js";
import { openTab } from "./tabs.js";

/**
 * @template Answer
 * @typedef {object} Tool
 * @property {string} tab Its elements are `#TAB-status` and `#TAB-output`.
 * @property {string} doing What to say while the engine works.
 * @property {boolean} [isSlow] If so, its last answer is hidden while it works, rather than dimmed.
 * @property {() => boolean} [isNeededAnyway] Whether to go on while another tab is open.
 * @property {() => void} [onProblem]
 * @property {() => { scenario: Scenario, question: Question } | null} prepare Fills the tab's choices, and reads them.
 * @property {(answer: Answer, output: HTMLElement) => void} show
 */

/**
 * @template Answer
 * @param {Tool<Answer>} tool
 * @returns {void}
 */
export function startTool({ tab, doing, isSlow, isNeededAnyway, onProblem, prepare, show }) {
  const status = byId(`${tab}-status`);
  const output = byId(`${tab}-output`);
  /** @type {Lane<Answer>} */
  const lane = new Lane();
  /** @type {{ scenario: Scenario, question: string } | undefined} */
  let asked;
  let shownName = "";

  /** @type {(isWaiting: boolean) => void} */
  const setWaiting = (isWaiting) => {
    output.classList.toggle("is-waiting", isWaiting);
    // Its buttons would act on what is about to be replaced.
    output.inert = isWaiting;
    byId(tab).ariaBusy = String(isWaiting);
  };

  const stop = () => {
    lane.cancel();
    setWaiting(false);
    const again = button("Try again", () => {
      asked = undefined;
      update();
    });
    status.replaceChildren(make("p", { className: "status" }, "Stopped.", again));
    again.focus();
  };

  const update = () => {
    const request = openTab() === tab || isNeededAnyway?.() ? prepare() : null;
    if (!request) {
      if (lane.isBusy || openTab() === tab) asked = undefined;
      lane.cancel();
      output.hidden ||= !asked;
      if (!asked) status.replaceChildren();
      return;
    }
    const question = JSON.stringify(request.question);
    if (isSameScenario(request.scenario, asked?.scenario) && question === asked?.question) return;
    setWaiting(true);
    // It would pass for an answer about this scenario.
    if (isSlow || request.scenario.name !== shownName) output.hidden = true;
    // The choices may be about to change.
    if (isDescriptionPending()) {
      asked = undefined;
      lane.cancel();
      return;
    }
    asked = { scenario: request.scenario, question };
    const count = make("span");
    const line = [make("progress", { ariaLabel: doing }), doing, count, button("Stop", stop)];
    status.replaceChildren(...(output.hidden ? [make("p", { className: "status" }, ...line)] : []));
    lane.ask(request.scenario, request.question, {
      // A search does not know how many trials it will need.
      onProgress({ done }) {
        count.textContent = done > 0 ? `${done.toLocaleString("en")} trials so far` : "";
      },
      onAnswer(answer) {
        setWaiting(false);
        status.replaceChildren();
        output.hidden = false;
        shownName = request.scenario.name;
        if (tab !== "fit") markLine(null);
        show(answer, output);
      },
      onProblem(problem) {
        setWaiting(false);
        onProblem?.();
        output.hidden = true;
        status.replaceChildren(make("div", { className: "problem", role: "alert" }, make("pre", {}, problem.message)));
        if (tab !== "fit" && problem.line) markLine(problem);
      },
    });
  };
  follow(update);
  followDescription(update);
}
