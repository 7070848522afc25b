// The controls for the policies: a card for each, and a list of presets to add.

/** @import { Control } from "./protocol.js" */
import { description, edit, isDescriptionPending } from "./description.js";
import { button, make, offer, setChildren } from "./dom.js";
import { Keys } from "./group.js";
import { setup, swatch } from "./setup.js";

export class Policies {
  /** @type {Map<string, Card>} */
  #cards = new Map();
  #list = make("div");
  #choice = make("select", { id: "policy-to-add", ariaLabel: "Policy to add" });

  constructor() {
    const add = button("Add", () => edit({ rewrites: [{ rewrite: "add-policy", name: this.#choice.value }] }), {
      ariaLabel: "Add the policy",
    });
    const head = make("div", { className: "group-head" }, "Retry policies");
    const adder = make("div", { className: "adder" }, this.#choice, add);
    const properties = { className: "group", role: "group", id: "key:policy", ariaLabel: "Policies", tabIndex: -1 };
    this.element = make("div", properties, head, this.#list, adder);
  }

  /**
   * @param {Control} control
   * @returns {void}
   */
  update(control) {
    const compared = description?.compared ?? [];
    const tables = new Map((control.children ?? []).map((child) => [child.path[1], child]));
    const names = [...new Set([...compared, ...tables.keys()])];
    const known = this.#cards;
    const cards = names.map((name) => {
      const card = this.#cards.get(name) ?? new Card(name);
      card.update(tables.get(name)?.children ?? [], compared.indexOf(name));
      return card;
    });
    this.#cards = new Map(cards.map((card) => [card.name, card]));
    setChildren(
      this.#list,
      cards.map((card) => card.element),
    );

    // A policy that was copied or renamed has a new card, where the user goes on.
    if (Card.awaitsFocus) {
      const card = cards.find(({ name }) => !known.has(name));
      card?.focus();
      Card.awaitsFocus = !card && isDescriptionPending();
    }

    const summaries = new Map(setup.policies.map(({ name, summary }) => [name, `${name}: ${summary}`]));
    const choices = [...new Set([...names.slice(compared.length), ...summaries.keys()])];
    offer(
      this.#choice,
      choices,
      this.#choice.value,
      choices.map((name) => summaries.get(name) ?? name),
    );
  }
}

class Card {
  /** Whether a copy or a renaming is under way. */
  static awaitsFocus = false;
  /**
   * The names whose cards start open.
   * @type {Set<string>}
   */
  static open = new Set();

  #keys = new Keys();
  /** @type {Control[]} */
  #controls = [];
  #summary = make("summary");

  /** @param {string} name */
  constructor(name) {
    /** @type {(rewrite: string, more?: object) => void} */
    const act = (rewrite, more = {}) => edit({ rewrites: [{ rewrite, name, ...more }] });
    const nameField = make("input", { value: name, ariaLabel: `Name of ${name}`, spellcheck: false });
    nameField.onchange = () => {
      // A change that came of leaving the field must not bring the focus back.
      Card.awaitsFocus = document.activeElement === nameField;
      Card.open.add(nameField.value.trim());
      act("rename-policy", { to: nameField.value });
      nameField.value = name;
    };
    const copyIt = () => {
      Card.awaitsFocus = true;
      act("copy-policy");
    };
    const copy = button("Copy", copyIt, { ariaLabel: `Copy ${name}` });
    this.nameField = nameField;
    this.remove = button("Remove", () => act("remove-policy"), { ariaLabel: `Remove ${name}` });
    const actions = make("div", { className: "adder" }, nameField, copy, this.remove);

    this.name = name;
    this.element = make(
      "details",
      { className: "policy", open: Card.open.delete(name) || description?.compared.length === 1 },
      this.#summary,
      actions,
      this.#keys.element,
    );
    this.element.ontoggle = () => this.#showKeys();
  }

  /**
   * @param {Control[]} controls
   * @param {number} place Among the compared policies, or -1.
   * @returns {void}
   */
  update(controls, place) {
    const note = make("span", { className: "caption" }, " not compared");
    const words = make("span", { className: "caption words" }, description?.policies[this.name] ?? "");
    this.#summary.replaceChildren(...(place < 0 ? [this.name, note] : [swatch(place), this.name]), words);
    this.remove.hidden = place < 0;
    this.#controls = controls;
    this.#showKeys();
  }

  /** @returns {void} */
  focus() {
    this.element.open = true;
    this.nameField.focus();
  }

  /** @returns {void} */
  #showKeys() {
    if (this.element.open) this.#keys.update(this.#controls);
  }
}
