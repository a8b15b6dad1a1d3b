"""Takes readings out of a patient's live state, or puts them back, by building that state again from their past."""

from typing import NamedTuple

import numpy as np

from pulseward.core.states import States
from pulseward.ingest.hindsight import Moment, Rescored, rescore
from pulseward.ingest.judge import Judge, Revised
from pulseward.models.forecast.forecaster import Forecaster
from pulseward.models.latest import Latest
from pulseward.store.commands import Restore, Retract
from pulseward.store.excerpt import Excerpt
from pulseward.store.past import remembered


class Revision(NamedTuple):
    slot: int
    vitals: Excerpt
    """What was taken out, or put back."""
    conditions: set[str]
    """Those that hold no more, or hold again."""
    rescored: Rescored


class Reviser:
    def __init__(self, states: States, latest: Latest, forecaster: Forecaster, judge: Judge) -> None:
        self._states, self._latest, self._forecaster, self._judge = states, latest, forecaster, judge

    def retract(self, command: Retract, at: Moment) -> Revision:
        patient, period = command.patient, (command.since, command.until)
        slot, own = self._states.slot(patient), self._own(patient)
        taken = Excerpt.unpack(command.vitals or b"").joined(own.within(*period))
        rescored, left = self._rebuild(slot, Excerpt.unpack(command.past).joined(own).outside(*period), at)
        return Revision(slot, taken, self._judge.retract(patient, *period, left, at), rescored)

    def restore(self, command: Restore, at: Moment) -> Revision:
        patient, returned = command.patient, Excerpt.unpack(command.vitals)
        slot, own = self._states.slot(patient), self._own(patient)
        rescored, whole = self._rebuild(slot, Excerpt.unpack(command.past).joined(own, returned), at)
        ended = {name: alert.conditions[name].last for alert in command.alerts for name in alert.holding}
        return Revision(slot, returned, self._judge.restore(patient, ended, whole, at), rescored)

    def _own(self, patient: str) -> Excerpt:
        """What the engine itself knows, which includes whatever came after the series were read."""
        values, times = self._latest.of(self._states.slots([patient]))[0].T
        latest = np.where(np.diag(times > 0), values, np.nan)
        return self._judge.recent(patient).joined(Excerpt.of(times.astype(np.int64), latest))

    def _rebuild(self, slot: int, readings: Excerpt, at: Moment) -> tuple[Rescored, Revised]:
        past, slots = remembered(readings), np.array([slot])
        rescored = rescore(past, slot, self._judge.setups, self._forecaster, at)
        rescored.latest.keep_pauses(0, self._latest, slot)
        self._states.adopt(slot, rescored.states, 0)
        is_warned = self._forecaster.latest(slots)["risk"][0] >= self._forecaster.model.card.threshold
        return rescored, Revised(past, self._latest.of(slots)[0, :, 1], self._latest.pauses(slot), is_warned)
