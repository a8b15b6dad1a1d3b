"""A table's column of times, however they are spelled, as instants."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from datetime import timezone as fixed_zone
from functools import lru_cache
from typing import TypeAlias
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from pulseward.core.clock import DAY, EARLIEST, HOUR, LATEST, MINUTE, SECOND, as_datetime, parse_ts, spells_date
from pulseward.core.columns import Flags, Floats, Ints
from pulseward.core.errors import UserError, quoted
from pulseward.files.table_file import BadLine, Cells, as_cells, first_line, with_decimal_point

DATE_ORDERS = {"dmy": "day/month/year", "mdy": "month/day/year", "ymd": "year/month/day"}

_SIX_DIGITS = 10_000_000
"""What a Unix time is a multiple of, in ms, once a spreadsheet has rounded it to six digits."""
_ROUNDED = "was rounded by a spreadsheet; export it again from its source, with the column formatted as text"

_NUMBER = re.compile(r"[+-]?\d+(?:[.,](?P<decimals>\d*))?(?:e\+?(?P<exponent>\d{1,3}))?", re.IGNORECASE)
_DAY_NUMBER = re.compile(r"[3-5]\d{4}(?:[.,]\d+)?")
_GROUPED = re.compile(r"\d{1,3}([,.'\s])\d{3}(?:\1\d{3}){2,}(?:[.,]\d+)?")
_OFFSET = r"(?:z|utc|gmt|(?:utc|gmt)?\s*(?P<sign>[+-])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?)"
_CLOCK = re.compile(
    r"(?:(?<=\d)t|\b)(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    rf"\s*(?:(?P<half>[ap])\.?\s?m\.?)?\s*(?P<zone>{_OFFSET})?(?!\S)"
)
_MIDNIGHT = re.compile(r"[t ](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?am)$", re.IGNORECASE)
_ON_A_DIAL = re.compile(r"(?<![\d:+-])(?:0?[1-9]|1[0-2]):\d\d(?::\d\d)?$")
_HALF_OF_DAY = re.compile(r"[ap]\.? ?m\.?", re.IGNORECASE)
_UNDER_FOUR_HOURS = re.compile(r"0?[0-3]:\d\d(?::\d\d(?:[.,]\d+)?)?")
_FILLER = re.compile(r"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|at|of)\b|(?<=\d)(?:st|nd|rd|th)\b|(?<=sep)t\b")
_PLAIN_DATES = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%b %d %y")
_ORDERED_DATES = (("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y"), ("%y %m %d",))

_Time: TypeAlias = tuple[float, ...]
"""In ms, what the clock showed under each of `DATE_ORDERS` (NaN if no date), then its offset (NaN if not given)."""


def whole_times(columns: Mapping[str, Cells]) -> tuple[Cells, list[str]]:
    """Date and time in one, from those of the columns `ts`, `date` and `time` that a table has; and which it took."""
    clocks = [name for name, cells in columns.items() if any(map(_CLOCK.fullmatch, _sample(cells)))]
    dated = [name for name in columns if name not in clocks] or clocks
    timed = [name for name in dated if any(map(_has_time_of_day, _sample(columns[name])))]
    main = "ts" if "ts" in dated else (timed or dated)[0]
    # Beside `date`, a `time` that cannot be read must be refused, or a day's readings would all fall on midnight.
    clock = next(iter(clocks), "time" if main == "date" and "time" in columns else main)
    if main in timed or clock == main:
        return columns[main], [main]
    return _joined(as_cells(columns[main].map(lambda cell: _MIDNIGHT.sub("", cell))), columns[clock]), [main, clock]


def with_half_of_day(times: Cells, columns: Iterable[Cells]) -> "tuple[Cells, Cells | None]":
    """Times on a 12-hour dial, completed by the column that holds only AM and PM, if there is one; and that column."""
    for cells in columns if all(map(_ON_A_DIAL.search, times.cat.categories)) else ():
        if (filled := list(filter(None, cells.cat.categories))) and all(map(_HALF_OF_DAY.fullmatch, filled)):
            return _joined(times, cells), cells
    return times, None


def check_not_durations(cells: Cells) -> None:
    """Few people measure only in the small hours, and few workouts last longer."""
    if all(map(_UNDER_FOUR_HOURS.fullmatch, cells.cat.categories)):
        raise UserError(
            f"every {quoted(cells.name)} is below 4:00, such as {quoted(cells.iloc[0])}, so it may be a duration; "
            f"if so, rename that column, and if it is the time of day, add --column time={cells.name}"
        )


def _joined(first: Cells, second: Cells) -> Cells:
    for cells in (first, second):
        if "" in cells.cat.categories:
            problem = f"{quoted(cells.name)} is empty; fill it in, or remove the row if it is not a reading"
            raise BadLine(first_line(cells, ""), problem)
    return as_cells(first.astype(str) + " " + second.astype(str))


def _sample(cells: Cells) -> list[str]:
    return [cell.lower() for cell in cells.cat.categories[:100]]


def _has_time_of_day(text: str) -> bool:
    """A workbook gives a bare date as its midnight. Nine digits are more than a date has, so they are Unix time."""
    return bool(re.search(r"\d:\d|\dt\d|\d{9}", _MIDNIGHT.sub("", text)) or _GROUPED.fullmatch(text))


def read_times(cells: Cells, who: Ints, timezone: str | None, dates: str | None) -> tuple[Ints, str | None]:
    """Each row's instant, and the date order if it had to be worked out. `who` tells whose clock wrote each row."""
    zone = time_zone(timezone) if timezone else None
    times = np.empty((len(cells.cat.categories), len(DATE_ORDERS) + 1))
    for code, text in enumerate(cells.cat.categories):
        try:
            times[code] = _read_time(text)
        except UserError as error:
            raise BadLine(first_line(cells, text), error) from None
    codes = cells.cat.codes.to_numpy()
    shown, inferred = _settle_order(cells, dict(zip(DATE_ORDERS, times.T, strict=False)), dates)
    ts = (shown - times[:, -1])[codes]
    if (local := np.isnan(ts)).any():
        if zone is None:
            raise _fault(cells, local, "has no time zone; name it, as in --timezone America/Chicago or --timezone UTC")
        ts[local] = _localize(cells[local], shown[codes][local], who[local], zone)
    if (outside := (ts < EARLIEST) | (ts >= LATEST)).any():
        raise _fault(cells, outside, "is not between the years 2000 and 2200; correct it or remove the row")
    # Saved a second time, 1.76723E+12 becomes 1767230000000, and a patient's readings pile up on such times.
    if all(text.endswith("0000") and text.isdigit() for text in cells.cat.categories) and not (ts % _SIX_DIGITS).any():
        piled = pd.DataFrame({"who": who, "ts": ts}).duplicated().to_numpy()
        if piled.any():
            raise _fault(cells, piled, _ROUNDED)
    return ts.round().astype(np.int64), inferred


def moment_reader(column: Iterable[str], zone: tzinfo) -> Callable[[str], int]:
    """For a column of unrelated dates or times, where a bad one spoils no other. Its cells settle the date order."""
    times = {}
    for text in set(column):
        with suppress(UserError):
            times[text] = _read_time(text)
    orders = range(len(DATE_ORDERS))
    shared = [order for order in orders if not any(math.isnan(time[order]) for time in times.values())]

    def read(text: str) -> int:
        try:
            *shown, offset = _read_time(text)
        except UserError:
            raise UserError(f"{quoted(text)} is not a date; write it as 2026-01-31") from None
        meanings = {shown[order] for order in shared or orders if not math.isnan(shown[order])}
        if len(meanings) != 1:
            raise UserError(f"{quoted(text)} leaves open which is the day and which the month; write it as 2026-01-31")
        if not EARLIEST <= (ts := meanings.pop()) < LATEST:
            raise UserError(f"{quoted(text)} is not between the years 2000 and 2200")
        if math.isnan(offset):
            return round(as_datetime(round(ts)).replace(tzinfo=zone).timestamp() * SECOND)
        return round(ts - offset)

    return read


def _read_time(text: str) -> _Time:
    if not text:
        raise UserError("ts is empty; fill it in, or remove the row if it is not a reading")
    if _DAY_NUMBER.fullmatch(text.partition(" ")[0]):
        raise UserError(f"ts {quoted(text)} looks like a spreadsheet's day number; format the column as date and time")
    if spells_date(text):
        return _read_spelled(f"{text[:4]}-{text[4:6]}-{text[6:8]}")
    if text.isdigit():
        return _instant(text)
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    if number := _NUMBER.fullmatch(text):
        if int(number["exponent"] or 0) > len(number["decimals"] or ""):
            raise UserError(f"ts {quoted(text)} {_ROUNDED}")
        return _instant(with_decimal_point(text))
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        return _read_spelled(text)
    return _instant(text) if moment.tzinfo else (*[_shown(moment)] * len(DATE_ORDERS), math.nan)


def _instant(text: str) -> _Time:
    return *[parse_ts(text)] * len(DATE_ORDERS), 0


def _read_spelled(text: str) -> _Time:
    date, since_midnight, offset = text.lower(), 0.0, math.nan
    if clock := _CLOCK.search(date):
        date = f"{date[: clock.start()]} {date[clock.end() :]}"
        hour = int(clock["hour"])
        if clock["half"]:
            hour = hour % 12 + 12 * (clock["half"] == "p")
        seconds = float(with_decimal_point(clock["second"] or "0"))
        since_midnight = hour * HOUR + int(clock["minute"]) * MINUTE + seconds * SECOND
        offset = _offset(clock) if clock["zone"] else math.nan
    midnights = _midnights(date)
    if all(map(math.isnan, midnights)):
        raise UserError(f"ts {quoted(text)} is not a time; give Unix time or ISO 8601, as in 2026-01-31T14:30:00Z")
    return *(midnight + since_midnight for midnight in midnights), offset


@lru_cache(maxsize=1024)
def _midnights(date: str) -> tuple[float, ...]:
    words = " ".join(re.findall(r"\d+|[^\W\d]+|:", _FILLER.sub("", date)))

    def midnight(forms: tuple[str, ...]) -> float:
        for form in forms:
            with suppress(ValueError):
                return _shown(datetime.strptime(words, form).replace(tzinfo=UTC))
        return math.nan

    return tuple(midnight(forms + _PLAIN_DATES) for forms in _ORDERED_DATES)


def _settle_order(cells: Cells, shown: dict[str, Floats], dates: str | None) -> tuple[Floats, str | None]:
    """The clock's times under the one order that the whole column follows."""
    codes = cells.cat.codes.to_numpy()
    if dates and dates.lower() not in shown:
        raise UserError(f"--dates is {quoted(dates)}; give one of {', '.join(shown)}")
    orders = [dates.lower()] if dates else list(shown)
    fitting = [order for order in orders if not np.isnan(shown[order]).any()]
    if not fitting:
        best = max(orders, key=lambda order: np.isnan(shown[order])[codes].argmax())
        remedy = "correct it, or change --dates" if dates else "write every date in the same order"
        raise _fault(cells, np.isnan(shown[best])[codes], f"is not a date as {DATE_ORDERS[best]}; {remedy}")
    differing = np.ptp([shown[order] for order in fitting], axis=0) > 0
    if not differing.any():
        return shown[fitting[0]], fitting[0] if len(fitting) == 1 and not dates else None
    # Read in the wrong order, a recording that runs from one day into the next leaps by a month.
    continuous = [order for order in fitting if _is_continuous(shown[order])]
    if len(continuous) != 1:
        meanings = " or ".join(DATE_ORDERS[order] for order in fitting)
        options = " or ".join(f"--dates {order}" for order in fitting)
        raise _fault(cells, differing[codes], f"could be {meanings}; add {options}")
    return shown[continuous[0]], continuous[0]


def _is_continuous(times: Floats) -> bool:
    """At least hourly and never off for a whole day. Sparser readings may well be a month apart."""
    steps = np.diff(np.unique(times))
    return bool(steps.size and np.median(steps) <= HOUR and steps.max() < DAY)


def _localize(cells: Cells, shown: Floats, who: Ints, zone: tzinfo) -> Floats:
    # A date far out of range is refused later; here it must only not overflow.
    clock = pd.DatetimeIndex(shown.clip(EARLIEST - DAY, LATEST + DAY).round().astype("datetime64[ms]"))
    passes = [clock.tz_localize(zone, np.full(len(clock), summer), "NaT") for summer in (True, False)]
    if (skipped := np.asarray(passes[0].isna())).any():
        raise _fault(cells, skipped, f"was skipped when the clocks went forward in {zone}; check --timezone")
    first, second = np.sort([each.tz_convert(None).to_numpy("datetime64[ms]").astype(float) for each in passes], axis=0)
    twice = first != second
    for patient in np.unique(who[twice]):
        rows = np.flatnonzero(who == patient)
        ts = _across_repeated_hours(first[rows], second[rows])
        if ts is None:
            problem = f"came twice when the clocks went back in {zone}, and the order of the rows does not tell which"
            raise _fault(cells, twice & (who == patient), f"{problem}; add its offset, as in 01:30:00-05:00")
        first[rows] = ts
    return np.asarray(first)


def _across_repeated_hours(first: Floats, second: Floats) -> Floats | None:
    """One patient's times, if the rows are in order and show the clock going back once in each repeated hour."""
    twice = first != second
    # Hourly readings show it by a repeated time, which proves nothing if other times repeat too.
    shares_times = len(np.unique(first[~twice])) < (~twice).sum() or twice.all()
    ts = first.copy()
    rows = np.flatnonzero(twice)
    for hour in np.split(rows, np.flatnonzero(np.abs(np.diff(first[rows])) > DAY) + 1):
        steps = np.diff(first[hour])
        turns = np.flatnonzero(steps < 0 if shares_times else steps <= 0)
        if len(turns) != 1:
            return None
        later = hour[turns[0] + 1 :]
        ts[later] = second[later]
    return ts if (np.diff(ts) >= 0).all() else None


def time_zone(name: str) -> tzinfo:
    if offset := re.fullmatch(_OFFSET, name.lower()):
        return fixed_zone(timedelta(milliseconds=_offset(offset)))
    for known in available_timezones():
        if known.lower() == name.lower():
            return ZoneInfo(known)
    raise UserError(f"--timezone {quoted(name)} is unknown; give a name such as America/Chicago, or UTC+01:00")


def _offset(written: re.Match[str]) -> int:
    size = int(written["hours"] or 0) * HOUR + int(written["minutes"] or 0) * MINUTE
    return -size if written["sign"] == "-" else size


def _shown(moment: datetime) -> float:
    return moment.replace(tzinfo=UTC).timestamp() * SECOND


def _fault(cells: Cells, rows: Flags, problem: str) -> BadLine:
    row = int(rows.argmax())
    return BadLine(cells.index[row], f"ts {quoted(cells.iloc[row])} {problem}")
