"""ECG and rhythm on the ward page, in headless Chromium."""

import re

import numpy as np
import pytest
from browsing import PHONE
from live import eventually, now
from playwright.sync_api import expect

HZ, MM = 250, 96 / 25.4


def send(ward, patient, start, seconds, **more):
    """A beat of 1 mV each second, on an offset of 80 mV."""
    phase = (start / 1000 + np.arange(seconds * HZ) / HZ) % 1
    samples = 80 + np.exp(-(((phase - 0.5) / 0.016) ** 2)) + 0.2 * np.exp(-(((phase - 0.76) / 0.06) ** 2))
    segment = {"ts": start, "hz": HZ, "samples": samples.round(3).tolist()} | more
    ward.post(f"patients/{patient}/ecg", segment).raise_for_status()


def report(ward, patient, ts, event="palpitations"):
    ward.post(f"patients/{patient}/readings", {"ts": ts, "event": event}).raise_for_status()
    return eventually(lambda: ward.alerts(patient=patient, kind="event")[0]["id"])


def box(locator):
    """Left, top, width and height on the paper, in millimetres."""
    return locator.evaluate("shape => ['x', 'y', 'width', 'height'].map(side => shape.getBBox()[side])")


def measured(page):
    return int(page.locator(".ecg output").inner_text().split()[0])


def test_a_strip_is_to_scale_opens_at_its_moment_grows_and_is_measured_by_mouse_and_keys(ward, signed_in):
    at = now() // 1000 * 1000 - 30_000
    send(ward, "strip", at - 30_000, 20)
    send(ward, "strip", at - 8000, 13)
    page = signed_in(f"alerts/{report(ward, 'strip', at)}")
    lead, mark = page.locator(".sheet .lead"), page.locator(".sheet .moment")
    expect(page.get_by_text("has yet to come")).to_be_visible()
    expect(mark).to_be_in_viewport()
    _, top, width, height = box(lead)
    _, _, _, pulse = box(page.locator(".calibration-mark .lead"))
    paper = page.locator(".sheet svg").bounding_box()
    assert (width, height, pulse) == pytest.approx((35 * 25, 10, 10), abs=0.3)
    assert (top + height, paper["width"] / MM) == pytest.approx((paper["height"] / MM / 2, 60 * 25), abs=0.3)
    assert lead.get_attribute("d").count("M") == 2

    x, y = mark.bounding_box()["x"], paper["y"] + paper["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 20 * MM, y, steps=3)
    page.mouse.up()
    assert measured(page) == pytest.approx(800, abs=11)
    calipers = page.get_by_role("button", name="Calipers")
    calipers.press("Enter")
    calipers.press("Enter")
    expect(page.locator(".ecg output")).to_have_text("1000 ms · 60/min")
    page.keyboard.press("Shift+ArrowRight")
    page.keyboard.press("ArrowLeft")
    assert measured(page) == 964

    send(ward, "strip", at + 5000, 25)
    expect(page.get_by_text("has yet to come")).to_be_hidden()
    assert (box(lead)[2], measured(page)) == pytest.approx((60 * 25, 964), abs=0.3)
    expect(mark).to_be_in_viewport()

    report(ward, "strip", at + 20_000, "syncope")
    page.get_by_label("Moment").select_option(str(at + 20_000))
    eventually(lambda: box(lead)[2] == pytest.approx(38 * 25, abs=0.3))
    expect(mark).to_be_in_viewport()


def test_on_a_phone_an_old_trace_is_not_live_and_a_chosen_time_is_measured_by_touch(ward, signed_in):
    send(ward, "old", now() - 20 * 60_000, 100)
    send(ward, "old", now() - 3 * 3_600_000, 30, spot=True)
    page = signed_in("", **PHONE)
    expect(page.locator("tr[data-row=old] .rhythm")).to_have_text(re.compile(r"Last read 18 min ago"))
    page.locator("tr[data-row=old] a").tap()
    expect(page.get_by_text("Not live: ended")).to_be_visible()
    expect(page.locator(".burdens li").first).to_contain_text("0%")
    timeline = page.get_by_role("slider", name="Time of the ECG")
    timeline.tap(position={"x": timeline.bounding_box()["width"] * 41 / 60, "y": 5})
    expect(page.get_by_text(re.compile(r"^Recorded "))).to_be_visible()
    for x in (50, 50 + 25 * MM):
        page.locator(".window").tap(position={"x": x, "y": 80})
    assert measured(page) == pytest.approx(1000, abs=22)
    leg, finger = page.get_by_role("slider", name="Second leg").bounding_box(), page.context.new_cdp_session(page)
    for kind, moved in (("touchStart", 0), ("touchMove", 5), ("touchMove", 10), ("touchEnd", 10)):
        point = {"x": leg["x"] + 16 + moved * MM, "y": leg["y"] + 40}
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    eventually(lambda: measured(page) == pytest.approx(1400, abs=33))
    # Chromium takes a tap that follows a flick for one that stops it.
    page.locator(".entries button").click()
    expect(page.get_by_text("Handheld recording,")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.get_by_role("button", name="Newest").tap()
    send(ward, "old", now() - 10_000, 10)
    expect(page.locator(".viewer").get_by_text("Live", exact=True)).to_be_visible()
    page.route("**/ecg", lambda route: route.abort())
    expect(page.locator(".ecg.stopped")).to_be_visible()

    page.get_by_role("button", name="Details").tap()
    page.get_by_role("dialog").get_by_label("Atrial fibrillation").select_option("true")
    page.get_by_role("button", name="Save").tap()
    expect(page.get_by_text("Known AF")).to_be_visible()


def test_a_patient_with_only_a_handheld_device_has_its_recording_and_a_strip_for_a_symptom(ward, signed_in):
    send(ward, "handheld", now() - 40_000, 30, spot=True)
    alert, page = report(ward, "handheld", now() - 45_000), signed_in("patients/handheld")
    page.locator(".entries button").click()
    expect(page.locator(".viewer .sheet .lead")).to_be_visible()
    page.locator(f"li[data-row='{alert}'] a").click()
    expect(page.locator(".alert-strip .sheet .lead")).to_be_visible()


def test_nothing_about_rhythm_is_asked_for_a_patient_who_has_none(ward, signed_in):
    alert, page, asked = report(ward, "plain", now()), signed_in(""), []
    page.on("request", lambda request: asked.append(request.url))
    page.locator("tr[data-row=plain] a").click()
    page.locator(f"li[data-row='{alert}'] a").click()
    expect(page.get_by_role("heading", name="Timeline")).to_be_visible()
    assert not [url for url in asked if re.search(r"/api/.*/(rhythm|ecg|strip)", url)]
    expect(page.locator(".alert-strip")).to_be_hidden()
