"""Who has reviewed a patient on the worklist, what they saw, and what they wrote."""

import msgspec
from sqlalchemy import Connection, delete, insert, select, update

from pulseward.engine.worklist.needs import Marks
from pulseward.store.database import as_struct
from pulseward.store.retention import BITE
from pulseward.store.tables import patients, reviews


class Review(msgspec.Struct, frozen=True):
    patient: str
    by: str
    ts: int
    note: str | None
    reasons: list[str]
    """Those that it covered, in words."""
    marks: Marks
    """With those of earlier reviews that it does not replace."""


def add(connection: Connection, review: Review) -> None:
    # Two people who review at once take turns.
    if connection.scalar(select(patients.c.id).where(patients.c.id == review.patient).with_for_update()):
        last = update(reviews).where(reviews.c.patient == review.patient, reviews.c.is_last).values(is_last=False)
        earlier = connection.scalar(last.returning(reviews.c.marks)) or {}
        marks = earlier | review.marks
        connection.execute(insert(reviews).values(msgspec.structs.asdict(review) | {"marks": marks, "is_last": True}))


def last_of(connection: Connection, ids: list[str]) -> dict[str, Review]:
    rows = connection.execute(select(reviews).where(reviews.c.patient.in_(ids), reviews.c.is_last))
    return {row.patient: as_struct(row, Review) for row in rows}


def listed(connection: Connection, patient: str, before: int | None, limit: int) -> list[tuple[int, Review]]:
    """Newest first, each with its number."""
    query = select(reviews).where(reviews.c.patient == patient).order_by(reviews.c.id.desc()).limit(limit)
    rows = connection.execute(query if before is None else query.where(reviews.c.id < before))
    return [(row.id, as_struct(row, Review)) for row in rows]


def trim(connection: Connection, before: int) -> int:
    old = select(reviews.c.id).where(reviews.c.ts < before).limit(BITE)
    return connection.execute(delete(reviews).where(reviews.c.id.in_(old))).rowcount
