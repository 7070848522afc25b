// The system as boxes and arrows. Picking one shows its settings.

/** @import { Arrow, Box, Diagram } from "./protocol.js" */
import { description, diagram, diagramOfAPoint, followDescription } from "./description.js";
import { byId, make } from "./dom.js";
import { showPane } from "./panes.js";
import { follow, look, state } from "./state.js";

/** The least width of a column, in pixels, with the arrows' labels beside the boxes or above them. Below both, boxes stack. */
const WIDTH_BESIDE = 330;
const WIDTH_ABOVE = 165;

const frame = byId("diagram");
const levels = byId("levels");
const wires = /** @type {SVGElement} */ (frame.querySelector(".wires"));

/**
 * The button of each box and each arrow, by its id. They last from one description to the next, and so keep the focus.
 * @type {Map<string, HTMLButtonElement>}
 */
export const parts = new Map();
/** @type {Map<string, SVGPathElement>} */
export const wireOf = new Map();
let drawnShape = "";

/** @returns {void} */
export function startDiagram() {
  followDescription(draw);
  follow(markPicked);
  new ResizeObserver(layOut).observe(levels);
}

/**
 * @param {{ from: string, to: string }} arrow
 * @returns {string}
 */
export function idOfArrow({ from, to }) {
  return JSON.stringify([from, to]);
}

/**
 * @param {string} id Of a box, an arrow or an incident.
 * @returns {void}
 */
export function pick(id) {
  look({ picked: id });
  showPane("controls", true);
}

/** @returns {void} */
function draw() {
  byId("system").hidden = diagram === null;
  frame.classList.toggle("is-waiting", !description?.diagram);
  if (!diagram) return;
  const { boxes, arrows, variants } = diagram;
  const shape = JSON.stringify([boxes.map(({ id, level }) => [id, level]), arrows.map(idOfArrow)]);
  if (shape !== drawnShape) build(diagram);
  drawnShape = shape;
  for (const { id, title, summary } of boxes) fill(id, title, summary);
  for (const arrow of arrows) {
    fill(idOfArrow(arrow), titleOfArrow(arrow), arrow.summary);
  }
  const isSwept = description?.controls.some(({ key, children }) => key === "vary" && children?.length);
  const sentences = [
    "Pick a box or an arrow to change it, or to add to it.",
    isSwept ? "It shows the first value of each sweep." : "",
    variants.length > 0 ? `It leaves out the variants: ${variants.join(", ")}.` : "",
  ];
  const whilePlaying = "This is the system at the point that is played. To change it, go to another tab.";
  byId("diagram-caption").textContent = diagramOfAPoint ? whilePlaying : sentences.join(" ");
  // What a variant has added is not where the diagram would edit it.
  frame.inert = byId("incidents").inert = diagramOfAPoint !== null;
  markPicked();
  layOut();
}

/**
 * @param {string} id
 * @returns {string}
 */
export function titleOf(id) {
  return diagram?.boxes.find((box) => box.id === id)?.title ?? id;
}

/**
 * @param {Arrow} arrow
 * @returns {string}
 */
export function titleOfArrow({ from, to }) {
  return `Calls from ${titleOf(from)} to ${titleOf(to)}`;
}

/**
 * @param {Diagram} diagram
 * @returns {void}
 */
function build({ boxes, arrows }) {
  parts.clear();
  wireOf.clear();
  // Where wires can cross, each label also says whose calls it is about.
  frame.classList.toggle("has-branches", new Set(boxes.map(({ level }) => level)).size < boxes.length);
  /** @type {(id: string, className: string) => HTMLElement} */
  const part = (id, className) => {
    const content = [make("b"), make("span", { className: "summary" }), make("span", { className: "live" })];
    const element = make("button", { type: "button", className, onclick: () => pick(id) }, ...content);
    element.dataset.part = id;
    parts.set(id, element);
    return element;
  };
  /** @type {(box: Box) => HTMLElement} */
  const station = ({ id }) => {
    const labels = arrows.filter(({ to }) => to === id).map((arrow) => part(idOfArrow(arrow), "arrow"));
    return make("div", { className: "station" }, make("div", { className: "labels" }, ...labels), part(id, "box"));
  };
  const depths = [...new Set(boxes.map(({ level }) => level))].sort((low, high) => low - high);
  levels.replaceChildren(
    ...depths.map((depth) =>
      make("div", { className: "level" }, ...boxes.filter(({ level }) => level === depth).map(station)),
    ),
  );
  for (const arrow of arrows) {
    const wire = document.createElementNS("http://www.w3.org/2000/svg", "path");
    wire.onclick = () => pick(idOfArrow(arrow));
    wireOf.set(idOfArrow(arrow), wire);
  }
  wires.replaceChildren(...wireOf.values());
}

/**
 * @param {string} id
 * @param {string} title
 * @param {string} summary
 * @returns {void}
 */
function fill(id, title, summary) {
  const element = parts.get(id);
  if (!element) return;
  element.children[0].textContent = title;
  element.children[1].textContent = summary;
  element.title = summary;
}

/** @returns {void} */
function markPicked() {
  for (const [id, element] of parts) element.ariaPressed = String(id === state.view.picked);
}

/** @returns {void} */
function layOut() {
  const room = frame.clientWidth / Math.max(levels.children.length, 1);
  const layout = room >= WIDTH_BESIDE ? "beside" : room >= WIDTH_ABOVE && frame.clientWidth > 480 ? "above" : "rows";
  // Changing a size inside the observer's own callback would be an error.
  if (frame.dataset.layout !== layout) {
    requestAnimationFrame(() => {
      frame.dataset.layout = layout;
      layOut();
    });
    return;
  }
  for (const arrow of diagram?.arrows ?? []) wireOf.get(idOfArrow(arrow))?.setAttribute("d", route(arrow));
}

/**
 * From the caller to the arrow's label, and from there to the callee.
 * @param {Arrow} arrow
 * @returns {string}
 */
function route(arrow) {
  const origin = frame.getBoundingClientRect();
  const [from, label, to] = [arrow.from, idOfArrow(arrow), arrow.to].map((id) => {
    const { x, y, width, height } = parts.get(id)?.getBoundingClientRect() ?? origin;
    return new DOMRect(x - origin.x, y - origin.y, width, height);
  });
  return link(from, label) + link(label, to);
}

/**
 * @param {DOMRect} from
 * @param {DOMRect} to Further right, or else further down.
 * @returns {string}
 */
function link(from, to) {
  const isAcross = to.left >= from.right && frame.dataset.layout !== "rows";
  const [x1, y1, x2, y2] = isAcross
    ? [from.right, from.top + from.height / 2, to.left, to.top + to.height / 2]
    : [from.left + from.width / 2, from.bottom, to.left + to.width / 2, to.top];
  const [x, y] = [(x1 + x2) / 2, (y1 + y2) / 2];
  return `M${x1} ${y1}C${isAcross ? `${x} ${y1} ${x} ${y2}` : `${x1} ${y} ${x2} ${y}`} ${x2} ${y2}`;
}
