// The engine's description of the scenario, and changes that the engine makes to its text.

/** @import { Control, Description, Diagram, Rewrite, Scenario } from "./protocol.js" */
/** @import { State } from "./state.js" */
import { Lane } from "./engine.js";
import { announce } from "./notice.js";
import { change, follow, isSameScenario, state } from "./state.js";

/**
 * @typedef {object} Edit
 * @property {Rewrite[]} rewrites
 * @property {string} [gesture] An edit replaces one of the same gesture that still waits.
 * @property {Partial<State>} [also] What changes in the same step, if the edit is made.
 */

/**
 * Of the last text of this scenario that opened.
 * @type {Description | null}
 */
export let description = null;

/**
 * Of the last text of this scenario that was valid, so that a wrong value does not take the diagram away.
 * @type {Diagram | null}
 */
let ownDiagram = null;
/**
 * While a storm of one point of a sweep is shown: the system at that point.
 * @type {Diagram | null}
 */
export let diagramOfAPoint = null;
/**
 * The one of those two that is shown.
 * @type {Diagram | null}
 */
export let diagram = null;

/** Whether the text has since become one that does not open. */
export let isBroken = false;

/** @type {Lane<Description>} */
const lane = new Lane();
/** @type {(() => void)[]} */
const followers = [];
/** @type {Edit[]} */
let waiting = [];
/** @type {Scenario | undefined} */
let described;

/** @returns {void} */
export function startDescribing() {
  follow(() => {
    if (isSameScenario(state.scenario, described)) return;
    // These were meant for a text that typing or undo has replaced.
    waiting = [];
    if (state.scenario.name !== described?.name) [description, ownDiagram, diagram] = [null, null, null];
    described = state.scenario;
    lane.ask(described, { ask: "describe", rewrites: [] }, { onAnswer: publish, onProblem: () => publish(null) });
  });
}

/**
 * @param {() => void} follower
 * @returns {void}
 */
export function followDescription(follower) {
  followers.push(follower);
}

/**
 * @param {Edit} edit
 * @returns {void}
 */
export function edit(edit) {
  if (edit.gesture && waiting.at(-1)?.gesture === edit.gesture) waiting.pop();
  waiting.push(edit);
  makeNextEdit();
}

/** @returns {boolean} */
export function isDescriptionPending() {
  return lane.isBusy || waiting.length > 0;
}

/** @returns {void} */
function makeNextEdit() {
  const next = lane.isBusy ? undefined : waiting.shift();
  if (!next) return;
  lane.ask(
    state.scenario,
    { ask: "describe", rewrites: next.rewrites },
    {
      onAnswer(answer) {
        described = { ...state.scenario, text: answer.text };
        description = answer;
        if (answer.text !== state.scenario.text)
          change({ ...next.also, scenario: described }, { kind: "edit", gesture: next.gesture });
        if (answer.endedSweeps.length > 0) {
          announce(`That ended the sweep of ${answer.endedSweeps.join(" and ")}. Undo brings it back.`);
        }
        publish(answer);
      },
      onProblem(problem) {
        announce(problem.message.split("\n")[0]);
        // The controls go back to what the text says.
        publish(isBroken ? null : description);
      },
    },
  );
}

/**
 * @param {Description | null} answer
 * @returns {void}
 */
function publish(answer) {
  description = answer ?? description;
  ownDiagram = answer?.diagram ?? ownDiagram;
  diagram = diagramOfAPoint ?? ownDiagram;
  isBroken = answer === null;
  makeNextEdit();
  for (const follower of followers) follower();
}

/**
 * @param {Diagram | null} ofAPoint With none, the scenario's own is shown again.
 * @returns {void}
 */
export function showDiagramOf(ofAPoint) {
  if (ofAPoint === diagramOfAPoint) return;
  diagramOfAPoint = ofAPoint;
  diagram = ofAPoint ?? ownDiagram;
  for (const follower of followers) follower();
}

/**
 * @param {string[]} path
 * @returns {Control | undefined}
 */
export function controlAt(path) {
  const root = /** @type {Control | undefined} */ ({ children: description?.controls });
  return path.reduce((table, key) => table?.children?.find((own) => own.path.at(-1) === key), root);
}

/**
 * The controls at any depth that hold one value. `place` names the tables around each, and `title` adds its own label.
 * @param {Control[]} controls
 * @param {string[]} tables
 * @returns {{ control: Control, place: string, title: string }[]}
 */
export function labelledLeaves(controls = description?.controls ?? [], tables = []) {
  return controls.flatMap((control) => {
    const labels = [...tables, control.label];
    if (control.children) return labelledLeaves(control.children, labels);
    return [{ control, place: tables.join(" › "), title: labels.join(" › ") }];
  });
}
