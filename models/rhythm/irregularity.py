"""Measures how irregular each patient's beat intervals have lately been, and in what way."""

from typing import NamedTuple

import numpy as np

from pulseward.core.clock import MINUTE, SECOND
from pulseward.core.columns import Flags, Floats, Ints, Record, Records
from pulseward.core.compiling import compiled, inlined
from pulseward.core.rhythm import Beats
from pulseward.core.states import States
from pulseward.models.network import Matrix

SHORTEST_RR, LONGEST_RR = 150, 6000
LONGEST_GAP = 30 * SECOND
"""Without a usable interval for longer, the rhythm is unknown."""
_JITTER = 1500
"""By how much more than its interval a beat may follow the last, and yet be taken for the very next."""

FEWEST_INTERVALS = 12
LAG = 8
"""The network is asked about the beat this many intervals back, so that it sees both sides of a change."""
_BACKDATED = LAG + 3
"""It notices a change a little late even so."""
_REMEMBERED, _TIMES, _RATE_INTERVALS, _SPANS = 32, 16, 8, 5
_MEASURES = 27
_RATES = (1 / 4, 1 / 10, 1 / 30, 1 / 90)
"""The weight of a new interval in each average."""
INPUTS = len(_RATES) * _MEASURES
RECENT, LASTING = slice(None, 3 * _MEASURES), slice(_MEASURES, None)
"""The inputs that are quick enough to date a change, and those that are steady enough to show a sensor's noise."""
_LEVEL, _STEP = _MEASURES, _MEASURES + 2
"""Where the averages over ten beats of the length, and of the size of its steps, are kept."""

_MEMORY = [
    # Rename `compared` whenever the measures change, so that stored averages begin anew and are not misread.
    *[(name, "i8") for name in ("heard", "last", "intervals", "compared", "last_rated", "rated")],
    ("times", "i8", _TIMES),
    ("lengths", "f4", _REMEMBERED),
    ("spans", "f4", _SPANS),
    ("usual", "f4"),
    ("recent", "f4", _RATE_INTERVALS),
    ("averages", "f4", INPUTS),
    ("after_ventricular", "?"),
]


class Irregularity(NamedTuple):
    """Row for row with the beats."""

    inputs: Matrix
    normal: Flags
    """The interval is usable and touches no ventricular beat. Only such rows have inputs."""
    intervals: Ints
    """How many were usable since the last long gap; 0 if this one is not."""
    about: Ints
    """When a change that these inputs are the first to show is likely to have come."""
    rate: Floats


class IntervalMemory:
    def __init__(self, states: States) -> None:
        self._table = states.table("rhythm_intervals", _MEMORY)

    def advance(self, beats: Beats) -> Irregularity:
        count = len(beats.ts)
        seen = Irregularity(
            inputs=np.zeros((count, INPUTS), np.float32),
            normal=np.zeros(count, bool),
            intervals=np.zeros(count, np.int64),
            about=beats.ts.copy(),
            rate=np.full(count, np.nan),
        )
        _describe(self._table.rows, beats.slots, beats.ts, beats.rr, beats.ventricular, seen)
        return seen


@compiled
def _describe(table: Records, slots: Ints, times: Ints, rrs: Floats, ventricular: Flags, out: Irregularity) -> None:
    inputs, normal, intervals, about, rates = out
    for row in range(len(times)):
        memory, ts, rr = table[slots[row]], times[row], rrs[row]
        ectopic, memory.after_ventricular = ventricular[row] or memory.after_ventricular, ventricular[row]
        detached, memory.heard = memory.heard > 0 and ts - memory.heard > rr + _JITTER, ts
        if not SHORTEST_RR <= rr <= LONGEST_RR:
            continue
        rates[row] = _rate(memory, ts, rr)
        # Any rhythm looks irregular from a device that sends only one interval in many.
        if detached:
            continue
        if ts - memory.last > LONGEST_GAP:
            memory.intervals = memory.compared = 0
        memory.times[memory.intervals % _TIMES] = ts
        about[row] = memory.times[max(memory.intervals - _BACKDATED, 0) % _TIMES]
        memory.last, memory.intervals = ts, memory.intervals + 1
        intervals[row] = memory.intervals
        if not ectopic:
            _compare(memory, min(rr, 2500.0))
            normal[row] = memory.compared >= FEWEST_INTERVALS
            for index in range(INPUTS):
                inputs[row, index] = memory.averages[index]


@inlined
def _rate(memory: Record, ts: int, newest: float) -> float:
    """From the middle half of the last intervals: it ignores a missed or false beat, yet is right in bigeminy."""
    if ts - memory.last_rated > LONGEST_GAP:
        memory.rated = 0
    memory.recent[memory.rated % _RATE_INTERVALS] = newest
    memory.last_rated, memory.rated = ts, memory.rated + 1
    count = min(memory.rated, _RATE_INTERVALS)
    total, shortest, short, long, longest = 0.0, np.inf, np.inf, 0.0, 0.0
    for index in range(count):
        rr = np.float64(memory.recent[index])
        total += rr
        shortest, short = min(shortest, rr), min(short, max(shortest, rr))
        longest, long = max(longest, rr), max(long, min(longest, rr))
    if count == _RATE_INTERVALS:
        return MINUTE * (count - 4) / (total - shortest - short - long - longest)
    return MINUTE * (count - 2) / (total - shortest - longest) if count >= 4 else np.nan


@inlined
def _compare(memory: Record, rr: float) -> None:
    """Newest first, `spans` are intervals and `lengths` their logarithms, whose differences are alike at any rate."""
    past, spans, now = memory.lengths, memory.spans, np.float32(np.log(rr / 800))
    if not memory.compared:
        past[:], spans[:], memory.usual = now, rr, rr
        memory.averages[:] = 0
        memory.averages[_LEVEL] = now
    measures = _patterns(memory, now) + _timing(memory, now) + _places(memory, rr)
    memory.compared += 1
    for speed, rate in enumerate(_RATES):
        weight = max(rate, 1 / memory.compared)
        for index, measure in enumerate(measures):
            at = speed * _MEASURES + index
            memory.averages[at] += weight * (measure - memory.averages[at])
    _push(past, now)
    _push(spans, rr)
    # In bounded steps, so that it follows the median rather than the mean.
    furthest = 0.1 * memory.usual
    memory.usual += max(0.15, 1 / memory.compared) * min(max(rr - memory.usual, -furthest), furthest)


@inlined
def _patterns(memory: Record, now: np.float32) -> tuple[float, ...]:
    """Whether the heart repeats itself."""
    past = memory.lengths
    known = max(min(memory.compared, _REMEMBERED) - 1, 1)
    nearest, alike, alike_pairs, previous = np.float32(1), 0, 0, past[0]
    for index in range(known):
        apart = abs(now - past[index])
        pair_apart = max(apart, abs(previous - past[index + 1]))
        nearest = min(nearest, pair_apart)
        alike += apart < np.float32(0.025)
        alike_pairs += pair_apart < np.float32(0.05)
    step, step_before, stray = now - past[0], past[0] - past[1], now - memory.averages[_LEVEL]
    return (
        np.float64(now),
        _size(step, 0.02),
        _size(step, 0.15),
        # Bigeminy and its kin come back after two, three or four beats.
        _size(now - past[1], 0.05),
        _size(min(abs(now - past[2]), abs(now - past[3])), 0.04),
        # Breathing sways the rate smoothly.
        _size(step - step_before, 0.08),
        _agreement(step, step_before),
        # An early beat and its pause add up to two usual intervals.
        _size(min(abs(step), abs((now + past[0]) / 2 - past[1]), abs(now - past[2])), 0.03),
        _size(min(abs(step), abs(step_before), abs(past[1] - past[2])), 0.03),
        _size(np.float64(nearest), 0.04),
        alike / known,
        alike_pairs / known,
        _size(stray, 0.1),
        _size(stray, 0.2) ** 2 * np.sign(stray),
    )


@inlined
def _timing(memory: Record, now: np.float32) -> tuple[float, ...]:
    """A pulse that is timed late shortens the next interval by as much. So jitter cancels in sums, and AF does not."""
    past, level = memory.lengths, memory.averages[_LEVEL]
    smooth = (now + 2 * past[0] + past[1] - past[2] - 2 * past[3] - past[4]) / 4
    rough = (now - 3 * past[0] + 3 * past[1] - past[2]) / 4
    usual_step = 0.01 + 0.15 * memory.averages[_STEP] / (1.001 - memory.averages[_STEP])
    step, earlier_step = now - past[0], past[1] - past[2]
    return (
        _agreement(now - level, past[0] - level),
        _agreement(now - level, past[1] - level),
        _size(smooth, 0.1),
        _size(rough, 0.1),
        _size(smooth, abs(rough) + 0.003),
        step * earlier_step / np.sqrt((step**2 + usual_step**2) * (earlier_step**2 + usual_step**2)),
    )


@inlined
def _places(memory: Record, rr: float) -> tuple[float, ...]:
    """Missed, false and mistimed beats leave the others where they were due."""
    spans, usual = memory.spans, memory.usual
    two, two_before = rr + spans[0], spans[1] + spans[2]
    three, three_before = two + spans[1], spans[2] + spans[3] + spans[4]
    off_beat = min(abs(rr - usual), abs(two - usual), abs(rr - 2 * usual), abs(two - 2 * usual))
    return (
        _size((two - two_before) / (two + two_before), 0.04),
        _size((three - three_before) / (three + three_before), 0.03),
        _size((rr - usual) / usual, 0.06),
        _size(off_beat / usual, 0.06),
        # Jitter is a matter of milliseconds, whatever the rate.
        _size(rr - spans[0], 150.0) ** 2,
        # Few hearts make such leaps, or beat so soon again.
        _size(max(abs(np.log(rr / spans[0])) - 0.5, 0.0), 0.1),
        _size(max(350 - rr, 0.0), 30.0),
    )


@inlined
def _push(latest: Matrix, newest: float | np.float32) -> None:
    for index in range(len(latest) - 1, 0, -1):
        latest[index] = latest[index - 1]
    latest[0] = newest


@inlined
def _agreement(one: float, other: float) -> float:
    """From -0.5 if they are opposite to 0.5 if they are equal."""
    return one * other / (one * one + other * other + 0.001)


@inlined
def _size(difference: float, half: float) -> float:
    """From 0 to 1, so that one wild interval cannot carry an average."""
    return abs(difference) / (abs(difference) + half)
