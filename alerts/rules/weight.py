"""A quick gain in weight, which in heart failure is fluid."""

from typing import Self

import numpy as np

from pulseward.alerts.alert import Condition, Priority
from pulseward.alerts.evidence import Evidence
from pulseward.alerts.limits import BREACHABLE, GAINS
from pulseward.alerts.rules.rule import NOTHING, Rule, Seen
from pulseward.core.clock import BELIEVED_FOR, DAY, HOUR, SECOND, spoken
from pulseward.core.columns import Floats, Ints, Record, Records
from pulseward.core.compiling import compiled
from pulseward.core.vitals import COLUMN
from pulseward.core.weighings import SOMEONE_ELSE

WORSE, _BACK_WITHIN = 2.0, 1.0
"""In kg."""
_SETTLED_AFTER = 7 * DAY
"""A weight that has broken no limit for this long is the patient's new one."""
_BIN, _BINS = 6 * HOUR, 32
"""The lightest weighing of each quarter of a day is remembered."""
_DAYS = np.array(list(GAINS.values()))
_WEIGHT, _FIRST_LIMIT = COLUMN["weight"], len(BREACHABLE)


class WeightGain(Rule[Evidence]):
    name = "weight_gain"
    conditions = (Condition("weight_gain", "weight_gain", Priority.MEDIUM),)
    fields = (("baseline", "f4"), ("told", "f4"), ("kg", "f4", _BINS), ("ts", "i8", _BINS))

    def adopt(self, slot: int, index: int, other: Self, theirs: int) -> None:
        super().adopt(slot, index, other, theirs)
        for field in ("baseline", "told"):
            self._table.rows[field][slot] = other._table.rows[field][theirs]

    def learn_from(self, slot: int, other: Self, theirs: int) -> None:
        weighed = other._table.rows[theirs]
        for ts, kg in zip(weighed["ts"].tolist(), weighed["kg"].tolist(), strict=True):
            if ts:
                _remember(self._table.rows[slot], ts, kg)

    def weighings(self, slot: int) -> tuple[Ints, Floats]:
        row = self._table.rows[slot]
        return row["ts"][row["ts"] > 0], row["kg"][row["ts"] > 0].astype(float).round(3)

    def _advance(self, evidence: Evidence, until: int) -> list[Seen]:
        return _advance(self._table.rows, self._setups.limits, _DAYS, evidence)

    def _reason(self, seen: Seen) -> str:
        before, days = seen.context // 10 / 100, seen.context % 10
        rise = f"Weight rose from {before:.1f} to {seen.value:.1f} kg in {spoken(seen.ts - seen.since)}"
        return f"{rise}; the limit is {round(seen.bound, 2):g} kg in {days} days, or since the last weighing"

    def _step(self, index: int) -> float:
        return WORSE


@compiled
def _advance(patients: Records, limits: Records, periods: Ints, evidence: Evidence) -> list[Seen]:
    seen = [NOTHING][:0]
    slots, times, lags, ticks, values, timing = evidence[:6]
    for row in range(len(slots)):
        weight = values[row, _WEIGHT]
        if np.isnan(weight):
            continue
        slot, ts, tick, gained = slots[row], times[row], ticks[row], False
        patient = patients[slot]
        for index, days in enumerate(periods):
            # Half a day short, since the weighing before the period counts too, and none is at the same minute.
            lightest, since = _lightest(patient, ts - days * DAY + DAY // 2, ts, weight)
            bound = limits[evidence.limits[row], _FIRST_LIMIT + index].at_rest
            if weight - lightest > bound - 1e-3 and not gained:
                gained, patient.last[0] = True, ts
                if not patient.on or weight - patient.told >= WORSE - 1e-3:
                    before = np.float64(patient.told) if patient.on else np.nan
                    patient.baseline = patient.baseline if patient.on else lightest
                    patient.on, patient.told = 1, weight
                    times_of_it = since, ts, ts, ts - int(timing[row, _WEIGHT].reach) - SECOND, lags[row]
                    context = 10 * round(100 * lightest) + days
                    seen.append(Seen(tick, slot, 0, True, *times_of_it, weight, bound, context, before))
        # A few days at the new weight are no recovery, and nor is a child on the scale.
        gain = weight - (patient.baseline or lightest)
        theirs = patient.told - weight < SOMEONE_ELSE or abs(gain) <= WORSE
        patient.told = min(patient.told, weight) if theirs else patient.told
        is_settled = 0 < patient.last[0] < ts - _SETTLED_AFTER
        patient.last[0] = patient.last[0] or ts
        if patient.on and not gained and theirs and (gain <= _BACK_WITHIN or is_settled):
            patient.on = 0
            seen.append(Seen(tick, slot, 0, False, ts, ts, patient.last[0], 0, 0, 0.0, 0.0, 0, np.nan))
        _remember(patient, ts, weight)
    return seen


@compiled
def _lightest(patient: Record, start: int, end: int, weight: float) -> tuple[float, int]:
    """Among the weighings of a period and the last one before it, unless that is too old to believe."""
    first, lightest, when = end - BELIEVED_FOR, weight, end
    for index, ts in enumerate(patient.ts):
        first = ts if first < ts <= start and patient.kg[index] > weight - SOMEONE_ELSE else first
    for index, ts in enumerate(patient.ts):
        kg = np.float64(patient.kg[index])
        if first <= ts < end and kg > max(weight - SOMEONE_ELSE, 0) and (kg, -ts) < (lightest, -when):
            lightest, when = kg, ts
    return lightest, when


@compiled
def _remember(patient: Record, ts: int, kg: float) -> None:
    place = 0
    for index in range(_BINS):
        if patient.ts[index] // _BIN == ts // _BIN and abs(kg - patient.kg[index]) < SOMEONE_ELSE:
            if kg < patient.kg[index]:
                patient.kg[index], patient.ts[index] = kg, ts
            return
        place = index if patient.ts[index] < patient.ts[place] else place
    if ts > patient.ts[place]:
        patient.kg[place], patient.ts[place] = kg, ts
