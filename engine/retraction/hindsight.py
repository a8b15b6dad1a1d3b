"""Goes over one patient's past again, on a state of its own: nobody is told, and no model is taught."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pulseward.alerts.clocks import Timed
from pulseward.alerts.retelling import Retelling
from pulseward.alerts.setups import Setups
from pulseward.core.columns import Floats, Ints
from pulseward.core.readings import Readings
from pulseward.core.states import States
from pulseward.core.vitals import COLUMN, VITALS
from pulseward.engine.batch import Batch, Moment
from pulseward.engine.detection.examiner import Examiner
from pulseward.engine.detection.recent import Ordered
from pulseward.engine.retraction.excerpt import Excerpt
from pulseward.engine.scores.news2 import News2
from pulseward.engine.stages.imputing import Imputing
from pulseward.engine.stages.placing import Placing
from pulseward.engine.stages.receiving import Received
from pulseward.engine.stages.scoring import Scoring
from pulseward.models.forecast.forecaster import Forecaster
from pulseward.models.latest import Latest
from pulseward.models.resting_pressure import RestingPressure

_AT_ONCE = 8192
REACH = max(vital.valid_for for vital in VITALS if vital.name != "weight")
"""For how long a value can count towards NEWS2."""


class Rescored(NamedTuple):
    """The patient is in slot 0 of `states`. The arrays are row for row with their past."""

    states: States
    latest: Latest
    ts: Ints
    values: Floats
    news2: Floats


def rescore(past: Excerpt, slot: int, setups: Setups, serving: Forecaster, at: Moment) -> Rescored:
    """The models' tables as these readings alone would have left them. `slot` is the patient's in `setups`."""
    states, past, news2 = _of_one(), past.measured(), [np.empty(0)]
    place, impute, score, pressure = (
        Placing(states),
        Imputing(states),
        Scoring(states, serving.model),
        RestingPressure(states),
    )
    for readings in as_if_live(past, at):
        placement = place(_as_received(readings, slot, setups, at))
        impute(placement)
        news2.append(score.recall(placement, serving.learned)["news2"])
        sbp = placement.placed.fresh[:, COLUMN["sbp"]].copy()
        pressure.advance(readings.slots, readings.ts, sbp, placement.exertion.excused)
    return Rescored(states, place.latest, past.ts, past.values, np.concatenate(news2))


def news2_anew(before: Excerpt, after: Excerpt, changed: Ints, slot: int, setups: Setups, at: Moment) -> Excerpt:
    """The NEWS2 to store at the times whose vitals have changed, and wherever a value carried from those alters it."""
    if not len(changed):
        return Excerpt.none(1)
    since, until = int(changed[0]), int(changed[-1]) + REACH
    was, now = (_news2(past.within(since - REACH, until), slot, setups, at) for past in (before, after))
    differs = np.isin(now.ts, changed) | ~was.has(now.ts, now.values)[:, 0]
    # A score that repeated the one before it was not stored, and may no longer repeat it.
    following = np.searchsorted(now.ts, np.union1d(now.ts[differs], changed), side="right")
    differs[following[following < len(now)]] = True
    return now.where(differs[:, None])


def _news2(past: Excerpt, slot: int, setups: Setups, at: Moment) -> Excerpt:
    states, past = _of_one(), past.measured()
    place, score = Placing(states), News2(states)
    parts = [score(place(_as_received(readings, slot, setups, at))) for readings in as_if_live(past, at)]
    return Excerpt(past.ts, np.concatenate([np.empty(0), *parts])[:, None]).measured()


def reexamine(past: Excerpt, patient: str, slot: int, setups: Setups, at: Moment) -> tuple[States, Retelling]:
    """The rules' tables as these readings alone would leave them, with the patient in slot 0; and their findings."""
    states, findings = _of_one(patient), []
    examiner = Examiner(states, setups)
    for readings in as_if_live(past, at):
        evidence, _ = examiner.evidence(readings, readings.slots + slot)
        for rule in examiner.rules:
            findings += rule.detect(evidence, at.tick if readings.ts[-1] == past.ts[-1] else 0)
    holding = {
        condition.name: rule.last_sign(0, index)
        for rule in examiner.rules
        for index, condition in enumerate(rule.conditions)
        if rule.holds(0, index)
    }
    return states, Retelling(findings, holding)


def _of_one(patient: str = "patient") -> States:
    states = States()
    states.slot(patient)
    return states


def as_if_live(past: Excerpt, at: Moment) -> Iterator[Ordered]:
    """As if each had arrived when it was measured."""
    for start in range(0, len(past), _AT_ONCE):
        ts, sent = past.ts[start : start + _AT_ONCE], past.values[start : start + _AT_ONCE]
        slots, device, lag = np.zeros((3, len(ts)), np.int64)
        tick, gaps = np.clip(ts - at.now + at.tick, 1, at.tick), np.isinf(sent)
        values = np.where(gaps, np.nan, sent)
        yield Ordered(slots, tick, ts, values, gaps, device, lag, np.zeros(len(ts), bool), np.zeros(len(ts)))


def _as_received(ordered: Ordered, slot: int, setups: Setups, at: Moment) -> Received:
    readings, theirs = Readings([""], ordered.slots, ordered.ts, ordered.values, ordered.gaps), ordered.slots + slot
    timed = Timed(ordered.lag, ordered.lag - 1, ordered.in_step, ordered.in_step)
    batch = Batch(readings, ordered.ts, ordered.tick, at.now, at.tick)
    return Received(batch, ordered.slots, timed, setups.at_home(theirs), setups.on_scale_2(theirs))
