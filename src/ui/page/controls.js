// The pane of controls. It shows all settings, or those of the part that is picked, or those that match a search.

/** @import { Problem } from "./protocol.js" */
import { description, followDescription, isBroken, labelledLeaves } from "./description.js";
import { byId, find, make, setChildren } from "./dom.js";
import { Field } from "./field.js";
import { Keys, viewOf } from "./group.js";
import { findPart, inspect } from "./inspector.js";
import { Policies } from "./policies.js";
import { follow, look, state } from "./state.js";

/** @typedef {{ element: HTMLElement, update(): void }} Content */

/** The other keys follow, in the schema's order. */
const ORDER = ["workload", "server", "service", "background", "policy"];
const MOST_MATCHES = 30;

const pane = byId("controls");
const search = find("control-search", HTMLInputElement);
/** @type {{ key: string, content: Content } | null} */
let shown = null;
let picked = "";
const usualHelp = byId("help").textContent;

/** @returns {void} */
export function startControls() {
  followDescription(update);
  follow(() => {
    if (state.view.picked === picked) return;
    picked = state.view.picked;
    search.value = "";
    // After a renaming, the description that has the new name is about to come.
    if (picked === "" || findPart(picked)) update();
  });
  search.oninput = update;
  byId("all-settings").onclick = () => {
    search.focus();
    look({ picked: "" });
  };
}

/** @returns {void} */
function update() {
  pane.inert = isBroken;
  const words = search.value.trim().toLowerCase();
  const part = words === "" ? findPart(state.view.picked) : undefined;
  byId("picked").hidden = !part;
  byId("picked-title").textContent = part?.title ?? "";
  if (!description) {
    shown = null;
    pane.replaceChildren();
    return;
  }
  const key = JSON.stringify([state.scenario.name, words, part && [state.view.picked, part.paths]]);
  if (shown?.key !== key) {
    shown = { key, content: words !== "" ? matching(words.split(/\s+/)) : part ? inspect(part) : allSettings() };
    const { element } = shown.content;
    keepingFocus(() => pane.replaceChildren(element));
    byId("help").textContent = usualHelp;
    pane.scrollTop = 0;
  }
  keepingFocus(shown.content.update);
}

/** @returns {Content} */
function allSettings() {
  const keys = new Keys({ makeView: (control) => (control.key === "policy" ? new Policies() : viewOf(control)) });
  /** @type {(key: string) => number} */
  const rank = (key) => (ORDER.includes(key) ? ORDER.indexOf(key) : ORDER.length);
  return {
    element: make("div", { className: "group root" }, keys.element),
    update: () => keys.update(description?.controls.toSorted((one, other) => rank(one.key) - rank(other.key)) ?? []),
  };
}

/**
 * Settings whose label or key has all the words come first, and then those whose explanation has.
 * @param {string[]} words
 * @returns {Content}
 */
function matching(words) {
  const element = make("div", { className: "matches" });
  /** @type {Map<string, { field: Field, element: HTMLElement }>} */
  const views = new Map();
  /** @type {(text: string) => boolean} */
  const hasAll = (text) => words.every((word) => text.toLowerCase().includes(word));
  const update = () => {
    const leaves = labelledLeaves();
    const byName = leaves.filter(({ control, title }) => hasAll(`${title} ${control.key}`));
    const byMeaning = leaves.filter(({ control, title }) => hasAll(`${title} ${control.about}`));
    const found = [...new Set([...byName, ...byMeaning])];
    const matches = found.slice(0, MOST_MATCHES).map(({ control, place }) => {
      const field = views.get(control.key)?.field ?? new Field(control);
      const view = views.get(control.key) ?? {
        field,
        element: make("div", {}, make("div", { className: "caption" }, place), field.element),
      };
      views.set(control.key, view);
      field.update(control);
      return view.element;
    });
    const more = found.length - matches.length;
    const ending =
      found.length === 0
        ? "No setting has those words."
        : more > 0
          ? `${more} more match. Type another word to narrow the list.`
          : "";
    setChildren(element, [...matches, make("p", { className: "caption" }, ending)]);
  };
  return { element, update };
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
