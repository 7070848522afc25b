"""A herd of clients against the kernel's own listen backlog, with one worker that accepts them."""

import asyncio
import json
import socket
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from servers import HOST

from .common import Comparison, Figures, TimerWatch, now, simulate, sleep_until

CLIENTS = 300
LISTEN = 50
# Linux holds one more than `listen` asks for.
HELD = LISTEN + 1
WORK = 0.005


def retransmit_times() -> list[int]:
    """When this kernel sends a SYN again. Since Linux 6.5, the first few waits do not double."""
    setting = Path("/proc/sys/net/ipv4/tcp_syn_linear_timeouts")
    linear = int(setting.read_text()) if setting.exists() else 0
    return [*range(1, linear + 1), *(linear + 2**n - 1 for n in range(1, 7))]


class Server:
    """It takes a connection from the kernel only when it has finished with the last."""

    def __init__(self) -> None:
        self.opened = 0

    async def run(self, listener: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        free_at = now()
        while True:
            try:
                connection, _ = listener.accept()
            except BlockingIOError:
                connection, _ = await loop.sock_accept(listener)
                free_at = now()
            self.opened += 1
            # Counted from the planned end of the last one, so that late timers do not add up.
            free_at += WORK
            with connection, suppress(OSError):
                connection.setblocking(False)
                await sleep_until(free_at)
                await loop.sock_sendall(connection, await loop.sock_recv(connection, 1))


@dataclass
class Backlog:
    timeout: float

    @property
    def name(self) -> str:
        return f"`listen({LISTEN})`, {CLIENTS} clients that wait {self.timeout:g} s"

    def compare(self) -> Comparison:
        real, lateness = asyncio.run(self._measure())
        return Comparison(real, self._simulate(), lateness)

    def _simulate(self) -> Figures:
        retransmit = json.dumps([f"{at}s" for at in retransmit_times()])
        metrics = simulate(f"""
            workload = {{ kind = "herd", clients = {CLIENTS} }}
            policy.client = {{ attempts = 1, timeout = "{self.timeout}s" }}

            [server]
            workers = 1
            connections = {{ handshake = "{WORK}s", backlog = {HELD}, retransmit = {retransmit} }}
        """)["metrics"]
        success = metrics["success_rate"]["mean"]
        last_served = metrics["completion_s"]["mean"] if success == 1 else None
        return Figures(success == 1, success, metrics["connections_opened"]["mean"], last_served)

    async def _measure(self) -> tuple[Figures, float]:
        loop = asyncio.get_running_loop()
        served: list[float] = []

        async def call(address: tuple[str, int], origin: float) -> None:
            with socket.socket() as connection, suppress(OSError):
                connection.setblocking(False)
                async with asyncio.timeout_at(origin + self.timeout):
                    await loop.sock_connect(connection, address)
                    # The client speaks first, as in TLS. If it did not, a dropped ACK could leave it waiting.
                    await loop.sock_sendall(connection, b"?")
                    if await loop.sock_recv(connection, 1):
                        served.append(now() - origin)

        with socket.create_server((HOST, 0), backlog=LISTEN) as listener, TimerWatch() as timers:
            listener.setblocking(False)
            server = Server()
            serving = asyncio.create_task(server.run(listener))
            origin = now()
            await asyncio.gather(*(call(listener.getsockname(), origin) for _ in range(CLIENTS)))
            serving.cancel()
            with suppress(asyncio.CancelledError):
                await serving
        # A herd has no last quarter: it has recovered when every client is served.
        recovers = len(served) == CLIENTS
        last_served = max(served) if recovers else None
        return Figures(recovers, len(served) / CLIENTS, server.opened, last_served), timers.worst
