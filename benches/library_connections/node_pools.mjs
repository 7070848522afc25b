// What p-retry, Cockatiel, Socket.IO's client and node-postgres do with their defaults, in virtual time.

import { EventEmitter } from "node:events";
import FakeTimers from "@sinonjs/fake-timers";

const CALLS = 2000;
const clock = FakeTimers.install({ toFake: ["setTimeout", "clearTimeout", "Date", "performance"] });
// Socket.IO keeps the timers that it finds, so these come after the clock.
const { ExponentialBackoff, handleAll, retry } = await import("cockatiel");
const { default: pRetry } = await import("p-retry");
const { default: pg } = await import("pg");
const { Manager } = await import("socket.io-client");
const { Transport } = await import("engine.io-client");

/**
 * Prints least/mean/greatest/count of each wait, in seconds.
 * @param {string} name
 * @param {(note: () => number) => unknown} start Begins one call, which calls `note` at each try.
 */
async function record(name, start) {
  /** @type {number[][]} */
  const waits = [];
  for (let call = 0; call < CALLS; call++) {
    /** @type {number[]} */
    const times = [];
    start(() => times.push(clock.now / 1000));
    await clock.runAllAsync();
    for (let n = 1; n < times.length; n++) {
      waits[n - 1] ??= [];
      waits[n - 1].push(times[n] - times[n - 1]);
    }
  }
  const figures = waits.map((all) => {
    const mean = all.reduce((sum, wait) => sum + wait) / all.length;
    return [...[Math.min(...all), mean, Math.max(...all)].map((s) => Number(s.toFixed(3))), all.length].join("/");
  });
  console.log(`${name}: ${figures.join(" ")}`);
}

/** @param {() => number} note */
const failing = (note) => async () => {
  note();
  throw new Error("failed");
};

await record("p-retry", (note) => pRetry(failing(note)).catch(() => {}));
for (const maxAttempts of [3, 11]) {
  const policy = retry(handleAll, { maxAttempts, backoff: new ExponentialBackoff() });
  await record(`cockatiel maxAttempts=${maxAttempts}`, (note) => policy.execute(failing(note)).catch(() => {}));
}

// The first connection opens and is lost at once. Later ones are refused, or never answered.
for (const isSilent of [false, true]) {
  await record(`socket-io ${isSilent ? "silent" : "refused"}`, (note) => {
    class Stub extends Transport {
      get name() {
        return "stub";
      }
      doOpen() {
        const tries = note();
        setTimeout(() => {
          if (tries === 1) {
            this.onOpen();
            this.onData(`0${JSON.stringify({ sid: "any", upgrades: [], pingInterval: 25e3, pingTimeout: 20e3 })}`);
            this.onClose();
          } else if (!isSilent) this.onError("refused");
        });
      }
      doClose() {}
      write() {}
    }
    new Manager("http://127.0.0.1:9", { transports: [Stub], reconnectionAttempts: 6 });
  });
}

const seen = { connects: 0, queries: 0, failure: "" };
class Client extends EventEmitter {
  _queryable = true;
  /** @param {(error?: Error) => void} done */
  connect(done) {
    seen.connects++;
    setTimeout(done, 10, seen.failure === "connect" ? new Error("refused") : undefined);
  }
  /** @param {string} _text @param {unknown} _values @param {(error?: Error) => void} done */
  query(_text, _values, done) {
    seen.queries++;
    setTimeout(done, 3_600_000, seen.failure === "query" ? new Error("failed") : undefined);
  }
  /** @param {() => void} done */
  end(done) {
    done();
  }
}

const pool = new pg.Pool({ host: "127.0.0.1", port: 9, password: "dummy", Client });
const calls = Promise.all(Array.from({ length: 25 }, () => pool.query("select 1")));
console.log(`node-postgres: 25 calls start ${seen.connects} connects at once, and ${pool.waitingCount} wait`);
const lastAnswer = calls.then(() => clock.now);
await clock.runAllAsync();
console.log(`node-postgres: none is refused; the last idle one closes after ${clock.now - (await lastAnswer)} ms`);
for (const failure of ["connect", "query"]) {
  Object.assign(seen, { connects: 0, queries: 0, failure });
  const left = pool.query("select 1").catch(() => pool.totalCount);
  await clock.runAllAsync();
  console.log(`node-postgres: ${JSON.stringify(seen)}, leaving ${await left} open`);
}
