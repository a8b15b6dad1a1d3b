"""Proposes the peaks of a trace that may be beats, and describes each to the network that decides."""

import numpy as np

from pulseward.core.columns import Record
from pulseward.core.compiling import compiled
from pulseward.models.rhythm.families import BEFORE, QRS_START, QRS_STOP, nearest
from pulseward.models.rhythm.measures import Signal, compare, contrast, mean, peak, roughness, unlikeness
from pulseward.models.rhythm.recent_beats import CERTAINTY, INTERVAL
from pulseward.models.rhythm.trace import HZ, TINY, first_tick

REFRACTORY = 0.18 * HZ
_OUTLINE = np.array([-30, -26, -22, -18, -15, -12, -10, -8, *range(-6, 7), 8, 10, 12, 15, 18, 22, 26, 31, 36, 42])
_BINS = 10
_MEASURES = 22
INPUTS = _MEASURES + _BINS + len(_OUTLINE)


@compiled
def middle_of(steepness: Signal, at: int) -> float:
    """A centre of mass, since the peak of a notched complex hops from one notch to the other."""
    moment = mass = 0.0
    for offset in range(-10, 11):
        weight = max(steepness[at + offset] / steepness[at] - 0.5, 0.0)
        moment, mass = moment + offset * weight, mass + weight
    return float(at + moment / mass)


@compiled
def _survey(steepness: Signal, start: int, stop: int) -> tuple[float, float]:
    """Its highest and its mean. It is so smooth that every third tick will do."""
    highest = total = 0.0
    for at in range(start, stop, 3):
        highest, total = max(highest, steepness[at]), total + steepness[at]
    return highest, 3 * total / (stop - start)


@compiled
def describe_peak(heart: Record, at: int, shape: Signal, inputs: Signal) -> float:
    """Returns a rule of thumb's odds that it is a beat, which the network corrects."""
    steepness, recent, families = heart.trace.steepness, heart.recent, heart.families
    height, tick = np.float64(steepness[at]), first_tick(heart.trace) + at
    highest_before, typical_before = _survey(steepness, at - 2 * HZ, at - 48)
    highest_near, typical_near = _survey(steepness, at - 48, at + 51)
    highest = max(highest_before, highest_near)
    usual = recent.usual_steepness if recent.learned else highest
    interval = recent.usual_interval if recent.usual_interval else 0.8
    waited = min((tick - recent.ticks[0]) / HZ, 2.5) if recent.count else interval
    family, likeness, familiar = nearest(families, shape, 0)
    repeat, size, _ = compare(shape, recent.shape, QRS_START, QRS_STOP)
    measures = (
        contrast(height, usual),
        contrast(height, families.steepness[families.normal] if recent.learned else highest),
        contrast(height, recent.steepness if recent.learned else highest),
        contrast(height, highest),
        contrast(height, typical_before + 0.02 * height),
        contrast(height, typical_near),
        contrast(height, recent.stir + 0.05 * height),
        contrast(height, size),
        contrast(height, roughness(shape, QRS_START, QRS_STOP)),
        contrast(height, roughness(shape, 0, QRS_START) + roughness(shape, QRS_STOP, len(shape)) + 0.02 * height),
        contrast(waited, 0.8),
        contrast(waited, interval),
        min(abs(waited / interval - 1), 0.5),
        min(waited, 0.45),
        contrast(recent.traits[0, INTERVAL], interval) if recent.count and recent.traits[0, INTERVAL] else 0.0,
        recent.irregularity,
        recent.traits[0, CERTAINTY] if recent.count else 1.0,
        unlikeness(likeness),
        unlikeness(familiar),
        unlikeness(repeat),
        np.log1p(families.members[family]) * likeness,
        1 / (1 + recent.learned / 4),
    )
    for each, measure in enumerate(measures):
        inputs[each] = measure
    for each in range(_BINS):
        near = peak(steepness, at - 50 + 10 * each, at - 40 + 10 * each)
        inputs[_MEASURES + each] = near / (near + height)
    # Turned so that the largest deflection is upward, which makes the lead's polarity of no account.
    centre, largest = mean(shape, QRS_START, QRS_STOP), TINY
    for value in shape[QRS_START:QRS_STOP]:
        if abs(value - centre) > abs(largest):
            largest = value - centre
    for each in range(len(_OUTLINE)):
        inputs[_MEASURES + _BINS + each] = min(max((shape[BEFORE + _OUTLINE[each]] - centre) / largest, -2.0), 2.0)
    if recent.count > 3 and height < 0.12 * usual and familiar < 0.9:
        return -np.inf
    return 3 * contrast(height, 0.2 * (highest + min(usual, 3 * highest)))
