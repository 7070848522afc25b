"""The playground's diagram, controls, files and downloads, in Chromium."""

import json
import re
import struct
import tomllib

import pytest
from playing import HERD, LONG, LOSING, command, link_to
from playwright.sync_api import expect

STEADY = """trials = 3
workload = { kind = "poisson", rate = "20/s", duration = "100s" }
server = { workers = 5, service = "50ms" }
policy.mine = { attempts = 2, timeout = "1s" }
"""
MESH = """
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: cart}
spec:
  hosts: [cart]
  http:
  - route: [{destination: {host: cart}}]
    retries: {attempts: 4, perTryTimeout: 1s, retryOn: 5xx}
"""


@pytest.fixture
def steady(visit):
    return visit(link=link_to(name="steady", text=STEADY)).settle()


def log_of(burst, column="status"):
    trace = command(
        "trace", "herd", "--policy=full-jitter", f"--burst={burst}", "--rate=4/s", "--format=jsonl"
    )
    attempts = [event for event in map(json.loads, trace.splitlines()) if event["event"] == "attempt"]
    return f"time,{column}\n" + "".join(f"{1.7e9 + own['start_s']:.6f},{own['answer']}\n" for own in attempts)


def test_a_system_is_built_on_the_diagram_and_its_storm_plays_there(steady):
    page = steady.page
    page.click('[data-part="server"]')
    for part in ["Service behind it", "Cache", "Rate limit"]:
        with steady.changing():
            steady.press(f"Add: {part}")
    page.click('[data-part="backend"]')
    for part in ["Connection pool", "Hang"]:
        with steady.changing():
            steady.press(f"Add: {part}")
    page.get_by_role("button", name="Calls from Server to backend").click()
    steady.set("server.depends_on.0.policy.timeout", "200ms")
    written = tomllib.loads(steady.text)
    assert written["server"]["depends_on"][0]["policy"] == {
        "attempts": 2,
        "timeout": "200ms",
        "pool": {"size": 10},
    }

    steady.open_tab("storm")
    page.locator("#scrubber").press("End")
    traced = map(json.loads, command("trace", "-", "--format=jsonl", text=steady.text).splitlines())
    timeouts = sum(event["event"] == "attempt" and event["answer"] == "timeout" for event in traced)
    counts = page.locator(".arrow .count", has_text="timed out").all_inner_texts()
    assert sum(int(count.split()[0].replace(",", "")) for count in counts) == timeouts > 0

    page.click("#results-tab")
    page.click('[data-part="backend"]')
    with steady.changing():
        page.fill("#service-name", "db")
        page.keyboard.press("Enter")
    expect(page.locator("#service-name")).to_be_focused()
    with steady.changing():
        steady.press("Remove db")
    expect(page.locator(".box")).to_have_count(2)


def test_an_incident_is_dragged_stretched_and_moved_by_keys(steady):
    page = steady.page
    page.click('[data-part="server"]')
    with steady.changing():
        steady.press("Add: Outage")

    def drag(selector, seconds):
        box, rail = page.locator(selector).bounding_box(), page.locator(".rail").bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        with steady.changing():
            page.mouse.move(x, y)
            page.mouse.down()
            page.mouse.move(x + rail["width"] * seconds / 100, y, steps=4)
            page.mouse.up()

    def times():
        fault = tomllib.loads(steady.text)["server"]["fault"]["incident"]
        return fault["from"], fault["to"]

    assert times() == ("25s", "40s")
    drag(".incident", 20)
    drag(".handle", -10)
    assert times() == ("45s", "50s")
    with steady.changing():
        page.locator(".incident").press("ArrowLeft")
    assert times() == ("44s", "49s")


def test_settings_are_searched_and_whatever_is_set_up_is_valid(losing):
    losing.page.fill("#control-search", "circuit")
    with losing.changing():
        losing.press("Set up Circuit breaker")
    losing.page.fill("#control-search", "")
    losing.page.get_by_text("Add another").click()
    with losing.changing():
        losing.page.get_by_label("Name of a new entry in Rate limits").fill("daily")
        losing.page.keyboard.press("Enter")
    expect(losing.control("server.limit.daily.burst")).to_have_value("20")


def test_a_kind_that_is_changed_and_changed_back_keeps_its_values_and_comments(visit):
    text = 'trials = 2\n[server.limit.r]\nkind = "token-bucket"\nburst = 7 # measured\nrate = "3/s"\n'
    playground = visit(link=link_to(name="s", text=text)).settle()
    for kind in ["fixed-window", "token-bucket"]:
        with playground.changing():
            playground.control("server.limit.r.kind").select_option(kind)
    assert playground.text == text


def test_a_guess_does_not_stand_in_the_way_of_a_change(herd):
    herd.page.locator("#ways-in").get_by_text("A job against a rate limit").click()
    with herd.changing():
        herd.press("See what happens")
    herd.page.fill("#control-search", "algorithm")
    with herd.changing():
        herd.control("server.limit.requests.kind").select_option("fixed-window")
    herd.page.fill("#control-search", "time per request")
    herd.set("server.service", "5s")


def test_a_swept_setting_is_marked_and_keeps_its_sweep(visit):
    text = LOSING + '[vary]\n"workload.clients" = [10, 20]\n'
    playground = visit(link=link_to(name="s", text=text)).settle()
    expect(playground.page.locator(".badge:visible")).to_have_count(1)
    playground.control("workload.clients", "slider").press("ArrowRight")
    expect(playground.page.locator("#notice")).to_contain_text("is swept")
    assert playground.text == text


def test_a_slider_goes_on_from_a_number_with_a_comma(losing):
    losing.set("workload.clients", "1,000")
    with losing.changing():
        losing.control("workload.clients", "slider").press("ArrowRight")
    assert "clients = 1200" in losing.text


def test_a_mended_error_clears_while_the_run_goes_on_and_it_can_be_stopped(visit):
    playground = visit(link=link_to(name="long", text=LONG.replace("10/s", "ten")))
    page = playground.page
    expect(page.locator("#problem")).to_be_visible()
    # One trial of this takes longer than a description does.
    playground.type(LONG.replace("5000", "200_000"))
    expect(page.locator("#problem")).to_be_hidden()
    expect(page.locator('[data-part="workload"]')).to_contain_text("200000 calls")
    playground.type(LONG)
    expect(page.locator("#run-status")).to_contain_text(re.compile("Early.* about .* left"))
    playground.press("Stop")
    expect(page.locator("#run-status")).to_contain_text("Stopped after")
    assert list(playground.rows()) == ["openai"]


def test_opening_a_pane_draws_the_charts_again_and_runs_nothing(losing):
    page = losing.page
    page.evaluate("""new MutationObserver(() => { window.hasRun = true; })
        .observe(document.getElementById("results"), { attributeFilter: ["data-state"] })""")
    chart = page.locator("#charts svg").first
    width = chart.get_attribute("width")
    losing.press("TOML")
    expect(chart).not_to_have_attribute("width", width)
    assert page.evaluate("window.hasRun") is None


def test_undo_in_the_editor_leaves_the_caret_where_the_change_was(losing):
    losing.press("TOML")
    editor, place = losing.page.locator("#editor"), LOSING.index("\nworkload")
    editor.focus()
    editor.evaluate("(editor, place) => editor.setSelectionRange(place, place)", place)
    losing.page.keyboard.type("5")
    losing.page.keyboard.press("Control+z")
    expect(editor).to_have_value(LOSING)
    assert editor.evaluate("editor => editor.selectionStart") == place


def test_enter_in_the_gallery_opens_the_scenario_of_that_name(herd):
    herd.press("Scenarios")
    herd.page.keyboard.type("slow-zone\n")
    expect(herd.page).to_have_title("slow-zone · retrystorm")
    expect(herd.page.locator("#gallery")).to_be_hidden()


def test_a_fit_is_the_scenario_everywhere_and_a_new_log_replaces_it(herd):
    herd.drop("attempts.csv", log_of(7, "odd"))
    expect(herd.page.locator("#fit-status")).to_contain_text("status=NAME")
    assert "--" not in herd.page.inner_text("#fit-status")
    herd.page.fill("#fit-columns", "status=odd")
    herd.page.keyboard.press("Enter")
    expect(herd.page.locator("#editor")).to_have_value(re.compile("burst = 7"))
    herd.page.click("#results-tab")
    herd.drop("attempts.csv", log_of(12))
    expect(herd.page.locator("#editor")).to_have_value(re.compile("burst = 12"))
    expect(herd.page.locator("#fit-columns")).to_have_value("")
    expect(herd.open_tab("advice")).to_be_visible()
    assert "burst = 12" in herd.download_from_menu("as TOML")


def test_a_picture_is_not_a_log(herd):
    herd.drop("shot.png", list(herd.page.screenshot()))
    expect(herd.page.locator("#fit-status")).to_contain_text("not a log")
    assert herd.text == HERD


def test_traces_and_then_a_config_are_imported(herd):
    def span(trace, number, service, kind, start, end):
        ids = {"traceId": f"{trace + 1:032x}", "spanId": f"{4 * trace + number:016x}"}
        ids |= {"parentSpanId": f"{4 * trace + number - 1:016x}"} if number > 1 else {}
        times = [str((1_700_000_000_000 + 100 * trace + at) * 1_000_000) for at in (start, end)]
        own = {**ids, "name": "GET", "kind": kind, "startTimeUnixNano": times[0], "endTimeUnixNano": times[1]}
        name = {"key": "service.name", "value": {"stringValue": service}}
        return {"resource": {"attributes": [name]}, "scopeSpans": [{"spans": [own]}]}

    parts = [(1, "shop", 2, 0, 30), (2, "shop", 3, 5, 25), (3, "cart", 2, 6, 24)]
    herd.drop(
        "traces.json", json.dumps({"resourceSpans": [span(n, *part) for n in range(200) for part in parts]})
    )
    expect(herd.page.locator(".box > b")).to_have_text(["Clients", "shop", "cart"])
    herd.drop("mesh.yaml", MESH)
    expect(herd.page.get_by_role("button", name="Calls from shop to cart")).to_contain_text("5 attempts")
    expect(herd.settle().page.locator("#imported")).to_be_visible()


def test_a_chart_downloads_as_it_is_seen(losing):
    figure = losing.page.locator("#charts figure").first
    losing.press("Dark")
    figure.get_by_text("Title and size").click()
    for label, value in [("Title", "<Mine> & more"), ("Width, px", "1000"), ("Height, px", "500")]:
        figure.get_by_label(label, exact=True).fill(value)
    png = losing.download(figure.get_by_text("PNG", exact=True).click)
    assert struct.unpack(">II", png[16:24]) == (1000, 500)
    svg = losing.download(figure.get_by_text("SVG", exact=True).click).decode()
    assert "&lt;Mine&gt; &amp; more" in svg
    background = re.search(r'<rect[^>]* fill="rgb\((\d+)', svg)
    assert int(background[1]) < 50


def test_advice_never_shows_another_scenarios_answer(losing):
    losing.open_tab("advice")
    losing.type(LONG)
    expect(losing.page.locator("#advice-output")).to_be_hidden()
    expect(losing.page.locator("#advice-status")).to_contain_text("trials so far")
