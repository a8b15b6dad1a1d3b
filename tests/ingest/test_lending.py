import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulseward.core.loans import Loan
from pulseward.ingest.decoding import Decoder
from pulseward.ingest.formats.recognition import FORMATS
from pulseward.ingest.lending import to_borrowers
from pulseward.ingest.refusal_share import RefusalShare
from pulseward.ingest.source import Message

START = 1_767_225_600_000
NOW = START + 100_000
MOVED = [Loan(1, "d", "bed-7", START, START + 1000), Loan(2, "d", "bed-8", START + 2000)]


def lent(*sent, loans=MOVED, retain=False):
    messages = [Message(topic, json.dumps(document).encode(), retain) for topic, document in sent]
    return to_borrowers(Decoder().decode(messages, NOW), {"d": loans}, NOW)


def rows(decoded):
    readings = decoded.readings
    return [(readings.patients[who], ts - START) for who, ts in zip(readings.who, readings.ts.tolist(), strict=True)]


def reasons(decoded):
    return [refusal.reason for refusal in decoded.refusals]


@given(
    edges=st.sets(st.integers(0, 30), max_size=8),
    holders=st.lists(st.sampled_from(["a", "b", "c", None]), min_size=8, max_size=8),
    uploads=st.lists(st.sets(st.integers(0, 30), min_size=1), min_size=1, max_size=3),
)
def test_each_reading_goes_to_whoever_had_the_device_then_or_is_refused(edges, holders, uploads):
    periods = [(who, *period) for who, period in zip(holders, pairwise(sorted(edges)), strict=False) if who]
    loans = [Loan(n, "d", who, START + since, START + until) for n, (who, since, until) in enumerate(periods)]
    holder = {ts: who for who, since, until in periods for ts in range(since, until)}
    sent = [("devices/d/vitals", [{"ts": START + ts, "hr": 70} for ts in upload]) for upload in uploads]
    decoded = lent(("patients/a/vitals", {"ts": START + 99, "hr": 70}), *sent, loans=loans)
    times = [ts for upload in uploads for ts in sorted(upload)]
    assert rows(decoded) == [("a", 99), *((holder[ts], ts) for ts in times if ts in holder)]
    assert set(decoded.readings.patients) == {who for who, _ in rows(decoded)}
    unlent = sum(ts not in holder for ts in times)
    assert [(each.reason, int(each.detail.split()[0])) for each in decoded.refusals] == [("not_lent", unlent)][:unlent]


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_is_taken(form):
    decoded = lent(("devices/d/vitals", json.loads(form.EXAMPLE)))
    assert (rows(decoded), reasons(decoded)) == ([("bed-7", 0)], [])


def test_a_gateway_is_read_for_the_device_of_the_topic_alone():
    entries = [{"ts": START, "values": {"hr": 70}}]
    decoded = lent(("devices/d/vitals", {"d": entries, "other": entries}))
    assert (rows(decoded), reasons(decoded)) == ([("bed-7", 0)], ["wrong_subject"])


def observation(ts, subject=None, code="8867-4", value=72):
    about = {"subject": {"reference": f"Patient/{subject}"}} if subject else {}
    measured = {
        "code": {"coding": [{"system": "http://loinc.org", "code": code}]},
        "valueQuantity": {"value": value, "code": "/min"},
    }
    return {"resourceType": "Observation", "status": "final", "effectiveDateTime": ts, **measured, **about}


def test_a_reading_that_names_a_patient_must_name_the_one_who_had_the_device():
    named = [("00", "bed-7"), ("03", "bed-7"), ("04", None), ("05", "d"), ("06", "bed-8")]
    entries = [{"resource": observation(f"2026-01-01T00:00:{second}Z", who)} for second, who in named]
    decoded = lent(("devices/d/vitals", {"resourceType": "Bundle", "type": "collection", "entry": entries}))
    assert rows(decoded) == [("bed-7", 0), ("bed-8", 4000), ("bed-8", 5000), ("bed-8", 6000)]
    assert reasons(decoded) == ["wrong_subject"]
    assert "bed-8" not in decoded.refusals[0].detail


def test_a_lent_device_cannot_change_a_clinical_record():
    cholesterol = observation("2026-01-01T00:00:00Z", code="2093-3", value=200)
    cholesterol["valueQuantity"]["code"] = "mg/dL"
    decoded = lent(("devices/d/vitals", cholesterol), ("devices/d/clinical", {"age": 61}))
    assert (decoded.updates, reasons(decoded)) == ([], ["unsupported", "bad_topic"])


def test_an_ecg_is_cut_where_the_device_changed_hands():
    samples = (np.arange(750) / 1000).tolist()
    decoded = lent(("devices/d/ecg", {"ts": START, "hz": 250, "samples": samples}))
    parts = [(each.patient, each.ts - START, len(each.samples), each.samples[0]) for each in decoded.segments]
    assert (parts, reasons(decoded)) == ([("bed-7", 0, 250, 0), ("bed-8", 2000, 250, 0.5)], ["not_lent"])


def test_contact_and_the_newest_battery_level_are_noted_whatever_is_refused():
    upload = [{"ts": START + 1500, "battery": 40}, {"ts": START, "battery": 90}]
    contact = lent(("devices/d/vitals", upload)).contacts["d"]
    assert (contact.ts, contact.battery, contact.unlent_ts, contact.used) == (NOW, 40, START + 1500, {1: START})
    assert lent(("devices/d/vitals", "nonsense")).contacts["d"].ts == NOW
    assert lent(("devices/d/vitals", upload), retain=True).contacts["d"].ts == 0


@pytest.mark.parametrize(
    ("topic", "reading", "loans", "is_problem"),
    [
        ("devices/d/vitals", {"hr": 70}, [], False),
        ("devices/stranger/vitals", {"hr": 70}, MOVED, False),
        ("devices/d/vitals", {"hr": 70, "ts": NOW + 3_600_000}, MOVED, True),
    ],
)
def test_only_a_device_that_is_lent_can_show_that_the_service_refuses_everything(topic, reading, loans, is_problem):
    share = RefusalShare()
    for second in range(30):
        share.note(lent((topic, reading), loans=loans), second)
    assert bool(share.tally.problem) == is_problem
