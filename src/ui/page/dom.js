// Making and finding elements. Text always goes in as text; only markup from the engine goes in as HTML.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 * @returns {Kind}
 */
export function find(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`the page has no ${kind.name} #${id}`);
  return element;
}

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function byId(id) {
  return find(id, HTMLElement);
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {Partial<HTMLButtonElement>} properties
 * @returns {HTMLButtonElement}
 */
export function button(label, onclick, properties = {}) {
  return make("button", { type: "button", onclick, ...properties }, label);
}

/**
 * Gives `parent` these children, and moves as few as it can: an element that moves loses the focus and the pointer.
 * @param {Element} parent
 * @param {Element[]} children
 * @returns {void}
 */
export function setChildren(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) {
    if (!wanted.has(child)) child.remove();
  }
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}

/**
 * Fills a list of choices, and chooses `wanted` or else the first.
 * @param {HTMLSelectElement} select
 * @param {string[]} values
 * @param {string} wanted
 * @param {string[]} labels
 * @returns {string} What is chosen.
 */
export function offer(select, values, wanted, labels = values) {
  const isSame =
    select.length === values.length &&
    [...select.options].every((option, index) => option.value === values[index] && option.text === labels[index]);
  if (!isSame) select.replaceChildren(...values.map((value, index) => new Option(labels[index], value)));
  select.selectedIndex = Math.max(0, values.indexOf(wanted));
  return select.value;
}

/**
 * @param {string[]} warnings
 * @returns {HTMLElement[]} Nothing, if there are none.
 */
export function warningList(warnings) {
  const entries = warnings.flatMap((warning) => [make("dt", {}, "Warning"), make("dd", {}, warning)]);
  return entries.length > 0 ? [make("dl", { className: "warnings" }, ...entries)] : [];
}
