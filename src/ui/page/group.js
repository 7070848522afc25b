// The controls for a table: the few keys that matter, and the rest under "More".

/** @import { Control } from "./protocol.js" */
import { controlAt } from "./description.js";
import { make, setChildren } from "./dom.js";
import { explainOn, Field, removeButton, set } from "./field.js";
import { announce } from "./notice.js";

/** @typedef {{ element: HTMLElement, update(control: Control): void }} View */

/** Shown even if they are left to their defaults. */
const PROMINENT = ["workload", "server", "policy", "trials", "clients", "attempts", "backoff", "base", "cap"];
/** Under "More" even if they are given, since they change no figure or have a control elsewhere. */
const INCIDENTAL = ["format", "name", "description", "compare", "assumed"];
/** Tables that a scenario cannot do without. */
const PERMANENT = ["workload", "server", "policy"];

/**
 * A view lasts for as long as this stays the same.
 * @param {Control} control
 * @returns {string}
 */
function shapeOf({ key, children, form, words, takesOnlyWords, quantity, mayBeATable, entryForm }) {
  return JSON.stringify([key, children !== null, form, words, takesOnlyWords, quantity, mayBeATable, entryForm]);
}

/** The keys of one table. */
export class Keys {
  /** @type {Map<string, View>} */
  #views = new Map();
  /**
   * A key that has been shown first stays there, so that nothing moves from under the pointer.
   * @type {Set<string>}
   */
  #first = new Set();
  /** @type {Control[]} */
  #controls = [];

  /**
   * @param {object} options
   * @param {(control: Control) => View} [options.makeView]
   * @param {string[]} [options.first] Keys to show even if they are not set.
   * @param {string[]} [options.last] Keys to keep under "More" even if they are.
   */
  constructor({ makeView = viewOf, first = [], last = [] } = {}) {
    this.makeView = makeView;
    /** @type {(control: Control) => boolean} */
    this.matters = (control) => {
      const key = control.path.at(-1) ?? "";
      return first.includes(key) || (matters(control) && !last.includes(key));
    };
    this.shown = make("div", { className: "keys" });
    this.rest = make("div");
    this.summary = make("summary");
    this.more = make("details", { className: "more" }, this.summary, this.rest);
    this.more.ontoggle = () => this.update(this.#controls);
    this.element = make("div", { className: "group-body" }, this.shown, this.more);
  }

  /**
   * @param {Control[]} controls
   * @returns {void}
   */
  update(controls) {
    this.#controls = controls;
    for (const control of controls) {
      const isInUseUnderMore = this.more.open && this.rest.contains(this.#views.get(shapeOf(control))?.element ?? null);
      if (this.matters(control) && !isInUseUnderMore) this.#first.add(control.key);
    }
    const first = controls.filter((control) => this.#first.has(control.key));
    const rest = controls.filter((control) => !this.#first.has(control.key));
    setChildren(
      this.shown,
      first.map((control) => this.#updated(control)),
    );
    // There are hundreds of keys in all, so these are made only when they are asked for.
    setChildren(this.rest, this.more.open ? rest.map((control) => this.#updated(control)) : []);
    this.more.hidden = rest.length === 0;
    this.summary.textContent = `${rest.length} more ${rest.length === 1 ? "setting" : "settings"}`;
  }

  /**
   * @param {Control} control
   * @returns {HTMLElement}
   */
  #updated(control) {
    const view = this.#views.get(shapeOf(control)) ?? this.makeView(control);
    this.#views.set(shapeOf(control), view);
    view.update(control);
    return view.element;
  }
}

/**
 * @param {Control} control
 * @returns {boolean}
 */
function matters({ path, isGiven, isRequired, value, children }) {
  const key = path.at(-1) ?? "";
  const isProminent =
    PROMINENT.includes(key) && (value !== null || children !== null) && (key !== "policy" || path.length === 1);
  return isProminent || ((isGiven || (isRequired && value === null)) && !INCIDENTAL.includes(key));
}

/**
 * @param {Control} control
 * @returns {View}
 */
export function viewOf(control) {
  return control.children ? new Group(control) : new Field(control);
}

/** A table with its name. */
class Group {
  #keys = new Keys();
  #addLabel = make("summary");

  /** @param {Control} control */
  constructor(control) {
    this.remove = removeButton(control, () => set(control.path, "false"));
    const head = make("div", { className: "group-head" }, control.label, this.remove);
    explainOn(head, () => control);
    const properties = {
      className: "group",
      role: "group",
      id: `key:${control.key}`,
      ariaLabel: control.label,
      tabIndex: -1,
    };
    this.element = make("div", properties, head, this.#keys.element);
    if (control.entryForm !== null)
      this.#keys.element.append(make("details", { className: "more" }, this.#addLabel, entryAdder(control)));
  }

  /**
   * @param {Control} control
   * @returns {void}
   */
  update(control) {
    this.remove.hidden = !control.isGiven || control.isRequired || PERMANENT.includes(control.key);
    this.#keys.update(control.children ?? []);
    this.#addLabel.textContent = control.children?.length ? "Add another" : "Add one";
  }
}

/**
 * For a table whose keys are names that the user chooses, such as of limits.
 * @param {Control} control
 * @returns {HTMLElement}
 */
function entryAdder({ path, label, entryForm }) {
  const isATable = entryForm?.includes("table") ?? false;
  const name = make("input", { required: true, placeholder: "name", ariaLabel: `Name of a new entry in ${label}` });
  const value = make("input", { required: !isATable, hidden: isATable, placeholder: "value", ariaLabel: "Its value" });
  const form = make("form", { className: "adder" }, name, value, make("button", {}, "Add"));
  form.onsubmit = (event) => {
    event.preventDefault();
    const entry = [...path, name.value.trim()];
    if (controlAt(entry)) return announce(`There is already one named ${entry.at(-1)}.`);
    set(entry, isATable ? "{}" : value.value);
    form.reset();
  };
  return form;
}
