import json
import math
from contextlib import nullcontext

import numpy as np
import pytest

from pulseward.core.clock import MINUTE, SECOND, now
from pulseward.core.errors import UserError
from pulseward.core.readings import Readings
from pulseward.core.rhythm import Segment
from pulseward.core.vitals import COLUMN, VITALS
from pulseward.ingest.formats.ecg import read_segment
from pulseward.simulator.publishing.pace import Pace
from pulseward.simulator.publishing.replay import by_second, replay, replay_ecg, shifted

RECORDED = 1_600_000_000_000


def recording(count, every):
    """Two patients, each with `count` readings."""
    values = np.full((2 * count, len(VITALS)), np.nan)
    values[:, COLUMN["hr"]] = 60 + np.arange(2 * count) % 50
    return Readings.of(["a", "b"] * count, RECORDED + np.arange(count).repeat(2) * every, values)


def replayed(readings, broker, listener, speed):
    counts, began = [], now()
    replay(readings, broker, speed, lambda total: nullcontext(counts.append))
    ended = now()
    assert sum(counts) == len(readings)
    listener.wait_for(lambda: len(listener.readings()) == len(readings))
    assert all(reading["ts"] <= heard for heard, _, reading in listener.readings())
    mine = [reading for _, patient, reading in listener.readings() if patient == "a"]
    assert [reading["hr"] for reading in mine] == readings.values[::2, COLUMN["hr"]].tolist()
    assert np.diff([reading["ts"] for reading in mine]).tolist() == np.diff(readings.ts[::2]).tolist()
    return began, mine[0]["ts"], mine[-1]["ts"], ended


def test_at_full_speed_a_recording_ends_now_and_goes_as_arrays(broker, listener):
    began, _, last, ended = replayed(recording(1200, SECOND), broker, listener, math.inf)
    assert began <= last <= ended
    assert len(listener.heard) == 6


def test_at_its_own_pace_a_recording_starts_now_and_goes_singly(broker, listener):
    began, first, last, ended = replayed(recording(5, 100), broker, listener, 1)
    assert began <= first < last <= ended
    assert len(listener.heard) == 10


def test_at_a_factor_a_recording_ends_as_the_replay_does(broker, listener):
    began, _, last, ended = replayed(recording(61, SECOND), broker, listener, 100)
    assert began + 600 <= last <= ended
    assert len(listener.heard) == 6


def test_gaps_flags_and_choices_are_spelled_as_devices_send_them():
    readings = recording(1, SECOND).take(slice(1))
    readings.gaps[0, COLUMN["spo2"]] = True
    readings.values[0, [COLUMN[name] for name in ("temp", "oxygen", "acvpu", "event")]] = 36.8, 1, 2, 0
    [message] = shifted(readings, Pace(1, 0, begun=RECORDED + 5)).messages()
    spelled = {"hr": 60, "spo2": None, "temp": 36.8, "oxygen": True, "acvpu": "V", "event": "chest_pain"}
    assert message.payload == json.dumps({"ts": RECORDED + 5, **spelled}, separators=(",", ":")).encode()


def test_an_empty_recording_is_refused(broker):
    with pytest.raises(UserError, match="no readings"):
        replay(Readings.none(), broker)


def test_intervals_go_as_they_are():
    readings = recording(1, SECOND).take(slice(1))
    readings.values[0, [COLUMN["hr"], COLUMN["rr"]]] = np.nan, 812
    [message] = shifted(readings, Pace(1, 0, begun=RECORDED)).messages()
    assert json.loads(message.payload) == {"ts": RECORDED, "rr": 812}


def test_an_ecg_goes_second_by_second_with_its_breaks_and_lost_samples(broker, listener):
    samples = np.sin(np.arange(900, dtype=np.float32))
    samples[5], samples[400] = np.nan, 50
    record = [Segment("a", RECORDED, 360, samples), Segment("a", RECORDED + MINUTE, 360, samples[:360])]
    replay_ecg(record, broker)
    listener.wait_for(lambda: len(listener.heard) == 4)
    sent = [segment for _, _, segment in listener.heard]
    assert [each.ts - sent[0].ts for each in sent] == [0, SECOND, 2 * SECOND, MINUTE]
    assert now() - MINUTE < sent[-1].end <= listener.heard[-1][0]
    assert np.concatenate([each.samples for each in sent[:3]]) == pytest.approx(samples, abs=1e-3, nan_ok=True)


def test_a_handheld_recording_goes_whole(broker):
    spot = Segment("a", RECORDED, 300, np.zeros(9000, np.float32), spot=True)
    [message] = by_second([spot], Pace(1, 30 * SECOND))
    assert read_segment("a", message.payload).spot
    with pytest.raises(UserError, match="120 s at most"):
        replay_ecg([spot._replace(samples=np.zeros(40_000, np.float32))], broker)
