"""Who needs attention today and why, and the reviews that clear them."""

import math
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from pulseward.api.access import Anyone, Clinician, TheirPatient
from pulseward.api.auditing import note_shown
from pulseward.api.context import Ctx
from pulseward.api.shapes import Body, Limit, Line, Listing, Note, Position, Time, listing_of
from pulseward.core import clock
from pulseward.core.columns import Floats
from pulseward.core.errors import UserError
from pulseward.engine.worklist.needs import Caseload, Marks
from pulseward.engine.worklist.ranking import SHOWN_DAYS, Ranked, days_with_readings, last_reading, rank
from pulseward.engine.worklist.trends import weights
from pulseward.store import tables
from pulseward.store.programme import caseload, reviews
from pulseward.store.records import admissions, patients

router = APIRouter(tags=["programme"])


class Reason(BaseModel):
    kind: str
    text: str
    reviewed: bool


class Review(BaseModel):
    by: str
    ts: Time
    note: str | None
    reasons: list[str] = Field(description="Those that it covered.")


class Row(BaseModel):
    patient: str
    name: str | None = None
    record_number: str | None = None
    phone: str | None = None
    team: str | None = None
    dry_weight: float | None
    away_until: Time | None = Field(description="Null once it has passed.")
    reasons: list[Reason] = Field(description="Those that wait for a review first, each part gravest first.")
    days_with_readings: int | None = Field(description="Of the last 30. Null while earlier readings are being fetched.")
    last_reading_ts: Time | None
    trend: dict[str, list[float | None]] = Field(
        description="The last 30 days by UTC, oldest first: `weight`, the resting `hr` and the highest `sbp`."
    )
    review: Review | None = Field(description="The last one.")
    seen: str = Field(description="Send it with a review, which then covers no more than this row shows.")


class Worklist(Listing[Row]):
    due: int = Field(description="How many patients have a reason that waits for a review.")
    reviewed: int = Field(description="How many have reasons, all of them reviewed.")
    patients: int


class Reviewing(Body):
    note: Note | None = None
    seen: str | None = Field(None, max_length=8000, description="From the row. Without it, all that stands is covered.")


@router.get("/worklist")
async def get_worklist(
    request: Request,
    context: Ctx,
    user: Anyone,
    show: Literal["due", "reviewed", "all"] = "due",
    q: Annotated[Line, Query(description="As for `/patients`.")] = "",
    cursor: Position = None,
    limit: Limit = 100,
) -> Worklist:
    """Your patients at home, and any with a dry weight or `expect`, in order of need."""

    def read(connection: Connection) -> Worklist:
        cases = caseload.read(connection, patients.is_monitored(user, q), clock.now())
        ranked, start = rank(cases, kg := weights(cases)), cursor or 0
        due, needy = sum(bool(each.due) for each in ranked), sum(bool(each.due or each.reviewed) for each in ranked)
        chosen = {"due": ranked[:due], "reviewed": ranked[due:needy], "all": ranked}[show]
        items = _rows(connection, cases, kg, chosen[start : start + limit])
        following = str(start + limit) if start + limit < len(chosen) else None
        return Worklist(items=items, next=following, due=due, reviewed=needy - due, patients=len(ranked))

    listing = await context.read(read)
    note_shown(request, (row.patient for row in listing.items))
    return listing


@router.post("/patients/{id}/reviews", status_code=201)
async def review(context: Ctx, user: Clinician, patient: TheirPatient, reviewing: Reviewing) -> Review:
    """Clears the patient from the worklist until something new happens. It answers no alert."""
    now = clock.now()
    cases = await context.read(lambda connection: caseload.read(connection, tables.patients.c.id == patient.id, now))
    needs = [need for each in rank(cases, weights(cases)) for need in (*each.due, *each.reviewed)]
    marks = {need.kind: need.mark(now) for need in needs} if reviewing.seen is None else _unpack(reviewing.seen, now)
    covered = [need.words(need.row) for need in needs if need.is_covered(marks, now)]
    made = reviews.Review(patient.id, user.name, now, reviewing.note, covered, marks)
    await context.write(lambda connection: reviews.add(connection, made))
    return _shown(made)


@router.get("/patients/{id}/reviews")
async def list_reviews(
    context: Ctx, patient: TheirPatient, cursor: Position = None, limit: Limit = 100
) -> Listing[Review]:
    """Newest first."""
    found = await context.read(lambda connection: reviews.listed(connection, patient.id, cursor, limit + 1))
    return listing_of(found, limit, _shown)


def _rows(connection: Connection, cases: Caseload, kg: Floats, ranked: list[Ranked]) -> list[Row]:
    now, rows = cases.now, np.array([each.row for each in ranked], np.int64)
    ids = [cases.ids[each.row] for each in ranked]
    details, last_reviews = caseload.details(connection, ids), reviews.last_of(connection, ids)
    zone = ZoneInfo(admissions.policy(connection).timezone)
    offset = zone.utcoffset(clock.as_datetime(now).astimezone(zone))
    days = days_with_readings(cases.months.hours[rows], now, round(offset.total_seconds() * 1000) if offset else 0)
    trends, heard = {"weight": kg, "hr": cases.months.pulse, "sbp": cases.months.sbp_high}, last_reading(cases)
    shown = []
    for (row, due, reviewed), patient, count in zip(ranked, ids, days.tolist(), strict=True):
        monitoring, last = cases.monitoring[row], last_reviews.get(patient)
        fields = {
            "dry_weight": monitoring.dry_weight,
            "away_until": monitoring.away_until if (monitoring.away_until or 0) > now else None,
            "reasons": [
                {"kind": need.kind, "text": need.words(row), "reviewed": place >= len(due)}
                for place, need in enumerate(due + reviewed)
            ],
            "days_with_readings": count if cases.is_whole[row] else None,
            "last_reading_ts": int(heard[row]) or None,
            "trend": {
                name: [None if math.isnan(value) else value for value in values[row, -SHOWN_DAYS:].tolist()]
                for name, values in trends.items()
            },
            "review": last and _shown(last),
            "seen": _pack({need.kind: need.mark(now) for need in due + reviewed}),
        }
        shown.append(Row.model_validate(details.get(patient, {"patient": patient}) | fields))
    return shown


def _shown(review: reviews.Review) -> Review:
    return Review(by=review.by, ts=review.ts, note=review.note, reasons=review.reasons)


def _pack(marks: Marks) -> str:
    return urlsafe_b64encode(msgspec.json.encode(marks)).decode()


def _unpack(seen: str, now: int) -> Marks:
    try:
        marks = msgspec.json.decode(urlsafe_b64decode(seen), type=Marks)
    except (ValueError, msgspec.DecodeError):
        raise UserError("`seen` must be that of the patient's row in the worklist") from None
    return {kind: msgspec.structs.replace(mark, seen_ts=min(mark.seen_ts, now)) for kind, mark in marks.items()}
