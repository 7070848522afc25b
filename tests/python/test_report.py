"""report.html in headless Chromium. $RETRYSTORM names the binary, and `chromium` must be on PATH."""

import io
import json
import math
import os
import re
import shlex
import struct
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("RETRYSTORM") or ROOT / "target/release/retrystorm").resolve()
SVG = "{http://www.w3.org/2000/svg}"
HERD_POLICIES = ["no-jitter", "full-jitter", "retry-after", "paced", "retry-after-backoff"]

NAME = "</title><mark>name</mark>"
DESCRIPTION = "</pre><script>window.injected = 1</script> &amp; <!--"
POLICIES = ["<mark>a</mark>&lt;", "\"'></svg><mark id=b>"]
VARIANTS = ["</text><mark>c", "]]><mark>&d"]
MARKUP = f"""
name = {json.dumps(NAME)}
description = {json.dumps(DESCRIPTION)}
workload.clients = 40
server.limit.requests = {{ burst = 20, rate = "10/s" }}
policy.{json.dumps(POLICIES[0])}.use = "full-jitter"
policy.{json.dumps(POLICIES[1])}.use = "retry-after"
"""
MARKUP_VARIANTS = f"""{MARKUP}
variant.{json.dumps(VARIANTS[0])}.server.retry_after = "1s"
variant.{json.dumps(VARIANTS[1])}.server.retry_after = "2s"
"""

REPLAY = """
workload = { kind = "replay", file = "calls.csv" }
server.limit.requests = { burst = 1, rate = "1/s" }
"""
CALLS = "time,call\n0.1,a\n0.2,b\n0.4,c\n2.5,d\n"

# Between them these draw bars, timelines, curves and heat maps.
RUNS = {
    "herd": "herd --seed 7 --set policy.full-jitter.backoff.cap=6s",
    "curve": "herd --policy no-jitter,full-jitter --vary workload.clients=30,90,200 --require 'lost == 0'",
    "grid": "herd --policy paced,retry-after --vary workload.clients=30,60 "
    "--vary server.limit.requests.burst=5,10",
    "overload": "metastable --set workload.duration=60s --set workload.rate=100/s",
    "markup": "markup.toml",
    "replay": "logs/replay.toml",
    "warned": "herd --policy openai,paced --vary workload.clients=30,60,90 --require 'lost == 0' "
    "--require-at any --chart sweep",
    "long": "herd --policy paced,no-jitter --vary workload.clients=21..60 --chart sweep",
    "variants": "variants.toml",
}
every_report = pytest.mark.parametrize("name", RUNS)


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """A folder that holds the output folder of each of RUNS."""
    folder = tmp_path_factory.mktemp("reports")
    (folder / "markup.toml").write_text(MARKUP, encoding="utf-8")
    (folder / "variants.toml").write_text(MARKUP_VARIANTS, encoding="utf-8")
    (folder / "logs").mkdir()
    (folder / "logs/replay.toml").write_text(REPLAY, encoding="utf-8")
    (folder / "logs/calls.csv").write_text(CALLS, encoding="utf-8")
    for name, flags in RUNS.items():
        command = [BINARY, "run", *shlex.split(flags), "--trials", "10", "--out", name]
        subprocess.run(command, cwd=folder, check=True)
    return folder


@pytest.fixture
def visit(browser, reports):
    """Opens a report. Any error on its console, such as a blocked request, fails the test."""
    errors = []

    def open_report(name, on_request=None, **options):
        page = browser.new_context(offline=True, **options).new_page()
        page.set_default_timeout(10_000)
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        if on_request:
            page.on("request", on_request)
        page.goto((reports / name / "report.html").as_uri())
        return page

    yield open_report
    for context in browser.contexts:
        context.close()
    assert errors == []


def rows(folder):
    return json.loads((folder / "result.json").read_bytes())["rows"]


def main_table(page):
    return page.locator("table").filter(has_not_text="that pass").first


def column(page, number):
    """The text of the visible cells in a column of the main table, counting from 1."""
    return main_table(page).locator(f"tbody td:nth-child({number}):visible").all_inner_texts()


def header(page, title):
    return main_table(page).locator("th").filter(has_text=re.compile(f"^{title}$"))


def download(figure, kind):
    # Chromium drops the downloads of a page that starts more than ten in a second.
    figure.page.wait_for_timeout(120)
    with figure.page.expect_download() as started:
        figure.get_by_role("button", name=f"Download {kind.upper()}").click()
    assert started.value.suggested_filename == f"{figure.get_attribute('data-name')}.{kind}"
    return started.value.path().read_bytes()


def labels(svg):
    return [text.text for text in ElementTree.fromstring(svg).iter(f"{SVG}text")]


@every_report
def test_makes_no_network_request(visit, name):
    requested = []
    page = visit(name, on_request=lambda request: requested.append(request.url))
    download(page.locator("figure").first, "png")
    assert [url for url in requested if not url.startswith("data:")] == [page.url]
    assert page.locator("[src], [href]:not([href^='data:'], [href^='#'])").count() == 0


@pytest.mark.parametrize(("title", "metric"), [("429s", "rejected"), ("completion", "completion_s")])
def test_sorts_by_value_in_both_directions(visit, reports, title, metric):
    means = {row["policy"]: row["metrics"][metric]["mean"] for row in rows(reports / "herd")}
    page = visit("herd")
    assert column(page, 1) == HERD_POLICIES
    for order in ["ascending", "descending"]:
        header(page, title).click()
        expect(header(page, title)).to_have_attribute("aria-sort", order)
        assert column(page, 1) == sorted(means, key=means.get, reverse=order == "descending")


def test_sorts_names_from_the_keyboard(visit):
    page = visit("herd")
    header(page, "policy").get_by_role("button").press("Enter")
    assert column(page, 1) == sorted(HERD_POLICIES)


def test_sorts_sweep_points_as_numbers(visit):
    page = visit("curve")
    header(page, "clients").click()
    header(page, "clients").click()
    assert column(page, 2) == ["200", "200", "90", "90", "30", "30"]


@pytest.mark.parametrize("name", ["herd", "curve", "overload", "markup", "variants"])
def test_switches_a_policy_off_and_on(visit, reports, name):
    page = visit(name)
    before = column(page, 1)
    policy = rows(reports / name)[1]["policy"]
    switch = page.get_by_role("checkbox", name=policy, exact=True)
    own = f"g[data-policy='{switch.get_attribute('value')}']"
    others = page.locator(f"g[data-policy]:not({own}):visible")
    marks, other_marks = page.locator(f"{own}:visible").count(), others.count()
    assert policy in before
    assert other_marks > 0
    for figure in page.locator("figure").all():
        assert figure.locator(own).count() > 0, figure.get_attribute("data-name")

    switch.uncheck()
    assert column(page, 1) == [shown for shown in before if shown != policy]
    expect(page.locator(f"{own}:visible, {own} :visible")).to_have_count(0)
    expect(others).to_have_count(other_marks)

    switch.check()
    assert column(page, 1) == before
    expect(page.locator(f"{own}:visible")).to_have_count(marks)


def test_hovering_over_a_bar_gives_its_value(visit, reports):
    page = visit("herd")
    for index, row in enumerate(rows(reports / "herd")):
        mean = row["metrics"]["rejected"]["mean"]
        if mean == 0:
            continue
        page.locator(f"[data-name=comparison] g[data-policy='{index}'] rect").last.hover()
        tip = page.locator("g:hover > title").last.text_content()
        shown = re.match(rf"{row['policy']}: 429s ([\d.]+)", tip)
        assert shown, tip
        assert float(shown[1]) == pytest.approx(mean, abs=0.5)


@pytest.mark.parametrize("name", ["curve", "grid"])
def test_every_row_of_a_sweep_has_hover_values(visit, reports, name):
    tips = visit(name).locator("figure g > title").all_text_contents()
    for row in rows(reports / name):
        words = [row["policy"], *map(str, row["point"].values())]
        assert any(all(word in tip for word in words) for tip in tips), (words, tips)


def test_hovering_over_a_cell_gives_its_interval(visit):
    cell = visit("herd").get_by_role("row").filter(has_text="full-jitter").first.get_by_role("cell").nth(2)
    assert "95%" in cell.get_attribute("title")


@pytest.mark.parametrize("name", ["herd", "grid", "variants"])
def test_downloads_each_chart(visit, reports, name):
    figures = visit(name).locator("figure").all()
    files = {file.stem: file.read_bytes() for file in (reports / name).glob("*.svg")}
    assert files
    assert sorted(figure.get_attribute("data-name") for figure in figures) == sorted(files)
    for figure in figures:
        original = files[figure.get_attribute("data-name")]
        assert labels(download(figure, "svg")) == labels(original)

        png = download(figure, "png")
        size = [int(ElementTree.fromstring(original).get(side)) for side in ["width", "height"]]
        assert png.startswith(b"\x89PNG\r\n\x1a\n")
        assert struct.unpack(">II", png[16:24]) == (2 * size[0], 2 * size[1])


def test_downloads_leave_out_a_policy_that_is_off(visit):
    page = visit("herd")
    figure = page.locator("[data-name=comparison]")
    whole = download(figure, "png")
    page.get_by_role("checkbox", name="paced").uncheck()
    assert set(HERD_POLICIES) - set(labels(download(figure, "svg"))) == {"paced"}
    assert download(figure, "png") != whole


@every_report
def test_its_scenario_and_command_reproduce_the_rows(visit, reports, tmp_path, name):
    page = visit(name)
    expect(page.locator("#scenario")).to_be_visible()
    (tmp_path / "scenario.toml").write_text(page.inner_text("#scenario"), encoding="utf-8")
    if name == "replay":
        expect(page.locator("#logs")).to_contain_text("calls.csv")
        (tmp_path / "calls.csv").write_text(CALLS, encoding="utf-8")
    program, *arguments = shlex.split(page.inner_text("#command"))
    assert program == "retrystorm"
    subprocess.run([BINARY, *arguments], cwd=tmp_path, check=True)
    assert rows(tmp_path / arguments[arguments.index("--out") + 1]) == rows(reports / name)


def test_reads_with_scripts_off(visit, reports):
    page = visit("herd", java_script_enabled=False)
    assert column(page, 1) == HERD_POLICIES
    assert column(page, 3)[0] == "295"
    expect(page.locator(".verdict").first).to_contain_text("paced")
    expect(page.locator("figure svg:visible")).to_have_count(len(list((reports / "herd").glob("*.svg"))))
    expect(page.locator("button:visible, input:visible")).to_have_count(0)
    expect(page.locator("#scenario")).to_be_visible()


@every_report
def test_does_not_scroll_sideways_on_a_phone(visit, name):
    page = visit(name, viewport={"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


@pytest.mark.parametrize("name", ["markup", "variants"])
def test_markup_in_names_stays_text(visit, name):
    page = visit(name)
    assert page.locator("mark").count() == 0
    assert page.locator("script").count() == 1
    assert page.evaluate("window.injected") is None
    assert page.title() == page.inner_text("h1") == f"{NAME}: {DESCRIPTION}"
    assert page.locator("#policies label").all_text_contents() == POLICIES
    assert set(column(page, 1)) == set(POLICIES)
    drawn = "\n".join(page.locator("figure text").all_text_contents())
    assert [text for text in [NAME, *POLICIES] if text not in drawn] == []


def test_markup_in_variant_names_stays_text(visit):
    page = visit("variants")
    assert set(column(page, 2)) == set(VARIANTS)
    assert set(VARIANTS) <= set(page.locator("figure text").all_text_contents())


def chart_named(page, name):
    return page.locator(f"figure[data-name={name}]")


def ticks(page, name, side):
    """The numbers on one axis of a chart's last panel, or of the first of the comparison, which has the time."""
    axes = chart_named(page, name).locator(f"[data-part={side}-ticks]")
    texts = (axes.first if name == "comparison" else axes.last).locator("text")
    return [float(text) for text in texts.all_text_contents()]


def test_the_verdict_comes_first_and_a_long_table_follows_the_main_chart(visit):
    def tops(name, *parts):
        page = visit(name)
        return [page.locator(part).first.bounding_box()["y"] for part in parts]

    for found in [
        tops("warned", ".verdict", ".warnings", "table", "figure"),
        tops("long", "figure", "table"),
    ]:
        assert found == sorted(found)


def test_follows_a_dark_theme(visit):
    def brightness(page, selector, style):
        colour = page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{style}")
        return sum(int(part) for part in re.findall(r"\d+", colour)[:3]) / 3

    for scheme, is_dark in [("light", False), ("dark", True)]:
        page = visit("herd", color_scheme=scheme)
        assert (brightness(page, "body", "backgroundColor") < 50) == is_dark
        assert (brightness(page, "figure svg > rect", "fill") < 50) == is_dark
        assert (brightness(page, "figure svg text", "fill") > 200) == is_dark


SMALLEST_LABEL = """() => Math.min(...[...document.querySelectorAll("figure text")].map((text) => {
    const { a, b } = text.getScreenCTM();
    return text.getAttribute("font-size") * Math.hypot(a, b);
}))"""
LABELS_CUT_OFF = """() => [...document.querySelectorAll("figure text")].filter((text) => {
    const own = text.getBoundingClientRect();
    const frame = text.ownerSVGElement.getBoundingClientRect();
    return own.left < frame.left - 2 || own.right > frame.right + 2 || own.bottom > frame.bottom + 2;
}).map((text) => text.textContent)"""


@every_report
def test_every_label_is_readable_on_a_phone(visit, name):
    page = visit(name, viewport={"width": 390, "height": 800})
    assert page.evaluate(SMALLEST_LABEL) >= 11.9
    assert page.evaluate(LABELS_CUT_OFF) == []
    assert page.evaluate("[...document.querySelectorAll('figure .scroll')].every(f => f.scrollWidth <= 390)")


@pytest.mark.parametrize("name", ["herd", "long"])
def test_prints_with_readable_labels_and_repeated_headers(visit, name):
    sizes = []

    def note_size(text, matrix, text_matrix, _font, size):
        if text.strip():
            sizes.append(size * math.hypot(*matrix[:2]) * math.hypot(*text_matrix[:2]))

    pages = PdfReader(io.BytesIO(visit(name).pdf(format="A4"))).pages
    texts = [page.extract_text(visitor_text=note_size) for page in pages]
    assert min(sizes) >= 7
    with_rows = [text for text in texts if re.search(r"^paced \d+ [\d.]+ m?s", text, re.MULTILINE)]
    assert len(with_rows) >= (2 if name == "long" else 0)
    assert [text for text in with_rows if "attempts/call" not in text] == []


def test_hiding_a_policy_refits_axes_and_closes_up_legends_and_panels(visit):
    page = visit("herd")
    height = chart_named(page, "attempts").locator("svg").bounding_box()["height"]
    first_entry = chart_named(page, "completed").get_by_text("no-jitter", exact=True).bounding_box()["x"]
    assert ticks(page, "comparison", "x")[-1] >= 20
    for policy in ["no-jitter", "full-jitter", "retry-after-backoff"]:
        page.get_by_role("checkbox", name=policy, exact=True).uncheck()

    # What is left ends within 10 s.
    for name in ["comparison", "tradeoff", "completed", "attempts"]:
        assert 5 <= ticks(page, name, "x")[-1] <= 10, name
    assert "no-jitter" not in labels(download(chart_named(page, "completed"), "svg"))
    assert "no-jitter" not in labels(download(chart_named(page, "tradeoff"), "svg"))
    entry = chart_named(page, "completed").get_by_text("retry-after", exact=True)
    assert entry.bounding_box()["x"] == pytest.approx(first_entry, abs=2)
    assert chart_named(page, "attempts").locator("svg").bounding_box()["height"] < 0.55 * height
    assert page.evaluate(LABELS_CUT_OFF) == []


def test_hiding_a_policy_that_fails_widens_the_safe_band(visit):
    page = visit("warned")

    def safe_width():
        bands = chart_named(page, "sweep").locator("[data-safe-without] rect:visible").all()
        return sum(band.bounding_box()["width"] for band in bands)

    narrow = safe_width()
    page.get_by_role("checkbox", name="openai").uncheck()
    assert safe_width() > 3 * narrow > 0


def test_hidden_policies_survive_back_and_a_reload(visit, reports):
    page = visit("herd")
    page.get_by_role("checkbox", name="paced").uncheck()
    page.goto((reports / "curve/report.html").as_uri())
    for come_back in [page.go_back, page.reload]:
        come_back()
        expect(page.get_by_role("checkbox", name="paced")).not_to_be_checked()
        expect(page.locator("[data-policy='3']:visible")).to_have_count(0)


@pytest.mark.parametrize("hidden", [[], ["no-jitter", "full-jitter"]])
def test_pointing_at_a_curve_gives_its_value_there(visit, hidden):
    page = visit("herd")
    for policy in hidden:
        page.get_by_role("checkbox", name=policy, exact=True).uncheck()
    chart = chart_named(page, "completed")
    chart.scroll_into_view_if_needed()
    # A scroll hides the tooltip, and its event comes with the next frame.
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    tick = chart.locator("[data-part=x-ticks]").get_by_text("4", exact=True).bounding_box()
    page.mouse.move(tick["x"] + tick["width"] / 2, tick["y"] - 100)
    readings = dict(line.split(": ") for line in page.get_by_role("tooltip").inner_text().splitlines())
    # The burst of 20, and 10 a second.
    assert float(readings["time"].removesuffix(" s")) == pytest.approx(4, abs=0.1)
    assert float(readings["paced"]) == pytest.approx(60, abs=1)


def test_pointing_at_a_stack_gives_each_layer(visit):
    page = visit("herd")
    chart = chart_named(page, "attempts")
    chart.evaluate("(figure) => figure.scrollIntoView()")
    tick = chart.locator("[data-part=x-ticks]").first.get_by_text("2", exact=True).bounding_box()
    page.mouse.move(tick["x"] + tick["width"] / 2 - 8, tick["y"] - 30)
    # At 1.5 s, 75 calls meet 10 tokens. The window is half a second.
    expect(page.get_by_role("tooltip")).to_contain_text("rejected: 130")
    expect(page.get_by_role("tooltip")).to_contain_text("succeeded: 20")


def test_reproduce_copies_and_downloads_and_holds_no_path(visit, reports):
    page = visit("replay", permissions=["clipboard-read", "clipboard-write"])
    assert str(reports) not in (reports / "replay/report.html").read_text(encoding="utf-8")
    for part in ["command", "scenario"]:
        page.get_by_role("button", name=f"Copy {part}").click()
        assert page.evaluate("navigator.clipboard.readText()") == page.text_content(f"#{part}")
    with page.expect_download() as started:
        page.get_by_role("button", name="Download scenario").click()
    assert started.value.path().read_text(encoding="utf-8") == page.text_content("#scenario")
