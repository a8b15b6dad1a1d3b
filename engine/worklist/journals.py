"""Keeps each followed patient's month up to date as readings come, and knows when it cannot be whole."""

import numpy as np

from pulseward.alerts.setups import Setups
from pulseward.core.columns import Ints
from pulseward.core.states import States
from pulseward.engine.commands import Restore, Retract, SetUp
from pulseward.engine.engine import Observed
from pulseward.engine.records import Entry
from pulseward.engine.worklist.month import MONTH, month_of, note


class Journals:
    """The others' rows are never written, and so take no memory."""

    def __init__(self, states: States, setups: Setups) -> None:
        self._states, self._setups, self._months = states, setups, states.table("months", MONTH)
        self._table = states.table(
            "journals", [("followed_ts", "i8"), ("readmitted_ts", "i8"), ("changed", "?"), ("has_gaps", "?")]
        )
        self._was_saved = False
        states.keep("journals", bytes, lambda _: setattr(self, "_was_saved", True))

    def advance(self, observed: Observed) -> None:
        rows, slots, readings = self._table.rows, observed.slots, observed.batch.readings
        followed = self._setups.followed(slots)
        rows["has_gaps"][slots[~followed]] = True
        if followed.any():
            some = slice(None) if followed.all() else followed
            sent = readings.ts[some], readings.values[some], observed.exertion.excused[some]
            rows["changed"][slots[some][note(self._months.rows, slots[some], *sent)]] = True
        for place, command in enumerate(observed.batch.commands):
            # Unless a later command of the batch has erased the patient.
            if not isinstance(command, SetUp | Retract | Restore) or command.patient not in self._states:
                continue
            slot = self._states.slot(command.patient)
            if not isinstance(command, SetUp):
                # The engine was handed only the recent past. The series have the rest.
                past = observed.obeyed.revisions[place].rescored
                self._months.rows[slot] = month_of(past.ts, past.values)[0]
                rows["has_gaps"][slot] = True
            elif command.readmitted:
                rows["readmitted_ts"][slot], rows["changed"][slot] = observed.batch.now, True

    def resume(self) -> None:
        """After a snapshot from before there were journals, or a damaged one, nobody's is whole."""
        if not self._was_saved:
            self._table.rows["has_gaps"][: len(self._states)] = True

    def incomplete(self) -> Ints:
        """The followed patients whose journals have gaps, or have yet to begin."""
        rows = self._table.rows[: len(self._states)]
        slots = np.flatnonzero(rows["has_gaps"] | (rows["followed_ts"] == 0))
        return slots[self._setups.followed(slots)]

    def take_changed(self, slots: Ints, now: int) -> list[Entry]:
        rows, slots = self._table.rows, slots[self._setups.followed(slots)]
        slots = slots[rows["changed"][slots] | rows["has_gaps"][slots] | (rows["followed_ts"][slots] == 0)]
        entries = [
            Entry(self._states.ids[slot], self._months.rows[slot].tobytes(), followed or now, readmitted, has_gaps)
            for slot, (followed, readmitted, _, has_gaps) in zip(slots.tolist(), rows[slots].tolist(), strict=True)
        ]
        rows["followed_ts"][slots] = [entry.followed_ts for entry in entries]
        rows["changed"][slots] = rows["has_gaps"][slots] = False
        return entries
