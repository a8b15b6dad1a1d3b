"""The most recent input that was refused, for an admin to read."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, func, insert, select

from pulseward.core.errors import Refusal
from pulseward.store.tables import refusals

KEPT = 1000


def save(connection: Connection, new: Sequence[Refusal]) -> None:
    if new:
        connection.execute(insert(refusals), [refusal._asdict() for refusal in new[-KEPT:]])
        newest = select(func.max(refusals.c.id)).scalar_subquery()
        connection.execute(delete(refusals).where(refusals.c.id <= newest - KEPT))


def listed(connection: Connection, before: int | None, limit: int) -> list[tuple[int, Refusal]]:
    query = select(refusals).order_by(refusals.c.id.desc()).limit(limit)
    if before is not None:
        query = query.where(refusals.c.id < before)
    return [(row.id, Refusal(*row[1:])) for row in connection.execute(query)]
