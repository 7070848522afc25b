"""Loads `retrystorm serve` and nginx's `limit_req` with wrk, and prints how they compare.

Each has one thread and logs every request to a file. Exits 1 if `serve` misses a target. Needs nginx and wrk.
"""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import servers

BURST, RATE = 500, 1_000
CONNECTIONS = 64
LEAST_RATIO, MOST_ERROR = 0.5, 0.01

# wrk's own summary rounds the duration.
SUMMARY = """
function done(summary)
  local e = summary.errors
  print(summary.duration, summary.requests, e.status, e.connect + e.read + e.write + e.timeout)
end
"""


@dataclass(frozen=True)
class Load:
    seconds: float
    requests: int
    admitted: int

    @property
    def per_second(self) -> float:
        return self.requests / self.seconds

    @property
    def limit(self) -> float:
        return BURST + RATE * self.seconds

    @property
    def error(self) -> float:
        return self.admitted / self.limit - 1


def wrk(port: int, seconds: int) -> Load:
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "summary.lua")
        script.write_text(SUMMARY)
        command = [servers.find("wrk"), "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", str(script)]
        output = subprocess.check_output([*command, f"http://{servers.HOST}:{port}/"], text=True)
    microseconds, requests, rejected, broken = map(int, output.splitlines()[-1].split())
    if broken:
        sys.exit(f"{broken} requests broke off or timed out:\n{output}")
    return Load(microseconds / 1e6, requests, requests - rejected)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=10, help="the length of each load (default: 10)")
    seconds = parser.parse_args().seconds

    loads = {}
    for name, start in (("nginx", servers.nginx), ("serve", servers.serve)):
        with start(BURST, RATE) as port:
            loads[name] = wrk(port, seconds)

    print(f"{CONNECTIONS} connections for {seconds} s against a bucket of burst {BURST} at {RATE:,}/s.\n")
    print("| server | requests/s | admitted | limit | difference |\n|---|---:|---:|---:|---:|")
    for name, load in loads.items():
        counts = f"{load.per_second:,.0f} | {load.admitted:,} | {load.limit:,.0f}"
        print(f"| {name} | {counts} | {load.error:+.2%} |")
    ratio, error = loads["serve"].per_second / loads["nginx"].per_second, abs(loads["serve"].error)
    print(f"\nserve answers {ratio:.2f} times as many requests as nginx (target: at least {LEAST_RATIO}).")
    print(f"Its admitted count is {error:.2%} from the limit (target: at most {MOST_ERROR:.0%}).")
    return 0 if ratio >= LEAST_RATIO and error <= MOST_ERROR else 1


if __name__ == "__main__":
    sys.exit(main())
