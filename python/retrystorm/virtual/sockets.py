"""Sockets that speak HTTP/1.1 with the simulated servers, and reach nothing else."""

import asyncio
import os
import re
import socket
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from http.client import responses
from typing import Any, cast

from .loop import Loop
from .patches import Patches
from .state import Answer, Request, World, current, fulfil

END_OF_HEAD = b"\r\n\r\n"
# A request line, or as much of one as has been sent.
START_OF_HTTP = re.compile(rb"(?!CONNECT)[A-Z]+(\Z| \S*(\Z| HTTP/1))")


@dataclass
class Connection:
    """It carries one request. The answer closes it, so that no library asks the system whether it is still open."""

    world: World
    provider: int
    address: tuple[str, int]
    sent: bytes = b""
    ticket: int | None = None
    unread: bytes = b""
    has_head: bool = False
    # Whether all of the answer has come.
    is_answered: bool = False
    # The event loop that sent the request, if any did.
    loop: asyncio.AbstractEventLoop | None = None
    error: ConnectionError | None = None
    on_readable: Callable[[], object] | None = None


CONNECTIONS: dict[int, Connection] = {}


class VirtualSocket(socket.socket):
    """A real socket becomes one of these as it connects. It keeps its file number, and never uses it."""

    __slots__ = ()

    def send(self, data: Any, flags: int = 0) -> int:
        connection = self._connection()
        connection.sent += bytes(data)
        request = None if connection.ticket else _whole_request(connection.sent, connection.provider)
        if request:
            connection.loop = asyncio._get_running_loop()
            connection.ticket = connection.world.network.send(
                request, lambda answer: self._on_answer(answer, request)
            )
        elif connection.sent.endswith(END_OF_HEAD) and b"100-continue" in connection.sent.lower():
            connection.unread = b"HTTP/1.1 100 Continue" + END_OF_HEAD
        return len(bytes(data))

    def sendall(self, data: Any, flags: int = 0) -> None:
        self.send(data)

    def sendmsg(self, buffers: Iterable[Any], *_: Any) -> int:
        return self.send(b"".join(buffers))

    def recv(self, size: int, flags: int = 0) -> bytes:
        connection = self._connection()
        if not connection.unread and not connection.is_answered:
            if self.gettimeout() == 0:
                raise BlockingIOError
            readable = connection.world.loop.create_future()
            connection.on_readable = lambda: fulfil(readable)
            if not connection.world.wait(readable, self.gettimeout(), "a blocking HTTP request"):
                raise TimeoutError("timed out")
        if connection.error:
            raise connection.error
        data, connection.unread = connection.unread[:size], connection.unread[size:]
        if not connection.unread and not connection.is_answered:
            cast(Loop, connection.world.loop).selector.readable.pop(self.fileno(), None)
        return data

    def recv_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> int:
        data = self.recv(nbytes or len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def getpeername(self) -> tuple[str, int]:
        return self._connection().address

    def shutdown(self, how: int) -> None:
        pass

    def _real_close(self) -> None:
        if connection := CONNECTIONS.pop(self.fileno(), None):
            cast(Loop, connection.world.loop).selector.readable.pop(self.fileno(), None)
            if connection.ticket and not connection.is_answered:
                connection.world.network.hang_up(connection.ticket)
        vars(socket.socket)["_real_close"](self)

    def _connection(self) -> Connection:
        if self.fileno() not in CONNECTIONS:
            raise ConnectionResetError("the trial that it was made in is over")
        return CONNECTIONS[self.fileno()]

    def _on_answer(self, answer: Answer, request: Request) -> None:
        connection = self._connection()
        connection.error = answer.connection_error()
        connection.is_answered = not answer.more
        if not connection.has_head:
            connection.has_head = True
            lines = [f"HTTP/1.1 {answer.status} {responses.get(answer.status, 'Error')}"]
            lines += [f"{name}: {value}" for name, value in with_length(answer)]
            connection.unread = "\r\n".join([*lines, "connection: close"]).encode() + END_OF_HEAD
        if request.method != "HEAD":
            connection.unread += answer.body
        cast(Loop, connection.world.loop).selector.readable[self.fileno()] = None
        if connection.on_readable:
            connection.on_readable()
        if isinstance(connection.loop, Loop):
            connection.loop.wake()


def with_length(answer: Answer) -> list[tuple[str, str]]:
    return [*answer.headers, ("content-length", str(len(answer.body) + answer.more))]


def _whole_request(sent: bytes, provider: int) -> Request | None:
    """`None` while more of it is to come."""
    world = current()
    if world and sent and not START_OF_HTTP.match(sent):
        world.fail("the code speaks something other than plain HTTP/1.1, which cannot be simulated")
    head, is_whole, body = sent.partition(END_OF_HEAD)
    if not is_whole:
        return None
    length = re.search(rb"(?im)^content-length:\s*(\d+)", head)
    if length and len(body) < int(length[1]):
        return None
    if re.search(rb"(?im)^transfer-encoding:\s*chunked", head):
        joined = _joined_chunks(body)
        if joined is None:
            return None
        body = joined
    first_line, *lines = head.decode("latin-1").split("\r\n")
    method, path, _ = first_line.split(" ", 2)
    headers = [(name, value.strip()) for name, _, value in (line.partition(":") for line in lines)]
    return Request(provider, method, path, headers, body)


def _joined_chunks(rest: bytes) -> bytes | None:
    body = b""
    while size_line := re.match(rb"([0-9a-fA-F]+)[^\r]*\r\n", rest):
        size = int(size_line[1], 16)
        chunk, rest = rest[size_line.end() :][:size], rest[size_line.end() + size :]
        if not rest.startswith(b"\r\n"):
            return None
        if size == 0:
            return body
        body, rest = body + chunk, rest[2:]
    return None


def install(patches: Patches) -> None:
    real_connect, real_connect_ex, real_sendto = (
        socket.socket.connect,
        socket.socket.connect_ex,
        socket.socket.sendto,
    )

    def connect(own: socket.socket, address: Any) -> None:
        world = current()
        if world is None:
            return real_connect(own, address)
        host, port = address[:2] if isinstance(address, tuple) else (address, None)
        provider = world.network.provider_at(str(host), port)
        if type(own) is not socket.socket:
            world.fail(f"a {type(own).__name__} cannot be simulated; use `client.url` as it is, with no TLS")
        CONNECTIONS[own.fileno()] = Connection(world, provider, (host, port))
        own.__class__ = VirtualSocket

    def connect_ex(own: socket.socket, address: Any) -> int:
        if current() is None:
            return real_connect_ex(own, address)
        connect(own, address)
        return 0

    def sendto(own: socket.socket, *arguments: Any) -> int:
        if world := current():
            world.fail(
                f"the code tried to send a datagram to {arguments[-1]}; it never reaches a real network"
            )
        return real_sendto(own, *arguments)

    for method in (connect, connect_ex, sendto):
        patches.set(socket.socket, method.__name__, method)
    for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex"):
        patches.set(socket, name, _only_for_providers(getattr(socket, name)))
    patches.callback(CONNECTIONS.clear)


def _only_for_providers(look_up: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(host: Any, *arguments: Any, **keywords: Any) -> Any:
        if world := current():
            port = arguments[0] if arguments else keywords.get("port")
            world.network.provider_at(os.fsdecode(host or ""), port)
        return look_up(host, *arguments, **keywords)

    return guarded
