"""A patient, or one of their vitals, has not been heard for longer than is expected of them."""

from collections.abc import Mapping

import numpy as np

from pulseward.alerts.alert import Condition, Priority
from pulseward.alerts.evidence import Arrivals
from pulseward.alerts.rules.rule import NOTHING, Bare, Rule, Seen, bare
from pulseward.core.clock import DAY, HOUR, LATEST, MINUTE
from pulseward.core.columns import Flags, Floats, Ints, Record, Records
from pulseward.core.compiling import compiled, inlined
from pulseward.core.vitals import COLUMN, MEASURED, VITALS

LOW, MEDIUM, _ = Priority
_AT_HOME = 36 * HOUR
"""People take a watch off for the night, and forget it for a day."""
_LEAST = {"hr": MINUTE, "spo2": 5 * MINUTE, "resp": 5 * MINUTE, "sbp": 3 * DAY, "weight": 3 * DAY}
"""The vitals that are missed while others come, and the least time after which they are."""
_SHORTEST, _UNKNOWN, _TAKEN_OFF_FOR = MINUTE, 10 * MINUTE, 2 * HOUR
_COLUMNS = np.array([COLUMN[name] for name in MEASURED])
_FLOORS = np.array([_LEAST.get(name, np.inf) for name in MEASURED])
_NO_SIGNAL, _TAKEN_OFF, _WORN = len(MEASURED), len(MEASURED) + 1, COLUMN["worn"]


class Silence(Rule[Arrivals]):
    name = "silence"
    conditions = (
        *(Condition(f"silent.{name}", "silent", MEDIUM if name == "hr" else LOW, "silent") for name in MEASURED),
        Condition("silent.no_signal", "silent", MEDIUM, "silent"),
        Condition("silent.taken_off", "silent", LOW, "silent"),
    )
    fields = (
        # Ticks, but for `heard_ts`: the last sign of life, and the deadlines.
        *[(name, "i8") for name in ("heard", "heard_ts", "no_signal_due", "taken_off_due")],
        # When an absence ends, and so every wait begins; and when one was declared, until that has been acted on.
        *[(name, "i8") for name in ("back", "left", "left_ts")],
        ("vital_heard", "i8", len(MEASURED)),
        ("pause", "f4", len(MEASURED)),
        ("at_home", "?"),
    )

    def expect(self, slots: Ints, tick: int, now: int, *, afresh: bool = False) -> None:
        """Start the wait for patients who have none, or who have moved, and so are due another."""
        rows, at_home = self._table.rows, self._setups.at_home(slots)
        new = (rows["heard_ts"][slots] == 0) | afresh
        rows["heard"][slots[new]], rows["heard_ts"][slots[new]] = tick, now
        again = new | ((rows["at_home"][slots] != at_home) & (rows["no_signal_due"][slots] > 0))
        slots, at_home = slots[again], at_home[again]
        rows["at_home"][slots], rows["vital_heard"][slots] = at_home, tick
        self._begin_wait(slots, np.full(len(slots), tick))

    def excuse(self, slots: Ints, tick: int, now: int) -> None:
        """Set the end of these patients' absences on the timer clock. One that was cut short ends now."""
        rows, remaining = self._table.rows, self._setups.away_until(slots) - now
        concerned = (remaining > 0) | (rows["back"][slots] > tick)
        if not concerned.any():
            return
        rows["back"][slots[concerned]] = tick + np.maximum(remaining[concerned], 0)
        missed = slots[(remaining > 0) & (rows["on"][slots] != 0)]
        rows["left"][missed], rows["left_ts"][missed] = tick, now
        silent = missed[(rows["no_signal_due"][missed] == 0) | self._await_devices(missed)]
        self._begin_wait(silent, rows["heard"][silent])

    def _begin_wait(self, slots: Ints, since: Ints) -> None:
        rows, declared = self._table.rows, self._setups.expected.rows["every"][slots]
        soonest = np.where(declared > 0, declared, np.inf).min(axis=1)
        wait = np.where(soonest < np.inf, 1.5 * soonest, np.where(self._setups.at_home(slots), _AT_HOME, _UNKNOWN))
        is_low = self._await_devices(slots)
        rows["taken_off_due"][slots] = is_low * (since + np.maximum(wait, _TAKEN_OFF_FOR))
        rows["no_signal_due"][slots] = since + np.where(is_low, LATEST, wait)

    def _await_devices(self, slots: Ints) -> Flags:
        """A clinic enrols hundreds at home before their devices reach them. That is as low as a device taken off."""
        rows = self._table.rows
        return self._setups.at_home(slots) & ~(rows["last"][slots].any(axis=1) | rows["pause"][slots].any(axis=1))

    def expect_as_before(self, slot: int, times: Floats, pauses: Floats, tick: int) -> list[str]:
        """Readings were retracted, and these are each vital's last time and usual pause without them.

        Another patient's device must not set the pace. Returns the conditions that held only because it did.
        """
        row, times = self._table.rows[slot], times[_COLUMNS]
        declared, floor = self._setups.expected.rows["every"][slot, _COLUMNS], _AT_HOME if row["at_home"] else _SHORTEST
        row["pause"] = pauses[_COLUMNS]
        waits = [
            wait
            for ts, every, pause in zip(times, declared, row["pause"], strict=True)
            if (every or pause) > 0 and times.max() - ts <= (wait := _wait(every, pause, floor))
        ]
        due = row["heard"] + min(waits, default=max(_UNKNOWN, floor))
        unfounded = np.flatnonzero((row["pause"] == 0) & (declared == 0)).tolist()
        if self.holds(slot, _NO_SIGNAL) and due - max(row["heard_ts"] - times.max(), 0) > tick:
            unfounded.append(_NO_SIGNAL)
        if row["no_signal_due"] or _NO_SIGNAL in unfounded:
            row["no_signal_due"] = max(row["no_signal_due"], due)
        ended = [self.conditions[index].name for index in unfounded if self.holds(slot, index)]
        row["on"] &= ~sum(1 << index for index in unfounded)
        return ended

    def expect_again(self, slot: int, pauses: Floats, ended: Mapping[str, int]) -> list[str]:
        """Undo `expect_as_before`. `ended` has each condition's time. Returns those that nothing has broken since."""
        row = self._table.rows[slot]
        heard = [*row["last"][:_NO_SIGNAL], row["heard_ts"]]
        again = [index for index, ts in enumerate(heard) if ts <= ended.get(self.conditions[index].name, -1)]
        row["pause"], row["on"] = pauses[_COLUMNS], row["on"] | sum(1 << index for index in again)
        return [self.conditions[index].name for index in again]

    def _advance(self, evidence: Arrivals, until: int) -> list[Bare]:
        setup = self._setups.expected.rows, self._setups.at_home(evidence.slots)
        return _advance(self._table.rows[: len(self._states)], _COLUMNS, _FLOORS, *setup, evidence, until)

    def _reason(self, seen: Seen) -> str:
        if seen.condition < _NO_SIGNAL:
            return f"No {VITALS[_COLUMNS[seen.condition]].label.lower()}, though other readings come"
        # For a device that was taken off, the low condition always begins sooner.
        if seen.condition == _TAKEN_OFF and seen.ts - seen.since >= _TAKEN_OFF_FOR:
            return "No readings yet"
        return "No signal" + " from a device that was taken off" * (seen.condition == _TAKEN_OFF)


@compiled
def _advance(
    patients: Records, columns: Ints, floors: Floats, expected: Records, at_home: Flags, evidence: Arrivals, until: int
) -> list[Bare]:
    seen = [NOTHING][:0]
    slots, times, lags, ticks, values, timing, _, _ = evidence
    for row in range(len(slots)):
        slot, ts, lag, tick = slots[row], times[row], max(lags[row], 0), ticks[row]
        patient, floor, alive = patients[slot], _AT_HOME if at_home[row] else _SHORTEST, False
        _run_timers(seen, patient, slot, tick)
        for column in columns:
            alive |= not np.isnan(values[row, column])
        if alive or not patient.heard_ts:
            # While nothing came, no one vital was missing.
            silent_for = max(tick - lag - patient.heard, 0) * (patient.on >> _NO_SIGNAL > 0)
            tolerated = np.inf
            for index, column in enumerate(columns):
                came, declared = not np.isnan(values[row, column]), expected[slot, column].every
                patient.vital_heard[index] += silent_for
                if came or not patient.heard_ts:
                    patient.vital_heard[index], patient.last[index] = tick, ts
                    patient.pause[index] = timing[row, column].pause
                every, wait = declared or patient.pause[index], _wait(declared, patient.pause[index], floor)
                unheard = tick - max(patient.vital_heard[index], patient.back)
                if every > 0 and unheard <= wait:
                    tolerated = min(tolerated, wait)
                missed = every > 0 and unheard > max(wait, 0 if declared else floors[index])
                if (came or every < 0) if patient.on >> index & 1 else missed:
                    _turn(seen, patient, slot, index, tick, patient.last[index] or ts, ts)
            tolerated = max(_UNKNOWN, floor) if tolerated == np.inf else tolerated
            if tick - lag >= patient.heard or not patient.heard_ts:
                patient.heard, patient.heard_ts = tick - lag, ts
            patient.at_home, patient.taken_off_due = at_home[row], 0
            patient.no_signal_due = max(patient.heard + int(tolerated), tick + _SHORTEST)
            for index in range(_NO_SIGNAL, _TAKEN_OFF + 1):
                if alive and lag <= tolerated and patient.on >> index & 1:
                    _turn(seen, patient, slot, index, tick, ts, ts)
        if values[row, _WORN] == 0 and 0 < patient.no_signal_due < patient.heard + _TAKEN_OFF_FOR:
            patient.taken_off_due, patient.no_signal_due = patient.no_signal_due, patient.heard + _TAKEN_OFF_FOR
    for slot in range(len(patients)):
        _run_timers(seen, patients[slot], slot, until)
    return bare(seen)


def overdue_after(every: float) -> float:
    """How long a vital that is due at this declared interval may fail to come."""
    return _wait(float(every), 0.0, _SHORTEST)


@compiled
def _wait(declared: float, pause: float, floor: int) -> float:
    every = declared or pause
    return max(min(3 * every, 1.5 * every + HOUR), _SHORTEST if declared else floor)


@inlined
def _run_timers(seen: list[Seen], patient: Record, slot: int, until: int) -> None:
    if patient.left_ts:
        _leave(seen, patient, slot)
    # The timer clock starts with the site, so an old reading may have been heard before its zero.
    excused = max(patient.back - patient.heard, 0) if patient.back else 0
    reached, since = until - excused, patient.heard_ts + excused
    if 0 < patient.taken_off_due <= reached or 0 < patient.no_signal_due <= reached:
        for index, due in ((_TAKEN_OFF, patient.taken_off_due), (_NO_SIGNAL, patient.no_signal_due)):
            if 0 < due <= reached and not patient.on >> index & 1:
                _turn(seen, patient, slot, index, due + excused, since, since + due - patient.heard)
        patient.taken_off_due *= patient.taken_off_due > reached
        patient.no_signal_due *= patient.no_signal_due > reached


@compiled
def _leave(seen: list[Seen], patient: Record, slot: int) -> None:
    """An absence explains whatever was missed."""
    for index in range(_TAKEN_OFF + 1):
        if patient.on >> index & 1:
            _turn(seen, patient, slot, index, patient.left, patient.left_ts, patient.left_ts)
    patient.left_ts = 0


@compiled
def _turn(seen: list[Seen], patient: Record, slot: int, index: int, tick: int, since: int, ts: int) -> None:
    patient.on ^= 1 << index
    seen.append(Seen(tick, slot, index, patient.on >> index & 1 == 1, since, ts, ts, since, 0, 0.0, 0.0, 0, np.nan))
