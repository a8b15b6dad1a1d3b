"""Readings in over HTTP; FHIR and the research file out."""

import csv
import json

import pytest
from cohorts import cohort
from exchange import fhir, search, send
from live import eventually, now
from spellings import NOW, SPELLINGS, bundle, observation
from typer.testing import CliRunner

from pulseward.api.fhir.search import period_of
from pulseward.api.routes.research import as_case_file
from pulseward.cli.main import app
from pulseward.core.clock import iso, parse_ts
from pulseward.core.vitals import COLUMN
from pulseward.engine.records import Outcome
from pulseward.ingest.decoding import Decoder
from pulseward.ingest.source import Message
from pulseward.store.database import Database
from pulseward.store.records import devices

READING = {"hr": 72, "spo2": 97, "resp": 15, "sbp": 122, "dbp": 78, "temp": 36.8, "weight": 80.5}
RECORD = {"age": 93.4, "sex": "male", "st_depression": 1.8, "thallium": "reversible"}


@pytest.fixture(scope="module")
def live(own_service):
    return own_service


def test_every_format_is_taken_and_committed_before_the_answer(live):
    for step, spell in enumerate(SPELLINGS):
        form = {"fhir": "fhir+json; charset=utf-8", "senm": "senml+json"}.get(spell.__name__[:4], "json")
        receipt = send(live, "p", spell({"hr": 70 + step}, NOW + step), form=form).json()
        assert receipt == {"readings": 1, "corrected": 0, "clinical": [], "ignored": [], "refused": []}
    receipt = send(live, "p", bundle(observation("2093-3", 251, "mg/dL"), observation("8867-4", 72, "kg"))).json()
    assert (receipt["clinical"], receipt["refused"][0]["reason"]) == (["cholesterol"], "unknown_unit")
    assert live.get("patients/p")["clinical"] == {"cholesterol": 251}
    eventually(lambda: live.get("patients/p/series", to=NOW + 9)["hr"] == [70, 71, 72, 73, 74, 75])


def test_nothing_usable_enrols_nobody_and_is_counted_and_listed(live):
    reply = send(live, "other", observation("8867-4", 72, "/min"))
    assert (reply.status_code, reply.json()["detail"][:13]) == (422, "wrong_subject")
    assert live.get("refusals")["items"][0]["topic"] == "patients/other/vitals"
    eventually(lambda: 'pulseward_refusals_total{reason="wrong_subject"} 1.0' in live.http.get("/metrics").text)
    assert send(live, "other", {"hr": 72}, form="xml").status_code == 415
    assert live.http.get("/api/v1/patients/other").status_code == 404


def test_a_device_sends_for_its_own_patient_and_does_nothing_else(live):
    database = Database(f"sqlite:///{live.folder}/data/records.db")
    with database.writing() as connection:
        token = devices.add(connection, "patch", "worn")
    database.close()
    assert [send(live, patient, {"hr": 61}, token).status_code for patient in ("worn", "p")] == [200, 403]
    for path in ("patients/worn", "alerts", "fhir/Observation?patient=worn"):
        assert live.http.get(f"/api/v1/{path}", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    trail = live.get("audit", user="device:worn")["items"]
    assert [(each["patient"], each["status"], each["detail"]) for each in trail] == [
        ("p", 403, None),
        ("worn", 200, None),
    ]


@pytest.mark.parametrize("patient", ["bed_7", "long_" + "x" * 59])
def test_observations_are_paged_read_by_id_and_decode_to_what_was_sent(live, patient):
    send(live, patient, [{"ts": NOW} | READING, {"ts": NOW + 60_000, "spo2": 96}])
    eventually(lambda: live.get(f"patients/{patient}/series", to=NOW + 60_000)["hr_est"][1])
    found = search(live, "Observation", patient=f"Patient/{patient.replace('_', '.')}", _count=2)
    assert len(found) == 7  # The estimates at the second reading are not among them.
    assert [fhir(live, f"Observation/{each['id']}") for each in found] == found
    fhir(live, f"Observation/{found[-1]['id'].replace('spo2', 'hr')}", 404)
    decoded = Decoder().decode([Message(f"patients/{patient}/vitals", json.dumps(bundle(*found)).encode())], now())
    assert (decoded.refusals, decoded.readings.ts.tolist()) == ([], [NOW, NOW + 60_000])
    assert {name: decoded.readings.values[0, COLUMN[name]] for name in READING} == READING
    for wanted, count in [
        ({"code": "http://loinc.org|2708-6,85354-9"}, 3),
        ({"code": "2708-6", "date": [f"gt{iso(NOW)}", "le2026-03"]}, 1),
        ({"code": "http://snomed.info/sct|2708-6"}, 0),
    ]:
        assert len(search(live, "Observation", patient=patient, **wanted)) == count
    trail = live.get("audit", patient=patient)["items"]
    assert "GET /api/v1/fhir/Observation" in [entry["action"] for entry in trail]


@pytest.mark.parametrize(
    ("date", "start", "end"),
    [
        ("2024", "2024-01-01T00:00Z", "2025-01-01T00:00Z"),
        ("eq2026-02", "2026-02-01T00:00Z", "2026-03-01T00:00Z"),
        ("2026-03-01T11:00:00 01:00", "2026-03-01T10:00Z", "2026-03-01T10:00:01Z"),
        ("2026-03-01T10:00:00.123456Z", "2026-03-01T10:00:00.123Z", "2026-03-01T10:00:00.124Z"),
        ("le2026-12-31", "2000-01-01T00:00Z", "2027-01-01T00:00Z"),
        ("lt2026-12-31", "2000-01-01T00:00Z", "2026-12-31T00:00Z"),
    ],
)
def test_a_date_stands_for_its_whole_span(date, start, end):
    assert period_of([date]) == (parse_ts(start), parse_ts(end))


def test_risks_are_percentages_and_alerts_are_flags(live):
    send(live, "ill_1", READING | {"event": "chest_pain"})
    live.http.patch("/api/v1/patients/ill_1/clinical", json=RECORD)
    scores = eventually(lambda: (found := live.get("patients/ill_1")["scores"])["forecast"] is not None and found)
    risks = search(live, "RiskAssessment", patient="ill.1")
    percentages = {each["code"]["text"]: each["prediction"][0]["probabilityDecimal"] for each in risks}
    assert percentages == pytest.approx({name: 100 * scores[name] for name in ("forecast", "cad_risk")}, abs=0.01)
    flags = search(live, "Flag", patient="ill.1", status="active", _count=1)
    (pain,) = (each for each in flags if each["code"]["coding"][0]["code"] == "event")
    assert pain["extension"][0]["valueCodeableConcept"]["coding"][0]["code"] == "PH"
    assert search(live, "Flag", patient="ill.1", status="inactive") == []
    for each in (*risks, *flags):
        assert fhir(live, f"{each['resourceType']}/{each['id']}") == each


def test_errors_are_operation_outcomes(live):
    assert fhir(live, "metadata")["fhirVersion"] == "4.0.1"
    send(live, "known", {"hr": 72})
    for query in ("date=2026-13", "date=ne2026", "date=9999", "_count=0", "code:not=8867-4", "_sort=-date"):
        assert fhir(live, f"Observation?patient=known&{query}", 400)["issue"][0]["code"] == "invalid"
    fhir(live, "Observation", 400)
    for path in ("Observation?patient=nobody", "Observation/x", "Flag/x", "RiskAssessment/forecast-nobody", "Basic"):
        assert fhir(live, path, 404)["issue"][0]["code"] == "not-found"


def test_the_research_file_holds_the_record_as_diagnosed_and_no_identity(live):
    send(live, "elder", {"hr": 72})
    live.http.patch("/api/v1/patients/elder/clinical", json=RECORD)
    live.post("patients/elder/outcomes", {"cad": True})
    live.http.patch("/api/v1/patients/elder/clinical", json={"thallium": "normal"})
    (row,) = csv.DictReader(live.http.get("/api/v1/research/outcomes.csv").text.splitlines())
    filled = {name: cell for name, cell in row.items() if cell}
    assert filled == {"age": "90", "sex": "male", "st_depression": "1.8", "thallium": "reversible", "cad": "yes"}


def test_train_reads_the_research_file_whose_order_tells_nothing(tmp_path, monkeypatch):
    features, labels, _ = cohort(80)
    records = features.dropna(axis=1).astype({"exercise_angina": bool}).to_dict("records")
    outcomes = [
        Outcome("p", cad, "dr", NOW, each, None, "") for each, cad in zip(records, labels.tolist(), strict=True)
    ]
    assert as_case_file(outcomes) == as_case_file(reversed(outcomes))
    (tmp_path / "outcomes.csv").write_text(as_case_file(outcomes))
    monkeypatch.setenv("PULSEWARD_DATA_DIR", str(tmp_path / "data"))
    done = CliRunner().invoke(app, ["train", str(tmp_path / "outcomes.csv"), "--repeats", "2"], catch_exceptions=False)
    assert "Stored model" in done.stdout
