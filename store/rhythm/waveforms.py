"""Each segment of ECG with its beats, compressed to about a byte a sample, in whole microvolts."""

import math
import zlib
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Row, func, select, true, update

from pulseward.core.clock import SECOND
from pulseward.core.columns import Flags, Floats, Ints
from pulseward.core.compiling import compiled
from pulseward.core.rhythm import LONGEST_SEGMENT, Segment
from pulseward.engine.stages.hearing import Heard, Traced
from pulseward.store.database import insert_new
from pulseward.store.tables import waveforms

_LOST, _HIGHEST = -(2**30), 2**29
_KNOWN_WITHIN = 10 * SECOND
"""A beat is stored with the segment that it took to find it, which may be a later one than its own."""


class Trace(NamedTuple):
    ts: int
    hz: float
    samples: Floats
    """In mV; NaN where there is none."""
    beats: Ints
    ventricular: Flags


class Recording(NamedTuple):
    """A handheld one."""

    ts: int
    end_ts: int
    rhythm: str


def rows_of(heard: Heard, now: int) -> list[dict[str, Any]]:
    """Made outside the transaction, since compressing takes time."""
    rows = [_row(segment, beats, None, now) for traced in heard.traced for segment, beats in _with_beats(traced)]
    spots = {
        (segment.patient, segment.ts): _row(
            segment, _marks(verdict.beats, verdict.ventricular), verdict.rhythm.word, now
        )
        for segment, verdict in heard.spots
    }
    return [*rows, *spots.values()]


def save(connection: Connection, rows: Sequence[dict[str, Any]]) -> None:
    """A recording that is sent again stays as it is, retracted or not."""
    insert_new(connection, waveforms, rows)


def trace(connection: Connection, patient: str, start: int, end: int, *, spot: bool = False) -> Trace | None:
    """What there is of the period, at the rate of its first segment."""
    near = waveforms.c.ts.between(start - LONGEST_SEGMENT, end + _KNOWN_WITHIN), waveforms.c.end_ts > start
    found = connection.execute(select(waveforms).where(*_of(patient, spot), *near).order_by(waveforms.c.ts)).all()
    if not (rows := [row for row in found if row.ts < end]):
        return None
    hz, first = rows[0].hz, rows[0].ts
    origin = first + max(0, math.ceil((start - first) * hz / 1000)) * 1000 / hz
    samples = np.full(
        max(0, math.floor((min(end, max(row.end_ts for row in rows)) - origin) * hz / 1000 + 0.5)), np.nan
    )
    for row in rows:
        own, place = _at_rate(row, hz), round((row.ts - origin) * hz / 1000)
        part = own[max(0, -place) : max(0, len(samples) - place)]
        samples[max(0, place) : max(0, place) + len(part)] = part
    marks = np.sort(np.frombuffer(b"".join(row.beats for row in found), "<i8"))
    marks = marks[(start <= marks // 2) & (marks // 2 < end)]
    return Trace(round(origin), hz, samples, marks // 2, marks % 2 == 1)


def newest(connection: Connection, patient: str, *, spot: bool = False) -> int | None:
    """The end of the last continuous ECG, or handheld recording."""
    query = select(waveforms.c.end_ts).where(*_of(patient, spot)).order_by(waveforms.c.ts.desc())
    end: int | None = connection.scalar(query.limit(1))
    return end


def recordings(connection: Connection, patient: str, start: int, end: int) -> list[Recording]:
    query = select(waveforms.c.ts, waveforms.c.end_ts, waveforms.c.verdict).order_by(waveforms.c.ts)
    return [
        Recording(*row)
        for row in connection.execute(query.where(*_of(patient, True), waveforms.c.ts.between(start, end)))
    ]


def last_recordings(connection: Connection, ids: Collection[str]) -> dict[str, int]:
    """When each of these patients last made a handheld recording, if they have."""
    theirs = waveforms.c.patient.in_(ids), waveforms.c.spot == true(), waveforms.c.retraction.is_(None)
    query = select(waveforms.c.patient, func.max(waveforms.c.ts)).where(*theirs).group_by(waveforms.c.patient)
    return {row[0]: row[1] for row in connection.execute(query)}


def everything(connection: Connection, patient: str) -> Iterator[tuple[Segment, bool]]:
    """With whether it is retracted."""
    query = select(waveforms).where(waveforms.c.patient == patient).order_by(waveforms.c.spot, waveforms.c.ts)
    for row in connection.execute(query.execution_options(yield_per=500)):
        yield Segment(patient, row.ts, row.hz, _unpack(row.samples), row.spot), row.retraction is not None


def retract(connection: Connection, patient: str, since: int, until: int, retraction: int) -> None:
    """Every segment that reaches into the period."""
    within = waveforms.c.ts.between(since - LONGEST_SEGMENT, until), waveforms.c.end_ts > since
    for spot in (False, True):
        connection.execute(update(waveforms).where(*_of(patient, spot), *within).values(retraction=retraction))


def restore(connection: Connection, patient: str, retraction: int) -> None:
    taken = waveforms.c.patient == patient, waveforms.c.retraction == retraction
    connection.execute(update(waveforms).where(*taken).values(retraction=None))


def _of(patient: str, spot: bool) -> tuple[ColumnElement[bool], ...]:
    return waveforms.c.patient == patient, waveforms.c.spot == spot, waveforms.c.retraction.is_(None)


def _with_beats(traced: Traced) -> Iterator[tuple[Segment, bytes]]:
    beats, marks = traced.beats, defaultdict[str, list[tuple[int, int]]](list)
    for slot, known, mark in zip(
        beats.slots.tolist(), beats.known.tolist(), (2 * beats.ts + beats.ventricular).tolist(), strict=True
    ):
        marks[traced.patients[slot]].append((known, mark))
    last = {segment.patient: segment for segment in traced.segments}
    for segment in traced.segments:
        waiting = marks[segment.patient]
        count = len(waiting) if segment is last[segment.patient] else bisect_right(waiting, (segment.end, math.inf))
        yield segment, np.array([mark for _, mark in waiting[:count]], "<i8").tobytes()
        del waiting[:count]


def _marks(ts: Ints, ventricular: Flags) -> bytes:
    return (2 * ts + ventricular).astype("<i8").tobytes()


def _row(segment: Segment, beats: bytes, verdict: str | None, now: int) -> dict[str, Any]:
    times = {"ts": segment.ts, "end_ts": round(segment.end), "stored_ts": now}
    content = {"hz": segment.hz, "samples": _pack(segment.samples), "beats": beats, "verdict": verdict}
    return {"patient": segment.patient, "spot": segment.spot, "kept": False, **times, **content}


def _pack(samples: NDArray[np.float32]) -> bytes:
    """Steps are small, so with their signs folded in and their bytes sorted by weight, most of it is runs of zero."""
    return zlib.compress(_as_steps(samples).view(np.uint8).reshape(-1, 4).T.tobytes(), 1)


def _unpack(packed: bytes) -> NDArray[np.float32]:
    folded = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(4, -1).T.copy().view("<u4")[:, 0].astype(np.int64)
    microvolts = ((folded >> 1) ^ -(folded & 1)).cumsum()
    return np.where(microvolts == _LOST, np.nan, microvolts / 1000).astype(np.float32)


def _at_rate(row: Row[Any], hz: float) -> Floats:
    samples = _unpack(row.samples).astype(float).round(3)
    if row.hz != hz:
        places = np.arange(round(len(samples) * hz / row.hz)) * row.hz / hz
        samples = np.interp(places, np.arange(len(samples)), samples).round(3)
    return samples


@compiled
def _as_steps(samples: NDArray[np.float32]) -> NDArray[np.uint32]:
    steps, before = np.empty(len(samples), np.uint32), 0
    for index, sample in enumerate(samples):
        microvolts = _LOST if np.isnan(sample) else round(min(max(1000.0 * float(sample), -_HIGHEST), _HIGHEST))
        step, before = microvolts - before, microvolts
        steps[index] = 2 * step if step >= 0 else -2 * step - 1
    return steps
