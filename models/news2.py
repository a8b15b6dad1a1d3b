"""The National Early Warning Score 2 (Royal College of Physicians, 2017)."""

from typing import NamedTuple

import numpy as np

from pulseward.core.columns import Flags, Floats, Ints
from pulseward.core.compiling import compiled, inlined
from pulseward.core.vitals import COLUMN, NEWS2_PARTS, NEWS2_SIGNALS, VITALS
from pulseward.models.latest import Carried

# Each band is (its highest value, its points).
_ABOVE = np.inf
_BANDS = {
    "resp": ((8, 3), (11, 1), (20, 0), (24, 2), (_ABOVE, 3)),
    "spo2": ((91, 3), (93, 2), (95, 1), (_ABOVE, 0)),
    "oxygen": ((0, 0), (_ABOVE, 2)),
    "sbp": ((90, 3), (100, 2), (110, 1), (219, 0), (_ABOVE, 3)),
    "hr": ((40, 3), (50, 1), (90, 0), (110, 1), (130, 2), (_ABOVE, 3)),
    "acvpu": ((0, 0), (_ABOVE, 3)),
    "temp": ((35.0, 3), (36.0, 1), (38.0, 0), (39.0, 1), (_ABOVE, 2)),
}
_SCALE_2_ON_AIR = ((83, 3), (85, 2), (87, 1), (_ABOVE, 0))
_SCALE_2_ON_OXYGEN = ((83, 3), (85, 2), (87, 1), (92, 0), (94, 1), (96, 2), (_ABOVE, 3))

VERSION = "rcp-2017"
PARTS = NEWS2_PARTS
COLUMNS = np.array([COLUMN[part] for part in PARTS])
_VALID_FOR = np.array([VITALS[column].valid_for for column in COLUMNS])
_SPO2, _OXYGEN, _ON_AIR, _ON_OXYGEN = PARTS.index("spo2"), PARTS.index("oxygen"), len(PARTS), len(PARTS) + 1
_STEPS = np.array([10.0 if part == "temp" else 1.0 for part in PARTS])
"""The chart has whole numbers, and tenths for temperature. Values are rounded to it, halves upward."""
_CHART = np.array(
    [
        bands + bands[-1:] * (7 - len(bands))
        for bands in (*(_BANDS[part] for part in PARTS), _SCALE_2_ON_AIR, _SCALE_2_ON_OXYGEN)
    ]
)


class News2(NamedTuple):
    points: Floats
    """One column per entry of `PARTS`; NaN for a part that is missing."""
    total: Floats
    """The sum of the parts that are there, so a lower bound; NaN if there is none."""
    worst: Floats
    """The highest points of a single part."""


def news2(vitals: Floats, scale_2: Flags | None = None) -> News2:
    """Score rows of `VITALS`. Scale 2 is for patients with hypercapnic respiratory failure, by a clinician's order.

    >>> vitals = np.full((1, len(COLUMN)), np.nan)
    >>> vitals[0, [COLUMN["hr"], COLUMN["spo2"]]] = 115, 93
    >>> news2(vitals).total
    array([4.])
    """
    score = News2(np.empty((len(vitals), len(PARTS))), np.empty(len(vitals)), np.empty(len(vitals)))
    _score(vitals, np.zeros(len(vitals), bool) if scale_2 is None else scale_2, COLUMNS, score)
    return score


def news2_signals(measured: Floats, carried: Carried, scale_2: Flags) -> Floats:
    """The columns of `NEWS2_SIGNALS`, at the readings that measured a part of the score; NaN at the others."""
    signals = np.full((len(measured), len(NEWS2_SIGNALS)), np.nan)
    _advance(measured, carried, scale_2, COLUMNS, _VALID_FOR, signals)
    return signals


@compiled
def _score(vitals: Floats, scale_2: Flags, columns: Ints, out: News2) -> None:
    points, totals, worsts = out
    for row in range(len(vitals)):
        total, worst, on_oxygen = 0.0, -1.0, vitals[row, columns[_OXYGEN]] == 1
        for part in range(len(columns)):
            points[row, part] = np.nan
            if not np.isnan(vitals[row, columns[part]]):
                points[row, part] = _points(part, vitals[row, columns[part]], scale_2[row], on_oxygen)
                total, worst = total + points[row, part], max(worst, points[row, part])
        totals[row], worsts[row] = (total, worst) if worst >= 0 else (np.nan, np.nan)


@compiled
def _advance(measured: Floats, carried: Carried, scale_2: Flags, columns: Ints, valid_for: Ints, out: Floats) -> None:
    values, age = carried
    for row in range(len(values)):
        total = worst = last_total = last_worst = digits = 0.0
        is_new, on_oxygen = (
            False,
            values[row, columns[_OXYGEN]] == 1 and age[row, columns[_OXYGEN]] <= valid_for[_OXYGEN],
        )
        for part, column in enumerate(columns):
            if not np.isnan(values[row, column]):
                points = _points(part, values[row, column], scale_2[row], on_oxygen)
                last_total, last_worst = last_total + points, max(last_worst, points)
                if age[row, column] <= valid_for[part]:
                    total, worst, digits = total + points, max(worst, points), digits + points * (1 << 2 * part)
                    is_new |= not np.isnan(measured[row, column])
        if is_new:
            out[row, 0], out[row, 1], out[row, 2], out[row, 3], out[row, 4] = (
                total,
                worst,
                last_total,
                last_worst,
                digits,
            )


@inlined
def _points(part: int, value: float, scale_2: bool, on_oxygen: bool) -> float:
    line, band = (_ON_OXYGEN if on_oxygen else _ON_AIR) if part == _SPO2 and scale_2 else part, 0
    rounded = np.floor(value * _STEPS[part] + 0.500001) / _STEPS[part]
    while rounded > _CHART[line, band, 0]:
        band += 1
    return _CHART[line, band, 1]
