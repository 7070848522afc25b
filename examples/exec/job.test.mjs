// Twenty minutes of `job.mjs`, in a second. Run it with `node --test`, with `retrystorm` on the PATH.

import assert from "node:assert";
import { spawnSync } from "node:child_process";
import test from "node:test";

test("the job survives a ten-minute limit", () => {
  const done = spawnSync("retrystorm", ["exec", "ten-minute-limit.toml", "--", "node", "job.mjs"], {
    cwd: import.meta.dirname,
    env: { ...process.env, API_URL: "https://127.0.0.1:8429" },
    encoding: "utf8",
  });
  assert.equal(done.status, 0, done.stdout + done.stderr);
});
