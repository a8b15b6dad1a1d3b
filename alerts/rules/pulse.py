"""Tells an arrest from a flat battery: a continuous signal stops after bad values, or a worn device finds no pulse."""

import numpy as np

from pulseward.alerts.alert import Condition, Priority
from pulseward.alerts.evidence import ECG_DEVICE, STREAMED, Evidence
from pulseward.alerts.rules.rule import NOTHING, Rule, Seen
from pulseward.core.clock import HOUR, MINUTE, SECOND
from pulseward.core.columns import Floats, Record, Records
from pulseward.core.compiling import compiled, inlined
from pulseward.core.vitals import COLUMN, UNSTABLE

_BOUNDS = UNSTABLE | {"resp": (8, np.inf)}
_UNSTABLE = np.array([(COLUMN[name], *bounds) for name, bounds in _BOUNDS.items()])
_HR, _WORN = COLUMN["hr"], COLUMN["worn"]
_FAST, _CONTINUOUS, _JUST_BEFORE = 10 * SECOND, 75 * SECOND, 5 * MINUTE
_MEMORY = 45 * SECOND
"""A collapse is a fall from the pulse of about this long ago."""
_NO_PULSE_AFTER, _RECOVERY = 8 * SECOND, 15 * SECOND
_ABNORMAL, _COLLAPSING = 1, 2
_STOPPED, _WORN_WITHOUT = 0, 1


class Pulse(Rule[Evidence]):
    name = "pulse"
    conditions = (Condition("silent.lost", "silent", Priority.HIGH, "silent"),)
    fields = (
        # The vital whose stopping counts, which is the pulse if there is one; its last time; and its deadline.
        *[(name, "i8") for name in ("lead", "heard", "due", "wait", "none_since")],
        # `idle` is for how long the device reported no pulse last time; `back` for how long the signal has returned.
        *[(name, "f4") for name in ("usual_hr", "step", "idle", "back")],
        # For how long the signal has come without a pause, this time and twice before; and the pause that may follow.
        ("bursts", "f4", 3),
        *[(name, "f4") for name in ("elapsed", "pause")],
        # How many values in a row were abnormal, for each vital, and how many came without a break.
        ("abnormal", "u1", len(_UNSTABLE)),
        *[(name, "u1") for name in ("run", "grave")],
        # An ECG shows an arrest itself, so a pulse that was derived from it stops only for noise or a fault.
        ("from_ecg", "?"),
    )

    def _advance(self, evidence: Evidence, until: int) -> list[Seen]:
        return _advance(self._table.rows[: len(self._states)], _UNSTABLE, evidence, until)

    def _reason(self, seen: Seen) -> str:
        if seen.context == _WORN_WITHOUT:
            return "No pulse from a device that says it is worn"
        return "The signal stopped just after abnormal or collapsing values"


@compiled
def _advance(patients: Records, bounds: Floats, evidence: Evidence, until: int) -> list[Seen]:
    seen = [NOTHING][:0]
    slots, times, lags, ticks, values, timing, devices, _, gaps, carried, age, awaited, exercising, _ = evidence[:14]
    for row in range(len(slots)):
        slot, ts, tick = slots[row], times[row], ticks[row]
        patient, abnormal = patients[slot], False
        if 0 < patient.due <= tick:
            _begin(seen, patient, slot, patient.due, patient.heard + patient.wait, 0, _STOPPED)
        for index in range(len(bounds)):
            vital = int(bounds[index, 0])
            value = values[row, vital]
            if not np.isnan(value):
                beyond = value <= bounds[index, 1] or (value >= bounds[index, 2] and not exercising[row])
                # On a fast signal, one such value is an artefact.
                weight = 1 if timing[row, vital].elapsed < _FAST else 2
                patient.abnormal[index] = min(patient.abnormal[index] + weight, 2) * beyond
            abnormal |= patient.abnormal[index] == 2 and age[row, vital] <= _JUST_BEFORE
        for vital in range(STREAMED * (not patient.on)):
            gone = not patient.due and age[row, patient.lead] > _JUST_BEFORE
            if not np.isnan(values[row, vital]) and (vital < patient.lead or gone):
                patient.lead = vital

        own = timing[row, patient.lead]
        if not np.isnan(values[row, patient.lead]):
            _hear(patient, ts, values[row, _HR], own, abnormal)
            patient.from_ecg = devices[row] == ECG_DEVICE
            # A device may measure each second and upload each minute.
            expected = awaited[row] if awaited[row] > 1.5 * own.pause else patient.pause
            patient.wait = max(_FAST, int(2 * expected) + 4 * SECOND)
            patient.due = tick + patient.wait if patient.grave and expected <= HOUR and not patient.from_ecg else 0
            if patient.on and patient.back + patient.pause >= _RECOVERY:
                patient.on = 0
                seen.append(Seen(tick, slot, 0, False, 0, ts, patient.last[0], 0, 0, 0.0, 0.0, 0, np.nan))
        elif ts > patient.heard and not patient.from_ecg:
            says_worn = values[row, _WORN] == 1 and own.pause > 0
            cause = _miss(patient, ts, gaps[row, patient.lead], says_worn, carried[row, _WORN])
            if cause >= 0:
                _begin(seen, patient, slot, tick, ts, lags[row], cause)
        if carried[row, _WORN] == 0 and age[row, _WORN] <= MINUTE:
            patient.due = 0
    for slot, patient in enumerate(patients):
        if 0 < patient.due <= until:
            _begin(seen, patient, slot, patient.due, patient.heard + patient.wait, 0, _STOPPED)
    return seen


@inlined
def _hear(patient: Record, ts: int, hr: float, timing: Record, abnormal: bool) -> None:
    unbroken = timing.elapsed <= _CONTINUOUS and timing.reach > 0 and patient.heard > 0
    collapsing = unbroken and hr < 60 and hr < 0.7 * patient.usual_hr
    if not np.isnan(hr):
        patient.usual_hr += (hr - patient.usual_hr) * (timing.elapsed / (timing.elapsed + _MEMORY) if unbroken else 1)
    patient.run = min(patient.run + 1, 4) * unbroken
    # A cuff that is used three times in a row is no continuous signal.
    continuous = unbroken and (timing.elapsed <= _FAST or patient.run == 4)
    patient.grave = continuous * (_COLLAPSING if collapsing else abnormal)
    patient.back += min(timing.elapsed, timing.spacing)
    if patient.none_since:
        patient.idle, patient.none_since = patient.last[0] - patient.none_since + SECOND, 0
    patient.heard, bursts = ts, patient.bursts
    if timing.elapsed:
        patient.step, patient.elapsed = min(timing.elapsed, patient.elapsed or np.inf), timing.elapsed
    if timing.elapsed > 3 * patient.step:
        bursts[0], bursts[1], bursts[2] = 0, bursts[0], bursts[1]
    else:
        bursts[0] += timing.elapsed
    # A long pause is usual only at the end of a burst. A monitor's dropouts come at any time, and excuse no arrest.
    is_at_end = max(abs(bursts[0] - bursts[1]), abs(bursts[0] - bursts[2])) <= 0.1 * bursts[0] + 1.5 * patient.step
    patient.pause = timing.pause if is_at_end else min(timing.pause, 3 * patient.step)


@compiled
def _miss(patient: Record, ts: int, gap: bool, says_worn: bool, worn: float) -> int:
    """A reading without the lead vital. Returns why that is grave, or -1."""
    if not (gap or says_worn):
        return -1
    since = patient.none_since = patient.none_since or ts
    without, patient.last[0], patient.back = ts - patient.heard, ts, 0
    # Some devices send nulls between two measurements, or between two bursts, or while they warm up for one.
    if without < (1.5 if gap else 3) * patient.step:
        return -1
    usual = without < 2 * patient.pause and ts - since < 2 * patient.idle
    if gap and ts > since and since - patient.heard <= _JUST_BEFORE and patient.grave > usual:
        return _STOPPED
    if worn != 1:
        patient.none_since = ts if worn == 0 and not patient.grave else since
        return -1
    return _WORN_WITHOUT if patient.lead == _HR and ts - since >= _NO_PULSE_AFTER and not usual else -1


@compiled
def _begin(seen: list[Seen], patient: Record, slot: int, tick: int, ts: int, lag: int, cause: int) -> None:
    since = patient.none_since if cause == _WORN_WITHOUT else patient.heard
    patient.due, patient.back, patient.last[0] = 0, 0, ts
    if not patient.on:
        patient.on = 1
        seen.append(Seen(tick, slot, 0, True, since, ts, ts, since, lag, 0.0, 0.0, cause, np.nan))
