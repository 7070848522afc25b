"""Runs real pools, a real listen backlog and real Postgres on loopback, and prints them beside the simulation.

It exits 1 unless the two agree on whether each case recovers, on success within 5 points, and on connections opened
within 20%. When the last client of a herd was served is printed, but not judged.
"""

import argparse
import sys

from connection_cases.backlog import Backlog
from connection_cases.common import Case, Comparison, Figures
from connection_cases.postgres import Restart
from connection_cases.tls_pool import TlsPool

SUCCESS_TOLERANCE = 0.05
OPENED_TOLERANCE = 0.2
# A real run that disagrees is made again only if it missed a planned time by more than this many seconds.
LATE = 0.05
REPEATS = 2

# The first wait ends before any SYN is sent again. The second is long enough for an older kernel's waits.
BACKLOGS = [Backlog(timeout=0.9), Backlog(timeout=40)]
FULL: list[Case] = [
    TlsPool(size=6, handshake=0.08, stall_from=5, seconds=30),
    TlsPool(size=100, handshake=0.01, stall_from=5, seconds=30),
    *BACKLOGS,
    Restart(stop_at=5, down_for=4, seconds=30),
]
QUICK: list[Case] = [
    TlsPool(size=6, handshake=0.08, stall_from=2, seconds=10),
    TlsPool(size=100, handshake=0.01, stall_from=2, seconds=10),
    *BACKLOGS,
    Restart(stop_at=2, down_for=1.8, seconds=12),
]

HEADER = """\
| case | recovers: ours | real | succeed: ours | real | opened: ours | real | last served: ours | real |
|---|---|---|--:|--:|--:|--:|--:|--:|"""


def agrees(comparison: Comparison) -> bool:
    ours, real = comparison.simulated, comparison.real
    return (
        ours.recovers == real.recovers
        and abs(ours.success - real.success) <= SUCCESS_TOLERANCE
        and abs(ours.opened - real.opened) <= OPENED_TOLERANCE * real.opened
    )


def cells(figures: Figures) -> list[str]:
    return [
        "yes" if figures.recovers else "no",
        f"{figures.success:.1%}",
        f"{figures.opened:,.0f}",
        "" if figures.last_served is None else f"{figures.last_served:.1f} s",
    ]


def row(case: Case, comparison: Comparison) -> str:
    pairs = zip(cells(comparison.simulated), cells(comparison.real))
    return f"| {case.name}{comparison.remark} | {' | '.join(cell for pair in pairs for cell in pair)} |"


def compare(case: Case) -> Comparison:
    comparison = case.compare()
    for _ in range(REPEATS):
        if agrees(comparison) or comparison.lateness <= LATE:
            break
        late = f"{comparison.lateness * 1000:.0f} ms"
        print(f"repeating a real run that was up to {late} late: {row(case, comparison)}", file=sys.stderr)
        comparison = case.compare()
    return comparison


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="shorter runs, under a minute in all")
    cases = QUICK if parser.parse_args().quick else FULL
    print(HEADER, flush=True)
    disagreeing = []
    for case in cases:
        comparison = compare(case)
        print(row(case, comparison), flush=True)
        if not agrees(comparison):
            disagreeing.append(case.name)
    if disagreeing:
        sys.exit(f"real runs disagree with the simulation: {'; '.join(disagreeing)}")


if __name__ == "__main__":
    main()
