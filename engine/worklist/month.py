"""A patient's last month in half a kilobyte.

A day holds only extremes and flags. So neither the order of readings nor a repeat changes it, and two accounts of the
same days can be laid over each other.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from pulseward.core.clock import DAY, HOUR, SECOND
from pulseward.core.columns import Flags, Floats, Ints, Records
from pulseward.core.compiling import compiled, inlined
from pulseward.core.vitals import COLUMN, EVENTS, MEASURED

DAYS = 32
"""By UTC. They cover the last 30 in any time zone."""
MONTH = np.dtype(
    [
        # Days are counted from 1970, and each has its place at its number modulo `DAYS`. Zero is no value.
        ("newest", "<i4"),
        ("reported", "<u4", len(EVENTS)),  # The second of each event's last report.
        ("hours", "<u4", DAYS),  # A bit for each hour with a measurement.
        ("events", "<u2", DAYS),  # A bit for each that was reported.
        *[(name, "<u2", DAYS) for name in ("lightest", "heaviest", "sbp_low", "sbp_high")],
        *[(name, "u1", DAYS) for name in ("dbp_high", "pulse")],
    ],
    align=True,
)
"""It is stored as it is, so a change needs a migration."""
_PER_KG = 100
_SLOWEST = 30
"""A lower pulse is an artefact or an emergency, and no resting pulse."""
_HR, _SBP, _DBP, _WEIGHT, _EVENT = (COLUMN[name] for name in ("hr", "sbp", "dbp", "weight", "event"))
_MEASURED = np.array([COLUMN[name] for name in MEASURED])
_BLANK = bytes(MONTH.itemsize)


class Months(NamedTuple):
    """A row for each patient, and a column for each day, ending today; NaN where there is no value."""

    hours: Ints
    events: Ints
    lightest: Floats
    heaviest: Floats
    sbp_low: Floats
    sbp_high: Floats
    dbp_high: Floats
    pulse: Floats
    """The lowest at rest."""
    reported: Ints
    """A column for each event, with the time of its last report."""

    @classmethod
    def of(cls, packed: Sequence[bytes | None], today: int) -> Self:
        months = np.frombuffer(b"".join([each or _BLANK for each in packed]), MONTH)
        days, newest = np.arange(today - DAYS + 1, today + 1), months["newest"][:, None]
        is_kept = (newest - DAYS < days) & (days <= newest)

        def kept(name: str) -> Ints:
            return np.asarray(months[name][:, days % DAYS] * is_kept)

        figures = (np.where((sent := kept(name)) > 0, sent, np.nan) for name in cls._fields[2:-1])
        lightest, heaviest, sbp_low, sbp_high, dbp_high, pulse = figures
        weights, reported = (lightest / _PER_KG, heaviest / _PER_KG), months["reported"].astype(np.int64) * SECOND
        return cls(kept("hours"), kept("events"), *weights, sbp_low, sbp_high, dbp_high, pulse, reported)

    def with_more(self, rows: Ints, other: Self) -> Self:
        """In place: the other has a second account of these rows."""
        joins = np.bitwise_or, np.bitwise_or, np.fmin, np.fmax, np.fmin, np.fmax, np.fmax, np.fmin, np.maximum
        for own, theirs, join in zip(self, other, joins, strict=True):
            own[rows] = join(own[rows], theirs)
        return self


def note(months: Records, slots: Ints, ts: Ints, values: Floats, exercising: Flags) -> Flags:
    """Take readings into their patients' months. Gives, for each, whether it changed anything."""
    return _note(months, _MEASURED, slots, ts, np.ascontiguousarray(values), exercising)


def month_of(ts: Ints, values: Floats) -> Records:
    """One patient's, from readings that themselves say whether they were taken in exercise."""
    month = np.zeros(1, MONTH)
    note(month, np.zeros(len(ts), np.int64), ts, values, values[:, COLUMN["active"]] > 0)
    return month


@compiled
def _note(months: Records, measured: Ints, slots: Ints, times: Ints, values: Floats, exercising: Flags) -> Flags:
    changed = np.zeros(len(slots), np.bool_)
    for row in range(len(slots)):
        month, ts, sent = months[slots[row]], times[row], values[row]
        day, place, new = ts // DAY, ts // DAY % DAYS, False
        if day <= month.newest - DAYS:
            continue
        for passed in range(max(month.newest, day - DAYS) + 1, day + 1):
            old = passed % DAYS
            month.hours[old] = month.events[old] = month.lightest[old] = month.heaviest[old] = 0
            month.sbp_low[old] = month.sbp_high[old] = month.dbp_high[old] = month.pulse[old] = 0
        month.newest = max(month.newest, day)
        for column in measured:
            if not np.isnan(sent[column]):
                new |= _raise(month.hours, place, month.hours[place] | 1 << ts % DAY // HOUR)
                break
        if not np.isnan(sent[_EVENT]):
            new |= _raise(month.events, place, month.events[place] | 1 << int(sent[_EVENT]))
            new |= _raise(month.reported, int(sent[_EVENT]), ts // SECOND)
        if not np.isnan(sent[_WEIGHT]):
            new |= _lower(month.lightest, place, round(sent[_WEIGHT] * _PER_KG))
            new |= _raise(month.heaviest, place, round(sent[_WEIGHT] * _PER_KG))
        if not exercising[row]:
            if sent[_HR] >= _SLOWEST:
                new |= _lower(month.pulse, place, min(round(sent[_HR]), 255))
            if not np.isnan(sent[_SBP]):
                new |= _lower(month.sbp_low, place, round(sent[_SBP]))
                new |= _raise(month.sbp_high, place, round(sent[_SBP]))
            if not np.isnan(sent[_DBP]):
                new |= _raise(month.dbp_high, place, round(sent[_DBP]))
        changed[row] = new
    return changed


@inlined
def _raise(days: Ints, place: int, value: int) -> bool:
    is_new = bool(value > days[place])
    if is_new:
        days[place] = value
    return is_new


@inlined
def _lower(days: Ints, place: int, value: int) -> bool:
    is_new = not 0 < days[place] <= value
    if is_new:
        days[place] = value
    return is_new
