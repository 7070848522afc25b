// The pipes to the model. `src/live/program/messages.rs` defines what passes through them.

const fs = require("node:fs");
const path = require("node:path");

/** @typedef {{ id: number, status: number, headers: [string, string][], body: string, more: number }} Answer */

const folder = String(process.env.RETRYSTORM_TRIAL_FOLDER);
/** With no request open, the model hears of only one wait in this many, which shows it that the program is alive. */
const WAITS_PER_REPORT = 100;
const NEWLINE = 10;

/**
 * Ends the trial with an error, even if the program would have caught an exception.
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  const frames = String(new Error().stack).split("\n").slice(1);
  console.error(frames.filter((frame) => !frame.includes(folder) && !frame.includes("node:")).join("\n"));
  fs.writeFileSync(path.join(folder, "failure"), message);
  process.exit(1);
}

/** A launcher such as npm loads the adapter too, so the pipes go to the first process that sends a request. */
class Channel {
  /** @type {{ requests: number, answers: number } | null} */
  #pipes = null;
  /** @type {string[]} */
  #unsent = [];
  #waits = 0;
  #buffer = Buffer.alloc(1 << 16);
  #now;

  /** @param {() => number} now */
  constructor(now) {
    this.#now = now;
    fs.writeFileSync(path.join(folder, "loaded"), "");
  }

  /** @param {object} message */
  send(message) {
    this.#pipes ??= claimPipes();
    this.sendIfConnected(message);
  }

  /**
   * Sends `message` only if this process turns out to be the program.
   * @param {object} message
   */
  sendIfConnected(message) {
    this.#unsent.push(`${JSON.stringify({ at: this.#now(), ...message })}\n`);
    if (this.#pipes) fs.writeFileSync(this.#pipes.requests, this.#unsent.splice(0).join(""));
  }

  /**
   * Blocks until the next answers, or the time `until`.
   * @param {number | null} until
   * @param {boolean} expectsAnswers
   * @returns {{ now: number, answers: Answer[] }}
   */
  wait(until, expectsAnswers) {
    const isReported = expectsAnswers || ++this.#waits % WAITS_PER_REPORT === 0;
    if (!this.#pipes || !isReported) return { now: until ?? this.#now(), answers: [] };
    this.send({ type: "wait", until });
    const chunks = [];
    do {
      const size = fs.readSync(this.#pipes.answers, this.#buffer);
      // retrystorm has gone.
      if (size === 0) process.exit(1);
      chunks.push(Buffer.from(this.#buffer.subarray(0, size)));
    } while (chunks.at(-1)?.at(-1) !== NEWLINE);
    return JSON.parse(Buffer.concat(chunks).toString());
  }
}

function claimPipes() {
  try {
    fs.writeFileSync(path.join(folder, "claimed"), "", { flag: "wx" });
  } catch {
    fail("a second process of the program sent a request, but only one process can be on the simulated clock");
  }
  return {
    requests: fs.openSync(path.join(folder, "requests"), "w"),
    answers: fs.openSync(path.join(folder, "answers"), "r"),
  };
}

module.exports = { Channel, fail };
