"""Tells a pause of the heart from beats that a sensor lost, where there are only intervals to go by.

A heart drops beats too, in a block, and that is when it pauses. So a sensor is doubted only while it both loses beats
and invents them, as one on a moving wrist does.
"""

import numpy as np

from pulseward.core.clock import MINUTE, SECOND
from pulseward.core.columns import Flags, Floats, Ints, Records
from pulseward.core.compiling import compiled
from pulseward.core.rhythm import Beats
from pulseward.core.states import States

_DOUBTED_FOR = 3 * MINUTE
_STEADY_BEATS, _STEADY_WITHIN = 10, 0.15
"""After so many intervals near the usual one, the sensor has the pulse, whatever it did before."""
_BEYOND_DOUBT = 5 * SECOND
"""Even a poor sensor seldom loses so many beats in a row, and such a pause is too grave to explain away."""
_WHOLE, _DOUBLED, _SLACK = 0.75, 1.7, 0.25
"""As shares of the usual interval."""
_STEP = 1.03
"""The usual interval moves by this much towards each new one, and so follows their median."""

_SENSOR = [("usual", "f8"), ("before", "f8", 3), ("steady", "i8"), ("lost_ts", "i8"), ("invented_ts", "i8")]


class LostBeats:
    def __init__(self, states: States, pause: float) -> None:
        self._table, self._pause = states.table("lost_beats", _SENSOR), float(pause)

    def advance(self, beats: Beats) -> Flags:
        """For each beat, whether its interval is as long as a pause, but more likely spans beats that were lost."""
        return _advance(self._table.rows, beats.slots, beats.ts, beats.rr, self._pause)


@compiled
def _advance(sensors: Records, slots: Ints, times: Ints, intervals: Floats, pause: float) -> Flags:
    doubted = np.zeros(len(slots), np.bool_)
    for row in range(len(slots)):
        sensor, ts, rr = sensors[slots[row]], times[row], intervals[row]
        usual, (earlier, first, second) = sensor.usual or rr, sensor.before
        # One interval in two parts, between whole ones. A run of quick beats is the heart's own.
        if min(earlier, rr) > _WHOLE * usual and abs(first + second - usual) < _SLACK * usual and first > 0:
            sensor.invented_ts = ts
        if rr >= pause:
            is_noisy = ts - rr - min(sensor.lost_ts, sensor.invented_ts) < _DOUBTED_FOR
            doubted[row] = is_noisy and sensor.steady < _STEADY_BEATS and rr < _BEYOND_DOUBT
        elif rr > _DOUBLED * usual:
            sensor.lost_ts = ts
        sensor.steady = sensor.steady + 1 if abs(rr - usual) < _STEADY_WITHIN * usual else 0
        sensor.before[0], sensor.before[1], sensor.before[2] = first, second, rr
        sensor.usual = usual * _STEP if rr > usual else usual / _STEP
    return doubted
