"""Sleep, clocks, dates and chance. Outside a trial, each stand-in does what the real one does."""

import os
import random
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import time_machine

from .. import _native
from .loop import MONOTONIC_START
from .patches import Patches
from .state import current


class Clocks:
    """Its methods are the stand-ins. Like built-in functions, bound methods do not bind again in a class."""

    real = (
        time.sleep,
        time.monotonic,
        time.monotonic_ns,
        time.perf_counter,
        time.perf_counter_ns,
        os.urandom,
    )
    real_sleep, real_monotonic, real_monotonic_ns, real_perf_counter, real_perf_counter_ns, real_urandom = (
        real
    )
    # For `os.urandom` and for generators that are given no seed.
    entropy = random.Random()

    def sleep(self, seconds: float) -> None:
        world = current()
        if world is None:
            time_sleep: Callable[[float], None] = Clocks.real_sleep
            return time_sleep(seconds)
        if not seconds >= 0:
            raise ValueError("sleep length must be non-negative")
        world.sleep(seconds)

    def monotonic(self) -> float:
        world = current()
        return world.loop.time() if world else Clocks.real_monotonic()

    def perf_counter(self) -> float:
        world = current()
        return world.loop.time() if world else Clocks.real_perf_counter()

    def monotonic_ns(self) -> int:
        world = current()
        return int(MONOTONIC_START * 1e9) + world.nanoseconds if world else Clocks.real_monotonic_ns()

    def perf_counter_ns(self) -> int:
        return self.monotonic_ns() if current() else Clocks.real_perf_counter_ns()

    def urandom(self, size: int) -> bytes:
        return self.entropy.randbytes(size) if current() else Clocks.real_urandom(size)


def install(patches: Patches) -> None:
    clocks = Clocks()
    stand_ins: dict[Callable[..., Any], object] = {
        real: getattr(clocks, real.__name__) for real in Clocks.real
    }
    patches.replace_everywhere(
        stand_ins, lambda holder: type(holder) is dict and holder.get("real") is Clocks.real
    )
    real_seed = random.Random.seed

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        real_seed(self, Clocks.entropy.getrandbits(64) if a is None and current() else a, version)

    patches.set(random.Random, "seed", seed)


@contextmanager
def of_trial(seed: int, number: int) -> Iterator[Callable[[int], None]]:
    """Seeds chance and stops the wall clock. Yields a function that sets it, in nanoseconds from the trial's start."""
    with Patches() as patches:
        Clocks.entropy.seed(f"entropy {seed} {number}")
        patches.callback(random.setstate, random.getstate())
        random.seed(f"{seed} {number}")
        if numpy := sys.modules.get("numpy.random"):
            patches.callback(numpy.set_state, numpy.get_state())
            numpy.seed(Clocks.entropy.getrandbits(32))
        traveller = patches.enter_context(time_machine.travel(float(_native.EPOCH), tick=False))
        yield lambda nanoseconds: traveller.move_to(_native.EPOCH + nanoseconds / 1e9)
