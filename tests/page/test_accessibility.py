"""Axe's rules on the ward, a patient, the alerts, the models and their dialogs."""

import numpy as np
import pytest
from browsing import PHONE, assert_accessible, button, go
from live import eventually, now
from playwright.sync_api import expect

DIALOGS = ("Details", "Pause", "Limits", "Clinical record", "Outcome", "Retract", "Discharge", "Export CSV")


def report(ward, patient, ts, event="palpitations"):
    ward.post(f"patients/{patient}/readings", {"ts": ts, "event": event}).raise_for_status()
    return eventually(lambda: ward.alerts(patient=patient, kind="event")[0]["id"])


@pytest.fixture(scope="module")
def alert(ward):
    details = {"name": "Patient 12", "bed": "7", "dry_weight": 70, "expect": {"weight": "1d", "hr": "1d"}}
    ward.post("patients", {"id": "traced"} | details).raise_for_status()
    beats = np.exp(-(((np.arange(60 * 250) / 250 % 1 - 0.5) / 0.016) ** 2)).round(3).tolist()
    ward.post("patients/traced/ecg", {"ts": now() - 60_000, "hz": 250, "samples": beats}).raise_for_status()
    start = now() - 80_000
    slow = [{"ts": start + at * 1000, "hr": 35 if at < 12 else 70, "spo2": 96, "dbp": 70} for at in range(80)]
    ward.post("patients/recovered/readings", slow).raise_for_status()
    ward.post(f"alerts/{report(ward, 'answered', now(), 'syncope')}/ack").raise_for_status()
    ward.post("patients/answered/mute", {"minutes": 60}).raise_for_status()
    eventually(lambda: ward.get("patients/traced")["rhythm"])
    return report(ward, "traced", now() - 30_000)


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("screen", [{}, PHONE], ids=["wide", "phone"])
def test_no_screen_or_dialog_has_a_serious_fault(ward, window, signed_in, alert, screen, scheme):
    options = screen | {"color_scheme": scheme, "reduced_motion": "reduce"}
    page = window(f"http://127.0.0.1:{ward.port}/", **options)
    expect(page.get_by_label("Access token")).to_be_visible()
    assert_accessible(page)

    page = signed_in(**options)
    page.route("**/healthz", lambda route: route.fulfill(json={"problems": ["the heartbeat was not taken"]}))
    for view, loaded, dialogs in (
        ("", "tr[data-row]", ["Enrol patient"]),
        ("patients/traced", ".sheet .lead", DIALOGS),
        ("alerts?kind=event", "li.alert", []),
        (f"alerts/{alert}", ".alert-strip .sheet .lead", ["Mute"]),
        ("models", ".quality", []),
    ):
        go(page, view)
        expect(page.locator(loaded).first).to_be_visible()
        assert_accessible(page)
        for name in dialogs:
            button(page, name).click()
            expect(page.get_by_role("dialog")).to_be_visible()
            assert_accessible(page)
            page.keyboard.press("Escape")

    button(page, "More").click()
    assert_accessible(page)
    go(page, "")
    expect(page.locator("tr[data-row]").first).to_be_visible()
    page.route("**/api/**", lambda request: request.abort())
    expect(page.locator(".strip.warning")).to_be_visible()
    assert_accessible(page)
