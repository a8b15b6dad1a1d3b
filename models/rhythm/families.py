"""Learns a patient's beats online, as families of like shape. The most trusted family is their normal beat."""

import numpy as np

from pulseward.core.columns import Record
from pulseward.core.compiling import compiled
from pulseward.models.rhythm.measures import Signal, mean
from pulseward.models.rhythm.trace import TINY

BEFORE, SPAN = 32, 80
"""A shape's ticks before the middle of its QRS complex, and in all: from the P wave to the T wave."""
QRS_START, QRS_STOP = BEFORE - 12, BEFORE + 16
COUNT = 10
_CORE = QRS_STOP - QRS_START
_ALIKE = 0.87

FAMILIES = np.dtype(
    [
        ("normal", "i8"),
        ("latest", "i8"),
        ("shapes", "f4", (COUNT, SPAN)),
        ("cores", "f4", (COUNT, _CORE)),  # each shape's QRS complex, less its mean
        ("power", "f8", COUNT),  # of each core
        ("members", "f8", COUNT),  # fading with each beat
        ("trust", "f8", COUNT),  # fading only as other families earn it, so that it outlasts a long VT
        ("tenure", "f8", COUNT),  # members that were labelled normal, fading over some twenty minutes
        # Means over the members.
        ("steepness", "f8", COUNT),
        ("early", "f8", COUNT),
        ("rest", "f8", COUNT),  # the interval after a member, against the one before
        ("p_wave", "f8", COUNT),  # how well the stretch before the QRS complex repeats
    ],
    align=True,
)


@compiled
def cut(wave: Signal, middle: float, shape: Signal) -> None:
    """Between ticks, or the jitter of a narrow complex would look like a change of shape."""
    whole = int(middle)
    source, part = wave[whole - BEFORE :], np.float32(middle - whole)
    for at in range(SPAN):
        shape[at] = source[at] + part * (source[at + 1] - source[at])


@compiled
def overlap(families: Record, family: int, shape: Signal, reach: int) -> tuple[float, int]:
    """The greatest product of a family's QRS complex with this one, and the shift that gives it."""
    core, best, best_shift = families.cores[family], -np.inf, 0
    for shift in range(-reach, reach + 1):
        other = shape[QRS_START + shift :]
        even = odd = np.float32(0)
        for at in range(_CORE // 2):
            even += core[2 * at] * other[2 * at]
            odd += core[2 * at + 1] * other[2 * at + 1]
        if even + odd > best:
            best, best_shift = float(even + odd), shift
    return best, best_shift


@compiled
def nearest(families: Record, shape: Signal, reach: int) -> tuple[int, float, float]:
    """The family most like it in form and size, their likeness, and its best correlation with a large family."""
    centre, power = mean(shape, QRS_START, QRS_STOP), TINY**2
    for at in range(QRS_START, QRS_STOP):
        power += (shape[at] - centre) ** 2
    closest, likeness, familiar = 0, 0.0, 0.0
    for family in range(COUNT):
        if families.members[family] > 0:
            product = overlap(families, family, shape, reach)[0]
            alike = 2 * product / (power + families.power[family])
            if alike > likeness:
                closest, likeness = family, alike
            if families.members[family] > 3:
                familiar = max(familiar, product / np.sqrt(power * families.power[family] + TINY**4))
    return closest, min(likeness, 1.0), min(familiar, 1.0)


@compiled
def join(families: Record, shape: Signal, steepness: float, early: float, p_wave: float, family: int) -> None:
    for each in range(COUNT):
        families.members[each] *= 0.99
        families.tenure[each] *= 0.9993
    families.members[family] += 1
    step = max(1 / families.members[family], 0.08)
    own, core = families.shapes[family], families.cores[family]
    for at in range(SPAN):
        own[at] += step * (shape[at] - own[at])
    centre, power = mean(own, QRS_START, QRS_STOP), 0.0
    for at in range(_CORE):
        core[at] = own[QRS_START + at] - centre
        power += (own[QRS_START + at] - centre) ** 2
    families.power[family], families.latest = power, family
    families.steepness[family] += step * (steepness - families.steepness[family])
    families.early[family] += step * (early - families.early[family])
    families.p_wave[family] += step * (p_wave - families.p_wave[family])


@compiled
def family_for(families: Record, closest: int, likeness: float) -> int:
    """A shape like no other founds a family, in place of the smallest."""
    if likeness > _ALIKE:
        return closest
    members, trust, tenure, smallest, least = families.members, families.trust, families.tenure, 0, np.inf
    for family in range(COUNT):
        size = members[family] + trust[family] + tenure[family] / 50
        if size < least:
            smallest, least = family, size
    members[smallest] = trust[smallest] = tenure[smallest] = families.rest[smallest] = 0.0
    return smallest


@compiled
def precedent(families: Record, shape: Signal, size: float) -> float:
    """Its best correlation with any shape that has been normal, for a heart may go back and forth between several."""
    best = 0.0
    for family in range(COUNT):
        if family == families.normal or families.tenure[family] > 10 + 0.1 * families.tenure[families.normal]:
            product = overlap(families, family, shape, 2)[0]
            best = max(best, product / (size * np.sqrt(_CORE * families.power[family]) + TINY**2))
    return min(best, 1.0)


@compiled
def credit(families: Record, family: int, earned: float) -> None:
    for each in range(COUNT):
        families.trust[each] *= 1 - 0.025 * earned
    families.trust[family] += earned
    if families.trust[family] > families.trust[families.normal]:
        families.normal = family
