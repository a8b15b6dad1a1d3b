"""Devices that measure in bursts, and loose sensors that only look as if they did."""

import random

import pytest
from timeline import MINUTE, Timeline

from pulseward.alerts.monitoring import Policy
from pulseward.core.profiles import Profile
from pulseward.engine.commands import Acknowledge

CALM = {"hr": 72, "spo2": 97}
ENDINGS = [
    [(1, {"hr": 48}), (2, {"hr": 0})],
    [(14, {"hr": 0, "worn": True})],
    [(1, {"hr": 48, "resp": 15}), (12, {"resp": 15})],
    [(2, {"hr": 48}), (2, {"hr": 30}), (12, {"battery": 50})],
    [(5, {"hr": 190}), (12, {"battery": 50})],
]


def bursts(timeline, count, length, period, between=None, **vitals):
    for _ in range(count):
        timeline.send(length, **(between or {}) | CALM | vitals)
        if between:
            timeline.send(period - length, every=5, **between)
        else:
            timeline.wait(period - length)


def answer(timeline):
    """Returns when, so that a test can look at what follows."""
    timeline.step(commands=[Acknowledge(alert.id, "doctor") for alert in timeline.alerts()])
    return timeline.now


def pages_since(timeline, start):
    return [(when - start, kind) for when, change, kind in timeline.pages if when > start and change != "escalated"]


def assert_paged_within_seconds(timeline, ending):
    start = answer(timeline)
    for seconds, vitals in ending:
        timeline.send(seconds, **vitals)
    assert "silent" in {kind for _, kind in pages_since(timeline, start)}
    assert timeline.alerts("silent")[-1].priority == "high"


@pytest.mark.parametrize(("length", "period"), [(2, 15), (3, 30), (30, 60), (70, 200), (5, 300)])
@pytest.mark.parametrize(
    ("vitals", "kind", "within"),
    [
        ({"hr": 200}, "tachycardia", 20),
        ({"spo2": 86}, "desaturation", 120),
        ({"hr": 115, "spo2": 92, "resp": 22}, "news2", 120),
    ],
)
def test_any_duty_cycle_raises_its_limit_alert_and_no_silence(length, period, vitals, kind, within):
    timeline = Timeline()
    bursts(timeline, 6, length, period)
    start, before = timeline.ts(), len(timeline.alerts("silent"))
    bursts(timeline, max(3, 150 // period), length, period, **vitals)
    assert timeline.only(kind).raised_ts - start <= within * 1000
    assert len(timeline.alerts("silent")) == before


def test_one_low_burst_among_frequent_ones_is_no_medium_alert():
    timeline = Timeline()
    for count, spo2 in ((6, 97), (1, 86), (6, 97)):
        bursts(timeline, count, 3, 15, spo2=spo2)
    assert timeline.alerts() == []


def test_a_burst_that_is_cut_short_unlearns_nothing():
    timeline = Timeline()
    for count, length, hr in ((4, 5, 72), (1, 1, 72), (1, 5, 30)):
        bursts(timeline, count, length, 300, hr=hr)
    assert timeline.only("bradycardia").active


@pytest.mark.parametrize("between", [{"resp": 15, "worn": True}, {"resp": 15, "worn": True, "hr": None}])
@pytest.mark.parametrize("hr", [72, 135])
def test_a_worn_device_is_not_pulseless_between_its_bursts_until_they_stop(between, hr):
    timeline = Timeline()
    bursts(timeline, 3, 10, 300, between, hr=hr)
    start = answer(timeline)
    bursts(timeline, 4, 10, 300, between, hr=hr)
    assert pages_since(timeline, start) == []
    timeline.send(11 * MINUTE, every=5, **between)
    assert (timeline.alerts("silent")[-1].priority, timeline.alerts("silent")[-1].active) == ("high", True)


def test_nulls_until_a_late_burst_are_no_arrest():
    timeline, between = Timeline(), {"resp": 15, "hr": None}
    bursts(timeline, 4, 5, 30, between)
    bursts(timeline, 1, 5, 45, between, hr=135)
    bursts(timeline, 1, 5, 30, between)
    assert timeline.alerts("silent") == []


@pytest.mark.parametrize("pauses", [[200, 410, 300, 250, 400, 290] * 3, [290, 290, 290, 290, 590, 290] * 3])
def test_irregular_and_skipped_bursts_of_a_slow_pulse_are_no_lost_signal(pauses):
    timeline = Timeline()
    for pause in pauses:
        bursts(timeline, 1, 10, 10 + pause, hr=40)
    assert not timeline.only("silent").active
    timeline.wait(10 * MINUTE)
    assert (timeline.alerts("silent")[-1].priority, timeline.alerts("silent")[-1].active) == ("high", True)


@pytest.mark.parametrize("arrest", [(72, 48, 0, 0), (72, 48, 30), (0,) * 10])
def test_an_answered_silence_clears_with_the_next_burst_and_hides_no_arrest(arrest):
    timeline = Timeline()
    bursts(timeline, 4, 10, 300)
    bursts(timeline, 1, 10, 900, hr=135)
    assert timeline.alerts("silent")[-1].priority == "high"
    start = answer(timeline)
    bursts(timeline, 1, 10, 300)
    for hr in arrest:
        timeline.send(hr=hr, worn=True)
    timeline.wait(11)
    assert "silent" in {kind for _, kind in pages_since(timeline, start)}


@pytest.mark.parametrize("seed", range(12))
def test_whatever_came_before_a_pulse_that_stops_is_noticed(seed):
    chance, profile = random.Random(seed), (Profile.WARD, Profile.HOME)[seed % 2]
    timeline = Timeline(policy=Policy(profile))
    timeline.send(2, hr=72, resp=15)
    for _ in range(chance.randint(1, 6)):
        between = chance.choice([{"resp": 15}, {"resp": 15, "hr": 0}, {"worn": False}, {"battery": 50}])
        timeline.send(chance.choice([15, 40, 90, 420]), every=5, **between)
        timeline.send(chance.choice([1, 1, 3, 20, 60]), hr=72, resp=15)
    if profile is Profile.WARD and seed % 4:
        timeline.send(25 * MINUTE, every=5, resp=15)
        assert any(alert.active for alert in timeline.alerts("silent"))
    timeline.send(70, hr=72, resp=15)
    assert_paged_within_seconds(timeline, ENDINGS[seed // 2 % len(ENDINGS)])


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize(
    ("runs", "since"),
    [([(265, 35)] * 4, 100), ([(100, 120), (20, 120), (45, 300)], 45), ([(100, 60), (60, 3600), (240, 7200)], 200)],
    ids=["a cuff on the same arm", "a loose sensor", "two transports"],
)
def test_the_dropouts_of_a_monitor_excuse_no_arrest(runs, since, ending):
    timeline = Timeline()
    for on, off in runs:
        timeline.send(on, every=2, hr=72, resp=15)
        timeline.send(off, every=off / 5, hr=0)
    timeline.send(since - 4, every=2, hr=72, resp=15)
    timeline.send(4, hr=72, resp=15)
    assert_paged_within_seconds(timeline, ending)


@pytest.mark.parametrize("ending", ENDINGS[:3])
def test_nulls_while_a_watch_warms_up_are_no_arrest_and_excuse_none(ending):
    timeline = Timeline()
    for hr in (72, 72, 72, 135, 135, 72):
        timeline.send(3, hr=None, worn=True)
        bursts(timeline, 1, 10, 290, hr=hr)
    assert "high" not in {alert.priority for alert in timeline.alerts()}
    for hr in (None, 72, 72, 72):
        timeline.send(hr=hr)
    assert_paged_within_seconds(timeline, ending)


@pytest.mark.parametrize(("length", "every", "period"), [(60, 15, 900), (60, 20, 1800), (600, 5, 3600)])
def test_slow_and_long_bursts_are_learned(length, every, period):
    timeline = Timeline()
    for _ in range(6):
        timeline.send(length, every, hr=135)
        timeline.wait(period - length)
    assert (timeline.changes("silent").count("cleared"), timeline.alerts("silent")[-1].active) == (2, False)


def test_a_collapse_from_one_frequent_burst_to_the_next_is_a_collapse():
    timeline = Timeline()
    bursts(timeline, 8, 5, 20, hr=80)
    assert_paged_within_seconds(timeline, [(5, {"hr": 45}), (2, {"hr": 0})])


def test_a_pulse_that_collapses_and_goes_on_in_bursts_is_a_bradycardia_and_no_silence():
    timeline = Timeline()
    bursts(timeline, 8, 3, 15)
    bursts(timeline, 10, 3, 15, hr=30)
    assert [kind for _, _, kind in timeline.pages] == ["bradycardia"]


def test_one_low_value_before_a_skipped_burst_is_no_desaturation():
    timeline = Timeline()
    bursts(timeline, 5, 10, 60)
    timeline.send(9, **CALM)
    bursts(timeline, 1, 1, 111, spo2=86)
    bursts(timeline, 2, 10, 60)
    assert timeline.alerts("desaturation") == []
