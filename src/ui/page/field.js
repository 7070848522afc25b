// The control for a key that holds one value.

/** @import { Control } from "./protocol.js" */
import { edit, isDescriptionPending } from "./description.js";
import { button, byId, make, offer } from "./dom.js";
import { announce } from "./notice.js";
import { scenariosOpened, state } from "./state.js";
import { canSlide, stopsAround } from "./stops.js";

/** These are typed whole, so the help shows how. */
const EXPLAINED_FORMS = new Map([
  ["draw", "a value, or a draw such as { uniform = [1, 2] } or { exponential = 1 }"],
  ["jitter", 'a word, { scale = [0.5, 1] } or { add = "1s" }'],
]);

const LONGEST_BESIDE_A_LABEL = 15;
/** The units that can be typed after a number. */
const UNITS = new Map([
  ["duration", "ms, s, m or h"],
  ["draw", "ms, s, m or h"],
  ["rate", "/s, /min or /h"],
  ["share", "0 to 1, or %"],
]);

/**
 * For each table and each kind that it has had: the scenario's text when it last had that kind.
 * @type {Map<string, string>}
 */
const textByKind = new Map();

/**
 * @param {string[]} path
 * @param {string} value As it is typed.
 * @param {string} [gesture]
 * @returns {void}
 */
export function set(path, value, gesture) {
  edit({ rewrites: [{ rewrite: "set", path, value }], gesture });
}

/**
 * @param {string[]} path
 * @returns {void}
 */
function reset(path) {
  edit({ rewrites: [{ rewrite: "reset", path }] });
}

/**
 * @param {Control} control
 * @param {() => void} remove
 * @returns {HTMLButtonElement}
 */
export function removeButton(control, remove) {
  const label = `Remove ${control.label}`;
  return button("×", remove, { className: "quiet small", ariaLabel: label, title: label });
}

/**
 * Says what a key means, at the foot of the pane, while the pointer or the focus is in `element`.
 * @param {HTMLElement} element
 * @param {() => Control} control
 * @returns {void}
 */
export function explainOn(element, control) {
  const explain = () => {
    const { key, label, about, form } = control();
    byId("help").replaceChildren(
      make("b", {}, `${label}.`),
      ` ${about.replaceAll("`", "")} (${EXPLAINED_FORMS.get(form) ?? form}) `,
      make("code", {}, key),
    );
  };
  element.addEventListener("pointerenter", explain);
  element.addEventListener("focusin", explain);
}

export class Field {
  /** @type {string[]} */
  #stops = [];
  /** Whether the text holds something typed but not yet entered, which must not be overwritten. */
  #isTyping = false;

  /** @param {Control} control */
  constructor(control) {
    const id = `key:${control.key}`;
    this.control = control;
    this.input = make(control.takesOnlyWords ? "select" : "input", { id });
    this.input.addEventListener("change", () => this.#enter());
    this.remove = removeButton(control, () => {
      this.input.focus();
      reset(control.path);
    });
    const unit =
      UNITS.get(control.quantity?.kind ?? "") ?? (control.path.includes("cost") ? undefined : UNITS.get(control.form));
    this.badge = make("span", { className: "badge" }, "swept");
    const label = make("label", { htmlFor: id }, control.label, this.badge);
    if (unit) label.append(make("span", { className: "unit" }, unit));
    this.element = make("div", { className: "field" }, label, this.input, this.remove);
    explainOn(this.element, () => this.control);

    if (this.input instanceof HTMLInputElement) this.#prepareText(this.input);
    this.slider = control.quantity && this.#addSlider();
    this.tableButton = control.mayBeATable ? this.#addTableButton() : null;
  }

  /** @returns {HTMLButtonElement} */
  #addTableButton() {
    const { key, path } = this.control;
    const label = `Set up ${this.control.label}`;
    // A key with a slider is seldom a table, so its button is small.
    const [text, className] = this.slider ? ["…", "quiet small"] : ["Set up", "add"];
    const setUp = button(text, () => set(path, "{}"), { className, id: `add:${key}`, ariaLabel: label, title: label });
    return this.element.appendChild(setUp);
  }

  /**
   * @param {HTMLInputElement} input
   * @returns {void}
   */
  #prepareText(input) {
    const { key, words } = this.control;
    Object.assign(input, { type: "text", autocomplete: "off", spellcheck: false });
    input.oninput = () => {
      this.#isTyping = true;
    };
    input.onblur = () => {
      this.#isTyping = false;
    };
    if (words.length === 0) return;
    this.element.append(make("datalist", { id: `words:${key}` }, ...words.map((word) => new Option(word))));
    input.setAttribute("list", `words:${key}`);
  }

  /** @returns {HTMLInputElement} */
  #addSlider() {
    const { key, label } = this.control;
    const slider = make("input", { type: "range", id: `slider:${key}`, ariaLabel: `${label}, as a slider` });
    slider.oninput = () => {
      const value = this.#stops[slider.valueAsNumber];
      this.input.value = value;
      slider.ariaValueText = value;
      this.#change(value, key);
    };
    // From an end, it can then go further.
    slider.onblur = () => {
      if ([0, this.#stops.length - 1].includes(slider.valueAsNumber)) this.#stops = [];
      this.update(this.control);
    };
    this.element.append(slider);
    return slider;
  }

  /** @returns {void} */
  #enter() {
    this.#isTyping = false;
    const value = this.input.value.trim();
    this.#placeSlider(value);
    this.#change(value);
  }

  /**
   * @param {string} value
   * @param {string} [gesture]
   * @returns {void}
   */
  #change(value, gesture) {
    const { path, label, sweptBy } = this.control;
    if (sweptBy !== null) {
      announce(`${label} is swept, so it has no one value. To set it, first press “Stop sweeping” under Results.`);
      this.#show();
    } else if (value === "") reset(path);
    else if (path.at(-1) === "kind") this.#changeKind(value);
    else set(path, value, gesture);
  }

  /**
   * Another kind has other keys. Those that this one had when it was last chosen come back.
   * @param {string} kind
   * @returns {void}
   */
  #changeKind(kind) {
    const { key, path, value } = this.control;
    const { name, text } = state.scenario;
    textByKind.set(JSON.stringify([scenariosOpened, name, key, value]), text);
    const from = textByKind.get(JSON.stringify([scenariosOpened, name, key, kind])) ?? "";
    const restore = { rewrite: "restore", path: path.slice(0, -1), from };
    edit({ rewrites: [{ rewrite: "set", path, value: kind }, restore] });
  }

  /**
   * @param {Control} control
   * @returns {void}
   */
  update(control) {
    this.control = control;
    this.element.classList.toggle("is-given", control.isGiven);
    this.remove.hidden = !control.isGiven || control.isRequired;
    if (this.tableButton && !this.slider) this.tableButton.hidden = control.isGiven;
    // While edits wait, the field may be ahead of the text.
    const isAhead = this.#isTyping || (isDescriptionPending() && this.element.contains(document.activeElement));
    this.badge.hidden = control.sweptBy === null;
    if (!isAhead) this.#show();
  }

  /** @returns {void} */
  #show() {
    const { words, isRequired, form } = this.control;
    const value = this.control.value ?? "";
    this.element.classList.toggle("is-long", value.length > LONGEST_BESIDE_A_LABEL);
    if (this.input instanceof HTMLSelectElement) {
      offer(this.input, [...new Set([...words, value])], value);
    } else {
      this.input.value = value;
      this.input.placeholder = isRequired ? form : "not set";
    }
    this.#placeSlider(value);
  }

  /**
   * @param {string} value
   * @returns {void}
   */
  #placeSlider(value) {
    const { quantity } = this.control;
    if (!this.slider || !quantity) return;
    if (!this.#stops.includes(value)) this.#stops = stopsAround(value, quantity);
    const place = this.#stops.indexOf(value);
    this.slider.disabled = !canSlide(value);
    this.slider.max = String(this.#stops.length - 1);
    this.slider.valueAsNumber = place >= 0 ? place : value === "unlimited" ? this.#stops.length - 1 : 0;
    this.slider.ariaValueText = value || "not set";
  }
}
