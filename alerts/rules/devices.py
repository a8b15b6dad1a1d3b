"""Technical alerts about a device: it floods the service, or its clock is far behind or not set."""

from collections.abc import Mapping

import numpy as np

from pulseward.alerts.alert import Condition, Priority
from pulseward.alerts.evidence import NO_CLOCK, Arrivals
from pulseward.alerts.rules.rule import NOTHING, Rule, Seen
from pulseward.core.clock import MINUTE, SECOND, spoken
from pulseward.core.columns import Records
from pulseward.core.compiling import compiled
from pulseward.core.errors import quoted

_FLOOD, _CLOCK = 0, 1
_COUNTED = 1000
_SHORTEST_SPACING = 20
"""In milliseconds of the device's own time, so an upload or a backlog of ordinary readings is no flood."""
_QUIET = 30 * SECOND
_VERY_SLOW = 10 * MINUTE


class Devices(Rule[Arrivals]):
    name = "device_faults"
    conditions = Condition("device.flood", "device", Priority.LOW), Condition("device.clock", "device", Priority.LOW)
    fields = tuple((name, "i8") for name in ("count", "first", "newest", "flooded", "slow"))
    names: Mapping[int, str] = {}
    """Of the devices in the evidence."""

    def _advance(self, evidence: Arrivals, until: int) -> list[Seen]:
        return _advance(self._table.rows, evidence)

    def _reason(self, seen: Seen) -> str:
        name = self.names.get(seen.context)
        device = f"Device {quoted(name)}" if name else f"The device that publishes for {self._states.ids[seen.slot]}"
        if seen.condition == _FLOOD:
            return f"{device} sends over 50 readings a second"
        if seen.value == NO_CLOCK:
            return f"{device} has no clock set, so its readings are timed by their arrival"
        return f"{device} has a clock {spoken(seen.value)} behind"


@compiled
def _advance(patients: Records, evidence: Arrivals) -> list[Seen]:
    seen = [NOTHING][:0]
    slots, times, _, ticks, _, _, devices, slowness = evidence
    for row in range(len(slots)):
        patient, ts, tick = patients[slots[row]], times[row], ticks[row]
        patient.first, patient.newest = min(patient.first, ts), max(patient.newest, ts)
        if patient.count == _COUNTED:
            patient.flooded = tick
        if patient.count == _COUNTED or patient.newest - patient.first > _COUNTED * _SHORTEST_SPACING:
            patient.count, patient.first, patient.newest = 0, ts, ts
        patient.count += 1
        if slowness[row] >= _VERY_SLOW:
            patient.slow = tick
        flooding = patient.flooded > 0 and tick - patient.flooded < _QUIET
        # Another device of the patient may have the right time.
        slow = patient.on >> _CLOCK & 1 == 1 if slowness[row] < 0 else patient.slow > 0 and tick - patient.slow < _QUIET
        for index, holds in ((_FLOOD + 0, flooding), (_CLOCK + 0, slow)):
            if holds != patient.on >> index & 1:
                patient.on ^= 1 << index
                seen.append(
                    Seen(
                        tick,
                        slots[row],
                        index,
                        holds,
                        ts,
                        ts,
                        ts,
                        ts,
                        0,
                        slowness[row] + 0.0,
                        0.0,
                        devices[row],
                        np.nan,
                    )
                )
    return seen
