"""What the user's code is handed."""

import asyncio
import contextvars
import json
from collections.abc import Callable, Coroutine, Generator, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cached_property
from time import time
from typing import Any, Self

from .._native import CodeTrial
from ..errors import CodeError
from .state import Answer, Request, World, fulfil


@dataclass(frozen=True)
class Call:
    """One of the workload's calls."""

    number: int
    """Counted from 0. With the same seed and trial, it is the same call in every row."""
    cost: Mapping[str, int]
    """In each unit but `requests`. Each of its requests is charged this, whatever its body holds."""
    class_name: str | None
    is_write: bool


CALL: contextvars.ContextVar[Call] = contextvars.ContextVar("call")


class Reply(Coroutine[Any, Any, "Reply"]):
    """The answer to `Client.send`. In `async def` code, await it first."""

    def __init__(
        self, answer: "asyncio.Future[Answer]", timeout: float | None, hang_up: Callable[[], None]
    ) -> None:
        self._future = answer
        self._timeout = timeout
        self._hang_up = hang_up

    def __await__(self) -> Generator[Any, None, Self]:
        return self._arrived().__await__()

    # `asyncio.create_task` takes only what has a coroutine's methods.

    @cached_property
    def _coroutine(self) -> Coroutine[Any, Any, Self]:
        return self._arrived()

    def send(self, value: Any) -> Any:
        return self._coroutine.send(value)

    def throw(self, *error: Any) -> Any:
        self._hang_up()
        return self._coroutine.throw(*error)

    def close(self) -> None:
        self._coroutine.close()

    async def _arrived(self) -> Self:
        try:
            async with asyncio.timeout(self._timeout):
                await self._future
        finally:
            self._hang_up()
        if error := self._answer.connection_error():
            raise error
        return self

    @property
    def _answer(self) -> Answer:
        if not self._future.done():
            raise CodeError("in `async def` code, write `await client.send()`")
        return self._future.result()

    @property
    def status(self) -> int:
        return self._answer.status

    @property
    def ok(self) -> bool:
        return self.status < 400

    @property
    def headers(self) -> dict[str, str]:
        """By their names in lower case."""
        return dict(self._answer.headers)

    @property
    def retry_after(self) -> float | None:
        """The seconds that `retry-after-ms` or `Retry-After` names, if either is there."""
        if milliseconds := self.headers.get("retry-after-ms"):
            return float(milliseconds) / 1000
        text = self.headers.get("retry-after")
        if text and text[0].isalpha():
            return max(0.0, parsedate_to_datetime(text).timestamp() - time())
        return float(text) if text else None

    def json(self) -> Any:
        return json.loads(self._answer.body)

    def raise_for_status(self) -> Self:
        if not self.ok:
            raise ConnectionError(f"the server answered {self.status}")
        return self


class Client:
    """One simulated process. All its calls share what your function makes for it."""

    def __init__(self, world: World, number: int, key: int, keys: int, urls: dict[str, str]) -> None:
        self._world = world
        self._urls = urls
        self._keys = keys
        self.number = number
        """Counted from 0."""
        self.url = urls["server"]
        """The base URL of the scenario's server."""
        self.key = CodeTrial.api_key(key)
        """Its own API key. A request that has none of `keys` in any header uses this one."""

    @property
    def keys(self) -> list[str]:
        """All the workload's API keys."""
        return [CodeTrial.api_key(key) for key in range(self._keys)]

    @property
    def call(self) -> Call:
        """The call that is being made."""
        call = CALL.get(None)
        if call is None:
            self._world.fail("`client.call` is there only inside the function that makes a call")
        return call

    def url_of(self, service: str) -> str:
        """The base URL of a `[service.NAME]` that no other depends on, to fall back to."""
        if service not in self._urls:
            self._world.fail(f"there is no service `{service}` to call, only {', '.join(self._urls)}")
        return self._urls[service]

    def send(self, service: str = "server", *, timeout: float | None = None, key: str | None = None) -> Reply:
        """Makes one attempt, with no HTTP library. It raises `TimeoutError` after `timeout` seconds."""
        world = self._world
        self.url_of(service)
        answer: asyncio.Future[Answer] = world.loop.create_future()
        request = Request(list(self._urls).index(service), "GET", "/", [("authorization", key or "")], b"")
        ticket = world.network.send(request, lambda own: fulfil(answer, own))
        if world.can_block() and not world.wait(answer, timeout, "client.send()"):
            world.network.hang_up(ticket)
            raise TimeoutError("timed out")
        if world.can_block() and (error := answer.result().connection_error()):
            raise error
        return Reply(answer, timeout, lambda: world.network.hang_up(ticket))


Factory = Callable[[Client], Callable[[], object]]
"""Takes a client, and returns the `def` or `async def` that makes one of its calls."""
