"""Starts `retrystorm serve`, and talks to it."""

import csv
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

RETRYSTORM = os.path.abspath(
    os.environ.get("RETRYSTORM") or Path(__file__).parents[2] / "target/release/retrystorm"
)
HOST = "127.0.0.1"
PATIENCE = 30
ONE_AN_HOUR = 'limit.requests = { burst = 1, rate = "1/h" }\n'


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: dict
    seconds: float


class Server:
    """One `serve` process. Its log is on stderr, unless it was given --out."""

    def __init__(self, folder, scenario, flags):
        self.scenario, self.stdout, self.stderr = (folder / name for name in ("s.toml", "stdout", "stderr"))
        self.scenario.write_text(scenario)
        self.launched = time.time()
        with self.stdout.open("w") as stdout, self.stderr.open("w") as stderr:
            command = [RETRYSTORM, "serve", self.scenario, "--port=0", "--format=json", *flags]
            self.process = subprocess.Popen(command, stdout=stdout, stderr=stderr)

    def await_address(self):
        self.port = int(self.await_stderr(r"listening on http://127\.0\.0\.1:(\d+)\n")[1])
        self.url = f"http://{HOST}:{self.port}"

    def await_stderr(self, pattern):
        deadline = time.monotonic() + PATIENCE
        while not (match := re.search(pattern, self.stderr.read_text())):
            assert self.process.poll() is None and time.monotonic() < deadline, self.stderr.read_text()
            time.sleep(0.01)
        return match

    def ask(self, headers=None, method="GET", path="/", body=None, timeout=PATIENCE):
        connection = http.client.HTTPConnection(HOST, self.port, timeout=timeout)
        try:
            started = time.monotonic()
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            content = json.loads(response.read() or "{}")
            return Answer(response.status, response.headers, content, time.monotonic() - started)
        finally:
            connection.close()

    def rejection(self):
        """The answer that follows one success."""
        assert self.ask().status == 200
        return self.ask()

    def connect(self):
        return socket.create_connection((HOST, self.port), PATIENCE)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.report()

    def report(self):
        assert self.process.wait(PATIENCE) == 0, self.stderr.read_text()
        return means(self.stdout.read_text())

    def log(self):
        """Stops the server, and returns the rows of its log."""
        self.stop()
        lines = self.stderr.read_text().splitlines()
        return list(csv.DictReader(line for line in lines if re.match(r"time,|\d+\.\d+,", line)))


def retrystorm(*arguments):
    return subprocess.run(
        [RETRYSTORM, *arguments], capture_output=True, text=True, timeout=PATIENCE, check=False
    )


def means(result):
    metrics = json.loads(result)["rows"][0]["metrics"]
    return {name: summary["mean"] for name, summary in metrics.items() if summary}


def together(count, action):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: action(), range(count)))
