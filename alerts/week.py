"""Hours that come round every week, by the clock on the wall of some time zone."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import Literal, get_args
from zoneinfo import ZoneInfo, available_timezones

import msgspec

from pulseward.core.clock import DAY, SECOND, as_datetime
from pulseward.core.errors import quoted

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAYS: tuple[Day, ...] = get_args(Day)
_FORTNIGHT = 15 * DAY
"""Not a week, since a change of the clocks may swallow one week's hours whole."""


class Hours(msgspec.Struct, frozen=True):
    days: tuple[Day, ...]
    """On which they begin."""
    start: str
    end: str
    """As `HH:MM`. One that is not after the start is on the next day."""

    def periods(self, timezone: str, since: int, until: int) -> Iterator[tuple[int, int]]:
        """Those that meet the time from `since` up to `until`, in order."""
        zone = ZoneInfo(timezone)
        first, last = (as_datetime(ts).astimezone(zone).toordinal() for ts in (since, until))
        for day in map(date.fromordinal, range(first - 1, last + 2)):
            if DAYS[day.weekday()] in self.days:
                begins = _when(day, self.start, zone)
                ends = _when(day + timedelta(days=self.end <= self.start), self.end, zone)
                if max(begins, since) < min(ends, until):
                    yield begins, ends


class WorkingHours(msgspec.Struct, frozen=True):
    hours: tuple[Hours, ...]
    timezone: str | None = None
    """None for the site's."""

    def closed_until(self, site_timezone: str, now: int) -> int | None:
        """When work next begins; None while it goes on."""
        coming = (
            next(each.periods(self.timezone or site_timezone, now, now + _FORTNIGHT), None) for each in self.hours
        )
        opens = min((begins for begins, _ in filter(None, coming)), default=now)
        return opens if opens > now else None


def known_timezone(name: str) -> str:
    if name not in _timezones():
        raise ValueError(f"{quoted(name)} is not a time zone; give a name such as Europe/Berlin or America/Chicago")
    return name


@cache
def _timezones() -> set[str]:
    # The machines of a cluster might each mean another zone by `localtime`.
    return available_timezones() - {"localtime"}


def _when(day: date, shown: str, zone: ZoneInfo) -> int:
    """The first moment at which the clock shows this time or a later one. So shifts that meet on paper always meet."""
    hours, minutes = map(int, shown.split(":"))
    local = datetime.combine(day, time(), zone) + timedelta(hours=hours, minutes=minutes)
    while local.timestamp() > local.replace(fold=1).timestamp():  # The clocks skip it.
        local += timedelta(minutes=1)
    return round(local.timestamp() * SECOND)
