"""Each retraction with what it took, by which its readings are known when they come again, and it can be undone."""

from msgspec.structs import asdict
from sqlalchemy import Connection, delete, insert, select

from pulseward.engine.records import Retraction, Taken
from pulseward.store.database import as_struct
from pulseward.store.rhythm import episodes, waveforms
from pulseward.store.tables import retractions

_LISTED = select(*(retractions.c[name] for name in Retraction.__struct_fields__)).order_by(retractions.c.id.desc())


def save(connection: Connection, retraction: Retraction, taken: Taken, *, with_rhythm: bool) -> None:
    row = asdict(retraction) | asdict(taken)
    del row["id"]
    number = connection.execute(insert(retractions).returning(retractions.c.id), row).scalar_one()
    for store in (waveforms, episodes) if with_rhythm else ():
        store.retract(connection, retraction.patient, retraction.since, retraction.until, number)


def undo(connection: Connection, patient: str, retraction: int) -> None:
    connection.execute(delete(retractions).where(retractions.c.id == retraction))
    for store in (waveforms, episodes):
        store.restore(connection, patient, retraction)


def listed(connection: Connection, patient: str | None = None) -> list[Retraction]:
    """Newest first; everyone's, unless a patient is named."""
    query = _LISTED.where(retractions.c.patient == patient) if patient else _LISTED
    return [as_struct(row, Retraction) for row in connection.execute(query)]


def taken_by(connection: Connection, retraction: int) -> Taken:
    query = select(*(retractions.c[name] for name in Taken.__struct_fields__)).where(retractions.c.id == retraction)
    row = connection.execute(query).first()
    return as_struct(row, Taken) if row else Taken(b"", b"", [])
