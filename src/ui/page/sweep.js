// The form that sweeps a key, and a button to end each sweep.

/** @import { Control } from "./protocol.js" */
import { description, edit, followDescription, leavesOf } from "./description.js";
import { button, byId, find } from "./dom.js";
import { stopsAround } from "./stops.js";

/** Places on the key's slider, from its present value, to suggest. */
const SUGGESTED = [-6, -3, 0, 3, 6];
const NOT_SWEPT = ["format", "name", "description", "compare", "assumed", "set", "vary", "variant", "require"];

const form = byId("sweep");
const toggle = byId("toggle-sweep");
const keyField = find("sweep-key", HTMLInputElement);
const valuesField = find("sweep-values", HTMLInputElement);

/** @returns {void} */
export function startSweeping() {
  toggle.onclick = () => showForm(Boolean(form.hidden));
  keyField.oninput = suggestValues;
  form.onsubmit = (event) => {
    event.preventDefault();
    edit({ rewrites: [{ rewrite: "vary", key: keyField.value, values: valuesField.value }] });
  };
  followDescription(listSweeps);
}

/** @returns {Control[]} */
function keys() {
  const leaves = leavesOf(description?.controls ?? []);
  return leaves.filter(({ path, value }) => value !== null && !NOT_SWEPT.includes(path[0]));
}

/**
 * @param {boolean} isShown
 * @returns {void}
 */
function showForm(isShown) {
  form.hidden = !isShown;
  toggle.ariaExpanded = String(isShown);
  if (!isShown) return;
  byId("sweep-keys").replaceChildren(...keys().map(({ key }) => new Option(key)));
  keyField.placeholder = keys().find(({ path, quantity }) => quantity && path.length > 1)?.key ?? "";
  keyField.focus();
}

/** @returns {void} */
function suggestValues() {
  const control = keys().find(({ key }) => key === keyField.value.trim());
  if (!control) return;
  const stops = control.quantity ? stopsAround(control.value, control.quantity) : [];
  const here = Math.max(0, stops.indexOf(control.value ?? ""));
  const values = control.quantity ? SUGGESTED.flatMap((shift) => stops[here + shift] ?? []) : control.words;
  valuesField.value = values.join(",");
}

/** @returns {void} */
function listSweeps() {
  const sweeps = description?.controls.find(({ key }) => key === "vary")?.children ?? [];
  const buttons = sweeps.map(({ path }) =>
    button(`Stop sweeping ${path[1]}`, () => {
      toggle.focus();
      edit({ rewrites: [{ rewrite: "reset", path }] });
    }),
  );
  byId("sweeps").replaceChildren(...buttons);
}
