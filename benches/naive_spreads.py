"""Prints the standard deviations between trials that the tests take their tolerances from.

The published studies give means but few spreads. These plain models share no code with retrystorm,
so a fault that widens its spread cannot also widen the tolerance.
"""

import heapq
import random
from collections import Counter
from collections.abc import Callable
from statistics import mean, stdev

Figures = dict[str, float]
Backoff = Callable[[int, float], float]
"""From the number of the retry and the previous wait to the next wait, in seconds."""

CONTENTION_BACKOFFS: dict[str, Backoff] = {
    "none": lambda n, previous: 0,
    "exponential": lambda n, previous: min(2, 0.01 * 2 ** (n - 1)),
    "equal": lambda n, previous: min(2, 0.01 * 2 ** (n - 1)) * random.uniform(0.5, 1),
    "full": lambda n, previous: min(2, 0.01 * 2 ** (n - 1)) * random.random(),
    "decorrelated": lambda n, previous: min(2, random.uniform(0.005, 3 * max(previous, 0.005))),
}


def contended_writes(clients: int, backoff: Backoff) -> Figures:
    """Each client reads a version and then writes, until no other write came in between."""

    def hop() -> float:
        return abs(random.gauss(0.01, 0.002))

    # Each event is its time, the version read (-1 before the read), the failures and the last wait.
    events = [(hop(), -1, 0, 0.0) for _ in range(clients)]
    heapq.heapify(events)
    version = attempts = 0
    end = 0.0
    while events:
        now, read, failures, wait = heapq.heappop(events)
        if read < 0:
            heapq.heappush(events, (now + hop() + hop(), version, failures, wait))
            continue
        attempts += 1
        if read == version:
            version += 1
            end = max(end, now + hop())
        else:
            wait = backoff(failures + 1, wait)
            heapq.heappush(events, (now + hop() + wait + hop(), -1, failures + 1, wait))
    return {"attempts": attempts, "completion_s": end}


def consul(is_windowed: bool) -> Figures:
    """10,000 clients within 20 s, against a bucket of burst 5 and 50/s."""
    events = [(random.uniform(0, 20), 0) for _ in range(10_000)]
    heapq.heapify(events)
    per_second: Counter[int] = Counter()
    tokens = 5.0
    last = 0.0
    while events:
        now, failures = heapq.heappop(events)
        per_second[int(now)] += 1
        tokens = min(5, tokens + 50 * (now - last))
        last = now
        if tokens >= 1:
            tokens -= 1
        elif is_windowed:
            heapq.heappush(events, (20 * (now // 20 + 1 + random.random()), failures + 1))
        else:
            heapq.heappush(events, (now + min(300, 2**failures) * random.uniform(1, 2), failures + 1))
    return {"completion_s": last, "peak_rate": max(per_second.values())}


def retry_budget(error_rate: float) -> Figures:
    """1,000 calls a second for 10 s, from 100 clients. Each has 5 tokens, and earns 0.1 for a call."""
    tenths = [50] * 100
    calls = attempts = successes = 0
    now = random.expovariate(1_000)
    while now < 10:
        now += random.expovariate(1_000)
        calls += 1
        client = random.randrange(100)
        tenths[client] = min(50, tenths[client] + 1)
        while True:
            attempts += 1
            if random.random() >= error_rate:
                successes += 1
                break
            if tenths[client] < 10:
                break
            tenths[client] -= 10
    return {"success_rate": successes / calls, "attempts_per_call": attempts / calls}


def erlang(has_queue: bool) -> Figures:
    """30 calls a second for 400 s, on four workers with a mean service time of 100 ms."""
    free_at = [0.0] * 4
    calls = 0
    waits: list[float] = []
    latencies: list[float] = []
    now = random.expovariate(30)
    while now < 400:
        calls += 1
        if has_queue or free_at[0] <= now:
            start = max(now, free_at[0])
            end = start + random.expovariate(10)
            heapq.heapreplace(free_at, end)
            waits.append(start - now)
            latencies.append(end - now)
        now += random.expovariate(30)
    return {
        "success_rate": len(waits) / calls,
        "latency_mean_s": mean(latencies),
        "queue_mean": sum(waits) / 400,
    }


def show(name: str, trials: list[Figures]) -> None:
    for metric in trials[0]:
        values = [trial[metric] for trial in trials]
        print(f"{name}: {metric} has mean {mean(values):.4g} and sd {stdev(values):.2g}")


def main() -> None:
    random.seed(1)
    for clients in [10, 100]:
        for name, backoff in CONTENTION_BACKOFFS.items():
            show(f"{clients} writers, {name}", [contended_writes(clients, backoff) for _ in range(400)])
    show("consul, exponential", [consul(is_windowed=False) for _ in range(60)])
    show("consul, windowed", [consul(is_windowed=True) for _ in range(60)])
    for error_rate in [0.1, 0.5]:
        show(f"budget at {error_rate:.0%} errors", [retry_budget(error_rate) for _ in range(200)])
    show("Erlang B", [erlang(has_queue=False) for _ in range(200)])
    show("Erlang C", [erlang(has_queue=True) for _ in range(200)])


if __name__ == "__main__":
    main()
