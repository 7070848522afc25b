import os
import shutil
import signal
import subprocess
from contextlib import ExitStack

import pytest
from playing import LOSING, ROOT, Playground, link_to, ui
from playwright.sync_api import sync_playwright
from serving import Server
from viewers import ChromiumViewer, firefox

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


def pytest_configure(config):
    config.addinivalue_line("markers", "real_clock: its figures would suffer beside a busy browser")


def pytest_itemcollected(item):
    if "serve" in item.fixturenames:
        item.add_marker("real_clock")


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


@pytest.fixture(scope="session", params=["ui", "file"])
def form(request):
    if request.param == "file" and "RETRYSTORM_ENGINE" not in os.environ:
        pytest.skip(".ci/run builds the engine")
    return request.param


@pytest.fixture(scope="session")
def publish(form, tmp_path_factory):
    """Gives the address of a playground that opens on a scenario."""
    addresses = {}
    with ExitStack() as servers:

        def address_of(scenario):
            if form == "ui":
                return servers.enter_context(ui(scenario))
            file = tmp_path_factory.mktemp("web") / "playground.html"
            flags = ["--out", file, "--engine", os.environ["RETRYSTORM_ENGINE"]]
            subprocess.run(
                [os.environ.get("RETRYSTORM_WEB_BUILD", ROOT / "web/build"), scenario, *flags], check=True
            )
            return file.as_uri()

        def once(scenario="herd"):
            if scenario not in addresses:
                addresses[scenario] = address_of(scenario)
            return addresses[scenario]

        yield once


@pytest.fixture
def visit(browser, publish, form):
    """Opens a playground. Any error on its console, such as a blocked request, fails the test."""
    errors = []
    contexts = []

    def open_page(address=None, link="", **options):
        options = {"viewport": {"width": 1400, "height": 900}, "offline": form == "file", **options}
        contexts.append(browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto((address or publish()) + link)
        return Playground(page)

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def herd(visit):
    return visit().settle()


@pytest.fixture
def losing(visit):
    return visit(link=link_to(name="mine", text=LOSING)).settle()


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def viewer(request, browser, tmp_path_factory):
    if request.param == "chromium":
        yield ChromiumViewer(browser)
    else:
        with firefox(tmp_path_factory.mktemp("firefox")) as driven:
            yield driven
