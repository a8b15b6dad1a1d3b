"""A patient's rhythm over time, their ECG, and the strip of an alert."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
import numpy as np
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from pulseward.api.access import TheirAlert, TheirPatient
from pulseward.api.context import Context, Ctx
from pulseward.api.shapes import Instant, Line, Time
from pulseward.core import clock
from pulseward.core.errors import NotFound, UserError, quoted
from pulseward.core.rhythm import COUNTS, Rhythm
from pulseward.core.rhythm import Episode as StoredEpisode
from pulseward.ingest.decoding import MAX_AHEAD
from pulseward.store.rhythm import episodes, strips, waveforms

router = APIRouter(tags=["rhythm"])

LONGEST_TRACE = 10 * clock.MINUTE
_LONGEST_PERIOD, _MOST_LISTED, _MOST_SUMMED = 366 * clock.DAY, 20_000, 500_000
_LIVE = 10 * clock.SECOND

Start = Annotated[Instant | None, Query(alias="from")]
End = Annotated[Instant | None, Query(alias="to")]


class Episode(BaseModel):
    rhythm: str
    from_ts: Time
    to_ts: Time


class Burden(BaseModel):
    readable_seconds: float
    af_seconds: float
    af_burden: float | None = Field(description="The share of the readable time that was AF.")


class Day(Burden):
    date: date


class Recording(BaseModel):
    ts: Time
    end_ts: Time
    rhythm: str


class Summary(Burden):
    episodes: list[Episode]
    days: list[Day] = Field(description="Those on which any rhythm was read.")
    beats: int = Field(description="This and the other counts are of whole minutes that have ended.")
    ventricular_beats: int
    ventricular_runs: int = Field(description="Of three beats or more.")
    pauses: int
    recordings: list[Recording] = Field(description="Handheld ones. `/ecg?spot=true` gives their samples.")


class Beat(BaseModel):
    ts: int
    label: Literal["normal", "ventricular"]


class Trace(BaseModel):
    ts: int = Field(description="Of the first sample, in Unix milliseconds.")
    hz: float
    samples: list[float | None] = Field(description="In mV.")
    beats: list[Beat]


class Strip(Trace):
    at: int = Field(description="The moment that it is about.")
    moments: list[int] = Field(description="All those for which this alert keeps a strip.")


@router.get("/patients/{id}/rhythm")
async def get_rhythm(
    context: Ctx,
    patient: TheirPatient,
    start: Start = None,
    end: End = None,
    timezone: Annotated[Line, Query(description="In which days begin, such as `Europe/Paris`.")] = "UTC",
    listed: Annotated[bool, Query(alias="episodes", description="False leaves them out, however many.")] = True,
) -> Summary:
    """By default, of the last 24 hours."""
    start, end = checked_period(
        start or (end or clock.now()) - clock.DAY, end or clock.now() + MAX_AHEAD, _LONGEST_PERIOD
    )
    zone = zone_named(timezone)
    found = await episodes_of(context, patient.id, start, end, _MOST_LISTED if listed else _MOST_SUMMED)
    spots = await context.read(lambda connection: waveforms.recordings(connection, patient.id, start, end))
    counted = await context.history.run(
        context.series.read, "scores", patient.id, COUNTS[:-1], start, end + 1, None, 10**6
    )
    by_day = await context.history.run(rhythms_by_day, found, zone)
    return Summary.model_validate(
        burden_of(sum(by_day.values(), Counter[Rhythm]()))
        | dict(zip(COUNTS[:-1], np.nansum(counted.values, axis=0).tolist(), strict=True))
        | {"episodes": [each._asdict() | {"rhythm": each.rhythm.word} for each in found if listed]}
        | {"days": [burden_of(lengths) | {"date": day} for day, lengths in by_day.items()]}
        | {"recordings": [each._asdict() for each in spots]}
    )


@router.get("/patients/{id}/ecg", response_model=Trace)
async def get_ecg(
    context: Ctx,
    patient: TheirPatient,
    start: Start = None,
    end: End = None,
    spot: Annotated[bool, Query(description="Handheld recordings, in place of the continuous lead.")] = False,
) -> Response:
    """Up to ten minutes; by default, the newest ten seconds. If there is no ECG of the period, the answer is 404."""
    if not (start or end):
        end = await context.read(lambda connection: waveforms.newest(connection, patient.id, spot=spot)) or clock.now()
    first, last = checked_period(start or (end or 0) - _LIVE, end or (start or 0) + _LIVE, LONGEST_TRACE)
    return await _answer(context, lambda connection: waveforms.trace(connection, patient.id, first, last, spot=spot))


@router.get("/alerts/{id}/strip", response_model=Strip)
async def get_strip(
    context: Ctx, found: TheirAlert, at: Annotated[Instant | None, Query(description="Default: its onset.")] = None
) -> Response:
    """The ECG from 30 s before to 30 s after, as far as it has come; or the handheld recording that raised it."""
    patient, ts = found.alert.patient, at or found.alert.onset_ts
    moments = await context.read(lambda connection: strips.moments(connection, found.alert.id))

    def read(connection: Connection) -> waveforms.Trace | None:
        for recording in waveforms.recordings(connection, patient, ts, ts):
            return waveforms.trace(connection, patient, recording.ts, recording.end_ts, spot=True)
        period = ts - strips.REACH, ts + strips.REACH
        return waveforms.trace(connection, patient, *period) or waveforms.trace(connection, patient, *period, spot=True)

    return await _answer(context, read, at=ts, moments=moments)


async def episodes_of(
    context: Context, patient: str, start: int, end: int, most: int = _MOST_SUMMED
) -> list[StoredEpisode]:
    found = await context.read(lambda connection: episodes.within(connection, patient, start, end, most + 1))
    if len(found) > most:
        raise UserError(f"the period holds over {most:,} episodes; shorten it")
    return found


async def _answer(context: Context, read: Callable[[Connection], waveforms.Trace | None], **more: object) -> Response:
    def encoded(connection: Connection) -> bytes:
        if (trace := read(connection)) is None:
            raise NotFound("there is no ECG of that time")
        labels = np.where(trace.ventricular, "ventricular", "normal").tolist()
        beats = [{"ts": ts, "label": label} for ts, label in zip(trace.beats.tolist(), labels, strict=True)]
        return msgspec.json.encode(
            {"ts": trace.ts, "hz": trace.hz, "samples": trace.samples.tolist(), "beats": beats} | more
        )

    return Response(await context.read(encoded), media_type="application/json")


def checked_period(start: int, end: int, longest: int) -> tuple[int, int]:
    if start > end:
        raise UserError("`from` is after `to`")
    if end - start > longest:
        raise UserError(f"the period is {clock.spoken(end - start)}; the limit is {clock.spoken(longest)}")
    return start, end


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UserError(f"`timezone` is {quoted(name)}; give a name such as UTC or Europe/Paris") from None


def rhythms_by_day(found: Sequence[StoredEpisode], zone: ZoneInfo) -> dict[date, Counter[Rhythm]]:
    """The milliseconds of each rhythm."""
    days: dict[date, Counter[Rhythm]] = {}
    for _, rhythm, since, until in found:
        while since < until:
            day = datetime.fromtimestamp(since / clock.SECOND, zone).date()
            midnight = round(datetime.combine(day + timedelta(days=1), time(), zone).timestamp() * clock.SECOND)
            days.setdefault(day, Counter())[rhythm] += min(until, midnight) - since
            since = midnight
    return days


def burden_of(lengths: Counter[Rhythm]) -> dict[str, object]:
    readable, af = lengths.total() - lengths[Rhythm.UNREADABLE], lengths[Rhythm.AF]
    share = round(af / readable, 4) if readable else None
    return {"readable_seconds": readable / clock.SECOND, "af_seconds": af / clock.SECOND, "af_burden": share}
