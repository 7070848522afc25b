// The control for a key that holds one value.

/** @import { Control } from "./protocol.js" */
import { edit, isDescriptionPending } from "./description.js";
import { button, byId, make, offer } from "./dom.js";
import { stopsAround } from "./stops.js";

/** These are typed whole, so the help shows how. */
const EXPLAINED_FORMS = new Map([
  ["draw", "a value, or a draw such as { uniform = [1, 2] } or { exponential = 1 }"],
  ["jitter", 'a word, { scale = [0.5, 1] } or { add = "1s" }'],
]);

/**
 * @param {string[]} path
 * @param {string} value As `--set` takes it.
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
  const label = `Remove ${control.key}`;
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
    const { key, about, form } = control();
    byId("help").replaceChildren(
      make("b", {}, key),
      ` ${about.replaceAll("`", "")} (${EXPLAINED_FORMS.get(form) ?? form})`,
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
    this.input = make(control.takesOnlyWords ? "select" : "input", { id, ariaLabel: control.key });
    this.input.addEventListener("change", () => this.#enter());
    this.remove = removeButton(control, () => {
      this.input.focus();
      reset(control.path);
    });
    const label = make("label", { htmlFor: id }, control.path.at(-1) ?? "");
    this.element = make("div", { className: "field" }, label, this.input, this.remove);
    explainOn(this.element, () => this.control);

    if (this.input instanceof HTMLInputElement) this.#prepareText(this.input);
    this.slider = control.quantity && this.#addSlider();
    this.tableButton = control.mayBeATable ? this.#addTableButton() : null;
  }

  /** @returns {HTMLButtonElement} */
  #addTableButton() {
    const { key, path } = this.control;
    const label = `Set up ${key} as a table`;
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
    const { key, path } = this.control;
    const slider = make("input", { type: "range", id: `slider:${key}`, ariaLabel: `${key}, as a slider` });
    slider.oninput = () => {
      const value = this.#stops[slider.valueAsNumber];
      this.input.value = value;
      slider.ariaValueText = value;
      set(path, value, key);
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
    if (value === "") reset(this.control.path);
    else set(this.control.path, value);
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
    if (isAhead) return;

    const value = control.value ?? "";
    if (this.input instanceof HTMLSelectElement) {
      offer(this.input, [...new Set([...control.words, value])], value);
    } else {
      this.input.value = value;
      this.input.placeholder = control.isRequired ? control.form : "not set";
    }
    if (this.slider && control.quantity) {
      if (!this.#stops.includes(value)) this.#stops = stopsAround(control.value, control.quantity);
      const place = this.#stops.indexOf(value);
      this.slider.max = String(this.#stops.length - 1);
      this.slider.valueAsNumber = place >= 0 ? place : value === "unlimited" ? this.#stops.length - 1 : 0;
      this.slider.ariaValueText = value || "not set";
    }
  }
}
