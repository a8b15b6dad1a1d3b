"""Finds atrial fibrillation in the intervals between beats, as they arrive.

Sinus rhythm repeats itself, even when breathing sways it or early beats interrupt it; fibrillation does not. So each
interval is compared with those before it, a network reads running averages of the comparisons as evidence, and the
rhythm changes when enough evidence against it has added up (Page's cumulative sum), as of when that sum began to rise.
A watch makes any rhythm look irregular, so a second network, with a longer memory, limits the evidence to what noise
cannot explain.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from pulseward.core.clock import MINUTE
from pulseward.core.columns import Flags, Floats, Ints, Record, Records, joined, rows_of
from pulseward.core.compiling import compiled, inlined
from pulseward.core.rhythm import Beats, Rhythm
from pulseward.core.states import States
from pulseward.models.network import Matrix, Network
from pulseward.models.rhythm.irregularity import (
    FEWEST_INTERVALS,
    LASTING,
    LONGEST_GAP,
    LONGEST_RR,
    RECENT,
    IntervalMemory,
    Irregularity,
)

SURE_AFTER = 2 * MINUTE
"""Of AF, each moment counting by its probability. A third of the time allowed, so that doubtful AF makes it too."""

_STRONGEST = 6.0
"""Neighbouring beats share most of their evidence, so none may settle the matter alone."""
_ECTOPIC_EVIDENCE = -0.2
"""Ventricular beats hide the atria's rhythm, and AF must not outlast all evidence for it."""
_BEATS_AT_ONCE = 8192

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


class Thresholds(NamedTuple):
    to_begin: float
    """Added to the log-odds of AF, outside AF."""
    to_last: float
    """Added to them in AF, which seldom ends without the beats turning plainly regular."""
    enough: float
    """The sum of evidence at which the rhythm changes."""
    beyond_noise: float
    """Added to the log-odds of AF against a noisy sensor. Most sensors are not noisy."""


class Odds(NamedTuple):
    """The log-odds of AF, row for row with the beats."""

    against_rhythms: Matrix
    against_noise: Matrix


class Networks(NamedTuple):
    rhythm: Network
    """Tells AF from the heart's other rhythms."""
    noise: Network
    """Tells AF, from any sensor, from other rhythms as a noisy one reads them."""

    def odds(self, inputs: Matrix) -> Odds:
        return Odds(self.rhythm(inputs[:, RECENT])[:, 0], self.noise(inputs[:, LASTING])[:, 0])


@dataclass(frozen=True)
class IntervalModel:
    networks: Networks
    thresholds: Thresholds

    def parameters(self) -> dict[str, Any]:
        networks = {name: network.parameters() for name, network in self.networks._asdict().items()}
        return {"networks": networks, "thresholds": self.thresholds._asdict()}

    @classmethod
    def from_parameters(cls, saved: dict[str, Any]) -> Self:
        networks = {name: Network.from_parameters(layers) for name, layers in saved["networks"].items()}
        return cls(Networks(**networks), Thresholds(**saved["thresholds"]))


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
            odds = self._model.networks.odds(seen.inputs)
            found.append(self._episodes.advance(part, seen, odds, self._model.thresholds))
        return joined(found)


class Episodes:
    def __init__(self, states: States) -> None:
        self._table = states.table("rhythm_fibrillation", _EPISODE)

    def advance(self, beats: Beats, seen: Irregularity, odds: Odds, thresholds: Thresholds) -> Fibrillation:
        count = len(beats.ts)
        found = Fibrillation(np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, bool), seen.rate)
        lesser = np.minimum(odds.against_rhythms, odds.against_noise + thresholds.beyond_noise)
        _decide(self._table.rows, beats.slots, beats.ts, seen, lesser, thresholds, found)
        return found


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
    # Half will do where there is no rhythm to overturn, or AF between gaps would be over before it was found.
    if episode.doubt >= (enough / 2 if episode.rhythm == Rhythm.UNREADABLE.value else enough):
        _begin(episode, Rhythm.SINUS.value if in_af else Rhythm.AF.value, episode.turn)
    elif not episode.doubt and episode.rhythm == Rhythm.UNREADABLE.value:
        _begin(episode, Rhythm.SINUS.value, episode.turn)
    if not episode.doubt:
        episode.turn = about


@inlined
def _begin(episode: Record, rhythm: int, since: int) -> None:
    episode.rhythm, episode.since, episode.doubt, episode.confirmed = rhythm, max(since, episode.since), 0.0, False
