import pytest
from browsing import PHONE, assert_accessible, button
from live import eventually, now
from playwright.sync_api import expect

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
