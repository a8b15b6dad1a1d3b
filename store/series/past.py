"""Reads a period of a patient's series, or as much of their past as the models and rules remember."""

from collections.abc import Iterator, Sequence

import numpy as np

from pulseward.core.clock import EARLIEST, LATEST
from pulseward.core.errors import UserError
from pulseward.core.vitals import NAMES
from pulseward.engine.retraction.excerpt import LAST_VALUES, MOST_REMEMBERED, REMEMBERED, Excerpt, remembered
from pulseward.engine.retraction.hindsight import REACH
from pulseward.store.series.interface import MEASUREMENTS, Columns, Series

_MOST_IN_A_PERIOD, _PART = 1_000_000, 20_000
_MOST_REPLAYED, _REPLAYED_AT_ONCE = 2_000_000, 8192
_LIMITED = [name for name in NAMES if name not in ("battery", "event", "rr")]
"""The vitals that may bear on a limit."""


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
            parts.append(_widened(series.read_last("vitals", patient, fields, max(start, since), end, limit), fields))
        return parts

    each_vital = Excerpt.none().joined(*(part for name in NAMES for part in last([name], EARLIEST, LAST_VALUES)))
    newest = int(each_vital.ts.max(initial=EARLIEST))
    return remembered(each_vital.joined(*last(NAMES, newest - REMEMBERED, MOST_REMEMBERED)))


def read_for_replay(series: Series, patient: str, start: int, end: int) -> Iterator[Excerpt]:
    """A period, after as much as the rules remember from before it.

    In small parts, so that neither the memory nor the interpreter is ever held for all of them.
    """
    since, count = start - REACH, 0
    earlier = (
        _widened(series.read_last("vitals", patient, fields, EARLIEST, since, LAST_VALUES), fields)
        for fields in (_LIMITED, ["weight"])
    )
    yield Excerpt.none().joined(*earlier)
    while len((part := series.scan("vitals", patient, _LIMITED, since, end, _REPLAYED_AT_ONCE)).ts):
        if (count := count + len(part.ts)) > _MOST_REPLAYED:
            raise UserError(f"this period has over {_MOST_REPLAYED:,} readings, which is too many to go over again")
        yield _widened(part, _LIMITED)
        since = int(part.ts[-1]) + 1


def _widened(found: Columns, fields: Sequence[str]) -> Excerpt:
    values = np.full((len(found.ts), len(NAMES)), np.nan)
    values[:, [NAMES.index(field) for field in fields]] = found.values
    return Excerpt(found.ts, values)
