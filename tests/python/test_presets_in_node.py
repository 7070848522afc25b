"""Each JavaScript preset beside its real library, under `retrystorm exec`."""

import shutil
from pathlib import Path

import pytest
from executing import execute, write_program

PRESETS = [
    "aws-js",
    "axios-retry",
    "cockatiel",
    "got",
    "ky",
    "langchain",
    "octokit",
    "openai-node",
    "p-retry",
    "vercel-ai",
]
# These retry any function. Here that is Node's `fetch`, which gives up after 300 s.
WRAPPERS = ["cockatiel", "p-retry"]
TRIALS = 3
SCENARIO = """
horizon = "12h"
workload.calls = 20

[server]
latency = "10ms"
# As their presets have them. AWS's SDK and Octokit know a rate limit by these, not by the status.
reply.429.headers.x-amzn-errortype = "ThrottlingException"
reply.429.body = '{"message": "You have exceeded a secondary rate limit"}'

[variant]
rejections.server.limit.r = { burst = 5, rate = "2/s" }
no-hint.server = { limit.r = { burst = 5, rate = "2/s" }, retry_after = "none" }
errors.server.fault.f = { status = 503, from = 0, to = "1d" }
down.server.fault.f = { kind = "restart", from = 0, to = "1d" }
dropped.server.fault.f = { kind = "drop", from = 0, to = "1d" }
slow.server.service = "90s"
"""


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_does_what_its_library_does(tmp_path, preset):
    write_program(tmp_path, "node", "")
    shutil.copy(Path(__file__).with_name("node_presets.mjs"), tmp_path)
    command = ["node", "node_presets.mjs", preset]
    flags = [f"--policy={preset}", f"--trials={TRIALS}"]
    if preset in WRAPPERS:
        flags.append(f"--set=policy.{preset}.timeout=300s")
    done = execute(tmp_path, command, SCENARIO, *flags)
    rows = {(row["policy"], row["point"]["variant"]): row["metrics"] for row in done.rows()}
    disagreements = []
    for condition in [condition for policy, condition in rows if policy == preset]:
        for metric in ("attempts", "lost", "timeouts", "completion_s"):
            ours, theirs = (rows[row, condition][metric] for row in (preset, "program"))
            error = ((ours["sd"] ** 2 + theirs["sd"] ** 2) / TRIALS) ** 0.5
            # Bottleneck, inside Octokit, takes a few timers of 1 ms for each request.
            if abs(ours["mean"] - theirs["mean"]) > 5 * error + 0.02 * theirs["mean"] + 0.02:
                disagreements.append(f"{condition}: {metric} is {ours['mean']:.4g}, not {theirs['mean']:.4g}")
    assert len(rows) == 12
    assert not disagreements, "\n".join(disagreements)
