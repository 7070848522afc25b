// Puts a Node program on a trial's clock and network. `retrystorm exec` loads this first, through NODE_OPTIONS.

const { syncBuiltinESMExports } = require("node:module");
const { isMainThread } = require("node:worker_threads");
const { Channel, fail } = require("./channel.cjs");
const { watchChildProcesses } = require("./children.cjs");
const { Clock } = require("./clock.cjs");
const { seedMathRandom, replaceClocks, replaceTimers } = require("./globals.cjs");
const { Network, replaceSockets } = require("./network.cjs");

/** Node's exit code for a module that never finishes. */
const UNSETTLED_TOP_LEVEL_AWAIT = 13;

if (isMainThread) {
  const clock = new Clock();
  const channel = new Channel(() => clock.now);
  const network = new Network(channel, clock);
  runWhenIdle(
    () => network.hasOpenRequests() || clock.keepsProcessAlive(),
    () => step(clock, channel, network),
  );
  replaceTimers(clock);
  replaceClocks(clock);
  seedMathRandom(Number(process.env.RETRYSTORM_TRIAL_SEED));
  replaceSockets((options) => network.connect(options));
  watchChildProcesses(channel);
} else {
  replaceSockets(() => fail("the program opened a connection in a worker thread, which cannot be simulated"));
}
syncBuiltinESMExports();

/**
 * No timer or socket is real, so Node's event loop runs out of work exactly when the program has nothing to do but wait.
 * Node then emits `beforeExit`, which the program's own listeners get only once it has no simulated work left either.
 * @param {() => boolean} hasWork
 * @param {() => (() => void)[]} nextSteps
 */
function runWhenIdle(hasWork, nextSteps) {
  const emit = process.emit;
  let isDone = false;
  /** @type {any} */ (process).emit = (/** @type {[string, ...unknown[]]} */ ...event) => {
    if (event[0] === "beforeExit") {
      isDone = !hasWork();
      if (!isDone) {
        // As between real timers, promises settle between one immediate and the next.
        for (const work of [...nextSteps(), () => {}]) setImmediate(work);
        return true;
      }
    }
    const hadListeners = Reflect.apply(emit, process, event);
    // A listener may have started a timer, which Node knows nothing of.
    if (event[0] === "beforeExit" && hasWork()) setImmediate(() => {});
    if (event[0] === "exit" && isDone && process.exitCode === UNSETTLED_TOP_LEVEL_AWAIT) {
      fail("deadlock: the program awaits a promise, but it has no timer running and no request open");
    }
    return hadListeners;
  };
}

/**
 * Moves the clock to the next answer or timer, and returns what happens then.
 * @param {InstanceType<typeof Clock>} clock
 * @param {InstanceType<typeof Channel>} channel
 * @param {InstanceType<typeof Network>} network
 */
function step(clock, channel, network) {
  const { now, answers } = channel.wait(clock.nextDue(), network.hasOpenRequests());
  return [...answers.map((answer) => () => network.deliver(answer)), ...clock.moveTo(now)];
}
