"""The forecast stays high for a patient who is not unstable yet."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pulseward.alerts.alert import Condition, Priority
from pulseward.alerts.evidence import OUT_OF_DATE, Arrivals
from pulseward.alerts.rules.rule import NOTHING, Rule, Seen
from pulseward.core.clock import MINUTE
from pulseward.core.columns import Flags, Floats, Records
from pulseward.core.compiling import compiled

_DELAY = 10 * MINUTE
_CLEARS_BELOW = 0.6
"""As a share of the threshold."""


class Outlook(NamedTuple):
    arrivals: Arrivals
    risks: Floats
    """NaN where no forecast was made."""
    unstable: Flags
    threshold: float
    drivers: Callable[[int], str]
    """Words what drives the forecast of a row."""


class EarlyWarning(Rule[Outlook]):
    name = "early_warning"
    conditions = (Condition("forecast", "forecast", Priority.MEDIUM),)
    fields = tuple((name, "i8") for name in ("seen", "seen_before", "since", "joins_from"))

    def _advance(self, evidence: Outlook, until: int) -> list[Seen]:
        self._drivers = evidence.drivers
        return _advance(self._table.rows, *evidence[:4])

    def _reason(self, seen: Seen) -> str:
        return f"{seen.value:.0%} chance of instability in the next 4 hours{self._drivers(seen.context)}"


@compiled
def _advance(patients: Records, arrivals: Arrivals, risks: Floats, unstable: Flags, threshold: float) -> list[Seen]:
    seen = [NOTHING][:0]
    slots, times, lags, ticks = arrivals[:4]
    for row in range(len(slots)):
        if np.isnan(risks[row]):
            continue
        patient, ts = patients[slots[row]], times[row]
        if patient.on:
            turning = risks[row] < _CLEARS_BELOW * threshold
        else:
            # A patient who is unstable already has an alert that says so.
            turning = risks[row] >= threshold and not unstable[row] and lags[row] <= OUT_OF_DATE
        if not (turning and patient.since):
            patient.since, patient.joins_from = ts * turning, patient.seen_before or ts
        if turning and (ts - patient.since >= _DELAY or (patient.seen and ts - patient.seen >= 3 * _DELAY)):
            times_of_it = patient.since, ts, ts, patient.joins_from, lags[row]
            seen.append(Seen(ticks[row], slots[row], 0, not patient.on, *times_of_it, risks[row], 0.0, row, np.nan))
            patient.on, patient.since = not patient.on, 0
        patient.seen, patient.seen_before, patient.last[0] = ts, patient.seen, ts
    return seen
