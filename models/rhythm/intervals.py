"""Finds atrial fibrillation in the intervals between beats, as they arrive.

Sinus rhythm repeats itself, even when breathing sways it or early beats interrupt it; fibrillation does not. So each
interval is compared with those before it, a network reads running averages of the comparisons as evidence, and the
rhythm changes when enough evidence against it has added up (Page's cumulative sum), as of when that sum began to rise.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from pulseward.core.clock import MINUTE, SECOND
from pulseward.core.columns import Flags, Floats, Ints, Record, Records, joined, rows_of
from pulseward.core.compiling import compiled, inlined
from pulseward.core.rhythm import Beats, Rhythm
from pulseward.core.states import States
from pulseward.models.network import Matrix, Network

SHORTEST_RR, LONGEST_RR = 150, 6000
LONGEST_GAP = 30 * SECOND
"""Without a usable interval for longer, the rhythm is unknown."""
_JITTER = 1500
"""By how much more than its interval a beat may follow the last, and yet be taken for the very next."""
SURE_AFTER = 2 * MINUTE
"""Of AF, each moment counting by its probability. A third of the time allowed, so that doubtful AF makes it too."""

FEWEST_INTERVALS = 12
LAG = 8
"""The network is asked about the beat this many intervals back, so that it sees both sides of a change."""
_BACKDATED = LAG + 3
"""It notices a change a little late even so."""
_REMEMBERED, _TIMES, _RATE_INTERVALS = 32, 16, 8
_MEASURES = 14
_RATES = (1 / 4, 1 / 10, 1 / 30)
"""The weight of a new interval in each average."""
INPUTS = len(_RATES) * _MEASURES

_STRONGEST = 6.0
"""Neighbouring beats share most of their evidence, so none may settle the matter alone."""
_ECTOPIC_EVIDENCE = -0.2
"""Ventricular beats hide the atria's rhythm, and AF must not outlast all evidence for it."""
_BEATS_AT_ONCE = 8192

_MEMORY = [
    *[(name, "i8") for name in ("heard", "last", "intervals", "normals", "last_rated", "rated")],
    ("times", "i8", _TIMES),
    ("lengths", "f4", _REMEMBERED),
    ("recent", "f4", _RATE_INTERVALS),
    ("averages", "f4", INPUTS),
    ("after_ventricular", "?"),
]
_EPISODE = [
    *[(name, "i8") for name in ("rhythm", "since", "turn", "last")],
    *[(name, "f8") for name in ("doubt", "sureness")],
    ("confirmed", "?"),
]


class Fibrillation(NamedTuple):
    """Row for row with the beats."""

    rhythm: Ints
    """`AF`, `SINUS`, or `UNREADABLE` while too little is known: at the start, and after a long gap."""
    since: Ints
    """When that rhythm began, as best it can be dated. It never goes back."""
    confirmed: Flags
    """This episode of AF is sure enough to alert a physician."""
    rate: Floats
    """Beats a minute over the last few; NaN if unknown."""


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


class Thresholds(NamedTuple):
    to_begin: float
    """Added to the log-odds of AF, outside AF."""
    to_last: float
    """Added to them in AF, which seldom ends without the beats turning plainly regular."""
    enough: float
    """The sum of evidence at which the rhythm changes."""


@dataclass(frozen=True)
class IntervalModel:
    network: Network
    """Gives the log-odds of AF."""
    thresholds: Thresholds

    def parameters(self) -> dict[str, Any]:
        return {"network": self.network.parameters(), "thresholds": self.thresholds._asdict()}

    @classmethod
    def from_parameters(cls, saved: dict[str, Any]) -> Self:
        return cls(Network.from_parameters(saved["network"]), Thresholds(**saved["thresholds"]))


@cache
def shipped_model() -> IntervalModel:
    saved = files("pulseward.models").joinpath("shipped/intervals.json").read_bytes()
    return IntervalModel.from_parameters(msgspec.json.decode(saved))


class IntervalAnalysis:
    """
    >>> ts = 800 * np.arange(1, 61)
    >>> beats = Beats(np.zeros(60, np.int64), ts, np.full(60, 800.0), np.zeros(60, bool), ts)
    >>> found = IntervalAnalysis(States()).advance(beats)
    >>> Rhythm(found.rhythm[-1]).word, float(found.rate[-1])
    ('sinus', 75.0)
    """

    def __init__(self, states: States, model: IntervalModel | None = None) -> None:
        self._memory, self._episodes, self._model = IntervalMemory(states), Episodes(states), model or shipped_model()

    def advance(self, beats: Beats) -> Fibrillation:
        # Any other layout would have the loops compiled again.
        beats, found = Beats._make(map(np.ascontiguousarray, beats)), []
        # In parts whose inputs stay in the processor's cache.
        for start in range(0, max(len(beats.ts), 1), _BEATS_AT_ONCE):
            part = rows_of(beats, slice(start, start + _BEATS_AT_ONCE))
            seen = self._memory.advance(part)
            odds = self._model.network(seen.inputs)[:, 0]
            found.append(self._episodes.advance(part, seen, odds, self._model.thresholds))
        return joined(found)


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


class Episodes:
    def __init__(self, states: States) -> None:
        self._table = states.table("rhythm_fibrillation", _EPISODE)

    def advance(self, beats: Beats, seen: Irregularity, odds: Matrix, thresholds: Thresholds) -> Fibrillation:
        count = len(beats.ts)
        found = Fibrillation(np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, bool), seen.rate)
        _decide(self._table.rows, beats.slots, beats.ts, seen, odds, thresholds, found)
        return found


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
            memory.intervals = memory.normals = 0
        memory.times[memory.intervals % _TIMES] = ts
        about[row] = memory.times[max(memory.intervals - _BACKDATED, 0) % _TIMES]
        memory.last, memory.intervals = ts, memory.intervals + 1
        intervals[row] = memory.intervals
        if not ectopic:
            _compare(memory, np.log(min(rr, 2500) / 800))
            normal[row] = memory.normals >= FEWEST_INTERVALS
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
def _compare(memory: Record, length: float) -> None:
    """Lengths are logarithms, newest first, so that their differences do not depend on the rate."""
    past, now = memory.lengths, np.float32(length)
    if not memory.normals:
        past[:], memory.averages[_MEASURES] = now, now
    known = max(min(memory.normals, _REMEMBERED) - 1, 1)
    nearest, alike, alike_pairs, previous = np.float32(1), 0, 0, past[0]
    for index in range(known):
        apart = abs(now - past[index])
        pair_apart = max(apart, abs(previous - past[index + 1]))
        nearest = min(nearest, pair_apart)
        alike += apart < np.float32(0.025)
        alike_pairs += pair_apart < np.float32(0.05)
    step, step_before, stray = now - past[0], past[0] - past[1], now - memory.averages[_MEASURES]
    measures = (
        np.float64(now),
        _size(step, 0.02),
        _size(step, 0.15),
        # Bigeminy and its kin come back after two, three or four beats.
        _size(now - past[1], 0.05),
        _size(min(abs(now - past[2]), abs(now - past[3])), 0.04),
        # Breathing sways the rate smoothly.
        _size(step - step_before, 0.08),
        step * step_before / (step * step + step_before * step_before + 0.001),
        # An early beat and its pause add up to two usual intervals.
        _size(min(abs(step), abs((now + past[0]) / 2 - past[1]), abs(now - past[2])), 0.03),
        _size(min(abs(step), abs(step_before), abs(past[1] - past[2])), 0.03),
        _size(np.float64(nearest), 0.04),
        alike / known,
        alike_pairs / known,
        _size(stray, 0.1),
        _size(stray, 0.2) ** 2 * np.sign(stray),
    )
    memory.normals += 1
    for speed, rate in enumerate(_RATES):
        weight = max(rate, 1 / memory.normals)
        for index, measure in enumerate(measures):
            at = speed * _MEASURES + index
            memory.averages[at] += weight * (measure - memory.averages[at])
    for index in range(_REMEMBERED - 1, 0, -1):
        past[index] = past[index - 1]
    past[0] = now


@inlined
def _size(difference: float, half: float) -> float:
    """From 0 to 1, so that one wild interval cannot carry an average."""
    return abs(difference) / (abs(difference) + half)


@compiled
def _decide(
    table: Records,
    slots: Ints,
    times: Ints,
    seen: Irregularity,
    odds: Matrix,
    thresholds: Thresholds,
    out: Fibrillation,
) -> None:
    _, normal, intervals, about, _ = seen
    rhythms, sinces, confirmed, _ = out
    for row in range(len(times)):
        episode, ts = table[slots[row]], times[row]
        if not episode.since:
            episode.since = episode.last = ts
        if ts - episode.last > LONGEST_GAP and episode.rhythm != Rhythm.UNREADABLE.value:
            _begin(episode, Rhythm.UNREADABLE.value, episode.last)
        if intervals[row] == 1:
            episode.turn, episode.doubt = ts, 0.0
        if intervals[row] >= FEWEST_INTERVALS:
            leaning = thresholds.to_last if episode.rhythm == Rhythm.AF.value else thresholds.to_begin
            evidence = min(max(odds[row] + leaning, -_STRONGEST), _STRONGEST) if normal[row] else _ECTOPIC_EVIDENCE
            _weigh(episode, evidence, thresholds.enough, ts, about[row])
        if intervals[row]:
            if episode.rhythm != Rhythm.AF.value:
                # It fades rather than ends, so that AF broken by noise or by a few regular beats is still confirmed.
                episode.sureness = max(episode.sureness - (ts - episode.last) / 2, 0.0)
            episode.last = ts
        rhythms[row], sinces[row], confirmed[row] = episode.rhythm, episode.since, episode.confirmed


@inlined
def _weigh(episode: Record, evidence: float, enough: float, ts: int, about: int) -> None:
    """`doubt` is the evidence against the present rhythm, summed since `turn`."""
    in_af = episode.rhythm == Rhythm.AF.value
    episode.doubt = max(episode.doubt + (-evidence if in_af else evidence), 0.0)
    if in_af:
        probability = 1 / (1 + np.exp(-evidence))
        episode.sureness = min(episode.sureness + probability * min(ts - episode.last, LONGEST_RR), SURE_AFTER)
        episode.confirmed = episode.confirmed or episode.sureness >= SURE_AFTER
    if episode.doubt >= enough:
        _begin(episode, Rhythm.SINUS.value if in_af else Rhythm.AF.value, episode.turn)
    elif not episode.doubt and episode.rhythm == Rhythm.UNREADABLE.value:
        _begin(episode, Rhythm.SINUS.value, episode.turn)
    if not episode.doubt:
        episode.turn = about


@inlined
def _begin(episode: Record, rhythm: int, since: int) -> None:
    episode.rhythm, episode.since, episode.doubt, episode.confirmed = rhythm, max(since, episode.since), 0.0, False
