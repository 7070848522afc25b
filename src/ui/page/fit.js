// The tab that finds the limit behind a log.

/** @import { Files, Fit } from "./protocol.js" */
import { ChartFigure } from "./charts.js";
import { button, byId, find, make, warningList } from "./dom.js";
import { announce } from "./notice.js";
import { change, FIRST_VIEW, follow, look, state } from "./state.js";
import { startTool } from "./tool.js";

const columnsField = find("fit-columns", HTMLInputElement);
export const FITTED = "fitted";

/** Whether the next fit becomes the scenario. One that a reload or Back brings must not replace the user's edits. */
let shouldOpenNextFit = false;

/**
 * @param {Files} log
 * @returns {void}
 */
export function fitNewLog(log) {
  shouldOpenNextFit = true;
  columnsField.value = "";
  change({ log, view: { ...state.view, tab: "fit", columns: "" } });
}

/** @returns {void} */
export function startFitting() {
  follow(({ kind }) => {
    if (kind === "restore") shouldOpenNextFit = false;
  });
  columnsField.onchange = () => {
    shouldOpenNextFit = Object.keys(state.log).length > 0;
    look({ columns: columnsField.value });
  };
  startTool({
    tab: "fit",
    doing: "Looking for the limit…",
    isSlow: true,
    isNeededAnyway: () => shouldOpenNextFit,
    onProblem() {
      shouldOpenNextFit = false;
    },
    prepare() {
      const [file] = Object.keys(state.log);
      byId("log-name").textContent = file ?? "";
      if (document.activeElement !== columnsField) columnsField.value = state.view.columns;
      if (file === undefined) return null;
      const question = { ask: "fit", file, columns: pairsIn(state.view.columns) };
      return { scenario: { name: "log", text: "", files: state.log }, question };
    },
    /** @param {Fit} fit */
    show({ html, warnings, chart, scenario }, output) {
      output.replaceChildren(...warningList(warnings), make("div", { innerHTML: html }));
      if (chart) output.append(new ChartFigure(chart, false).element);
      const shouldOpen = shouldOpenNextFit;
      shouldOpenNextFit = false;
      if (scenario === null) return;
      /** @type {(tab: string, isAFreshFit?: boolean) => void} */
      const open = (tab, isAFreshFit = false) => {
        const isOpen = state.scenario.name === FITTED && state.scenario.files === state.log && !isAFreshFit;
        const view = { ...FIRST_VIEW, tab, columns: state.view.columns };
        if (isOpen) look({ tab });
        else change({ scenario: { name: FITTED, text: scenario, files: state.log }, pinned: null, view });
      };
      const nextStepButtons = [
        ["See the results", "results"],
        ["Get advice and code", "advice"],
      ].map(([label, tab]) =>
        button(label, () => {
          open(tab);
          byId(`${tab}-tab`).focus();
        }),
      );
      output.prepend(make("div", { className: "buttons" }, ...nextStepButtons));
      if (!shouldOpen) return;
      open(state.view.tab, true);
      announce("The fit is now the scenario, in every tab. Undo brings back the one before.");
    },
  });
}

/**
 * @param {string} text Such as `time=ts, status=code`.
 * @returns {string[][]}
 */
export function pairsIn(text) {
  const pairs = text.split(",").filter((pair) => pair.trim() !== "");
  return pairs.map((pair) => {
    const [role, ...name] = pair.split("=");
    return [role.trim(), name.join("=").trim()];
  });
}
