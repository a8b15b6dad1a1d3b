"""The preview in the Limits dialog, the summary for a visit and the alarm report, in a real browser."""

import re

import pytest
from browsing import PHONE, assert_accessible, button, go
from live import eventually, now
from playwright.sync_api import expect

from pulseward.core.clock import DAY, MINUTE

SIZES = pytest.mark.parametrize("size", [{}, PHONE], ids=["wide", "phone"])


@pytest.fixture(scope="module", autouse=True)
def month(ward):
    details = {"name": "<i>Patient 12</i>", "record_number": "R-0012", "profile": "home", "dry_weight": 79.5}
    ward.post("patients", {"id": "p12"} | details)
    ward.http.patch("/api/v1/patients/p12/limits", json={"hr.above.medium": 110})
    readings = {
        age: {
            "ts": now() - age * DAY - MINUTE,
            "weight": 80 + age % 3 / 5 + max(0, 4 - age) * 0.8,
            "spo2": 95 + age % 3,
        }
        | {"sbp": 125 + age * 7 % 13, "dbp": 74 + age * 5 % 9, "hr": 68 + age * 3 % 11}
        for age in range(28, -1, -1)
        if age not in (11, 12)
    }
    readings[5] |= {"sbp": 165}
    readings[2] |= {"event": "breathless"}
    readings[16] |= {"sbp": 192}
    ward.publish(("p12/vitals", list(readings.values())))
    alert = eventually(lambda: ward.alerts(patient="p12", kind="hypertension", active=False)[0]["id"])
    ward.post(f"alerts/{alert}/verdict", {"true_alarm": False})
    eventually(lambda: ward.get("patients/p12/summary")["vitals"])


@SIZES
def test_limits_are_previewed_and_an_error_stands_in_view_beside_its_field(ward, signed_in, size):
    page = signed_in("patients/p12", **size)
    button(page, "Limits").click()
    preview, fault = page.locator(".limits-preview"), page.locator("dialog .fault")
    page.locator("[name='sbp.above.medium']").fill("150")
    expect(preview).to_contain_text("hypertension from 0 to 1")
    page.get_by_text("Show the alerts").click()
    expect(preview.get_by_text("Systolic pressure reached 165")).to_be_visible()
    expect(preview).to_be_in_viewport(ratio=1)
    assert_accessible(page)

    wrong = page.locator("[name='spo2.below.high']")
    wrong.fill("0.85")
    page.locator("[name='weight_gain_7d.above.medium']").focus()
    button(page, "Save").click()
    expect(fault).to_have_text("This limit is 0.85, but must be from 60 to 96.")
    expect(fault).to_be_in_viewport(ratio=1)
    expect(wrong).to_have_accessible_description(re.compile("This limit"))
    expect(wrong).to_be_focused()
    assert_accessible(page)
    wrong.fill("")
    page.locator("[name='hr.above.high']").fill("100")
    expect(fault).to_contain_text("“Heart rate above” (medium) is 110, beyond this limit at 100")
    assert [limit["threshold"] for limit in ward.get("patients/p12/limits")["items"] if limit["overridden"]] == [110]


@SIZES
def test_the_summary_shows_the_period_and_prints_on_two_sheets_at_most(signed_in, size):
    page = signed_in("summary/p12", **size)
    sheet = page.locator(".visit")
    for shown in ("<i>Patient 12</i>", "+3.7 kg from dry weight", "Breathless", "False alarm", "110 default 130"):
        expect(sheet).to_contain_text(shown)
    expect(page.get_by_role("img", name=re.compile("by day"))).to_have_count(4)
    assert_accessible(page)
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) in (1, 2)

    button(page, "7 days").click()
    expect(sheet).to_contain_text("of 7 days")
    go(page, "ward")
    page.go_back()
    expect(sheet).to_contain_text("of 7 days")
    page.emulate_media(media="print")
    for hidden in (page.locator("#top"), button(page, "Print")):
        expect(hidden).to_be_hidden()


@SIZES
def test_the_alarm_report_names_kinds_and_patients_and_is_saved_as_csv(signed_in, size):
    page = signed_in("reports", **size)
    expect(page.locator("tr", has_text=re.compile("^Hypertension"))).to_contain_text("100% of 1")
    expect(page.locator("main").get_by_role("link", name="<i>Patient 12</i>")).to_be_visible()
    assert_accessible(page)
    with page.expect_download() as download:
        button(page, "Download CSV").click()
    assert ",kind,hypertension," in download.value.path().read_text()
    page.get_by_label("From").fill("2150-01-01")
    expect(page.locator("main .fault")).to_have_text("The first day is after the last.")
