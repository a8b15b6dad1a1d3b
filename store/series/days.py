"""A patient's readings, summed up by the days of a time zone."""

from collections import Counter
from datetime import date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from pulseward.core.clock import MINUTE, SECOND
from pulseward.core.columns import Floats, Ints
from pulseward.core.errors import UserError
from pulseward.core.vitals import EVENTS, MEASURED
from pulseward.core.weighings import judged_from, own_among
from pulseward.store.series.interface import Series

_BUCKET = 15 * MINUTE
"""In every time zone, a day begins with one of these."""
_MOST_ROWS = 100_000
_UNSHARED = [name for name in MEASURED if name != "weight"]


class Range(NamedTuple):
    mean: float
    """Of the quarters of an hour, so that a burst of readings does not outweigh the rest of the day."""
    min: float
    max: float


class Weighings(NamedTuple):
    ts: Ints
    kg: Floats


class Calendar:
    """The days that a period touches. Both its ends are included."""

    def __init__(self, start: int, end: int, zone: ZoneInfo) -> None:
        self.start, self.end = start, end
        first, last = (datetime.fromtimestamp(ts / SECOND, zone).date() for ts in (start, end))
        self.dates = [first + timedelta(days) for days in range((last - first).days + 1)]
        self._midnights = [
            datetime(day.year, day.month, day.day, tzinfo=zone).timestamp() * SECOND for day in self.dates
        ]

    def places(self, ts: Ints) -> Ints:
        """For each time, the position of its day."""
        return np.searchsorted(self._midnights[1:], ts, "right")

    def date_of(self, ts: int) -> date:
        return self.dates[int(self.places(np.array([ts]))[0])]


def own_weighings(series: Series, patient: str, start: int, end: int) -> Weighings:
    """In order of time, without other people's."""
    found = series.read_last("vitals", patient, ["weight"], judged_from(start, end), end + 1, _MOST_ROWS)
    ts, kg = found.ts, found.values[:, 0]
    kept = own_among(ts, kg, end) & (ts >= start)
    return Weighings(ts[kept], kg[kept])


def last_own_weighing(series: Series, patient: str, latest_ts: int, latest_kg: float) -> tuple[int, float]:
    """It is given the latest weighing, which the series may not hold yet."""
    found = series.read_last("vitals", patient, ["weight"], judged_from(latest_ts, latest_ts), latest_ts, _MOST_ROWS)
    ts, kg = np.append(found.ts, latest_ts), np.append(found.values[:, 0], latest_kg)
    last = np.flatnonzero(own_among(ts, kg, latest_ts))[-1]
    return int(ts[last]), float(kg[last])


def vitals_by_day(series: Series, patient: str, calendar: Calendar, weighed: Weighings) -> dict[date, dict[str, Range]]:
    """Only the days on which something was measured."""
    found = series.read("vitals", patient, _UNSHARED, calendar.start, calendar.end + 1, _BUCKET, _MOST_ROWS)
    places, firsts = np.unique(calendar.places(found.ts), return_index=True)
    days: dict[date, dict[str, Range]] = {}
    for place, buckets in zip(places.tolist(), np.split(found.values, firsts)[1:], strict=True):
        day = days[calendar.dates[place]] = {}
        for name, (means, lows, highs) in zip(_UNSHARED, buckets.T.reshape(len(_UNSHARED), 3, -1), strict=True):
            if (known := ~np.isnan(means)).any():
                day[name] = Range(round(float(means[known].mean()), 2), lows[known].min(), highs[known].max())
    places, firsts = np.unique(calendar.places(weighed.ts), return_index=True)
    for place, kg in zip(places.tolist(), np.split(weighed.kg, firsts)[1:], strict=True):
        days.setdefault(calendar.dates[place], {})["weight"] = Range(round(float(kg.mean()), 2), kg.min(), kg.max())
    return dict(sorted(days.items()))


def events_by_day(series: Series, patient: str, calendar: Calendar) -> dict[date, Counter[str]]:
    """How often each symptom or event was reported."""
    found = series.read("vitals", patient, ["event"], calendar.start, calendar.end + 1, None, _MOST_ROWS + 1)
    if len(found.ts) > _MOST_ROWS:
        raise UserError(f"the period holds over {_MOST_ROWS:,} reported events; shorten it")
    days: dict[date, Counter[str]] = {}
    for place, event in zip(calendar.places(found.ts).tolist(), found.values[:, 0].tolist(), strict=True):
        days.setdefault(calendar.dates[place], Counter())[EVENTS[int(event)]] += 1
    return days
