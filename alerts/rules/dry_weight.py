"""A weight well above the patient's dry weight, however slowly it got there."""

from typing import Self

import numpy as np

from pulseward.alerts.alert import Condition, Priority
from pulseward.alerts.evidence import Evidence
from pulseward.alerts.limits import DEFAULT_LIMITS, OVER_DRY
from pulseward.alerts.rules.rule import NOTHING, Rule, Seen
from pulseward.alerts.rules.weight import WORSE
from pulseward.core.clock import SECOND
from pulseward.core.columns import Records
from pulseward.core.compiling import compiled
from pulseward.core.vitals import COLUMN
from pulseward.core.weighings import SOMEONE_ELSE

_WEIGHT, _LIMIT = COLUMN["weight"], [limit.signal for limit in DEFAULT_LIMITS].index(OVER_DRY)


class DryWeight(Rule[Evidence]):
    """Only a weighing is judged, so setting or removing a dry weight shows at the next one."""

    name = "dry_weight"
    conditions = (Condition("weight_gain.over_dry", "weight_gain", Priority.MEDIUM),)
    fields = (("told", "f4"),)

    def adopt(self, slot: int, index: int, other: Self, theirs: int) -> None:
        super().adopt(slot, index, other, theirs)
        self._table.rows["told"][slot] = other._table.rows["told"][theirs]

    def _advance(self, evidence: Evidence, until: int) -> list[Seen]:
        if np.isnan(evidence.values[:, _WEIGHT]).all():
            return []
        return _advance(self._table.rows, self._setups.limits, evidence)

    def _reason(self, seen: Seen) -> str:
        dry = seen.context / 1000
        over = f"Weight is {seen.value:.1f} kg, {seen.value - dry:.1f} kg above the dry weight of {dry:.1f} kg"
        return f"{over}; the limit is {round(seen.bound, 2):g} kg"

    def _step(self, index: int) -> float:
        return WORSE


@compiled
def _advance(patients: Records, limits: Records, evidence: Evidence) -> list[Seen]:
    seen = [NOTHING][:0]
    slots, times, lags, ticks, values, timing = evidence[:6]
    for row in np.flatnonzero(~np.isnan(values[:, _WEIGHT])):
        slot, ts, weight, dry = slots[row], times[row], values[row, _WEIGHT], evidence.dry_weight[row]
        patient, limit, over = patients[slot], limits[evidence.limits[row], _LIMIT], weight - dry if dry else 0.0
        # A child on the scale is no recovery. The patient is, after a visitor who was much heavier.
        theirs = patient.told - weight < SOMEONE_ELSE or over > -SOMEONE_ELSE / 2
        if over > limit.at_rest - 1e-3:
            patient.last[0] = ts
            if not patient.on or weight - patient.told >= WORSE - 1e-3:
                before = np.float64(patient.told) if patient.on else np.nan
                patient.on, patient.told = 1, weight
                when = ts, ts, ts, ts - int(timing[row, _WEIGHT].reach) - SECOND, lags[row]
                seen.append(Seen(ticks[row], slot, 0, True, *when, weight, limit.at_rest, round(1000 * dry), before))
        elif patient.on and theirs and over <= limit.at_rest - limit.margin + 1e-3:
            patient.on = 0
            seen.append(Seen(ticks[row], slot, 0, False, ts, ts, patient.last[0], 0, 0, 0.0, 0.0, 0, np.nan))
        if patient.on and theirs:
            patient.told = min(patient.told, weight)
    return seen
