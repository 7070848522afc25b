// The settings of the box, arrow or incident that is picked on the diagram, and what can be added to it.

/** @import { Arrow, Box, Incident, Rewrite } from "./protocol.js" */
import { controlAt, diagram, edit } from "./description.js";
import { idOfArrow, titleOf, titleOfArrow } from "./diagram.js";
import { button, byId, make } from "./dom.js";
import { set } from "./field.js";
import { Keys } from "./group.js";
import { idOfIncident } from "./incidents.js";
import { Policies } from "./policies.js";
import { state } from "./state.js";

/**
 * @typedef {object} Part
 * @property {string} title
 * @property {string[][]} paths Of its tables.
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
/** These keys of a box are edited on its arrows. */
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
export function inspect({ paths, mainKeys, actions }) {
  const views = paths.map((path) => (path.join() === "policy" ? viewOfPolicies() : viewOfTable(path, mainKeys)));
  const sections = views.flatMap(({ element }, place) => {
    const isNamed = paths[place][0] === "policy" && paths[place].length > 1;
    const heading = isNamed ? `Policy ${paths[place][1]}` : paths.length > 1 ? `Call ${place + 1}` : "";
    return [...(heading ? [make("div", { className: "group-head" }, heading)] : []), element];
  });
  const update = () => {
    for (const view of views) view.update();
  };
  return { element: make("div", {}, ...actions, ...sections), update };
}

/** @returns {{ element: HTMLElement, update(): void }} */
function viewOfPolicies() {
  const policies = new Policies();
  const update = () => {
    const control = controlAt(["policy"]);
    if (control) policies.update(control);
  };
  return { element: policies.element, update };
}

/**
 * @param {string[]} path
 * @param {string[]} mainKeys
 * @returns {{ element: HTMLElement, update(): void }}
 */
function viewOfTable(path, mainKeys) {
  const keys = new Keys({ first: mainKeys, last: KEYS_OF_ARROWS });
  const update = () => {
    const control = controlAt(path);
    if (control) keys.update(control.children ?? [control]);
  };
  return { element: keys.element, update };
}

/**
 * @param {Box} box
 * @returns {Part}
 */
function ofBox({ id, title, path, level }) {
  if (level === 0) return { title, paths: [path], mainKeys: ["kind", "clients", "calls"], actions: [] };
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
  if (path[0] === "service") actions.unshift(nameField(id), remover(`Remove ${title}`, remove));
  return { title, paths: [path], mainKeys: ["workers", "service", "replicas"], actions };
}

/**
 * @param {Arrow} arrow
 * @returns {Part}
 */
function ofArrow(arrow) {
  return {
    title: titleOfArrow(arrow),
    paths: arrow.policyPaths,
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
  return { title: `${name} on ${titleOf(box)}`, paths: [path], mainKeys: ["kind", "from", "to"], actions };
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
 * @param {string} name Of a service.
 * @returns {HTMLElement}
 */
function nameField(name) {
  const input = make("input", { type: "text", id: "service-name", value: name, spellcheck: false });
  input.onchange = () => {
    const to = input.value.trim();
    edit({ rewrites: [{ rewrite: "rename-service", name, to }], also: { view: { ...state.view, picked: to } } });
    input.value = name;
  };
  return make("div", { className: "field is-given" }, make("label", { htmlFor: input.id }, "Name"), input);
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
