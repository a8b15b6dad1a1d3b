"""The worklist of a running service."""

import signal
import sqlite3
from contextlib import closing

import pytest
from live import eventually, now
from patches import ecg, payload, whole

from pulseward.core.clock import DAY, HOUR, MINUTE
from pulseward.simulator.at_home import home_patients


@pytest.fixture(scope="module")
def site(own_service):
    return own_service


def enrol(site, patient, **details):
    assert site.post("patients", {"id": patient, "profile": "home"} | details).status_code == 201


def daily(site, patient, vital, values):
    readings = [{"ts": now() - ago * DAY, vital: value} for ago, value in enumerate(reversed(values))]
    site.publish((f"{patient}/vitals", readings[::-1]))


def row(site, patient):
    return site.get("worklist", show="all", q=patient)["items"][0]


def due(site, patient):
    return [reason["kind"] for reason in row(site, patient)["reasons"] if not reason["reviewed"]]


def test_the_demos_patients_are_listed_in_order_of_need_with_few_alerts(site):
    for patient in home_patients(now()):
        assert site.post("patients", patient.details()).status_code == 201
        site.publish((f"{patient.id}/vitals", patient.history().payload))
    wanted = {
        "home-01": ["over_dry_weight", "breathless", "weight_gain"],
        "home-05": ["af_burden"],
        "home-02": ["over_dry_weight"],
        "home-03": ["rising_pulse"],
        "home-04": ["high_pressure"],
        "home-06": ["overdue_weight"],
    }

    def listed():
        rows = site.get("worklist", q="home-")["items"]
        return {each["patient"]: sorted(reason["kind"] for reason in each["reasons"]) for each in rows}

    eventually(lambda: listed().keys() == wanted.keys() and site.alerts(kind="weight_gain"))
    assert list(listed().items()) == [(patient, sorted(kinds)) for patient, kinds in wanted.items()]
    assert len(site.alerts()) <= 5
    first = site.get("worklist", q="home-", limit=4)
    rest = site.get("worklist", q="home-", cursor=first["next"])
    assert (first["due"], first["patients"], len(rest["items"]), rest["next"]) == (6, 8, 2, None)


def test_a_review_covers_only_what_was_seen_and_is_erased_with_its_patient(site):
    enrol(site, "seen")
    daily(site, "seen", "sbp", [170])
    eventually(lambda: due(site, "seen"))
    seen = row(site, "seen")["seen"]
    site.publish(("seen/vitals", {"event": "breathless"}))
    eventually(lambda: len(due(site, "seen")) == 2)
    made = site.post("patients/seen/reviews", {"note": "Phoned", "seen": seen}).json()
    assert (made["by"], made["reasons"]) == ("admin", ["Systolic pressure reached 170 mmHg, above 160"])
    assert due(site, "seen") == ["breathless"]
    site.post("patients/seen/reviews", {})
    assert not site.get("worklist", q="seen")["items"]
    assert site.get("worklist", q="seen", show="reviewed")["items"]
    assert [each["note"] for each in site.get("patients/seen/reviews")["items"]] == [None, "Phoned"]
    for nonsense in ("é", "abc", "W10="):
        assert site.post("patients/seen/reviews", {"seen": nonsense}).status_code == 422
    site.post("patients/seen/discharge")
    assert site.http.delete("/api/v1/patients/seen").is_success
    enrol(site, "seen")
    assert (row(site, "seen")["review"], row(site, "seen")["days_with_readings"]) == (None, 0)


def test_a_retraction_and_its_undoing_leave_it_true(site):
    enrol(site, "mixed")
    daily(site, "mixed", "sbp", [120] * 9 + [178])
    # More pulses than a retraction hands to the engine, on a day that has nothing else.
    site.publish(("mixed/vitals", [{"ts": now() - 20 * DAY, "hr": 70}]))
    site.publish(("mixed/vitals", [{"ts": now() - 5 * DAY - step, "hr": 70} for step in range(0, 600_000, 1000)]))
    eventually(lambda: row(site, "mixed")["days_with_readings"] == 11 and any(row(site, "mixed")["trend"]["hr"][20:]))
    site.post("patients/mixed/reviews", {})
    period = {"from": now() - HOUR, "to": now(), "reason": "another's cuff"}
    assert site.post("patients/mixed/retractions", period).status_code == 200
    assert not row(site, "mixed")["reasons"]
    eventually(lambda: row(site, "mixed")["days_with_readings"] == 10)
    site.publish(("mixed/vitals", {"sbp": 165}))
    eventually(lambda: due(site, "mixed") == ["high_pressure"])
    retraction = site.get("patients/mixed/retractions")["items"][0]["id"]
    assert site.http.delete(f"/api/v1/patients/mixed/retractions/{retraction}").status_code == 200
    eventually(lambda: row(site, "mixed")["days_with_readings"] == 11)
    assert (row(site, "mixed")["trend"]["sbp"][-1], due(site, "mixed")) == (178, [])


@pytest.mark.parametrize("kind", ["vt", "vf", "asystole"])
def test_a_dangerous_rhythm_on_an_ecg_is_a_reason_until_it_is_retracted(site, kind):
    enrol(site, patient := f"patch-{kind}")
    recording = payload(whole(ecg(now() - 90_000, 90, (kind, 40, 20))))
    binary = {"Content-Type": "application/octet-stream"}
    site.http.post(f"/api/v1/patients/{patient}/ecg", content=recording, headers=binary).raise_for_status()
    eventually(lambda: kind in due(site, patient))
    site.post(f"patients/{patient}/retractions", {"from": now() - HOUR, "to": now(), "reason": "another's patch"})
    eventually(lambda: not due(site, patient))


def test_a_pause_is_a_reason_and_another_after_its_review_is_news(site):
    enrol(site, "pausing")
    for ago in (2 * HOUR, 0):
        site.publish(("pausing/vitals", {"ts": now() - ago, "rr": [850] * 30 + [3200] + [850] * 90}))
        eventually(lambda: due(site, "pausing") == ["pause"])
        site.post("patients/pausing/reviews", {})
        assert not due(site, "pausing")


def test_a_patient_who_goes_home_brings_their_past_and_leaves_on_discharge(site):
    daily(site, "moved", "weight", [80] * 11 + [81.8])
    site.publish(("moved/vitals", {"ts": now() - MINUTE, "event": "palpitations"}))
    eventually(lambda: site.get("patients/moved")["latest"]["event"])
    assert not site.get("worklist", show="all", q="moved")["items"]
    site.http.patch("/api/v1/patients/moved", json={"profile": "home"})
    eventually(lambda: row(site, "moved")["days_with_readings"] == 12)
    assert due(site, "moved") == ["weight_gain", "palpitations"]
    site.post("patients/moved/discharge")
    assert not site.get("worklist", show="all", q="moved")["items"]


def test_a_crash_loses_nothing_and_a_lost_state_is_made_good_from_the_series(site):
    enrol(site, "kept")
    daily(site, "kept", "sbp", [170] * 6)
    eventually(lambda: row(site, "kept")["days_with_readings"] == 6)
    site.stop(signal.SIGKILL)
    site.start().publish(("kept/vitals", {"ts": now() - 9 * DAY, "sbp": 120}))
    eventually(lambda: row(site, "kept")["days_with_readings"] == 7)
    site.stop()
    with closing(sqlite3.connect(site.folder / "data" / "records.db")) as records, records:
        records.execute("UPDATE snapshot_parts SET part = x'00'")
        records.execute("DELETE FROM journals")
    site.start(ready=False)
    eventually(lambda: row(site, "kept")["days_with_readings"] == 7)
    assert due(site, "kept") == ["high_pressure"]
