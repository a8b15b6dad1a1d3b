"""Reads a period of a patient's series, or as much of their past as the models and rules remember."""

from collections.abc import Sequence

import numpy as np

from pulseward.core.clock import EARLIEST, LATEST
from pulseward.core.errors import UserError
from pulseward.core.vitals import NAMES
from pulseward.engine.retraction.excerpt import LAST_VALUES, MOST_REMEMBERED, REMEMBERED, Excerpt, remembered
from pulseward.store.series.interface import MEASUREMENTS, Series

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

    each_vital = Excerpt.none().joined(*(part for name in NAMES for part in last([name], EARLIEST, LAST_VALUES)))
    newest = int(each_vital.ts.max(initial=EARLIEST))
    return remembered(each_vital.joined(*last(NAMES, newest - REMEMBERED, MOST_REMEMBERED)))
