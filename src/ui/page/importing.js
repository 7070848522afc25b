// A scenario from dropped traces and configs.

/** @import { Files, Imported } from "./protocol.js" */
import { byId } from "./dom.js";
import { askOnce } from "./engine.js";
import { keep } from "./file_store.js";
import { announce } from "./notice.js";
import { follow, openScenario, state } from "./state.js";

/** The last import, so that files which are dropped one after another add up. */
let last = { text: "", files: /** @type {Files} */ ({}) };

let underWay = Promise.resolve();

/** @returns {void} */
export function startImporting() {
  follow(() => {
    byId("imported").hidden = last.text === "" || state.scenario.text !== last.text;
  });
}

/**
 * @param {Files} dropped
 * @returns {Promise<void>} Rejects if they are not traces and configs.
 */
export function importFiles(dropped) {
  const imported = underWay.then(() => importNow(dropped));
  underWay = imported.catch(() => {});
  return imported;
}

/**
 * @param {Files} dropped
 * @returns {Promise<void>}
 */
async function importNow(dropped) {
  const files = { ...(state.scenario.text === last.text ? last.files : {}), ...dropped };
  announce(`Reading ${Object.keys(dropped).join(", ")}…`);
  /** @type {Imported} */
  const { text, configs, html } = await askOnce({ name: "import", text: "", files }, { ask: "import" }).finally(() =>
    announce(""),
  );
  const kept = Object.fromEntries(configs.map((name) => [name, files[name]]));
  await keep(kept);
  last = { text, files };
  byId("imported-page").innerHTML = html;
  openScenario({ name: "system", text, files: kept });
}
