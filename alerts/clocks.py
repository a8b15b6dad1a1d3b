"""How late each reading is. One that is always late by the same amount is not late: its device's clock is slow."""

from typing import NamedTuple

import numpy as np

from pulseward.alerts.evidence import LATE
from pulseward.core.clock import SECOND
from pulseward.core.columns import Flags, Ints, Records
from pulseward.core.compiling import compiled
from pulseward.core.states import States

_JITTER = 5 * SECOND
_STEADY_AFTER, _OFTEN = 3 * SECOND, 15 * SECOND
_CLOCK = [(name, "i8") for name in ("lag", "since", "last", "heard")]


class Timed(NamedTuple):
    """Row for row with the readings."""

    lag: Ints
    slowness: Ints
    """By how much the reading's clock is slow; -1 where that is not known."""
    on_time: Flags
    """Dated now, behind a reading from a clock that runs fast."""
    in_step: Flags
    """Of the present, behind another device's readings: on time, or steadily slow."""


class Clocks:
    def __init__(self, states: States) -> None:
        self._table = states.table("clocks", _CLOCK, ("first", "second", "third"))

    def time(self, slots: Ints, ts: Ints, arrival: Ints) -> Timed:
        timed = Timed(arrival - ts, np.full(len(ts), -1), *np.zeros((2, len(ts)), bool))
        _time(self._table.rows, slots, ts, arrival, timed)
        return timed


@compiled
def _time(clocks: Records, slots: Ints, times: Ints, arrivals: Ints, out: Timed) -> None:
    lags, slowness, on_time, in_step = out
    for row in range(len(slots)):
        slot, ts, lag = slots[row], times[row], lags[row]
        # A reading is of the clock that it follows most closely, by preference one with its own lag.
        own, best, newest = 0, (-1, 0), 0
        for index in range(clocks.shape[1]):
            clock = clocks[slot, index]
            fit = (1 + (abs(lag - clock.lag) <= _JITTER), clock.last) if 0 < clock.last <= ts else (0, -clock.heard)
            own, best = (index, fit) if fit > best else (own, best)
            newest = max(newest, clock.last)
        clock = clocks[slot, own]
        if best[0] < 2:
            clock.lag, clock.since = lag, ts
        on_time[row] = in_step[row] = abs(lag) <= _JITTER and newest > arrivals[row] + _JITTER and ts < newest
        # In an upload the lag shrinks as fast as the readings' times go on.
        if ts - clock.since >= max(_STEADY_AFTER, 3 * abs(lag - clock.lag)):
            slowness[row] = max(0, clock.lag)
            lags[row] -= slowness[row]
            # Messages that are overtaken now and then have a steady lag too.
            in_step[row] |= ts < newest and (lag > LATE or ts - clock.last <= _OFTEN)
        clock.last, clock.heard = ts, arrivals[row]
