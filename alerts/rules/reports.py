"""What the patient or the device reports, such as chest pain or asystole."""

import numpy as np

from pulseward.alerts.alert import Condition, Priority
from pulseward.alerts.evidence import Evidence
from pulseward.alerts.rules.rule import NOTHING, Rule, Seen
from pulseward.core.clock import DAY, MINUTE, SECOND
from pulseward.core.columns import Ints, Records
from pulseward.core.compiling import compiled
from pulseward.core.vitals import COLUMN, CONTINUOUS, EVENTS, VITALS

LOW, MEDIUM, HIGH = Priority
_WORDING = {
    "chest_pain": (HIGH, "Chest pain"),
    "syncope": (HIGH, "Fainting"),
    "asystole": (HIGH, "Asystole"),
    "vt": (HIGH, "Ventricular tachycardia"),
    "vf": (HIGH, "Ventricular fibrillation"),
    "icd_shock": (HIGH, "Defibrillator shock"),
    "palpitations": (MEDIUM, "Palpitations"),
    "breathless": (MEDIUM, "Breathlessness"),
    "af": (MEDIUM, "Atrial fibrillation"),
    "af.known": (LOW, "Known atrial fibrillation"),
}
_TOLD = (*EVENTS, "af.known")
_AF, _KNOWN_AF = _TOLD.index("af"), _TOLD.index("af.known")
_EVENT, _CONTINUOUS = COLUMN["event"], len(CONTINUOUS)
_LASTS = VITALS[_EVENT].valid_for
_NEW_AFTER = np.array(
    [5 * SECOND if event == "icd_shock" else MINUTE if _WORDING[event][0] is HIGH else _LASTS for event in _TOLD]
)
"""Reports that follow each other more closely are one event, which a device repeats for as long as it lasts."""
_CHECKED_EVERY = np.array([DAY * event.startswith("af") for event in _TOLD])
"""Devices look for fibrillation about daily, so it has been measured twice more only after two days."""


class Reports(Rule[Evidence]):
    """No value shows that an event is over. It lapses half an hour on, once a later reading shows the patient alive."""

    name = "reports"
    conditions = tuple(Condition(f"event.{event}", "event", _WORDING[event][0]) for event in _TOLD)

    def _advance(self, evidence: Evidence, until: int) -> list[Seen]:
        return _advance(self._table.rows, _NEW_AFTER, _CHECKED_EVERY, evidence)

    def _reason(self, seen: Seen) -> str:
        return f"{_WORDING[_TOLD[seen.condition]][1]} reported"


@compiled
def _advance(patients: Records, new_after: Ints, checked_every: Ints, evidence: Evidence) -> list[Seen]:
    seen = [NOTHING][:0]
    slots, times, lags, ticks, values = evidence[:5]
    for row in range(len(slots)):
        slot, ts, tick, reported = slots[row], times[row], ticks[row], values[row, _EVENT]
        patient = patients[slot]
        reported = _KNOWN_AF if reported == _AF and evidence.known_af[row] else reported
        alive = not np.isnan(reported)
        for vital in range(_CONTINUOUS * (patient.on > 0)):
            alive |= not np.isnan(values[row, vital])
        for event in range(len(new_after) * alive):
            last, on = patient.last[event], patient.on >> event & 1
            if on and ts - last > (new_after[event] if event == reported else _LASTS):
                patient.on, on, ended = patient.on ^ 1 << event, 0, min(last + _LASTS, ts - 1)
                seen.append(Seen(tick, slot, event, False, last, ended, last, 0, 0, 0.0, 0.0, 0, np.nan))
            if event == reported:
                patient.on, patient.last[event] = patient.on | 1 << event, max(last, ts)
                if not on:
                    joins_from = ts - 2 * checked_every[event]
                    seen.append(Seen(tick, slot, event, True, ts, ts, ts, joins_from, lags[row], 0.0, 0.0, 0, np.nan))
    return seen
