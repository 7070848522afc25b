"""psycopg_pool in front of a throw-away Postgres cluster, through a restart."""

import asyncio
import logging
import os
import pwd
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg_pool import AsyncConnectionPool
from servers import HOST, find, free_port

from .common import (
    Comparison,
    TimerWatch,
    figures_of,
    now,
    open_loop,
    poisson_starts,
    simulate_open_loop,
    sleep_until,
)

RATE = 50
QUERY = 0.02
POOL = 10
MAX_WAIT = 0.5
USER = "bench"

# What Postgres writes in its log.
STOPPING = "received fast shutdown request"
READY = "database system is ready to accept connections"
OPENED = "connection authorized"


def program(name: str) -> str:
    """Debian keeps the server's programs off the PATH, in a folder for each version."""
    found = Path("/usr/lib/postgresql").glob(f"*/bin/{name}")
    newest = max(found, key=lambda path: float(path.parent.parent.name), default=None)
    return str(newest) if newest else find(name)


class Cluster:
    """It listens only on loopback, and has a password of its own."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._log = folder / "log"
        self._port = free_port()
        self._password = secrets.token_hex()
        self._process: subprocess.Popen[bytes] | None = None
        # Postgres refuses to run as root.
        self._owner = pwd.getpwnam("nobody") if os.geteuid() == 0 else None

    @property
    def conninfo(self) -> str:
        address = make_conninfo(host=HOST, hostaddr=HOST, port=self._port, dbname="postgres")
        return make_conninfo(
            address, user=USER, password=self._password, sslmode="disable", gssencmode="disable"
        )

    def create(self) -> None:
        password = self._folder / "password"
        password.write_text(self._password)
        if self._owner:
            for path in [self._folder, password]:
                shutil.chown(path, self._owner.pw_uid, self._owner.pw_gid)
        options = [f"--username={USER}", "--pwfile=password", "--auth=scram-sha-256"]
        if self._spawn("initdb", *options, "--no-sync", "--no-locale").wait() != 0:
            sys.exit(f"initdb failed:\n{self._log.read_text()}")

    def start(self) -> None:
        settings = {
            "listen_addresses": HOST,
            "port": self._port,
            "unix_socket_directories": "",
            "fsync": "off",
            "log_connections": "on",
            "log_line_prefix": "%n ",
        }
        earlier = len(self.times_of(READY))
        self._process = self._spawn("postgres", *(f"--{key}={value}" for key, value in settings.items()))
        deadline = time.monotonic() + 60
        while len(self.times_of(READY)) == earlier:
            if self._process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"postgres did not start:\n{self._log.read_text()}")
            time.sleep(0.02)

    def stop(self) -> None:
        """A fast shutdown, as `pg_ctl restart` makes: it breaks every connection."""
        if self._process:
            self._process.send_signal(signal.SIGINT)
            try:
                self._process.wait(60)
            finally:
                self._process.kill()

    def times_of(self, message: str) -> list[float]:
        """When the server logged `message`, in Unix time."""
        return [float(at) for at in re.findall(rf"(?m)^([\d.]+) LOG: +{message}", self._log.read_text())]

    def _spawn(self, name: str, *options: str) -> subprocess.Popen[bytes]:
        with self._log.open("a") as log:
            return subprocess.Popen(
                [program(name), "-D", "data", *options],
                cwd=self._folder,
                env={"LC_ALL": "C"},
                stdout=log,
                stderr=log,
                user=self._owner.pw_uid if self._owner else None,
                group=self._owner.pw_gid if self._owner else None,
                extra_groups=[] if self._owner else None,
            )


@contextmanager
def running_cluster() -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory() as name:
        cluster = Cluster(Path(name))
        cluster.create()
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()


@dataclass
class Restart:
    """The pool tries again about 1, 3 and 7 s after it loses a connection.

    `down_for` should end well between two of those, or else the pool's jitter decides the outcome.
    """

    stop_at: float
    down_for: float
    seconds: float

    @property
    def name(self) -> str:
        return f"Postgres, psycopg_pool of {POOL}"

    def compare(self) -> Comparison:
        # The pool warns of every connection that it loses or cannot open.
        logging.getLogger("psycopg").setLevel(logging.ERROR)
        starts = poisson_starts(RATE, self.seconds)
        with running_cluster() as cluster:
            outcomes, began, lateness = asyncio.run(self._measure(cluster, starts))
            down = cluster.times_of(STOPPING)[0] - began
            up = cluster.times_of(READY)[1] - began
            # As in the simulation, the connections that the pool starts with are not counted.
            opened = len(cluster.times_of(OPENED)) - POOL
        return Comparison(
            real=figures_of(starts, outcomes, opened),
            simulated=simulate_open_loop(self._scenario(down, up), starts),
            lateness=max(lateness, up - self.stop_at - self.down_for),
            remark=f", down for {up - down:.2f} s",
        )

    @staticmethod
    def _scenario(down: float, up: float) -> str:
        """The pool connects in the background, and after a failure waits 1 s, then twice as long each time."""
        return f"""
            [server]
            service = "{QUERY}s"
            connections = {{}}
            fault.restart = {{ kind = "restart", from = "{down:.3f}s", to = "{up:.3f}s" }}

            [policy.client]
            attempts = 1

            [policy.client.pool]
            size = {POOL}
            min = {POOL}
            max_wait = "{MAX_WAIT}s"
            connect = "one-at-a-time"
            refill_wait = {{ base = "1s", cap = "300s" }}
        """

    async def _measure(self, cluster: Cluster, starts: list[float]) -> tuple[list[bool], float, float]:
        """Each call's outcome, the Unix time of the first, and how late the timers ran."""
        pool = AsyncConnectionPool(
            cluster.conninfo, min_size=POOL, timeout=MAX_WAIT, kwargs={"autocommit": True}, open=False
        )

        async def call() -> bool:
            with suppress(psycopg.OperationalError):
                async with pool.connection() as connection:
                    await connection.execute("select pg_sleep(%s)", [QUERY])
                    return True
            return False

        async def restart(origin: float) -> None:
            await sleep_until(origin + self.stop_at)
            await asyncio.to_thread(cluster.stop)
            await sleep_until(origin + self.stop_at + self.down_for)
            await asyncio.to_thread(cluster.start)

        async with pool:
            await pool.wait()
            with TimerWatch() as timers:
                origin, began = now(), time.time()
                outcomes, _ = await asyncio.gather(open_loop(call, starts, origin), restart(origin))
        return outcomes, began, timers.worst
