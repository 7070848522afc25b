"""Times the playground in headless Chromium, in both forms. Needs Playwright, `chromium` and Rust's wasm target."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, sync_playwright
from servers import RETRYSTORM, find

ROOT = Path(__file__).resolve().parent.parent
OPENINGS = 5
CHANGES = 20
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]

# Each promise gives the time at which the browser has painted what is waited for.
STOPWATCH = """
const painted = (isReady) => new Promise((resolve) => {
  const observer = new MutationObserver(() => {
    if (!isReady()) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
  });
  observer.observe(document, { subtree: true, attributes: true, attributeFilter: ["data-state", "class"] });
});
const hasTable = () => document.querySelector("#results[data-state=current]");
const hasCharts = () => hasTable() && document.querySelector("#charts:not(.is-outdated) svg");
window.firstResult = painted(hasTable);
window.firstCharts = painted(hasCharts);
window.moveSlider = async (steps) => {
  const slider = document.getElementById("slider:workload.clients");
  const start = performance.now();
  let hasRun = false;
  const after = (isReady) => painted(() => (hasRun ||= !hasTable()) && isReady());
  const times = Promise.all([after(hasTable), after(hasCharts)]);
  slider.valueAsNumber += steps;
  slider.dispatchEvent(new Event("input"));
  return (await times).map((time) => time - start);
};
"""


@contextmanager
def ui() -> Iterator[str]:
    command = [RETRYSTORM, "ui", "--port=0", "--no-open"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            yield re.findall(r"http://\S+", process.stderr.readline())[0]
        finally:
            process.terminate()


def measure(browser: Browser, form: str, address: str) -> None:
    openings: list[float] = []
    changes: list[list[float]] = []
    for _ in range(OPENINGS):
        # A new context has nothing cached.
        with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
            page = context.new_page()
            page.add_init_script(STOPWATCH)
            # The browser is still ending the last page's process, and starting this one's.
            page.wait_for_timeout(1000)
            page.goto(address)
            openings.append(page.evaluate("firstResult"))
            page.evaluate("firstCharts")
            for change in range(CHANGES):
                page.wait_for_timeout(200)
                # Between 80 and 100 clients.
                changes.append(page.evaluate(f"moveSlider({1 if change % 2 else -1})"))
    table, charts = (median(times) for times in zip(*changes, strict=True))
    print(f"| {form} | {median(openings):.0f} ms | {table:.0f} ms | {charts:.0f} ms |", flush=True)


def main() -> None:
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=ROOT, check=True)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright, ui() as address:
        file = Path(folder) / "playground.html"
        subprocess.run([ROOT / "web/build", "--out", file], check=True)
        browser = playwright.chromium.launch(executable_path=find("chromium"), args=CHROMIUM_FLAGS)
        print("| form | first result | a change, to the table | to every chart |\n|---|--:|--:|--:|")
        measure(browser, "`retrystorm ui`", address)
        measure(browser, f"one file of {file.stat().st_size / 1e6:.1f} MB", file.as_uri())


if __name__ == "__main__":
    main()
