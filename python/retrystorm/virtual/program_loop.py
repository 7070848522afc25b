"""The event loops that a whole program makes. Where a real one would sleep, these let the trial's other greenlets run."""

import asyncio
import selectors
from typing import Any, cast

from .loop import NANOSECOND, Loop, Selector
from .patches import Patches
from .sockets import CONNECTIONS
from .state import World, fulfil

# A loop that always has work lets other threads run after this many turns.
TURNS_PER_SLICE = 100


class ProgramSelector(Selector):
    def __init__(self, world: World) -> None:
        super().__init__(self._sleep)
        self._world = world
        self._turns = 0
        self.readable = cast(Loop, world.loop).selector.readable
        # The loop's own wake-up socket, which is never written to.
        self.ignored: set[int] = set()
        self.sleeping: asyncio.Future[None] | None = None
        self._real_files: set[int] = set()

    def register(self, fileobj: Any, events: int, data: Any = None) -> selectors.SelectorKey:
        key = super().register(fileobj, events, data)
        if key.fd not in CONNECTIONS:
            self._real_files.add(key.fd)
        return key

    def unregister(self, fileobj: Any) -> selectors.SelectorKey:
        key = super().unregister(fileobj)
        self._real_files.discard(key.fd)
        return key

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        real = self._real_files - self.ignored
        if not real:
            return super().select(timeout)
        # Such as a child process's pipes. Real work takes no simulated time, so the clock waits for it.
        ready = super().select(0)
        with selectors.PollSelector() as poller:
            for number in real:
                key = self.get_key(number)
                poller.register(key.fileobj, key.events, key.data)
            return ready + poller.select(0 if ready or timeout == 0 else None)

    def _sleep(self, nanoseconds: int | None) -> None:
        self._turns += 1
        if nanoseconds == 0 and self._turns % TURNS_PER_SLICE:
            return
        self.sleeping = self._world.loop.create_future()
        if nanoseconds == 0:
            fulfil(self.sleeping)
        timeout = None if nanoseconds is None else nanoseconds * NANOSECOND
        self._world.wait(self.sleeping, timeout, "an event loop")
        self.sleeping = None


def install(patches: Patches, world: World) -> None:
    class ProgramLoop(Loop):
        def __init__(self, selector: object = None) -> None:
            self._own_selector = ProgramSelector(world)
            super().__init__(self._own_selector, lambda: world.nanoseconds)
            self._own_selector.ignored.update(key.fd for key in self._own_selector.get_map().values())

        def wake(self) -> None:
            if self._own_selector.sleeping:
                fulfil(self._own_selector.sleeping)

        def call_soon(self, *arguments: Any, **keywords: Any) -> asyncio.Handle:  # type: ignore[override]
            # An answer completes a future of this loop while it sleeps.
            self.wake()
            return super().call_soon(*arguments, **keywords)

        def _make_ssl_transport(
            self, sock: Any, protocol: Any, _context: object, waiter: Any = None, **_: object
        ) -> Any:
            """The simulated server answers in plain HTTP."""
            return cast(Any, self)._make_socket_transport(sock, protocol, waiter)

    for name in ("SelectorEventLoop", "EventLoop"):
        if hasattr(asyncio, name):
            patches.set(asyncio, name, ProgramLoop)
    patches.set(vars(asyncio.unix_events)["_UnixDefaultEventLoopPolicy"], "_loop_factory", ProgramLoop)
