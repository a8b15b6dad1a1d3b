"""Each patient's recent resting systolic pressure, which stands in for `resting_bp` in the clinical record."""

import numpy as np

from pulseward.core.clock import DAY, HOUR
from pulseward.core.columns import Flags, Floats, Ints, Records
from pulseward.core.compiling import compiled
from pulseward.core.states import States

_MEMORY = 12 * HOUR
_RECENT = 7 * DAY
_WORTH_TELLING = 2.0
"""In mmHg. An arterial line would otherwise have its patient scored again every second."""


class RestingPressure:
    def __init__(self, states: States) -> None:
        self._table = states.table("resting_pressure", [("ts", "i8"), ("mean", "f8"), ("weight", "f8"), ("told", "f8")])

    def advance(self, slots: Ints, ts: Ints, sbp: Floats, exercising: Flags) -> Floats:
        """The new average at the readings that moved it; NaN at the others."""
        moved = np.full(len(ts), np.nan)
        _advance(self._table.rows, slots, ts, sbp, exercising, moved)
        return moved

    def recent(self, slot: int, now: int) -> float | None:
        patient = self._table.rows[slot]
        return float(patient["told"]) if now - patient["ts"] <= _RECENT else None


@compiled
def _advance(patients: Records, slots: Ints, ts: Ints, sbp: Floats, exercising: Flags, moved: Floats) -> None:
    for row in range(len(ts)):
        if np.isnan(sbp[row]) or exercising[row]:
            continue
        patient = patients[slots[row]]
        after_break = ts[row] - patient.ts > _RECENT
        patient.weight = patient.weight * np.exp((patient.ts - ts[row]) / _MEMORY) + 1
        patient.mean += (sbp[row] - patient.mean) / patient.weight
        patient.ts = ts[row]
        if after_break or abs(patient.mean - patient.told) >= _WORTH_TELLING:
            patient.told = moved[row] = np.rint(patient.mean)
