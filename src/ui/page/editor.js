// The scenario as text.

/** @import { Problem } from "./protocol.js" */
import { byId, find, make } from "./dom.js";
import { showPane } from "./panes.js";
import { change, follow, state } from "./state.js";

const editor = find("editor", HTMLTextAreaElement);
const lines = byId("lines");
/** @type {string | undefined} */
let shownText;

/** @returns {void} */
export function startEditor() {
  editor.oninput = () =>
    change({ scenario: { ...state.scenario, text: editor.value } }, { kind: "edit", gesture: "typing" });
  follow(() => {
    if (shownText === state.scenario.text) return;
    shownText = state.scenario.text;
    if (editor.value !== shownText) replaceText(shownText);
    copyLines();
  });
}

/**
 * Leaves the caret at the end of what changed, as an editor's own undo does.
 * @param {string} text
 * @returns {void}
 */
function replaceText(text) {
  const old = editor.value;
  editor.value = text;
  const now = editor.value;
  const most = Math.min(old.length, now.length);
  let [sameAtStart, sameAtEnd] = [0, 0];
  while (sameAtStart < most && old[sameAtStart] === now[sameAtStart]) sameAtStart += 1;
  while (sameAtStart + sameAtEnd < most && old.at(-1 - sameAtEnd) === now.at(-1 - sameAtEnd)) sameAtEnd += 1;
  if (document.activeElement === editor) editor.setSelectionRange(now.length - sameAtEnd, now.length - sameAtEnd);
}

/** @returns {void} */
function copyLines() {
  const texts = editor.value.split("\n");
  while (lines.children.length > texts.length) lines.lastElementChild?.remove();
  const copies = [...lines.querySelectorAll("span")];
  texts.forEach((text, index) => {
    if (index >= copies.length) lines.append(make("div", {}, make("span", {}, text)));
    else if (copies[index].textContent !== text) copies[index].textContent = text;
  });
}

/**
 * @param {Problem | null} problem
 * @returns {void}
 */
export function markLine(problem) {
  lines.querySelector(".is-wrong")?.classList.remove("is-wrong");
  if (problem?.line) lines.children[problem.line - 1]?.classList.add("is-wrong");
  const summary = problem?.message.split("\n")[0] ?? "";
  byId("editor-problem").textContent = problem?.line ? `Line ${problem.line}: ${summary}` : summary;
  editor.ariaInvalid = String(problem !== null);
}

/**
 * @param {number} line From 1.
 * @returns {void}
 */
export function goToLine(line) {
  showPane("editor", true);
  const end = editor.value.split("\n").slice(0, line).join("\n").length;
  editor.focus({ preventScroll: true });
  editor.setSelectionRange(end, end);
  lines.children[line - 1]?.scrollIntoView({ block: "nearest" });
}
