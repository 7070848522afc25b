"""The benchmarked models, written plainly in SimPy. Prints the attempts made.

Usage: simpy_models.py herd|latency CALLS TRIALS | overload SECONDS TRIALS
"""

import random
import sys
from collections.abc import Generator
from typing import Any

import simpy

Process = Generator[simpy.Event, Any, None]


def herd(calls: int, seed: int) -> int:
    """Full jitter from 0.5 s to 8 s, against a bucket of burst calls/5 and rate calls/10."""
    env, rng = simpy.Environment(), random.Random(seed)
    burst, rate = calls / 5, calls / 10
    tokens, refilled, attempts = burst, 0.0, 0
    latencies: list[float] = []

    def call() -> Process:
        nonlocal tokens, refilled, attempts
        bound = 0.5
        while True:
            attempts += 1
            tokens, refilled = min(burst, tokens + (env.now - refilled) * rate), env.now
            if tokens >= 1:
                tokens -= 1
                latencies.append(env.now)
                return
            yield env.timeout(rng.uniform(0, bound))
            bound = min(8.0, 2 * bound)

    for _ in range(calls):
        env.process(call())
    env.run()
    return attempts


def latency(calls: int, seed: int) -> int:
    """The same herd, with a round trip of 20 ms."""
    env, rng = simpy.Environment(), random.Random(seed)
    burst, rate = calls / 5, calls / 10
    tokens, refilled, attempts = burst, 0.0, 0
    latencies: list[float] = []

    def is_admitted() -> bool:
        nonlocal tokens, refilled
        tokens = min(burst, tokens + (env.now - refilled) * rate)
        refilled = env.now
        if tokens < 1:
            return False
        tokens -= 1
        return True

    def call() -> Process:
        nonlocal attempts
        bound = 0.5
        while True:
            attempts += 1
            yield env.timeout(0.01)
            succeeded = is_admitted()
            yield env.timeout(0.01)
            if succeeded:
                latencies.append(env.now)
                return
            yield env.timeout(rng.uniform(0, bound))
            bound = min(8.0, 2 * bound)

    for _ in range(calls):
        env.process(call())
    env.run()
    return attempts


def overload(seconds: int, seed: int) -> int:
    """The model of overload.toml."""
    env, rng = simpy.Environment(), random.Random(seed)
    workers = simpy.Resource(env, capacity=10)
    attempts = 0
    latencies: list[float] = []

    def serve() -> Process:
        with workers.request() as worker:
            yield worker
            yield env.timeout(rng.expovariate(1 / 0.01))

    def call() -> Process:
        nonlocal attempts
        start = env.now
        for attempt in range(3):
            if attempt:
                yield env.timeout(rng.uniform(0, 0.1 * 2 ** (attempt - 1)))
            attempts += 1
            if len(workers.queue) >= 100:
                continue
            answer = env.process(serve())
            if answer in (yield answer | env.timeout(0.12)):
                latencies.append(env.now - start)
                return

    def arrivals() -> Process:
        while True:
            yield env.timeout(rng.expovariate(1100))
            if env.now >= seconds:
                return
            env.process(call())

    env.process(arrivals())
    env.run()
    return attempts


if __name__ == "__main__":
    model = {"herd": herd, "latency": latency, "overload": overload}[sys.argv[1]]
    print(sum(model(int(sys.argv[2]), seed) for seed in range(int(sys.argv[3]))))
