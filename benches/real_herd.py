"""Sends a real herd at nginx and at `retrystorm serve`, and prints both beside the simulation.

The client shares no code with the simulator. Needs nginx.
"""

import argparse
import asyncio
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import servers

BURST, RATE = 20, 10
BASE_S, CAP_S = 0.5, 8.0
TRIALS = 2_000
# Herds overlap, each on its own bucket. This keeps their waves from falling on one another.
STAGGER_S = 0.57
PATIENCE_S = 90


@dataclass(frozen=True)
class Policy:
    name: str
    simulated_as: str
    jitter: bool = True
    # The most that is added to Retry-After, or None to ignore the header.
    hint_jitter_s: float | None = None
    paced: bool = False

    def wait(self, retry: int, retry_after: float) -> float:
        if self.hint_jitter_s is not None:
            return retry_after + random.uniform(0, self.hint_jitter_s)
        backoff = min(CAP_S, BASE_S * 2.0 ** (retry - 1))
        return random.uniform(0, backoff) if self.jitter else backoff


POLICIES = [
    Policy("no jitter", "no-jitter", jitter=False),
    Policy("full jitter", "full-jitter"),
    Policy("Retry-After exactly", "retry-after-exact", hint_jitter_s=0),
    Policy("Retry-After + U(0, 1 s)", "retry-after", hint_jitter_s=1),
    Policy("paced", "paced", paced=True),
]

SCENARIO = """
trials = {trials}
workload.clients = {calls}
server.limit.requests = {{ burst = {burst}, rate = "{rate}/s" }}
policy.retry-after-exact = {{ use = "full-jitter", hint = {{}} }}
"""


@dataclass(frozen=True)
class Spread:
    mean: float
    low: float
    high: float

    @staticmethod
    def of(values: list[float]) -> "Spread":
        return Spread(statistics.fmean(values), min(values), max(values))

    def show(self, digits: int) -> str:
        mean, low, high = (f"{value:.{digits}f}" for value in (self.mean, self.low, self.high))
        return mean if low == high else f"{mean} ({low}–{high})"


@dataclass(frozen=True)
class Figures:
    rejections: Spread
    seconds: Spread


class Pacer:
    """A token bucket like the server's, which hands out turns in order."""

    def __init__(self) -> None:
        self.full_at = 0.0

    async def take(self) -> None:
        now = time.monotonic()
        self.full_at = max(self.full_at, now) + 1 / RATE
        await asyncio.sleep(self.full_at - BURST / RATE - now)


async def attempt(port: int, bucket: str) -> float | None:
    """None for a success, or the Retry-After of a rejection."""
    reader, writer = await asyncio.open_connection(servers.HOST, port)
    fields = f"host: {servers.HOST}\r\n{servers.BUCKET_HEADER}: {bucket}\r\nconnection: close\r\n"
    writer.write(f"GET / HTTP/1.1\r\n{fields}\r\n".encode())
    answer = await reader.read()
    writer.close()
    status, *lines = answer.partition(b"\r\n\r\n")[0].decode().lower().split("\r\n")
    if status.startswith("http/1.1 200"):
        return None
    if not status.startswith("http/1.1 429"):
        raise RuntimeError(f"unexpected answer: {answer!r}")
    return float(dict(line.split(": ", 1) for line in lines)["retry-after"])


async def herd(port: int, bucket: str, policy: Policy, calls: int) -> tuple[float, float]:
    """The rejections, and the seconds until every call has succeeded."""
    pacer = Pacer()

    async def call() -> int:
        rejections = 0
        while True:
            if policy.paced:
                await pacer.take()
            retry_after = await attempt(port, bucket)
            if retry_after is None:
                return rejections
            rejections += 1
            await asyncio.sleep(policy.wait(rejections, retry_after))

    started = time.monotonic()
    counts = await asyncio.wait_for(asyncio.gather(*(call() for _ in range(calls))), PATIENCE_S)
    return sum(counts), time.monotonic() - started


async def measure(ports: dict[str, int], calls: int, runs: int) -> dict[tuple[Policy, str], Figures]:
    herds: dict[tuple[Policy, str], list[asyncio.Task[tuple[float, float]]]] = {}
    for run in range(runs):
        for policy in POLICIES:
            for server, port in ports.items():
                task = asyncio.create_task(herd(port, f"{policy.simulated_as}-{run}", policy, calls))
                herds.setdefault((policy, server), []).append(task)
                await asyncio.sleep(STAGGER_S)
    figures = {}
    for key, tasks in herds.items():
        rejections, seconds = zip(*await asyncio.gather(*tasks), strict=True)
        figures[key] = Figures(Spread.of(list(rejections)), Spread.of(list(seconds)))
    return figures


def simulate(calls: int) -> dict[Policy, Figures]:
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder, "herd.toml")
        scenario.write_text(SCENARIO.format(trials=TRIALS, calls=calls, burst=BURST, rate=RATE))
        names = ",".join(policy.simulated_as for policy in POLICIES)
        command = [servers.find(servers.RETRYSTORM), "run", str(scenario), "--policy", names, "--format=json"]
        rows = json.loads(subprocess.check_output(command))["rows"]
    figures = {}
    for policy, row in zip(POLICIES, rows, strict=True):
        summaries = row["metrics"]["rejected"], row["metrics"]["completion_s"]
        figures[policy] = Figures(*(Spread(each["mean"], each["min"], each["max"]) for each in summaries))
    return figures


def misfits(real: Figures, simulated: Figures, calls: int) -> Iterator[str]:
    """A busy machine sends late, so it draws fewer rejections and ends later. It cannot beat the floor."""
    floor = (calls - BURST) / RATE
    bounds = [
        ("429s", real.rejections, 0.7 * simulated.rejections.low, 1.1 * simulated.rejections.high + 8),
        ("seconds", real.seconds, floor - 0.05, simulated.seconds.high + 3),
    ]
    for name, spread, low, high in bounds:
        if spread.low < low or spread.high > high:
            yield f"{spread.show(1)} {name} is outside {low:.1f}–{high:.1f}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--runs", type=int, default=10, help="runs per policy and server (default: 10)")
    size.add_argument("--quick", action="store_true", help="one run of 60 calls; exit 1 outside wide bounds")
    arguments = parser.parse_args()
    calls, runs = (60, 1) if arguments.quick else (100, arguments.runs)
    if runs < 1:
        parser.error("--runs must be at least 1")

    simulated = simulate(calls)
    with servers.nginx(BURST, RATE) as nginx, servers.serve(BURST, RATE) as serve:
        ports = {"nginx": nginx, "serve": serve}
        real = asyncio.run(measure(ports, calls, runs))

    print(f"{calls} calls at once against a token bucket of burst {BURST} at {RATE}/s.")
    print(f"Mean (min–max) of {TRIALS:,} simulated trials, and of {runs} real run{'s' * (runs > 1)}.\n")
    columns = [f"{metric}, {source}" for metric in ("429s", "seconds") for source in ("simulated", *ports)]
    print(f"| policy | {' | '.join(columns)} |\n|---|{'---:|' * len(columns)}")
    for policy in POLICIES:
        row = [simulated[policy], *(real[policy, server] for server in ports)]
        cells = [each.rejections.show(0) for each in row] + [each.seconds.show(2) for each in row]
        print(f"| {policy.name} | {' | '.join(cells)} |")

    problems = [
        f"{policy.name} against {server}: {misfit}"
        for (policy, server), figures in real.items()
        for misfit in misfits(figures, simulated[policy], calls)
    ]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems and arguments.quick else 0


if __name__ == "__main__":
    sys.exit(main())
