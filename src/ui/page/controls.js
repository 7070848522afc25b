// The pane of controls.

/** @import { Control, Problem } from "./protocol.js" */
import { description, followDescription, isBroken } from "./description.js";
import { byId, make } from "./dom.js";
import { Keys, viewOf } from "./group.js";
import { Policies } from "./policies.js";
import { state } from "./state.js";

/** The other keys follow, in the schema's order. */
const ORDER = ["workload", "server", "service", "background", "policy"];

const pane = byId("controls");
/** @type {{ name: string, keys: Keys } | null} */
let shown = null;

/** @returns {void} */
export function startControls() {
  followDescription(update);
}

/** @returns {void} */
function update() {
  pane.inert = isBroken;
  if (!description) {
    shown = null;
    pane.replaceChildren();
    return;
  }
  if (shown?.name !== state.scenario.name) {
    const keys = new Keys((control) => (control.key === "policy" ? new Policies() : viewOf(control)));
    shown = { name: state.scenario.name, keys };
    pane.replaceChildren(make("div", { className: "group root" }, keys.element));
    pane.scrollTop = 0;
  }
  /** @type {(control: Control) => number} */
  const rank = ({ key }) => (ORDER.includes(key) ? ORDER.indexOf(key) : ORDER.length);
  const controls = description.controls.toSorted((one, other) => rank(one) - rank(other));
  const { keys } = shown;
  keepingFocus(() => keys.update(controls));
}

/**
 * If `rebuild` takes away the element with the focus, the nearest group around it gets the focus.
 * @param {() => void} rebuild
 * @returns {void}
 */
function keepingFocus(rebuild) {
  const focused = document.activeElement;
  const ids = [focused?.id ?? "", focused?.id.replace(/^add:/, "key:") ?? ""];
  for (let around = focused; around && pane.contains(around); around = around.parentElement) ids.push(around.id);
  const wasInside = pane.contains(focused);
  rebuild();
  if (!wasInside || pane.contains(document.activeElement)) return;
  ids
    .map((id) => document.getElementById(id))
    .find(Boolean)
    ?.focus();
}

/**
 * @param {Problem | null} problem
 * @returns {void}
 */
export function markControl(problem) {
  for (const marked of pane.querySelectorAll("[aria-invalid]")) marked.ariaInvalid = null;
  const input = document.getElementById(`key:${problem?.key}`);
  if (input instanceof HTMLInputElement) input.ariaInvalid = "true";
}
