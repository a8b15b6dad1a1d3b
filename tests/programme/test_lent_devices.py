"""Devices that are lent, through the API and a real broker."""

import json

import pytest
from live import eventually, now
from paho.mqtt import publish

HOUR = 3_600_000


@pytest.fixture(scope="module")
def site(own_service):
    live = own_service
    roles = {"day-nurse": "nurse", "other-nurse": "nurse", "screen": "viewer"}
    live.tokens = {name: live.post("users", {"name": name, "role": roles[name]}).json()["token"] for name in roles}
    for team, nurse in (("ours", "day-nurse"), ("theirs", "other-nurse")):
        live.http.put(f"/api/v1/teams/{team}", json={"members": [nurse]})
    return live


def ask(site, who, path, body=None, method="POST"):
    headers = {"Authorization": f"Bearer {site.tokens[who]}"}
    return site.http.request(method, f"/api/v1/{path}", json=body, headers=headers)


def set_up(site, device, *patients, team="ours"):
    site.tokens[device] = site.post("devices", {"name": device}).json()["secret"]
    for patient in patients:
        site.post("patients", {"id": patient, "team": team})


def lend(site, device, patient, since=None, until=None, who="day-nurse"):
    return ask(site, who, f"devices/{device}/loans", {"patient": patient, "from": since, "to": until})


def weights(site, patient):
    return [
        each for each in site.get(f"patients/{patient}/series", **{"from": now() - 9 * HOUR}).get("weight", ()) if each
    ]


def test_one_late_upload_reaches_each_borrower_and_the_rest_is_listed(site):
    set_up(site, "scale.1", "first", "second")
    start = now() - 8 * HOUR
    lend(site, "scale.1", "first", start, start + HOUR)
    lend(site, "scale.1", "second", start + 2 * HOUR)
    upload = [{"ts": start + n * HOUR, "weight": 70 + n, "battery": 90 - n} for n in range(3)]
    publish.single("devices/scale.1/vitals", json.dumps(upload), 1, port=site.broker.port)
    eventually(lambda: (weights(site, "first"), weights(site, "second")) == ([70], [72]))
    refusal = site.get("refusals")["items"][0]
    assert (refusal["topic"], refusal["reason"]) == ("devices/scale.1/vitals", "not_lent")
    (device,) = site.get("devices", q="SCALE.1")["items"]
    assert (device["patient"], device["battery"], len(device["loans"])) == ("second", 88, 2)
    (past,), (current,) = (site.get(f"patients/{each}/devices")["items"] for each in ("first", "second"))
    assert (past["last_contact_ts"], past["battery"], current["battery"]) == (None, None, 88)
    assert current["last_contact_ts"] == device["last_contact_ts"] is not None


def test_a_loan_recorded_late_says_that_readings_were_missed_and_they_can_be_sent_again(site):
    set_up(site, "scale-2", "late")
    reading = {"ts": now() - HOUR, "weight": 80}
    refused = ask(site, "scale-2", "devices/scale-2/readings", reading)
    assert (refused.status_code, "not_lent" in refused.text) == (422, True)
    assert lend(site, "scale-2", "late", now() - 2 * HOUR).json()["missed_readings"]
    assert ask(site, "scale-2", "devices/scale-2/readings", reading).json()["readings"] == 1
    segment = {"ts": now() - 2000, "hz": 250, "samples": [0] * 250}
    assert ask(site, "scale-2", "devices/scale-2/ecg", segment).json()["samples"] == 250
    eventually(lambda: weights(site, "late") == [80] and site.get("patients/late/ecg")["ts"] == segment["ts"])


def test_a_return_recorded_late_leaves_no_reading_under_the_patient_unmarked(site):
    set_up(site, "scale-3", "returned")
    loan, back = lend(site, "scale-3", "returned", now() - 3 * HOUR).json(), now() - 2 * HOUR
    ask(site, "scale-3", "devices/scale-3/readings", {"ts": now() - HOUR, "weight": 99})
    end = f"devices/scale-3/loans/{loan['id']}/end"
    assert ask(site, "day-nurse", end, {"to": back}).status_code == 409
    period = ask(site, "day-nurse", end, {"to": back, "leave_readings": True}).json()["misplaced"]
    assert site.get("patients/returned/devices")["items"][0]["misplaced"] == period
    site.post("patients/returned/retractions", period | {"reason": "another's"}).raise_for_status()
    assert site.get("patients/returned/devices")["items"][0]["misplaced"] is None
    eventually(lambda: weights(site, "returned") == [])


def test_a_nurse_learns_nothing_of_anothers_patient(site):
    set_up(site, "scale-4", "hidden", team="theirs")
    set_up(site, "scale-5", "own")
    theirs = lend(site, "scale-4", "hidden", who="other-nurse").json()
    replies = [
        lend(site, "scale-4", "own"),
        ask(site, "day-nurse", f"devices/scale-4/loans/{theirs['id']}/end", {}),
        ask(site, "day-nurse", "devices", method="GET"),
        ask(site, "day-nurse", "devices/scale-4", method="DELETE"),
        ask(site, "day-nurse", "devices/scale-4/readings", {"hr": 70}),
        lend(site, "scale-5", "own", who="screen"),
        ask(site, "day-nurse", "devices/available", method="GET"),
    ]
    assert [reply.status_code for reply in replies] == [409, 404, 403, 403, 403, 403, 200]
    assert not any("hidden" in reply.text for reply in replies)
    assert {"scale-4", "scale-5"} & {each["name"] for each in replies[-1].json()["items"]} == {"scale-5"}
    assert lend(site, "scale-5", "hidden").status_code == 404


def test_a_secret_sends_under_its_own_name_only_until_it_is_revoked(site):
    set_up(site, "scale-6", "borrower")
    lend(site, "scale-6", "borrower")
    paths = ["devices/scale-6/readings", "devices/scale-7/readings", "patients/borrower/readings", "devices"]
    assert [ask(site, "scale-6", path, {"hr": 70}).status_code for path in paths] == [200, 403, 403, 401]
    site.http.delete("/api/v1/devices/scale-6")
    assert ask(site, "scale-6", paths[0], {"hr": 70}).status_code == 401
    assert site.get("patients/borrower/devices")["items"][0]["to"]
    assert site.tokens["scale-6"] not in json.dumps(site.get("audit", limit=1000))


def test_a_discharged_patient_keeps_the_device_until_erased_and_is_not_enrolled_again(site):
    set_up(site, "scale-8", "leaver")
    set_up(site, "scale-9")
    lend(site, "scale-8", "leaver", now() - HOUR)
    ask(site, "scale-8", "devices/scale-8/readings", {"weight": 7777})
    site.post("patients/leaver/discharge")
    assert lend(site, "scale-9", "leaver").status_code == 409
    assert [each["discharged"] for each in site.get("devices", q="scale-8")["items"]] == [True]
    assert site.http.delete("/api/v1/patients/leaver").is_success
    assert "7777" not in json.dumps([each["excerpt"] for each in site.get("refusals")["items"]])
    assert ask(site, "scale-8", "devices/scale-8/readings", {"weight": 70}).status_code == 422
    assert site.http.get("/api/v1/patients/leaver").status_code == 404


def test_a_discharged_patients_return_can_be_corrected_but_not_into_a_new_loan(site):
    set_up(site, "scale-10", "gone")
    loan = lend(site, "scale-10", "gone", now() - 2 * HOUR, now() - HOUR).json()
    site.post("patients/gone/discharge")
    end = f"devices/scale-10/loans/{loan['id']}/end"
    assert [ask(site, "day-nurse", end, {"to": now() + ahead}).status_code for ahead in (HOUR, 0)] == [409, 200]


def test_a_device_made_for_one_patient_moves_only_once_it_is_untied(site):
    site.post("patients", {"id": "tied", "team": "ours"})
    site.tokens["patch"] = site.run("device", "add", "tied", "--name", "patch").stdout.strip()
    assert ask(site, "patch", "patients/tied/readings", {"hr": 70, "battery": 55}).is_success
    eventually(lambda: site.get("patients/tied/devices")["items"][0]["battery"] == 55)
    (loan,) = site.get("patients/tied/devices")["items"]
    end = f"devices/patch/loans/{loan['id']}/end"
    assert (loan["tied"], ask(site, "day-nurse", end, {}).status_code) == (True, 409)
    site.post("devices/patch/untie")
    assert ask(site, "patch", "patients/tied/readings", {"hr": 70}).status_code == 403
    assert ask(site, "day-nurse", end, {"to": loan["from"]}).status_code == 409
    assert ask(site, "day-nurse", end, {}).json()["misplaced"] is None


def test_a_nurse_enters_readings_but_neither_corrects_them_nor_changes_the_record(site):
    def observation(code, value, unit, status="final"):
        coded = {"code": {"coding": [{"system": "http://loinc.org", "code": code}]}, "status": status}
        when = {"effectiveDateTime": "2026-01-01T00:00:00Z", "valueQuantity": {"value": value, "code": unit}}
        return ask(site, "day-nurse", "patients/nursed/readings", {"resourceType": "Observation", **coded, **when})

    site.post("patients", {"id": "nursed", "team": "ours"})
    assert observation("8867-4", 72, "/min").json()["readings"] == 1
    assert observation("8867-4", 72, "/min", "entered-in-error").status_code == 422
    assert observation("2093-3", 200, "mg/dL").status_code == 403
    assert site.get("patients/nursed/retractions")["items"] == []
