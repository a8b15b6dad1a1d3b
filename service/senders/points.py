"""Chooses what a step adds to the series."""

import numpy as np

from pulseward.core.clock import MINUTE, SECOND
from pulseward.core.columns import Floats, Ints, Records
from pulseward.core.compiling import compiled
from pulseward.core.rhythm import COUNTS
from pulseward.core.states import States
from pulseward.core.vitals import NAMES
from pulseward.engine.engine import Result
from pulseward.engine.scores.registry import EXERCISE, SCORES
from pulseward.store.series.interface import MEASUREMENTS, Points

_BLINK = 2.5 * SECOND
_NEW_FOR = 15 * SECOND
"""A fast signal that misses a beat or two is stored with its estimate but no interval, once the patient is known.

Such an interval is too narrow and too short to see, and storing it would slow InfluxDB by a third.
"""


class PointMaker:
    def __init__(self, states: States) -> None:
        self._first = states.table("first_written", [("first", "i8")], starts_as="news2_written")
        self._written = [states.table(f"{score.name}_written", [("value", "f8"), ("ts", "i8")]) for score in SCORES]

    def points(self, result: Result) -> list[Points]:
        observed, placed, readings = result.observed, result.observed.placed, result.observed.batch.readings
        patients, who, ts, late = readings.patients, readings.who, readings.ts, placed.is_behind
        vitals = np.hstack([placed.fresh, observed.estimates])
        _drop_brief_intervals(self._first.rows, observed.slots, placed.now, placed.carried.age, vitals)
        batches = [
            Points("vitals", MEASUREMENTS["vitals"], patients, who, ts, vitals),
            Points("vitals", NAMES, patients, who[late], ts[late], placed.behind[late], may_repeat=True),
        ]
        for score, written in zip(SCORES, self._written, strict=True):
            values = observed.scores[score.name].copy()
            _drop_repeats(written.rows, observed.slots, placed.now, values)
            batches.append(
                Points("scores", (score.name,), patients, who, placed.now, values[:, None], model=score.version)
            )
        if len(rows := np.flatnonzero(observed.exertion.inferred & placed.current)):
            batches.append(Points("scores", (EXERCISE,), patients, who[rows], ts[rows], np.ones((len(rows), 1))))
        forecasts, start = observed.forecasts, 0
        for end, version in forecasts.versions:
            rows, start = start + np.flatnonzero(forecasts.course.due[start:end]), end
            risks = forecasts.risk[rows, None]
            batches.append(Points("scores", ("forecast",), patients, who[rows], placed.now[rows], risks, model=version))
        for ids, times, counts in observed.heard.counts:
            batches.append(Points("scores", COUNTS, ids, np.arange(len(ids)), times, counts))
        if scored := result.work_ups:
            times, risks = np.array([each.ts for each in scored]), np.array([[each.cad_risk] for each in scored], float)
            ids = [each.patient for each in scored]
            batches.append(
                Points("scores", ("cad_risk",), ids, np.arange(len(ids)), times, risks, model=scored[0].model)
            )
        return [filled for points in batches if len(filled := points.without_blanks())]


@compiled
def _drop_brief_intervals(patients: Records, slots: Ints, ts: Ints, ages: Floats, vitals: Floats) -> None:
    for row in range(len(slots)):
        patient = patients[slots[row]]
        patient.first = patient.first or ts[row]
        for vital, estimate in enumerate(range(ages.shape[1], vitals.shape[1], 3)):
            if ages[row, vital] <= _BLINK and ts[row] - patient.first > _NEW_FOR:
                vitals[row, estimate + 1] = vitals[row, estimate + 2] = np.nan


@compiled
def _drop_repeats(written: Records, slots: Ints, ts: Ints, scores: Floats) -> None:
    """A score is stored when it changes, and once a minute besides: every point costs InfluxDB time."""
    for row in range(len(slots)):
        last = written[slots[row]]
        if scores[row] == last.value and ts[row] - last.ts < MINUTE:
            scores[row] = np.nan
        elif not np.isnan(scores[row]):
            last.value, last.ts = scores[row], ts[row]
