"""Profiles, a patient's own limits, discharge, retraction, weight and faulty devices."""

import numpy as np
import pandas as pd
import pytest
from timeline import HOUR, MINUTE, Timeline

from pulseward.alerts.limits import DEFAULT_LIMITS
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.core.profiles import Profile
from pulseward.engine.backtest import backtest
from pulseward.engine.commands import Retract, SetPolicy, SetUp
from pulseward.engine.engine import Setup
from pulseward.files.readings_file import read_recording

DAY = 24 * HOUR


def set_up(timeline, **monitoring):
    timeline.command(SetUp("p", Monitoring(**monitoring), "doctor"))
    return timeline


def test_overriding_one_limit_leaves_the_others_and_other_patients_alone():
    ward = set_up(Timeline(), limits={"hr.below.high": 30})
    for patient in ("p", "q") * 8:
        ward.send(patient=patient, hr=35, spo2=80)
    assert {(alert.patient, alert.kind) for alert in ward.alerts()} == {
        ("p", "desaturation"),
        ("q", "desaturation"),
        ("q", "bradycardia"),
    }


def test_a_change_of_policy_reaches_patients_with_limits_of_their_own():
    ward = set_up(Timeline(), limits={"hr.below.high": 30})
    ward.command(SetPolicy(Policy(limits={Profile.WARD: {"spo2.below.high": 92, "hr.below.high": 50}})))
    ward.send(15, hr=35, spo2=90)
    assert [alert.kind for alert in ward.alerts()] == ["desaturation"]


def test_on_scale_2_a_saturation_of_87_is_no_alarm():
    ward = set_up(Timeline(), news2_scale=2)
    ward.send(10 * MINUTE, every=2, spo2=87)
    assert (ward.alerts(), ward.result.observed.scores["news2"][0]) == ([], 1)


def test_every_limit_has_a_name_of_its_own():
    assert len({limit.name for limit in DEFAULT_LIMITS}) == len(DEFAULT_LIMITS)


def test_news2_says_which_parameters_scored():
    ward = Timeline()
    ward.send(10, resp=26, hr=115, spo2=93)
    assert ward.only("news2").reason.endswith("(respiration 3, oxygen saturation 2, heart rate 2)")


def test_at_home_a_gradual_climb_is_a_workout_a_leap_is_not_and_a_night_off_pages_nobody():
    home = set_up(Timeline(), profile=Profile.HOME)
    for hr in [70] * 50 + list(range(70, 170, 4)) + [170] * 200:
        home.send(5, every=5, hr=hr)
    home.wait(12 * HOUR)
    home.send(5 * MINUTE, every=5, hr=70)
    assert home.alerts() == []
    home.send(65, every=5, hr=160)
    assert [kind for _, _, kind in home.pages] == ["tachycardia"]


def test_at_home_a_day_and_a_half_of_silence_does_page():
    home = set_up(Timeline(), profile=Profile.HOME)
    home.send(MINUTE, hr=70)
    home.wait(37 * HOUR)
    assert [kind for _, _, kind in home.pages] == ["silent"]


def test_a_device_that_varies_its_spacing_is_not_lost_between_readings():
    ward = Timeline()
    for spacing in [5, 5, 15, 5, 10] * 20:
        ward.send(spacing, every=spacing, hr=72 if ward.now < 200 else 135)
    assert ward.alerts("silent") == []


def test_discharge_closes_alerts_and_readings_that_follow_are_pointed_out_once():
    ward = Timeline()
    ward.send(15, hr=170)
    set_up(ward, discharged_ts=(left := ward.ts()))
    assert not ward.only("tachycardia").open
    ward.send(5 * MINUTE, hr=170)
    assert ward.only("discharged").onset_ts == left
    ward.wait(HOUR)
    assert ([alert.kind for alert in ward.alerts()], len(ward.pages)) == (["tachycardia", "discharged"], 1)
    ward.command(SetUp("p", Monitoring(), "doctor", readmitted=True))
    ward.send(15, hr=170)
    assert ward.alerts("tachycardia")[1].active


def test_retracted_readings_leave_no_trace_in_alerts_latest_values_or_estimates():
    ward = Timeline()
    ward.send(sbp=120)
    ward.send(15, hr=170)
    ward.command(Retract("p", ward.ts(-15), ward.ts(), "wrong bed", "doctor"))
    assert (ward.only("tachycardia").open, ward.only("tachycardia").true_alarm) == (False, False)
    assert ward.engine.latest.of(np.array([0]))[0, [0, 3], 0].tolist() == [0, 120]
    ward.send(spo2=97)
    assert np.isnan(ward.result.observed.estimates[0, 0])
    ward.send(15, hr=170)
    assert ward.alerts("tachycardia")[1].active


@pytest.mark.parametrize(
    ("weights", "changes"),
    [
        ([80, 80.3, 80.6, 80.9, 81.2, 81.5, 81.8, 82.1, 82.4], []),
        ([80, 80.5, 81, 81.5, 82, 82.5], ["raised"]),
        ([80, 80.7, 81.4, 82, 82, 82, 82, 82], ["raised"]),
        ([80, 82.5, 85, 80.5], ["raised", "worsened", "cleared"]),
        ([80, 31, 80], []),
        ([62, 72, 85, 62, 62, 62, 65], ["raised", "worsened", "cleared", "raised"]),
    ],
)
def test_two_kilograms_in_three_days_or_a_little_more_in_seven(weights, changes):
    home = Timeline()
    for weight in weights:
        home.send(DAY + 600, every=DAY + 600, weight=weight)
    assert home.changes("weight_gain") == changes


def test_a_device_that_floods_is_named_and_a_large_upload_is_no_flood():
    ward = Timeline()
    ward.upload(HOUR, (HOUR, {"hr": 72}))
    assert ward.alerts() == []
    ward.publish([{"ts": ward.ts() + ms, "hr": 72, "device": "patch-9"} for ms in range(2500)])
    assert "'patch-9' sends over 50 readings a second" in ward.only("device").reason
    ward.send(40, hr=72)
    assert not ward.only("device").active


def run(readings, folder, **policy):
    backtest(readings, Setup(Policy(**policy)), folder, lambda _: None)
    return pd.read_csv(folder / "alerts.csv")


def test_every_real_spell_below_85_that_lasts_15_seconds_is_covered(public_data, tmp_path):
    path = public_data / "vitals/desaturation.csv"
    alerts, rows = run(read_recording(path).readings, tmp_path).query("kind == 'desaturation'"), pd.read_csv(path)
    low = rows.spo2.between(1, 84.9)
    spells = rows[low].groupby(["patient", (~low).cumsum()]).ts.agg(["min", "max"]).query("max - min >= 14000")
    assert len(spells) >= 3
    for (patient, _), (start, end) in spells.iterrows():
        covering = (alerts.patient == patient) & (alerts.raised_ts <= start + 10_000) & ~(alerts.cleared_ts < end)
        assert (covering & (alerts.priority == "high")).any()


def test_a_real_bedside_monitor_pages_rarely_and_never_for_a_zero(public_data, tmp_path):
    alerts = run(read_recording(public_data / "vitals/bedside_minutes.csv").readings, tmp_path)
    assert not alerts.reason.str.contains("fell to 0 ").any()
    assert 0 < alerts.notifications.sum() <= 20


def test_a_real_fitbit_at_home_pages_for_a_workout_that_was_not_seen_to_begin_and_for_a_leap(public_data, tmp_path):
    columns = {"patient": "Id", "ts": "Time", "hr": "Value"}
    readings = read_recording(public_data / "vitals/fitbit_export.csv", columns, "UTC").readings
    (put_on,) = run(readings, tmp_path, default_profile=Profile.HOME).query("notifications > 0").itertuples()
    assert put_on.notifications == 1
    start = next(row for row in range(4000, len(readings)) if readings.values[row - 50 : row + 12, 0].max() < 85)
    readings.values[start : start + 12, 0] = 190
    paged = run(readings, tmp_path, default_profile=Profile.HOME).query("notifications > 0")
    (leap,) = paged[paged.raised_ts != put_on.raised_ts].itertuples()
    assert leap.kind == "tachycardia"
    assert 0 <= leap.raised_ts - readings.ts[start] <= 15_000


@pytest.mark.parametrize(
    ("expect", "hours", "missed"),
    [({}, 60, False), ({}, 96, True), ({"weight": 0}, 96, False), ({"weight": DAY}, 40, True)],
)
def test_a_scale_that_is_no_longer_used_is_missed_as_declared_or_as_is_usual(expect, hours, missed):
    home = set_up(Timeline(), profile=Profile.HOME, expect=expect)
    for _ in range(4):
        home.send(weight=80)
        home.send(DAY, every=HOUR, hr=70)
    home.send((hours - 24) * HOUR, every=HOUR, hr=70)
    assert [alert.reason for alert in home.alerts()] == ["No weight, though other readings come"] * missed
    assert home.pages == []


@pytest.mark.parametrize("by_policy", [False, True])
@pytest.mark.parametrize(
    ("before", "after", "pages"), [(Profile.HOME, Profile.WARD, 1), (Profile.WARD, Profile.HOME, 0)]
)
def test_a_patient_who_moves_is_awaited_with_the_patience_of_the_new_place(by_policy, before, after, pages):
    timeline = Timeline(policy=Policy(before))
    timeline.send(20, hr=72)
    timeline.command(SetPolicy(Policy(after)) if by_policy else SetUp("p", Monitoring(after), "doctor"))
    timeline.wait(21 * MINUTE)
    assert len(timeline.pages) == pages


def test_a_readmission_that_is_replayed_after_a_crash_starts_the_wait_for_readings():
    ward = Timeline()
    ward.send(15, hr=72)
    set_up(ward, discharged_ts=ward.ts()).wait(DAY)
    # Recovery has the newest setup before it replays the log.
    ward.engine.detector.setups.set_up("p", Monitoring())
    ward.command(SetUp("p", Monitoring(), "doctor", readmitted=True))
    ward.wait(10 * MINUTE)
    assert ward.only("silent").active
