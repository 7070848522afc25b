// Each edit is an entry in the browser's history. So undo is Back, and a reload finds the state where it was left.

/** @import { Cause, State, View } from "./state.js" */
import { byId, find } from "./dom.js";
import { collect, deposit } from "./file_store.js";
import { fromLink, isALink, toAddress, toLink } from "./link.js";
import { announce, copy } from "./notice.js";
import { keepSpare, recoverEntry } from "./reload.js";
import { change, FIRST_VIEW, follow, state } from "./state.js";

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
/** Restores wait for files, so they can finish out of order. Only the newest counts. */
let newestRestore = 0;
let isRestoring = false;
/**
 * The field that holds something typed but not yet entered.
 * @type {EventTarget | null}
 */
let typedIn = null;

/** @returns {Promise<void>} */
export async function startHistory() {
  follow(record);
  addEventListener("popstate", restore);
  addEventListener("beforeunload", write);
  addEventListener("keydown", onKey);
  addEventListener("input", ({ target }) => {
    typedIn = target instanceof HTMLInputElement && target.type !== "range" ? target : null;
  });
  addEventListener("change", () => {
    typedIn = null;
  });
  undoButton.onclick = () => travel(-1);
  redoButton.onclick = () => travel(1);
  byId("copy-link").onclick = copyLink;
  recoverEntry();
  await restore();
}

/** @returns {Promise<void>} */
async function restore() {
  unwritten = null;
  lastEdit = { gesture: "", time: 0 };
  newestRestore += 1;
  const thisRestore = newestRestore;
  /** @type {Entry | null} */
  const entry = history.state;
  // With no entry, the page has just opened, or a link was pasted over its address.
  step = entry ? entry.step : step + 1;
  if (!entry) lastStep = step;

  isRestoring = true;
  const restored = await (entry ? fromEntry(entry) : fromAddress());
  if (thisRestore !== newestRestore) return;
  isRestoring = false;
  change(restored, { kind: "restore" });
  if (!entry) {
    history.replaceState(currentEntry(), "");
  } else if (step > 0) {
    // An entry that was left quickly still has the address of the one before.
    writeSoon();
  }
}

/**
 * @param {Entry} entry
 * @returns {Promise<State>}
 */
async function fromEntry(entry) {
  const { name, text, pinned, view } = entry;
  const [files, log] = await Promise.all([collect(entry.files), collect(entry.log)]);
  return { scenario: { name, text, files }, pinned, log, view: { ...FIRST_VIEW, ...view } };
}

/** @returns {Promise<Partial<State>>} */
async function fromAddress() {
  return isALink(location.hash) ? fromLink(location.hash).catch(refuseLink) : {};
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
    writeSoon();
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

/** @returns {void} */
function writeSoon() {
  if (!isWriteDue) setTimeout(writeWithLink, MS_BETWEEN_WRITES);
  isWriteDue = true;
}

/**
 * Keeps the address current too, since people copy it.
 * @returns {Promise<void>}
 */
async function writeWithLink() {
  isWriteDue = false;
  const linked = state;
  const { hash } = await toAddress(linked);
  if (state !== linked || isRestoring) return;
  const entry = currentEntry();
  keepSpare(entry);
  history.replaceState(entry, "", hash);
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
  const isTyping = event.target === typedIn;
  if (!(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z" || isTyping) return;
  event.preventDefault();
  travel(event.shiftKey ? 1 : -1);
}

/** @returns {Promise<void>} */
async function copyLink() {
  const { hash, leftOut } = await toLink(state);
  const caveats = [
    leftOut.length > 0 ? `These files are not in the link, so send them separately: ${leftOut.join(", ")}.` : "",
    location.protocol === "file:" ? "It opens only where this file is at the same path." : "",
    location.hostname === "127.0.0.1" ? "It opens wherever this page is served at the same address." : "",
  ];
  await copy(new URL(hash, location.href).href, ["The link is copied.", ...caveats].filter(Boolean).join(" "));
}
