"""What a month of readings shows, and what a review covers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulseward.alerts.monitoring import Monitoring
from pulseward.core.clock import DAY, HOUR
from pulseward.core.vitals import COLUMN, EVENTS, NAMES
from pulseward.core.weighings import own_among
from pulseward.engine.worklist.month import Months, month_of
from pulseward.engine.worklist.needs import Caseload, Fibrillation
from pulseward.engine.worklist.ranking import days_with_readings, rank
from pulseward.engine.worklist.trends import weights

START = 20_000 * DAY


def columns(readings):
    values = np.full((len(readings), len(NAMES)), np.nan)
    for row, (_, name, value) in enumerate(readings):
        values[row, COLUMN[name]] = value
    return np.array([ts for ts, _, _ in readings], np.int64), values


def months(readings, now):
    return Months.of([month_of(*columns(readings)).tobytes()], now // DAY)


class Patient:
    def __init__(self, **details):
        self.monitoring, self.now, self.readings, self.marks, self.af = Monitoring(**details), START, [], {}, {}

    def daily(self, name, *values):
        for value in values:
            self.now += DAY
            self.readings += [(self.now, name, value)] * (value is not None)
        return self

    def ranked(self):
        latest = np.zeros((1, len(NAMES), 2))
        for ts, name, value in sorted(self.readings):
            latest[0, COLUMN[name]] = value, ts
        known = latest, months(self.readings, self.now), [True], [START], [0], [self.marks], self.af, {}
        cases = Caseload(self.now, ["p"], [self.monitoring], *known)
        return rank(cases, weights(cases))[0]

    def due(self):
        return [need.words(0) for need in self.ranked().due]

    def review(self):
        assert self.due()
        self.marks |= {need.kind: need.mark(self.now) for need in self.ranked().due}
        assert not self.due()
        return self


@pytest.mark.parametrize(
    ("details", "name", "values", "reasons"),
    [
        ({}, "weight", [80, 80.5, 79.8, 81.2], []),
        ({}, "weight", [80, 80.5, 81.6], ["Weight up 1.6 kg in 2 days, to 81.6 kg"]),
        ({}, "weight", [80 + day / 10 for day in range(26)], ["Weight up 2.5 kg in 25 days, to 82.5 kg"]),
        ({}, "weight", [80, 31, 80], []),
        ({"dry_weight": 80}, "weight", [82], ["2.0 kg above the dry weight of 80.0 kg"]),
        ({"dry_weight": 80}, "weight", [77, None, None], ["3.0 kg below the dry weight of 80.0 kg (2 days ago)"]),
        ({}, "hr", [62] * 5 + [75, 76], ["Resting pulse up from 62 to 75 /min"]),
        ({}, "hr", [62] * 6 + [90], []),
        ({}, "sbp", [170, 130], ["Systolic pressure reached 170 mmHg, above 160"]),
        ({}, "sbp", [170, 130, 130, 130], []),
        ({}, "sbp", [86], ["Systolic pressure fell to 86 mmHg, below 90"]),
        ({"limits": {"sbp.below.medium": 82}}, "sbp", [86], []),
        ({}, "dbp", [104], ["Diastolic pressure reached 104 mmHg, above 100"]),
        ({}, "event", [EVENTS.index("breathless")] * 2, ["Breathlessness reported on 2 days, last just now"]),
        ({}, "event", [EVENTS.index("af")], ["Atrial fibrillation reported just now"]),
        ({"known_af": True}, "event", [EVENTS.index("af")], []),
        ({}, "hr", [70, None, None, None, None], ["No readings for 4 days"]),
        ({"expect": {"weight": 86400}}, "weight", [80, None], []),
        ({"expect": {"weight": 86400}}, "hr", [70, 70], ["Weight is overdue: none yet, due daily"]),
        ({"expect": {"weight": 86400}, "away_until": START + 8 * DAY}, "weight", [80] + [None] * 8, []),
        ({"expect": {"weight": 0}}, "weight", [80] + [None] * 8, []),
    ],
)
def test_reasons(details, name, values, reasons):
    assert Patient(**details).daily(name, *values).due() == reasons


@pytest.mark.parametrize(
    ("known", "before", "reasons"),
    [
        (False, 0, ["New atrial fibrillation for 3 h in the last 7 days, 30% of the time read"]),
        (True, 1, ["Atrial fibrillation for 3 h in the last 7 days, 30% of the time read, up from 10%"]),
        (True, 3, []),
    ],
)
def test_fibrillation_that_is_new_or_growing(known, before, reasons):
    patient = Patient(known_af=known)
    patient.af["p"] = Fibrillation(3 * HOUR, 10 * HOUR, before * HOUR, 10 * HOUR, START)
    assert patient.due() == reasons


@given(st.lists(st.integers(150, 184), max_size=25))
def test_a_stable_patient_stays_reviewed_and_a_worse_one_returns(pressures):
    patient = Patient().daily("sbp", 170).review()
    for pressure in pressures:
        assert not patient.daily("sbp", pressure, 165).due() or patient.now > START + 30 * DAY
    assert patient.daily("sbp", 185).due()


def test_what_is_different_or_has_come_back_or_is_a_month_old_is_due_again():
    assert Patient().daily("sbp", 170).review().daily("sbp", 85).due() == [
        "Systolic pressure fell to 85 mmHg, below 90"
    ]
    assert Patient().daily("sbp", 170).review().daily("sbp", 130, 130, 130, 165).due()
    assert Patient().daily("sbp", 170).review().daily("sbp", *[170] * 31).due()
    silent = Patient(expect={"weight": 86400}).daily("weight", 80, None, None).review()
    assert not silent.daily("weight", None, None).due()
    assert silent.daily("weight", 80, None, None).due()


@pytest.mark.parametrize("offset", [-2 * DAY, HOUR])
def test_any_other_report_of_a_symptom_is_news(offset):
    patient = Patient().daily("event", 0).review()
    patient.readings.append((patient.now + offset, "event", 0))
    assert patient.due()


_READINGS = st.lists(
    st.tuples(st.integers(START, START + 60 * DAY), st.sampled_from(["hr", "sbp", "weight"]), st.integers(40, 200))
)


@given(_READINGS, st.randoms(), st.integers(-12, 14))
def test_neither_order_nor_repeats_nor_two_accounts_change_a_month(readings, random, zone):
    now, mixed = START + 60 * DAY, random.sample(readings * 2, 2 * len(readings))
    halves = months(mixed[::2], now).with_more(np.array([0]), months(mixed[1::2], now))
    np.testing.assert_equal(tuple(halves), tuple(months(sorted(readings), now)))
    ago = {(now + zone * HOUR) // DAY - (ts + zone * HOUR) // DAY for ts, _, _ in readings}
    assert days_with_readings(halves.hours, now, zone * HOUR).tolist() == [len(ago & set(range(30)))]


@given(st.lists(st.tuples(st.integers(70, 78), st.none() | st.integers(10, 50)), min_size=1, max_size=40))
def test_the_last_weight_is_the_summarys_whichever_child_steps_on_the_scale(days):
    readings = [
        (START + day * DAY + hour * HOUR, "weight", kg)
        for day, weighed in enumerate(days)
        for hour, kg in enumerate(weighed)
        if kg
    ]
    (now, _, last), latest = readings[-1], np.zeros((1, len(NAMES), 2))
    latest[0, COLUMN["weight"]] = last, now
    cases = Caseload(now, ["p"], [Monitoring()], latest, months(readings, now), [True], [START], [0], [{}], {}, {})
    ts, values = columns(readings)
    kg = values[:, COLUMN["weight"]]
    assert weights(cases)[0, -1] == kg[own_among(ts, kg, now)][-1] == days[-1][0]
