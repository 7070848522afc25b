"""What SQLAlchemy's pool and Paho's reconnect loop do with their defaults. It takes half a minute."""

import contextlib
import socket
import sqlite3
import time
from importlib import import_module
from typing import Any
from unittest import mock

from figures import waits

TRIES = 11
CONNACK = b"\x20\x02\x00\x00"


def sqlalchemy() -> None:
    library = import_module("sqlalchemy")
    connects = 0
    is_down = False

    def connect() -> sqlite3.Connection:
        nonlocal connects
        connects += 1
        if is_down:
            raise sqlite3.OperationalError("refused")
        return sqlite3.connect(":memory:")

    # A file's name selects the usual pool. `creator` keeps it from being opened.
    engine = library.create_engine("sqlite:///unused", creator=connect)
    print(f"sqlalchemy: {connects} open at the start")
    held = []
    with contextlib.suppress(library.exc.TimeoutError):
        while True:
            start = time.monotonic()
            held.append(engine.connect())
    print(f"sqlalchemy: {len(held)} at once, and the next is refused after {time.monotonic() - start:.2f} s")
    for connection in held:
        connection.close()
    print(f"sqlalchemy: {engine.pool.checkedin()} stay idle")

    with engine.connect() as connection:
        connection.connection.dbapi_connection.close()
        try:
            connection.exec_driver_sql("select 1")
        except library.exc.DBAPIError:
            print("sqlalchemy: a broken connection fails its call")
    connects, is_down = 0, True
    with contextlib.suppress(library.exc.OperationalError):
        engine.connect()
    print(f"sqlalchemy: {connects} connect for a call while the server is down")


def paho(is_silent: bool) -> None:
    """The first connection is accepted and then lost. Later ones are refused, or never answered."""
    library: Any = import_module("paho.mqtt.client")
    client = library.Client(library.CallbackAPIVersion.VERSION2)
    now = 0.0
    tries: list[float] = []
    timeouts: set[float] = set()
    peers: list[socket.socket] = []

    def sleep(seconds: float) -> None:
        nonlocal now
        now += seconds

    def select(readers: list[socket.socket], writers: list[socket.socket], *_: object) -> object:
        if len(tries) == 1:
            return readers, writers, []
        sleep(1)
        return [], writers, []

    def create_connection(_address: object, timeout: float, **_: object) -> socket.socket:
        tries.append(now)
        timeouts.add(timeout)
        if len(tries) > TRIES:
            raise StopIteration
        if len(tries) > 1 and not is_silent:
            raise ConnectionRefusedError
        ours, peer = socket.socketpair()
        peers.append(peer)
        if len(tries) == 1:
            peer.sendall(CONNACK)
            peer.shutdown(socket.SHUT_WR)
        return ours

    with (
        mock.patch("socket.create_connection", create_connection),
        mock.patch("select.select", select),
        mock.patch("time.sleep", sleep),
        mock.patch.object(library, "time_func", lambda: now),
        contextlib.suppress(StopIteration),
    ):
        client.connect("127.0.0.1", 9)
        client.loop_forever()
    print(f"paho-mqtt {'silent' if is_silent else 'refused'}: {waits([tries])}; TCP timeout {timeouts}")


if __name__ == "__main__":
    paho(is_silent=False)
    paho(is_silent=True)
    sqlalchemy()
