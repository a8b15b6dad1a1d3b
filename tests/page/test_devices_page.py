import pytest
from browsing import PHONE, assert_accessible, button, go
from live import now
from playwright.sync_api import expect

from pulseward.core import clock

HOUR = clock.HOUR


@pytest.mark.parametrize(
    ("name", "options"), [("wide", {"timezone_id": "UTC"}), ("phone", PHONE | {"timezone_id": "UTC"})]
)
def test_a_device_is_added_lent_and_taken_back(ward, signed_in, name, options):
    device, patient = f"scale-{name}", f"home-{name}"
    ward.post("patients", {"id": patient, "name": "Patient 12"})
    page = signed_in("admin/devices", **options)
    dialog = page.get_by_role("dialog").last
    button(page, "Add a device").click()
    dialog.get_by_label("Name").fill(device)
    button(dialog, "Add").click()
    secret = dialog.get_by_role("textbox", name="Secret").input_value()
    assert_accessible(page)
    button(dialog, "Done").click()

    def send(**reading):
        headers = {"Authorization": f"Bearer {secret}"}
        return ward.http.post(f"/api/v1/devices/{device}/readings", json=reading, headers=headers).status_code

    def hours_ago(hours):
        return clock.iso(now() - hours * HOUR)[:14] + "07:09"

    assert send(weight=80, battery=15) == 422
    expect(page.get_by_role("row", name=device)).to_contain_text("Sends while not lent")
    assert_accessible(page)
    go(page, "admin/refusals")
    expect(page.get_by_role("listitem").filter(has_text=device)).to_contain_text("Device was not lent")
    assert_accessible(page)

    nurse = ward.post("users", {"name": f"nurse-{name}", "role": "nurse"}).json()["token"]
    bedside = signed_in(f"patients/{patient}", token=nurse, **options)
    card, dialog = bedside.get_by_role("region", name="Devices"), bedside.get_by_role("dialog").last
    button(card, "Lend a device").click()
    dialog.get_by_role("combobox").select_option(device)
    dialog.get_by_label("From").fill(hours_ago(6))
    assert_accessible(bedside)
    button(dialog, "Lend").click()
    expect(card).to_contain_text("15%, low")
    assert send(weight=80, ts=now() - HOUR) == 200
    assert_accessible(bedside)

    button(card, f"Take back: {device}").click()
    dialog.get_by_label("Returned at").fill(hours_ago(3))
    button(dialog, "Take back").click()
    button(dialog, "Take back and mark them").click()
    expect(card).to_contain_text("Ask a physician to retract them.")
    assert_accessible(bedside)

    go(page, "admin/devices")
    expect(page.get_by_role("row", name=device)).to_contain_text("Readings to retract")
    button(page, f"Lend: {device}").click()
    page.get_by_role("dialog").get_by_label("Patient").fill(patient)
    button(page, "Find").click()
    button(page.get_by_role("dialog"), "Lend").click()
    expect(page.get_by_role("row", name=device)).to_contain_text("Patient 12")
    assert_accessible(page)
