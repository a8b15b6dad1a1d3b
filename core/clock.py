"""Time. Inside Pulseward an instant is an integer of Unix milliseconds."""

import re
import time
from datetime import UTC, datetime, timedelta

from pulseward.core.errors import Refused, quoted

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
BELIEVED_FOR = 367 * DAY
"""A reading that lies further before the others may be from a clock that was reset. Nothing is measured from it."""

EARLIEST = 946_684_800_000
"""The year 2000. Anything before it is an unset clock or an uptime counter."""
LATEST = 7_258_118_400_000
"""The year 2200, safely inside the range of InfluxDB and pandas."""
SECONDS_BELOW = 100_000_000_000
"""As milliseconds this is 1973 and as seconds 5138, so the size of a number tells its unit."""

_UNITS = {"ms": 1, "": SECOND, "s": SECOND, "m": MINUTE, "min": MINUTE, "h": HOUR, "d": DAY}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_COMPACT_DATE = re.compile(r"20\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:\.0)?")
_FORMS = "give Unix milliseconds, Unix seconds or ISO 8601 with a zone"


def now() -> int:
    return time.time_ns() // 1_000_000


def parse_ts(value: object) -> int:
    """The instant that Unix milliseconds, Unix seconds or ISO 8601 with a zone stand for.

    >>> parse_ts(1772359200) == parse_ts(1772359200000) == parse_ts("2026-03-01T11:00:00+01:00")
    True
    """
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise Refused("bad_time", f"ts is {quoted(value)}; {_FORMS}")
    try:
        number = float(value) if isinstance(value, str) else value
        ts = number * SECOND if number < SECONDS_BELOW else number
    except ValueError:
        ts = _parse_iso(str(value))
    if not EARLIEST <= ts < LATEST:
        problem = "a date with no time of day" if spells_date(value) else "not between the years 2000 and 2200"
        raise Refused("bad_time", f"ts {quoted(value)} is {problem}; {_FORMS}")
    return round(ts)


def spells_date(value: float | str) -> bool:
    """
    >>> spells_date(20260104), spells_date(20261304)
    (True, False)
    """
    return bool(_COMPACT_DATE.fullmatch(str(value)))


def _parse_iso(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise Refused("bad_time", f"ts {quoted(text)} is not a time; {_FORMS}") from None
    if moment.tzinfo is None:
        raise Refused("bad_time", f"ts {quoted(text)} has no time zone; add Z or an offset such as +01:00")
    return (moment - _EPOCH) / timedelta(milliseconds=1)


def parse_duration(text: str) -> int | None:
    """A length of up to a year, such as `30s`, `5m`, `1h` or `1d`. A bare number is seconds."""
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?([a-z]*)", text.lower())
    length = round(float(match[1]) * _UNITS[match[2]]) if match and match[2] in _UNITS else None
    return length if length is not None and length <= 366 * DAY else None


def as_datetime(ts: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=ts)


def iso(ts: int) -> str:
    return as_datetime(ts).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def spoken(duration: float) -> str:
    """A duration as a person would say it.

    >>> [spoken(ms) for ms in (7_000, 150_000, 3 * HOUR)]
    ['7 s', '2 min', '3 h']
    """
    for unit, word in ((DAY, "days"), (HOUR, "h"), (MINUTE, "min")):
        if duration >= 2 * unit:
            return f"{duration // unit:.0f} {word}"
    return f"{duration / SECOND:.0f} s"
