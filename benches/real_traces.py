"""Imports the traces of four real services in calm, predicts a slow dependency, and then causes it.

Each service is a process of aiohttp on loopback, traced by OpenTelemetry's SDK and its own instrumentation of aiohttp.
It exits 1 unless success agrees within 5 points, and each service's amplification within 10%.
"""

import argparse
import asyncio
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import aiohttp
from servers import HOST, RETRYSTORM, free_port
from traced_service import CONFIG, SERVICES, WORKERS

RATE = 30
SLOW = "stock"
SLOWER = 8
SUCCESS_TOLERANCE = 0.05
AMPLIFICATION_TOLERANCE = 0.10

Figures = dict[str, float]


@contextmanager
def running(folder: Path, slower: int) -> Iterator[dict[str, int]]:
    """Starts every service, and gives their ports. Each writes its spans into `folder` as it stops."""
    ports = {name: free_port() for name in SERVICES}
    program = Path(__file__).with_name("traced_service.py")
    with ExitStack() as stack:
        processes = []
        for name in SERVICES:
            factor = str(slower if name == SLOW else 1)
            command = [
                sys.executable,
                str(program),
                name,
                json.dumps(ports),
                factor,
                str(folder / f"{name}.jsonl"),
            ]
            processes.append(stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE)))
            stack.callback(processes[-1].terminate)
        for process in processes:
            if not (process.stdout and process.stdout.readline()):
                sys.exit("a service did not start")
        yield ports


async def measure(ports: dict[str, int], seconds: float) -> Figures:
    """Sends calls at random. The services count their own requests, so no figure here comes from a trace."""
    chance = random.Random(1)
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:

        async def succeeds(delay: float) -> bool:
            await asyncio.sleep(delay)
            async with session.get(f"http://{HOST}:{ports['front']}/work") as answer:
                return answer.status == 200

        starts = [chance.uniform(0, seconds) for _ in range(round(RATE * seconds))]
        outcomes = await asyncio.gather(*map(succeeds, starts))
        figures = {"success": sum(outcomes) / len(outcomes)}
        for name in list(SERVICES)[1:]:
            async with session.get(f"http://{HOST}:{ports[name]}/metrics") as answer:
                figures[name] = int(await answer.text()) / len(outcomes)
    return figures


def predict(scenario: Path, seconds: float) -> Figures:
    """With the one guess that matters settled, as the file asks its user to do."""
    settings = [f"service.{name}.workers={WORKERS}" for name in list(SERVICES)[1:]] + [
        f"server.workers={WORKERS}",
        f"workload.rate={RATE}/s",
        f"workload.duration={seconds}s",
        f'service.{SLOW}.fault.slow={{ kind = "slow", factor = {SLOWER}, from = 0, to = "1h" }}',
    ]
    flags = [word for setting in settings for word in ("--set", setting)]
    printed = subprocess.check_output([RETRYSTORM, "run", str(scenario), "--format", "json", *flags])
    row = json.loads(printed)["rows"][0]
    amplification = {name: own["metrics"]["amplification"]["mean"] for name, own in row["services"].items()}
    return {"success": row["metrics"]["success_rate"]["mean"]} | amplification


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of calm, and then of the incident")
    parser.add_argument("--keep", type=Path, help="a new folder for the traces and the scenario")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        calm = arguments.keep or Path(scratch) / "calm"
        calm.mkdir()
        (calm / "application.yml").write_text(CONFIG)
        with running(calm, slower=1) as ports:
            asyncio.run(measure(ports, arguments.seconds))
            time.sleep(0.5)
        scenario = calm / "system.toml"
        subprocess.run([RETRYSTORM, "import", *sorted(calm.iterdir()), "--out", scenario], check=True)
        predicted = predict(scenario, arguments.seconds)
        with running(Path(scratch), SLOWER) as ports:
            real = asyncio.run(measure(ports, arguments.seconds))
    print(f"\nwith {SLOW} {SLOWER} times slower      real  predicted")
    agrees = True
    for name, value in real.items():
        allowed = SUCCESS_TOLERANCE if name == "success" else AMPLIFICATION_TOLERANCE * value
        is_near = abs(predicted[name] - value) <= allowed
        agrees &= is_near
        label = name if name == "success" else f"amplification of {name}"
        print(f"{label:26}{value:10.3f}{predicted[name]:11.3f}{'' if is_near else '  too far apart'}")
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
