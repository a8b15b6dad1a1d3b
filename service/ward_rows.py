"""What the ward view shows of each patient, and whose row the API has yet to see."""

import time
from collections.abc import Iterable, Mapping

import numpy as np

from pulseward.alerts.alert import SYSTEM, Alert
from pulseward.core import clock
from pulseward.core.columns import Floats, Ints, Records
from pulseward.core.compiling import compiled
from pulseward.core.states import States
from pulseward.engine.commands import SetPolicy
from pulseward.engine.engine import Engine, Observed
from pulseward.engine.worklist.journals import Journals
from pulseward.store.records.patients import TREND, TREND_STEP, TREND_VITALS, Rows

_SECONDS_PER_ROW = 5e-4
"""Under load a patient's row is rewritten less often than it changes; at most 2,000 a second are."""
_MOST = 200


class WardRows:
    def __init__(self, engine: Engine) -> None:
        self._engine, states = engine, engine.states
        self._table = states.table("ward_rows", [("changed", "?"), ("alerts", "i4")], starts_as="board")
        self._shown = states.table(
            "shown", [("news2", "f4"), ("step", "i8"), ("trend", "u2", (len(TREND_VITALS), TREND))]
        )
        self._journals = Journals(states, engine.detector.setups)
        self._listed = self._resume_at = 0
        self._urgent: set[int] = set()
        self._next_time = 0.0

    def advance(self, observed: Observed) -> None:
        self._table.rows["changed"][observed.slots] = True
        self._journals.advance(observed)
        if any(isinstance(command, SetPolicy) for command in observed.batch.commands):
            self._table.rows["changed"][self._journals.incomplete()] = True
        placed = observed.placed
        _advance(
            self._shown.rows, observed.slots, placed.now // TREND_STEP, placed.fresh, observed.scores["news2"].copy()
        )
        for slot, _, _, (_, _, ts, values, news2), _ in observed.obeyed.revisions.values():
            # Unless a later command of the batch has erased the patient.
            if self._engine.states.ids[slot]:
                self._shown.rows[slot] = 0
                _advance(self._shown.rows, np.full(len(ts), slot), ts // TREND_STEP, values, news2)

    def hurry(self, patients: Iterable[str], active: Mapping[str, Mapping[str, Alert]]) -> None:
        """These patients' alerts or setup have changed, so their rows go into this very commit."""
        for patient in set(patients) - {SYSTEM}:
            slot = self._engine.states.slot(patient)
            # A request to review a risk is not urgent.
            grades = (
                2 * alert.priority.rank + 2 - alert.acknowledged
                for alert in active.get(patient, {}).values()
                if alert.kind != "cad_risk"
            )
            self._table.rows["alerts"][slot] = max(grades, default=0)
            self._urgent.add(slot)

    def take_due(self) -> Rows | None:
        """The rows to write in this commit. A new patient is always among them: an alert may name them."""
        states: States = self._engine.states
        changed, count = self._table.rows["changed"], len(states)
        due = self._urgent | set(range(self._listed, count))
        if time.monotonic() >= self._next_time:
            waiting = np.flatnonzero(changed[: self._listed])
            # In rotation, so that a busy ward starves nobody.
            turn = np.roll(waiting, -np.searchsorted(waiting, self._resume_at))[:_MOST].tolist()
            self._resume_at, self._next_time = (
                turn[-1] + 1 if turn else 0,
                time.monotonic() + len(turn) * _SECONDS_PER_ROW,
            )
            due.update(turn)
        changed[list(due)], self._listed, self._urgent = False, count, set()
        slots = np.array(sorted(slot for slot in due if states.ids[slot]))
        if not len(slots):
            return None
        shown, forecasts = self._shown.rows[slots], self._engine.forecaster.latest(slots)
        # Alerts first, an unacknowledged one above an acknowledged one; then NEWS2; then the forecast.
        urgency = 10_000 * self._table.rows["alerts"][slots] + 100 * shown["news2"] + 99 * forecasts["risk"]
        ids = [states.ids[slot] for slot in slots.tolist()]
        latest, journals = self._engine.latest.of(slots), self._journals.take_changed(slots, clock.now())
        return Rows(ids, urgency.astype(int), latest, forecasts, shown["trend"], shown["step"], journals)

    def take_as_listed(self, listed: set[str]) -> None:
        """After a restart: these patients have rows already."""
        ids = self._engine.states.ids
        self._listed, self._urgent = len(ids), {slot for slot, patient in enumerate(ids) if patient not in listed}
        self._journals.resume()
        self._table.rows["changed"][self._journals.incomplete()] = True
        active, self._table.rows["alerts"] = self._engine.lifecycle.active, 0
        self.hurry([patient for patient, alerts in active.items() if alerts], active)


@compiled
def _advance(patients: Records, slots: Ints, steps: Ints, fresh: Floats, news2: Floats) -> None:
    """A trend holds the last value of each step, newest last; 0 where there is none."""
    for row in range(len(slots)):
        patient = patients[slots[row]]
        trend, moved = patient.trend, steps[row] - patient.step
        vitals, length = trend.shape
        for vital in range(vitals):
            for index in range(length if moved else 0):
                trend[vital, index] = trend[vital, index + moved] if index + moved < length else 0
            if not np.isnan(fresh[row, vital]):
                trend[vital, length - 1] = np.rint(fresh[row, vital])
        patient.step = steps[row]
        if not np.isnan(news2[row]):
            patient.news2 = news2[row]
