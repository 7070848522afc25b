// The menu of downloads.

import { button, byId, make } from "./dom.js";
import { Lane } from "./engine.js";
import { announce } from "./notice.js";
import { savedResult } from "./saved_result.js";
import { state } from "./state.js";

/** Long enough for a browser to ask where to save. */
const ADDRESS_LIFE_MS = 60_000;

/** @returns {void} */
export function startDownloads() {
  const menu = byId("downloads");
  menu.append(
    button("The scenario, as TOML", () => download(new Blob([state.scenario.text]), `${state.scenario.name}.toml`)),
    button("The report, as one HTML page", () => downloadFromEngine("report.html")),
    button("The figures, as CSV", () => downloadFromEngine("summary.csv")),
    button("The result, as JSON", () => downloadFromEngine("result.json")),
  );
  for (const choice of menu.children) choice.className = "quiet";
  menu.onclick = () => menu.hidePopover();
}

/**
 * @param {Blob} content
 * @param {string} name
 * @returns {void}
 */
export function download(content, name) {
  const href = URL.createObjectURL(content);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), ADDRESS_LIFE_MS);
}

/**
 * @param {string} file
 * @returns {void}
 */
function downloadFromEngine(file) {
  const { scenario } = state;
  /** @type {Lane<{ text: string }>} */
  const lane = new Lane();
  lane.ask(
    scenario,
    { ask: "save", file, saved: savedResult() },
    {
      onProgress: ({ done, expected }) => announce(`Making ${file}: ${done} of ${expected} trials`),
      onAnswer({ text }) {
        announce("");
        download(new Blob([text]), `${scenario.name}-${file}`);
      },
      onProblem: ({ message }) => announce(message),
    },
  );
}
