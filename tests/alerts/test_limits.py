from contextlib import nullcontext

import pytest
from timeline import HOUR, MINUTE, Timeline, seconds

from pulseward.alerts.limits import changed_limits, check_order, check_thresholds
from pulseward.alerts.monitoring import Policy
from pulseward.core.errors import UserError
from pulseward.engine.commands import Acknowledge

NORMAL = {"hr": 72, "spo2": 97, "resp": 15, "sbp": 122, "dbp": 78}


@pytest.fixture
def ward():
    timeline = Timeline()
    timeline.send(20, hr=72, spo2=97, resp=15)
    return timeline


@pytest.mark.parametrize(
    ("kind", "vital", "quiet", "medium", "high"),
    [
        ("tachycardia", "hr", [130], [131, 140], [141, 270]),
        ("bradycardia", "hr", [40], [], [39, 18]),
        ("desaturation", "spo2", [88], [87, 85], [84, 45]),
        ("hypotension", "sbp", [90], [89, 80], [79]),
        ("hypertension", "sbp", [180], [181, 219], [220]),
        ("hypertension", "dbp", [120], [121], []),
        ("respiration", "resp", [9, 29], [8, 6, 30], [5]),
        ("consciousness", "acvpu", ["A"], ["C", "V"], ["P", "U"]),
    ],
)
def test_each_limit_at_its_edges(kind, vital, quiet, medium, high):
    for values, expected in ((quiet, []), (medium, ["medium"]), (high, ["high"])):
        for value in values:
            timeline = Timeline()
            timeline.send(6, every=2, **NORMAL)
            timeline.send(2 * MINUTE, every=2, **NORMAL | {vital: value})
            assert [alert.priority for alert in timeline.alerts(kind)] == expected, value


def test_a_sustained_breach_raises_one_alert_within_ten_seconds(ward):
    ward.send(600, hr=165)
    alert = ward.only("tachycardia")
    assert (seconds(alert.onset_ts), seconds(alert.raised_ts), alert.active, alert.late) == (20, 27, True, False)
    assert alert.reason == "Heart rate reached 165 /min, above 140"
    assert ward.changes("tachycardia") == ["raised"]


def test_spikes_are_quiet(ward):
    for _ in range(30):
        ward.send(1, hr=220, spo2=60)
        ward.send(9, hr=72, spo2=97)
    assert ward.alerts() == []


def test_a_spike_before_a_dropout_is_no_tachycardia(ward):
    ward.send(1, hr=220)
    ward.wait(5 * MINUTE)
    ward.send(5, hr=72)
    assert ward.alerts("tachycardia") == []


def test_a_rate_that_dips_now_and_then_still_alerts(ward):
    for _ in range(2):
        ward.send(4, hr=160)
        ward.send(1, hr=138)
    ward.wait(0)
    assert ward.only("tachycardia").priority == "high"


def test_one_cuff_reading_is_enough_to_raise_and_to_clear(ward):
    ward.send(sbp=75)
    assert ward.only("hypotension").priority == "high"
    ward.send(MINUTE, hr=72)
    ward.send(sbp=118)
    assert not ward.only("hypotension").active


def test_one_reading_of_a_rarely_measured_pulse_is_enough():
    timeline = Timeline()
    timeline.send(3 * HOUR, every=HOUR, hr=72)
    timeline.publish({"hr": 135})
    assert timeline.only("tachycardia").priority == "medium"


def test_a_first_reading_that_nothing_follows_alerts_from_a_timer():
    timeline = Timeline()
    timeline.publish({"hr": 180})
    assert timeline.alerts() == []
    timeline.wait(7)
    assert timeline.only("tachycardia").active


def test_worsening_asks_for_a_new_acknowledgement(ward):
    ward.send(2 * MINUTE, hr=135)
    ward.command(Acknowledge(ward.only("tachycardia").id, "doctor"))
    assert ward.only("tachycardia").active
    ward.send(10, hr=170)
    alert = ward.only("tachycardia")
    assert (alert.priority, alert.acknowledged) == ("high", False)
    assert ward.changes("tachycardia") == ["raised", "acknowledged", "worsened"]


def test_a_value_that_hovers_at_the_limit_does_not_flap(ward):
    for _ in range(5):
        ward.send(2 * MINUTE, hr=132)
        ward.send(2 * MINUTE, hr=128)
    assert ward.changes("tachycardia") == ["raised"]


def test_a_condition_that_returns_is_a_new_alert(ward):
    ward.send(30, hr=30)
    ward.command(Acknowledge(ward.only("bradycardia").id, "doctor"))
    ward.send(HOUR, every=5, hr=72)
    ward.send(30, hr=30)
    assert [(alert.active, alert.acknowledged) for alert in ward.alerts("bradycardia")] == [
        (False, True),
        (True, False),
    ]


def test_neither_gaps_nor_estimates_clear_an_alert(ward):
    ward.send(15, hr=72, spo2=80)
    ward.send(3 * HOUR, every=MINUTE, hr=72, spo2=0)
    assert ward.only("desaturation").active


def test_exercise_and_its_cool_down_are_allowed_for(ward):
    ward.send(10 * MINUTE, hr=160, spo2=97, resp=34, active=True)
    ward.send(MINUTE, hr=145, spo2=97, resp=28, active=False)
    assert ward.alerts() == []
    ward.send(3 * MINUTE, hr=145, active=False)
    assert ward.only("tachycardia").priority == "high"


def test_exercise_does_not_excuse_everything(ward):
    ward.send(10, hr=215, active=True)
    assert "above 190 during exercise" in ward.only("tachycardia").reason


@pytest.mark.parametrize(
    ("vitals", "priority"),
    [
        ({"resp": 26}, "low"),
        ({"resp": 22, "hr": 115, "spo2": 95}, "medium"),
        ({"resp": 26, "hr": 115, "spo2": 93}, "high"),
    ],
)
def test_news2_tiers(ward, vitals, priority):
    ward.send(5 * MINUTE, **vitals)
    assert ward.only("news2").priority == priority


def test_news2_stays_when_its_cuff_reading_expires_and_clears_when_it_is_retaken(ward):
    ward.send(sbp=90, oxygen=True)
    ward.send(6 * HOUR, every=MINUTE, hr=115)
    assert ward.result.observed.scores["news2"][0] == 4
    assert (ward.only("news2").priority, ward.only("news2").active) == ("high", True)
    ward.send(5 * MINUTE, every=MINUTE, hr=115, sbp=120)
    assert not ward.only("news2").active


def test_a_site_can_change_one_limit():
    timeline = Timeline(policy=Policy(limits={"ward": {"hr.above.medium": 110}}))
    timeline.send(2 * MINUTE, hr=115)
    assert "above 110" in timeline.only("tachycardia").reason
    with pytest.raises(UserError, match=r"'pulse' is not one of hr\.above\.high"):
        check_thresholds({"pulse": 1})


@pytest.mark.parametrize(
    ("kind", "vital", "bad", "worse"), [("tachycardia", "hr", 145, 210), ("desaturation", "spo2", 84, 50)]
)
def test_an_acknowledged_high_alert_that_grows_much_worse_is_news_again(ward, kind, vital, bad, worse):
    ward.send(10, **{vital: bad})
    ward.command(Acknowledge(ward.only(kind).id, "doctor"))
    ward.send(10 * MINUTE, **{vital: bad})
    ward.send(1, **{vital: worse})
    ward.send(10 * MINUTE, **{vital: bad})
    assert ward.only(kind).acknowledged
    ward.send(MINUTE, **{vital: worse})
    assert ward.changes(kind) == ["raised", "acknowledged", "worsened"]
    assert f" {worse} " in ward.only(kind).reason


@pytest.mark.parametrize("slip", [{"spo2.below.high": 0.85}, {"hr.above.high": 14}])
def test_a_limit_that_makes_no_sense_is_refused(slip):
    with pytest.raises(UserError, match=f"limit {next(iter(slip))}"):
        check_thresholds(slip)


@pytest.mark.parametrize(("readings", "period"), [(3, 300), (10, 300), (60, 1800), (3, 60)])
@pytest.mark.parametrize(
    ("kind", "priority", "vitals"), [("bradycardia", "high", {"hr": 30}), ("desaturation", "medium", {"spo2": 86})]
)
def test_a_device_that_measures_in_bursts_alerts_like_one_that_measures_rarely(
    readings, period, kind, priority, vitals
):
    timeline, calm = Timeline(), {"hr": 72, "spo2": 97}

    def bursts(count, **vitals):
        for _ in range(count):
            timeline.send(readings, **calm | vitals)
            timeline.wait(period - readings)

    bursts(3)
    bursts(3 if priority == "medium" and period <= MINUTE else 1, **vitals)
    assert (timeline.only(kind).priority, timeline.only(kind).active) == (priority, True)
    bursts(2)
    assert not timeline.only(kind).active


@pytest.mark.parametrize(("burst", "alerts"), [((180, 72, 72, 72, 72), 0), ((72, 72, 72, 72, 180), 1)])
def test_one_value_of_a_burst_counts_only_if_no_other_is_due_within_the_delay(burst, alerts):
    timeline = Timeline()
    for _ in range(5):
        for hr in burst:
            timeline.send(hr=hr)
        timeline.wait(295)
    assert len(timeline.alerts("tachycardia")) == alerts


@pytest.mark.parametrize("off", [{"spo2": None}, {}])
@pytest.mark.parametrize(
    ("spells", "alerts"),
    [
        ([(2, 71), (2 * MINUTE, None), (1, 70)], 1),
        ([(2, 80), (8, None), (1, 82)], 1),
        ([(2, 80), (40, None)], 0),
        ([(90, None), (2, 78), (15, None)], 0),
    ],
)
def test_a_breach_on_both_sides_of_a_dropout_has_lasted_through_it(ward, spells, alerts, off):
    for length, spo2 in [(MINUTE, 97), *spells, (20, 97)]:
        ward.send(length, hr=72, **{"spo2": spo2} if spo2 else off)
    assert len(ward.alerts("desaturation")) == alerts


@pytest.mark.parametrize(
    ("site", "own", "is_refused"),
    [
        ({}, {"hr.above.medium": 150}, True),
        ({}, {"hr.below.medium": 35}, True),
        ({"spo2.below.high": 90}, {"spo2.below.medium": 89}, True),
        ({}, {"hr.above.medium": 150, "hr.above.high": 160}, False),
        ({}, {"hr.above.high": 120}, False),
    ],
)
def test_a_medium_limit_beyond_the_high_one_is_refused(site, own, is_refused):
    with pytest.raises(UserError, match="would do nothing") if is_refused else nullcontext():
        check_order(changed_limits(site, own), own, own)
