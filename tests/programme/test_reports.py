"""The summary for a visit and the alarm report."""

import csv
import io
import uuid
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from alembic import command
from alembic.config import Config
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from live import eventually, now
from msgspec.structs import replace
from sqlalchemy import insert

from pulseward.alerts.alert import SYSTEM, Alert, AlertEvent, Change, Priority
from pulseward.alerts.monitoring import Monitoring
from pulseward.core.clock import DAY, HOUR, MINUTE
from pulseward.core.readings import Readings
from pulseward.core.roles import Role
from pulseward.core.vitals import VITALS
from pulseward.store import retention, tables
from pulseward.store.database import Database
from pulseward.store.programme import alarm_burden, stays
from pulseward.store.records import admissions, alerts
from pulseward.store.records.users import User
from pulseward.store.series.days import Calendar

START, ADMIN = 1_772_359_200_000, User("admin", Role.ADMIN)


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.cluster)])
def database(request, tmp_path):
    if request.param == "sqlite":
        database = Database(f"sqlite:///{tmp_path}/records.db")
    else:
        database = Database(request.getfixturevalue("postgres").create(f"test_{uuid.uuid4().hex}"))
    yield database
    database.close()


@pytest.fixture
def connection(database):
    database.migrate()
    with database.writing() as connection:
        yield connection


def enrol(connection, patient, since, discharged=None):
    blank = {each.name: each.type.python_type() for each in tables.patients.c}
    connection.execute(insert(tables.patients).values(blank | {"id": patient, "since_ts": since}))
    admissions.save(connection, admissions.Admission(patient, monitoring=Monitoring(discharged_ts=discharged)))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sets(st.integers(0, 20), min_size=1, max_size=6), st.integers(0, 20), st.integers(0, 20))
def test_patient_days_are_those_between_an_admission_and_a_discharge(connection, turns, first, length):
    patient, times = uuid.uuid4().hex, [START + day * DAY for day in sorted(turns)]
    enrol(connection, patient, times[0], None if len(times) % 2 else times[-1])
    for discharged, readmitted in zip(times[1::2], times[2::2], strict=False):
        stays.note_absence(connection, patient, discharged, readmitted)
    days = sum(sum(turn <= day for turn in turns) % 2 for day in range(first, first + length))
    period = START + first * DAY, START + (first + length) * DAY
    assert stays.patient_days(connection, tables.patients.c.id == patient, *period) == (days > 0, days)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 30), st.lists(st.integers(368, 4000), max_size=3), st.lists(st.integers(62, 330), max_size=1))
def test_a_wrong_clock_adds_no_patient_days_to_those_of_an_upload(connection, uploaded, reset, stray):
    enrol(connection, patient := uuid.uuid4().hex, START)
    ts = START - DAY * np.array([*stray, *range(uploaded + 1), *reset])
    stays.reach_back(connection, Readings.of([patient] * len(ts), ts, np.ones((len(ts), len(VITALS)))), START)
    assert stays.patient_days(connection, tables.patients.c.id == patient, START - 366 * DAY, START)[1] == uploaded


def test_the_count_outlives_news_and_trimmed_timelines_and_knows_what_is_gone(connection):
    def happen(minute, change, alert, notify=False):
        alerts.save(connection, [AlertEvent(change, alert, notify)], START + minute * MINUTE)

    for patient in ("quiet", "loud"):
        enrol(connection, patient, START - DAY)
    # Uploaded an hour after it was measured.
    late = Alert("a", "loud", "hypotension", Priority.HIGH, "", START - HOUR, START - HOUR)
    happen(0, Change.RAISED, late, notify=True)
    happen(5, Change.ESCALATED, late, notify=True)
    happen(6, Change.ACKNOWLEDGED, replace(late, acknowledged_ts=1))
    happen(40, Change.REMINDED, late, notify=True)
    happen(50, Change.ACKNOWLEDGED, replace(late, acknowledged_ts=1, true_alarm=False, cleared_ts=START + HOUR))
    wrong = Alert("b", "quiet", "hypotension", Priority.HIGH, "", START, START)
    happen(0, Change.RAISED, wrong, notify=True)
    happen(1, Change.CLEARED, replace(wrong, withdrawn="retracted", true_alarm=False))
    happen(0, Change.RAISED, Alert("c", SYSTEM, "system", Priority.HIGH, "", START, START), notify=True)
    retention.trim_history(connection, START + DAY)

    patients, days, kinds, noisiest = alarm_burden.of_site(connection, ADMIN, START - DAY, START + DAY)
    counts = vars(kinds.pop("hypotension"))
    assert counts.pop("waits").tolist() == [6 * MINUTE]
    assert counts == {"alerts": 1, "retracted": 1, "judged": 1, "judged_false": 1, "calls": 4}
    assert (patients, days, kinds, [each.patient for each in noisiest]) == (2, 4, {}, ["loud", "quiet"])
    later = alarm_burden.of_site(connection, ADMIN, START + MINUTE, START + DAY).kinds["hypotension"]
    assert (later.alerts, later.calls) == (0, 2)

    assert retention.alerts_whole_since(connection) == 0
    retention.trim_alerts(connection, START + DAY)
    assert retention.alerts_whole_since(connection) == START + DAY


def test_an_upgrade_counts_the_earlier_alerts_as_far_back_as_their_calls_are_known(database):
    kept = Alert("kept", "p", "af", Priority.MEDIUM, "", START, START, true_alarm=False)
    with database.writing() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(tables.__file__).with_name("migrations")))
        command.upgrade(config, "0006")
        for position, alert in enumerate([replace(kept, id="trimmed", raised_ts=START - 99 * DAY), kept]):
            columns = ("id", "patient", "kind", "priority", "active", "acknowledged", "open", "onset_ts")
            row = {name: getattr(alert, name) for name in columns} | {"position": position, "alert": alert}
            connection.execute(insert(tables.alerts).values(row))
        for number, change in enumerate([Change.RAISED, Change.ACKNOWLEDGED], 1):
            event = {"id": number, "ts": START + number * MINUTE, "change": change, "notify": change is Change.RAISED}
            connection.execute(insert(tables.alert_events).values(alert_id="kept", patient="p", alert=kept, **event))
    database.migrate()
    with database.writing() as connection:
        enrol(connection, "p", None)
        tally = alarm_burden.of_site(connection, ADMIN, START, START + DAY).kinds["af"]
        assert (tally.alerts, tally.calls, tally.judged_false, tally.waits.tolist()) == (1, 1, 1, [MINUTE])
        assert (retention.alerts_whole_since(connection), stays.undated(connection)) == (START - 99 * DAY + 1, ["p"])


@given(st.sampled_from(["UTC", "Europe/Paris", "Asia/Kathmandu", "America/Santiago"]), st.integers(0, 366 * 96))
def test_a_time_falls_on_its_local_day_across_clock_changes(name, quarter):
    zone, ts = ZoneInfo(name), START + quarter * 15 * MINUTE
    calendar = Calendar(START - 1, START + 366 * DAY, zone)
    for each in (ts - 1, ts):
        assert calendar.date_of(each) == datetime.fromtimestamp(each / 1000, zone).date()


@pytest.fixture(scope="module")
def clinic(own_service):
    live = own_service
    live.token_of_other = live.post("users", {"name": "other", "role": "physician"}).json()["token"]
    live.http.put("/api/v1/teams/heart", json={"members": []})
    live.post("patients", {"id": "p12", "name": "=Patient 12", "profile": "home", "team": "heart", "dry_weight": 79})
    live.http.patch("/api/v1/patients/p12/limits", json={"sbp.above.medium": 150})
    live.midnight = now() // DAY * DAY - 10 * DAY
    readings = [{"ts": live.midnight + day * DAY + 8 * HOUR, "weight": 80 + day / 10, "sbp": 120} for day in range(8)]
    readings[3] |= {"sbp": 160, "event": "breathless"}
    live.publish(("p12/vitals", [*readings, {"ts": live.midnight + 7 * DAY + 23 * HOUR, "sbp": 130}]))
    (alert,) = eventually(lambda: live.alerts(patient="p12", kind="hypertension", active=False))
    assert live.post(f"alerts/{alert['id']}/verdict", {"true_alarm": False}).is_success
    eventually(lambda: live.get("patients/p12/summary")["days_with_readings"] == 8)
    return live


def test_the_summary_goes_by_the_days_of_the_zone(clinic):
    summary = clinic.get("patients/p12/summary")
    measured = [day for day in summary["days"] if day["vitals"]]
    assert (len(summary["days"]), len(measured), summary["above_dry_weight"]) == (31, 8, 1.7)
    assert measured[-1]["vitals"]["sbp"] == {"mean": 125, "min": 120, "max": 130}
    assert summary["vitals"]["weight"] == {"mean": 80.35, "min": 80, "max": 80.7, "days": 8, "first": 80, "last": 80.7}
    assert summary["symptoms"] == [{"symptom": "breathless", "reports": 1, "dates": [measured[3]["date"]]}]
    assert ("hypertension", False) in [(alert["kind"], alert["true_alarm"]) for alert in summary["alerts"]]
    assert [(limit["name"], limit["threshold"]) for limit in summary["own_limits"]] == [("sbp.above.medium", 150)]
    assert clinic.get("patients/p12/summary", timezone="Asia/Tokyo")["days_with_readings"] == 9
    before = clinic.get("patients/p12/summary", to=clinic.midnight)
    assert (before["days_with_readings"], before["vitals"], before["alerts"]) == (0, {}, [])


def test_the_summary_the_worklist_and_the_alert_pass_over_a_child_on_the_scale(clinic):
    clinic.post("patients", {"id": "p15", "profile": "home", "team": "heart", "dry_weight": 70})
    weighed = {3 * DAY: 70, 2 * DAY: 70, DAY: 70, 2000: 73, 1000: 25}
    clinic.publish(("p15/vitals", [{"ts": now() - ago, "weight": kg} for ago, kg in weighed.items()]))
    eventually(lambda: clinic.get("patients/p15/summary")["above_dry_weight"] == 3)
    weight = clinic.get("patients/p15/summary")["vitals"]["weight"]
    assert (weight["last"], weight["min"]) == (73, 70)
    eventually(lambda: "3.0 kg above the dry weight" in str(clinic.get("worklist", q="p15")["items"]))
    eventually(lambda: clinic.alerts(patient="p15", kind="weight_gain", active=True))


def test_the_summary_has_the_af_burden_of_the_rhythm_route(clinic):
    intervals = np.random.default_rng(0).integers(400, 1100, 600).tolist()
    clinic.publish(("p13/vitals", {"ts": now(), "rr": intervals}))
    eventually(lambda: clinic.get("patients/p13/rhythm")["af_burden"])
    summary = clinic.get("patients/p13/summary")
    assert summary["rhythm"].items() <= clinic.get("patients/p13/rhythm").items()
    assert any(day["af_burden"] for day in summary["days"])


def test_the_report_counts_an_upload_s_days_and_only_one_s_own_patients(clinic):
    report = clinic.get("reports/alarms")
    (theirs,) = (each for each in report["noisiest"] if each["patient"] == "p12")
    assert theirs["patient_days"] == pytest.approx((now() - clinic.midnight - 8 * HOUR) / DAY, abs=0.01)
    (kind,) = (each for each in report["kinds"] if each["kind"] == "hypertension")
    assert (kind["alerts"], kind["acknowledged"], kind["share_false"]) == (1, 1, 1)
    assert kind["median_seconds_to_acknowledge"] < 60
    assert report["total"]["pages"] == sum(each["pages"] for each in report["noisiest"]) > 0
    others = clinic.http.get("/api/v1/reports/alarms", headers={"Authorization": f"Bearer {clinic.token_of_other}"})
    assert "hypertension" not in others.text
    assert "p12" not in others.text
    assert others.json()["total"]["patient_days"] < 1


def test_the_csv_has_the_same_figures_and_no_formula(clinic):
    rows = list(csv.DictReader(io.StringIO(clinic.http.get("/api/v1/reports/alarms.csv").content.decode("utf-8-sig"))))
    assert (rows[0]["row"], int(rows[0]["alerts"])) == ("total", clinic.get("reports/alarms")["total"]["alerts"])
    assert [row["name"] for row in rows if row["patient"] == "p12"] == ["'=Patient 12"]


def test_the_time_between_a_discharge_and_a_readmission_is_not_counted(clinic):
    clinic.post("patients", {"id": "p14"})
    period = {"from": clinic.post("patients/p14/discharge").json()["discharged_ts"], "to": now()}
    without = clinic.get("reports/alarms", **period)["patients"]
    clinic.post("patients/p14/admit")
    assert clinic.get("reports/alarms", **period)["patients"] == without
    assert clinic.get("reports/alarms", **{"from": period["from"]})["patients"] == without + 1


@pytest.mark.parametrize("path", ["patients/p12/summary", "reports/alarms", "reports/alarms.csv"])
def test_a_wrong_period_is_refused_with_its_cause(clinic, path):
    assert "`from` is after `to`" in clinic.get(path, **{"from": now(), "to": now() - DAY})["detail"]
    assert "the limit is 367 days" in clinic.get(path, **{"from": now() - 400 * DAY})["detail"]
