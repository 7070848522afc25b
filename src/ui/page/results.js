// The tab of results. Its `data-state` says how far they can be trusted: running, early, stopped, stale or current.

/** @import { Chart, Figures, Problem, Scenario } from "./protocol.js" */
import { ChartFigure } from "./charts.js";
import { markControl } from "./controls.js";
import { byId, find, setChildren } from "./dom.js";
import { goToLine, markLine } from "./editor.js";
import { clearDifference, showDifference } from "./pin.js";

const NARROWEST_CHART = 340;
const WIDEST_CHART = 900;
/** Charts are drawn again only when their room changes by this much. */
const WIDTH_STEP = 20;
const SECONDS_BEFORE_AN_ESTIMATE = 0.5;

const phone = matchMedia("(width < 40rem)");
const tab = byId("results");
const charts = byId("charts");
const progress = find("run-progress", HTMLProgressElement);

/** How many trials the table is of, in words. */
let shownTrials = "";
/** The charts come after their table, and an error can come in between. */
let chartsMatchTable = false;
/**
 * By name, so that each keeps the title and the size that the user has given it.
 * @type {Map<string, ChartFigure>}
 */
const chartFigures = new Map();
/** What `#run-status` says before the time that is left. */
let status = "";
let estimate = "";

/** @returns {number} */
export function chartWidth() {
  const width = Math.floor(tab.clientWidth / WIDTH_STEP) * WIDTH_STEP;
  return Math.min(Math.max(width, NARROWEST_CHART), WIDEST_CHART);
}

/**
 * @param {"running" | "early" | "stopped" | "stale" | "current"} state
 * @param {string} text
 * @returns {void}
 */
function setState(state, text) {
  tab.dataset.state = state;
  status = text;
  if (state !== "early") estimate = "";
  byId("run-status").textContent = status + estimate;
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
  chartFigures.clear();
  markProblem(null);
  clearDifference();
  shownTrials = "";
}

/**
 * @param {number} share
 * @param {number} seconds That the run has taken so far.
 * @returns {void}
 */
export function showProgress(share, seconds) {
  progress.value = share;
  const left = Math.ceil((seconds * (1 - share)) / share);
  if (seconds < SECONDS_BEFORE_AN_ESTIMATE || share === 0 || tab.dataset.state === "current") return;
  const time = left < 90 ? `${left} s` : left < 5400 ? `${Math.round(left / 60)} min` : `${Math.round(left / 3600)} h`;
  estimate = ` · about ${time} left`;
  byId("run-status").textContent = status + estimate;
}

/** @returns {void} */
export function showStopped() {
  const isEarly = tab.dataset.state === "early";
  setState("stopped", isEarly ? `Stopped after ${shownTrials}` : "Stopped");
  if (!isEarly) clearResults();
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
  const wasOpen = new Map([...byId("outcome").querySelectorAll("details")].map((fold) => [fold.className, fold.open]));
  byId("findings").innerHTML = figures.findings;
  byId("grounds").innerHTML = figures.grounds;
  for (const fold of byId("outcome").querySelectorAll("details")) {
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
  const shown = drawn.map((chart) => {
    const known = chartFigures.get(chart.name);
    known?.show(chart);
    const figure = known ?? new ChartFigure(chart, true);
    chartFigures.set(chart.name, figure);
    return figure.element;
  });
  setChildren(charts, shown);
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
export function markProblem(problem) {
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
