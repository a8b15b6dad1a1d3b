"""Small measures of a stretch of signal. None depends on its polarity."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pulseward.core.compiling import compiled
from pulseward.models.rhythm.trace import TINY

Signal: TypeAlias = NDArray[np.float32]


@compiled
def contrast(one: float, other: float) -> float:
    """The logarithm of a ratio, drawn in so that no artefact takes a network far from what it was trained on."""
    ratio = np.log((one + TINY) / (other + TINY))
    return float(ratio / (1 + abs(ratio) / 4))


@compiled
def chance(odds: float) -> float:
    """From the logarithm of the odds."""
    return float(1 / (1 + np.exp(-odds)))


@compiled
def peak(values: Signal, start: int, stop: int) -> float:
    highest = 0.0
    for value in values[start:stop]:
        highest = max(highest, abs(value))
    return float(highest)


@compiled
def mean(values: Signal, start: int, stop: int) -> float:
    total = 0.0
    for value in values[start:stop]:
        total += value
    return float(total / (stop - start))


@compiled
def roughness(values: Signal, start: int, stop: int) -> float:
    """The mean size of the second difference, which muscle noise raises most."""
    part, total = values[start:stop], 0.0
    for at in range(len(part) - 2):
        total += abs(part[at] + part[at + 2] - 2 * part[at + 1])
    return float(total / (stop - start))


@compiled
def compare(one: Signal, other: Signal, start: int, stop: int) -> tuple[float, float, float]:
    """Their correlation over a stretch, and the standard deviation of each."""
    one, other, count = one[start:stop], other[start:stop], stop - start
    x = y = xx = yy = xy = 0.0
    for at in range(count):
        a, b = np.float64(one[at]), np.float64(other[at])
        x, y, xx, yy, xy = x + a, y + b, xx + a * a, yy + b * b, xy + a * b
    first, second = np.sqrt(abs(xx - x * x / count) / count), np.sqrt(abs(yy - y * y / count) / count)
    return min(max((xy - x * y / count) / count / (first * second + TINY**2), -1.0), 1.0), first, second


@compiled
def unlikeness(correlation: float) -> float:
    """Spreads out the correlations near 1, where the differences that matter are."""
    return float(np.log(1.01 - correlation))
