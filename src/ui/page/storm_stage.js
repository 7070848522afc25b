// One policy's picture at one moment: its calls, the attempts between them and the server, and the waves so far.

/** @import { Call, Outcome, Play, Storm } from "./protocol.js" */
/** @import { Box, Colours } from "./storm_gauges.js" */
import { description } from "./description.js";
import { make } from "./dom.js";
import { swatch } from "./setup.js";
import { barsOf, drawGauges, drawWaves, OUTCOMES, readColours } from "./storm_gauges.js";

/** @typedef {{ x: number, y: number }} Spot */

/** The share of the film that an attempt takes to cross the stage. */
const FLIGHT = 1 / 70;
const WAVES_HEIGHT = 104;
const WIDEST_CELL = 22;
const FULL_TURN = 2 * Math.PI;

export class Stage {
  #canvas = make("canvas", { role: "img" });
  #tally = make("p", { className: "caption tally" });
  #pen = /** @type {CanvasRenderingContext2D} */ (this.#canvas.getContext("2d"));
  /** The calls are in a grid of square cells. */
  #grid = { columns: 1, cell: 1, top: 0 };

  /**
   * @param {Storm} storm
   * @param {Play} play
   * @param {number[]} numbers Of the calls on either stage, so that each has the same place on both.
   * @param {(number: number) => void} pick
   */
  constructor(storm, play, numbers, pick) {
    this.storm = storm;
    this.play = play;
    this.places = new Map(numbers.map((number, place) => [number, place]));
    this.bars = barsOf(play);
    this.tallestBar = Math.max(1, ...storm.plays.flatMap((any) => barsOf(any).map((bar) => sum(bar))));
    this.#canvas.ariaLabel = `The calls of ${play.policy}, the server, and attempts over time`;
    this.#canvas.onclick = ({ offsetX, offsetY }) => {
      const { columns, cell, top } = this.#grid;
      const column = Math.floor(offsetX / cell);
      const number = numbers[Math.floor((offsetY - top) / cell) * columns + column];
      if (column < columns && number !== undefined) pick(number);
    };
    const heading = make("h2", {}, swatch(Math.max(0, description?.compared.indexOf(play.policy) ?? 0)), play.policy);
    this.element = make("div", { className: "card stage" }, heading, this.#tally, this.#canvas);
  }

  /**
   * @param {number} time
   * @param {number | null} followed A call's number.
   * @returns {void}
   */
  draw(time, followed) {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    if (width === 0) return;
    // Setting its size also clears it.
    Object.assign(this.#canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = this.#pen;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";

    const colours = readColours();
    const sceneHeight = height - WAVES_HEIGHT - 8;
    const server = { x: width * 0.72, y: 0, width: width * 0.28, height: sceneHeight };
    const steps = time / this.storm.step;
    this.#layOut(width * 0.46, sceneHeight);
    drawGauges(pen, colours, server, this.play.gauges, Math.floor(steps));
    const waves = { x: 0, y: height - WAVES_HEIGHT, width, height: WAVES_HEIGHT };
    drawWaves(pen, colours, waves, { bars: this.bars, tallest: this.tallestBar, span: this.storm.span, time });
    for (const call of this.play.calls) this.#drawCall(colours, call, time, call.number === followed);
    for (const call of this.play.calls) this.#drawFlights(colours, call, time, server, call.number === followed);
    this.#count(time);
  }

  /**
   * @param {number} width
   * @param {number} height
   * @returns {void}
   */
  #layOut(width, height) {
    const count = Math.max(1, this.places.size);
    const columns = Math.ceil(Math.sqrt((count * width) / height));
    const rows = Math.ceil(count / columns);
    const cell = Math.min(width / columns, height / rows, WIDEST_CELL);
    this.#grid = { columns, cell, top: (height - rows * cell) / 2 };
  }

  /**
   * @param {Call} call
   * @returns {Spot}
   */
  #spotOf(call) {
    const { columns, cell, top } = this.#grid;
    const place = this.places.get(call.number) ?? 0;
    return { x: ((place % columns) + 0.5) * cell, y: top + (Math.floor(place / columns) + 0.5) * cell };
  }

  /**
   * @param {Colours} colours
   * @param {Call} call
   * @param {number} time
   * @param {boolean} isFollowed
   * @returns {void}
   */
  #drawCall(colours, call, time, isFollowed) {
    const spot = this.#spotOf(call);
    const radius = this.#grid.cell * 0.33;
    const ending = call.ending && call.ending.time <= time ? call.ending.answer : null;
    if (time < call.start) this.#dot(spot, radius / 2, colours.rule);
    else if (ending === "succeeded") this.#dot(spot, radius, colours.succeeded);
    else if (ending === "gave up") this.#cross(spot, radius * 0.8, colours.failed);
    else if (call.attempts.some(({ isRequest, sent, ended }) => isRequest && sent <= time && time < ended))
      this.#dot(spot, radius, colours.sent);
    else {
      this.#ring(spot, radius * 0.85, colours.rule, 1);
      this.#ring(spot, radius * 0.85, colours.waiting, shareOfWaitLeft(call, time));
    }
    if (isFollowed) this.#ring(spot, radius + 3, colours.ink, 1);
  }

  /**
   * An attempt flies to the server, and its answer flies back.
   * @param {Colours} colours
   * @param {Call} call
   * @param {number} time
   * @param {Box} server
   * @param {boolean} isFollowed
   * @returns {void}
   */
  #drawFlights(colours, call, time, server, isFollowed) {
    const flight = this.storm.span * FLIGHT;
    const home = this.#spotOf(call);
    const door = { x: server.x - 4, y: server.height / 2 + (home.y - server.height / 2) * 0.45 };
    const radius = isFollowed ? 5 : 2.2;
    for (const { isRequest, sent, ended, outcome } of call.attempts) {
      const out = (time - sent) / flight;
      const back = (time - Math.max(ended, sent + flight)) / flight;
      if (!isRequest || out <= 0 || back >= 1) continue;
      if (out < 1) this.#dot(between(home, door, out), radius, colours.sent);
      else if (back >= 0) this.#dot(between(door, home, back), radius, colours[outcome ?? "unanswered"]);
    }
  }

  /**
   * @param {number} time
   * @returns {void}
   */
  #count(time) {
    /** @type {(byStep: number[]) => number} */
    const soFar = (byStep) => sum(byStep.slice(0, Math.ceil((time / this.storm.span) * byStep.length)));
    const { attempts, edges, callsSucceeded } = this.play;
    // An outcome counts once it is known, as on the diagram.
    /** @type {(outcome: Outcome) => number} */
    const ended = (outcome) => sum(edges.map((edge) => (edge.from === "workload" ? soFar(edge.attempts[outcome]) : 0)));
    const counts = [
      [sum(OUTCOMES.map((outcome) => soFar(attempts[outcome]))), "attempts"],
      [ended("rejected"), "rejected"],
      [ended("failed"), "failed"],
      [ended("unanswered"), "timed out"],
      [soFar(callsSucceeded), "calls succeeded"],
    ];
    const shown = counts.filter(([count], place) => count !== 0 || place === 0 || place === counts.length - 1);
    this.#tally.textContent = shown.map(([count, what]) => `${count.toLocaleString("en")} ${what}`).join(" · ");
  }

  /**
   * @param {Spot} spot
   * @param {number} radius
   * @param {string} colour
   * @returns {void}
   */
  #dot({ x, y }, radius, colour) {
    this.#pen.fillStyle = colour;
    this.#pen.beginPath();
    this.#pen.arc(x, y, radius, 0, FULL_TURN);
    this.#pen.fill();
  }

  /**
   * @param {Spot} spot
   * @param {number} radius
   * @param {string} colour
   * @param {number} share Of the circle, clockwise from the top.
   * @returns {void}
   */
  #ring({ x, y }, radius, colour, share) {
    Object.assign(this.#pen, { strokeStyle: colour, lineWidth: 2 });
    this.#pen.beginPath();
    this.#pen.arc(x, y, radius, -FULL_TURN / 4, (share - 1 / 4) * FULL_TURN);
    this.#pen.stroke();
  }

  /**
   * @param {Spot} spot
   * @param {number} reach
   * @param {string} colour
   * @returns {void}
   */
  #cross({ x, y }, reach, colour) {
    Object.assign(this.#pen, { strokeStyle: colour, lineWidth: 2 });
    this.#pen.beginPath();
    for (const side of [-reach, reach]) {
      this.#pen.moveTo(x - reach, y - side);
      this.#pen.lineTo(x + reach, y + side);
    }
    this.#pen.stroke();
  }
}

/**
 * @param {Call} call
 * @param {number} time At which no attempt of it is under way.
 * @returns {number}
 */
function shareOfWaitLeft({ start, attempts }, time) {
  const since = attempts.findLast(({ ended }) => ended <= time)?.ended ?? start;
  const until = attempts.find(({ isRequest, sent }) => isRequest && sent > time)?.sent;
  return until === undefined ? 1 : (until - time) / (until - since);
}

/**
 * @param {Spot} from
 * @param {Spot} to
 * @param {number} share
 * @returns {Spot}
 */
function between(from, to, share) {
  return { x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share };
}

/**
 * @param {number[]} counts
 * @returns {number}
 */
function sum(counts) {
  return counts.reduce((total, count) => total + count, 0);
}
