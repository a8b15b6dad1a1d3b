"""Reads a period of a patient's series, or as much of their past as the models and rules remember."""

from collections.abc import Sequence

import numpy as np

from pulseward.core.clock import DAY, EARLIEST, LATEST
from pulseward.core.errors import UserError
from pulseward.core.vitals import NAMES
from pulseward.store.excerpt import Excerpt
from pulseward.store.series import MEASUREMENTS, Series

_REMEMBERED = 2 * DAY
"""Three times the forecast's longest memory."""
_MOST_REMEMBERED = 200_000
_LAST_VALUES = 512
"""Of each vital, however old: the imputer's memory counts values, and the weight rule needs a week of them."""
_MOST_IN_A_PERIOD, _PART = 1_000_000, 20_000


def read_period(series: Series, measurement: str, patient: str, since: int, until: int) -> Excerpt:
    """The scores, or else the measured values."""
    fields = MEASUREMENTS["scores"] if measurement == "scores" else NAMES
    parts: list[Excerpt] = []
    while len((part := series.read(measurement, patient, fields, since, until + 1, None, _PART)).ts):
        parts.append(Excerpt(part.ts, part.values))
        since = int(part.ts[-1]) + 1
        if sum(map(len, parts)) > _MOST_IN_A_PERIOD:
            raise UserError(f"this period has over {_MOST_IN_A_PERIOD:,} readings; retract it in parts")
    return Excerpt.none(len(fields)).joined(*parts)


def read_past(series: Series, patient: str, but: tuple[int, int] | None = None) -> Excerpt:
    """`but` is a period to leave out, with both its ends."""
    periods = [(EARLIEST, but[0]), (but[1] + 1, LATEST)] if but else [(EARLIEST, LATEST)]

    def last(fields: Sequence[str], since: int, limit: int) -> list[Excerpt]:
        parts = []
        for start, end in (period for period in periods if max(period[0], since) < period[1]):
            found = series.read_last("vitals", patient, fields, max(start, since), end, limit)
            values = np.full((len(found.ts), len(NAMES)), np.nan)
            values[:, [NAMES.index(field) for field in fields]] = found.values
            parts.append(Excerpt(found.ts, values))
        return parts

    each_vital = Excerpt.none().joined(*(part for name in NAMES for part in last([name], EARLIEST, _LAST_VALUES)))
    newest = int(each_vital.ts.max(initial=EARLIEST))
    return remembered(each_vital.joined(*last(NAMES, newest - _REMEMBERED, _MOST_REMEMBERED)))


def remembered(past: Excerpt) -> Excerpt:
    """Without what is too old to matter, since the engine stands still while it goes over the rest."""
    start = max(past.ts.max(initial=0) - _REMEMBERED, past.ts[:-_MOST_REMEMBERED].max(initial=0))
    from_last = np.isfinite(past.values)[::-1].cumsum(axis=0, dtype=np.int32)[::-1]
    return past.where((past.ts >= start)[:, None] | (np.isfinite(past.values) & (from_last <= _LAST_VALUES)))
