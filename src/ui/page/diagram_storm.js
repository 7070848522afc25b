// One trial, played on the diagram: what has become of the attempts on each arrow, and how full each box is.

/** @import { EdgeCounts, Outcome, Play, Storm } from "./protocol.js" */
import { description, diagram } from "./description.js";
import { idOfArrow, parts, wireOf } from "./diagram.js";
import { byId, make } from "./dom.js";
import { swatch } from "./setup.js";
import { OUTCOMES } from "./storm_gauges.js";

/** @type {Record<Outcome, string>} */
const WORDS = { succeeded: "succeeded", rejected: "rejected", failed: "failed", unanswered: "timed out" };
const THICKEST_WIRE = 7;
/** The pixels that a wire's dashes move in the whole film. */
const DASH_TRAVEL = 900;

/**
 * @param {Storm | null} storm With none, the diagram is still again.
 * @param {number} time
 * @returns {void}
 */
export function playOnDiagram(storm, time) {
  byId("system").classList.toggle("is-playing", storm !== null);
  for (const part of parts.values()) {
    part.lastElementChild?.replaceChildren();
    part.classList.remove("is-struck");
  }
  for (const wire of wireOf.values()) wire.removeAttribute("style");
  if (!storm || !diagram) return;

  for (const play of storm.plays) {
    const name = storm.plays.length > 1 ? [swatch(Math.max(0, description?.compared.indexOf(play.policy) ?? 0))] : [];
    /** @type {(id: string, ...content: (Node | string)[]) => void} */
    const addLine = (id, ...content) =>
      parts.get(id)?.lastElementChild?.append(make("span", {}, ...name.map((mark) => mark.cloneNode()), ...content));
    for (const edge of play.edges) addLine(idOfArrow(edge), ...countsSoFar(edge, time / storm.span));
    for (const { box, kind, size, levels } of play.gauges) {
      const level = levels[Math.min(Math.floor(time / storm.step), levels.length - 1)] ?? 0;
      const text = kind === "workers" ? `${level}% busy` : `${level.toLocaleString("en")} left`;
      if (box) addLine(box, make("meter", { max: size, value: level, ariaHidden: "true" }), text);
    }
  }
  drawWires(storm.plays[0], time / storm.span);
  for (const { box, from, to } of diagram.incidents) {
    if (from <= time && time < (to ?? from)) parts.get(box)?.classList.add("is-struck");
  }
  byId("incidents").style.setProperty("--now", String(Math.min(time / diagram.seconds, 1)));
}

/**
 * An outcome that never happens on this arrow is left out, so that the lines stay in place as the film plays.
 * @param {EdgeCounts} edge
 * @param {number} share Of the film.
 * @returns {HTMLElement[]}
 */
function countsSoFar({ attempts }, share) {
  const outcomes = OUTCOMES.filter((outcome) => outcome === "succeeded" || attempts[outcome].some(Boolean));
  return outcomes.map((outcome) => {
    const steps = attempts[outcome].slice(0, Math.ceil(share * attempts[outcome].length));
    const count = steps.reduce((total, step) => total + step, 0);
    return make(
      "span",
      { className: "count" },
      make("i", { className: `mark ${outcome}` }),
      `${count.toLocaleString("en")} ${WORDS[outcome]}`,
    );
  });
}

/**
 * A wire's width is its present load, and its colour the commonest outcome.
 * @param {Play} play
 * @param {number} share Of the film.
 * @returns {void}
 */
function drawWires({ edges }, share) {
  /** @type {(edge: EdgeCounts, step: number) => number} */
  const load = ({ attempts }, step) => OUTCOMES.reduce((total, outcome) => total + attempts[outcome][step], 0);
  const heaviest = Math.max(1, ...edges.flatMap((edge) => edge.attempts.succeeded.map((_, step) => load(edge, step))));
  for (const edge of edges) {
    const { attempts } = edge;
    const step = Math.min(Math.floor(share * attempts.succeeded.length), attempts.succeeded.length - 1);
    const wire = wireOf.get(idOfArrow(edge));
    if (!wire || load(edge, step) === 0) continue;
    const commonest = OUTCOMES.reduce((best, own) => (attempts[own][step] > attempts[best][step] ? own : best));
    Object.assign(wire.style, {
      stroke: `var(--${commonest})`,
      strokeWidth: String(1.5 + THICKEST_WIRE * Math.sqrt(load(edge, step) / heaviest)),
      strokeDasharray: "7 3",
      strokeDashoffset: String(-share * DASH_TRAVEL),
    });
  }
}
