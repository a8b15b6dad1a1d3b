"""Alerts that come of something other than a run of readings."""

from pulseward.alerts.alert import Condition, Finding, Priority, Turn
from pulseward.alerts.rules.arrhythmia import AF, KNOWN_AF, VF, VT
from pulseward.core.clock import DAY
from pulseward.core.rhythm import Rhythm, Segment

CAD_THRESHOLD, _CAD_CLEARS_BELOW = 0.7, 0.6
_CAD = Condition("cad_risk", "cad_risk", Priority.LOW)
_DISCHARGED = Condition("discharged", "discharged", Priority.LOW)
CONDITIONS = _CAD, _DISCHARGED


def of_cad_risk(patient: str, risk: float | None, tick: int, ts: int, *, active: bool) -> list[Finding]:
    """`risk` is None if there is none, or if the diagnosis is known."""
    if not active and risk is not None and risk >= CAD_THRESHOLD:
        reason = f"Risk of coronary artery disease is {risk:.0%}, at or above {CAD_THRESHOLD:.0%}; please review"
        return [Finding(tick, patient, _CAD, Turn.BEGAN, ts, ts, reason)]
    if active and (risk is None or risk < _CAD_CLEARS_BELOW):
        return [Finding(tick, patient, _CAD, Turn.ENDED, ts, ts)]
    return []


def of_discharged_readings(patient: str, discharged_ts: int, tick: int, ts: int) -> Finding:
    """One a day at most, since each finding of a day is the same."""
    reason = "Readings arrive for this discharged patient. They are stored, but not monitored"
    return Finding(tick, patient, _DISCHARGED, Turn.PASSED, max(discharged_ts, ts - ts % DAY), ts, reason, until=ts)


def of_recording(recording: Segment, rhythm: Rhythm, tick: int, *, known_af: bool) -> list[Finding]:
    """It is heard of only once it is over, and must be told all the same."""
    told = {
        Rhythm.AF: (KNOWN_AF if known_af else AF, "Atrial fibrillation"),
        Rhythm.VT: (VT, "Ventricular tachycardia"),
        Rhythm.VF: (VF, "Ventricular fibrillation"),
    }
    if rhythm not in told:
        return []
    (condition, words), since, until = told[rhythm], recording.ts, round(recording.end)
    reason = f"{words} on a handheld recording"
    return [Finding(tick, recording.patient, condition, Turn.PASSED, since, until, reason, until, late=True)]
