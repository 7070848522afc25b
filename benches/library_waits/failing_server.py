"""A loopback server that always fails in one way, and notes the virtual time of each attempt."""

import asyncio
import contextlib
import json
import math
import threading
import time
from collections.abc import Callable
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from unittest import mock

EPOCH = 1_800_000_000
IN_FIVE_SECONDS = "a date 5 s ahead"

# A status and its headers.
Case = tuple[int, dict[str, str]]
CASES: dict[str, Case] = {
    "no_header": (429, {}),
    **{f"ra_{wait}": (429, {"retry-after": wait}) for wait in ["0", "2", "1.5", "60", "61", "3600"]},
    "ra_date_5s": (429, {"retry-after": IN_FIVE_SECONDS}),
    "ra_ms_1500": (429, {"retry-after-ms": "1500"}),
    "amz_ms_2000": (429, {"x-amz-retry-after": "2000"}),
    "503_no_header": (503, {}),
    "503_ra_2": (503, {"retry-after": "2"}),
    "500_ra_2": (500, {"retry-after": "2"}),
    "403_no_header": (403, {}),
    "403_ra_2": (403, {"retry-after": "2"}),
}
HINT_CASES = [case for case in CASES if not case.startswith("403")]
# PyGithub retries a 403 only with these words, which mean nothing to the others.
MESSAGE = "You have exceeded a secondary rate limit"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "FailingServer"

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.arrivals.append(self.server.now)
        status, headers = self.server.case
        body = json.dumps({"message": MESSAGE, "error": {"code": status, "message": MESSAGE}}).encode()
        date = formatdate(math.ceil(EPOCH + self.server.now + 5), usegmt=True)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, date if value == IN_FIVE_SECONDS else value)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_: Any) -> None:
        pass


class FailingServer(ThreadingHTTPServer):
    def __init__(self, case: Case) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.case = case
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.now = 0.0
        self.arrivals: list[float] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def sleep(self, seconds: float) -> None:
        if threading.current_thread() is threading.main_thread():
            self.now += seconds
        else:
            threading.Event().wait(seconds)

    async def sleep_async(self, seconds: float) -> None:
        self.now += seconds

    def send_times(self, call: Callable[[], object]) -> list[float]:
        self.now = 0.0
        self.arrivals = []
        with (
            mock.patch.object(time, "sleep", self.sleep),
            mock.patch.object(time, "time", lambda: EPOCH + self.now),
            mock.patch.object(asyncio, "sleep", self.sleep_async),
            contextlib.suppress(Exception),
        ):
            call()
        assert self.arrivals, "the call failed before it sent anything"
        return self.arrivals
