// The parts of a stage that count every call: the server's gauges, and attempts over time.

/** @import { Gauge, Outcome, Play } from "./protocol.js" */
import { showTime } from "./storm_story.js";

/** @typedef {{ x: number, y: number, width: number, height: number }} Box */
/** @typedef {Record<string, string>} Colours */

/** @type {Outcome[]} */
export const OUTCOMES = ["succeeded", "rejected", "failed", "unanswered"];

const MOST_BARS = 100;
const MOST_GAUGES = 4;
const LINE = 14;
const PADDING = 8;

/** @returns {Colours} Those of the present theme. */
export function readColours() {
  const style = getComputedStyle(document.documentElement);
  const names = ["ink", "muted", "rule", "edge", "tint", "waiting", "sent", ...OUTCOMES];
  return Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Colours} colours
 * @param {Box} box
 * @param {Gauge[]} gauges
 * @param {number} step
 * @returns {void}
 */
export function drawGauges(pen, colours, box, gauges, step) {
  pen.fillStyle = colours.tint;
  pen.beginPath();
  pen.roundRect(box.x, box.y, box.width, box.height, 6);
  pen.fill();
  const x = box.x + PADDING;
  const width = box.width - 2 * PADDING;
  const shown = gauges.slice(0, MOST_GAUGES);
  Object.assign(pen, { fillStyle: colours.muted, textAlign: "center" });
  pen.fillText(
    shown.length < gauges.length ? `${shown.length} of ${gauges.length} gauges` : "server",
    x + width / 2,
    box.y + LINE + 2,
    width,
  );

  const room = (box.height - LINE - PADDING) / shown.length;
  shown.forEach(({ kind, name, size, levels }, place) => {
    const level = levels[Math.min(step, levels.length - 1)] ?? 0;
    const top = box.y + LINE + PADDING + place * room;
    const height = room - 2 * LINE - PADDING;
    const filled = height * Math.min(1, level / Math.max(size, 1));
    pen.fillStyle = colours.rule;
    pen.fillRect(x, top, width, height);
    pen.fillStyle = { limit: colours.sent, queue: colours.unanswered, workers: colours.waiting }[kind];
    pen.fillRect(x, top + height - filled, width, filled);

    const amount = level.toLocaleString("en", { notation: "compact" });
    pen.fillStyle = colours.ink;
    pen.fillText(name, x + width / 2, top + height + LINE - 1, width);
    pen.fillStyle = colours.muted;
    pen.fillText(
      { limit: `${amount} left`, queue: `${amount} waiting`, workers: `${amount}% busy` }[kind],
      x + width / 2,
      top + height + 2 * LINE - 2,
      width,
    );
  });
}

/**
 * @param {Play} play
 * @returns {number[][]} For each equal stretch of the trial, its attempts with each of `OUTCOMES`.
 */
export function barsOf({ attempts }) {
  const steps = attempts.succeeded.length;
  // Bars of unequal numbers of steps would show waves that are not there.
  let stepsPerBar = Math.ceil(steps / MOST_BARS);
  while (steps % stepsPerBar !== 0) stepsPerBar += 1;
  const bars = Array.from({ length: steps / stepsPerBar }, () => OUTCOMES.map(() => 0));
  OUTCOMES.forEach((outcome, layer) => {
    for (const [step, count] of attempts[outcome].entries()) bars[Math.floor(step / stepsPerBar)][layer] += count;
  });
  return bars;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Colours} colours
 * @param {Box} box
 * @param {{ bars: number[][], tallest: number, span: number, time: number }} waves
 * @returns {void}
 */
export function drawWaves(pen, colours, box, { bars, tallest, span, time }) {
  const floor = box.y + box.height - LINE;
  const height = box.height - 2 * LINE - 2;
  const barWidth = box.width / bars.length;
  const now = (box.width * time) / span;
  bars.forEach((layers, place) => {
    const x = place * barWidth;
    let top = floor;
    pen.globalAlpha = x < now ? 1 : 0.2;
    layers.forEach((count, layer) => {
      const thickness = (height * count) / tallest;
      top -= thickness;
      pen.fillStyle = colours[OUTCOMES[layer]];
      pen.fillRect(x, top, Math.max(barWidth - 0.6, 1), thickness);
    });
  });
  pen.globalAlpha = 1;
  pen.fillStyle = colours.edge;
  pen.fillRect(0, floor, box.width, 1);
  pen.fillStyle = colours.ink;
  pen.fillRect(Math.min(now, box.width - 1), floor - height, 1, height);

  Object.assign(pen, { fillStyle: colours.muted, textAlign: "left" });
  pen.fillText(
    `Attempts in each ${showTime(span / bars.length)}, up to ${tallest.toLocaleString("en")}`,
    0,
    box.y + LINE - 3,
  );
  pen.fillText("0", 0, floor + LINE - 1);
  pen.textAlign = "right";
  pen.fillText(showTime(span), box.width, floor + LINE - 1);
}
