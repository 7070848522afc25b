"""When gRPC channels connect to a loopback server that hangs up, and to one that says nothing.

Its timers are in C, so this takes eight minutes of real time.
"""

import contextlib
import socket
import threading
import time
from importlib import import_module

from figures import waits

CHANNELS = 100
SECONDS = 470


def serve(listener: socket.socket, arrivals: list[float], is_silent: bool) -> None:
    while True:
        connection, _ = listener.accept()
        arrivals.append(time.monotonic())
        with connection, contextlib.suppress(OSError):
            while is_silent and connection.recv(4096):
                pass


def main() -> None:
    grpc = import_module("grpc")
    cases: dict[str, list[list[float]]] = {"hangs_up": [], "silent": []}
    channels = []
    for case, runs in cases.items():
        for _ in range(CHANNELS):
            listener = socket.create_server(("127.0.0.1", 0))
            runs.append([])
            threading.Thread(target=serve, args=(listener, runs[-1], case == "silent"), daemon=True).start()
            address = f"ipv4:127.0.0.1:{listener.getsockname()[1]}"
            channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
            channels.append((channel, channel.unary_unary("/any/any").future(b"", wait_for_ready=True)))
            time.sleep(0.02)
    time.sleep(SECONDS)
    for case, runs in cases.items():
        print(f"grpc-reconnect {case}: {waits(runs)}", flush=True)
    for channel, _ in channels:
        channel.close()


if __name__ == "__main__":
    main()
