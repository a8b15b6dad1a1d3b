"""Each followed patient's month: as the engine has kept it, and what the series had to add."""

from collections.abc import Sequence

from sqlalchemy import Connection, select, true, update

from pulseward.engine.records import Entry
from pulseward.store.database import in_parts, upsert
from pulseward.store.tables import journals


def save(connection: Connection, entries: Sequence[Entry]) -> None:
    upsert(connection, journals, map(Entry._asdict, entries), keep=["followed_ts", "has_gaps"])
    afresh = update(journals).values(has_gaps=True, recalled=None, edition=journals.c.edition + 1)
    for some in in_parts(entry.patient for entry in entries if entry.has_gaps):
        connection.execute(afresh.where(journals.c.patient.in_(some)))


def with_gaps(connection: Connection, after: str, limit: int) -> dict[str, int]:
    """Patients in order, each with the edition of their journal."""
    query = select(journals.c.patient, journals.c.edition).where(journals.c.has_gaps == true())
    rows = connection.execute(query.where(journals.c.patient > after).order_by(journals.c.patient).limit(limit))
    return {row.patient: row.edition for row in rows}


def fill(connection: Connection, patient: str, edition: int, recalled: bytes) -> None:
    same = journals.c.patient == patient, journals.c.edition == edition
    connection.execute(update(journals).where(*same).values(has_gaps=False, recalled=recalled))
