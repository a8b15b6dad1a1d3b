"""Which weighings are the patient's own, since a scale at home is shared."""

import numpy as np

from pulseward.core.clock import DAY
from pulseward.core.columns import Flags, Floats, Ints

SOMEONE_ELSE = 15.0
"""In kg. The rules doubt only a weight that is so much lighter, since a heavier one may be a danger."""
USUAL_OF_DAYS = 32


def are_own(kg: Floats, heaviest: Floats) -> Flags:
    """Row for row: some weighings, and the heaviest of each day of their month, with NaN for none.

    The usual weight is the median of those days. Of two middle ones it is the higher, so it is always a real weighing.

    >>> are_own(np.array([[73.0, 25.0]]), np.array([[70.0, np.nan, 73.0]])).tolist()
    [[True, False]]
    """
    middle = (~np.isnan(heaviest)).sum(axis=1, keepdims=True) // 2
    return np.asarray(abs(kg - np.take_along_axis(np.sort(heaviest, axis=1), middle, axis=1)) < SOMEONE_ELSE)


def own_among(ts: Ints, kg: Floats, end: int) -> Flags:
    """One patient's weighings up to `end`. Months are counted back from there, since weight drifts in a year."""
    month, day = np.divmod(end // DAY - ts // DAY, USUAL_OF_DAYS)
    heaviest = np.full((month.max(initial=0) + 1, USUAL_OF_DAYS), np.nan)
    np.fmax.at(heaviest, (month, day), kg)
    return are_own(kg[:, None], heaviest[month])[:, 0]


def judged_from(start: int, end: int) -> int:
    """The start of the earliest month that `own_among` needs for a period."""
    months = (end // DAY - start // DAY) // USUAL_OF_DAYS + 1
    return (end // DAY + 1 - months * USUAL_OF_DAYS) * DAY
