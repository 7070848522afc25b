// Each edit is an entry in the browser's history. So undo is Back, and a reload finds the state where it was left.

/** @import { Cause, View } from "./state.js" */
import { byId, find } from "./dom.js";
import { collect, deposit } from "./file_store.js";
import { fromLink, isALink, toLink } from "./link.js";
import { announce, copy } from "./notice.js";
import { change, follow, state } from "./state.js";

/**
 * @typedef {object} Entry
 * @property {number} step How many entries of this page are before it.
 * @property {string} name
 * @property {string} text
 * @property {string} files A ticket.
 * @property {string} log A ticket.
 * @property {string | null} pinned
 * @property {View} view
 */

/** Browsers ignore a page that writes its history several times a second. */
const MS_BETWEEN_WRITES = 400;
/** A pause this long ends a gesture. */
const PAUSE_MS = 1000;

const undoButton = find("undo", HTMLButtonElement);
const redoButton = find("redo", HTMLButtonElement);

let step = -1;
/** A page cannot see ahead in the history, so after a reload there may be any number of steps to redo. */
let lastStep = Number.POSITIVE_INFINITY;
let lastEdit = { gesture: "", time: 0 };
/** @type {Entry | null} */
let unwritten = null;
let isWriteDue = false;

/** @returns {Promise<void>} */
export async function startHistory() {
  follow(record);
  addEventListener("popstate", restore);
  addEventListener("beforeunload", write);
  addEventListener("keydown", onKey);
  undoButton.onclick = () => travel(-1);
  redoButton.onclick = () => travel(1);
  byId("copy-link").onclick = copyLink;
  await restore();
}

/** @returns {Promise<void>} */
async function restore() {
  unwritten = null;
  lastEdit = { gesture: "", time: 0 };
  /** @type {Entry | null} */
  const entry = history.state;
  if (entry) {
    const { name, text, pinned, view } = entry;
    step = entry.step;
    const [files, log] = await Promise.all([collect(entry.files), collect(entry.log)]);
    change({ scenario: { name, text, files }, pinned, log, view }, { kind: "restore" });
    return;
  }
  // The page has just opened, or a link was pasted over its address.
  step += 1;
  lastStep = step;
  const linked = isALink(location.hash) ? await fromLink(location.hash).catch(refuseLink) : {};
  change(linked, { kind: "restore" });
  history.replaceState(currentEntry(), "");
}

/** @returns {{}} */
function refuseLink() {
  announce("This link is damaged, perhaps cut short, or too large. The page shows its own scenario instead.");
  return {};
}

/**
 * @param {Cause} cause
 * @returns {void}
 */
function record(cause) {
  if (cause.kind === "edit") {
    const gesture = cause.gesture ?? "";
    const goesOn = gesture !== "" && gesture === lastEdit.gesture && performance.now() - lastEdit.time < PAUSE_MS;
    lastEdit = { gesture, time: performance.now() };
    if (!goesOn) addStep();
  }
  if (cause.kind !== "restore") {
    unwritten = currentEntry();
    if (!isWriteDue) setTimeout(writeWithLink, MS_BETWEEN_WRITES);
    isWriteDue = true;
  }
  undoButton.disabled = step === 0;
  redoButton.disabled = step >= lastStep;
}

/** @returns {void} */
function addStep() {
  write();
  step += 1;
  lastStep = step;
  history.pushState(currentEntry(), "");
}

/** @returns {Entry} */
function currentEntry() {
  const { scenario, pinned, log, view } = state;
  return {
    step,
    name: scenario.name,
    text: scenario.text,
    files: deposit(scenario.files),
    log: deposit(log),
    pinned,
    view,
  };
}

/** @returns {void} */
function write() {
  if (unwritten) history.replaceState(unwritten, "");
  unwritten = null;
}

/**
 * Keeps the address current too, since people copy it.
 * @returns {Promise<void>}
 */
async function writeWithLink() {
  isWriteDue = false;
  const linked = state;
  const { hash } = await toLink(linked);
  if (state !== linked) return;
  history.replaceState(currentEntry(), "", hash);
  unwritten = null;
}

/**
 * @param {-1 | 1} steps
 * @returns {void}
 */
function travel(steps) {
  if (step + steps < 0) return;
  write();
  history.go(steps);
}

/**
 * @param {KeyboardEvent} event
 * @returns {void}
 */
function onKey(event) {
  // A small field has an undo of its own, for what is typed but not yet entered.
  const isInAField = event.target instanceof HTMLInputElement && event.target.type !== "range";
  if (!(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z" || isInAField) return;
  event.preventDefault();
  travel(event.shiftKey ? 1 : -1);
}

/** @returns {Promise<void>} */
async function copyLink() {
  const { hash, leftOut } = await toLink(state);
  const caveats = [
    leftOut.length > 0 ? `Too large for a link, so send it too: ${leftOut.join(", ")}.` : "",
    location.protocol === "file:" ? "It opens only where this file is at the same path." : "",
    location.hostname === "127.0.0.1" ? "It opens wherever this page is served at the same address." : "",
  ];
  await copy(new URL(hash, location.href).href, ["The link is copied.", ...caveats].filter(Boolean).join(" "));
}
