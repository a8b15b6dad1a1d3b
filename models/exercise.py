"""Whether each reading was taken during exercise, or while cooling down from it."""

from typing import NamedTuple

import numpy as np

from pulseward.core.clock import HOUR, MINUTE, SECOND
from pulseward.core.columns import Flags, Floats, Ints, Record, Records
from pulseward.core.compiling import compiled
from pulseward.core.states import States
from pulseward.core.vitals import COLUMN, VITALS

_HR, _ACTIVE = COLUMN["hr"], COLUMN["active"]
_DECLARED_FOR = VITALS[_ACTIVE].valid_for
_COOL_DOWN = 3 * MINUTE
"""Pulse and breathing take a few minutes to settle after the effort ends."""
_SETTLED, _RAISED, _NEAR_LIMIT, _CLIMB, _LEAP = 100, 110, 130, 15, 40
"""Per minute. Effort takes a pulse up over half a minute or more; an arrhythmia, within a beat."""
_SEEN_WITHIN = MINUTE
_LONGEST_INFERRED = 90 * MINUTE

_WORKOUT = [
    # The last pulse and the last `active`; until when exercise is declared; from and until when it is inferred.
    *[(name, "i8") for name in ("ts", "flagged", "declared", "began", "until")],
    # The pulse of the last 20 s, and its lowest of late, which creeps up so that a slow drift is no climb.
    *[(name, "f4") for name in ("recent", "floor")],
    # After a leap, or 90 minutes, the pulse must settle before another workout can begin.
    ("spent", "?"),
]


class Exertion(NamedTuple):
    """Row for row with the readings."""

    excused: Flags
    inferred: Flags


class Exercise:
    def __init__(self, states: States, prefix: str = "") -> None:
        self._table = states.table(f"{prefix}exertion", _WORKOUT, starts_as="exertion")

    def advance(self, slots: Ints, ts: Ints, values: Floats, at_home: Flags) -> Exertion:
        """At home, where most devices never send `active`, it is also told from the way that the pulse rose."""
        exertion = Exertion(*np.empty((2, len(ts)), bool))
        _advance(self._table.rows, slots, ts, values, at_home, exertion)
        return exertion

    def last_inferred(self, slots: Ints) -> tuple[Ints, Ints]:
        """From and until when."""
        return self._table.rows["began"][slots], self._table.rows["until"][slots]


@compiled
def _advance(patients: Records, slots: Ints, times: Ints, values: Floats, at_home: Flags, out: Exertion) -> None:
    excused, inferred = out
    for row in range(len(slots)):
        workout, ts, active = patients[slots[row]], times[row], values[row, _ACTIVE]
        if not np.isnan(active):
            workout.flagged = ts
            workout.declared = ts + _DECLARED_FOR if active else min(workout.declared, ts + _COOL_DOWN)
        if at_home[row] and not np.isnan(values[row, _HR]):
            _infer(workout, ts, values[row, _HR])
        inferred[row] = at_home[row] and ts <= workout.until and ts - workout.flagged > HOUR
        excused[row] = inferred[row] or ts <= workout.declared


@compiled
def _infer(workout: Record, ts: int, hr: float) -> None:
    elapsed, under_way = abs(ts - workout.ts), ts <= workout.until
    workout.floor = min(hr, workout.floor + elapsed / MINUTE) if elapsed <= _SEEN_WITHIN else hr
    workout.spent = workout.spent and hr > _SETTLED
    leaps = hr - workout.recent >= _LEAP and hr > _RAISED
    if leaps or (under_way and ts - workout.began >= _LONGEST_INFERRED - _COOL_DOWN):
        workout.spent, workout.until = hr > _SETTLED, 0 if leaps else workout.until
    elif under_way and hr > _SETTLED:
        workout.until = ts + _COOL_DOWN
    elif _RAISED < hr <= _NEAR_LIMIT and hr - workout.floor >= _CLIMB and not workout.spent:
        workout.began, workout.until = ts, ts + _COOL_DOWN
    workout.recent += (hr - workout.recent) * (1 - np.exp(-elapsed / (20 * SECOND)))
    workout.ts = ts
