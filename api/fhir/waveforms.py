"""The ECG as Observations: one for each minute of the clock that has any, and one for each handheld recording."""

from collections.abc import Iterator, Sequence
from itertools import islice

from sqlalchemy import Connection, false, select

from pulseward.api.fhir.resources import Resource, ecg_observation
from pulseward.core import clock
from pulseward.core.rhythm import LONGEST_SEGMENT
from pulseward.store import tables
from pulseward.store.rhythm import waveforms

ECG_KINDS = ("ecg", "spot")
MOST_IN_A_BUNDLE = 20
"""A minute takes 60 kB at 250 Hz."""


def ecg_observations(
    connection: Connection, patient: str, kinds: Sequence[str], period: tuple[int, int], count: int, cursor: str = ""
) -> list[tuple[str, Resource]]:
    """The first `count` of each kind that reach into the period, each with the cursor that starts a Bundle at it."""
    cursor_ts, _, cursor_kind = cursor.partition("-")
    since = (int(cursor_ts or 0), cursor_kind)
    start, end = max(period[0], since[0]), period[1]

    def of_kind(kind: str) -> Iterator[tuple[str, Resource]]:
        for ts, until in (_recordings if kind == "spot" else _minutes)(connection, patient, start, end):
            if (ts, kind) >= since:
                trace = waveforms.trace(connection, patient, ts, until, spot=kind == "spot")
                if trace and len(trace.samples):
                    is_whole = kind == "spot" or until <= clock.now()
                    yield f"{ts}-{kind}", ecg_observation(patient, kind, ts, trace, is_whole=is_whole)

    return [each for kind in kinds if kind in ECG_KINDS and start < end for each in islice(of_kind(kind), count)]


def _recordings(connection: Connection, patient: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    found = waveforms.recordings(connection, patient, start - LONGEST_SEGMENT, end - 1)
    return ((each.ts, each.end_ts) for each in found if each.end_ts > start)


def _minutes(connection: Connection, patient: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """It leaps from segment to segment, since a search may span years that have none."""
    row, minute = tables.waveforms.c, start - start % clock.MINUTE
    theirs = select(row.ts).where(row.patient == patient, row.spot == false(), row.retraction.is_(None))
    while minute < end:
        ahead = theirs.where(row.ts.between(minute - LONGEST_SEGMENT, end - 1), row.end_ts > minute)
        if (ts := connection.scalar(ahead.order_by(row.ts).limit(1))) is None:
            return
        minute = max(minute, ts - ts % clock.MINUTE)
        yield minute, minute + clock.MINUTE
        minute += clock.MINUTE
