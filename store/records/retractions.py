"""Each retraction with what it took, by which its readings are known when they come again, and it can be undone."""

from collections.abc import Sequence

from msgspec.structs import asdict
from sqlalchemy import Connection, delete, insert, select

from pulseward.engine.records import Retraction, Taken
from pulseward.store.database import as_struct
from pulseward.store.tables import retractions

_LISTED = select(*(retractions.c[name] for name in Retraction.__struct_fields__)).order_by(retractions.c.id.desc())


def save(connection: Connection, made: Sequence[tuple[Retraction, Taken]], undone: Sequence[int]) -> None:
    for retraction, taken in made:
        row = asdict(retraction) | asdict(taken)
        del row["id"]
        connection.execute(insert(retractions), row)
    if undone:
        connection.execute(delete(retractions).where(retractions.c.id.in_(undone)))


def listed(connection: Connection, patient: str | None = None) -> list[Retraction]:
    """Newest first; everyone's, unless a patient is named."""
    query = _LISTED.where(retractions.c.patient == patient) if patient else _LISTED
    return [as_struct(row, Retraction) for row in connection.execute(query)]


def taken_by(connection: Connection, retraction: int) -> Taken:
    query = select(*(retractions.c[name] for name in Taken.__struct_fields__)).where(retractions.c.id == retraction)
    row = connection.execute(query).first()
    return as_struct(row, Taken) if row else Taken(b"", b"", [])
