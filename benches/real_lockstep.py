"""Runs batches whose workers come back just as a token does against nginx, and prints the calls lost beside ours.

The client shares no code with the simulator. Needs nginx, and takes about a minute for each batch.
"""

import argparse
import asyncio
import json
import subprocess
from dataclasses import dataclass

import servers

# Runs overlap, each on its own bucket. This keeps them from waking at the same instants.
STAGGER_S = 0.0173


@dataclass(frozen=True)
class Batch:
    workers: int
    calls: int
    attempts: int
    # The service time, which is also the wait before each retry.
    step_s: float
    burst: int
    rate: int

    def describe(self) -> str:
        return (
            f"{self.calls} calls, {self.workers} workers, {self.attempts} attempts, "
            f"{self.step_s * 1000:.0f} ms, burst {self.burst} at {self.rate}/s"
        )

    def scenario(self) -> str:
        step = f"{self.step_s * 1000:.0f}ms"
        return f"""
            trials = 2000
            workload = {{ kind = "batch", workers = {self.workers}, calls = {self.calls} }}
            server = {{ service = "{step}", limit.requests = {{ burst = {self.burst}, rate = "{self.rate}/s" }} }}
            policy.mine = {{ attempts = {self.attempts}, backoff = {{ kind = "constant", base = "{step}" }} }}
        """


BATCHES = [
    Batch(workers=8, calls=280, attempts=8, step_s=0.25, burst=4, rate=4),
    Batch(workers=4, calls=140, attempts=4, step_s=0.5, burst=4, rate=2),
    Batch(workers=6, calls=300, attempts=6, step_s=0.2, burst=5, rate=5),
    Batch(workers=5, calls=500, attempts=5, step_s=0.1, burst=10, rate=10),
]


async def real_run(batch: Batch, port: int, number: int) -> int:
    """Returns the calls lost. nginx answers at once, so a worker sleeps for the service time after a success."""
    request = f"GET / HTTP/1.1\r\nHost: batch\r\n{servers.BUCKET_HEADER}: {number}\r\n\r\n".encode()
    calls = iter(range(batch.calls))
    lost = 0

    async def work() -> None:
        nonlocal lost
        reader, writer = await asyncio.open_connection(servers.HOST, port)
        for _ in calls:
            for attempt in range(1, batch.attempts + 1):
                writer.write(request)
                head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
                await reader.readexactly(int(head.split("content-length: ")[1].split()[0]))
                is_admitted = head.split()[1] == "200"
                if is_admitted or attempt < batch.attempts:
                    await asyncio.sleep(batch.step_s)
                if is_admitted:
                    break
            else:
                lost += 1
        writer.close()

    await asyncio.sleep(number * STAGGER_S)
    await asyncio.gather(*(work() for _ in range(batch.workers)))
    return lost


async def real_runs(batch: Batch, port: int, runs: int) -> list[int]:
    return await asyncio.gather(*(real_run(batch, port, number) for number in range(runs)))


def simulated(batch: Batch, *flags: str) -> dict[str, float]:
    command = [servers.RETRYSTORM, "run", "-", "--format", "json", *flags]
    done = subprocess.run(command, input=batch.scenario(), capture_output=True, text=True, check=True)
    lost: dict[str, float] = json.loads(done.stdout)["rows"][0]["metrics"]["lost"]
    return lost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=6, help="real runs of each batch")
    runs = parser.parse_args().runs
    print("| batch | nginx | ours: mean, p5 to p95, range | without noise |\n|---|--:|--:|--:|")
    for batch in BATCHES:
        with servers.nginx(batch.burst, batch.rate) as port:
            real = sorted(asyncio.run(real_runs(batch, port, runs)))
        ours = "{mean:.0f}, {p5:.0f} to {p95:.0f}, {min:.0f} to {max:.0f}".format(**simulated(batch))
        exact = simulated(batch, "--set", "timing_noise=false")["mean"]
        print(f"| {batch.describe()} | {', '.join(map(str, real))} | {ours} | {exact:.0f} |", flush=True)


if __name__ == "__main__":
    main()
