"""ECG in over HTTP and as FHIR's SampledData, and out as the same."""

import json
import struct

import numpy as np
import pytest
from exchange import fhir, search, send
from live import now
from spellings import NOW, bundle, component, observation

from pulseward.core.clock import iso
from pulseward.ingest.decoding import Decoder
from pulseward.ingest.source import Message
from pulseward.store.database import Database
from pulseward.store.records import devices

MINUTE = 60_000
HANDHELD = {"coding": [{"system": "urn:pulseward:ecg", "code": "handheld"}]}


@pytest.fixture(scope="module")
def live(own_service):
    return own_service


def lead(data, code="131329", **more):
    sampled = {"origin": {"value": 0, "code": "uV"}, "period": 4, "dimensions": 1, "data": data} | more
    return {
        "code": {"coding": [{"system": "urn:oid:2.16.840.1.113883.6.24", "code": code}]},
        "valueSampledData": sampled,
    }


def ecg(*parts, ts=NOW, **more):
    return observation("11524-6", when=iso(ts), component=list(parts), **more)


def decode(resource):
    return Decoder().decode([Message("patients/p/vitals", json.dumps(resource).encode(), may_correct=True)], now())


def wave(count):
    return (500 * np.sin(np.arange(count) / 9)).round().astype(int)


def spelled(microvolts):
    return " ".join(map(str, microvolts))


def test_the_first_lead_is_scaled_and_the_vitals_beside_it_are_kept():
    first = lead("10 7 E 7 L 7 U 7 -20.5 7", origin={"value": 100, "code": "uV"}, factor=2, dimensions=2)
    decoded = decode(ecg(component("8867-4", 72, "/min"), first, lead("1 2 3", "131330")))
    (segment,) = decoded.segments
    assert (segment.ts, segment.hz, segment.spot, len(decoded.readings), decoded.refusals) == (NOW, 250, False, 1, [])
    np.testing.assert_allclose(segment.samples, [0.12, np.nan, np.nan, np.nan, 0.059], rtol=1e-6)


def test_a_long_ecg_is_cut_into_parts_that_meet_from_the_start_of_its_period():
    period = {"effectiveDateTime": None, "effectivePeriod": {"start": iso(NOW), "end": iso(NOW + 250_000)}}
    parts = decode(ecg(**period) | lead(spelled(wave(90_000)), period=1000 / 360)).segments
    assert [(each.ts - NOW, each.hz) for each in parts] == [(0, 360), (120_000, 360), (240_000, 360)]
    np.testing.assert_allclose(np.concatenate([each.samples for each in parts]), wave(90_000) / 1000, rtol=1e-6)


@pytest.mark.parametrize(
    ("resource", "reason"),
    [
        (ecg(lead("1 2", period=10)), "bad_rate"),
        (ecg(lead("1 2", period=0)), "bad_rate"),
        (ecg(lead("1 2", origin={"value": 2048})), "unknown_unit"),
        (ecg(lead("1 2", factor=0)), "bad_value"),
        (ecg(lead("1,2")), "bad_value"),
        (ecg(lead(spelled(wave(250)), origin={"value": 0, "code": "mV"})), "bad_value"),
        (ecg(lead("")), "bad_length"),
        (ecg(lead("1 2 3", dimensions=2)), "bad_length"),
        (ecg(lead("1 2", dimensions=0)), "bad_length"),
        (ecg(lead("1 2"), method=HANDHELD), "bad_length"),
        (ecg(), "bad_value"),
        (ecg() | lead("1 2", "150452"), "unknown_code"),
        (ecg(lead("1 2"), effectiveDateTime="2026-03-01"), "date_only"),
        (ecg(lead("1 2"), ts=now() + 600 * MINUTE), "future_time"),
        (ecg(lead("1 2"), status="entered-in-error"), "entered_in_error"),
        (ecg(lead("1 2"), subject={"reference": "Patient/other"}), "wrong_subject"),
    ],
)
def test_a_bad_ecg_is_refused_by_name_and_the_rest_of_its_bundle_stands(resource, reason):
    decoded = decode(bundle(resource, observation("8867-4", 72, "/min")))
    assert ([each.reason for each in decoded.refusals], decoded.segments, len(decoded.readings)) == ([reason], [], 1)


def test_what_was_sent_is_served_by_the_minute_and_by_id(live):
    start, data = now() // MINUTE * MINUTE - 10 * MINUTE + 20_000, f"E {spelled(wave(32_499))}"
    sent = bundle(
        ecg(lead(data), component("8867-4", 72, "/min"), ts=start, subject=None),
        ecg(lead(spelled(wave(7500))), ts=start + 5 * MINUTE, method=HANDHELD, subject=None),
    )
    assert send(live, "fhir_ecg", sent, form="fhir+json").json()["samples"] == 40_000
    *minutes, recording = found = search(live, "Observation", patient="fhir.ecg", code="131328", _count=1)
    assert len(minutes) == 3
    assert " ".join(each["valueSampledData"]["data"] for each in minutes) == data
    assert [fhir(live, f"Observation/{each['id']}") for each in found] == found
    for missing in (f"ecg-{start}", f"ecg-{start - 20_000 - MINUTE}", f"spot-{start + 5 * MINUTE + 1}"):
        fhir(live, f"Observation/{missing}-fhir.ecg", 404)
    (again,) = decode(recording | {"subject": None}).segments
    assert (again.ts, again.spot) == (start + 5 * MINUTE, True)
    np.testing.assert_allclose(again.samples, wave(7500) / 1000, rtol=1e-6)

    def ids(**wanted):
        return [each["id"] for each in search(live, "Observation", patient="fhir.ecg", **wanted)]

    assert ids(code="http://loinc.org|11524-6", date=iso(start + MINUTE)) == [minutes[1]["id"]]
    assert ids(code="131328", date=f"ge{iso(start + 5 * MINUTE + 9000)}") == [recording["id"]]
    assert ids(code="131328", date=f"lt{iso(start)}") == []
    assert not set(ids()) & set(ids(code="131328"))
    assert sorted(ids(code="131328,8867-4", _count=2)) == sorted(ids(code="131328") + ids(code="8867-4"))


def test_a_device_posts_its_own_patients_segments_and_none_enters_the_audit_trail(live):
    database, start = Database(f"sqlite:///{live.folder}/data/records.db"), now() - MINUTE
    with database.writing() as connection:
        token = devices.add(connection, "ecg-patch", "patched")
    database.close()

    def post(body, form="json", patient="patched"):
        headers = {"Content-Type": f"application/{form}", "Authorization": f"Bearer {token}"}
        return live.http.post(f"/api/v1/patients/{patient}/ecg", content=body, headers=headers)

    first = json.dumps({"ts": start, "hz": 250, "unit": "uV", "samples": wave(250).tolist()})
    second = struct.pack("<4sqffH", b"ECG1", start + 1000, 250, 1000, 0) + wave(500)[250:].astype("<i2").tobytes()
    assert [post(first).json()["samples"], post(second, "octet-stream").json()["samples"]] == [250, 250]
    assert live.get("patients/patched/ecg")["samples"] == (wave(500) / 1000).tolist()
    assert post(first.replace('"hz": 250', '"hz": 25')).json()["detail"].startswith("bad_rate")
    assert [post(first, "xml").status_code, post(first, patient="other").status_code] == [415, 403]
    assert [each["detail"] for each in live.get("audit", user="device:patched")["items"]] == [None] * 5
