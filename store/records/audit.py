"""Who read or changed what, and when."""

from typing import NamedTuple

from sqlalchemy import Connection, insert, select

from pulseward.store.tables import audit


class Entry(NamedTuple):
    ts: int
    user: str
    action: str
    """The method and the path, or the command."""
    patient: str | None = None
    status: int | None = None
    detail: str | None = None
    """What was sent, or the patients that a list showed."""


def record(connection: Connection, *entries: Entry) -> None:
    connection.execute(insert(audit), [entry._asdict() for entry in entries])


def listed(
    connection: Connection, before: int | None, limit: int, user: str | None, patient: str | None
) -> list[tuple[int, Entry]]:
    query = select(audit).order_by(audit.c.id.desc()).limit(limit)
    if before is not None:
        query = query.where(audit.c.id < before)
    if user:
        query = query.where(audit.c.user == user)
    if patient:
        query = query.where((audit.c.patient == patient) | audit.c.detail.contains(f'"{patient}"', autoescape=True))
    return [(row.id, Entry(*row[1:])) for row in connection.execute(query)]
