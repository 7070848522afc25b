// The tab of results. Its `data-state` says how far they can be trusted: running, early, stale or current.

/** @import { Chart, Figures, Problem, Scenario } from "./protocol.js" */
import { chartFigure } from "./charts.js";
import { markControl } from "./controls.js";
import { byId, find } from "./dom.js";
import { goToLine, markLine } from "./editor.js";
import { clearDifference, showDifference } from "./pin.js";

const NARROWEST_CHART = 340;
const WIDEST_CHART = 900;
/** Charts are drawn again only when their room changes by this much. */
const WIDTH_STEP = 20;

const phone = matchMedia("(width < 40rem)");
const tab = byId("results");
const charts = byId("charts");
const progress = find("run-progress", HTMLProgressElement);

/** How many trials the table is of, in words. */
let shownTrials = "";
/** The charts come after their table, and an error can come in between. */
let chartsMatchTable = false;

/** @returns {number} */
export function chartWidth() {
  const width = Math.floor(tab.clientWidth / WIDTH_STEP) * WIDTH_STEP;
  return Math.min(Math.max(width, NARROWEST_CHART), WIDEST_CHART);
}

/**
 * @param {"running" | "early" | "stale" | "current"} state
 * @param {string} status
 * @returns {void}
 */
function setState(state, status) {
  tab.dataset.state = state;
  byId("run-status").textContent = status;
}

/** @returns {void} */
export function showRunning() {
  setState("running", "Running…");
  progress.removeAttribute("value");
  charts.classList.add("is-outdated");
}

/** @returns {void} */
export function clearResults() {
  for (const id of ["findings", "charts", "grounds"]) byId(id).replaceChildren();
  clearDifference();
  shownTrials = "";
}

/**
 * @param {number} share
 * @returns {void}
 */
export function showProgress(share) {
  progress.value = share;
}

/**
 * @param {Figures} figures
 * @param {Scenario} scenario That they are of.
 * @param {boolean} isLatest Whether no change has come since.
 * @returns {void}
 */
export function showFigures(figures, scenario, isLatest) {
  markProblem(null);
  // What the reader has folded or unfolded stays so. At first, a phone has no room for the warnings.
  const wasOpen = new Map([...tab.querySelectorAll("details")].map((fold) => [fold.className, fold.open]));
  byId("findings").innerHTML = figures.findings;
  byId("grounds").innerHTML = figures.grounds;
  for (const fold of tab.querySelectorAll("details")) {
    fold.open = wasOpen.get(fold.className) ?? (fold.open && !phone.matches);
  }
  showDifference(figures, scenario);
  chartsMatchTable = false;
  const isEarly = figures.trials < figures.allTrials;
  const [trials, allTrials] = [figures.trials, figures.allTrials].map((count) => count.toLocaleString("en"));
  const noun = figures.allTrials === 1 ? "trial" : "trials";
  shownTrials = isEarly ? `${trials} of ${allTrials} ${noun}` : `${trials} ${noun}`;
  if (!isLatest) return;
  if (isEarly) setState("early", `Early: ${shownTrials}`);
  else setState("current", shownTrials);
}

/**
 * @param {Chart[]} drawn
 * @param {boolean} isLatest
 * @returns {void}
 */
export function showCharts(drawn, isLatest) {
  const old = [...charts.children];
  const figures = drawn.map((chart, index) => chartFigure(chart, old[index]));
  for (const figure of old.slice(figures.length)) figure.remove();
  charts.append(...figures.slice(old.length));
  charts.classList.toggle("is-outdated", !isLatest);
  chartsMatchTable = true;
}

/**
 * @param {Problem} problem
 * @returns {void}
 */
export function showProblem(problem) {
  markProblem(problem);
  charts.classList.toggle("is-outdated", !chartsMatchTable);
  setState("stale", shownTrials ? `Stale: the last good result, of ${shownTrials}` : "No result");
}

/**
 * @param {Problem | null} problem
 * @returns {void}
 */
function markProblem(problem) {
  byId("problem").hidden = problem === null;
  byId("problem-text").textContent = problem?.message ?? "";
  const line = problem?.line ?? 0;
  Object.assign(byId("show-line"), {
    hidden: line === 0,
    textContent: `Go to line ${line}`,
    onclick: () => goToLine(line),
  });
  markLine(problem);
  markControl(problem);
}
