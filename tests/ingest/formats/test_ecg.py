import json
import struct

import numpy as np
import pytest

from pulseward.core.vitals import COLUMN
from pulseward.ingest.decoding import Decoder
from pulseward.ingest.source import Message

START = 1_772_359_200_000
WAVE = np.sin(np.arange(250) / 7).round(3)
SENT = {"ts": START, "hz": 250, "samples": WAVE.tolist()}


def decoded(*payloads, subject="ecg"):
    encoded = (each if isinstance(each, bytes) else json.dumps(each).encode() for each in payloads)
    return Decoder().decode([Message(f"patients/p/{subject}", each) for each in encoded], START + 60_000)


def binary(counts, hz=250, gain=1000, flags=0):
    return struct.pack("<4sqffH", b"ECG1", START, hz, gain, flags) + np.array(counts, "<i2").tobytes()


@pytest.mark.parametrize(
    "payload",
    [
        SENT,
        SENT | {"ts": "2026-03-01T10:00:00Z", "lead": "II"},
        SENT | {"samples": (WAVE * 1000).tolist(), "unit": "µV"},
        SENT | {"samples": (WAVE * 200).tolist(), "gain": 200},
        json.dumps(SENT).encode() + b"\0",
        binary((WAVE * 1000).round()),
    ],
)
def test_every_form_gives_the_same_segment(payload):
    (segment,) = decoded(payload).segments
    assert (segment[:3], segment.spot) == (("p", START, 250), False)
    np.testing.assert_allclose(segment.samples, WAVE, atol=1e-6)


@pytest.mark.parametrize("payload", [SENT | {"samples": [1, None]}, binary([1000, -32768])])
def test_a_lost_sample_keeps_its_place(payload):
    np.testing.assert_array_equal(decoded(payload).segments[0].samples, [1, np.nan])


@pytest.mark.parametrize(
    ("payload", "reason", "words"),
    [
        (SENT | {"hz": 25}, "bad_rate", "from 125 to 1,000"),
        (binary([1], hz=np.nan), "bad_rate", "hz is nan"),
        (SENT | {"samples": []}, "bad_length", "0 samples"),
        (SENT | {"samples": [0] * 31_000}, "bad_length", "to 120 s"),
        (SENT | {"spot": True}, "bad_length", "5 s"),
        (SENT | {"samples": (WAVE * 1000).tolist()}, "bad_value", '"unit": "uV"'),
        (SENT | {"samples": ["a"]}, "bad_shape", "samples"),
        (SENT | {"unit": "counts"}, "unknown_unit", "counts"),
        (SENT | {"ts": None}, "missing_time", "first sample"),
        (SENT | {"ts": START + 10**7}, "future_time", "ahead"),
        ([SENT], "bad_shape", "object"),
        (binary([1], gain=0), "bad_value", "gain"),
        (binary([1])[:-1], "bad_shape", "two for each sample"),
    ],
)
def test_bad_input_is_refused_by_name_and_the_next_is_read(payload, reason, words):
    result = decoded(payload, SENT)
    assert ([each.reason for each in result.refusals], len(result.segments)) == ([reason], 1)
    assert words in result.refusals[0].detail


@pytest.mark.parametrize(
    ("hz", "step", "length", "is_wrong"),
    [
        (250, 500, 500, True),
        (500, 250, 250, True),
        (250, 250, 500, False),
        (250, 2000, 1500, False),
        (250, 250, 250, False),
    ],
    ids=["too low", "too high", "overlapping", "now and then", "right"],
)
def test_a_rate_that_the_times_contradict_is_named(hz, step, length, is_wrong):
    wave, apart = np.sin(np.arange(30_000) / 7).round(3), 1000 if is_wrong else 4 * step
    starts = enumerate(range(0, 10 * step, step))
    result = decoded(
        *({"ts": START + n * apart, "hz": hz, "samples": wave[at : at + length].tolist()} for n, at in starts)
    )
    assert {each.reason for each in result.refusals} == ({"wrong_rate"} if is_wrong else set())
    assert len(result.segments) == (4 if is_wrong else 10)


@pytest.mark.parametrize(
    ("payload", "ago", "intervals"),
    [
        ({"ts": START, "rr": 800}, [0], [800]),
        ({"ts": START, "rr": [800, 700, 900], "hr": 75}, [1600, 900, 0], [800, 700, 900]),
        ({"timestamp": START // 1000, "RR": [800, 700]}, [700, 0], [800, 700]),
        ({"rr": [800, 700]}, [-59_300, -60_000], [800, 700]),
        ([{"ts": START - 1000, "rr": [500, 500]}, {"ts": START, "rr": 1000}], [1500, 1000, 0], [500, 500, 1000]),
        ({"ts": START, "rr_s": [0.8, 0.7]}, [700, 0], [800, 700]),
        ({"ts": START, "rr": [0.8, 0.7], "rr_unit": "s"}, [700, 0], [800, 700]),
        ({"ts": START, "rr": [0.8, 0.7], "unit": "s"}, [700, 0], [800, 700]),
        ({"ts": START, "rr": [], "hr": 75}, [0], [np.nan]),
    ],
)
def test_each_interval_is_a_reading_at_its_own_end(payload, ago, intervals):
    result = decoded(payload, subject="vitals")
    assert (result.refusals, (START - result.readings.ts).tolist()) == ([], ago)
    np.testing.assert_array_equal(result.readings.values[:, COLUMN["rr"]], intervals)


@pytest.mark.parametrize("sent", [18, [0.8, 0.7], [800, "x"], [[800]]])
def test_a_breathing_rate_or_seconds_are_no_intervals(sent):
    result = decoded({"ts": START, "rr": sent, "hr": 75}, subject="vitals")
    assert [each.reason for each in result.refusals] == ["bad_value"]
    np.testing.assert_array_equal(result.readings.values[:, [COLUMN["hr"], COLUMN["rr"]]], [[75, np.nan]])


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"rr": [800, 800]}, "missing_time"),
        ({"ts": "x", "rr": [800, 800]}, "bad_time"),
        ({"ts": START, "rr": [800, "3 kg", 800]}, "unknown_unit"),
    ],
)
def test_a_faulty_list_of_intervals_costs_no_other_reading_of_its_array(entry, reason):
    result = decoded([{"ts": START - 5000, "hr": 20}, entry], subject="vitals")
    assert ([each.reason for each in result.refusals], result.readings.values[0, COLUMN["hr"]]) == ([reason], 20)


def test_too_many_intervals_are_refused_as_such():
    (refusal,) = decoded({"ts": START, "rr": [800] * 50_001}, subject="vitals").refusals
    assert (refusal.reason, "interval" in refusal.detail) == ("bad_shape", True)
