"""Whole jobs by clicks alone: in both forms of the playground, in Chromium and Firefox, and on a phone."""

import re
import time

import pytest

# Each way in, what its headline says, and what its advice does.
JOBS = [
    ("A job against a rate limit", "438 of 500 calls fail", "from 438 to 0"),
    ("A service with an outage", "collapses", "Advice"),
    ("A fleet that reconnects", "every-5s", "Advice"),
]


def read(viewer, selector, words):
    """Waits until the element is shown and has these words, and returns its text."""
    script = f"() => {{ const e = document.querySelector({selector!r}); return e?.checkVisibility() ? e.innerText : ''; }}"
    deadline = time.monotonic() + 180
    while words not in (text := viewer.evaluate(script)):
        assert time.monotonic() < deadline, viewer.evaluate("() => document.body.innerText")
        time.sleep(0.1)
    return text


def start(viewer, address, width, way_in):
    viewer.open(address, width)
    read(viewer, "#ways-in", way_in)
    viewer.click(f"//nav//button[b='{way_in}']")
    viewer.click("//button[.='See what happens']")


@pytest.mark.parametrize(("way_in", "headline", "advice"), JOBS)
def test_each_way_in_ends_in_a_headline_advice_and_code(viewer, publish, way_in, headline, advice):
    start(viewer, publish(), 1400, way_in)
    read(viewer, "#results .verdict", headline)
    viewer.click("//button[@id='get-advice']")
    read(viewer, "#advice-output", advice)
    read(viewer, "#advice-output pre", "import")
    assert not re.search(
        r"\s--[a-z]", viewer.evaluate("() => document.body.textContent.split('{\"version')[0]")
    )


def test_on_a_phone_an_outage_is_added_and_the_advice_applied(viewer, publish):
    start(viewer, publish(), 390, JOBS[0][0])
    read(viewer, "#results .verdict", JOBS[0][1])
    viewer.click("//button[@data-part='server']")
    viewer.click("//button[@aria-label='Add: Outage']")
    read(viewer, "#tracks", "incident on API")
    viewer.click("//button[@id='toggle-controls']")
    read(viewer, "#results .verdict", "500 of 500 calls fail")
    viewer.click("//button[@id='get-advice']")
    read(viewer, "#advice-output", "Apply")
    viewer.click("//button[@aria-label='Apply: Advice']")
    read(viewer, "#results .verdict", "no call fails")
    assert viewer.evaluate("() => document.documentElement.scrollWidth <= innerWidth")
