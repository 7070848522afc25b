// The last whole result. The engine keeps nothing, so it gets this back to draw or save it with no second run.

/** @import { Chart, DrawingOptions, Scenario } from "./protocol.js" */
import { askOnce } from "./engine.js";
import { isSameScenario, state } from "./state.js";

/** @type {{ scenario: Scenario, saved: string } | undefined} */
let last;

/**
 * @param {Scenario} scenario
 * @param {string} saved
 * @returns {void}
 */
export function keepResult(scenario, saved) {
  last = { scenario, saved };
}

/** @returns {string | undefined} The current scenario's saved result, if it has one. */
export function savedResult() {
  return isSameScenario(state.scenario, last?.scenario) ? last?.saved : undefined;
}

/**
 * @param {DrawingOptions} options
 * @returns {Promise<Chart[]>} None, if the present scenario has no whole result.
 */
export async function drawAgain(options) {
  const saved = savedResult();
  if (saved === undefined) return [];
  /** @type {{ charts: Chart[] }} */
  const { charts } = await askOnce(state.scenario, { ask: "charts", saved, options });
  return saved === savedResult() ? charts : [];
}
