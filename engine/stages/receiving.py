"""Finds whose each reading is, and how late it has come."""

from dataclasses import dataclass

from pulseward.alerts.clocks import Clocks, Timed
from pulseward.alerts.setups import Setups
from pulseward.core.columns import Flags, Ints
from pulseward.core.states import States
from pulseward.engine.batch import Batch


@dataclass
class Received:
    """Here and in the later stages, arrays are row for row with the batch's readings."""

    batch: Batch
    slots: Ints
    timed: Timed
    at_home: Flags
    on_scale_2: Flags


class Receiving:
    def __init__(self, states: States, setups: Setups) -> None:
        self._states, self._setups, self._clocks = states, setups, Clocks(states)

    def __call__(self, batch: Batch) -> Received:
        readings = batch.readings
        slots = self._states.slots(readings.patients)[readings.who]
        timed = self._clocks.time(slots, readings.ts, batch.arrival)
        return Received(batch, slots, timed, self._setups.at_home(slots), self._setups.on_scale_2(slots))
