// Files that the user drops on the page, or chooses.

import { toBase64 } from "./bytes.js";
import { byId, find, make } from "./dom.js";
import { keep } from "./file_store.js";
import { FITTED, fitNewLog } from "./fit.js";
import { importFiles } from "./importing.js";
import { announce, announceError } from "./notice.js";
import { setup } from "./setup.js";
import { change, openScenario, state } from "./state.js";
import { openTab } from "./tabs.js";

/** @returns {void} */
export function startFiles() {
  byId("choose-log").onclick = () => choose(([file]) => fit(file));
  const { classList } = document.body;
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    classList.add("is-dragged-over");
  });
  addEventListener("dragleave", () => classList.remove("is-dragged-over"));
  addEventListener("drop", (event) => {
    const files = [...(event.dataTransfer?.files ?? [])];
    classList.remove("is-dragged-over");
    if (files.length === 0) return;
    event.preventDefault();
    takeAll(files).catch(announceError);
  });
}

/** @returns {void} */
export function chooseFiles() {
  choose(takeAll);
}

/**
 * @param {(files: File[]) => Promise<void>} take
 * @returns {void}
 */
function choose(take) {
  const input = make("input", { type: "file", multiple: take === takeAll });
  input.onchange = () => take([...(input.files ?? [])]).catch(announceError);
  input.click();
}

/**
 * A TOML file is opened, a file that the scenario names is attached to it, traces and configs are imported,
 * and any other is a log to fit.
 * @param {File[]} files
 * @returns {Promise<void>}
 */
async function takeAll(files) {
  find("gallery", HTMLDialogElement).close();
  const scenario = files.find((file) => /\.toml$/i.test(file.name));
  if (scenario) {
    checkSize(scenario);
    openScenario({
      name: scenario.name.slice(0, -".toml".length),
      text: await scenario.text(),
      files: setup.opening.files,
    });
  }
  const others = [];
  for (const file of files.filter((other) => other !== scenario)) {
    const name = nameInTheScenario(file);
    // A fitted scenario names its log, but a new log of that name needs a new fit.
    const isToRefit = state.scenario.name === FITTED && name !== undefined && name in state.scenario.files;
    if (name && !isToRefit) await attach(file, name);
    else others.push(file);
  }
  if (others.length > 0) await importOrFit(others);
}

/**
 * @param {File[]} files
 * @returns {Promise<void>}
 */
async function importOrFit(files) {
  const [first] = files;
  const mayBeALog = files.length === 1 && !/\.ya?ml$/i.test(first.name);
  const mayBeTraces = /\.(nd)?jsonl?(\.gz)?$/i.test(first.name) && openTab() !== "fit";
  if (mayBeALog && !mayBeTraces) return fit(first);
  files.forEach(checkSize);
  const contents = await Promise.all(files.map(async (file) => [file.name, await toBase64(file)]));
  // JSON may be traces, a config or a log. One that plainly holds traces gets the importer's error, not the fit's.
  const holdsTraces = /"(resourceSpans|batches|traceID)"/.test(await first.slice(0, 4096).text());
  await importFiles(Object.fromEntries(contents)).catch((error) =>
    mayBeALog && !holdsTraces ? fit(first) : announceError(error),
  );
}

/**
 * @param {File} file
 * @returns {string | undefined} As the scenario writes it, which may be with folders.
 */
function nameInTheScenario(file) {
  return state.scenario.text.split(/["']/).find((text) => text === file.name || text.endsWith(`/${file.name}`));
}

/**
 * @param {File} file
 * @param {string} name
 * @returns {Promise<void>}
 */
async function attach(file, name) {
  checkSize(file);
  const files = { ...state.scenario.files, [name]: await toBase64(file) };
  await keep(files);
  // A pin holds only a text, which would now give other figures.
  const unpinned = state.pinned === null ? "" : " The pin is taken away.";
  change({ scenario: { ...state.scenario, files }, pinned: null });
  announce(`The scenario now reads ${name} from the file that you gave.${unpinned}`);
}

/**
 * @param {File} file
 * @returns {Promise<void>}
 */
async function fit(file) {
  checkSize(file);
  const log = { [file.name]: await toBase64(file) };
  await keep(log);
  fitNewLog(log);
}

/**
 * @param {File} file
 * @returns {void}
 */
function checkSize({ name, size }) {
  if (size <= setup.largestFiles) return;
  throw new Error(
    `${name} is past the playground's limit of ${setup.largestFiles / 2 ** 20} MiB. Gzip it, or use the command line.`,
  );
}
