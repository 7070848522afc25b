// The state as the part of an address after `#`, which a browser sends to no server. A link is anyone's input.

/** @import { Files, Question, Scenario } from "./protocol.js" */
/** @import { State, View } from "./state.js" */
import { gunzip, gzip } from "./bytes.js";
import { askOnce } from "./engine.js";
import { pairsIn } from "./fit.js";
import { setup } from "./setup.js";
import { FIRST_VIEW } from "./state.js";

const PREFIX = "#1.";
/** In base64. Browsers take longer addresses, but chats and trackers cut them. */
const LARGEST_FILE = 64 * 1024;
/** A few kilobytes of gzip can hold gigabytes. */
const LARGEST_STATE = 4 * 1024 * 1024;

/** @typedef {{ hash: string, leftOut: string[] }} Link With the names of the files that it needs and lacks. */

/**
 * For the address bar, from which it reaches the browser's history and whatever that is synced to. It holds no file.
 * @param {State} state
 * @returns {Promise<Link>}
 */
export function toAddress({ scenario, pinned, view }) {
  return encode({ ...scenario, files: {} }, pinned, {}, view, droppedFiles(scenario));
}

/**
 * For the user to send. Of each file it holds only what the engine uses, never the file itself.
 * @param {State} state
 * @returns {Promise<Link>}
 */
export async function toLink({ scenario, pinned, log, view }) {
  const dropped = droppedFiles(scenario);
  const shared = await extract(scenario, { ask: "share" });
  const [file] = view.tab === "fit" ? Object.keys(log) : [];
  const question = { ask: "share-log", file, columns: pairsIn(view.columns) };
  const sharedLog = file ? await extract({ name: "log", text: "", files: log }, question) : null;

  // The page that the link opens has its own files already.
  const isDropped = (/** @type {string} */ name) => dropped.includes(name) || !(name in scenario.files);
  const extracts = Object.entries(shared?.files ?? {}).filter(([name]) => isDropped(name));
  const files = Object.fromEntries(extracts.filter(fits));
  const logs = Object.fromEntries(Object.entries(sharedLog?.files ?? {}).filter(fits));
  const text = shared?.text ?? scenario.text;
  const needed = [...dropped.filter((name) => text.includes(name)), ...extracts.map(([name]) => name)];
  const leftOut = [...new Set(needed)].filter((name) => !(name in files));
  if (file && !(file in logs)) leftOut.push(file);
  const sharedPin = pinned === null ? null : await extract({ ...scenario, text: pinned, files: {} }, { ask: "share" });
  return encode({ name: scenario.name, text, files }, sharedPin?.text ?? pinned, logs, view, leftOut);
}

/**
 * @param {Scenario} scenario
 * @returns {string[]} The files that the user gave it, and that it still names.
 */
function droppedFiles({ text, files }) {
  return Object.keys(files).filter((name) => setup.opening.files[name] !== files[name] && text.includes(name));
}

/**
 * @param {[string, string]} file
 * @returns {boolean}
 */
function fits([, base64]) {
  return base64.length <= LARGEST_FILE;
}

/**
 * @param {Scenario} scenario
 * @param {Question} question
 * @returns {Promise<Scenario | null>} Null if the engine cannot read it.
 */
function extract(scenario, question) {
  return askOnce(scenario, question).catch(() => null);
}

/**
 * @param {Scenario} scenario
 * @param {string | null} pinned
 * @param {Files} log
 * @param {View} view
 * @param {string[]} leftOut
 * @returns {Promise<Link>}
 */
async function encode(scenario, pinned, log, view, leftOut) {
  // The columns of a log go only with that log.
  const shown = Object.keys(log).length > 0 ? view : { ...view, columns: "" };
  const base64 = await gzip(JSON.stringify({ ...scenario, pinned, log, view: shown, leftOut }));
  return { hash: PREFIX + base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", ""), leftOut };
}

/**
 * @param {string} hash
 * @returns {boolean}
 */
export function isALink(hash) {
  return hash.startsWith(PREFIX);
}

/**
 * @param {string} hash
 * @returns {Promise<State>} Rejects if the link is damaged.
 */
export async function fromLink(hash) {
  const base64 = hash.slice(PREFIX.length).replaceAll("-", "+").replaceAll("_", "/");
  const carried = JSON.parse(await new Response(gunzip(base64).pipeThrough(bounded())).text());
  const { name, text, pinned } = textsOf(carried);
  if (name === undefined || text === undefined) throw new Error("it holds no scenario");
  // The sender had other files of these names, so the page's own must not stand in for them.
  const leftOut = Object.values(textsOf(carried.leftOut));
  const ownFiles = Object.entries(setup.opening.files).filter(([name]) => !leftOut.includes(name));
  return {
    scenario: { name, text, files: { ...Object.fromEntries(ownFiles), ...textsOf(carried.files) } },
    pinned: pinned ?? null,
    log: textsOf(carried.log),
    view: { ...FIRST_VIEW, ...textsOf(carried.view) },
  };
}

/**
 * @param {unknown} table
 * @returns {Record<string, string>} Those of its entries that are text.
 */
function textsOf(table) {
  return Object.fromEntries(Object.entries(table ?? {}).filter(([, value]) => typeof value === "string"));
}

/** @returns {TransformStream<Uint8Array, Uint8Array>} */
function bounded() {
  let size = 0;
  return new TransformStream({
    transform(chunk, stream) {
      size += chunk.length;
      if (size > LARGEST_STATE) throw new Error("it is too large");
      stream.enqueue(chunk);
    },
  });
}
