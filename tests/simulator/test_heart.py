from itertools import takewhile

import numpy as np
import pytest

from pulseward.core.clock import MINUTE, SECOND
from pulseward.core.errors import UserError
from pulseward.core.rhythm import Rhythm
from pulseward.core.vitals import COLUMN
from pulseward.engine.rhythm.findings import Record, examine
from pulseward.ingest.formats.ecg import read_segment
from pulseward.simulator.delivery import Delivery
from pulseward.simulator.demo import DemoWard
from pulseward.simulator.heart.rhythms import Sensor
from pulseward.simulator.notation import hand_out
from pulseward.simulator.spells import Kind, Spell
from pulseward.simulator.truth import truth
from pulseward.simulator.ward import Ward

START = 1_735_725_600_000
BOTH = {"sim-001": Sensor.PATCH, "sim-002": Sensor.STRAP}


def ward(sensor, *kinds, lasts=MINUTE):
    script = [Spell("sim-001", kind, START + 40 * SECOND, lasts) for kind in kinds]
    sensors = {"sim-001": sensor} if sensor else {}
    return Ward(1, START, episode_rate=0, script=script, routine=set(), faults=set(), sensors=sensors)


def column(ward, name, until=START + 2 * MINUTE, **chunks):
    readings = Delivery.joined(list(ward.deliveries(until, **chunks))).readings
    known = ~np.isnan(values := readings.values[:, COLUMN[name]])
    return readings.ts[known], values[known]


def findings(*kinds, lasts=MINUTE):
    segments = [segment for _, segment in ward(Sensor.PATCH, *kinds, lasts=lasts).segments(START + 150 * SECOND)]
    return next(examine([Record("r", segments)]))


def test_intervals_follow_the_heart_rate_and_take_its_place():
    strapped = ward(Sensor.STRAP, Kind.TACHYARRHYTHMIA)
    (ts, rr), rates = column(strapped, "rr"), column(ward(None, Kind.TACHYARRHYTHMIA), "hr")
    assert np.median(np.abs(MINUTE / rr - np.interp(ts, *rates))) < 2
    assert np.diff(ts).tolist() == rr[1:].tolist()
    assert not len(column(strapped, "hr")[0])


def test_the_stream_is_the_same_however_it_is_cut_and_in_a_ward_of_any_size():
    small, large = (Ward(size, START, episode_rate=300, sensors=BOTH) for size in (2, 3))
    whole = list(small.sent(START + MINUTE))
    assert whole == [each for each in large.sent(START + MINUTE, rows=20) if "003" not in each.topic]
    assert [each.send_at for each in whole] == sorted(each.send_at for each in whole)


def test_a_sensor_leaves_the_other_patients_as_they_were():
    def third(sensors):
        return [each for each in Ward(3, START, sensors=sensors).messages(START + MINUTE) if "003" in each.topic]

    assert third(BOTH) == third({})


def test_a_patch_sends_each_second_once_it_is_over():
    sent = [each for each in ward(Sensor.PATCH).messages(START + 5 * SECOND) if each.topic.endswith("/ecg")]
    segments = [read_segment("sim-001", each.payload) for each in sent]
    assert [each.end for each in segments] == [each.send_at for each in sent]
    assert np.diff([each.ts for each in segments]).tolist() == [SECOND] * 3


@pytest.mark.parametrize(
    ("kinds", "rhythm", "counted"),
    [
        ([], Rhythm.SINUS, set()),
        ([Kind.AF], Rhythm.AF, {"af_burden"}),
        ([Kind.ECTOPY], Rhythm.SINUS, {"ventricular_beats"}),
        ([Kind.RUNS], Rhythm.SINUS, {"ventricular_beats", "ventricular_runs"}),
        ([Kind.PAUSE], Rhythm.SINUS, {"pauses"}),
    ],
)
def test_the_analysis_finds_what_was_asked_for_and_nothing_else(kinds, rhythm, counted):
    found = findings(*kinds)
    assert found.rhythm == rhythm
    assert {
        name for name in ("af_burden", "ventricular_beats", "ventricular_runs", "pauses") if found.figures()[name]
    } == counted


@pytest.mark.parametrize(
    ("kind", "rhythm"),
    [
        (Kind.VT, Rhythm.VT),
        (Kind.VF, Rhythm.VF),
        (Kind.ASYSTOLE, Rhythm.ASYSTOLE),
        (Kind.NOISE, Rhythm.UNREADABLE),
        (Kind.LEAD_OFF, Rhythm.UNREADABLE),
    ],
)
def test_lethal_rhythms_and_bad_signal_are_recognised(kind, rhythm):
    found = findings(kind, lasts=30 * SECOND)
    assert found.time_in(rhythm) > 15 * SECOND
    assert found.rhythm == (rhythm or Rhythm.SINUS)


def test_the_truth_says_when_a_rhythm_calls_for_its_alert():
    facts = truth(ward(Sensor.PATCH, Kind.ASYSTOLE, Kind.NOISE, Kind.VF), START + 2 * MINUTE)[:3]
    assert [(fact.kind, fact.alert, fact.crossed and fact.crossed - fact.start) for fact in facts] == [
        ("asystole", "asystole", 4 * SECOND),
        ("noise", None, None),
        ("vf", "vf", 0),
    ]


def test_a_rhythm_needs_a_sensor_that_shows_it():
    assert hand_out(3, 1, 1, [Spell("sim-003", Kind.VF, START, MINUTE)]) == BOTH | {"sim-003": Sensor.PATCH}
    with pytest.raises(UserError, match="wears a patch"):
        ward(Sensor.STRAP, Kind.VF)
    with pytest.raises(UserError, match="need 4 patients"):
        hand_out(3, 2, 2, [])


def test_the_demo_has_patches_and_a_strap():
    sent = list(takewhile(lambda each: each.send_at < START + 4 * SECOND, DemoWard(8, START).live_messages()))
    assert {each.topic.split("/")[1] for each in sent if each.topic.endswith("/ecg")} == {
        "sim-004",
        "sim-005",
        "sim-006",
    }
    assert any(b'"rr":' in each.payload for each in sent if "sim-007" in each.topic)
