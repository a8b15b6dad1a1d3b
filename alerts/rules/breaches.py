"""A limit has been breached for long enough, the breach has gone further, or the patient has recovered."""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from pulseward.alerts.evidence import ECG_DEVICE, OUT_OF_DATE, Evidence
from pulseward.alerts.limits import BREACHABLE
from pulseward.alerts.rules.rule import NOTHING, Bare, Rule, Seen, bare
from pulseward.alerts.setups import Setups
from pulseward.core.clock import HOUR, MINUTE, SECOND
from pulseward.core.columns import Record, Records
from pulseward.core.compiling import compiled
from pulseward.core.states import States

_BRIDGE = 6 * SECOND
"""Breaching values this close are one breach: between them lies a dip, or a second device that is not named."""
_OVERDUE_FROM, _OVERDUE_BY = 2 * MINUTE, HOUR
"""Until a named device that showed a breach is overdue, what another device says does not count against it."""
_FIRST_READING = 10 * SECOND
"""With no spacing to go by, a value that nothing follows for this long is taken for a rare measurement."""
_TO_SPARE = 3 * SECOND
"""A breach counts at least this long before its delay is up."""
_BREACHING, _IN_MARGIN, _RECOVERED = range(3)

_BREACH = [
    # `wait` is how long the last breaching value must stand for the breach to count, and `due` that as a tick.
    *[(name, "i8") for name in ("since", "joins_from", "lag", "wait", "due", "context")],
    # `held` is the share of its delay that it has lasted, and `away` the time since its last value.
    *[(name, "f8") for name in ("held", "away", "calm", "needed", "overdue", "value", "bound")],
    # Where the value has lately stayed; and which way it has left that, and for how long.
    *[(name, "f8") for name in ("level", "moving", "moving_for")],
    ("device", "u4"),
    # Where the last value lay, and the best since the last breaching one.
    *[(name, "u1") for name in ("side", "dip")],
]


class Sample(NamedTuple):
    """One value as one limit sees it: multiplied by the limit's sign, so that a breach is always "greater than"."""

    slot: int
    limit: int
    ts: int
    lag: int
    tick: int
    value: float
    bound: float
    side: int
    device: int
    context: int
    """For the reason: NEWS2's points times two, plus one in exercise."""


class Breaches(Rule[Evidence]):
    name = "limits"
    conditions = tuple(limit.condition for limit in BREACHABLE)
    # A bit for each limit with a breach in progress, so that most readings need look no further, or with an excuse.
    fields = (("due", "i8"), ("busy", "i8"), ("excused", "i8"))

    def __init__(self, states: States, setups: Setups) -> None:
        super().__init__(states, setups)
        self._breaches = states.table("limit_breaches", _BREACH, [limit.name for limit in BREACHABLE])

    def adopt(self, slot: int, index: int, other: Self, theirs: int) -> None:
        super().adopt(slot, index, other, theirs)
        self._breaches.rows[slot, index] = other._breaches.rows[theirs, index]
        self._breaches.rows["due"][slot, index] = 0  # Its timer clock is not ours.
        self._table.rows["busy"][slot] |= 1 << index

    def restart(self, slot: int) -> None:
        super().restart(slot)
        self._breaches.rows[slot] = 0

    def _advance(self, evidence: Evidence, until: int) -> list[Bare]:
        patients = self._table.rows[: len(self._states)]
        return _advance(self._setups.limits, patients, self._breaches.rows, evidence, until)

    def _reason(self, seen: Seen) -> str:
        return _worded(seen.condition, seen.value, seen.bound, seen.context)

    def _step(self, index: int) -> float:
        return BREACHABLE[index].step


@lru_cache(maxsize=10_000)
def _worded(index: int, value: float, bound: float, context: int) -> str:
    """The same few reasons come again and again, and alerts can share them."""
    points, exercising = divmod(context, 2)
    return BREACHABLE[index].reason(abs(round(value, 2)), abs(round(bound, 3)), bool(exercising), points)


@compiled
def _advance(limits: Records, patients: Records, breaches: Records, evidence: Evidence, until: int) -> list[Bare]:
    seen = [NOTHING][:0]
    slots, times, lags, ticks, values, timing, devices, news2, _, _, _, _, exercising, sets = evidence[:14]
    vitals = values.shape[1]
    for row in range(len(slots)):
        slot = slots[row]
        patient = patients[slot]
        if 0 < patient.due <= ticks[row]:
            _run_timers(seen, patient, breaches, slot, ticks[row])
        patient.excused *= exercising[row]
        for index in range(breaches.shape[1]):
            limit, bit = limits[sets[row], index], 1 << index
            if exercising[row] and not patient.on & limit.of_signal:
                patient.excused |= bit
            bound, is_score = limit.in_exercise if patient.excused & bit else limit.at_rest, limit.signal >= vitals
            value = limit.sign * (news2[row, limit.signal - vitals] if is_score else values[row, limit.signal])
            if value > bound or ((patient.busy | patient.on) & bit and not np.isnan(value)):
                # NEWS2 falls when one of its values expires, and that is no recovery.
                settled = news2[row, limit.signal - vitals + 2] if is_score else value
                breach = breaches[slot, index]
                # Someone who lifts a limit has accepted the values below it.
                margin = limit.margin * (not patient.on & bit or bound <= breach.bound)
                side = _BREACHING if value > bound else _RECOVERED if settled <= bound - margin else _IN_MARGIN
                source = (0, 2 * int(news2[row, -1])) if is_score else (devices[row], 0)
                about = slot, index, times[row], lags[row], ticks[row], value, bound, side
                sample = Sample(*about, source[0], source[1] + (bound != limit.at_rest))
                _take(seen, limit, patient, breach, sample, timing[row, min(limit.signal, vitals)])
                patient.busy = patient.busy | bit if breach.since else patient.busy & ~bit
                if breach.due and not 0 < patient.due <= breach.due:
                    patient.due = breach.due
    for slot in range(len(patients)):
        if 0 < patients[slot].due <= until:
            _run_timers(seen, patients[slot], breaches, slot, until)
    return bare(seen)


@compiled
def _take(seen: list[Seen], limit: Record, patient: Record, breach: Record, sample: Sample, timing: Record) -> None:
    slot, index, last = sample.slot, sample.limit, patient.last[sample.limit]
    breach.away += timing.elapsed
    if 0 < breach.wait <= breach.away:
        _begin(seen, patient, breach, slot, index, sample.tick, last + breach.wait, np.nan)
    on = patient.on >> index & 1
    if sample.side != _BREACHING and breach.since and sample.device != breach.device and breach.away <= breach.overdue:
        # The spacing is that of all devices together, and says nothing of when the one in breach is next due.
        if not (on or breach.wait or breach.dip):
            breach.wait = int((1 - breach.held) * breach.needed)
            breach.due = sample.tick + breach.wait - int(breach.away)
        return
    breach.calm = breach.calm + timing.elapsed if sample.side == breach.side == _RECOVERED else 0
    breach.side, breach.dip, breach.wait, breach.due = sample.side, max(breach.dip, sample.side), 0, 0
    if not on and breach.dip and breach.away > (_BRIDGE if breach.dip == _RECOVERED else breach.needed):
        breach.since = 0
    # A cuff's or a person's reading stands by itself, unless it comes as fast as an arterial line's.
    spacing = np.inf if limit.spot and not 0 < timing.spacing < 5 * SECOND else timing.spacing
    if sample.side == _BREACHING:
        _go_on(seen, limit, patient, breach, sample, spacing, timing)
    elif on and sample.side == _RECOVERED and max(breach.calm, spacing) >= limit.recovery:
        _end(seen, patient, breach, slot, index, sample.tick, sample.ts)


@compiled
def _go_on(
    seen: list[Seen], limit: Record, patient: Record, breach: Record, sample: Sample, spacing: float, timing: Record
) -> None:
    """A breaching value. If the one before it was too, the breach has lasted through whatever pause lay between."""
    slot, index, value, on = sample.slot, sample.limit, sample.value, patient.on >> sample.limit & 1
    delay = limit.ecg_delay if sample.device == ECG_DEVICE else limit.delay
    needed = limit.long_delay if value <= limit.long_up_to else delay
    lasted = breach.away if breach.since and (not breach.dip or breach.away <= _BRIDGE) else 0.0
    breach.overdue = min(max(3 * breach.away, _OVERDUE_FROM), _OVERDUE_BY) if breach.since else _OVERDUE_BY
    if not breach.since:
        breach.since, breach.joins_from = sample.ts, sample.ts - int(timing.reach) - SECOND
        breach.held, breach.moving, breach.value, breach.level = 0, 0, value, sample.bound
    breach.held += lasted / max(needed, breach.needed) if lasted else 0
    previous, patient.last[index] = breach.value, sample.ts
    breach.away, breach.dip, breach.needed, breach.value, breach.bound = 0, _BREACHING, needed, value, sample.bound
    breach.device, breach.lag, breach.context = sample.device, sample.lag, sample.context
    if on:
        moving, before = np.sign(value - breach.level) * (abs(value - breach.level) >= limit.step / 3), breach.level
        breach.moving_for, breach.moving = (breach.moving_for + lasted) * (moving == breach.moving), moving
        if moving and (breach.moving_for >= limit.delay or not 0 < spacing < limit.delay):
            # The nearer of two values, in case one is an artefact.
            breach.level = moving * min(moving * value, moving * previous) if breach.moving_for else value
            breach.moving = 0
            if moving > 0:
                _begin(seen, patient, breach, slot, index, sample.tick, sample.ts, before)
        return
    breach.level, wait = max(breach.level, value), round((1 - breach.held) * needed)
    if wait <= 0 or spacing >= needed:
        _begin(seen, patient, breach, slot, index, sample.tick, sample.ts, np.nan)
    elif not spacing or timing.pause > wait + _TO_SPARE:
        # The next value may not come within the delay, so this one must speak for it.
        breach.wait = wait if timing.pause else min(wait, _FIRST_READING)
        breach.due = sample.tick + breach.wait


@compiled
def _run_timers(seen: list[Seen], patient: Record, breaches: Records, slot: int, until: int) -> None:
    """Each acts as of its own deadline, so it does not matter how often they are looked at."""
    patient.due = 0
    for index in range(breaches.shape[1]):
        breach, last = breaches[slot, index], patient.last[index]
        due = breach.due
        if 0 < due <= until:
            lone_and_old = breach.since == last and breach.lag > OUT_OF_DATE
            _begin(seen, patient, breach, slot, index, due, last if lone_and_old else last + breach.wait, np.nan)
            if lone_and_old:
                _end(seen, patient, breach, slot, index, due, last)
        elif due and not 0 < patient.due <= due:
            patient.due = due


@compiled
def _begin(
    seen: list[Seen], patient: Record, breach: Record, slot: int, index: int, tick: int, ts: int, before: float
) -> None:
    patient.on, breach.wait, breach.due = patient.on | 1 << index, 0, 0
    times = breach.since, ts, patient.last[index], breach.joins_from, breach.lag
    seen.append(Seen(tick, slot, index, True, *times, breach.level, breach.bound, breach.context, before))


@compiled
def _end(seen: list[Seen], patient: Record, breach: Record, slot: int, index: int, tick: int, ts: int) -> None:
    seen.append(Seen(tick, slot, index, False, breach.since, ts, patient.last[index], 0, 0, 0.0, 0.0, 0, np.nan))
    patient.on, breach.since = patient.on & ~(1 << index), 0
