"""Dry weight and absences."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from timeline import HOUR, MINUTE, Timeline

from pulseward.alerts.monitoring import Monitoring
from pulseward.alerts.rules.silence import overdue_after
from pulseward.core.profiles import Profile
from pulseward.core.readings import Readings
from pulseward.core.vitals import NAMES
from pulseward.engine.batch import Batch
from pulseward.engine.commands import Retract, SetUp

DAY = 24 * HOUR


def set_up(home, **details):
    home.command(SetUp("p", Monitoring(Profile.HOME, **details), "nurse"))
    home.step()
    return home


def weigh(home, *weights):
    for weight in weights:
        home.send(DAY, every=DAY, weight=weight)


def is_active(home, kind):
    return any(alert.active for alert in home.alerts(kind))


NO_TREND = {"weight_gain_3d.above.medium": 10, "weight_gain_7d.above.medium": 10}


@pytest.mark.parametrize(
    ("weights", "changes"),
    [
        ([82.4, 82.4], []),
        ([82.4, 82.5, 82.6, 82.2, 82.7], ["raised"]),
        ([82.5, 82], ["raised", "cleared"]),
        ([83, 84.9, 85], ["raised", "worsened"]),
        ([83, 31, 83], ["raised"]),
        ([110, 76], ["raised", "cleared"]),
    ],
)
def test_two_and_a_half_kilograms_above_the_dry_weight(weights, changes):
    home = set_up(Timeline(), dry_weight=80, limits=NO_TREND)
    weigh(home, *weights)
    assert home.changes("weight_gain") == changes


def test_a_dry_weight_counts_from_the_next_weighing_and_so_does_its_removal():
    home = set_up(Timeline())
    weigh(home, 84, 84)
    set_up(home, dry_weight=80).send(hr=70)
    assert not home.alerts("weight_gain")
    weigh(home, 84)
    alert = home.only("weight_gain")
    assert alert.reason == "Weight is 84.0 kg, 4.0 kg above the dry weight of 80.0 kg; the limit is 2.5 kg"
    assert alert.priority == "medium"
    assert is_active(set_up(home), "weight_gain")
    weigh(home, 84)
    assert not is_active(home, "weight_gain")


def test_a_retraction_does_not_judge_old_weighings_by_a_new_dry_weight():
    home = set_up(Timeline())
    weigh(home, 84, 84)
    set_up(home, dry_weight=80).send(hr=70)
    home.command(Retract("p", home.ts(-5), home.ts(), "wrong patient", "doctor"))
    assert not home.alerts("weight_gain")


@pytest.mark.parametrize(("days", "alerts"), [(200, 1), (3461, 0)])
def test_a_gain_is_not_measured_from_a_weighing_of_years_ago(days, alerts):
    home = set_up(Timeline())
    home.publish({"ts": home.ts(-days * DAY), "weight": 70})
    home.pause_after_upload()
    weigh(home, 74)
    assert len(home.alerts("weight_gain")) == alerts


def test_a_late_weighing_above_the_dry_weight_is_told_once():
    home = set_up(Timeline(), dry_weight=80, limits=NO_TREND)
    weigh(home, 82)
    home.send(hr=70)
    home.publish({"ts": home.ts(-HOUR), "weight": 83})
    home.pause_after_upload()
    home.publish({"ts": home.ts(-2 * HOUR), "weight": 83.2})
    home.pause_after_upload()
    weigh(home, 83)
    assert home.changes("weight_gain") == ["raised"]


@settings(max_examples=25)
@given(st.lists(st.integers(780, 880), min_size=1, max_size=8))
def test_an_alert_is_active_after_every_weighing_in_breach(tenths):
    home = set_up(Timeline(), dry_weight=80)
    for weight in tenths:
        weigh(home, weight / 10)
        assert is_active(home, "weight_gain") or weight < 825


@settings(max_examples=25)
@given(st.integers(0, 5), st.integers(1, 20), st.booleans())
def test_nothing_is_missed_during_an_absence_and_the_wait_starts_afresh(unheard_days, away_days, keeps_a_watch):
    home = set_up(Timeline(), expect={"weight": DAY})
    weigh(home, 80)
    for day in range(unheard_days + away_days + 2):
        if day == unheard_days:
            set_up(home, expect={"weight": DAY}, away_until=home.ts(away_days * DAY))
        if keeps_a_watch:
            home.publish({"ts": home.ts(), "temp": 37})
        assert day < unheard_days or not is_active(home, "silent")
        home.wait(DAY)
    if keeps_a_watch:
        home.publish({"ts": home.ts(), "temp": 37})
    assert is_active(home, "silent")


def test_silence_after_an_absence_is_a_new_alert_and_an_absence_can_be_cut_short():
    home = set_up(Timeline(), expect={"weight": DAY})
    home.wait(2 * DAY)
    set_up(home, expect={"weight": DAY}, away_until=home.ts(30 * DAY)).wait(5 * DAY)
    set_up(home, expect={"weight": DAY}).wait(DAY)
    assert home.changes("silent") == ["raised", "cleared"]
    home.wait(DAY)
    assert [alert.active for alert in home.alerts("silent")] == [False, True]


def test_an_absence_ends_by_the_wall_clock_though_the_service_was_down():
    home = Timeline()
    set_up(home, expect={"weight": DAY}, away_until=home.ts(10 * DAY))
    for days, raised in ((0, 0), (2, 0), (3, 1)):
        result = home.engine.step(Batch.at(home.ts((9 + days) * DAY), home.ts(days * DAY), Readings.none()))
        assert sum(event.change == "raised" for event in result.events) == raised


def test_the_worklist_and_the_alert_agree_on_when_a_reading_is_overdue():
    home = set_up(Timeline(), expect={"weight": DAY})
    home.publish({"ts": home.ts(), "weight": 80})
    home.wait(overdue_after(1000 * DAY) / 1000 - 1)
    assert not home.alerts("silent")
    home.wait(1)
    assert is_active(home, "silent")


def test_an_absence_hides_no_danger():
    home = Timeline()
    set_up(home, dry_weight=80, away_until=home.ts(10 * DAY)).send(weight=84)
    home.send(2 * MINUTE, hr=190)
    home.wait(MINUTE)
    assert {"weight_gain", "tachycardia", "silent"} <= {alert.kind for alert in home.alerts() if alert.active}
    assert home.only("silent").priority == "high"


@pytest.mark.parametrize("lag", [0, MINUTE, HOUR])
def test_silence_is_timed_alike_however_young_the_site_is(lag):
    def raised_after(first_tick):
        ward = Timeline()
        values = np.where(np.array(NAMES) == "hr", 70, np.nan)[None].repeat(5, axis=0)
        readings = Readings.of(["p"] * 5, [ward.ts(second - 4 - lag) for second in range(5)], values)
        for second in range(0, 20 * MINUTE, 10):
            batch = Batch.at(ward.ts(second), first_tick + 1000 * second, Readings.none() if second else readings)
            if any(event.alert.kind == "silent" for event in ward.engine.step(batch).events):
                return second
        raise AssertionError("no silence was told")

    assert raised_after(1) == raised_after(10**9)
