"""Retracting causes no alert and no jump in a score, and loses nothing but what was retracted.

Each seed makes a patient, and a spell in which another's readings were filed under their id. They are compared with
a twin who never had those readings or, once the retraction is undone, with one who kept them.
"""

import os
from random import Random

import numpy as np
import pytest
from timeline import HOUR, MINUTE, START, Timeline

from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.core.profiles import Profile
from pulseward.core.readings import Readings
from pulseward.core.vitals import COLUMN, EVENTS, NAMES
from pulseward.engine.batch import Batch
from pulseward.engine.commands import Acknowledge, Restore, Retract, SetUp, UpdateRecord
from pulseward.engine.engine import Engine
from pulseward.engine.retraction.excerpt import Excerpt, remembered
from pulseward.engine.retraction.rehearsal import alerts_changed_by
from pulseward.engine.retraction.resent import Resent
from pulseward.service.ward_rows import WardRows

SEEDS = range(int(os.environ.get("PULSEWARD_TEST_RETRACTIONS", 20)))
CALM = {"hr": (72, 2), "spo2": (97, 0.6), "resp": (15, 1), "sbp": (124, 4), "temp": (36.8, 0.1), "weight": (80, 0.2)}
OTHERS = {"hr": (165, 35, 100), "spo2": (78, 99), "resp": (34, 18), "sbp": (75, 200, 150), "weight": (84, 60)}
DAY = 24 * HOUR


def measured(*spells):
    """A spell is (vital, from, to, every, value or values), in seconds."""
    parts = []
    for vital, start, end, every, value in spells:
        ts = START + 1000 * np.arange(start, end, every)
        values = np.full((len(ts), len(NAMES)), np.nan)
        values[:, COLUMN[vital]] = value(len(ts)) if callable(value) else value
        parts.append(Excerpt(ts, values))
    return Excerpt.none().joined(*parts)


class Bed(Timeline):
    """With a series, from which it fills the commands as the API does."""

    def __init__(self, profile=Profile.WARD):
        super().__init__(escalates=False)
        self.ward_rows, self.series, self.batches = WardRows(self.engine), Excerpt.none(), []
        self.command(SetUp("p", Monitoring(profile), "doctor"))
        self.command(UpdateRecord("p", {"age": 40}))

    def run(self, batch):
        self.batches.append(batch)
        self.result = self.engine.step(batch)
        self.history.save(self.result.events)
        self.ward_rows.advance(self.result.observed)
        self.calls += self.result.calls
        self.cuff = next((each.cuff_bp for each in self.result.work_ups[::-1]), getattr(self, "cuff", None))
        return self.result

    def live(self, readings, until):
        """Each arrives when it is measured."""
        due = readings.within(self.ts(), START + 1000 * until - 1)
        self.series, self.now = self.series.joined(due), until
        sent = Readings.of(["p"] * len(due), due.ts, due.values)
        return self.run(Batch(sent, due.ts, due.ts, self.ts(), self.ts()))

    def command(self, command):
        return self.run(Batch.unpack(Batch.at(self.ts(), self.ts(), Readings.none(), commands=[command]).pack()))

    def retract(self, start, end):
        period = START + 1000 * start, START + 1000 * end - 1
        taken, self.series = self.series.within(*period), self.series.outside(*period)
        command = Retract("p", *period, "wrong bed", "doctor", remembered(self.series).pack(), taken.pack())
        return self.command(command).retractions[0]

    def undo(self, retraction, taken):
        past, self.series = remembered(self.series), self.series.joined(Excerpt.unpack(taken.vitals))
        period = retraction.since, retraction.until
        self.command(Restore("p", 1, *period, "doctor", past.pack(), taken.vitals, b"", taken.alerts))

    def shown(self):
        self.ward_rows.hurry(["p"], self.engine.lifecycle.active)
        return self.ward_rows.take_due()

    def standing(self):
        return {
            (alert.kind, alert.raised_ts, alert.active, alert.acknowledged_by, alert.true_alarm, alert.withdrawn)
            for alert in self.alerts()
        }


def story(seed):
    """The patient's readings, the other's, the period of those, the time of the retraction, and a profile."""
    dice, noise = Random(seed), np.random.default_rng(seed)
    every = dice.choice([1, 5, 60, 300, 1800])
    start = dice.choice([2 * HOUR, 5 * HOUR] if every < 60 else [6 * HOUR, DAY, 4 * DAY]) + 7
    end = start + dice.choice([MINUTE, 10 * MINUTE, HOUR])
    now = end + dice.choice([0, 0, 2 * MINUTE, HOUR])
    spacing = dict.fromkeys(CALM, every) | {"sbp": 1800, "temp": 4 * HOUR, "weight": DAY}
    own = measured(
        *(
            (vital, 0, now + 2 * HOUR, spacing[vital], lambda count, usual=usual: noise.normal(*usual, count).round(1))
            for vital, usual in CALM.items()
        )
    ).outside(START + 1000 * start, START + 1000 * end - 1)
    pace = dice.choice([1, 20])
    other = measured(*((name, start, end, pace, dice.choice(OTHERS[name])) for name in dice.sample(list(OTHERS), 3)))
    return own, other, (start, end), now, dice.choice(list(Profile))


def assert_alike(bed, twin):
    mine, theirs = bed.shown(), twin.shown()
    assert np.array_equal(mine.latest, theirs.latest)
    assert np.array_equal(mine.trends, theirs.trends)
    assert bed.ward_rows._shown.rows["news2"][0] == twin.ward_rows._shown.rows["news2"][0]
    assert mine.forecasts["risk"] == pytest.approx(theirs.forecasts["risk"], abs=0.02)
    assert bed.cuff == pytest.approx(twin.cuff, abs=2)


def assert_go_on_alike(bed, twin, readings, estimates_within):
    assert_alike(bed, twin)
    probe = measured(("battery", bed.now + 1, bed.now + 2, 1, 90))
    mine, theirs = (each.live(readings.joined(probe), each.now + 2 * HOUR).observed for each in (bed, twin))
    assert mine.estimates[:, ::3] == pytest.approx(theirs.estimates[:, ::3], abs=estimates_within, nan_ok=True)
    assert mine.forecasts.risk == pytest.approx(theirs.forecasts.risk, abs=0.02, nan_ok=True)
    assert np.array_equal(mine.scores["news2"], theirs.scores["news2"], equal_nan=True)
    assert_alike(bed, twin)


@pytest.mark.bulky
@pytest.mark.parametrize("seed", SEEDS)
def test_a_retracted_patient_is_like_a_twin_who_never_had_those_readings(seed):
    own, other, period, now, profile = story(seed)
    bed, twin = Bed(profile), Bed(profile)
    bed.live(own.joined(other), now)
    twin.live(own, now)
    before, calls = {alert.id for alert in bed.alerts()}, len(bed.calls)
    retraction, _ = bed.retract(*period)
    assert (retraction.readings, len(bed.calls)) == (len(other), calls)
    assert_go_on_alike(bed, twin, own, estimates_within=0.5)
    assert {alert.kind for alert in bed.alerts() if alert.id not in before} <= {alert.kind for alert in twin.alerts()}
    assert {alert.kind for alert in bed.alerts() if alert.active} <= {alert.kind for alert in twin.alerts()}


@pytest.mark.bulky
@pytest.mark.parametrize("seed", SEEDS)
def test_a_retraction_that_is_undone_leaves_a_twin_who_had_none(seed):
    own, other, period, now, profile = story(seed)
    bed, twin = Bed(profile), Bed(profile)
    for each in (bed, twin):
        each.live(own.joined(other), now)
        for alert in each.alerts()[::2]:
            each.command(Acknowledge(alert.id, "nurse"))
    bed.undo(*bed.retract(*period))
    assert (bed.standing(), len(bed.calls)) == (twin.standing(), len(twin.calls))
    # After a leap from one patient's pressure to another's, its estimate hangs on days that are not gone over again.
    assert_go_on_alike(bed, twin, own, estimates_within=4)


def test_the_log_gives_the_same_state_again():
    own, other, period, now, _ = story(0)
    bed = Bed()
    bed.live(own.joined(other), now)
    bed.undo(*bed.retract(*period))
    bed.retract(*period)
    again = Engine(bed.history)
    ward_rows = WardRows(again)
    for batch in bed.batches:
        ward_rows.advance(again.observe(batch))
    assert again.states.snapshot() == bed.engine.states.snapshot()


def test_the_weighings_before_a_retraction_still_count():
    bed = Bed(Profile.HOME)
    weighings = measured(("weight", 0, 6 * DAY, DAY, [80, 80, 80, 80.4, 70, 82.5]))
    bed.live(weighings, 4 * DAY + 1)
    bed.retract(4 * DAY, 4 * DAY + 1)
    bed.live(weighings, 5 * DAY + 1)
    assert "from 80.0 to 82.5" in bed.only("weight_gain").reason


def test_a_breach_that_the_patients_own_readings_show_stays_active():
    bed = Bed()
    bed.live(measured(("hr", 0, 100, 1, 150), ("hr", 100, 120, 1, 160)), 120)
    bed.retract(100, 120)
    assert bed.only("tachycardia").active


def test_a_late_reading_that_waits_is_still_judged():
    bed = Bed()
    bed.live(measured(("hr", 0, 3 * HOUR, 1800, 70)), 3 * HOUR)
    bed.publish({"ts": bed.ts(-10 * MINUTE), "sbp": 70})
    bed.retract(0, 1)
    bed.wait(MINUTE)
    assert bed.alerts("hypotension")


def test_a_retraction_of_the_first_release_leaves_no_trace_either():
    own, other, period, now, _ = story(0)
    bed, twin = Bed(), Bed()
    bed.live(own.joined(other), now)
    twin.live(own, now)
    made, _ = bed.command(Retract("p", *(START + 1000 * each for each in period), "wrong", "doctor")).retractions[0]
    assert made.readings is None
    twin.retract(period[1], period[1] + 1)
    assert_alike(bed, twin)


def test_only_the_retracted_values_are_kept_out_when_they_come_again():
    bed = Bed()
    bed.live(measured(("hr", 0, 3, 1, 160.1)), 3)
    retraction, taken = bed.retract(0, 3)
    again = measured(("hr", 0, 4, 1, [160.1, 160.1, 70, 160.1]), ("spo2", 1, 2, 1, 97))
    sent = Readings.of(["p"] * 4 + ["q"] * 4, np.tile(again.ts, 2), np.tile(again.values, (2, 1)))
    left = Resent([retraction], lambda _: taken).sift(sent)
    assert np.nan_to_num(left.values[left.who == 0, :2]).tolist() == [[0, 97], [70, 0], [160.1, 0]]
    assert np.array_equal(left.values[left.who == 1], again.values, equal_nan=True)


def standing_now(bed):
    """What each active alert says, and whether a call is under way. Silence is timed by arrivals, wrong or not."""
    return {
        alert.kind: (alert.holding, alert.priority, alert.reason, alert.unanswered, bool(alert.page))
        for alert in bed.alerts()
        if alert.active and alert.kind not in ("silent", "forecast")
    }


def acknowledge_all(bed):
    for alert in bed.alerts():
        bed.command(Acknowledge(alert.id, "nurse"))


ILLNESSES = {
    "hr": (5, 72, (72, 135, 150, 35), (72, 135, 210, 30)),
    "spo2": (60, 97, (97, 87, 80), (97, 87, 65)),
    "sbp": (600, 124, (124, 85, 70, 190), (125, 85, 55, 230)),
    "weight": (DAY, 80, (80.2, 83), (70, 79, 86)),
}
"""The spacing, the usual value, the patient's own since, and the other's."""


@pytest.mark.bulky
@pytest.mark.parametrize("seed", range(2 * len(SEEDS)))
def test_the_alerts_are_those_of_the_twin_after_a_retraction_and_after_its_undoing(seed):
    dice = Random(seed)
    vital, (every, usual, own_values, wrong_values) = dice.choice(list(ILLNESSES.items()))
    ill = every * (3 if vital == "weight" else 40)
    start = ill + every * (1 if vital == "weight" else 40)
    end = start + every * dice.choice([1, 2] if vital == "weight" else [1, 5, 40])
    now, value = end + every * dice.choice([0, 0, 1, 3]), dice.choice(own_values)
    own = measured((vital, 0, ill, every, usual), (vital, ill, start, every, value), (vital, end, now, every, value))
    wrong = measured((vital, start, end, every, dice.choice(wrong_values)))
    bed, twin, kept, is_answered = Bed(), Bed(), Bed(), dice.random() < 0.6
    for each in (bed, twin, kept):
        each.live(own, start)
        if is_answered:
            acknowledge_all(each)
        each.live(own if each is twin else own.joined(wrong), now)
    made = bed.retract(start, end)
    assert standing_now(bed) == standing_now(twin)
    bed.undo(*made)
    assert standing_now(bed) == standing_now(kept)


def answered_then_wrong(own, wrong, until):
    bed = Bed()
    bed.live(own, until)
    acknowledge_all(bed)
    bed.live(wrong, int(wrong.ts[-1] - START) // 1000 + 1)
    return bed


@pytest.mark.parametrize(
    ("kind", "vital", "every", "own", "wrong", "reason"),
    [
        ("hypotension", "sbp", MINUTE, [70], 125, "70"),
        ("hypotension", "sbp", MINUTE, [85], 55, "85"),
        ("weight_gain", "weight", DAY, [80, 83], 79, "80.0 to 83.0"),
        ("event", "event", MINUTE, [EVENTS.index("palpitations")], EVENTS.index("vf"), "Palpitations reported"),
    ],
)
def test_an_answered_alert_is_as_it_was_once_a_wrong_reading_is_retracted(kind, vital, every, own, wrong, reason):
    end = every * len(own)
    bed = answered_then_wrong(measured((vital, 0, end, every, own)), measured((vital, end, end + 1, 1, wrong)), end)
    period, calls = (START + 1000 * end,) * 2, len(bed.calls)
    rehearsed = Retract("p", *period, "", "", bed.series.outside(*period).pack(), bed.series.within(*period).pack())
    counted = alerts_changed_by(rehearsed, bed.alerts(), Policy(), Monitoring(Profile.WARD), bed.ts())
    _, taken = bed.retract(end, end + 1)
    alert = bed.only(kind)
    assert (alert.active, alert.acknowledged_by) == (True, "nurse")
    assert reason in alert.reason and ";" not in alert.reason.partition("; the limit")[0]
    assert alert.id in {each.id for each in counted} == {each.id for each in taken.alerts}
    assert len(bed.calls) == calls


@pytest.mark.parametrize("is_undone", [False, True])
def test_an_answer_to_a_wrong_pulse_covers_a_true_one_only_if_the_retraction_is_undone(is_undone):
    bed = answered_then_wrong(measured(("hr", 0, 20, 1, 145)), measured(("hr", 20, 40, 1, 210)), 20)
    acknowledge_all(bed)
    bed.live(measured(("hr", 40, 42, 1, 145)), 42)
    made, calls = bed.retract(20, 40), len(bed.calls)
    if is_undone:
        bed.undo(*made)
    bed.live(measured(("hr", 42, 60, 1, 205)), 60)
    assert (bed.only("tachycardia").acknowledged, len(bed.calls)) == (is_undone, calls + (not is_undone))


@pytest.mark.parametrize(("weights", "after"), [([80, 70, 80.2], (False, "retracted")), ([80, 83, 83], (True, None))])
def test_a_gain_is_judged_from_the_patients_own_weight(weights, after):
    bed = Bed(Profile.HOME)
    bed.live(measured(("weight", 0, 3 * DAY, DAY, weights)), 2 * DAY + 1)
    bed.retract(DAY, DAY + 1)
    assert (bed.only("weight_gain").active, bed.only("weight_gain").withdrawn) == after


def test_a_danger_that_wrong_readings_hid_is_told():
    bed = Bed()
    bed.live(measured(("hr", 0, 200, 1, [70] * 100 + [160] * 100), ("active", 90, 91, 1, 1)), 200)
    assert not bed.calls
    bed.retract(90, 91)
    assert (bed.only("tachycardia").active, len(bed.calls)) == (True, 1)


def test_a_new_limit_raises_nothing_about_the_past_and_still_judges_what_comes():
    bed, cuff = Bed(), measured(("sbp", 0, 400, 100, 95), ("temp", 150, 151, 1, 37))
    bed.live(cuff, 250)
    bed.command(SetUp("p", Monitoring(Profile.WARD, limits={"sbp.below.medium": 100}), "doctor"))
    bed.retract(150, 250)
    assert not bed.alerts("hypotension")
    bed.live(cuff, 400)
    assert bed.only("hypotension").active


def test_an_alert_that_is_older_than_the_past_that_is_given_keeps_its_beginning():
    bed = Bed()
    bed.live(measured(("hr", 0, 100, 1, 150), ("hr", 100, 120, 1, 210)), 120)
    bed.series = bed.series.outside(START, START + 50_000)
    bed.engine.detector.recent.forget(0, START, START + 50_000)
    bed.retract(100, 120)
    alert = bed.only("tachycardia")
    assert (alert.onset_ts, alert.active, "150" in alert.reason) == (START, True, True)


def test_an_alert_that_a_discharge_closed_stays_closed():
    bed = Bed()
    bed.live(measured(("hr", 0, 100, 1, 150), ("hr", 100, 120, 1, 210)), 120)
    bed.command(SetUp("p", Monitoring(Profile.WARD, discharged_ts=bed.ts()), "doctor"))
    bed.wait(HOUR)
    cleared, calls = bed.only("tachycardia").cleared_ts, len(bed.calls)
    bed.undo(*bed.retract(100, 120))
    assert (bed.only("tachycardia").cleared_ts, len(bed.calls)) == (cleared, calls)
    assert not any(alert.open for alert in bed.alerts())


@pytest.mark.parametrize("now", [40, 42, 100])
def test_the_hole_that_a_retraction_leaves_in_an_abnormal_signal_pages_nobody(now):
    bed = Bed()
    bed.live(measured(("hr", 0, now, 1, 145)), now)
    calls = len(bed.calls)
    bed.retract(20, 40)
    bed.live(measured(("hr", now, now + 30, 1, 145)), now + 30)
    assert (bed.alerts("silent"), len(bed.calls)) == ([], calls)


def test_a_silence_that_only_the_wrong_devices_pace_made_ends_with_its_readings_and_returns_with_them():
    bed = Bed()
    readings = measured(("hr", 0, HOUR + 1, HOUR, 72), ("hr", HOUR + 60, HOUR + 900, 10, 80))
    bed.live(readings, HOUR + 1200)
    (silence,) = (alert for alert in bed.alerts("silent") if alert.active)
    made = bed.retract(HOUR + 60, HOUR + 900)
    assert not bed.history.alerts[silence.id].active
    bed.undo(*made)
    assert bed.history.alerts[silence.id].active


def test_a_retraction_leaves_a_silence_that_the_patients_own_pace_would_have_raised():
    bed = Bed()
    bed.live(measured(("hr", 0, 600, 1, 72)), HOUR)
    bed.retract(590, 600)
    assert bed.only("silent").active
