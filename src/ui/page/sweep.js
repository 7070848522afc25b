// The form that sweeps a key, and a button to end each sweep.

/** @import { Control } from "./protocol.js" */
import { description, edit, followDescription, labelledLeaves } from "./description.js";
import { button, byId, find, offer } from "./dom.js";
import { stopsAround } from "./stops.js";

/** Places on the key's slider, from its present value, to suggest. */
const SUGGESTED = [-6, -3, 0, 3, 6];
const NOT_SWEPT = ["format", "name", "description", "compare", "assumed", "set", "vary", "variant", "require"];

const form = byId("sweep");
const toggle = byId("toggle-sweep");
const keyField = find("sweep-key", HTMLSelectElement);
const valuesField = find("sweep-values", HTMLInputElement);

/** @returns {void} */
export function startSweeping() {
  toggle.onclick = () => showForm(Boolean(form.hidden));
  keyField.onchange = suggestValues;
  form.onsubmit = (event) => {
    event.preventDefault();
    edit({ rewrites: [{ rewrite: "vary", key: keyField.value, values: valuesField.value }] });
  };
  followDescription(listSweeps);
}

/** @returns {{ control: Control, title: string }[]} Those that are set come first. */
function choices() {
  const leaves = labelledLeaves().filter(
    ({ control }) => control.value !== null && !NOT_SWEPT.includes(control.path[0]),
  );
  const [first, ...others] = description?.compared ?? [];
  const ofEveryPolicy = leaves
    .filter(({ control }) => others.length > 0 && control.path[0] === "policy" && control.path[1] === first)
    .map(({ control, title }) => ({
      control: { ...control, key: ["policy", "*", ...control.path.slice(2)].join(".") },
      title: title.replace(` › ${first} › `, " › every policy › "),
    }));
  /** @type {(leaf: { control: Control }) => number} */
  const rank = ({ control }) => Number(!control.isGiven || control.path.length === 1);
  return [...leaves, ...ofEveryPolicy].sort((one, other) => rank(one) - rank(other));
}

/**
 * @param {boolean} isShown
 * @returns {void}
 */
function showForm(isShown) {
  form.hidden = !isShown;
  toggle.ariaExpanded = String(isShown);
  if (!isShown) return;
  const all = choices();
  offer(
    keyField,
    all.map(({ control }) => control.key),
    keyField.value,
    all.map(({ title }) => title),
  );
  suggestValues();
  keyField.focus();
}

/** @returns {void} */
function suggestValues() {
  const control = choices().find(({ control }) => control.key === keyField.value)?.control;
  if (!control) return;
  const stops = control.quantity ? stopsAround(control.value, control.quantity) : [];
  const here = Math.max(0, stops.indexOf(control.value ?? ""));
  const values = control.quantity ? SUGGESTED.flatMap((shift) => stops[here + shift] ?? []) : control.words;
  valuesField.value = values.join(",");
}

/** @returns {void} */
function listSweeps() {
  const sweeps = description?.controls.find(({ key }) => key === "vary")?.children ?? [];
  const leaves = labelledLeaves();
  /** @type {(key: string) => string} */
  const labelOf = (key) => leaves.find(({ control }) => control.sweptBy === key)?.control.label ?? key;
  const buttons = sweeps.map(({ path }) =>
    button(`Stop sweeping: ${labelOf(path[1])}`, () => {
      toggle.focus();
      edit({ rewrites: [{ rewrite: "reset", path }] });
    }),
  );
  byId("sweeps").replaceChildren(...buttons);
}
