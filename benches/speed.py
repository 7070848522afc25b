"""Times retrystorm beside SimPy and a one-purpose loop, and prints the ratios.

Every figure is for a whole process, and is the best of a few runs. Needs SimPy and Rust.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

BENCHES = Path(__file__).resolve().parent
RUNS = 3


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


def best(command: list[str], runs: int = RUNS) -> Timing:
    return min((run_once(command) for _ in range(runs)), key=lambda timing: timing.seconds)


def counted(command: list[str], trials: int) -> Timing:
    """Times a program that takes the trials last and prints its attempts."""
    timing = best([*command, str(trials)], runs=2)
    timing.attempts, timing.trials = int(timing.output), trials
    return timing


def ours(binary: str, arguments: str, trials: int, threads: int = 1, runs: int = RUNS) -> Timing:
    flags = f"{arguments} --trials {trials} --threads {threads} --format json"
    timing = best([binary, "run", *flags.split()], runs)
    timing.attempts = json.loads(timing.output)["rows"][0]["metrics"]["attempts"]["mean"] * trials
    timing.trials = trials
    return timing


def herd(calls: int) -> str:
    return f"herd --policy full-jitter --clients {calls} --burst {calls // 5} --rate {calls // 10}/s"


def line(what: str, figure: str, target: str, detail: str) -> None:
    print(f"| {what} | {figure} | {target} | {detail} |", flush=True)


def compare(what: str, own: Timing, other: Timing, target: str, plain: Timing | None = None) -> None:
    for peer in filter(None, [other, plain]):
        if abs(peer.attempts / peer.trials / (own.attempts / own.trials) - 1) > 0.03:
            sys.exit(f"{what}: the programs disagree on the attempts per trial, so their models differ")
    detail = f"{own.nanoseconds:.0f} ns per attempt; SimPy {other.nanoseconds:.0f}"
    if plain:
        detail += f"; plain loop {plain.nanoseconds:.0f} ({own.nanoseconds / plain.nanoseconds:.1f}× it)"
    line(what, f"{other.nanoseconds / own.nanoseconds:.0f}× SimPy", target, detail)


def main() -> None:
    programs = build()
    binary, plain = programs["retrystorm"], programs["plain_loop"]
    simpy = [sys.executable, str(BENCHES / "simpy_models.py")]
    os.chdir(BENCHES)
    print("| benchmark | measured | target | detail |\n|---|--:|--:|---|")

    small = ours(binary, herd(100), 50_000)
    peers = counted([*simpy, "herd", "100"], 2_000), counted([plain, "100"], 50_000)
    compare("herd, 100 calls", small, peers[0], "≥ 40×", peers[1])
    large = ours(binary, herd(100_000), 50)
    peers = counted([*simpy, "herd", "100000"], 1), counted([plain, "100000"], 50)
    compare("herd, 100,000 calls", large, peers[0], "≥ 100×", peers[1])
    huge = ours(binary, herd(1_000_000), 5)
    ratio = f"{huge.nanoseconds / large.nanoseconds:.2f}×"
    line("cost per attempt, 1,000,000 over 100,000 calls", ratio, "≤ 1.5×", f"{huge.nanoseconds:.0f} ns")
    double = ours(binary, herd(100), 50_000, threads=2)
    line("two threads over one", f"{small.seconds / double.seconds:.2f}×", "≥ 1.7×", "100 calls")
    vast = ours(binary, herd(10_000_000), 1, runs=1)
    line("10,000,000 calls in one trial", f"{vast.mebibytes:.0f} MiB", "≤ 1,024 MiB", f"{vast.seconds:.1f} s")

    storm = ours(binary, "overload.toml", 40)
    compare("open-loop overload", storm, counted([*simpy, "overload", "60"], 1), "≥ 50×")
    stable = "overload.toml --set workload.rate=800/s --set workload.duration="
    short, long = (ours(binary, stable + duration, 1) for duration in ["10m", "100m"])
    memory = f"{short.mebibytes:.0f} MiB, then {long.mebibytes:.0f} MiB"
    line("a stable run, ten times as long", f"{long.seconds / short.seconds:.1f}×", "10×", memory)

    line("`retrystorm run`", f"{best([binary, 'run'], 10).seconds * 1e3:.0f} ms", "< 50 ms", "")
    with tempfile.TemporaryDirectory() as folder:
        charts = best([binary, "run", "--out", folder])
    line("the same with `--out`", f"{charts.seconds * 1e3:.0f} ms", "< 1 s", "every chart and report")
    ranges = ["base=50ms..20s", "cap=1s..60s", "jitter.scale.0=0.0..1.0"]
    tune = [binary, "tune", "--policy", "full-jitter", "--require", "rejected<=200"]
    search = best(tune + [f"--vary=policy.*.backoff.{text}" for text in ranges], 1)
    line("tuning base, cap and jitter", f"{search.seconds:.1f} s", "< 10 s", "")


if __name__ == "__main__":
    main()
