// When to run the scenario, and what to show while it runs.

/** @import { Chart, Figures, Problem, Progress, Scenario } from "./protocol.js" */
import { description, followDescription, isBroken, isDescriptionPending } from "./description.js";
import { byId } from "./dom.js";
import { Lane } from "./engine.js";
import {
  chartWidth,
  clearResults,
  markProblem,
  showCharts,
  showFigures,
  showProblem,
  showProgress,
  showRunning,
  showStopped,
} from "./results.js";
import { keepResult, savedResult } from "./saved_result.js";
import { follow, isSameScenario, state } from "./state.js";
import { openTab } from "./tabs.js";

/** @typedef {{ scenario: Scenario, pinned: string | null }} Job */

/** A run this young may finish although a change has come. A drag would otherwise show nothing until it stopped. */
const GRACE_MS = 250;
const FIRST_LOOK_MS = 400;
/** Each early look runs again the trials that are done. Looks so far apart add a third to the work at most. */
const LOOK_SPACING = 4;
/** Past this share of the trials, the whole run would end before the look did. */
const LAST_LOOK_SHARE = 0.5;

/** @type {Lane<{ charts: Chart[], saved: string }>} */
const wholeRun = new Lane();
/** @type {Lane<{ charts: Chart[] }>} */
const earlyLook = new Lane();
/** @type {Lane<{ charts: Chart[] }>} */
const redrawing = new Lane();

/**
 * What the page should show.
 * @type {Job | undefined}
 */
let wanted;
/**
 * What the engine was last asked for. It lags behind during a drag.
 * @type {Job | undefined}
 */
let started;
/**
 * What the table holds all the trials of.
 * @type {Scenario | undefined}
 */
let finished;
let startTime = 0;
let graceTimer = 0;
let lookTimer = 0;
let shareDone = 0;
let drawnWidth = 0;
/**
 * What the error that is shown is about.
 * @type {Scenario | undefined}
 */
let scenarioWithError;

/** @returns {void} */
export function startRunning() {
  follow(request);
  // A fixed error goes at once, rather than when the next figures come.
  followDescription(() => {
    const isValid = !isBroken && !isDescriptionPending() && description?.diagram;
    if (!isValid || isSameScenario(state.scenario, scenarioWithError)) return;
    markProblem(null);
    // If the error is typed in again, it has to be shown again.
    if (wanted?.scenario === scenarioWithError) wanted = undefined;
  });
  byId("stop").onclick = () => {
    stop();
    showStopped();
    byId("run-again").focus();
  };
  byId("run-again").onclick = () => {
    wanted = undefined;
    request();
  };
}

/**
 * Runs the scenario, unless what is shown or under way is already for it.
 * @returns {void}
 */
export function request() {
  // The other tabs have work of their own for the engine.
  if (openTab() !== "results") {
    if (wholeRun.isBusy) wanted = undefined;
    stop();
    return;
  }
  const job = { scenario: state.scenario, pinned: state.pinned };
  // The engine lists what has changed since the pin, so a new pin needs a run unless nothing has.
  const hasChangesToList = job.pinned !== null && job.pinned !== job.scenario.text;
  const pinNeedsARun = hasChangesToList && job.pinned !== wanted?.pinned;
  if (isSameScenario(job.scenario, wanted?.scenario) && !pinNeedsARun) {
    fitCharts();
    return;
  }
  // Another scenario's figures must not stand under this one's question.
  if (job.scenario.name !== started?.scenario.name) {
    stop();
    clearResults();
  }
  wanted = job;
  showRunning();
  clearTimeout(graceTimer);
  const graceLeft = startTime + GRACE_MS - performance.now();
  if (wholeRun.isBusy && graceLeft > 0) graceTimer = setTimeout(start, graceLeft);
  else start();
}

/**
 * Draws the charts again if their room has changed, as when a pane opens.
 * @returns {void}
 */
function fitCharts() {
  const width = chartWidth();
  const saved = savedResult();
  if (width === drawnWidth || wholeRun.isBusy || saved === undefined) return;
  drawnWidth = width;
  redrawing.ask(
    state.scenario,
    { ask: "charts", saved, options: { width } },
    { onAnswer: ({ charts }) => showCharts(charts, true) },
  );
}

/** @returns {void} */
function stop() {
  clearTimeout(graceTimer);
  wholeRun.cancel();
  if (redrawing.isBusy) drawnWidth = 0;
  redrawing.cancel();
  stopLooking();
}

/** @returns {void} */
function stopLooking() {
  clearTimeout(lookTimer);
  earlyLook.cancel();
}

/** @returns {void} */
function start() {
  stop();
  const job = wanted;
  if (!job) return;
  started = job;
  startTime = performance.now();
  shareDone = 0;
  if (!isSameScenario(job.scenario, finished)) finished = undefined;
  const width = chartWidth();
  let isLookDue = finished === undefined;
  wholeRun.ask(
    job.scenario,
    { ask: "run", width, pinned: job.pinned },
    {
      /** @param {Progress} progress */
      onProgress(progress) {
        shareDone = progress.done / Math.max(progress.expected, 1);
        showProgress(shareDone, (performance.now() - startTime) / 1000);
        // Timed from here, since an engine that is still starting would only be slowed by a second run.
        if (isLookDue) lookTimer = setTimeout(() => lookEarly(job, FIRST_LOOK_MS), FIRST_LOOK_MS);
        isLookDue = false;
      },
      /** @param {Figures} figures */
      onFigures(figures) {
        stopLooking();
        finished = job.scenario;
        showFigures(figures, job.scenario, job === wanted);
      },
      onAnswer({ charts, saved }) {
        keepResult(job.scenario, saved);
        drawnWidth = width;
        if (started !== wanted) start();
        showCharts(charts, job === wanted);
        fitCharts();
      },
      /** @param {Problem} problem */
      onProblem(problem) {
        stopLooking();
        scenarioWithError = job.scenario;
        if (started === wanted) showProblem(problem);
        else start();
      },
    },
  );
}

/**
 * Shows the result of the first trials, while the whole run goes on.
 * @param {Job} job
 * @param {number} age Of the whole run, in milliseconds.
 * @returns {void}
 */
function lookEarly(job, age) {
  const nextAge = age * LOOK_SPACING;
  lookTimer = setTimeout(() => lookEarly(job, nextAge), nextAge - age);
  if (earlyLook.isBusy || shareDone > LAST_LOOK_SHARE) return;
  earlyLook.ask(
    job.scenario,
    { ask: "run", width: chartWidth(), pinned: job.pinned, share_of_trials: shareDone },
    {
      onFigures: (figures) => showFigures(figures, job.scenario, true),
      onAnswer({ charts }) {
        if (charts.length > 0) showCharts(charts, true);
      },
    },
  );
}
