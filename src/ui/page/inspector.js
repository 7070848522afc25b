// The settings of the box, arrow or incident that is picked on the diagram, and what can be added to it.

/** @import { Arrow, Box, Incident, Rewrite } from "./protocol.js" */
import { controlAt, diagram, edit } from "./description.js";
import { idOfArrow, titleOf } from "./diagram.js";
import { button, byId, make } from "./dom.js";
import { set } from "./field.js";
import { Keys } from "./group.js";
import { idOfIncident } from "./incidents.js";
import { Policies } from "./policies.js";

/**
 * @typedef {object} Part
 * @property {string} title
 * @property {string[]} path Of its table.
 * @property {string[]} mainKeys Shown even if they are not set.
 * @property {HTMLElement[]} actions
 */

/** Each a kind of fault, and what the page calls it. */
const INCIDENTS = [
  ["errors", "Outage"],
  ["pause", "Hang"],
  ["slow", "Slowdown"],
  ["restart", "Restart"],
];
/** A box's arrows have these. */
const KEYS_OF_ARROWS = ["depends_on", "policy"];

/**
 * @param {string} id
 * @returns {Part | undefined}
 */
export function findPart(id) {
  const box = diagram?.boxes.find((own) => own.id === id);
  const arrow = diagram?.arrows.find((own) => idOfArrow(own) === id);
  const incident = diagram?.incidents.find((own) => idOfIncident(own) === id);
  return (box && ofBox(box)) ?? (arrow && ofArrow(arrow)) ?? (incident && ofIncident(incident));
}

/**
 * @param {Part} part
 * @returns {{ element: HTMLElement, update(): void }}
 */
export function inspect({ path, mainKeys, actions }) {
  const isTheCompared = path.join() === "policy";
  const policies = new Policies();
  const keys = new Keys({ first: mainKeys, last: KEYS_OF_ARROWS });
  const update = () => {
    const control = controlAt(path);
    if (!control) return;
    if (isTheCompared) policies.update(control);
    else keys.update(control.children ?? [control]);
  };
  return { element: make("div", {}, ...actions, isTheCompared ? policies.element : keys.element), update };
}

/**
 * @param {Box} box
 * @returns {Part}
 */
function ofBox({ id, title, path, level }) {
  if (level === 0) return { title, path, mainKeys: ["kind", "clients", "calls"], actions: [] };
  const caller = diagram?.arrows.find(({ to }) => to === id);
  const parts = [
    adder("Service behind it", { rewrite: "add-service", to: id }),
    adder("Cache", { rewrite: "add-cache", to: id }),
    adder("Rate limit", { rewrite: "add-limit", to: id }),
    ...(caller ? [poolAdder(caller)] : []),
  ];
  const incidents = INCIDENTS.map(([kind, label]) => adder(label, { rewrite: "add-incident", to: id, kind }));
  const remove = () => edit({ rewrites: [{ rewrite: "remove-service", name: id }] });
  const actions = [row("Add", parts), row("Add an incident", incidents)];
  if (path[0] === "service") actions.push(remover(`Remove ${title}`, remove));
  return { title, path, mainKeys: ["workers", "service", "replicas"], actions };
}

/**
 * @param {Arrow} arrow
 * @returns {Part}
 */
function ofArrow(arrow) {
  return {
    title: `Calls from ${titleOf(arrow.from)} to ${titleOf(arrow.to)}`,
    path: arrow.policyPath ?? ["policy"],
    mainKeys: ["attempts", "timeout", "backoff"],
    actions: [row("Add", [poolAdder(arrow)])],
  };
}

/**
 * @param {Incident} incident
 * @returns {Part}
 */
function ofIncident({ name, box, path }) {
  const actions = [remover(`Remove ${name}`, () => set(path, "false"))];
  return { title: `${name} on ${titleOf(box)}`, path, mainKeys: ["kind", "from", "to"], actions };
}

/**
 * @param {Arrow} arrow
 * @returns {HTMLElement}
 */
function poolAdder({ from, to }) {
  return adder("Connection pool", { rewrite: "add-pool", from, to });
}

/**
 * @param {string} label
 * @param {Rewrite} rewrite
 * @returns {HTMLElement}
 */
function adder(label, rewrite) {
  return button(`+ ${label}`, () => edit({ rewrites: [rewrite] }), { ariaLabel: `Add: ${label}` });
}

/**
 * @param {string} label
 * @param {() => void} remove
 * @returns {HTMLElement}
 */
function remover(label, remove) {
  const onclick = () => {
    byId("control-search").focus();
    remove();
  };
  return row("", [button(label, onclick)]);
}

/**
 * @param {string} heading
 * @param {HTMLElement[]} buttons
 * @returns {HTMLElement}
 */
function row(heading, buttons) {
  const caption = make("div", { className: "caption" }, heading);
  return make("div", { className: "actions" }, caption, make("div", { className: "buttons" }, ...buttons));
}
