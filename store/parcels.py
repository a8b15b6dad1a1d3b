"""Parcels: what was taken out of the log's way, and has yet to reach the series store."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select, update

from pulseward.store.series.interface import Points, Removal, divided, pack, unpack
from pulseward.store.tables import held_back

_ORIGIN = func.coalesce(held_back.c.origin, held_back.c.id)


class Parcel(NamedTuple):
    """One removal, or some points."""

    items: Sequence[Points | Removal]
    patient: str | None = None
    """For a removal, and the points that must follow it. A patient's are sent strictly in turn."""
    tries: int = 0
    due_ts: int = 0
    """Set once the store has refused it and cutting is of no more use."""
    origin: int | None = None
    """The id of the parcel that it was cut from, whose place it has among the removals."""

    @property
    def batches(self) -> list[Points]:
        return [each for each in self.items if isinstance(each, Points)]

    @property
    def removals(self) -> list[Removal]:
        return [each for each in self.items if isinstance(each, Removal)]


def add(connection: Connection, shard: int, parcels: Sequence[Parcel]) -> None:
    for parcel in parcels:
        fields = parcel._asdict()
        connection.execute(insert(held_back), {"shard": shard, "points": pack(fields.pop("items")), **fields})


def next_due(connection: Connection, shard: int, now: int) -> tuple[int, Parcel] | None:
    """The least tried first, so that what keeps failing comes after everything else."""
    earlier = held_back.alias()
    waits = select(earlier.c.id).where(earlier.c.patient == held_back.c.patient, earlier.c.id < held_back.c.id)
    due = select(held_back).where(held_back.c.shard == shard, held_back.c.due_ts <= now, ~waits.exists())
    row = connection.execute(due.order_by(held_back.c.tries, held_back.c.id).limit(1)).first()
    return (row.id, _parcel(row)) if row else None


def put_off(connection: Connection, parcel_id: int, tries: int, due_ts: int) -> None:
    connection.execute(update(held_back).where(held_back.c.id == parcel_id).values(tries=tries, due_ts=due_ts))


def hasten(connection: Connection, shard: int) -> None:
    connection.execute(update(held_back).where(held_back.c.shard == shard, held_back.c.due_ts > 0).values(due_ts=1))


def drop(connection: Connection, parcel_id: int) -> None:
    connection.execute(delete(held_back).where(held_back.c.id == parcel_id))


def any_refused(connection: Connection, shard: int) -> bool:
    refused = select(held_back.c.id).where(held_back.c.shard == shard, held_back.c.due_ts > 0)
    return connection.scalar(refused.limit(1)) is not None


def pending_removals(connection: Connection, shard: int) -> list[Removal]:
    rows = connection.execute(select(held_back).where(held_back.c.shard == shard, held_back.c.patient.is_not(None)))
    return [removal for row in rows for removal in _parcel(row).removals]


def earlier_of(connection: Connection, shard: int, patient: str, before: int) -> Iterator[tuple[int, list[Points]]]:
    """The parcels with points of this patient that were logged before another parcel."""
    for parcel_id in connection.scalars(
        select(held_back.c.id).where(held_back.c.shard == shard, before > _ORIGIN)
    ).all():
        batches = _parcel(connection.execute(select(held_back).where(held_back.c.id == parcel_id)).one()).batches
        if any(patient in points.patients for points in batches):
            yield parcel_id, batches


def repack(connection: Connection, parcel_id: int, batches: Sequence[Points]) -> None:
    if batches:
        connection.execute(update(held_back).where(held_back.c.id == parcel_id).values(points=pack(batches)))
    else:
        drop(connection, parcel_id)


def count_waiting(connection: Connection, patient: str | None) -> int:
    """Those that have not been refused. For a patient: theirs, and any that is or follows a removal of theirs."""
    unrefused = held_back.c.due_ts == 0
    counted = held_back.c.patient == patient if patient else unrefused
    count = connection.scalar(select(func.count()).select_from(held_back).where(counted)) or 0
    return count + (len(points_of(connection, patient, unrefused, held_back.c.patient.is_(None))) if patient else 0)


def points_of(connection: Connection, patient: str, *among: ColumnElement[bool]) -> list[Points]:
    name, held = patient.encode(), connection.scalars(select(held_back.c.points).where(*among))
    # Most parcels need not be unpacked to see that they lack the patient.
    items = (each for packed in held if name in packed for each in unpack(packed))
    return divided((each for each in items if isinstance(each, Points)), lambda points: points.rows_of([patient]))[0]


def _parcel(row: Row[Any]) -> Parcel:
    return Parcel(unpack(row.points), row.patient, row.tries, row.due_ts, row.origin or row.id)
