"""What the experiments share: the open loop, the watch on timers, and the simulation."""

import asyncio
import json
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self

from servers import RETRYSTORM, find

TRIALS = 200
# A run has recovered if this share of the calls in its last quarter succeed.
RECOVERED = 0.5


@dataclass
class Figures:
    """What one real run gave, or the means over the simulation's trials."""

    recovers: bool
    success: float
    opened: float
    last_served: float | None = None


@dataclass
class Comparison:
    real: Figures
    simulated: Figures
    # The most by which anything in the real run missed its planned time, in seconds.
    lateness: float
    remark: str = ""


class Case(Protocol):
    @property
    def name(self) -> str: ...

    def compare(self) -> Comparison:
        """Makes one real run, and simulates it."""


def now() -> float:
    return asyncio.get_running_loop().time()


async def sleep_until(due: float) -> None:
    await asyncio.sleep(due - now())


class TimerWatch:
    """Finds how late the event loop's timers run, while it is entered."""

    TICK = 0.02

    def __init__(self) -> None:
        self.worst = 0.0

    def __enter__(self) -> Self:
        self._task = asyncio.create_task(self._watch())
        return self

    def __exit__(self, *_: object) -> None:
        self._task.cancel()

    async def _watch(self) -> None:
        while True:
            due = now() + self.TICK
            await sleep_until(due)
            self.worst = max(self.worst, now() - due)


def poisson_starts(rate: float, seconds: float) -> list[float]:
    """The first is at 0, where a replay begins."""
    chance = random.Random(1)
    starts = [0.0]
    while (start := starts[-1] + chance.expovariate(rate)) < seconds:
        starts.append(start)
    return starts


async def open_loop(
    call: Callable[[], Coroutine[None, None, bool]], starts: list[float], origin: float
) -> list[bool]:
    """Starts each call at its own time after `origin`, whatever became of the earlier ones."""
    calls = []
    for start in starts:
        await sleep_until(origin + start)
        calls.append(asyncio.create_task(call()))
    return await asyncio.gather(*calls)


def last_quarter(starts: list[float]) -> float:
    return 0.75 * starts[-1]


def figures_of(starts: list[float], outcomes: list[bool], opened: int) -> Figures:
    last = [outcome for start, outcome in zip(starts, outcomes) if start >= last_quarter(starts)]
    return Figures(statistics.fmean(last) >= RECOVERED, statistics.fmean(outcomes), opened)


def simulate(scenario: str, starts: list[float] | None = None) -> dict[str, Any]:
    """The result's one row. `starts` is written beside it, as `starts.csv`."""
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "scenario.toml"
        path.write_text(scenario)
        if starts:
            path.with_name("starts.csv").write_text("time\n" + "".join(f"{at:.6f}\n" for at in starts))
        command = [find(RETRYSTORM), "run", str(path), "--format", "json", f"--trials={TRIALS}"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"the simulation failed:\n{result.stderr}")
    row: dict[str, Any] = json.loads(result.stdout)["rows"][0]
    return row


def simulate_open_loop(server_and_policy: str, starts: list[float]) -> Figures:
    """Replays the real run's start times, so that the two do not differ by the luck of their arrivals."""
    scenario = f"""
        workload = {{ kind = "replay", file = "starts.csv", columns.time_unit = "1s" }}
        period.last = {{ from = "{last_quarter(starts):.6f}s", to = "{starts[-1] + 1:.6f}s" }}
        {server_and_policy}
    """
    row = simulate(scenario, starts)
    return Figures(
        recovers=row["periods"]["last"]["metrics"]["success_rate"]["mean"] >= RECOVERED,
        success=row["metrics"]["success_rate"]["mean"],
        opened=row["metrics"]["connections_opened"]["mean"],
    )
