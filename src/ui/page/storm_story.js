// What happened to one call, and why it waited, in words.

/** @import { Attempt, Call, Play } from "./protocol.js" */
import { make } from "./dom.js";

const MOST_LINES = 300;

/** @typedef {{ time: number, text: string }} Line */

/**
 * @param {number} seconds
 * @returns {string}
 */
export function showTime(seconds) {
  if (seconds === 0) return "0 s";
  if (seconds < 0.9995) return `${Number((seconds * 1000).toPrecision(3))} ms`;
  if (seconds < 600) return `${seconds.toPrecision(3)} s`;
  if (seconds < 36_000) return `${(seconds / 60).toPrecision(3)} min`;
  return `${Number((seconds / 3600).toPrecision(3))} h`;
}

export class Story {
  /**
   * @param {Play} play
   * @param {number} number The call's.
   */
  constructor(play, number) {
    const call = play.calls.find((other) => other.number === number);
    this.lines = call ? linesOf(call) : [{ time: 0, text: "Nothing is recorded of this call." }];
    this.items = this.lines.map(({ time, text }) =>
      make("li", {}, make("span", { className: "caption" }, showTime(time)), make("span", {}, text)),
    );
    const heading = make("h2", {}, `Call ${number} with ${play.policy}`);
    this.element = make("div", { className: "card story" }, heading, make("ol", { tabIndex: 0 }, ...this.items));
  }

  /**
   * @param {number} time
   * @returns {void}
   */
  mark(time) {
    const now = this.lines.findLastIndex((line) => line.time <= time);
    for (const [index, item] of this.items.entries()) item.classList.toggle("is-now", index === now);
  }
}

/**
 * @param {Call} call
 * @returns {Line[]}
 */
function linesOf({ attempts, ending }) {
  let requests = 0;
  const lines = attempts.slice(0, MOST_LINES).map((attempt) => {
    if (!attempt.isRequest)
      return { time: attempt.ended, text: `The inner policy ended: ${attempt.answer}. ${whatFollows(attempt)}` };
    requests += 1;
    return { time: attempt.sent, text: `Attempt ${requests}: ${whatHappened(attempt)} ${whatFollows(attempt)}` };
  });
  if (attempts.length > MOST_LINES) {
    lines.push({ time: attempts[MOST_LINES].sent, text: `${attempts.length - MOST_LINES} more attempts follow.` });
  }
  if (ending) {
    const verb = ending.answer === "unfinished" ? "is unfinished" : ending.answer;
    lines.push({ time: ending.time, text: `The call ${verb}${ending.why ? `: ${ending.why}` : ""}.` });
  }
  return lines;
}

/**
 * @param {Attempt} attempt
 * @returns {string}
 */
function whatHappened({ answer, limit, hints, inLine, queued }) {
  const parts = [
    limit ? `${answer} from the limit “${limit}”` : answer,
    hints ? `with ${hints}` : "",
    inLine ? `after ${showTime(inLine)} in the client's own line` : "",
    queued ? `after ${showTime(queued)} in the server's queue` : "",
  ];
  return `${parts.filter(Boolean).join(", ")}.`;
}

/**
 * @param {Attempt} attempt
 * @returns {string}
 */
function whatFollows({ wait, why }) {
  if (wait === null) return "";
  return `Waits ${showTime(wait)}${why ? ` (${why})` : ""}.`;
}
