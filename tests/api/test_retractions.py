import io
import signal
import zipfile

import pytest
from conftest import running
from live import Live, eventually, now
from local_servers import Mosquitto
from spellings import bundle, component, observation

from pulseward.core.clock import iso

MINUTE = 60_000


@pytest.fixture(scope="module", params=["sqlite", "influxdb"])
def live(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("retractions")
    influx = request.getfixturevalue("influxdb") if request.param == "influxdb" else None
    for broker in running(Mosquitto(folder / "mosquitto")):
        with Live(folder, broker, influx) as service:
            yield service.start()


def send(live, patient, readings):
    assert live.post(f"patients/{patient}/readings", readings).is_success


def pulses(live, patient):
    return live.get(f"patients/{patient}/series", fields="hr")["hr"]


def copies(live, patient):
    archive = zipfile.ZipFile(io.BytesIO(live.http.get(f"/api/v1/patients/{patient}/archive.zip").content))
    return archive.read("retracted.jsonl").splitlines()


def physiology(patient):
    return patient["latest"], patient["scores"]["news2"], patient["scores"]["forecast"]


def test_a_retraction_is_counted_first_holds_across_a_crash_and_can_be_undone(live):
    end = now()
    start = end - MINUTE
    own = [{"ts": ts, "hr": 72} for ts in range(start - 120 * MINUTE, start, 5000)]
    for reading in own[::360]:
        reading |= {"sbp": 124, "dbp": 76}
    own.insert(0, {"ts": start - 10_000 * MINUTE, "weight": 80})
    other = [{"ts": ts, "hr": 170, "sbp": 130} for ts in range(start, end, 1000)]
    for patient, readings in (("mixed", own + other), ("twin", own), ("kept", own + other)):
        send(live, patient, readings)
    (alert,) = eventually(lambda: live.alerts(patient="mixed", kind="tachycardia"))
    live.post(f"alerts/{alert['id']}/ack")
    raised = {each["id"] for each in live.alerts(patient="mixed")}

    path, period = "patients/mixed/retractions", {"from": start, "to": end, "reason": "wrong bed"}
    counted = live.post(f"{path}?dry_run=true", period).json()
    assert (live.get(path)["items"], pulses(live, "mixed")[-1]) == ([], 170)
    assert physiology(live.post(path, period).json()) == physiology(live.get("patients/twin"))
    assert counted == {"readings": 60, "alerts": sum(each["retracted"] for each in live.alerts(patient="mixed"))}
    (listed,) = live.get(path)["items"]
    assert (listed["reason"], listed["by"], listed["readings"]) == ("wrong bed", "admin", 60)
    assert listed.keys() == {"id", "from", "to", "reason", "by", "ts", "readings"}
    actions = [entry["action"] for entry in live.get("audit", patient="mixed")["items"]]
    assert {f"POST /api/v1/{path}", f"POST /api/v1/{path}?dry_run=true"} <= set(actions)

    live.stop(signal.SIGKILL)
    live.start()
    send(live, "mixed", other)
    assert physiology(live.get("patients/mixed")) == physiology(live.get("patients/twin"))
    eventually(lambda: pulses(live, "mixed") == pulses(live, "twin") and len(copies(live, "mixed")) == 60)

    assert live.http.delete(f"/api/v1/patients/twin/retractions/{listed['id']}").status_code == 404
    undone = live.http.delete(f"/api/v1/{path}/{listed['id']}").json()
    assert physiology(undone) == physiology(live.get("patients/kept"))
    eventually(lambda: pulses(live, "mixed") == pulses(live, "kept"))
    assert (copies(live, "mixed"), live.get(path)["items"]) == ([], [])
    again = live.get(f"alerts/{alert['id']}")
    assert [again[field] for field in ("active", "acknowledged", "retracted", "true_alarm")] == [
        True,
        True,
        False,
        None,
    ]
    assert {each["id"] for each in live.alerts(patient="mixed")} == raised


def test_the_right_readings_of_the_period_are_taken_later_and_retracted_apart(live):
    path, ts = "patients/swapped/retractions", now() - 10 * MINUTE
    period = {"from": ts, "to": ts, "reason": "wrong bed"}
    send(live, "swapped", {"ts": ts, "hr": 70, "sbp": 120})
    assert live.post(path, period).json()["latest"] == {}
    send(live, "swapped", [{"ts": ts, "hr": 70, "sbp": 120}, {"ts": ts, "hr": 64, "sbp": 70}])
    eventually(lambda: live.alerts(patient="swapped", kind="hypotension") and pulses(live, "swapped") == [64])

    live.post(path, period)
    second, _ = live.get(path)["items"]
    assert live.http.delete(f"/api/v1/{path}/{second['id']}").json()["latest"]["hr"]["value"] == 64
    eventually(
        lambda: pulses(live, "swapped") == [64] and [b'"hr":70' in row for row in copies(live, "swapped")] == [True]
    )

    live.post("patients/swapped/discharge")
    assert live.http.delete("/api/v1/patients/swapped").status_code == 204
    send(live, "swapped", {"ts": ts, "hr": 70})
    assert (live.get("patients/swapped")["latest"]["hr"]["value"], live.get(path)["items"]) == (70, [])


def test_a_period_in_the_future_is_refused(live):
    send(live, "early", {"hr": 70})
    period = {"from": now() + 10 * MINUTE, "to": now() + 20 * MINUTE, "reason": "wrong bed"}
    assert "in the future" in live.post("patients/early/retractions", period).text
    assert live.get("patients/early/retractions")["items"] == []


def pressure(ts, value, status="amended"):
    return observation("8480-6", value, "mm[Hg]", iso(ts), status=status, subject=None)


def stored(live, patient):
    series = live.get(f"patients/{patient}/series", fields="hr,sbp")
    return series["hr"], series["sbp"]


def correct(live, patient, sent):
    receipt = live.post(f"patients/{patient}/readings", sent).json()
    assert receipt["refused"] == []
    return receipt["corrected"]


def test_an_amended_value_replaces_the_stored_one_and_its_alert_follows(live):
    ts = now()
    send(live, "typo", {"ts": ts, "hr": 72, "sbp": 60})
    (alert,) = eventually(lambda: live.alerts(patient="typo", kind="hypotension"))

    assert correct(live, "typo", pressure(ts, 65, "corrected")) == 1
    (still,) = live.alerts(patient="typo", kind="hypotension")
    assert (still["id"], still["active"], "65" in still["reason"]) == (alert["id"], True, True)

    assert [correct(live, "typo", pressure(ts, 120)) for _ in range(2)] == [1, 0]
    assert [each["retracted"] for each in live.alerts(patient="typo", kind="hypotension")] == [True]
    eventually(lambda: stored(live, "typo") == ([72], [120]))
    (found,) = live.get("fhir/Observation", patient="typo", code="8480-6")["entry"]
    assert found["resource"]["component"][0]["valueQuantity"]["value"] == 120
    last, _ = live.get("patients/typo/retractions")["items"]
    assert (last["by"], live.http.delete(f"/api/v1/patients/typo/retractions/{last['id']}").status_code) == (
        "admin",
        409,
    )

    assert live.post("patients/typo/readings", pressure(ts, 1200)).json()["corrected"] == 0
    assert correct(live, "typo", pressure(ts, 60)) == 1
    assert [each["active"] for each in live.alerts(patient="typo", kind="hypotension")].count(True) == 1
    eventually(lambda: stored(live, "typo") == ([72], [60]))


def test_what_was_entered_in_error_goes_alone_and_can_return(live):
    ts = now()
    send(live, "slip", {"ts": ts, "hr": 170, "sbp": 60})
    eventually(lambda: live.alerts(patient="slip", kind="hypotension"))
    parts = [component("8867-4", 170, "/min")]
    wrong = observation("85353-1", when=iso(ts), status="entered-in-error", subject=None, component=parts)
    assert live.post("patients/slip/readings", wrong | {"subject": {"reference": "Patient/q"}}).status_code == 422
    assert correct(live, "slip", wrong) == 1
    assert live.get("patients/slip")["latest"].keys() == {"sbp"}
    assert [each["active"] for each in live.alerts(patient="slip", kind="hypotension")] == [True]
    eventually(lambda: stored(live, "slip") == ([None], [60]))
    assert [(b'"hr":170' in row, b'"sbp":60' in row) for row in copies(live, "slip")] == [(True, False)]

    (listed,) = live.get("patients/slip/retractions")["items"]
    live.http.delete(f"/api/v1/patients/slip/retractions/{listed['id']}")
    eventually(lambda: stored(live, "slip") == ([170], [60]))

    anew = bundle(pressure(ts, 60, "entered-in-error"), pressure(ts, 118, "final"))
    assert [correct(live, "slip", anew) for _ in range(2)] == [1, 0]
    eventually(lambda: stored(live, "slip") == ([170], [118]))


def test_a_device_cannot_correct_an_alert_away(live):
    ts = now()
    send(live, "worn", {"ts": ts, "hr": 72, "sbp": 60})
    live.publish(("worn/vitals", bundle(pressure(ts, 120), pressure(ts, 60, "entered-in-error"))))
    eventually(
        lambda: {"not_replaced", "entered_in_error"} <= {each["reason"] for each in live.get("refusals")["items"]}
    )
    eventually(lambda: stored(live, "worn") == ([72], [60]))
    assert [each["retracted"] for each in live.alerts(patient="worn", kind="hypotension")] == [False]
