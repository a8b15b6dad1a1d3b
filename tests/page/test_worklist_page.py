import re

import pytest
from browsing import PHONE, assert_accessible, button
from live import eventually, now
from playwright.sync_api import expect

from pulseward.core.clock import DAY
from pulseward.simulator.at_home import home_patients


@pytest.fixture(scope="module", autouse=True)
def at_home(ward):
    for patient in home_patients(now()):
        ward.post("patients", patient.details())
        ward.publish((f"{patient.id}/vitals", patient.history().payload))
    eventually(lambda: ward.get("worklist")["due"] == 6)


@pytest.mark.parametrize(("options", "number"), [({}, 2), (PHONE, 3)], ids=["wide", "phone"])
def test_a_review_moves_a_patient_off_the_list_and_the_filter_survives_back(signed_in, options, number):
    page = signed_in("worklist", **options)
    row = page.locator(f"li[data-row=home-0{number}]")
    expect(row.get_by_role("link", name="Call")).to_have_attribute("href", f"tel:+1202555010{number}")
    assert_accessible(page)
    button(row, "Reviewed").click()
    page.get_by_label("Note").fill("Phoned <b>today</b>")
    assert_accessible(page)
    button(page.get_by_role("dialog"), "Reviewed").click()
    page.mouse.move(0, 0)
    expect(row).to_have_count(0)
    page.get_by_role("button", name="Reviewed (").click()
    expect(row).to_contain_text("by admin: Phoned <b>today</b>")
    row.get_by_role("link", name=f"Home patient {number}", exact=True).click()
    expect(page.get_by_role("heading", name=f"Home patient {number}")).to_be_visible()
    page.go_back()
    expect(row).to_contain_text("Phoned")


@pytest.mark.parametrize(("options", "patient"), [({}, "scale-1"), (PHONE, "scale-2")], ids=["wide", "phone"])
def test_a_patient_who_weighs_daily_opens_on_their_own_weight_and_a_month(ward, signed_in, options, patient):
    ward.post("patients", {"id": patient, "profile": "home", "dry_weight": 70})
    days = [
        {"ts": now() - day * DAY, "weight": 73 - min(day, 6) / 2, "sbp": 118, "hr": 70} for day in range(20, -1, -1)
    ]
    ward.publish((f"{patient}/vitals", [*days, {"ts": now() + 1, "weight": 25}]))
    eventually(lambda: ward.get(f"patients/{patient}/summary")["above_dry_weight"] == 3)
    page = signed_in(f"patients/{patient}", **options)
    expect(page.locator(".tile").first).to_contain_text(re.compile(r"Weight.*73\.0.*\+3\.0 from dry"))
    expect(button(page, "4 wk")).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".plots > *").first).to_contain_text("Weight")
    assert_accessible(page)
