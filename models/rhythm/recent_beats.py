"""The last few beats, and the heart rate that they give."""

import numpy as np

from pulseward.core.columns import Record
from pulseward.core.compiling import compiled
from pulseward.models.rhythm.families import SPAN
from pulseward.models.rhythm.trace import HZ

KEPT = 16
PROVEN = 5
"""Readable seconds in a row, after which what has been learned is taken to be of a heart."""
INTERVAL, VENTRICULAR, CERTAINTY, OFF_NORMAL, OFF_PREVIOUS, WIDTH, SIZE, JOLT = range(8)
TRAITS = 8
"""What is kept of each beat. Its interval is in seconds, and 0 if no beat came before it or a seam did."""
_MOST_SEAMS = 4
"""Intervals from behind more than these are too old to give the rate."""

RECENT = np.dtype(
    [
        ("count", "i8"),  # since the anchor
        ("ticks", "f8", KEPT),  # the newest first
        ("traits", "f8", (KEPT, TRAITS)),
        ("shape", "f4", SPAN),  # of the newest
        ("steepness", "f8"),  # of the newest
        ("stir", "f8"),  # the steepest peak since the newest that was not taken for a beat
        ("pause", "f8"),  # the longest sure interval that ended in the current second
        # What is usual for the patient, which outlasts a gap.
        ("learned", "i8"),  # beats
        ("readable", "i8"),  # seconds in a row, until they are `PROVEN`
        ("usual_steepness", "f8"),
        ("usual_interval", "f8"),
        ("normal_interval", "f8"),
        ("irregularity", "f8"),
        ("usual_off_normal", "f8"),
    ],
    align=True,
)


@compiled
def add(recent: Record, tick: float, follows: bool) -> None:
    """All its traits but the interval are left to be filled in."""
    for beat in range(KEPT - 1, 0, -1):
        recent.ticks[beat] = recent.ticks[beat - 1]
        for trait in range(TRAITS):
            recent.traits[beat, trait] = recent.traits[beat - 1, trait]
    recent.traits[0, INTERVAL] = (tick - recent.ticks[1]) / HZ if follows else 0.0
    recent.ticks[0] = tick
    recent.count += 1


@compiled
def rate(recent: Record, waited: float, clear_since: float) -> float:
    """Over the intervals of 2.5 s or so, of which the longest is left out if it may hide a missed beat."""
    count, total, longest = 0, 0.0, 0.0
    for beat in range(min(recent.count, KEPT) - 1):
        if recent.ticks[beat + 1] < clear_since or (total >= 2.5 and count >= 2) or beat - count > _MOST_SEAMS:
            break
        interval = recent.traits[beat, INTERVAL]
        count, total, longest = count + (interval > 0), total + interval, max(longest, interval)
    if count < 2:
        return np.nan
    if count > 4 and longest > 1.5 * total / count:
        count, total = count - 1, total - longest
    # A beat that is overdue already says that the rate has fallen.
    return float(60 / max(total / count, (total + waited / HZ) / (count + 1)))
