"""Simulates what an optical sensor on the wrist makes of a heart's beats."""

from typing import NamedTuple

import numpy as np

from pulseward.core.clock import SECOND
from pulseward.core.columns import Flags, Floats, Ints

_SHORTEST_MOTION, _LONGEST_MOTION = 5 * SECOND, 30 * SECOND


class WatchNoise(NamedTuple):
    jitter: float
    """The standard deviation of each pulse's time, in ms."""
    missed: float = 0
    """The share of beats that give no pulse."""
    false: float = 0
    """The share of intervals that a false pulse splits."""
    motion: float = 0
    """About the share of time in which the arm moves, and the pulses hardly follow the heart."""


_IN_MOTION = WatchNoise(jitter=100, missed=0.25, false=0.25)


def as_a_watch_reads(rr: Floats, noise: WatchNoise, random: np.random.Generator) -> tuple[Floats, Ints]:
    """The intervals between pulses, and for each the row of the true interval that it stands for.

    >>> as_a_watch_reads(np.full(3, 800.0), WatchNoise(jitter=0), np.random.default_rng(0))
    (array([800., 800., 800.]), array([0, 1, 2]))
    """
    beats = rr.cumsum()
    now = WatchNoise(*np.where(_moving(beats, noise.motion, random)[:, None], _IN_MOTION, noise).T)
    seen, split = random.random(len(rr)) >= now.missed, random.random(len(rr)) < now.false
    true, false = beats + random.normal(0, now.jitter), beats - random.uniform(0.2, 0.8, len(rr)) * rr
    pulses = np.concatenate([true[seen], false[split]])
    rows, order = np.concatenate([np.flatnonzero(seen), np.flatnonzero(split)]), pulses.argsort()
    return np.diff(pulses[order], prepend=0), rows[order]


def _moving(beats: Floats, share: float, random: np.random.Generator) -> Flags:
    bursts = random.poisson(share * beats[-1] / ((_SHORTEST_MOTION + _LONGEST_MOTION) / 2))
    starts = np.sort(random.uniform(0, beats[-1], bursts))
    ends = np.sort(starts + random.uniform(_SHORTEST_MOTION, _LONGEST_MOTION, bursts))
    return np.searchsorted(starts, beats) > np.searchsorted(ends, beats)
