"""Puts real HAProxy and nginx in front of real replicas on loopback, and prints them beside the simulation.

Three replicas of 4 workers, with exponential service of 50 ms, get 100 calls a second. Replica 0 is broken or slow.
It exits 1 if a success rate is further from the simulation's than 2 points and its own sampling error.
"""

import argparse
import asyncio
import json
import math
import random
import subprocess
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from servers import HOST, RETRYSTORM, free_port, haproxy_with, nginx_with

REPLICAS = 3
WORKERS = 4
SERVICE = 0.05
RATE = 100
SLOWER = 10
TOLERANCE = 0.02

HAPROXY = """
global
    nbthread 1
    maxconn 1000
listen fleet
    mode http
    bind {host}:{port}
    timeout connect 5s
    timeout client 30s
    timeout server {timeout}
    {settings}
    {servers}
"""
NGINX = """
upstream fleet {{ {upstream} {servers} }}
server {{
    listen {host}:{port};
    location / {{ proxy_pass http://fleet; proxy_read_timeout {timeout}; {settings} }}
}}
"""


@dataclass
class Case:
    """One experiment, as the simulation and each balancer is told to run it."""

    name: str
    simulated: dict[str, str]
    haproxy: str = "balance roundrobin"
    haproxy_server: str = ""
    nginx: str = "proxy_next_upstream off;"
    nginx_upstream: str = ""
    nginx_server: str = "max_fails=0"
    is_slow: bool = False
    # nginx counts a 503 against a replica only if it retries it, but a broken connection always.
    hangs_up: bool = False

    @property
    def timeout(self) -> str:
        return "300ms" if self.is_slow else "20s"


IN_TURN = {"server.balance": "round-robin"}
BY_LOAD = {"server.balance": "least-loaded"}
ELSEWHERE = {"policy.p.attempts": "2", "policy.p.retry_elsewhere": "true"}
EJECTION = {"server.outlier": '{ failures = 5, eject_for = "5s", longest = "5s", max = "34%" }'}
CASES = [
    Case("broken, round robin", IN_TURN),
    Case("broken, least loaded", BY_LOAD, "balance leastconn", nginx_upstream="least_conn;"),
    Case("slow, round robin", IN_TURN, is_slow=True),
    Case(
        "broken, a retry elsewhere",
        BY_LOAD | ELSEWHERE,
        "balance leastconn\n retries 1\n retry-on 503\n option redispatch 1",
        nginx="proxy_next_upstream http_503; proxy_next_upstream_tries 2;",
        nginx_upstream="least_conn;",
    ),
    Case(
        "broken, ejection",
        IN_TURN | EJECTION,
        haproxy_server="check inter 5s rise 1 observe layer7 error-limit 5 on-error mark-down",
        nginx_server="max_fails=5 fail_timeout=5s",
        hangs_up=True,
    ),
]


async def start_replica(mean_service: float | None, hangs_up: bool, chance: random.Random) -> asyncio.Server:
    """With no service time, it is broken: it answers 503 at once, or hangs up."""
    workers = asyncio.Semaphore(WORKERS)

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # A health check sends nothing, and a balancer that has timed out is gone.
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            await reader.readuntil(b"\r\n\r\n")
            if mean_service:
                async with workers:
                    await asyncio.sleep(chance.expovariate(1 / mean_service))
            status = 200 if mean_service else 503
            if mean_service or not hangs_up:
                writer.write(b"HTTP/1.1 %d -\r\ncontent-length: 0\r\nconnection: close\r\n\r\n" % status)
        writer.close()

    return await asyncio.start_server(answer, HOST, 0)


async def succeeds(port: int) -> bool:
    reader, writer = await asyncio.open_connection(HOST, port)
    writer.write(b"GET / HTTP/1.1\r\nhost: fleet\r\nconnection: close\r\n\r\n")
    status_line = await reader.readline()
    writer.close()
    return b" 200" in status_line


def start_balancer(stack: ExitStack, balancer: str, case: Case, replicas: list[int]) -> int:
    port = free_port()
    common = {"host": HOST, "port": port, "timeout": case.timeout}
    if balancer == "HAProxy":
        servers = "\n    ".join(f"server r{own} {HOST}:{own} {case.haproxy_server}" for own in replicas)
        conf = HAPROXY.format(settings=case.haproxy, servers=servers, **common)
        return stack.enter_context(haproxy_with(conf, port))
    servers = " ".join(f"server {HOST}:{own} {case.nginx_server};" for own in replicas)
    conf = NGINX.format(settings=case.nginx, upstream=case.nginx_upstream, servers=servers, **common)
    return stack.enter_context(nginx_with(conf, port))


async def measure(balancer: str, case: Case, seconds: float) -> float:
    chance = random.Random(1)
    services = [SERVICE * SLOWER if case.is_slow else None, *[SERVICE] * (REPLICAS - 1)]
    replicas = [await start_replica(service, case.hangs_up, chance) for service in services]
    with ExitStack() as stack:
        port = start_balancer(
            stack, balancer, case, [replica.sockets[0].getsockname()[1] for replica in replicas]
        )
        loop = asyncio.get_running_loop()
        due = loop.time()
        calls = []
        for _ in range(round(seconds * RATE)):
            due += chance.expovariate(RATE)
            await asyncio.sleep(due - loop.time())
            calls.append(asyncio.create_task(succeeds(port)))
        outcomes = await asyncio.gather(*calls)
    for replica in replicas:
        replica.close()
    return sum(outcomes) / len(outcomes)


def simulate(case: Case, seconds: float) -> tuple[float, float]:
    """The success rate's mean, and its standard deviation between trials."""
    effect = {"kind": "slow", "factor": SLOWER} if case.is_slow else {"kind": "errors"}
    scenario = {
        "workload": {"kind": "poisson", "rate": f"{RATE}/s", "duration": f"{seconds}s"},
        "server": {
            "replicas": REPLICAS,
            "workers": WORKERS,
            "service": {"exponential": f"{SERVICE}s"},
            "fault": {"first": {**effect, "replicas": [0], "from": 0, "to": "1h"}},
        },
        "policy": {"p": {"attempts": 1, "timeout": case.timeout}},
    }
    changes = [f"--set={key}={value}" for key, value in case.simulated.items()]
    command = [RETRYSTORM, "run", "-", "--format=json", "--trials=100", *changes]
    result = subprocess.run(command, input=json.dumps(scenario), capture_output=True, text=True, check=True)
    success = json.loads(result.stdout)["rows"][0]["metrics"]["success_rate"]
    return success["mean"], success["sd"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of calls, for each case and balancer")
    seconds = parser.parse_args().seconds
    print("| replica 0, and the balancer | ours | HAProxy | nginx |\n|---|--:|--:|--:|")
    worst_excess = -math.inf
    for case in CASES:
        mean, sd = simulate(case, seconds)
        real = [asyncio.run(measure(balancer, case, seconds)) for balancer in ["HAProxy", "nginx"]]
        print(f"| {case.name} | {' | '.join(f'{rate:.1%}' for rate in [mean, *real])} |", flush=True)
        worst_excess = max(worst_excess, *(abs(rate - mean) - TOLERANCE - 3 * sd for rate in real))
    if worst_excess > 0:
        sys.exit("a real balancer disagrees with the simulation")


if __name__ == "__main__":
    main()
