// All that a link or a reload restores. Each part of the page changes it here, and follows it.

/** @import { Files, Scenario } from "./protocol.js" */
import { setup } from "./setup.js";

/**
 * @typedef {object} State
 * @property {Scenario} scenario
 * @property {string | null} pinned The text of the scenario that results are compared with.
 * @property {Files} log The one file to fit, if any.
 * @property {View} view
 */

/** What the user is looking at. A choice that the scenario does not offer falls back to the first that it does. */
export const FIRST_VIEW = {
  tab: "results",
  policy: "",
  beside: "",
  point: "",
  trial: "0",
  call: "",
  target: "",
  columns: "",
  picked: "",
  subject: "",
};

/** @typedef {typeof FIRST_VIEW} View */

/**
 * Why the state changed. Changes in a row with one `gesture`, such as a drag, are one step to undo.
 * @typedef {{ kind: "edit", gesture?: string } | { kind: "look" } | { kind: "restore" }} Cause
 */

/** @type {State} */
export let state = { scenario: setup.opening, pinned: null, log: {}, view: FIRST_VIEW };

/** It tells apart two scenarios of one name. */
export let scenariosOpened = 0;

/** @type {((cause: Cause) => void)[]} */
const followers = [];

/**
 * @param {(cause: Cause) => void} follower
 * @returns {void}
 */
export function follow(follower) {
  followers.push(follower);
}

/**
 * @param {Partial<State>} parts
 * @param {Cause} cause
 * @returns {void}
 */
export function change(parts, cause = { kind: "edit" }) {
  state = { ...state, ...parts };
  for (const follower of followers) follower(cause);
}

/**
 * @param {Partial<View>} parts
 * @returns {void}
 */
export function look(parts) {
  change({ view: { ...state.view, ...parts } }, { kind: "look" });
}

/**
 * @param {Scenario} scenario
 * @returns {void}
 */
export function openScenario(scenario) {
  scenariosOpened += 1;
  change({ scenario, pinned: null, log: {}, view: FIRST_VIEW });
}

/**
 * @param {Scenario} one
 * @param {Scenario | undefined} other
 * @returns {boolean}
 */
export function isSameScenario(one, other) {
  return one.text === other?.text && one.name === other.name && one.files === other.files;
}
