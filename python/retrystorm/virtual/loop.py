"""An event loop whose clock is the trial's, and whose sockets are ready when their answers come."""

import asyncio
import contextvars
import selectors
from collections.abc import Callable
from typing import Any

# Code often takes 0 for "never", so the monotonic clock starts well after it.
MONOTONIC_START = 10_000.0
NANOSECOND = 1e-9


class Selector(selectors.SelectSelector):
    """In place of waiting it calls `advance`, with the nanoseconds until the next timer, if there is one."""

    def __init__(self, advance: Callable[[int | None], None]) -> None:
        super().__init__()
        self._advance = advance
        # The file numbers of sockets that have something to read, in order.
        self.readable: dict[int, None] = {}

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if self._ready():
            timeout = 0
        self._advance(None if timeout is None else max(round(timeout / NANOSECOND), int(timeout > 0)))
        return self._ready()

    def _ready(self) -> list[tuple[selectors.SelectorKey, int]]:
        keys = (self.get_map().get(number) for number in self.readable)
        return [(key, selectors.EVENT_READ) for key in keys if key and key.events & selectors.EVENT_READ]


class Loop(asyncio.SelectorEventLoop):
    def __init__(self, selector: Selector, nanoseconds: Callable[[], int]) -> None:
        self._nanoseconds = nanoseconds
        super().__init__(selector)
        self.selector = selector
        self._clock_resolution = 0.6 * NANOSECOND

    def time(self) -> float:
        return MONOTONIC_START + self._nanoseconds() * NANOSECOND

    def call_at(  # type: ignore[override]
        self,
        when: float,
        callback: Callable[..., object],
        *args: Any,
        context: contextvars.Context | None = None,
    ) -> asyncio.TimerHandle:
        # A limiter that waits out a rounding error would otherwise spin for ever at one instant.
        return super().call_at(max(when, self.time() + NANOSECOND), callback, *args, context=context)

    def wake(self) -> None:
        """The trial's own loop never sleeps, so it needs no waking."""

    def _write_to_self(self) -> None:
        self.wake()
