"""An ECG has stopped. Another device may go on sending the pulse, and then nothing else would show it."""

import numpy as np

from pulseward.alerts.alert import Condition, Priority
from pulseward.alerts.evidence import Rhythms
from pulseward.alerts.rules.rule import NOTHING, Rule, Seen
from pulseward.core.clock import DAY, HOUR, MINUTE
from pulseward.core.columns import Flags, Record, Records
from pulseward.core.compiling import compiled, inlined

_ON_A_WARD, _AT_HOME = 3 * MINUTE, 36 * HOUR
"""Longer than the longest segment; and as for any silence at home."""
_GIVEN_UP_AFTER = DAY
"""The patch is then taken to be off for good."""


class StoppedEcg(Rule[Rhythms]):
    name = "stopped_ecg"
    conditions = (Condition("unreadable.stopped", "unreadable", Priority.LOW),)
    fields = (("heard", "i8"), ("due", "i8"))

    def _advance(self, evidence: Rhythms, until: int) -> list[Seen]:
        return _advance(self._table.rows[: len(self._states)], evidence, self._setups.at_home(evidence.slots), until)

    def _reason(self, seen: Seen) -> str:
        return "The ECG has stopped"


@compiled
def _advance(patients: Records, evidence: Rhythms, at_home: Flags, until: int) -> list[Seen]:
    seen = [NOTHING][:0]
    for row in np.flatnonzero(evidence.from_ecg):
        slot, ts, tick = evidence.slots[row], evidence.ts[row], evidence.tick[row]
        patient = patients[slot]
        _run_timer(seen, patient, slot, tick)
        if patient.on:
            _turn(seen, patient, slot, tick, ts)
        patient.last[0], patient.heard, patient.due = ts, tick, tick + (_AT_HOME if at_home[row] else _ON_A_WARD)
    for slot in range(len(patients)):
        _run_timer(seen, patients[slot], slot, until)
    return seen


@inlined
def _run_timer(seen: list[Seen], patient: Record, slot: int, until: int) -> None:
    while 0 < patient.due <= until:
        _turn(seen, patient, slot, patient.due, patient.last[0] + patient.due - patient.heard)
        patient.due = (patient.due + _GIVEN_UP_AFTER) * patient.on


@compiled
def _turn(seen: list[Seen], patient: Record, slot: int, tick: int, ts: int) -> None:
    patient.on, since = 1 - patient.on, patient.last[0]
    seen.append(Seen(tick, slot, 0, patient.on == 1, since, ts, since, since, 0, 0.0, 0.0, 0, np.nan))
