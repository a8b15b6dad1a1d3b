"""What the forecast knows of a patient. Averages fade with elapsed time, whatever the rate of readings."""

from typing import NamedTuple

import numpy as np

from pulseward.core.clock import DAY, HOUR, MINUTE, SECOND
from pulseward.core.columns import Flags, Floats, Ints, Record, Records
from pulseward.core.compiling import compiled
from pulseward.core.states import States
from pulseward.core.vitals import CONTINUOUS, UNSTABLE
from pulseward.models.imputation.memory import IMPUTED, SPREAD, TYPICAL
from pulseward.models.latest import Placed
from pulseward.models.network import Matrix

_VITALS = len(CONTINUOUS)
_MEMORIES = np.array([1.5 * HOUR, 4.0 * HOUR, 16.0 * HOUR])
PER_VITAL = 12
INPUTS = _VITALS * PER_VITAL + 1

_REFRESH = MINUTE
_FAST = 10 * SECOND
"""A faster signal is smoothed, and must stay unstable this long for that to be an event rather than an artefact."""
_SHORTEST_SILENCE = 15 * MINUTE

# Per vital: its unstable bounds, its units, and whether exercise raises it.
_TABLE = np.array(
    [
        (*UNSTABLE.get(vital.name, (-np.inf, np.inf)), typical, spread, vital.name in ("hr", "resp", "sbp"))
        for vital, typical, spread in zip(CONTINUOUS, TYPICAL, SPREAD, strict=True)
    ]
)
_VITAL = [
    *[(name, "i8") for name in ("ts", "folded", "unstable_since", "last_event")],
    *[(name, "f4") for name in ("level", "previous", "before_previous")],
    *[(name, "f4", len(_MEMORIES)) for name in ("weight", "mean", "square", "nearness")],
]
_PATIENT = [(name, "i8") for name in ("first", "heard", "pace", "forecast")]


class Course(NamedTuple):
    """Row for row with the readings, except `inputs`, which has a row for each that is `due`."""

    due: Flags
    inputs: Matrix
    event: Flags
    """This reading shows instability."""
    unstable: Flags
    """The last value of some vital does."""
    after_silence: Flags


class Features:
    def __init__(self, states: States) -> None:
        self._vitals = states.table("forecast_vitals", _VITAL, IMPUTED)
        self._patients = states.table("forecast_times", _PATIENT)

    def advance(self, slots: Ints, ts: Ints, placed: Placed, exercising: Flags) -> Course:
        due, event, unstable, after_silence = np.zeros((4, len(ts)), bool)
        course = Course(due, np.empty((len(ts), INPUTS), np.float32), event, unstable, after_silence)
        count = _advance(self._patients.rows, self._vitals.rows, _TABLE, slots, ts, placed, exercising, course)
        return course._replace(inputs=course.inputs[:count])


@compiled
def _advance(
    patients: Records,
    vitals: Records,
    table: Floats,
    slots: Ints,
    times: Ints,
    placed: Placed,
    exercising: Flags,
    out: Course,
) -> int:
    fresh, nows, timing = placed.fresh, placed.now, placed.timing
    due, inputs, event, unstable, after_silence = out
    count = 0
    for row in range(len(times)):
        slot, ts, now, measured = slots[row], times[row], nows[row], False
        for index in range(_VITALS):
            vital, value = vitals[slot, index], fresh[row, index]
            if not np.isnan(value):
                measured = True
                if not (exercising[row] and table[index, 4]):
                    beyond = value <= table[index, 0] or value >= table[index, 1]
                    event[row] |= _take(vital, ts, value, beyond, timing[row, index].spacing)
            unstable[row] |= vital.unstable_since > 0 and vital.last_event == vital.ts
        if not measured:
            continue
        patient = patients[slot]
        after_silence[row] = now - patient.heard > min(max(_SHORTEST_SILENCE, 3 * (patient.pace or HOUR)), 3 * HOUR)
        patient.pace = timing[row, -1].spacing
        patient.first, patient.heard = patient.first if now - patient.heard <= DAY else now, now
        # By the clock's minute, and for each message of a set of observations that comes in parts.
        if now // _REFRESH > patient.forecast // _REFRESH or (
            now - patient.forecast < _FAST and not 0 < patient.pace < _REFRESH
        ):
            due[row], patient.forecast = True, now
            for index in range(_VITALS):
                _describe(vitals[slot, index], table, index, now, inputs, count)
            inputs[count, -1] = min(now - patient.first, DAY) / DAY
            count += 1
    return count


@compiled
def _take(vital: Record, ts: int, value: float, beyond: bool, spacing: float) -> bool:
    """Returns whether the value is an event."""
    elapsed = ts - vital.ts
    if elapsed < _FAST:
        one, two = vital.previous, vital.before_previous
        vital.level += elapsed / (3 * _FAST) * (max(min(one, two), min(max(one, two), value)) - vital.level)
    elif not 0 < spacing < _FAST:
        vital.level = vital.previous = value
    vital.before_previous, vital.previous, vital.ts = vital.previous, value, ts
    vital.unstable_since = (vital.unstable_since or ts) if beyond else 0
    is_event = beyond and (not 0 < spacing < _FAST or ts - vital.unstable_since >= _FAST)
    if is_event:
        vital.last_event = ts
    return is_event


@compiled
def _describe(vital: Record, table: Floats, index: int, now: int, inputs: Matrix, at: int) -> None:
    first, spread = index * PER_VITAL, table[index, 3]
    if now - vital.ts > DAY:
        for column in range(PER_VITAL):
            inputs[at, first + column] = 0
        return
    level = min(max((vital.level - table[index, 2]) / spread, -6), 6)
    room = min(vital.level - table[index, 0], table[index, 1] - vital.level) / spread
    nearness = 1 / (1 + np.exp(2 * room))
    if vital.ts > vital.folded:
        # A value speaks for the time since the one before it, up to an hour.
        elapsed, vital.folded = vital.ts - vital.folded, vital.ts
        for memory in range(len(_MEMORIES)):
            weight = 1 - np.exp(-min(elapsed, HOUR) / _MEMORIES[memory])
            vital.weight[memory] = vital.weight[memory] * np.exp(-elapsed / _MEMORIES[memory]) + weight
            share = weight / vital.weight[memory]
            vital.mean[memory] += share * (level - vital.mean[memory])
            vital.square[memory] += share * (level**2 - vital.square[memory])
            vital.nearness[memory] += share * (nearness - vital.nearness[memory])
    described = (
        np.exp(-max(now - vital.ts - HOUR / 2, 0) / (4 * HOUR)),
        *(level, np.float64(vital.mean[0]), np.float64(vital.mean[1]), np.float64(vital.mean[2])),
        np.sqrt(max(0.0, vital.square[1] - vital.mean[1] ** 2)),
        np.sqrt(max(0.0, vital.square[2] - vital.mean[2] ** 2)),
        *(np.sqrt(nearness), np.sqrt(np.float64(vital.nearness[0])), np.sqrt(np.float64(vital.nearness[2]))),
        np.exp((vital.last_event - now) / (3 * HOUR)),
        np.exp((vital.last_event - now) / DAY),
    )
    for column in range(PER_VITAL):
        inputs[at, first + column] = described[column]
