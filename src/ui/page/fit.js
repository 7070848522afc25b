// The tab that finds the limit behind a log.

/** @import { Fit } from "./protocol.js" */
import { chartFigure } from "./charts.js";
import { button, byId, find, make, warningList } from "./dom.js";
import { look, openScenario, state } from "./state.js";
import { startTool } from "./tool.js";

const columnsField = find("fit-columns", HTMLInputElement);

/** @returns {void} */
export function startFitting() {
  columnsField.onchange = () => look({ columns: columnsField.value });
  startTool({
    tab: "fit",
    doing: "Looking for the limit…",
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
      if (chart) output.append(chartFigure(chart));
      if (scenario === null) return;
      const open = () => {
        byId("results-tab").focus();
        openScenario({ name: "fitted", text: scenario, files: state.log });
      };
      output.prepend(button("Open it as a scenario", open, { className: "primary" }));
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
