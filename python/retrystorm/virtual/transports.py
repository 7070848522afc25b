"""httpx and httpx2 skip the sockets, since their connection pools would take most of a trial's time.

What the pool does to timing stays: its bound on connections, and the pool and read timeouts.
"""

import asyncio
import threading
from importlib import import_module
from importlib.util import find_spec
from typing import Any
from weakref import WeakKeyDictionary

from .patches import Patches
from .sockets import with_framing
from .state import Answer, Request, World, current, fulfil


def install(patches: Patches) -> None:
    for name in ("httpx", "httpx2"):
        if find_spec(name):
            _install_in(import_module(name), patches)


def _install_in(httpx: Any, patches: Patches) -> None:
    real_blocking = httpx.HTTPTransport.handle_request
    real_async = httpx.AsyncHTTPTransport.handle_async_request
    # For each transport: the trial that it was last used in, and its free connections there.
    pools: WeakKeyDictionary[Any, tuple[World, Any]] = WeakKeyDictionary()

    def connections_of(transport: Any, world: World, semaphore: Any) -> Any:
        if transport not in pools or pools[transport][0] is not world:
            pools[transport] = (world, semaphore(transport._pool._max_connections))
        return pools[transport][1]

    def send(world: World, request: Any, body: bytes) -> "tuple[int, asyncio.Future[Answer]]":
        url = request.url
        provider = world.network.provider_at(url.host, url.port or (443 if url.scheme == "https" else 80))
        credentials = b" ".join(value for _, value in request.headers.raw)
        answer: asyncio.Future[Answer] = world.loop.create_future()
        sent = Request(provider, request.method, url.raw_path.decode(), credentials, body)
        return world.network.send(sent, lambda own: fulfil(answer, own)), answer

    def response(answer: Answer) -> Any:
        if error := answer.connection_error():
            kind = httpx.ConnectError if isinstance(error, ConnectionRefusedError) else httpx.ReadError
            raise kind(str(error)) from error
        return httpx.Response(
            answer.status, headers=with_framing(answer), stream=httpx.ByteStream(answer.body)
        )

    def handle_request(transport: Any, request: Any) -> Any:
        world = current()
        if world is None:
            return real_blocking(transport, request)
        timeouts = request.extensions.get("timeout", {})
        connections = connections_of(transport, world, threading.Semaphore)
        if not connections.acquire(timeout=timeouts.get("pool")):
            raise httpx.PoolTimeout("timed out")
        try:
            ticket, answer = send(world, request, request.read())
            if world.wait(answer, timeouts.get("read"), "a blocking HTTP request"):
                return response(answer.result())
            world.network.hang_up(ticket)
            raise httpx.ReadTimeout("timed out")
        finally:
            connections.release()

    async def handle_async_request(transport: Any, request: Any) -> Any:
        world = current()
        if world is None:
            return await real_async(transport, request)
        timeouts = request.extensions.get("timeout", {})
        body = await request.aread()
        connections = connections_of(transport, world, asyncio.Semaphore)
        try:
            async with asyncio.timeout(timeouts.get("pool") if connections.locked() else None):
                await connections.acquire()
        except TimeoutError:
            raise httpx.PoolTimeout("timed out") from None
        ticket = 0
        try:
            ticket, answer = send(world, request, body)
            async with asyncio.timeout(timeouts.get("read")):
                return response(await answer)
        except TimeoutError:
            raise httpx.ReadTimeout("timed out") from None
        finally:
            world.network.hang_up(ticket)
            connections.release()

    patches.set(httpx.HTTPTransport, "handle_request", handle_request)
    patches.set(httpx.AsyncHTTPTransport, "handle_async_request", handle_async_request)
