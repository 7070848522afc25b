"""The playground in headless Chromium, in both forms.

$RETRYSTORM_ENGINE names the WebAssembly that `web/build` compiles, and $RETRYSTORM_NODE_MODULES a folder
that holds axe-core.
"""

import base64
import gzip
import json
import os
import re
import time
from pathlib import Path

import pytest
from playing import CALLS, HERD, HERD_POLICIES, LONG, LOSING, MARKUP, PHONE, REPLAY, ROOT, command, link_to
from playwright.sync_api import expect


def test_it_opens_on_the_herd_with_the_verdict_in_view(herd):
    assert list(herd.rows()) == HERD_POLICIES
    expect(herd.page.locator(".verdict").first).to_be_in_viewport(ratio=1)
    assert herd.page.locator("#charts svg").count() >= 3


@pytest.mark.parametrize("name", ["herd", "llm-batch", "cache-flush", "gateway-fallback", "reconnect"])
def test_the_figures_are_those_of_the_command_line(visit, name):
    text = re.sub(r"(?m)^trials = .*\n", "", (ROOT / f"scenarios/{name}.toml").read_text())
    text = "trials = 3\n" + text
    playground = visit(link=link_to(name=name, text=text)).settle()
    assert playground.download_from_menu("as CSV") == command("run", "-", "--format=csv", text=text)


def test_a_slider_moves_the_text_and_the_table(herd):
    with herd.changing():
        herd.control("workload.clients", "slider").press("ArrowRight")
    assert herd.text == HERD.replace("clients = 100", "clients = 120")
    # The 100 calls past the burst go at 10 a second.
    assert herd.column("completion")["paced"] == "10.0 s"
    markdown = command("run", "herd", "--clients=120", "--format=markdown")
    assert f"| full-jitter | {' | '.join(herd.rows()['full-jitter'])} |" in markdown


def test_a_drag_ends_on_its_last_value_and_is_one_step_to_undo(herd):
    box = herd.control("server.limit.requests.burst", "slider").bounding_box()
    middle = box["y"] + box["height"] / 2
    with herd.changing():
        herd.page.mouse.move(box["x"] + box["width"] / 2, middle)
        herd.page.mouse.down()
        herd.page.mouse.move(box["x"] + box["width"], middle, steps=15)
        herd.page.mouse.up()
    expect(herd.page.locator("#editor")).to_have_value(re.compile("burst = 600"))
    assert set(herd.settle().column("attempts/call").values()) == {"1.00"}
    herd.press("Undo")
    expect(herd.page.locator("#editor")).to_have_value(HERD)


def test_the_controls_follow_the_text(herd):
    herd.type(HERD.replace("clients = 100", "clients = 37"))
    expect(herd.control("workload.clients")).to_have_value("37")


def test_policies_are_added_copied_renamed_changed_and_removed(losing):
    with losing.changing():
        losing.page.select_option("#policy-to-add", "paced")
        losing.press("Add the policy")
    with losing.changing():
        losing.press("Copy openai")
    expect(losing.page.get_by_label("Name of openai-2")).to_be_focused()
    with losing.changing():
        losing.page.get_by_label("Name of openai-2").fill("patient")
        losing.page.keyboard.press("Enter")
    expect(losing.page.get_by_label("Name of patient")).to_be_focused()
    losing.set("policy.patient.attempts", "50")
    with losing.changing():
        losing.press("Remove openai")
    assert list(losing.rows()) == ["paced", "patient"]
    assert losing.column("lost").get("patient", "0") == "0"
    assert losing.text.startswith("# Mine.")


def test_an_error_shows_at_its_line_above_the_last_good_result(losing):
    rows = losing.rows()
    losing.type(LOSING.replace("10/s", "ten"))
    expect(losing.page.locator("#run-status")).to_contain_text("Stale")
    expect(losing.page.locator("#lines .is-wrong")).to_contain_text("ten")
    assert losing.rows() == rows
    losing.type(LOSING)
    expect(losing.settle().page.locator("#problem")).to_be_hidden()


def test_the_gallery_opens_a_scenario_by_its_question(herd):
    herd.press("Scenarios")
    assert herd.page.locator("#questions button").count() == len(list(ROOT.glob("scenarios/*.toml")))
    herd.page.keyboard.type("spend cap")
    with herd.changing():
        herd.page.get_by_text("How long does each policy stall").click()
    assert herd.text == (ROOT / "scenarios/spend-cap.toml").read_text()


def test_the_storm_plays_pauses_scrubs_and_follows_a_call(herd):
    herd.open_tab("storm")
    expect(herd.page.locator("#clock")).not_to_have_text("0 s")
    herd.press("Pause")
    herd.page.locator("#scrubber").press("End")
    traced = command("trace", "herd", "--policy=no-jitter", "--format=jsonl").splitlines()
    attempts = [event for event in map(json.loads, traced) if event["event"] == "attempt"]
    tally = f"{len(attempts)} attempts · {len(attempts) - 100} rejected · 100 calls succeeded"
    expect(herd.page.locator(".tally").first).to_have_text(tally)
    herd.page.select_option("#storm-call", "70")
    story = herd.page.locator(".story").first
    expect(story.locator("li")).to_have_count(sum(event["call"] == 70 for event in attempts) + 1)
    expect(story).to_contain_text("429 from the limit “requests”")


def test_a_pin_shows_what_a_change_did(losing):
    losing.press("Pin this result")
    losing.set("server.limit.requests.burst", "60")
    expect(losing.page.locator("#difference")).to_contain_text("server.limit.requests.burst 20 → 60")
    expect(losing.page.locator("#difference .better").first).to_contain_text("better")


def test_a_key_is_swept_and_then_left(losing):
    losing.press("Sweep a setting")
    losing.page.select_option("#sweep-key", "workload.clients")
    losing.page.fill("#sweep-values", "10,50,90")
    with losing.changing():
        losing.press("Sweep")
    expect(losing.page.locator("#findings table").first.locator("tbody tr")).to_have_count(3)
    with losing.changing():
        losing.press("Stop sweeping: Client processes")
    assert list(losing.rows()) == ["openai"]


def test_advice_is_applied_and_its_code_copied(losing):
    assert losing.column("lost")["openai"] != "0"
    losing.open_tab("advice")
    with losing.changing():
        losing.press("Apply: Advice")
    assert losing.column("lost").get("openai", "0") == "0"
    losing.open_tab("code")
    losing.press("Copy the code")
    assert losing.copied() == command("export", "-", "--to=python", text=losing.text)


def test_a_dropped_log_is_fitted_survives_a_reload_and_opens_as_a_scenario(herd):
    flags = ["--policy=full-jitter", "--burst=7", "--rate=4/s", "--format=csv"]
    herd.drop("attempts.csv", command("trace", "herd", *flags))
    expect(herd.page.locator("#fit-output")).to_contain_text("token bucket of burst 7 at 4/s")
    expect(herd.page.locator("#editor")).to_have_value(re.compile("burst = 7"))
    herd.page.reload()
    herd.press("See the results")
    herd.settle()
    expect(herd.control("server.limit.first.burst")).to_have_value("7")


def test_a_link_a_reload_and_back_lose_nothing(herd, visit):
    herd.press("Pin this result")
    herd.set("workload.clients", "50")
    herd.set("server.limit.requests.rate", "5/s")
    text, rows = herd.text, herd.rows()
    herd.press("Copy link")
    opened = visit(herd.copied()).settle()
    assert (opened.text, opened.rows()) == (text, rows)
    expect(opened.page.locator("#difference")).to_contain_text("workload.clients 100 → 50")

    herd.page.reload()
    assert (herd.settle().text, herd.rows()) == (text, rows)
    herd.page.go_back()
    expect(herd.control("server.limit.requests.rate")).to_have_value("10/s")
    expect(herd.control("workload.clients")).to_have_value("50")
    herd.press("Redo")
    expect(herd.page.locator("#editor")).to_have_value(text)


def test_an_edit_survives_a_reload_that_overtakes_its_link(herd, publish):
    def answer_late(route):
        # The old page goes on meanwhile, and writes the edit into its address.
        time.sleep(1)
        route.continue_()

    herd.page.route(publish(), answer_late)
    herd.type(LOSING)
    herd.page.reload()
    assert herd.settle().text == LOSING
    herd.press("Undo")
    expect(herd.page.locator("#editor")).to_have_value(HERD)


def test_the_bare_address_opens_afresh_in_a_tab_that_has_edits(herd, publish):
    herd.type(LOSING)
    expect(herd.page).to_have_url(re.compile("#"))
    herd.page.goto(publish())
    assert herd.settle().text == HERD


def test_charts_the_scenario_and_the_report_are_downloaded(losing):
    figure = losing.page.locator("#charts figure").first
    assert losing.download(figure.get_by_text("SVG", exact=True).click).startswith(b"<svg")
    assert losing.download(figure.get_by_text("PNG", exact=True).click).startswith(b"\x89PNG")
    assert losing.download_from_menu("as TOML") == LOSING
    assert "<svg" in losing.download_from_menu("The report")


def test_a_long_run_shows_early_trials_and_a_change_cancels_it(visit):
    playground = visit(link=link_to(name="long", text=LONG))
    expect(playground.page.locator("#run-status")).to_have_text(re.compile(r"Early: .* of 1,000,000 trials"))
    assert list(playground.rows()) == ["openai"]
    playground.type(LOSING)
    expect(playground.page.locator("#run-status")).to_have_text("20 trials")


def test_a_scenario_too_large_gets_a_message(visit, form):
    calls = "15_000_000" if form == "file" else "900_000_000"
    playground = visit(link=link_to(name="vast", text=LOSING.replace("60", calls)))
    expect(playground.page.locator("#problem")).to_contain_text(
        "too large for a browser" if form == "file" else "limit"
    )
    playground.type(LOSING)
    playground.settle()


def test_names_in_a_link_stay_text(visit):
    quoted = json.dumps(MARKUP)
    text = (
        LOSING.replace('["openai"]', f"[{quoted}]")
        + f"description = {quoted}\npolicy.{quoted}.use = 'openai'\n"
    )
    text += f"server.limit.{quoted} = {{ burst = 9, rate = '9/s' }}\n"
    playground = visit(link=link_to(name=MARKUP, text=text, pinned=LOSING, view={"call": "30"})).settle()
    assert list(playground.rows()) == [MARKUP]
    for tab in ["storm", "advice", "code"]:
        expect(playground.open_tab(tab)).to_be_visible()
    assert playground.page.locator("mark, img").count() == 0
    assert playground.page.evaluate("window.injected") is None


def test_a_link_cannot_read_a_file_until_the_user_drops_it(visit, tmp_path):
    (tmp_path / "calls.csv").write_text(CALLS)
    playground = visit(link=link_to(name="s", text=REPLAY.replace("calls.csv", str(tmp_path / "calls.csv"))))
    expect(playground.page.locator("#problem")).to_contain_text("only the files that are dropped on it")
    playground.drop("calls.csv", CALLS)
    assert list(playground.settle().rows()) == ["paced"]


def test_a_link_without_its_large_log_does_not_take_another_of_that_name(visit, publish, tmp_path):
    (tmp_path / "mine.toml").write_text(REPLAY)
    (tmp_path / "calls.csv").write_text(CALLS)
    sender = visit(publish(str(tmp_path / "mine.toml"))).settle()
    sender.press("Pin this result")
    sender.drop("calls.csv", "time\n" + "".join(f"{time**1.1 / 1000:.9f}\n" for time in range(9000)))
    expect(sender.page.locator("#notice")).to_contain_text("The pin is taken away")
    sender.press("Copy link")
    expect(visit(sender.copied()).page.locator("#problem")).to_contain_text("calls.csv")


def carried_by(address):
    """The state in a link, with each of its files unpacked."""
    state = json.loads(gzip.decompress(base64.urlsafe_b64decode(address.split("#1.")[1] + "==")))
    files = {**state["files"], **state["log"]}.values()
    return state, b"".join(gzip.decompress(base64.b64decode(file)) for file in files).decode()


def test_no_link_holds_more_of_a_dropped_file_than_the_engine_uses(herd, visit):
    lines = (
        f"{i / 10 + 0.01:.2f},{200 if i % 10 < 5 else 429},SECRET-{i % 3},Bearer SECRET" for i in range(200)
    )
    herd.drop("calls.csv", "time,status,user,authorization\n" + "\n".join(lines))
    expect(herd.page.get_by_role("button", name="See the results")).to_be_visible()
    herd.page.wait_for_url("**#1.*")
    assert carried_by(herd.page.url)[1] == ""
    herd.press("Copy link")
    link = herd.copied()
    assert "attempts" in carried_by(link)[1]
    assert "SECRET" not in str(carried_by(link))
    reader = visit(link)
    reader.press("See the results")
    assert list(reader.settle().rows()) == ["full-jitter"]


def test_a_file_dropped_by_mistake_goes_nowhere(herd):
    herd.drop(".env", "OPENAI_API_KEY=SECRET")
    expect(herd.page.locator("#log-name")).to_have_text(".env")
    herd.press("Copy link")
    assert carried_by(herd.copied())[0]["log"] == {}
    herd.drop("mine.toml", LOSING)
    herd.settle()
    assert herd.page.evaluate("history.state.log") == ""


def test_a_broken_file_shows_nothing_of_the_scenario_before_it(herd):
    herd.drop("broken.toml", "[workload")
    expect(herd.page.locator("#run-status")).to_have_text("No result")
    expect(herd.page.locator("h1")).to_have_text("broken")
    assert herd.page.locator("table, #controls input").count() == 0


def test_control_z_undoes_a_value_that_was_entered(herd):
    herd.set("workload.clients", "50")
    herd.page.keyboard.press("Control+z")
    expect(herd.page.locator("#editor")).to_have_value(HERD)


def test_a_damaged_link_says_so(visit):
    playground = visit(link=link_to(name="mine", text=LOSING)[:-20])
    expect(playground.page.locator("#notice")).to_contain_text("damaged")
    assert list(playground.settle().rows()) == HERD_POLICIES


def test_it_opens_on_a_given_scenario_with_its_log(visit, publish, tmp_path):
    (tmp_path / "mine.toml").write_text(REPLAY)
    (tmp_path / "calls.csv").write_text(CALLS)
    address = publish(str(tmp_path / "mine.toml"))
    (tmp_path / "calls.csv").unlink()
    playground = visit(address).settle()
    assert (playground.text, list(playground.rows())) == (REPLAY, ["paced"])


def test_the_keyboard_alone_reaches_a_slider_and_the_storm(herd):
    def tab_to(element_id):
        for _ in range(200):
            herd.page.keyboard.press("Tab")
            if herd.page.evaluate("document.activeElement.id") == element_id:
                return
        pytest.fail(f"Tab never reaches {element_id}")

    tab_to("slider:server.limit.requests.rate")
    with herd.changing():
        herd.page.keyboard.press("ArrowLeft")
    tab_to("results-tab")
    herd.page.keyboard.press("ArrowRight")
    herd.await_tab("storm")
    tab_to("scrubber")


@pytest.mark.parametrize("options", [{"color_scheme": "light"}, {"color_scheme": "dark", "viewport": PHONE}])
def test_no_view_overflows_or_has_a_serious_finding_from_axe(visit, options):
    if "RETRYSTORM_NODE_MODULES" not in os.environ:
        pytest.skip(".ci/run installs axe-core")
    axe = Path(os.environ["RETRYSTORM_NODE_MODULES"], "axe-core/axe.min.js").read_text()
    view = {"call": "30", "policy": "no-jitter"}
    playground = visit(link=link_to(name="herd", text=HERD, pinned=LOSING, view=view), **options).settle()
    page = playground.page
    page.evaluate(axe)

    def check():
        violations = page.evaluate("axe.run()")["violations"]
        serious = [one for one in violations if one["impact"] in ("serious", "critical")]
        assert [(one["id"], one["nodes"][0]["html"]) for one in serious] == []
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    check()
    page.click('[data-part="server"]')
    with playground.changing():
        playground.press("Add: Outage")
    check()
    for tab in ["storm", "advice", "code"]:
        playground.open_tab(tab)
        check()
    playground.drop("attempts.csv", command("trace", "herd", "--policy=full-jitter", "--format=csv"))
    expect(page.locator("#fit-output")).to_be_visible()
    check()
    page.click("#results-tab")
    playground.type(HERD.replace("10/s", "ten"))
    expect(page.locator("#problem")).to_be_visible()
    check()
    playground.press("Scenarios")
    check()
    page.locator("#gallery").get_by_text("A job against a rate limit").click()
    check()
