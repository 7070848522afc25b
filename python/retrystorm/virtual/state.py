"""Which trial this thread is in, and how blocking code waits there."""

import asyncio
import contextvars
import errno
import traceback
from _thread import get_ident
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol

from greenlet import getcurrent, greenlet

from .stacks import where

# As in the library's `HttpAnswer`.
CONNECT_FAILED = 600
RESET = 601


class Stop(BaseException):
    """Unwinds the user's code, past any `except Exception`."""


@dataclass
class Answer:
    status: int
    headers: list[tuple[str, str]]
    body: bytes
    # The bytes of a stream that are still to come. They come in a second answer, which has no headers.
    more: int = 0

    def connection_error(self) -> ConnectionError | None:
        """What a socket raises, if the server's replica was down and there is no HTTP answer."""
        if self.status == CONNECT_FAILED:
            return ConnectionRefusedError(errno.ECONNREFUSED, "Connection refused")
        if self.status == RESET:
            return ConnectionResetError(errno.ECONNRESET, "Connection reset by peer")
        return None


@dataclass
class Request:
    provider: int
    method: str
    path: str
    headers: list[tuple[str, str]]
    body: bytes


class Network(Protocol):
    def provider_at(self, host: str, port: int | None) -> int: ...
    def send(self, request: Request, on_answer: Callable[[Answer], object]) -> int: ...
    def hang_up(self, ticket: int) -> None: ...


@dataclass
class World:
    """All of a running trial that the stand-ins need."""

    loop: asyncio.AbstractEventLoop
    network: Network
    nanoseconds: int = 0
    failure: str | None = None
    is_closing: bool = False
    hub: greenlet = field(default_factory=getcurrent)
    # In the order in which they started.
    greenlets: dict[greenlet, None] = field(default_factory=dict)

    def fail(self, message: str) -> NoReturn:
        """Ends the trial with an error, even if the code swallows what this raises."""
        if self.failure is None and not self.is_closing:
            self.failure = f"{message}\n\n{where(traceback.extract_stack())}"
        raise Stop

    def can_block(self) -> bool:
        return getcurrent() in self.greenlets

    def spawn(self, work: Callable[[], object], context: contextvars.Context | None = None) -> greenlet:
        """Soon starts `work`, which may block, and must catch what it raises."""

        def run() -> None:
            try:
                if self.failure is None:
                    work()
            except Stop:
                pass
            finally:
                self.greenlets.pop(worker, None)

        worker = greenlet(run, self.hub)
        worker.gr_context = context or contextvars.copy_context()
        self.greenlets[worker] = None
        self.loop.call_soon(worker.switch)
        return worker

    def wait(self, future: "asyncio.Future[Any]", timeout: float | None, what: str) -> bool:
        """Blocks until `future` is done, or for `timeout`. Returns whether it is done."""
        if self.is_closing:
            raise Stop
        if not self.can_block():
            self.fail(
                f"{what} blocks, and was called inside `async def` code or while the client was being made. "
                "That would hold up every call of the process, and is not simulated"
            )
        waiter = getcurrent()
        timer = None if timeout is None else self.loop.call_later(timeout, future.cancel)
        future.add_done_callback(lambda _: waiter.switch())
        self.hub.switch()
        if self.failure is not None:
            raise Stop
        if timer:
            timer.cancel()
        return not future.cancelled()

    def sleep(self, seconds: float) -> None:
        self.wait(self.loop.create_future(), seconds, "time.sleep()")


# By thread.
WORLDS: dict[int, World] = {}


def current() -> World | None:
    """`None` outside a trial, and on every other thread."""
    return WORLDS.get(get_ident())


def fulfil(future: "asyncio.Future[Any]", value: object = None) -> None:
    """Unless its wait has timed out at this same instant."""
    if not future.done():
        future.set_result(value)
