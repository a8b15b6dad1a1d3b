import json
import math
import time

import fuzz_decoders
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from spellings import CODES, NOW, SPELLINGS, bundle, component, observation

from pulseward.core.clock import iso
from pulseward.core.vitals import NAMES
from pulseward.ingest.decoding import Decoder
from pulseward.ingest.explanation import explain
from pulseward.ingest.source import Message


def read(document, patient="p", retain=False):
    """The readings, with None for a gap; the clinical fields; and the reasons of the refusals."""
    message = Message(f"patients/{patient}/vitals", json.dumps(document, separators=(",", ":")).encode(), retain)
    decoded = Decoder().decode([message], NOW)
    rows = zip(decoded.readings.ts.tolist(), decoded.readings.values.tolist(), decoded.readings.gaps, strict=True)
    readings = [
        {"ts": ts}
        | {n: None if g else v for n, v, g in zip(NAMES, values, gaps, strict=True) if g or not math.isnan(v)}
        for ts, values, gaps in rows
    ]
    record = {name: value for update in decoded.updates for name, value in update.fields.items()}
    return readings, record, [refusal.reason for refusal in decoded.refusals]


def pulse(value=72, **more):
    return observation("8867-4", value, "/min", **more)


EXAMPLES = {
    "blood-pressure": (["date_only"] * 2, {"sbp": 107, "dbp": 60}),
    "blood-pressure-cancel": (["cancelled"], None),
    "blood-pressure-dar": (["date_only"] * 2, {"sbp": 107, "dbp": None}),
    "bmi": (["unknown_code"], None),
    "body-temperature": (["date_only"], {"temp": 36.5}),
    "example": (["date_only"], {"weight": 83.915}),
    "f001": (["not_fasting"], None),
    "heart-rate": (["date_only"], {"hr": 44}),
    "respiratory-rate": (["date_only"], {"resp": 26}),
    "satO2": ([], {"spo2": 95}),
    "vitals-panel": (["missing_member"], None),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_of_hl7s_examples_as_it_is_and_given_a_time_of_day(public_data, name):
    example = json.loads((public_data / "formats" / "fhir" / f"Observation-{name}.json").read_text())
    patient, (reasons, values) = "f001" if name == "f001" else "example", EXAMPLES[name]
    assert read(example, patient) == ([] if reasons else [{"ts": 1417768210000, **values}], {}, reasons)
    timed = read(example | {"effectiveDateTime": iso(NOW)}, patient)
    assert timed == (([{"ts": NOW, **values}], {}, []) if values else ([], {}, reasons))


@given(
    st.dictionaries(st.sampled_from(list(CODES)), st.none() | st.floats(0, 400), min_size=1),
    st.integers(NOW - 10**10, NOW),
)
def test_a_reading_is_the_same_in_every_format(reading, ts):
    assume((reading.get("temp") or 0) <= 46)  # Above, a bare number is taken for °F, and one in Cel is not.
    first, *others = (read(spell(reading, ts)) for spell in SPELLINGS)
    assert first[0]
    assert others == [first] * len(others)


@given(st.randoms(use_true_random=True), st.booleans())
def test_a_damaged_payload_is_used_or_refused(chance, retain):
    fuzz_decoders.check(fuzz_decoders.mutant(chance), retain)


def test_two_seconds_of_fuzzing():
    assert fuzz_decoders.fuzz(2, seed=1)


@pytest.mark.parametrize(
    ("sent", "values"),
    [
        (observation("8310-5", 98.6, "[degF]"), {"temp": 37}),
        (observation("8310-5", 0, "[degF]"), {"temp": None}),
        (observation("29463-7", 70_500, "g"), {"weight": 70.5}),
        (observation("59408-5", 97, "%"), {"spo2": 97}),
        (observation("8331-1", 37, "Cel"), {"temp": 37}),
        (observation("8889-8", 72, "/min"), {"hr": 72}),
        (observation("40443-4", 72, "beats/min"), {"hr": 72}),
        (pulse() | {"code": {"coding": [{"system": "urn:iso:std:iso:11073:10101", "code": "147842"}]}}, {"hr": 72}),
        ([{"bver": 26, "n": "spo2", "u": "/100", "v": 97}], {"spo2": 97}),
        ([{"n": "heart_rate", "v": 72}, {"n": "150456", "v": 97}], {"hr": 72, "spo2": 97}),
        ([{"n": "weight_lb", "v": 165.2}], {"weight": 74.933}),
        (observation("8867-4", 72, "{beats}/min"), {"hr": 72}),
        (pulse(when=None, effectivePeriod={"start": iso(NOW - 60_000), "end": iso(NOW)}), {"hr": 72}),
        (pulse(when=None, effectivePeriod={"start": iso(NOW)}), {"hr": 72}),
        (pulse(subject={"reference": "https://example.org/fhir/Patient/p/_history/2"}), {"hr": 72}),
        (pulse(component=[component("8478-0", 90, "mm[Hg]")]), {"hr": 72}),
        (observation("85353-1", hasMember=[{"reference": "#a"}], contained=[pulse(id="a")]), {"hr": 72}),
        (bundle(observation("85353-1", hasMember=[{"reference": "Observation/a"}]), pulse(id="a")), {"hr": 72}),
        ([pulse(), observation("9279-1", None, "/min")], {"hr": 72, "resp": None}),
        ([{"n": "spo2", "u": "%", "v": 0.88}, {"n": "temp", "u": "K", "v": 310.15}], {"spo2": 88, "temp": 37}),
        ([{"bn": "urn:dev:mac:0024be:", "bu": "1/s", "bv": 1, "n": "hr", "v": 0.2}], {"hr": 72}),
        ([{"bu": "Cel", "n": "worn", "vb": False}, {"n": "acvpu", "vs": "V"}], {"worn": 0, "acvpu": 2}),
        ({"values": {"HR": "72"}}, {"hr": 72}),
        ({"p": [{"hr": 72}]}, {"hr": 72}),
    ],
)
def test_what_is_read(sent, values):
    assert read(sent) == ([{"ts": NOW, **values}], {}, [])


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (pulse(status="cancelled"), "cancelled"),
        (pulse(status="entered-in-error"), "entered_in_error"),
        (observation("85353-1", status="cancelled", contained=[pulse()]), "cancelled"),
        (pulse(status="done"), "bad_shape"),
        (pulse(subject={"reference": "Patient/q"}), "wrong_subject"),
        (pulse(subject={"reference": "Group/p"}), "wrong_subject"),
        (pulse(subject={"identifier": {"value": "q"}}), "wrong_subject"),
        (pulse(focus=[{"reference": "Patient/unborn"}]), "wrong_subject"),
        (pulse(modifierExtension=[{"url": "urn:x"}]), "unsupported"),
        (pulse(when="2026-03-01"), "date_only"),
        (pulse(when="2026-03-01T10:00:00"), "bad_time"),
        (pulse(when="2036-03-01T10:00:00Z"), "future_time"),
        (pulse(when=None), "missing_time"),
        (pulse(valueQuantity={"value": 72, "unit": "/min"}), "unknown_unit"),
        (pulse(valueQuantity={"value": 30, "code": "/min", "comparator": "<"}), "bad_value"),
        (observation("8867-4", 72, "kg"), "unknown_unit"),
        (observation("2093-3", 6.5, "mg/dL"), "bad_value"),
        (observation("1558-6", 7, "mg/dL"), "bad_value"),
        (observation("15074-8", 9, "mmol/L"), "not_fasting"),
        (observation("39156-5", 22, "kg/m2"), "unknown_code"),
        (7, "bad_shape"),
    ],
)
def test_a_bad_entry_is_refused_and_the_rest_of_the_bundle_stands(bad, reason):
    readings, record, reasons = read(bundle(bad, observation("9279-1", 15, "/min")))
    assert (readings, record, set(reasons)) == ([{"ts": NOW, "resp": 15}], {}, {reason})


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ({"n": "spo2", "u": "%", "v": 97}, "bad_value"),
        ({"n": "hr", "u": "m/s", "v": 72}, "unknown_unit"),
        ({"n": "hr", "v": 72, "vs": "72"}, "bad_shape"),
        ({"n": "hr", "v": 72, "scale_": 2}, "unsupported"),
        ({"n": "hr", "v": 72, "bver": 11}, "unsupported"),
        ({"n": "hr", "v": 72, "bver": 42}, "unsupported"),
        ({"n": "room/temperature", "v": 22}, "unknown_field"),
        ({"n": "hr", "v": 72, "t": 600}, "future_time"),
        ({"n": "patients/q/hr", "v": 72}, "wrong_subject"),
        ({"n": "resp", "v": 16}, "missing_time"),
        ({"n": "time", "v": 16}, "unknown_field"),
    ],
)
def test_a_bad_record_is_refused_and_the_rest_of_the_pack_stands(bad, reason):
    assert read([{"n": "resp", "v": 15}, bad]) == ([{"ts": NOW, "resp": 15}], {}, [reason])


def test_relative_times_count_from_arrival_unless_the_pack_is_retained():
    pack = [{"bn": "hr", "bt": -10, "t": 5, "v": 73}, {"v": 72}]
    assert read(pack)[0] == [{"ts": NOW - 10_000, "hr": 72}, {"ts": NOW - 5000, "hr": 73}]
    assert read(pack, retain=True) == ([], {}, ["missing_time"] * 2)


def test_the_newest_blood_tests_go_into_the_record_in_its_units():
    tests = [("14647-2", 6.5, "mmol/L", "2026-02-01"), ("2093-3", 180, "mg/dL", "2025"), ("14771-0", 6.7, "mmol/L")]
    record = {"cholesterol": 251.355, "high_fasting_glucose": True}
    assert read(bundle(*(observation(*test) for test in tests))) == ([], record, [])


@pytest.mark.parametrize(("own", "reasons"), [("bed.7", []), ("bed.8", ["wrong_subject"])])
def test_a_subject_is_looked_up_in_the_bundle(own, reasons):
    sent = bundle(pulse(subject={"reference": "urn:uuid:1"}))
    sent["entry"].append({"fullUrl": "urn:uuid:1", "resource": {"resourceType": "Patient", "id": own}})
    assert read(sent, "bed_7")[2] == reasons


def test_a_gateway_speaks_only_for_the_topics_patient():
    sent = {"q": [{"ts": NOW, "values": {"hr": 190}}], "p": [{"ts": NOW, "values": {"hr": 72}}, {"values": {"hr": 9}}]}
    assert read(sent) == ([{"ts": NOW, "hr": 72}], {}, ["wrong_subject", "missing_time"])


@pytest.mark.parametrize(
    ("sent", "reason"),
    [
        (bundle(bundle(bundle(bundle(pulse())))), "too_deep"),
        ({"resourceType": "Bundle", "entry": [{}] * 300_000}, "too_many"),
        ([{"n": "hr"}] * 10_001, "too_many"),
        ([{"values": {}}] * 10_001, "too_many"),
        (pulse(component=[{"code": {}}] * 101), "bad_shape"),
        ([{"bn": "x" * 500_000, "n": "hr"}, *[{"v": 1}] * 9000], "bad_shape"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_payload_past_a_limit_is_refused_quickly_and_briefly(sent, reason):
    began = time.process_time()
    readings, _, reasons = read(sent)
    assert (readings, set(reasons)) == ([], {reason})
    assert len(reasons) <= 21
    assert time.process_time() - began < 2


def test_check_explains_a_bundle():
    sent = bundle(observation("8310-5", 98.6, "[degF]"), pulse(status="cancelled"))
    (reading, refusal), accepted = explain("patients/p/vitals", json.dumps(sent).encode())
    assert reading.endswith("temp = 37.0 °C")
    assert refusal.startswith("refused (cancelled): Bundle entry 2")
    assert not accepted


@pytest.mark.parametrize(
    ("fault", "reason"),
    [({"status": "entered-in-error"}, "entered_in_error"), ({"subject": {"reference": "Patient/q"}}, "wrong_subject")],
)
def test_linked_members_fall_with_their_panel_however_deep(fault, reason):
    def panel(own, member):
        links = [{"reference": f"Observation/{member}"}]
        return {"resourceType": "Observation", "id": own, "status": "final", "code": {}, "hasMember": links}

    inner = pulse(id="m"), panel("inner", "m")
    assert read(bundle(*inner, panel("outer", "inner")))[0][0]["hr"] == 72
    assert read(bundle(*inner, panel("outer", "inner") | fault)) == ([], {}, [reason] * 3)


def test_a_blood_test_from_the_future_is_refused():
    tests = [("2093-3", 180, "mg/dL", "2025"), ("2093-3", 400, "mg/dL", "2099")]
    assert read(bundle(*(observation(*test) for test in tests))) == ([], {"cholesterol": 180}, ["future_time"])


def test_the_temperature_of_the_room_is_not_the_patients():
    pack = [{"bn": "urn:dev:x:", "bt": NOW / 1000, "n": "ambient/temp", "v": 22}, {"n": "body/temp", "v": 37}]
    assert read(pack) == ([{"ts": NOW, "temp": 37}], {}, ["unknown_field"])
