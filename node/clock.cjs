// Simulated time, and the timers that wait for it.

const { AsyncResource } = require("node:async_hooks");

const NANOSECONDS_PER_MILLISECOND = 1e6;
/** As in Node, a longer delay, or one below 1, becomes 1 ms. */
const LONGEST_DELAY = 2 ** 31 - 1;

/** What `setTimeout` and `setInterval` return, with the methods of Node's own `Timeout`. */
class Timer {
  /** In nanoseconds. */
  due = 0;
  #clock;
  #callback;
  #delay;
  #repeats;
  #isReferenced = true;
  #isCleared = false;
  /** Counts its starts, so that a start that has been replaced by `refresh` does not fire. */
  starts = 0;

  /**
   * @param {Clock} clock
   * @param {() => void} callback
   * @param {unknown} delay in milliseconds
   * @param {boolean} repeats
   */
  constructor(clock, callback, delay, repeats) {
    const milliseconds = Math.trunc(Number(delay));
    this.id = ++clock.timersMade;
    this.#clock = clock;
    // So that AsyncLocalStorage keeps its store.
    this.#callback = AsyncResource.bind(callback, "Timeout", this);
    this.#delay = milliseconds >= 1 && milliseconds <= LONGEST_DELAY ? milliseconds : 1;
    this.#repeats = repeats;
    this.refresh();
  }

  refresh() {
    if (this.#isCleared) return this;
    this.due = this.#clock.now + this.#delay * NANOSECONDS_PER_MILLISECOND;
    this.starts += 1;
    this.#clock.add(this);
    return this;
  }

  fire() {
    this.#clock.remove(this);
    if (this.#repeats) this.refresh();
    this.#callback();
  }

  close() {
    this.#isCleared = true;
    this.#clock.remove(this);
    return this;
  }

  ref() {
    this.#isReferenced = true;
    return this;
  }

  unref() {
    this.#isReferenced = false;
    return this;
  }

  hasRef() {
    return this.#isReferenced;
  }

  [Symbol.toPrimitive]() {
    return this.id;
  }
}

/** @typedef {{ due: number, timer: Timer, start: number }} Entry */

class Clock {
  /** Nanoseconds since the trial began. */
  now = 0;
  timersMade = 0;
  /**
   * The timers that are running, by id.
   * @type {Map<number, Timer>}
   */
  #running = new Map();
  /**
   * Latest first, so that the next is popped. Entries of timers that were cleared or refreshed stay until then.
   * @type {Entry[]}
   */
  #queue = [];

  /**
   * @param {() => void} callback
   * @param {unknown} delay in milliseconds
   */
  after(callback, delay, repeats = false) {
    return new Timer(this, callback, delay, repeats);
  }

  /** @param {unknown} timer or its id */
  clear(timer) {
    (timer instanceof Timer ? timer : this.#running.get(Number(timer)))?.close();
  }

  /** @param {Timer} timer */
  add(timer) {
    this.#running.set(timer.id, timer);
    // Most requests set a long timeout and then clear it.
    if (this.#queue.length > 2 * this.#running.size + 64) {
      this.#queue = this.#queue.filter((entry) => this.#isCurrent(entry));
    }
    let [low, high] = [0, this.#queue.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#queue[middle].due > timer.due) low = middle + 1;
      else high = middle;
    }
    this.#queue.splice(low, 0, { due: timer.due, timer, start: timer.starts });
  }

  /** @param {Timer} timer */
  remove(timer) {
    this.#running.delete(timer.id);
  }

  keepsProcessAlive() {
    for (const timer of this.#running.values()) if (timer.hasRef()) return true;
    return false;
  }

  nextDue() {
    while (this.#queue.length > 0 && !this.#isCurrent(this.#queue[this.#queue.length - 1])) this.#queue.pop();
    return this.#queue.at(-1)?.due ?? null;
  }

  /**
   * Returns a function for each timer that is due then. It fires the timer, unless an earlier one has cleared it.
   * @param {number} now
   */
  moveTo(now) {
    this.now = now;
    const due = [];
    while ((this.nextDue() ?? Number.POSITIVE_INFINITY) <= now) due.push(/** @type {Entry} */ (this.#queue.pop()));
    return due.map((entry) => () => void (this.#isCurrent(entry) && entry.timer.fire()));
  }

  /** @param {Entry} entry */
  #isCurrent({ timer, start }) {
    return timer.starts === start && this.#running.has(timer.id);
  }
}

module.exports = { Clock, NANOSECONDS_PER_MILLISECOND };
