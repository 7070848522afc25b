// Child processes run in real time and with no network. The model is told how each one ended.

const childProcess = require("node:child_process");
const { constants } = require("node:os");
const { fail } = require("./channel.cjs");

// Taken before it is replaced.
const realSeconds = process.uptime;

/** @param {InstanceType<typeof import("./channel.cjs").Channel>} channel */
function watchChildProcesses(channel) {
  /** @type {(command: string, started: number, ending: { status?: number | null, signal?: string | null }) => void} */
  const check = (command, started, { status, signal }) => {
    channel.sendIfConnected({ type: "child_ended", command, seconds: realSeconds() - started });
    // The network guard ends a process with SIGSYS, and a shell reports that as 128 plus its number.
    if (signal === "SIGSYS" || status === 128 + constants.signals.SIGSYS) {
      fail(`the program's child process \`${command}\` tried to use the real network, and was stopped`);
    }
  };
  /** @type {any} */
  const { prototype } = childProcess.ChildProcess;
  const { spawn } = prototype;
  prototype.spawn = function (/** @type {{ file: string }} */ options) {
    const started = realSeconds();
    this.once("exit", (/** @type {number} */ status, /** @type {string} */ signal) =>
      check(options.file, started, { status, signal }),
    );
    return spawn.call(this, options);
  };
  for (const name of /** @type {const} */ (["execSync", "execFileSync", "spawnSync"])) {
    /** @type {Function} */
    const real = childProcess[name];
    /** @type {any} */ (childProcess)[name] = (/** @type {string} */ line, /** @type {unknown[]} */ ...rest) => {
      // The rest of a command line may hold a secret.
      const command = line.split(" ").find((word) => !word.includes("=")) ?? "";
      const started = realSeconds();
      try {
        const result = real(line, ...rest);
        check(command, started, result ?? {});
        return result;
      } catch (error) {
        check(command, started, /** @type {object} */ (error));
        throw error;
      }
    };
  }
}

module.exports = { watchChildProcesses };
