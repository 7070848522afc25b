"""Times retrystorm beside SimPy and a one-purpose loop, and prints the ratios.

Every figure is for a whole process. A machine's speed drifts, so the programs take turns, and each
ratio is the median over the rounds. Needs SimPy and Rust.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

BENCHES = Path(__file__).resolve().parent
ROUNDS = 5


@dataclass
class Timing:
    seconds: float
    mebibytes: float
    output: str
    attempts: float = 1
    trials: int = 1

    @property
    def nanoseconds(self) -> float:
        return self.seconds * 1e9 / self.attempts


def build() -> dict[str, str]:
    command = "cargo build --release --bin retrystorm --bench plain_loop --message-format json"
    lines = subprocess.check_output(command.split(), cwd=BENCHES.parent, text=True).splitlines()
    messages = [json.loads(line) for line in lines]
    return {item["target"]["name"]: item["executable"] for item in messages if item.get("executable")}


def run_once(command: list[str]) -> Timing:
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            sys.exit(f"failed: {' '.join(command)}")
        output.seek(0)
        return Timing(seconds, usage.ru_maxrss / 1024, output.read())


Program = Callable[[], Timing]
Rounds = list[Timing]


def race(*programs: Program) -> list[Rounds]:
    rounds = [[program() for program in programs] for _ in range(ROUNDS)]
    return [list(timings) for timings in zip(*rounds, strict=True)]


def cost(rounds: Rounds) -> float:
    return median(timing.nanoseconds for timing in rounds)


def ratio(over: Rounds, under: Rounds) -> float:
    """Of the time per attempt."""
    return median(a.nanoseconds / b.nanoseconds for a, b in zip(over, under, strict=True))


def counted(command: list[str], trials: int) -> Program:
    """A program that takes the trials last and prints its attempts."""

    def run() -> Timing:
        timing = run_once([*command, str(trials)])
        timing.attempts, timing.trials = int(timing.output), trials
        return timing

    return run


def ours(binary: str, arguments: str, trials: int, threads: int = 1) -> Program:
    def run() -> Timing:
        flags = f"{arguments} --trials {trials} --threads {threads} --format json"
        timing = run_once([binary, "run", *flags.split()])
        timing.attempts = json.loads(timing.output)["rows"][0]["metrics"]["attempts"]["mean"] * trials
        timing.trials = trials
        return timing

    return run


def typical_seconds(command: list[str]) -> float:
    return median(run_once(command).seconds for _ in range(ROUNDS))


def herd(calls: int) -> str:
    return f"herd --policy full-jitter --clients {calls} --burst {calls // 5} --rate {calls // 10}/s"


def line(what: str, figure: str, target: str, detail: str) -> None:
    print(f"| {what} | {figure} | {target} | {detail} |", flush=True)


def compare(what: str, target: str, *programs: Program) -> None:
    """Races retrystorm, SimPy and perhaps the plain loop."""
    own, simpy, *plain = race(*programs)
    for peer in [simpy, *plain]:
        if abs(peer[0].attempts / peer[0].trials / (own[0].attempts / own[0].trials) - 1) > 0.03:
            sys.exit(f"{what}: the programs disagree on the attempts per trial, so their models differ")
    detail = f"{cost(own):.0f} ns per attempt; SimPy {cost(simpy):.0f}"
    detail += "".join(f"; {ratio(own, loop):.1f}× the plain loop's time" for loop in plain)
    line(what, f"{ratio(simpy, own):.0f}× SimPy", target, detail)


def main() -> None:
    programs = build()
    binary, plain = programs["retrystorm"], programs["plain_loop"]
    simpy = [sys.executable, str(BENCHES / "simpy_models.py")]
    os.chdir(BENCHES)
    print("| benchmark | measured | target | detail |\n|---|--:|--:|---|")

    small, large = ours(binary, herd(100), 40_000), ours(binary, herd(100_000), 40)
    peers = counted([*simpy, "herd", "100"], 1_500), counted([plain, "100"], 40_000)
    compare("herd, 100 calls", "≥ 40×", small, *peers)
    peers = counted([*simpy, "herd", "100000"], 1), counted([plain, "100000"], 40)
    compare("herd, 100,000 calls", "≥ 100×", large, *peers)
    growth = ratio(*race(ours(binary, herd(1_000_000), 4), large))
    line("cost per attempt, 1,000,000 over 100,000 calls", f"{growth:.2f}×", "≤ 1.5×", "")
    gain = ratio(*race(small, ours(binary, herd(100), 40_000, threads=2)))
    line("two threads over one", f"{gain:.2f}×", "≥ 1.7×", "100 calls")
    vast = ours(binary, herd(10_000_000), 1)()
    line("10,000,000 calls in one trial", f"{vast.mebibytes:.0f} MiB", "≤ 1,024 MiB", f"{vast.seconds:.1f} s")

    storm = ours(binary, "overload.toml", 40)
    compare("open-loop overload", "≥ 50×", storm, counted([*simpy, "overload", "60"], 1))
    stable = "overload.toml --set workload.rate=800/s --set workload.duration="
    short, long = race(*(ours(binary, stable + duration, 1) for duration in ["10m", "100m"]))
    memory = f"{short[0].mebibytes:.0f} MiB, then {long[0].mebibytes:.0f} MiB"
    line("a stable run, ten times as long", f"{10 * ratio(long, short):.1f}× the time", "10×", memory)

    line("`retrystorm run`", f"{typical_seconds([binary, 'run']) * 1e3:.0f} ms", "< 50 ms", "")
    with tempfile.TemporaryDirectory() as folder:
        seconds = typical_seconds([binary, "run", "--out", folder])
    line("the same with `--out`", f"{seconds * 1e3:.0f} ms", "< 1 s", "every chart and report")
    ranges = ["base=50ms..20s", "cap=1s..60s", "jitter.scale.0=0.0..1.0"]
    tune = [binary, "tune", "--policy", "full-jitter", "--require", "rejected<=200"]
    search = run_once(tune + [f"--vary=policy.*.backoff.{text}" for text in ranges])
    line("tuning base, cap and jitter", f"{search.seconds:.1f} s", "< 10 s", "")


if __name__ == "__main__":
    main()
