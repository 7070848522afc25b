"""Starts nginx, HAProxy and `retrystorm serve` on loopback, and stops them."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

HOST = "127.0.0.1"
RETRYSTORM = os.environ.get("RETRYSTORM") or str(Path(__file__).parent.parent / "target/release/retrystorm")
# Each value of this header has a bucket of its own, so that one server can host many experiments at once.
BUCKET_HEADER = "x-bucket"

# The log is as short as that of `serve`, and has a buffer of the same size.
NGINX_CONF = """
daemon off;
worker_processes 1;
pid nginx.pid;
error_log stderr crit;
events {{ worker_connections 1000; }}
http {{
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    log_format brief '$msec $request_time $status $remote_addr';
    access_log access.log brief buffer=64k;
    keepalive_requests 1000000000;
    {http}
}}
"""
# `return 200` would answer before `limit_req` runs, so a success is `empty_gif`.
NGINX_LIMIT = """
limit_req_zone bucket$http_x_bucket zone=buckets:1m rate={rate}r/s;
limit_req_status 429;
map $status $wait {{ 429 1; }}
server {{
    listen {host}:{port} backlog=4096;
    location / {{
        limit_req zone=buckets burst={excess} nodelay;
        add_header Retry-After $wait always;
        empty_gif;
    }}
}}
"""


def find(program: str) -> str:
    """Looks in /usr/sbin too, which only root has on its PATH."""
    found = shutil.which(program) or shutil.which(program, path="/usr/sbin")
    return found or sys.exit(f"cannot find {program}")


@contextmanager
def _running(command: list[str], folder: Path, port: Callable[[str], int | None]) -> Iterator[int]:
    """Runs `command`, and yields the port that `port` finds, given the stderr so far."""
    stderr = folder / "stderr"
    with stderr.open("w") as sink:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=sink)
    try:
        deadline = time.monotonic() + 20
        while (found := port(stderr.read_text())) is None:
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{command[0]} did not start:\n{stderr.read_text()}")
            time.sleep(0.02)
        yield found
    finally:
        process.terminate()
        try:
            process.wait(120)
        finally:
            process.kill()
    if process.returncode not in (0, -signal.SIGTERM):
        sys.exit(f"{command[0]} ended with status {process.returncode}:\n{stderr.read_text()}")


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        port: int = probe.getsockname()[1]
    return port


@contextmanager
def nginx_with(http: str, port: int) -> Iterator[int]:
    """`http` is the inside of its `http` block, which must listen on `port`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "nginx.conf").write_text(NGINX_CONF.format(http=http))
        command = [find("nginx"), "-p", name, "-c", "nginx.conf", "-e", "stderr"]
        # nginx writes its pid once it is listening.
        with _running(command, folder, lambda _: port if (folder / "nginx.pid").exists() else None):
            yield port


@contextmanager
def nginx(burst: int, rate: int) -> Iterator[int]:
    """Yields the port of `limit_req` with a capacity of `burst`, which is nginx's own `burst` + 1."""
    port = free_port()
    with nginx_with(NGINX_LIMIT.format(host=HOST, port=port, rate=rate, excess=burst - 1), port):
        yield port


@contextmanager
def haproxy_with(conf: str, port: int) -> Iterator[int]:
    """`conf` must listen on `port`."""

    def listening(_: str) -> int | None:
        with socket.socket() as probe:
            return port if probe.connect_ex((HOST, port)) == 0 else None

    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "haproxy.cfg"
        path.write_text(conf)
        with _running([find("haproxy"), "-db", "-f", str(path)], Path(name), listening):
            yield port


@contextmanager
def serve(burst: int, rate: int) -> Iterator[int]:
    """Yields the port of `retrystorm serve`, which logs to a file as nginx does."""

    def announced(stderr: str) -> int | None:
        match = re.search(r"listening on http://.*:(\d+)\n", stderr)
        return int(match[1]) if match else None

    with tempfile.TemporaryDirectory() as name:
        command = [find(RETRYSTORM), "serve", "herd", f"--bind={HOST}", "--port=0", f"--out={name}"]
        command += [f"--burst={burst}", f"--rate={rate}/s", "--set=server.limit.requests.scope=client"]
        with _running([*command, f"--client-header={BUCKET_HEADER}"], Path(name), announced) as port:
            yield port
