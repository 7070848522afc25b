"""httpx and httpx2 skip the sockets, since their connection pools would take most of a trial's time.

What the pool does to timing stays: its bound on connections, its retries of a connect, and the pool and read timeouts.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from .patches import Patches
from .sockets import with_length
from .state import Answer, Request, World, current, fulfil


def install(patches: Patches) -> None:
    for name in ("httpx", "httpx2"):
        patches.when_imported(name, lambda httpx: _install_in(httpx, patches))


class Exchange:
    """One request, which holds one of the pool's connections until it is closed."""

    def __init__(
        self,
        httpx: Any,
        world: World,
        loop: asyncio.AbstractEventLoop,
        request: Any,
        release: Callable[[], None],
    ) -> None:
        self._httpx = httpx
        self._world = world
        self._request = request
        self._release: Callable[[], None] | None = release
        self._ticket = 0
        self._timeout: float | None = request.extensions.get("timeout", {}).get("read")
        # The answer, and for a stream the rest of it.
        self.parts: list[asyncio.Future[Answer]] = [loop.create_future(), loop.create_future()]

    def send(self, body: bytes) -> None:
        url, network = self._request.url, self._world.network
        provider = network.provider_at(url.host, url.port or (443 if url.scheme == "https" else 80))
        headers = self._request.headers.multi_items()
        parts = iter(self.parts)
        request = Request(provider, self._request.method, url.raw_path.decode(), headers, body)
        self._ticket = network.send(request, lambda answer: fulfil(next(parts), answer))

    def wait_blocking(self, part: "asyncio.Future[Answer]") -> Answer:
        if not part.done() and not self._world.wait(part, self._timeout, "a blocking HTTP request"):
            raise self._httpx.ReadTimeout("timed out")
        return self._checked(part.result())

    async def wait_async(self, part: "asyncio.Future[Answer]") -> Answer:
        try:
            async with asyncio.timeout(self._timeout):
                return self._checked(await part)
        except TimeoutError:
            raise self._httpx.ReadTimeout("timed out") from None

    def close(self) -> None:
        if self._release:
            self._world.network.hang_up(self._ticket)
            self._release()
            self._release = None

    def _checked(self, answer: Answer) -> Answer:
        if error := answer.connection_error():
            is_refused = isinstance(error, ConnectionRefusedError)
            raise (self._httpx.ConnectError if is_refused else self._httpx.ReadError)(str(error)) from error
        return answer


def _waits_between_connects(transport: Any) -> list[float]:
    """As httpcore does for a transport's `retries`: 0 s, 0.5 s, 1 s, 2 s and so on."""
    return [0.5 * 2 ** (retry - 1) if retry else 0 for retry in range(transport._pool._retries)]


def _install_in(httpx: Any, patches: Patches) -> None:
    real_blocking = httpx.HTTPTransport.handle_request
    real_async = httpx.AsyncHTTPTransport.handle_async_request
    # For each transport: the trial or the event loop that it was last used in, and its free connections there.
    pools: WeakKeyDictionary[Any, tuple[object, Any]] = WeakKeyDictionary()

    def connections_of(transport: Any, user: object, semaphore: Any) -> Any:
        if transport not in pools or pools[transport][0] is not user:
            pools[transport] = (user, semaphore(transport._pool._max_connections))
        return pools[transport][1]

    class Stream(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, exchange: Exchange, first: Answer) -> None:
            self._exchange = exchange
            self._first = first

        def __iter__(self) -> Iterator[bytes]:
            yield self._first.body
            if self._first.more:
                yield self._exchange.wait_blocking(self._exchange.parts[1]).body

        async def __aiter__(self) -> AsyncIterator[bytes]:
            yield self._first.body
            if self._first.more:
                yield (await self._exchange.wait_async(self._exchange.parts[1])).body

        def close(self) -> None:
            self._exchange.close()

        async def aclose(self) -> None:
            self.close()

    def response(exchange: Exchange, answer: Answer) -> Any:
        if not answer.more:
            exchange.close()
        return httpx.Response(answer.status, headers=with_length(answer), stream=Stream(exchange, answer))

    def send_blocking(world: World, transport: Any, request: Any) -> Any:
        timeouts = request.extensions.get("timeout", {})
        connections = connections_of(transport, world, threading.Semaphore)
        if not connections.acquire(timeout=timeouts.get("pool")):
            raise httpx.PoolTimeout("timed out")
        exchange = Exchange(httpx, world, world.loop, request, connections.release)
        try:
            exchange.send(request.read())
            return response(exchange, exchange.wait_blocking(exchange.parts[0]))
        except BaseException:
            exchange.close()
            raise

    async def send_async(world: World, transport: Any, request: Any) -> Any:
        timeouts = request.extensions.get("timeout", {})
        body = await request.aread()
        connections = connections_of(transport, asyncio.get_running_loop(), asyncio.Semaphore)
        try:
            async with asyncio.timeout(timeouts.get("pool") if connections.locked() else None):
                await connections.acquire()
        except TimeoutError:
            raise httpx.PoolTimeout("timed out") from None
        exchange = Exchange(httpx, world, asyncio.get_running_loop(), request, connections.release)
        try:
            exchange.send(body)
            return response(exchange, await exchange.wait_async(exchange.parts[0]))
        except BaseException:
            exchange.close()
            raise

    def handle_request(transport: Any, request: Any) -> Any:
        world = current()
        if world is None:
            return real_blocking(transport, request)
        for wait in _waits_between_connects(transport):
            with suppress(httpx.ConnectError):
                return send_blocking(world, transport, request)
            world.sleep(wait)
        return send_blocking(world, transport, request)

    async def handle_async_request(transport: Any, request: Any) -> Any:
        world = current()
        if world is None:
            return await real_async(transport, request)
        for wait in _waits_between_connects(transport):
            with suppress(httpx.ConnectError):
                return await send_async(world, transport, request)
            await asyncio.sleep(wait)
        return await send_async(world, transport, request)

    patches.set(httpx.HTTPTransport, "handle_request", handle_request)
    patches.set(httpx.AsyncHTTPTransport, "handle_async_request", handle_async_request)
