"""The teams screen and the handover, in headless Chromium."""

import pytest
from browsing import PHONE, assert_accessible, button
from live import eventually
from playwright.sync_api import expect

WIDTHS = pytest.mark.parametrize("size", [{}, PHONE], ids=["wide", "phone"])


@pytest.fixture(scope="module")
def staff(ward):
    people = {"day-nurse": "nurse", "night-physician": "physician", "consultant": "physician", "screen": "viewer"}
    return {name: ward.post("users", {"name": name, "role": role}).json()["token"] for name, role in people.items()}


def save(page, submit="Save"):
    assert_accessible(page)
    button(page.get_by_role("dialog"), submit).click()
    expect(page.get_by_role("dialog")).to_have_count(0)


@WIDTHS
def test_a_team_is_set_up_with_its_rota_cover_and_hours_and_removed(ward, staff, signed_in, size):
    page = signed_in("admin/teams", timezone_id="Europe/Berlin", **size)
    dialog = page.get_by_role("dialog")
    button(page, "Add a team").click()
    dialog.get_by_label("Name").fill("Heart failure")
    dialog.get_by_role("group", name="Members").get_by_label("day-nurse").check()
    dialog.get_by_role("group", name="second escalation").get_by_label("consultant").check()
    save(page)

    page.get_by_role("button", name="Heart failure").click()
    button(page, "Edit weekly rota").click()
    dialog.get_by_label("Who").select_option("day-nurse")
    button(dialog, "Add a shift").click()
    night = dialog.get_by_role("group", name="Shift").last
    night.get_by_label("Who").select_option("night-physician")
    night.get_by_label("From").fill("17:00")
    night.get_by_label("Until").fill("08:00")
    dialog.get_by_label("Time zone").select_option("Europe/Berlin")
    save(page)
    expect(page.get_by_text("Mon to Fri, 17:00 to 08:00 next day")).to_be_visible()
    expect(page.get_by_text("in the coming week")).to_be_visible()

    button(page, "Edit working hours").click()
    save(page)
    expect(page.get_by_text("None set")).to_have_count(0)

    hole = ward.get("teams/Heart failure/rota")["holes"][0]
    page.locator(".rota-warning button").first.click()
    dialog.get_by_label("Who").select_option("consultant")
    save(page)
    (cover,) = ward.get("teams/Heart failure/rota")["shifts"]
    assert (cover["user"], cover["to"][:13]) == ("consultant", hole["to"][:13])
    expect(page.locator(".coming-week")).to_contain_text("consultant Cover")
    assert_accessible(page)

    button(page, "Remove team").click()
    save(page, "Remove")
    expect(page.get_by_role("button", name="Heart failure")).to_have_count(0)


@WIDTHS
def test_a_note_is_left_and_the_next_person_accepts_the_handover(ward, staff, signed_in, size):
    team, patient = ("North", "p-12") if size else ("South", "p-13")
    ward.http.put(f"/api/v1/teams/{team}", json={"members": ["day-nurse", "night-physician"]})
    days = {"user": "day-nurse", "days": ["mon", "tue", "wed", "thu", "fri"], "from": "08:00", "to": "17:00"}
    ward.http.put(f"/api/v1/teams/{team}/rota", json={"weekly": [days]})
    ward.post("patients", {"id": patient, "name": f"Patient {patient[2:]}", "bed": patient[2:], "team": team})
    ward.post(f"patients/{patient}/readings", {"event": "af"})
    alert = eventually(lambda: ward.alerts(patient=patient)[0]["id"])
    ward.post(f"alerts/{alert}/mute", {"minutes": 60, "reason": "Cardioversion at noon"})

    page = signed_in(f"handover?team={team}", staff["day-nurse"], **size)
    button(page, "Write a note").click()
    page.get_by_role("dialog").get_by_role("button", name=f"Patient {patient[2:]}").click()
    page.get_by_role("textbox", name="Note").fill("<b>Fasting</b> since six")
    save(page)

    page = signed_in(f"handover?team={team}", staff["night-physician"], **size)
    for text in ("<b>Fasting</b> since six", "Muted until", "Cardioversion at noon", "holes in the coming week"):
        expect(page.locator(".handover")).to_contain_text(text)
    button(page, "Accept handover").click()
    save(page, "Accept")
    expect(page.get_by_text("Accepted by night-physician")).to_be_visible()
    assert_accessible(page)
