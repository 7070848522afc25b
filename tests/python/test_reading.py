"""That a report can be read, in Chromium and in Firefox: on a desk, on a phone and on paper."""

import io
import json
import shlex
import subprocess
import time

import pytest
from playing import ui
from pypdf import PdfReader
from serving import RETRYSTORM

DESK = 1100
PHONE = 390
RUNS = {
    "fleet": "slow-zone",
    "long-names": "black-hole",
    "cache": "cache-flush --set workload.duration=60s",
    "classes": "priority-shedding",
    "many": "herd-sdks",
    "faults": "late-autoscaling",
    "chain": "call-chain",
    "grid": "reconnect --vary workload.clients=100,200",
    "guesses": "--calls 100 --limit 60/min --policy openai,paced",
    "sweep": "herd --policy openai,paced --vary workload.clients=30,60,200",
    "rates": "herd --policy paced --vary server.limit.requests.rate=900/min,20/s,18000/h",
}
every_report = pytest.mark.parametrize("name", RUNS)

OVERDRAWN_LABELS = """() => [...document.querySelectorAll("figure svg")].flatMap((svg) => {
    const texts = [...svg.querySelectorAll("text")].filter((text) => text.textContent.trim());
    const boxes = texts.map((text) => text.getBoundingClientRect());
    // A line's box is taller than its letters.
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 3
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
    return texts.flatMap((text, i) => texts.slice(0, i).filter((_, j) => overlap(boxes[i], boxes[j]))
        .map((other) => [svg.closest("figure").dataset.name, text.textContent, other.textContent]));
})"""
SHORTENED_LABELS = """() => [...document.querySelectorAll("figure text")]
    .map((text) => text.textContent).filter((text) => /.…./.test(text))"""
HIDDEN_FIGURES = """() => [...document.querySelectorAll("main > .scroll td")].filter((cell) => {
    cell.scrollIntoView({ block: "center", inline: "nearest" });
    const { left, right, bottom } = cell.getBoundingClientRect();
    const isOnTop = (x) => cell.contains(document.elementFromPoint(x, bottom - 6));
    return cell.closest(".scroll").scrollLeft > 0 || !isOnTop(left + 1) || !isOnTop(right - 1);
}).map((cell) => cell.textContent)"""


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    for name, flags in RUNS.items():
        command = [RETRYSTORM, "run", *shlex.split(flags), "--trials", "2", "--out", name]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def visit(viewer, reports):
    def open_report(name, width=DESK):
        viewer.open((reports / name / "report.html").as_uri(), width)
        return viewer

    return open_report


def result(reports, name):
    return json.loads((reports / name / "result.json").read_bytes())


@every_report
@pytest.mark.parametrize("width", [DESK, PHONE])
def test_no_label_is_overdrawn_or_cut_short(visit, name, width):
    page = visit(name, width)
    assert page.evaluate("() => document.querySelectorAll('figure text').length") > 50
    assert page.evaluate(OVERDRAWN_LABELS) == []
    assert page.evaluate(SHORTENED_LABELS) == []


@pytest.mark.parametrize("name", ["fleet", "cache", "grid"])
def test_a_phone_hides_no_digit_and_opens_on_the_headline(visit, reports, name):
    page = visit(name, PHONE)
    verdict = page.evaluate("""() => {
        const verdict = document.querySelector(".verdict");
        return [verdict.innerText, verdict.getBoundingClientRect().bottom];
    }""")
    assert verdict[0].split() == result(reports, name)["headline"].replace("`", "").split()
    assert verdict[1] < 800
    assert page.evaluate("() => document.querySelectorAll('main > .scroll td').length") > 10
    assert page.evaluate(HIDDEN_FIGURES) == []


def test_warnings_fold_away_on_a_phone(visit):
    is_shown = "() => document.querySelector('.warnings dd').checkVisibility()"
    assert visit("sweep", DESK).evaluate(is_shown)
    assert not visit("sweep", PHONE).evaluate(is_shown)


def test_the_contents_lead_to_every_section(visit):
    page = visit("fleet")
    places = page.evaluate("""() => [...document.querySelectorAll("nav a")].map((link) => {
        link.click();
        return document.getElementById(link.hash.slice(1)).getBoundingClientRect().top;
    })""")
    assert len(places) >= 6
    assert all(-1 < top < 700 for top in places)


def test_pointing_at_a_sweep_gives_the_nearest_point_that_was_simulated(visit, reports):
    page = visit("sweep")
    page.evaluate("() => document.querySelector('[data-name=sweep]').scrollIntoView()")
    time.sleep(0.2)
    x, y = page.evaluate("""() => {
        const ticks = [...document.querySelector("[data-name=sweep] [data-part=x-ticks]").querySelectorAll("text")];
        const box = ticks.find((tick) => tick.textContent === "100").getBoundingClientRect();
        return [box.left + box.width / 2, box.top - 60];
    }""")
    page.point_at(x, y)
    lines = page.evaluate("() => document.getElementById('readout').textContent").splitlines()
    readings = dict(line.split(": ") for line in lines)
    at_60 = [row for row in result(reports, "sweep")["rows"] if row["point"]["workload.clients"] == 60]
    assert readings.pop("workload.clients") == "60"
    assert {name: float(text) for name, text in readings.items()} == {
        row["policy"]: row["metrics"]["lost"]["mean"] for row in at_60
    }


def test_rates_sort_by_value_whatever_their_unit(visit):
    rates = visit("rates").evaluate("""() => {
        const table = document.querySelector("table");
        table.querySelector("th").click();
        return [...table.tBodies[0].rows].map((row) => row.cells[0].textContent);
    }""")
    assert rates == ["18000/h", "900/min", "20/s"]


@pytest.mark.parametrize("name", ["fleet", "long-names"])
def test_a_colour_means_one_policy_throughout(visit, name):
    colours = visit(name).evaluate("""() => [0, 1, 2].map((policy) => {
        const marks = document.querySelectorAll(`figure [data-policy="${policy}"] :is(polyline, circle, polygon, rect)`);
        const paints = [...marks].flatMap((mark) => [mark.getAttribute("stroke"), mark.getAttribute("fill")]);
        return ["#0072B2", "#E69F00", "#009E73", "#D55E00"].filter((colour) => paints.includes(colour));
    })""")
    assert colours == [["#0072B2"], ["#E69F00"], ["#009E73"]]


def test_pages_break_between_panels(visit):
    page = visit("fleet")
    strips = page.evaluate("""() => {
        dispatchEvent(new Event("beforeprint"));
        const strips = [...document.querySelectorAll("[data-name=load] svg")].map((svg) => {
            const { top, bottom } = svg.getBoundingClientRect();
            const marks = [...svg.querySelectorAll("text, polyline")].map((mark) => mark.getBoundingClientRect());
            const crosses = (y) => marks.some((mark) => mark.top < y - 1 && y + 1 < mark.bottom);
            return [bottom - top, crosses(top) || crosses(bottom)];
        });
        dispatchEvent(new Event("afterprint"));
        return strips;
    }""")
    assert len(strips) >= 4
    assert all(height < 1000 and not cuts_a_panel for height, cuts_a_panel in strips)
    assert len(PdfReader(io.BytesIO(page.pdf())).pages) > 5


def test_the_playground_opens_on_the_headline(viewer):
    with ui() as address:
        viewer.open(address, DESK)
        deadline = time.monotonic() + 60
        while not (text := viewer.evaluate("() => document.querySelector('#findings .verdict')?.innerText")):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        assert "The best is paced" in text
        viewer.open("about:blank", DESK)
