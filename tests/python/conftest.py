import shutil
import signal

import pytest
from playwright.sync_api import sync_playwright
from serving import Server

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


# A shell's background job starts with Ctrl-C ignored, which some tests press.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def serve(tmp_path_factory):
    """Starts a server, given the text of its `[server]` table and any flags."""
    servers = []

    def start(settings, *flags):
        servers.append(Server(tmp_path_factory.mktemp("serve"), "[server]\n" + settings, flags))
        servers[-1].await_address()
        return servers[-1]

    yield start
    for server in servers:
        server.process.kill()
        server.process.wait()
