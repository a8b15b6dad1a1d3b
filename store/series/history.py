"""One patient's history as a table: vitals, estimates and scores side by side."""

from collections.abc import Iterator, Sequence

import numpy as np

from pulseward.core.columns import Floats, Ints
from pulseward.core.errors import Refused
from pulseward.core.vitals import ESTIMATES
from pulseward.store.series.interface import MEASUREMENTS, Series

FIELDS = tuple(field for fields in MEASUREMENTS.values() for field in fields)
MAX_POINTS = 100_000
_PART = 10_000


def history(
    series: Series, patient: str, fields: Sequence[str], start: int, end: int, every: int | None = None
) -> tuple[Ints, dict[str, Floats]]:
    """Times, and a column per field; with `every`, the bucket means, and `<field>_min` and `<field>_max`."""
    measured = {field: field.rpartition("_")[0] for field in fields if field in ESTIMATES and not every}
    suffixes = ("", "_min", "_max") if every else ("",)
    parts = []
    for measurement, known in MEASUREMENTS.items():
        if wanted := [field for field in known if field in fields or field in measured.values()]:
            part = series.read(measurement, patient, wanted, start, end, every, MAX_POINTS + 1)
            if len(part.ts) > MAX_POINTS:
                raise Refused("too_many", f"the period holds over {MAX_POINTS:,} points; shorten it or widen `every`")
            parts.append((part, [field + suffix for field in wanted for suffix in suffixes]))

    ts = np.unique(np.concatenate([part.ts for part, _ in parts]))
    columns: dict[str, Floats] = {}
    for part, names in parts:
        table = np.full((len(names), len(ts)), np.nan)
        table[:, np.searchsorted(ts, part.ts)] = part.values.T
        columns |= dict(zip(names, table, strict=True))
    # A vital may be estimated and then arrive in a second message with the same time. The measurement wins.
    for estimate, vital in measured.items():
        columns[estimate][~np.isnan(columns[vital])] = np.nan
    columns = {field + suffix: columns[field + suffix] for field in fields for suffix in suffixes}
    filled = ~np.isnan(list(columns.values())).all(axis=0)
    ts, columns = ts[filled], {name: column[filled] for name, column in columns.items()}
    if every and len(ts) and (ts[-1] - ts[0]) // every < MAX_POINTS:
        return _with_empty_buckets(ts, columns, every)
    return ts, columns


def _with_empty_buckets(ts: Ints, columns: dict[str, Floats], every: int) -> tuple[Ints, dict[str, Floats]]:
    """So that a chart shows a time without readings as a gap, rather than drawing a line across it."""
    table = np.full((len(columns), (ts[-1] - ts[0]) // every + 1), np.nan)
    table[:, (ts - ts[0]) // every] = list(columns.values())
    return np.arange(ts[0], ts[-1] + 1, every), dict(zip(columns, table, strict=True))


def in_parts(
    series: Series, patient: str, fields: Sequence[str], start: int, end: int
) -> Iterator[tuple[Ints, dict[str, Floats]]]:
    """A history of any length, some thousands of rows at a time. There is at least one part, though it be empty."""
    while True:
        firsts = (series.read(name, patient, known, start, end, None, _PART).ts for name, known in MEASUREMENTS.items())
        stop = min([end, *(int(ts[-1]) + 1 for ts in firsts if len(ts) == _PART)])
        yield history(series, patient, fields, start, stop)
        if stop == end:
            return
        start = stop
