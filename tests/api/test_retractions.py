import io
import signal
import zipfile
from random import Random

import pytest
from conftest import running
from live import Live, eventually, now
from local_servers import Mosquitto
from spellings import CODES, bundle, component, observation

from pulseward.core.clock import iso, parse_ts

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


def said(vital, ts, value, status="amended"):
    code, unit, *_ = CODES[vital]
    sent = observation(code, value or 0, unit, iso(ts), status=status, subject=None)
    if value is None:
        del sent["valueQuantity"]
        sent["dataAbsentReason"] = {"text": "error"}
    return sent


def history(live, patient, since, *fields):
    """By time and field."""
    series = live.get(f"patients/{patient}/series", fields=",".join(fields), **{"from": since - MINUTE})
    cells = ((ts, field, series[field][row]) for row, ts in enumerate(series["ts"]) for field in fields)
    return {(parse_ts(ts), field): value for ts, field, value in cells if value is not None}


def undo_last(live, patient):
    path = f"patients/{patient}/retractions"
    return live.http.delete(f"/api/v1/{path}/{live.get(path)['items'][0]['id']}")


def test_a_value_that_was_taken_out_can_be_amended_back_in(live):
    ts = now()
    send(live, "back", said("hr", ts, 170, "final"))
    assert correct(live, "back", said("hr", ts, None)) == 1
    (fault,) = live.post("patients/back/readings", said("hr", ts, 170, "final")).json()["refused"]
    assert "it was retracted" in fault["detail"]
    assert correct(live, "back", said("hr", ts, 170)) == 1
    assert live.get("patients/back")["latest"]["hr"]["value"] == 170
    eventually(lambda: history(live, "back", ts, "hr", "news2") == {(ts, "hr"): 170, (ts, "news2"): 3})
    assert undo_last(live, "back").status_code == 409


def test_a_dangerous_value_that_is_amended_back_in_alerts(live):
    ts = now()
    send(live, "again", pressure(ts, 60, "final"))
    eventually(lambda: live.alerts(patient="again", kind="hypotension"))
    for value, active in ((None, 0), (60, 1)):
        correct(live, "again", said("sbp", ts, value))
        assert sum(each["active"] for each in live.alerts(patient="again", kind="hypotension")) == active


def test_a_correction_scores_its_time_anew_and_keeps_the_other_scores(live):
    ts = now()
    send(live, "scored", [{"ts": ts - 5000 * step, "hr": 70, "spo2": 85} for step in range(400)])
    eventually(lambda: (ts, "hr") in history(live, "scored", ts, "hr"))
    before = history(live, "scored", ts - 30 * MINUTE, "forecast")
    at, _ = max(before)
    assert correct(live, "scored", said("hr", at, 120)) == 1
    expected = {(at, "hr"): 120, (at, "news2"): 5}
    eventually(lambda: expected.items() <= history(live, "scored", at, "hr", "news2").items())
    assert history(live, "scored", ts - 30 * MINUTE, "forecast") == before


def test_a_time_that_the_engine_has_forgotten_is_scored_from_the_series(live):
    ts = now() - 3 * 24 * 60 * MINUTE
    send(live, "old", [{"ts": ts, "spo2": 85}, {"ts": ts + 1000, "hr": 70}])
    send(live, "old", [{"ts": now() - 5000 * step, "hr": 70, "spo2": 97} for step in range(600)])
    correct(live, "old", said("hr", ts + 1000, 120))
    eventually(lambda: history(live, "old", ts, "news2").get((ts + 1000, "news2")) == 5)


def test_a_partial_undoing_scores_what_stands(live):
    ts = now() - MINUTE
    send(live, "part", [{"ts": ts, "hr": 170}, {"ts": ts + 1000, "spo2": 94}])
    assert correct(live, "part", bundle(said("hr", ts, 70), said("spo2", ts + 1000, 94, "entered-in-error"))) == 2
    assert undo_last(live, "part").is_success
    expected = {(ts, "hr"): 70, (ts, "news2"): 0, (ts + 1000, "spo2"): 94, (ts + 1000, "news2"): 1}
    eventually(lambda: history(live, "part", ts, "hr", "spo2", "news2") == expected)


def test_what_cannot_be_true_is_refused_with_the_reason(live):
    ts, path = now(), "patients/crossed/readings"
    send(live, "crossed", {"ts": ts, "sbp": 120, "dbp": 80})
    answer = live.post(path, pressure(ts, 70))
    assert (answer.status_code, "dbp would be 80, above sbp at 70" in answer.text) == (422, True)
    assert "disagree on sbp" in live.post(path, bundle(pressure(ts, 110), pressure(ts, 130))).text
    assert live.alerts(patient="crossed", kind="hypotension") == []
    assert correct(live, "crossed", bundle(pressure(ts, 70), said("dbp", ts, 40))) == 2
    eventually(lambda: history(live, "crossed", ts, "sbp", "dbp") == {(ts, "sbp"): 70, (ts, "dbp"): 40})


POINTS = {"hr": {70: 0, 120: 2, 170: 3}, "spo2": {97: 0, 85: 3}, "sbp": {120: 0, 70: 3}, "dbp": {80: 0, 50: 0}}


class Chart:
    """What a sender has said of three times, which are so close that every value is still valid at the last."""

    def __init__(self, live, patient):
        self.live, self.patient, start = live, patient, now() - 30 * MINUTE
        self.times, self.values, self.taken = [start, start + 1000, start + 2000], {}, {}
        self.corrected = {}

    def tell(self, entries):
        sent = bundle(*(said(vital, ts, value, status) for (ts, vital), (value, status) in entries.items()))
        answer, values = self.live.post(f"patients/{self.patient}/readings", sent), dict(self.values)
        for place, (value, status) in entries.items():
            if status == "amended":
                values[place] = value
            elif status == "entered-in-error":
                values[place] = None if values.get(place) == value else values.get(place)
            elif place not in values and all(each.get(place) != value for each in self.taken.values()):
                values[place] = value
        values = {place: value for place, value in values.items() if value}
        if answer.status_code == 422:
            assert self.is_crossed(values), answer.text
            return
        assert answer.status_code == 200, answer.text
        for each in self.live.get(f"patients/{self.patient}/retractions")["items"][:1]:
            if each["id"] not in self.taken:
                self.taken[each["id"]] = dict(self.values.items() - values.items())
                self.corrected[each["id"]] = {ts for (ts, _), _ in self.values.items() ^ values.items()}
        self.values = values

    def undo(self, retraction):
        answer = self.live.http.delete(f"/api/v1/patients/{self.patient}/retractions/{retraction}")
        values = self.taken[retraction] | self.values
        is_refused = values == self.values or self.is_crossed(values)
        assert answer.status_code == (409 if is_refused else 200)
        if not is_refused:
            self.values, self.corrected["undone"] = values, self.corrected.pop(retraction)
            del self.taken[retraction]

    def is_crossed(self, values):
        return any(values.get((ts, "dbp"), 0) > values.get((ts, "sbp"), 999) for ts in self.times)

    def news2(self, at):
        if not any((at, vital) in self.values for vital in ("hr", "spo2", "sbp")):
            return None
        return sum({vital: POINTS[vital][v] for (ts, vital), v in sorted(self.values.items()) if ts <= at}.values())

    def is_stored(self):
        found = history(self.live, self.patient, self.times[0], *POINTS, "news2")
        scores = {ts: found.pop((ts, "news2"), None) for ts in self.times}
        corrected = set().union(*self.corrected.values())
        return found == self.values and all(scores[ts] == self.news2(ts) for ts in corrected)


@pytest.mark.parametrize("seed", range(3))
def test_the_series_hold_what_was_last_said_and_its_news2(live, seed):
    dice, chart = Random(seed), Chart(live, f"chart-{seed}")
    first = {"hr": 170, "sbp": 120, "dbp": 80}
    chart.tell({(ts, vital): (value, "final") for ts in chart.times for vital, value in first.items()})
    for _ in range(15):
        if chart.taken and dice.random() < 0.3:
            chart.undo(dice.choice(list(chart.taken)))
        else:
            entries = {}
            for ts in dice.sample(chart.times, dice.randint(1, 2)):
                vital, status = dice.choice(list(POINTS)), dice.choice(["final", "amended", "entered-in-error"])
                # Only a correction is compared with the pressure that is stored beside it.
                status = "amended" if status == "final" and vital in ("sbp", "dbp") else status
                entries[ts, vital] = dice.choice([*POINTS[vital], *[None] * (status == "amended")]), status
            chart.tell(entries)
        assert not chart.is_crossed(chart.values)
        eventually(chart.is_stored)
        chart.corrected.pop("undone", None)
