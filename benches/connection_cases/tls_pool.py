"""aiohttp's pool over TLS, against a server that stalls once and whose handshakes take a worker."""

import asyncio
import heapq
import multiprocessing
import random
import select
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from servers import HOST, find

from .common import Comparison, Figures, TimerWatch, figures_of, open_loop, poisson_starts, simulate_open_loop

RATE = 70
WORKERS = 4
SERVICE = 0.02
TIMEOUT = 0.5
STALL = 2
# aiohttp's default `keepalive_timeout`.
IDLE = 15
KEY = "key.pem"
CERTIFICATE = "certificate.pem"


def make_certificate(folder: Path) -> None:
    command = [find("openssl"), "req", "-x509", "-nodes", "-days", "1", "-subj", "/CN=throwaway"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
    command += ["-addext", f"subjectAltName=IP:{HOST}", "-keyout", KEY, "-out", CERTIFICATE]
    subprocess.run(command, cwd=folder, capture_output=True, check=True)


def has_left(connection: socket.socket) -> bool:
    poll = select.poll()
    poll.register(connection, select.POLLRDHUP)
    return bool(poll.poll(0))


class Server:
    """Handshakes and requests share one line, and are worked on even if their client has left."""

    def __init__(self, folder: Path, handshake: float, stall_from: float) -> None:
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(folder / CERTIFICATE, folder / KEY)
        self._handshake = handshake
        self._stall_from = stall_from
        self._free_at = [0.0] * WORKERS
        self._chance = random.Random(2)
        self._booking = threading.Lock()
        self._lateness = [0.0]

    def run(self, listener: socket.socket, until: float) -> tuple[int, float]:
        """How many connections it accepted, and how late its timers ran."""
        opened = 0
        while select.select([listener], [], [], max(0, until - time.monotonic()))[0]:
            connection, _ = listener.accept()
            opened += 1
            threading.Thread(target=self._serve, args=[connection], daemon=True).start()
        return opened, max(self._lateness)

    def _work(self, seconds: float) -> None:
        """Books the first worker to come free. A late timer delays this answer, but not the line."""
        with self._booking:
            arrival = time.monotonic()
            if arrival >= self._stall_from:
                arrival = max(arrival, self._stall_from + STALL)
            end = max(arrival, self._free_at[0]) + seconds
            heapq.heapreplace(self._free_at, end)
        time.sleep(max(0, end - time.monotonic()))
        self._lateness.append(time.monotonic() - end)

    def _serve(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._work(self._handshake)
            # The worker's time is spent. Real TLS with no one would only add processor time to it.
            if has_left(connection):
                return
            with self._tls.wrap_socket(connection, server_side=True) as tls, tls.makefile("rb") as lines:
                for line in lines:
                    if line == b"\r\n":
                        self._work(self._chance.expovariate(1 / SERVICE))
                        tls.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")


@dataclass
class TlsPool:
    size: int
    handshake: float
    stall_from: float
    seconds: float

    @property
    def name(self) -> str:
        return f"aiohttp, pool of {self.size}, handshake of {self.handshake * 1000:.0f} ms"

    def compare(self) -> Comparison:
        starts = poisson_starts(RATE, self.seconds)
        real, lateness = self._measure(starts)
        return Comparison(real, simulate_open_loop(self._scenario(), starts), lateness)

    def _scenario(self) -> str:
        return f"""
            [server]
            workers = {WORKERS}
            service = {{ exponential = "{SERVICE}s" }}
            connections = {{ handshake = "{self.handshake}s" }}
            fault.stall = {{ kind = "pause", from = "{self.stall_from}s", to = "{self.stall_from + STALL}s" }}

            [policy.client]
            attempts = 1
            timeout = "{TIMEOUT}s"
            pool = {{ size = {self.size}, idle = "{IDLE}s" }}
        """

    def _measure(self, starts: list[float]) -> tuple[Figures, float]:
        """The server has a process of its own, so that its TLS does not hold up the client's timers."""
        with (
            tempfile.TemporaryDirectory() as name,
            socket.create_server((HOST, 0), backlog=1024) as listener,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ):
            folder = Path(name)
            make_certificate(folder)
            # Waits for the process to start. Both processes keep time by this clock.
            origin = process.submit(time.monotonic).result() + 0.2
            serving = process.submit(self._serve, listener, folder, origin)
            url = f"https://{HOST}:{listener.getsockname()[1]}/"
            outcomes, client_lateness = asyncio.run(self._call(url, folder, starts, origin))
            opened, server_lateness = serving.result()
        return figures_of(starts, outcomes, opened), max(client_lateness, server_lateness)

    def _serve(self, listener: socket.socket, folder: Path, origin: float) -> tuple[int, float]:
        server = Server(folder, self.handshake, origin + self.stall_from)
        return server.run(listener, until=origin + self.seconds + TIMEOUT)

    async def _call(
        self, url: str, folder: Path, starts: list[float], origin: float
    ) -> tuple[list[bool], float]:
        tls = ssl.create_default_context(cafile=folder / CERTIFICATE)
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=self.size, ssl=tls),
            timeout=aiohttp.ClientTimeout(total=TIMEOUT),
            headers={"authorization": "Bearer dummy"},
        )

        async def call() -> bool:
            with suppress(TimeoutError, aiohttp.ClientConnectionError):
                async with session.get(url) as answer:
                    return answer.status == 200
            return False

        async with session:
            with TimerWatch() as timers:
                return await open_loop(call, starts, origin), timers.worst
