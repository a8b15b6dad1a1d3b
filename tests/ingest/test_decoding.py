import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulseward.core.clinical import FIELDS
from pulseward.core.vitals import COLUMN, NAMES, VITALS
from pulseward.engine.batch import Batch
from pulseward.ingest.decoding import Decoder
from pulseward.ingest.source import Message

NOW = 1_772_359_200_000


def message(payload, topic="patients/p/vitals", retain=False):
    return Message(topic, payload if isinstance(payload, bytes) else json.dumps(payload).encode(), retain)


def decode(*messages):
    return Decoder().decode([each if isinstance(each, Message) else message(each) for each in messages], NOW)


def column(decoded, name):
    return [None if np.isnan(value) else value for value in decoded.readings.values[:, COLUMN[name]]]


def test_numbers_are_read_however_they_are_written_and_a_boolean_is_not_one():
    decoded = decode(*({"hr": hr} for hr in (72, 72.5, "73", True)))
    assert column(decoded, "hr") == [72, 72.5, 73, None]
    assert [refusal.reason for refusal in decoded.refusals] == ["bad_value"]


@pytest.mark.parametrize(
    "sent", [b"null", b"NaN", b"0", b'"--"', b"-5", b"999", b"1e999", b"Infinity", b"[1]", b"9" * 400]
)
def test_a_gap_is_counted_and_the_rest_of_the_reading_stands(sent):
    decoded = decode(b'{"hr": %s, "spo2": 97}' % sent)
    assert (column(decoded, "hr"), column(decoded, "spo2"), decoded.gaps.total()) == ([None], [97], 1)


def test_extreme_is_not_impossible():
    decoded = decode({"hr": 18, "spo2": 45, "battery": 0}, {"hr": 270})
    assert (column(decoded, "hr"), column(decoded, "spo2")[0], column(decoded, "battery")[0]) == ([18, 270], 45, 0)


def test_words_and_keys_in_any_letter_case():
    decoded = decode({"HR": 72, "SpO2": 97, "acvpu": "v", "oxygen": True, "event": "Chest pain", "steps": 4})
    assert [column(decoded, name)[0] for name in ("hr", "spo2", "acvpu", "oxygen", "event")] == [72, 97, 2, 1, 0]
    assert list(decoded.ignored) == ["steps"]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (message(b"\xff\xfe{}"), "not_utf8"),
        (message(b'{"hr": 7'), "bad_json"),
        (message(b""), "bad_json"),
        (message(b"[" * 100_000), "bad_shape"),
        (message(72), "bad_shape"),
        (message([]), "bad_shape"),
        (message([{}] * 50_001), "bad_shape"),
        (message({"steps": 72}), "no_vitals"),
        (message({"hr": 72, "ts": 0}), "bad_time"),
        (message({"hr": 72, "time": "09:00"}), "bad_time"),
        *((message({"hr": 72, "ts": date}), "bad_time") for date in (20260104, "20260104")),
        (message([{"n": "temperature", "u": "Cel", "v": 21.5}]), "bad_value"),
        (message([{"hr": 72, "ts": 48211}]), "bad_time"),
        (message({"hr": 72, "ts": 48211}, retain=True), "bad_time"),
        (message(b'{"hr": 7\0 2}'), "bad_json"),
        (message({"hr": 72, "ts": "2026-03-01T11:00:00"}), "bad_time"),
        (message({"hr": 72, "ts": NOW + 300_001}), "future_time"),
        (message([{"hr": 72}, {"hr": 73}]), "missing_time"),
        (message({"hr": 72}, retain=True), "missing_time"),
        (message({"hr": 72, "note": "x" * 2**20}), "too_large"),
        (message({"hr": 72}, "patients/a b/vitals"), "bad_patient_id"),
        (message({"hr": 72}, "patients/a/b/vitals"), "bad_patient_id"),
        (message({"hr": 72}, "patients/a\n/vitals"), "bad_patient_id"),
        (message({"hr": 72}, f"patients/{'a' * 65}/vitals"), "bad_patient_id"),
        (message({"hr": 72}, "patients/p/vital"), "bad_topic"),
        (message({"sex": 1}, "patients/p/clinical"), "bad_value"),
        (message({"chol": 250}, "patients/p/clinical"), "unknown_field"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_refusal_with_a_reason_and_the_next_message_is_handled(bad, reason):
    decoded = decode(bad, {"hr": 80})
    assert [refusal.reason for refusal in decoded.refusals] == [reason]
    assert (column(decoded, "hr"), decoded.updates) == ([80], [])


@pytest.mark.parametrize(
    ("sent", "values", "reasons"),
    [
        (b'{"hr": 72}\0', {"hr": 72}, []),
        (b'{"hr": 72}\r\n\0\0\xa5}', {"hr": 72}, []),
        *((b'{"hr": 72, "temp": %s}' % nan, {"hr": 72, "temp": None}, []) for nan in (b"nan", b"-nan(ind)", b"NAN")),
        (b'{"hr": 72, "temp":-1.#IND00}', {"hr": 72, "temp": None}, []),
        (b'{"hr": 72, "temp": -inf}', {"hr": 72, "temp": None}, ["bad_value"]),
        ({"heart_rate": 72, "oxygen_saturation": 97, "diastolic": 80}, {"hr": 72, "spo2": 97, "dbp": 80}, []),
        ({"BPM": 72}, {"hr": 72}, []),
        ({"heartRate": 72, "n": 5}, {"hr": 72}, ["unknown_field"]),
        ({"pulse": 70, "hr": 72}, {"hr": 72}, []),
        *(({"pulse": 170, "hr": blank}, {"hr": 170}, []) for blank in (None, "", 0)),
        ({"pulse": None, "hr": None}, {"hr": None}, []),
        ({"weight": 180, "weight_kg": None}, {"weight": None}, ["unknown_field"]),
        *(({"weight": 80, "unit": ward}, {"weight": 80}, ["unknown_field"]) for ward in ("ICU", "4B", "Cardiology")),
        ({"weight": 2800, "unit": "OZ"}, {"weight": None}, ["unknown_unit"]),
        *(({"temperature": room}, {"temp": None}, ["bad_value"]) for room in (21.5, "21.5", 71)),
        ({"temperature": 38.5, "humidity": 40}, {"temp": 38.5}, ["unknown_field"]),
        ({"temp": 21.5}, {"temp": 21.5}, []),
        ({"weight": 165.2, "unit": "lb"}, {"weight": 74.933}, []),
        ({"weight_kg": 81.6, "weight_unit": "lb"}, {"weight": 81.6}, []),
        ({"weight": 180, "weight_kg": 81.6}, {"weight": 81.6}, ["unknown_field"]),
        ({"hr": 35, "hr_unit": "b/min", "sbp": 70, "sbp_unit": "torr"}, {"hr": 35, "sbp": 70}, []),
        ({"temp": 39.5, "unit": "metric"}, {"temp": 39.5}, []),
        ({"hr": 72, "temperature": 24.5, "humidity": 40}, {"hr": 72, "temp": None}, ["unknown_field", "bad_value"]),
        ({"weight": "165.2 lbs"}, {"weight": 74.933}, []),
        ({"weight_lb": 165.2}, {"weight": 74.933}, []),
        ({"weight": 165.2, "weightUnit": "LB", "temp": 37}, {"weight": 74.933, "temp": 37}, []),
        ({"weight": 165.2, "hr": 72, "unit": "lb"}, {"weight": 74.933, "hr": 72}, []),
        ({"values": {"weight": 165.2, "unit": "lb"}}, {"weight": 74.933}, []),
        ({"weight": 150, "hr": 72, "unit": "jin"}, {"weight": None, "hr": 72}, ["unknown_unit"]),
        ({"temp": 30, "unit": "Ré"}, {"temp": None}, ["unknown_unit"]),
        ({"hr": 172, "spo2": 97, "unit": "1"}, {"hr": 172, "spo2": 97}, ["unknown_field"]),
        ({"temp": 99.1, "weight": 165.2}, {"temp": 37.278, "weight": 165.2}, []),
        ({"temp": 99.1, "unit": "°C"}, {"temp": None}, ["bad_value"]),
        ({"temp": 200, "unit": "F"}, {"temp": None}, ["bad_value"]),
        ({"temp": 55}, {"temp": None}, ["bad_value"]),
        ({"temp": 85}, {"temp": None}, []),
        ({"temp": "85 F"}, {"temp": 29.444}, []),
        ({"sbp": 70, "dbp": 120, "hr": 72}, {"sbp": None, "dbp": None, "hr": 72}, ["bad_value"]),
        ({"sbp": 40, "dbp": 40}, {"sbp": 40, "dbp": 40}, []),
    ],
    ids=str,
)
def test_messages_as_devices_send_them(sent, values, reasons):
    decoded = decode(sent)
    (gaps,) = decoded.readings.gaps
    found = {name: column(decoded, name)[0] for name in NAMES}
    assert {name: value for name, value in found.items() if value is not None or gaps[COLUMN[name]]} == values
    assert [refusal.reason for refusal in decoded.refusals] == reasons


def test_text_that_looks_like_a_failed_sensor_stays_as_it_is():
    assert list(decode(b'{"hr": nan, "device": "a \\" nan"}').readings.device_names.values()) == ['a " nan']


def test_exactly_255_is_no_pulse_reading():
    decoded = decode(*({"hr": hr} for hr in (68, 255, 70, 254, 256)))
    assert column(decoded, "hr") == [68, None, 70, 254, 256]
    assert decoded.readings.gaps.sum() == 1


@pytest.mark.parametrize(
    "times",
    [
        {"timestamp": 1767225600, "time": "09:00"},
        {"timestamp": "09:00", "time": 1767225600},
        {"ts": 48211, "Time": "2026-01-01T00:00:00Z"},
        {"ts": None, "timestamp": 1767225600},
        {"time": 1700000000, "ts": 1767225600},
        {"measuredAt": "2026-01-01T00:00:00Z", "date": "Thursday"},
    ],
)
def test_the_time_that_can_be_read_is_used(times):
    for sent in (times | {"hr": 72}, times | {"values": {"hr": 72}}):
        assert decode(sent).readings.ts.tolist() == [1767225600000]


@pytest.mark.parametrize("uptime", [48211, 48.2, "48211", "1970-01-01T00:00:48Z"])
def test_a_live_reading_with_an_uptime_is_timed_by_its_arrival(uptime):
    decoded = decode({"ts": 0, "hr": 1}, {"ts": uptime, "hr": 172}, {"hr": 70}, {"ts": uptime, "values": {"hr": 9}})
    logged = Batch.unpack(Batch.at(NOW, 1, decoded.readings).pack()).readings
    assert (logged.ts.tolist(), logged.clockless.tolist()) == ([NOW, NOW + 1, NOW + 2], [True, False, True])


def test_a_time_under_another_name_is_not_passed_over():
    assert decode({"Timestamp": 1700000000, "hr": 190}).readings.ts.tolist() == [1700000000000]


def test_an_unknown_key_is_named_once():
    decoded = decode(*[{"steps": 190, "spo2": 97}] * 3)
    assert [refusal.reason for refusal in decoded.refusals] == ["unknown_field"]
    assert column(decoded, "spo2") == [97] * 3


def test_an_array_is_put_in_order_and_keeps_its_good_readings():
    decoded = decode([{"ts": NOW, "hr": 72}, {"ts": "2036-01-01T00:00Z", "hr": 1}, {"ts": NOW - 1000, "hr": 71}])
    assert column(decoded, "hr") == [71, 72]
    assert "reading 2 of the array" in decoded.refusals[0].detail


def test_readings_without_a_time_that_arrive_together_stay_apart():
    decoder = Decoder()
    times = [decoder.decode([message({"hr": 72})] * 3, now).readings.ts.tolist() for now in (NOW, NOW + 1)]
    assert times == [[NOW, NOW + 1, NOW + 2], [NOW + 3, NOW + 4, NOW + 5]]


def test_a_clinical_update_keeps_its_good_fields():
    decoded = decode(message({"Age": 61, "chest_pain": "Non-anginal", "vessels": 7}, "patients/p/clinical"))
    assert decoded.updates[0].fields == {"age": 61, "chest_pain": "non_anginal"}
    assert "vessels is 7" in decoded.refusals[0].detail


texts = st.text(st.characters(exclude_categories=[]), max_size=8)
keys = st.sampled_from([*NAMES, *FIELDS, "ts"]) | texts
scalars = st.none() | st.booleans() | st.integers() | st.floats() | texts | st.sampled_from([72, NOW, "A", "af"])
documents = st.recursive(scalars, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(keys, inner, max_size=5))


@given(st.lists(documents | st.binary(max_size=30), max_size=4), st.sampled_from(["vitals", "clinical"]))
def test_any_payload_is_used_or_refused_and_survives_the_log(payloads, subject):
    for payload in payloads:
        decoded = decode(message(payload, f"patients/p/{subject}"))
        assert len(decoded.readings) or decoded.updates or decoded.refusals
        assert all(refusal.detail.encode() for refusal in decoded.refusals)
        for vital, values in zip(VITALS, decoded.readings.values.T, strict=True):
            assert not ((values < vital.lowest) | (values > vital.highest)).any()
        again = Batch.unpack(Batch.at(NOW, 1, decoded.readings, decoded.updates).pack())
        np.testing.assert_array_equal(again.readings.values, decoded.readings.values)
        assert (again.readings.gaps.tolist(), again.updates) == (decoded.readings.gaps.tolist(), decoded.updates)
