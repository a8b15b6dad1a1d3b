"""What FHIR's search parameters ask for, and the Observations that answer."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

from pulseward.api.fhir.resources import KINDS, Resource, observation
from pulseward.api.fhir.waveforms import ECG_KINDS
from pulseward.core import clock
from pulseward.core.errors import UserError, quoted
from pulseward.ingest.formats.codes import ECG, ECG_STUDY, LOINC, MDC, MDC_OID, PRESSURE_PANEL, QUANTITY_OF
from pulseward.store.series.interface import Series

_DATE = re.compile(
    r"(?P<prefix>eq|gt|ge|lt|le|sa|eb)?(?P<year>\d{4})(-(?P<month>\d\d)(-(?P<day>\d\d)"
    r"(T(?P<time>\d\d:\d\d(:\d\d(\.\d{1,3})?)?)((?<=\.\d{3})\d{1,6})?"
    r"(?P<zone>Z|[-+ ]\d\d:\d\d)?)?)?)?",
    re.ASCII,
)
_PRECISION = {5: clock.MINUTE, 8: clock.SECOND, 10: 100, 11: 10, 12: 1}
"""By the length of the time of day."""
_KIND_OF = {PRESSURE_PANEL: "bp"} | {
    code: kind for code, name in QUANTITY_OF.items() for kind, vitals in KINDS.items() if name in vitals
}

_ECG_TOKENS = frozenset({ECG, f"{MDC}|{ECG}", f"{MDC_OID}|{ECG}", ECG_STUDY, f"{LOINC}|{ECG_STUDY}"})


def kinds_of(codes: Iterable[str]) -> list[str]:
    """A comma means "or", and a repeated parameter "and". A code that we do not have matches nothing.

    The ECG must be asked for by its code, or it would bury the vitals.
    """
    choices = [[token.strip() for token in choice.split(",")] for choice in codes]
    kinds = set(KINDS)
    for tokens in choices:
        if f"{LOINC}|" not in tokens:
            kinds &= {_KIND_OF.get(token.removeprefix(f"{LOINC}|")) for token in tokens}
    if choices and not any(map(_ECG_TOKENS.isdisjoint, choices)):
        kinds.update(ECG_KINDS)
    return sorted(kinds)


def period_of(dates: Iterable[str]) -> tuple[int, int]:
    """The start, and the end, which is excluded. A date stands for all of its year, day or second."""
    start, end = clock.EARLIEST, clock.LATEST
    for date in dates:
        prefix, first, after = _read_date(date)
        start = max(start, {"eq": first, "ge": first, "gt": after, "sa": after}.get(prefix, start))
        end = min(end, {"eq": after, "le": after, "lt": first, "eb": first}.get(prefix, end))
    return start, end


def observations(
    series: Series, patient: str, kinds: Sequence[str], period: tuple[int, int], count: int, cursor: str = ""
) -> list[tuple[str, Resource]]:
    """The first `count` in order of time, each with the cursor that starts a Bundle at it."""
    cursor_ts, _, cursor_kind = cursor.partition("-")
    since = (int(cursor_ts or 0), cursor_kind)
    start, end = max(period[0], since[0]), period[1]
    kinds = [kind for kind in kinds if kind in KINDS]
    fields = [name for kind in kinds for name in KINDS[kind]]
    if start >= end or not fields:
        return []
    # Each row gives at least one Observation, except the first if the Bundle before took them all.
    rows = series.read("vitals", patient, fields, start, end, None, count + 1)
    found = []
    for ts, row in zip(rows.ts.tolist(), rows.values.tolist(), strict=True):
        values = dict(zip(fields, row, strict=True))
        for kind in kinds:
            if (ts, kind) >= since and not all(math.isnan(values[name]) for name in KINDS[kind]):
                found.append((f"{ts}-{kind}", observation(patient, kind, ts, values)))
        if len(found) >= count:
            break
    return found[:count]


def _read_date(text: str) -> tuple[str, int, int]:
    advice = f"`date` is {quoted(text)}; give eq, gt, ge, lt, le, sa or eb and a date, as in ge2026-03-01T08:00:00Z"
    date = _DATE.fullmatch(text)
    if date is None:
        raise UserError(advice)
    try:
        first = datetime(int(date["year"]), int(date["month"] or 1), int(date["day"] or 1), tzinfo=UTC)
        if date["time"]:
            # A plus sign that was not escaped reaches us as a space.
            zone = (date["zone"] or "Z").replace(" ", "+")
            first = datetime.fromisoformat(f"{first.date()}T{date['time']}{zone}")
            after = first + timedelta(milliseconds=_PRECISION[len(date["time"])])
        elif date["day"]:
            after = first + timedelta(days=1)
        else:
            after = (first + timedelta(days=31 if date["month"] else 366)).replace(day=1)
    except (ValueError, OverflowError):
        raise UserError(advice) from None
    return date["prefix"] or "eq", round(first.timestamp() * 1000), round(after.timestamp() * 1000)
