"""A lethal rhythm, fibrillation or a pause has been read from an ECG or from beat intervals; or no ECG can be read."""

import numpy as np

from pulseward.alerts.alert import Condition, Finding, Priority, Turn
from pulseward.alerts.evidence import BREAK, PAUSE, Rhythms
from pulseward.alerts.rules.rule import NOTHING, Rule, Seen
from pulseward.core.clock import MINUTE, SECOND
from pulseward.core.columns import Flags, Record, Records
from pulseward.core.compiling import compiled
from pulseward.core.rhythm import Rhythm

LOW, MEDIUM, HIGH = Priority
AF, KNOWN_AF = Condition("af", "af", MEDIUM, "af"), Condition("af.known", "af", LOW, "af")
VT, VF = Condition("vt", "vt", HIGH), Condition("vf", "vf", HIGH)
_REASONS = {
    VT: "Ventricular tachycardia on the ECG",
    VF: "Ventricular fibrillation on the ECG",
    Condition("asystole", "asystole", HIGH): "Asystole: no beat on the ECG for 4 s",
    AF: "Atrial fibrillation",
    KNOWN_AF: "Atrial fibrillation, which is known",
    Condition("pause", "pause", MEDIUM): "A pause of {:.1f} s between beats",
    Condition("unreadable", "unreadable", LOW): "The ECG is unreadable; check the electrodes and the lead",
}
_VT, _VF, _, _AF, _KNOWN_AF, _PAUSE, _UNREADABLE = range(len(_REASONS))
_SHOWN_BY = np.array([Rhythm.VT, Rhythm.VF, Rhythm.ASYSTOLE, Rhythm.AF, Rhythm.AF, -1, Rhythm.UNREADABLE])
_RECOVERY = np.array([10 * SECOND] * 3 + [MINUTE] * 3 + [10 * SECOND])
"""How much of another, readable rhythm ends each condition."""
_UNREADABLE_FOR, _PAUSE_STEP = 2 * MINUTE, 2.0
_NOISE, _LETHAL = int(Rhythm.UNREADABLE), int(Rhythm.VT)


class Arrhythmia(Rule[Rhythms]):
    """What cannot be read is never a recovery, and nor is a signal that has stopped, or one of the past."""

    name = "arrhythmia"
    conditions = tuple(_REASONS)
    fields = (("ts", "i8"), ("since", "i8", len(_REASONS)), ("calm", "i8", len(_REASONS)), ("longest", "f8"))
    _forgets = False

    def _advance(self, evidence: Rhythms, until: int) -> list[Seen]:
        return _advance(self._table.rows, evidence, self._setups.has_known_af(evidence.slots), self._forgets)

    def _reason(self, seen: Seen) -> str:
        return _REASONS[self.conditions[seen.condition]].format(seen.value)

    def _step(self, index: int) -> float:
        return _PAUSE_STEP if index == _PAUSE else np.inf


class PastArrhythmia(Arrhythmia):
    """For stretches that fill holes in the past. They may stop at any moment, and must not end what holds now."""

    name = "past_arrhythmia"
    _forgets = True

    def _finding(self, seen: Seen) -> Finding:
        begun = super()._finding(seen._replace(began=True, ts=seen.ts if seen.began else seen.last))
        return begun._replace(turn=Turn.PASSED, until=seen.ts, late=True)


@compiled
def _advance(patients: Records, evidence: Rhythms, has_known_af: Flags, forgets: bool) -> list[Seen]:
    seen = [NOTHING][:0]
    for row in range(len(evidence.slots)):
        patient, ts, rhythm = patients[evidence.slots[row]], evidence.ts[row], evidence.rhythm[row]
        is_break = not 0 <= ts - patient.ts <= BREAK
        elapsed, patient.ts = 0 if is_break else ts - patient.ts, ts
        patient.on *= not (is_break and forgets)
        for index in range(len(_SHOWN_BY)):
            shows, counts, since = rhythm == _SHOWN_BY[index], True, evidence.since[row]
            if index == _PAUSE:
                shows = evidence.rr[row] >= PAUSE
                since = ts - int(evidence.rr[row]) if shows else ts
            elif index == _UNREADABLE:
                counts = since > 0 and ts - since >= _UNREADABLE_FOR
            elif index == _VT:
                counts = not (patient.on >> _VF & 1 and since - patient.last[_VF] <= BREAK)
            elif index >= _AF:
                shows &= has_known_af[row] == (index == _KNOWN_AF)
                counts = evidence.confirmed[row]
            if shows:
                patient.calm[index], patient.last[index] = 0, ts
                if counts:
                    _begin(seen, patient, evidence, row, index, since)
            elif patient.on >> index & 1 and ts > patient.last[index]:
                # One lethal rhythm that turns into another has not passed, and intervals cannot show that it has.
                is_over = rhythm != _NOISE and (rhythm < _LETHAL or index == _UNREADABLE)
                patient.calm[index] += elapsed * (is_over and (evidence.from_ecg[row] or _AF <= index <= _PAUSE))
                if patient.calm[index] >= _RECOVERY[index]:
                    patient.on ^= 1 << index
                    about = evidence.tick[row], evidence.slots[row], index, False, patient.since[index]
                    seen.append(Seen(*about, ts, patient.last[index], 0, 0, _value(patient, index), 0.0, 0, np.nan))
    return seen


@compiled
def _begin(seen: list[Seen], patient: Record, evidence: Rhythms, row: int, index: int, since: int) -> None:
    on, ts = patient.on >> index & 1, evidence.ts[row]
    if on and not (index == _PAUSE and evidence.rr[row] > patient.longest):
        return
    if not on:
        patient.on, patient.since[index] = patient.on | 1 << index, since
    if index == _PAUSE:
        patient.longest = evidence.rr[row]
    times = patient.since[index], ts, ts, patient.since[index], evidence.lag[row]
    seen.append(
        Seen(evidence.tick[row], evidence.slots[row], index, True, *times, _value(patient, index), 0.0, 0, np.nan)
    )


@compiled
def _value(patient: Record, index: int) -> float:
    return float(patient.longest) / SECOND * (index == _PAUSE)
