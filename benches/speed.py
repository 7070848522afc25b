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
LATENCY = " --set server.latency=20ms"
SMALL_HERD = """
compare = ["full-jitter"]
trials = 5
workload.clients = 100
server.limit.requests = { burst = 20, rate = "10/s" }
"""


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
    command = "cargo build --release --bin retrystorm --example plain_loop --message-format json"
    lines = subprocess.check_output(command.split(), cwd=BENCHES.parent, text=True).splitlines()
    messages = [json.loads(line) for line in lines]
    return {item["target"]["name"]: item["executable"] for item in messages if item.get("executable")}


def run_once(command: list[str], *, may_fail: bool = False) -> Timing:
    """With `may_fail`, a requirement that is not met is no error."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if os.waitstatus_to_exitcode(status) not in (0, int(may_fail)):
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
        timing.attempts = int(timing.output)
        timing.trials = trials
        return timing

    return run


def ours(binary: str, arguments: str, trials: int, threads: int = 1) -> Program:
    def run() -> Timing:
        flags = f"{arguments} --trials {trials} --threads {threads} --format json"
        timing = run_once([binary, "run", *flags.split()])
        row = json.loads(timing.output)["rows"][0]
        layers = [row, *row.get("services", {}).values()]
        timing.attempts = sum(layer["metrics"]["attempts"]["mean"] for layer in layers) * trials
        timing.trials = trials
        return timing

    return run


def typical_seconds(command: list[str]) -> float:
    return median(run_once(command).seconds for _ in range(ROUNDS))


def herd(calls: int, policy: str = "full-jitter") -> str:
    return f"herd --policy {policy} --clients {calls} --burst {calls // 5} --rate {calls // 10}/s"


def line(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def table(*headings: str) -> None:
    print()
    line(*headings)
    print("|---|" + "--:|" * (len(headings) - 1))


def check_same_model(what: str, own: Rounds, peer: Rounds) -> None:
    own_attempts = own[0].attempts / own[0].trials
    peer_attempts = peer[0].attempts / peer[0].trials
    if abs(peer_attempts / own_attempts - 1) > 0.03:
        sys.exit(f"{what}: the programs disagree on the attempts per trial, so their models differ")


@dataclass
class Model:
    """One model, as each program is told to run it."""

    name: str
    arguments: str
    peer_arguments: str
    trials: int
    simpy_trials: int | None


MODELS = [
    Model("herd, 100 calls", herd(100), "herd 100", 40_000, 1_500),
    Model("herd, 100,000 calls", herd(100_000), "herd 100000", 40, 1),
    Model("herd with latency, 100 calls", herd(100) + LATENCY, "latency 100", 20_000, 500),
    Model("herd with latency, 100,000 calls", herd(100_000) + LATENCY, "latency 100000", 20, 1),
    Model("herd with latency, 1,000,000 calls", herd(1_000_000) + LATENCY, "latency 1000000", 2, None),
    Model("open-loop overload", "overload.toml", "overload 60", 40, 1),
    Model("fleet with a database", "fleet.toml", "fleet 60", 20, None),
]


def against_peers(binary: str, plain_loop: str) -> None:
    simpy = [sys.executable, str(BENCHES / "simpy_models.py")]
    table("model", "ns per attempt", "time over the plain loop's", "speed over SimPy's", "memory")
    for model in MODELS:
        peer_arguments = model.peer_arguments.split()
        programs = [
            ours(binary, model.arguments, model.trials),
            counted([plain_loop, *peer_arguments], model.trials),
        ]
        if model.simpy_trials:
            programs.append(counted([*simpy, *peer_arguments], model.simpy_trials))
        own, *peers = race(*programs)
        for peer in peers:
            check_same_model(model.name, own, peer)
        over_plain = f"{ratio(own, peers[0]):.1f}×"
        over_simpy = f"{ratio(peers[1], own):.0f}×" if model.simpy_trials else ""
        line(model.name, f"{cost(own):.0f}", over_plain, over_simpy, f"{own[0].mebibytes:.0f} MiB")


def other_policies(binary: str) -> None:
    table("policy, 100 calls with latency", "ns per attempt", "time over full jitter's")
    policies = ["full-jitter", "paced", "botocore-standard", "openai"]
    timings = race(*(ours(binary, herd(100, policy) + LATENCY, 10_000) for policy in policies))
    for policy, rounds in zip(policies, timings, strict=True):
        line(f"`{policy}`", f"{cost(rounds):.0f}", f"{ratio(rounds, timings[0]):.1f}×")


def formula(binary: str) -> None:
    table("backoff, 100 calls with latency", "ns per attempt", "time over the built-in one's")
    written = '{kind="formula",wait="uniform(0,min(0.5*2^(n-1),30))"}'
    built_in = '{base="500ms",cap="30s",jitter="full"}'
    base = herd(100) + LATENCY + " --set policy.*.backoff=false --set policy.*.backoff="
    own, usual = race(ours(binary, base + written, 10_000), ours(binary, base + built_in, 10_000))
    line("full jitter as a formula", f"{cost(own):.0f}", f"{ratio(own, usual):.1f}×")


def fleets(binary: str) -> None:
    table("balancer", "ns per attempt, 10 replicas", "10,000 replicas over 10")

    def fleet(balance: str, replicas: int) -> Program:
        load = (
            f"workload.rate=20000/s workload.duration=10s server.service={replicas * 40}us server.workers=1"
        )
        settings = f"{load} server.replicas={replicas} server.balance={balance} policy.*.timeout=1h"
        return ours(binary, "overload.toml" + "".join(f" --set {one}" for one in settings.split()), 10)

    for balance in ["round-robin", "two-choices", "least-loaded"]:
        few, many = race(fleet(balance, 10), fleet(balance, 10_000))
        line(f"`{balance}`", f"{cost(few):.0f}", f"{ratio(many, few):.1f}×")
    seconds = typical_seconds([binary, "run", "mobile-gateway", "--trials=1", "--threads=1"]) / 4
    print(f"\nA trial of `mobile-gateway` takes {seconds:.1f} s.")


def connections(binary: str) -> None:
    table("200,000 devices reconnect to 10 brokers", "one trial on one thread", "memory", "99% back after")
    for policy in ["socket-io", "paho-mqtt", "grpc-reconnect", "spread-out"]:
        command = [binary, "run", "brokers.toml", f"--policy={policy}", "--threads=1", "--format=json"]
        run = min((run_once(command) for _ in range(3)), key=lambda timing: timing.seconds)
        back = json.loads(run.output)["rows"][0]["metrics"]["reconnected_p99_s"]["mean"]
        line(f"`{policy}`", f"{run.seconds:.1f} s", f"{run.mebibytes:.0f} MiB", f"{back:.0f} s")


def sweep_of(binary: str, variants: int, folder: str) -> Program:
    path = Path(folder) / f"variants-{variants}.toml"
    tables = (f"[variant.v{number}]\nseed = {number}\n" for number in range(variants))
    path.write_text(SMALL_HERD + "".join(tables))
    return lambda: run_once([binary, "run", str(path), "--format", "csv"])


def scaling(binary: str) -> None:
    table("scaling", "measured")
    growth = ratio(*race(ours(binary, herd(1_000_000), 4), ours(binary, herd(100_000), 40)))
    line("cost per attempt, 1,000,000 over 100,000 calls", f"{growth:.2f}×")
    gain = ratio(*race(ours(binary, herd(100), 40_000), ours(binary, herd(100), 40_000, threads=2)))
    line("speed of two threads over one, 100 calls", f"{gain:.2f}×")
    vast = ours(binary, herd(10_000_000), 1)()
    line("10,000,000 calls in one trial", f"{vast.seconds:.1f} s, {vast.mebibytes:.0f} MiB")
    stable = "overload.toml --set workload.rate=800/s --set workload.duration="
    short, long = race(*(ours(binary, stable + duration, 1) for duration in ["10m", "100m"]))
    memory = f"{short[0].mebibytes:.0f} MiB, then {long[0].mebibytes:.0f} MiB"
    line("a stable run, ten times as long", f"{10 * ratio(long, short):.1f}× the time; {memory}")
    with tempfile.TemporaryDirectory() as folder:
        many, few = race(sweep_of(binary, 2_000, folder), sweep_of(binary, 200, folder))
    line("2,000 variants over 200", f"{ratio(many, few):.1f}× the time")


def commands(binary: str) -> None:
    table("command", "time")
    line("`retrystorm run`", f"{typical_seconds([binary, 'run']) * 1e3:.0f} ms")
    with tempfile.TemporaryDirectory() as folder:
        seconds = typical_seconds([binary, "run", "--out", folder])
    line("the same with `--out`: every chart and report", f"{seconds * 1e3:.0f} ms")
    ranges = ["base=50ms..20s", "cap=1s..60s", "jitter.scale.0=0.0..1.0"]
    tune = [binary, "tune", "--policy", "full-jitter", "--require", "rejected<=200"]
    search = run_once(tune + [f"--vary=policy.*.backoff.{text}" for text in ranges])
    line("tuning base, cap and jitter", f"{search.seconds:.1f} s")


def answers(binary: str) -> None:
    table("command, on two threads", "time")
    advise = "advise --calls 500 --limit 60/min --policy openai"
    line(f"`{advise}`", f"{typical_seconds([binary, *advise.split()]):.1f} s")
    with tempfile.TemporaryDirectory() as folder:
        for attempts in [10_000, 100_000]:
            log = Path(folder) / "log.csv"
            calls = f'workload={{kind="poisson",rate="20/s",duration="{attempts // 20}s",clients=4}}'
            trace = [binary, "trace", "--policy=full-jitter", "--set=policy.*.attempts=1", f"--set={calls}"]
            log.write_bytes(subprocess.run([*trace, "--format=csv"], capture_output=True, check=True).stdout)
            line(f"`fit` on {attempts:,} attempts", f"{typical_seconds([binary, 'fit', str(log)]):.1f} s")


def write_traces(path: Path, spans: int) -> None:
    """Traces through a chain of five services, as OpenTelemetry's JSON lines."""
    with path.open("w") as out:
        for trace in range(spans // 5):
            resources = []
            for depth in range(5):
                start = 1_700_000_000 * 10**9 + trace * 10**7 + depth * 10**6
                span = {
                    "traceId": f"{trace + 1:032x}",
                    "spanId": f"{5 * trace + depth + 1:016x}",
                    "parentSpanId": f"{5 * trace + depth:016x}" if depth else "",
                    "name": "GET /",
                    "kind": 2,
                    "startTimeUnixNano": str(start),
                    "endTimeUnixNano": str(start + (5 - depth) * (2 * 10**6 + trace % 1000 * 1000)),
                }
                name = {"key": "service.name", "value": {"stringValue": f"service-{depth}"}}
                resources.append({"resource": {"attributes": [name]}, "scopeSpans": [{"spans": [span]}]})
            print(json.dumps({"resourceSpans": resources}), file=out)


def imports(binary: str) -> None:
    table("`import` of", "time", "memory")
    with tempfile.TemporaryDirectory() as folder:
        for spans in [100_000, 1_000_000]:
            write_traces(path := Path(folder) / "traces.jsonl", spans)
            run = run_once([binary, "import", str(path)])
            line(f"{spans:,} spans", f"{run.seconds:.1f} s", f"{run.mebibytes:.0f} MiB")


def advice_over_run(binary: str) -> None:
    """Lists the scenarios whose advice takes more than 2 s."""
    table("scenario, on two threads", "`run`", "`advise`", "ratio")
    for path in sorted((BENCHES.parent / "scenarios").glob("*.toml")):
        advice = run_once([binary, "advise", path.stem], may_fail=True).seconds
        if advice > 2:
            run = run_once([binary, "run", path.stem], may_fail=True).seconds
            line(f"`{path.stem}`", f"{run:.1f} s", f"{advice:.1f} s", f"{advice / run:.1f}×")


def main() -> None:
    programs = build()
    binary = programs["retrystorm"]
    os.chdir(BENCHES)
    against_peers(binary, programs["plain_loop"])
    other_policies(binary)
    scaling(binary)
    formula(binary)
    fleets(binary)
    connections(binary)
    commands(binary)
    answers(binary)
    imports(binary)
    advice_over_run(binary)


if __name__ == "__main__":
    main()
