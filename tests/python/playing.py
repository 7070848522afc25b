"""Starts `retrystorm ui`, and drives the playground's page."""

import base64
import gzip
import json
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect
from serving import RETRYSTORM


@contextmanager
def ui(scenario="herd"):
    """Yields the address of a playground that opens on the scenario."""
    command = [RETRYSTORM, "ui", scenario, "--port=0", "--no-open"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", process.stderr.readline())[0] + "/"
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


class Playground:
    def __init__(self, page):
        self.page = page

    def settle(self):
        """Waits until the table and the charts are those of the present scenario."""
        expect(self.page.locator("#results")).to_have_attribute("data-state", "current")
        expect(self.page.locator("#charts")).not_to_have_class("is-outdated")
        return self

    @property
    def text(self):
        return self.page.locator("#editor").input_value()

    @contextmanager
    def changing(self):
        """Waits, after the block, for the text to change and the result to follow."""
        before = self.text
        yield
        expect(self.page.locator("#editor")).not_to_have_value(before)
        self.settle()

    def control(self, key, kind="key"):
        return self.page.locator(f'[id="{kind}:{key}"]')

    def set(self, key, value):
        with self.changing():
            self.control(key).fill(value)
            self.control(key).press("Enter")

    def type(self, text):
        if not self.page.locator("#editor").is_visible():
            self.page.click("#toggle-editor")
        self.page.fill("#editor", text)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def open_tab(self, tab):
        self.page.click(f"#{tab}-tab")
        return self.await_tab(tab)

    def await_tab(self, tab):
        expect(self.page.locator(f"#{tab}")).to_have_attribute("aria-busy", "false")
        return self.page.locator(f"#{tab}-output")

    def rows(self):
        """The cells of the table of results, by the text of each row's first."""
        lines = self.page.locator("#findings table").first.locator("tbody tr").all()
        cells = [line.locator("> *").all_inner_texts() for line in lines]
        return {first: rest for first, *rest in cells}

    def column(self, heading):
        """One column of that table, by row. It is empty if the table leaves the column out, as it does one of zeros."""
        headings = self.page.locator("#findings table").first.locator("thead th").all_text_contents()[1:]
        if heading not in headings:
            return {}
        return {name: cells[headings.index(heading)] for name, cells in self.rows().items()}

    def download(self, click):
        with self.page.expect_download() as started:
            click()
        return Path(started.value.path()).read_bytes()

    def download_from_menu(self, choice):
        self.press("Download")
        return self.download(self.page.locator("#downloads").get_by_text(choice).click).decode()

    def copied(self):
        expect(self.page.locator("#notice")).to_contain_text("is copied")
        return self.page.evaluate("navigator.clipboard.readText()")

    def drop(self, name, text):
        script = """([name, text]) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([Array.isArray(text) ? new Uint8Array(text) : text], name));
            document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }"""
        self.page.evaluate(script, [name, text])


ROOT = Path(__file__).parents[2]
HERD = (ROOT / "scenarios/herd.toml").read_text()
HERD_POLICIES = ["no-jitter", "full-jitter", "retry-after", "paced", "retry-after-backoff"]
LOSING = """# Mine.
compare = ["openai"]
trials = 20
workload.clients = 60
server.limit.requests = { burst = 20, rate = "10/s" }
"""
LONG = LOSING.replace("trials = 20", "trials = 1_000_000").replace("60", "5000")
REPLAY = 'workload = { kind = "replay", file = "calls.csv" }\ncompare = ["paced"]\n'
REPLAY += 'server.limit.requests = { burst = 1, rate = "1/s" }\n'
CALLS = "time\n0.1\n0.2\n0.4\n"
MARKUP = "</script></title><img src=x onerror='window.injected=1'><mark>"
PHONE = {"width": 390, "height": 800}

expect.set_options(timeout=30_000)


def command(*arguments, text=None):
    return subprocess.run(
        [RETRYSTORM, *arguments], input=text, capture_output=True, text=True, check=True
    ).stdout


def link_to(**state):
    return "#1." + base64.urlsafe_b64encode(gzip.compress(json.dumps(state).encode())).decode().rstrip("=")
