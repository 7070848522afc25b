"""`fit` on logs of real limiters: nginx, HAProxy and the `limits` package."""

import http.client
import random
import socket
import subprocess
import time
from contextlib import contextmanager

import limits
import pytest
import retrystorm as rs
import time_machine

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr crit;
events {}
http {
    log_format timed '$msec $request_time $status';
    access_log access.log timed;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    limit_req_zone $server_port zone=all:1m rate=50r/s;
    server { listen 127.0.0.1:PORT; location / { limit_req zone=all burst=19 nodelay; empty_gif; } }
}
"""
HAPROXY = """
global
    log stdout format raw local0 info
frontend in
    mode http
    bind 127.0.0.1:PORT
    log global
    option httplog
    option dontlognull
    timeout client 10s
    stick-table type ip size 10 expire 1m store http_req_rate(1s)
    http-request track-sc0 src
    http-request deny deny_status 429 if { sc_http_req_rate(0) gt 60 }
    http-request return status 200
"""


@contextmanager
def serving(folder, config, command):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "config").write_text(config.replace("PORT", str(port)))
    with (
        (folder / "stdout.log").open("w") as out,
        subprocess.Popen(command, cwd=folder, stdout=out) as process,
    ):
        try:
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
            for _ in range(200):
                try:
                    connection.connect()
                    break
                except ConnectionRefusedError:
                    time.sleep(0.05)
            yield connection
            time.sleep(0.2)
        finally:
            process.terminate()


def send(connection, stretches):
    """Each stretch is its seconds and its rate."""
    chance = random.Random(1)
    for seconds, rate in stretches:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            connection.request("GET", "/")
            connection.getresponse().read()
            time.sleep(chance.expovariate(rate))


def best_of(log):
    fit = rs.fit(log).to_dict()
    assert fit["outcome"] == "explained", rs.fit(log)
    best = fit["candidates"][0]
    print(rs.fit(log))
    return best["limits"][0]["settings"], [number["value"] for number in best["limits"][0]["numbers"]]


@pytest.mark.real_clock
def test_nginx(tmp_path):
    with serving(tmp_path, NGINX, ["nginx", "-p", tmp_path, "-c", "config", "-e", "stderr"]) as connection:
        send(connection, [(2, 200), (1, 20)] * 3)
    settings, (burst, rate) = best_of(tmp_path / "access.log")
    # nginx admits one more than its `burst`.
    assert (settings["kind"], burst) == ("token-bucket", 20)
    assert rate == pytest.approx(50, rel=0.02)


@pytest.mark.real_clock
def test_haproxy(tmp_path):
    with serving(tmp_path, HAPROXY, ["haproxy", "-db", "-f", "config"]) as connection:
        send(connection, [(1.3, 130), (1.4, 20)] * 5)
    settings, numbers = best_of(tmp_path / "stdout.log")
    assert (settings["kind"], settings.get("count_rejected")) == ("sliding-counter", True)
    assert numbers == pytest.approx([60, 1], rel=0.05)


@pytest.mark.parametrize(
    ("strategy", "kind"),
    [
        ("fixed-window", "fixed-window"),
        ("moving-window", "sliding-log"),
        ("sliding-window-counter", "sliding-counter"),
    ],
)
def test_the_limits_package(tmp_path, strategy, kind):
    limiter = limits.strategies.STRATEGIES[strategy](limits.storage.MemoryStorage())
    chance = random.Random(1)
    lines = ["time,status"]
    with time_machine.travel(1_798_219_217.3, tick=False) as clock:
        for _ in range(1500):
            clock.shift(chance.expovariate(3))
            status = 200 if limiter.hit(limits.parse("100/minute"), "key") else 429
            lines.append(f"{time.time() + chance.uniform(0, 0.003):.3f},{status}")
    (tmp_path / "log.csv").write_text("\n".join(lines))
    settings, numbers = best_of(tmp_path / "log.csv")
    assert settings["kind"] == kind
    # Its sliding counter rounds the estimate down, and so admits one more.
    assert numbers == pytest.approx([100, 60], rel=0.011)
