"""Sums up what was read of each patient's rhythm: as episodes, and as counts by the minute."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pulseward.alerts.evidence import BREAK, PAUSE, Rhythms
from pulseward.core.clock import MINUTE, SECOND
from pulseward.core.columns import Floats, Ints, Record, Records
from pulseward.core.compiling import compiled
from pulseward.core.rhythm import COUNTS, Episode, Rhythm
from pulseward.core.states import States

_TOLD_EVERY = 10 * SECOND
_RUN = 3
_SINUS, _AF, _OTHER, _UNREADABLE = map(int, (Rhythm.SINUS, Rhythm.AF, Rhythm.OTHER, Rhythm.UNREADABLE))

_PATIENT = [
    *[(name, "i8") for name in ("rhythm", "since", "until", "in_a_row")],
    *[(name, "f8") for name in ("beats", "ventricular_beats", "ventricular_runs", "pauses", "af", "readable")],
]


class Counts(NamedTuple):
    """A row for each minute of a patient that has ended, at its last moment."""

    patients: list[str]
    ts: Ints
    values: Floats
    """The columns of `COUNTS`."""


class Chronicle:
    def __init__(self, states: States) -> None:
        self._states, self._table = states, states.table("chronicle", _PATIENT)

    def advance(self, rhythms: Rhythms) -> tuple[list[Episode], Counts]:
        """An episode replaces any earlier one with the same start."""
        episodes, minutes = _advance(self._table.rows, rhythms)
        table, ids = np.array(minutes).reshape(-1, 2 + len(COUNTS)), self._states.ids
        counts = Counts([ids[slot] for slot in table[:, 0].astype(int).tolist()], table[:, 1].astype(int), table[:, 2:])
        return [Episode(ids[slot], Rhythm(rhythm), *period) for slot, rhythm, *period in episodes], counts

    def forget(self, patient: str) -> None:
        """The episode under way is not told again, which would undo a cut in it."""
        if patient in self._states:
            self._table.rows[self._states.slot(patient)] = 0

    def under_way(self) -> list[Episode]:
        rows = self._table.rows[["rhythm", "since", "until"]].tolist()
        known = zip(self._states.ids, rows, strict=False)
        return [Episode(patient, Rhythm(rhythm), since, until) for patient, (rhythm, since, until) in known if until]


@compiled
def _advance(
    patients: Records, rhythms: Rhythms
) -> tuple[list[tuple[int, int, int, int]], Sequence[tuple[float, ...]]]:
    episodes, minutes = [(0, 0, 0, 0)][:0], [(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)][:0]
    for row in range(len(rhythms.slots)):
        slot, ts, rhythm, since = rhythms.slots[row], rhythms.ts[row], rhythms.rhythm[row], rhythms.since[row]
        patient = patients[slot]
        is_break = not 0 <= ts - patient.until <= BREAK
        if patient.until and (is_break or ts // MINUTE != patient.until // MINUTE):
            counted = patient.beats, patient.ventricular_beats, patient.ventricular_runs, patient.pauses
            burden = round(patient.af / patient.readable, 3) if patient.readable else np.nan
            minutes.append((slot + 0.0, patient.until + 0.0, *counted, burden))
            patient.beats = patient.ventricular_beats = patient.ventricular_runs = patient.pauses = 0
            patient.af = patient.readable = 0
        _count(patient, rhythms.rr[row], rhythms.ventricular[row], rhythm, 0 if is_break else ts - patient.until)
        is_new = is_break or rhythm != patient.rhythm
        if is_new:
            # Once there are enough beats to go by, they speak for the time in which there were too few.
            is_settled = patient.rhythm == _OTHER and rhythm in (_SINUS, _AF) and since - patient.since <= BREAK
            start = ts - SECOND if is_break else patient.since if is_settled else min(max(since, patient.since), ts)
            if patient.until:
                episodes.append((slot, patient.rhythm, patient.since, patient.until if is_break else start))
            patient.rhythm, patient.since = rhythm, start
        if is_new or ts // _TOLD_EVERY != patient.until // _TOLD_EVERY:
            episodes.append((slot, rhythm, patient.since, ts))
        patient.until = ts
    return episodes, minutes


@compiled
def _count(patient: Record, rr: float, is_ventricular: bool, rhythm: int, elapsed: int) -> None:
    patient.readable += elapsed * (rhythm != _UNREADABLE)
    patient.af += elapsed * (rhythm == _AF)
    if rr != 0:
        patient.in_a_row = patient.in_a_row + 1 if is_ventricular else 0
        patient.beats += 1
        patient.ventricular_beats += is_ventricular
        patient.ventricular_runs += patient.in_a_row == _RUN
        patient.pauses += rr >= PAUSE
