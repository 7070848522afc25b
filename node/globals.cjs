// Replacements for Node's timers, clocks and random numbers.

const crypto = require("node:crypto");
const timers = require("node:timers");
const timerPromises = require("node:timers/promises");
const { promisify } = require("node:util");
const { fail } = require("./channel.cjs");
const { NANOSECONDS_PER_MILLISECOND } = require("./clock.cjs");

/** @typedef {InstanceType<typeof import("./clock.cjs").Clock>} Clock */
/** @typedef {{ signal?: AbortSignal, ref?: boolean }} WaitOptions */

/** Code often takes 0 for "never", so the monotonic clocks start after it. */
const MONOTONIC_START_MILLISECONDS = 100;

/** @param {Clock} clock */
function replaceTimers(clock) {
  /** @param {boolean} repeats */
  const starter =
    (repeats) =>
    (/** @type {Function} */ callback, /** @type {unknown} */ delay, /** @type {unknown[]} */ ...values) => {
      if (typeof callback !== "function") throw new TypeError('The "callback" argument must be of type function');
      const timer = clock.after(() => callback.apply(timer, values), delay, repeats);
      return timer;
    };
  /** @param {unknown} timer */
  const clear = (timer) => clock.clear(timer);

  /** @type {(delay: unknown, value: unknown, options?: WaitOptions) => Promise<unknown>} */
  const sleep = (delay, value, { signal, ref = true } = {}) =>
    new Promise((resolve, reject) => {
      const abort = () => {
        timer.close();
        const error = new Error("The operation was aborted", { cause: signal?.reason });
        reject(Object.assign(error, { name: "AbortError", code: "ABORT_ERR" }));
      };
      const timer = clock.after(() => {
        signal?.removeEventListener("abort", abort);
        resolve(value);
      }, delay);
      if (!ref) timer.unref();
      if (signal?.aborted) abort();
      else signal?.addEventListener("abort", abort, { once: true });
    });

  /** @type {(delay: number, value: unknown, options?: WaitOptions) => AsyncGenerator<unknown>} */
  const ticks = async function* (delay, value, options) {
    for (let due = clock.now; ; ) {
      due += Math.max(delay, 1) * NANOSECONDS_PER_MILLISECOND;
      if (due > clock.now) await sleep(Math.ceil((due - clock.now) / NANOSECONDS_PER_MILLISECOND), value, options);
      yield value;
    }
  };

  const replacements = {
    setTimeout: Object.assign(starter(false), { [promisify.custom]: sleep }),
    setInterval: starter(true),
    clearTimeout: clear,
    clearInterval: clear,
  };
  Object.assign(globalThis, replacements);
  Object.assign(timers, replacements);
  Object.assign(timerPromises, { setTimeout: sleep, setInterval: ticks });
  timerPromises.scheduler.wait = async (delay, options) => void (await sleep(delay, undefined, options));
  AbortSignal.timeout = (delay) => {
    const controller = new AbortController();
    const reason = () => new DOMException("The operation was aborted due to timeout", "TimeoutError");
    clock.after(() => controller.abort(reason()), delay).unref();
    return controller.signal;
  };
  Atomics.wait = new Proxy(Atomics.wait, {
    apply(wait, _, values) {
      const outcome = Reflect.apply(wait, Atomics, values);
      if (outcome === "timed-out" && values[3] > 0) {
        fail("the program sleeps with Atomics.wait, which uses the real clock and cannot be simulated");
      }
      return outcome;
    },
  });
}

/** @param {Clock} clock */
function replaceClocks(clock) {
  const epoch = Number(process.env.RETRYSTORM_TRIAL_EPOCH) * 1000;
  const elapsed = () => clock.now / NANOSECONDS_PER_MILLISECOND;
  const monotonic = () => MONOTONIC_START_MILLISECONDS + elapsed();
  const nanoseconds = () => BigInt(MONOTONIC_START_MILLISECONDS * NANOSECONDS_PER_MILLISECOND + clock.now);

  const RealDate = Date;
  RealDate.now = () => epoch + Math.floor(elapsed());
  globalThis.Date = new Proxy(RealDate, {
    construct: (_, values, target) => Reflect.construct(RealDate, values.length ? values : [RealDate.now()], target),
    apply: () => new RealDate(RealDate.now()).toString(),
  });
  RealDate.prototype.constructor = Date;
  performance.now = monotonic;
  Object.defineProperty(performance, "timeOrigin", { value: epoch - MONOTONIC_START_MILLISECONDS });
  process.uptime = () => monotonic() / 1000;
  /** @type {(since?: [number, number]) => [number, number]} */
  const hrtime = ([seconds, rest] = [0, 0]) => {
    const total = Number(nanoseconds()) - seconds * 1e9 - rest;
    return [Math.floor(total / 1e9), total % 1e9];
  };
  process.hrtime = Object.assign(hrtime, { bigint: nanoseconds });
}

/**
 * Makes `Math.random` repeat with the seed. Its numbers are the key stream of a cipher.
 * @param {number} seed
 */
function seedMathRandom(seed) {
  const key = crypto.createHash("sha256").update(String(seed)).digest();
  const cipher = crypto.createCipheriv("aes-256-ctr", key, Buffer.alloc(16));
  const zeros = Buffer.alloc(6 * 1024);
  let [bytes, used] = [Buffer.alloc(0), 0];
  Math.random = () => {
    if (used === bytes.length) [bytes, used] = [cipher.update(zeros), 0];
    used += 6;
    return bytes.readUIntLE(used - 6, 6) / 2 ** 48;
  };
}

module.exports = { seedMathRandom, replaceClocks, replaceTimers };
