"""Prints rows for tests/it/library_waits.csv: when real libraries retry a server that always fails.

    python benches/library_waits/record.py [POLICY ...]

It needs the packages that `python_clients.py` and `node_clients.mjs` import, in the versions that the presets name.
Sleeps only move a virtual clock, so the waits are exact.
"""

import json
import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import python_clients
from failing_server import CASES, HINT_CASES, FailingServer

CALLS = 400
NODE_POLICIES = ["vercel-ai", "langchain", "openai-node", "aws-js"]

# For each call, the times at which it sent its attempts.
SendTimes = list[list[float]]


def from_node(policy: str, case: str) -> SendTimes:
    script = Path(__file__).with_name("node_clients.mjs")
    command = ["node", "--no-warnings", str(script), policy, json.dumps(CASES[case]), str(CALLS)]
    times: SendTimes = json.loads(subprocess.check_output(command))
    return times


def from_python(policy: str, case: str) -> SendTimes:
    with FailingServer(CASES[case]) as server:
        call = python_clients.CLIENTS[policy].make(server)
        return [server.send_times(call) for _ in range(CALLS)]


def summary(values: Sequence[float]) -> str:
    return "/".join(f"{figure:.6g}" for figure in (min(values), statistics.fmean(values), max(values)))


def row(policy: str, case: str, calls: SendTimes) -> str:
    attempts = [len(times) for times in calls]
    retries = []
    for retry in range(1, max(attempts)):
        waits = [round(times[retry] - times[retry - 1], 6) for times in calls if len(times) > retry]
        retries.append(f"{summary(waits)}/{len(waits)}")
    return ",".join([policy, case, summary(attempts), " ".join(retries)])


def main() -> None:
    for policy in sys.argv[1:] or [*NODE_POLICIES, *python_clients.CLIENTS]:
        if policy in NODE_POLICIES:
            cases, record = HINT_CASES, from_node
        else:
            cases, record = python_clients.CLIENTS[policy].cases, from_python
        for case in cases:
            print(row(policy, case, record(policy, case)), flush=True)


if __name__ == "__main__":
    main()
