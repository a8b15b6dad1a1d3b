"""The log: one entry per committed batch, kept until its points are in the series store and a snapshot covers it.

Each shard of the patients has its own log, snapshot and engine. A single service is shard 0.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from pulseward.store import parcels
from pulseward.store.database import upsert
from pulseward.store.tables import log, shards, snapshot_parts

MOST_UNSENT = 500
"""Entries that are read at once."""
_APPEND = insert(log).returning(log.c.id)
_ROW = select(shards).where(shards.c.shard == bindparam("shard"))
_LOCKED_ROW = _ROW.with_for_update()


class Superseded(Exception):
    """The database has moved on from what this engine holds, so it may write nothing more."""


class Saved(NamedTuple):
    snapshot: str
    log_id: int
    """The last entry that it covers."""
    tick: int


@dataclass(frozen=True)
class Log:
    shard: int
    tenure: int
    """Goes up with each take-over. The broker chooses the worker; this only stops the one before from writing."""

    @classmethod
    def take_over(cls, connection: Connection, shard: int) -> Self:
        first = {"shard": shard, "tenure": 0, "sent": 0, "snapshot": "", "log_id": 0, "tick": 1}
        upsert(connection, shards, [first], keep=first.keys() - {"shard"})
        taken = update(shards).where(shards.c.shard == shard).values(tenure=shards.c.tenure + 1)
        return cls(shard, connection.execute(taken.returning(shards.c.tenure)).scalar_one())

    def check(self, connection: Connection, *, hold: bool = False) -> None:
        """With `hold`, no take-over can begin until this transaction ends."""
        if connection.execute(_LOCKED_ROW if hold else _ROW, {"shard": self.shard}).one().tenure != self.tenure:
            raise Superseded("it went to another worker")

    def append(self, connection: Connection, batch: bytes, points: bytes) -> int:
        return int(connection.execute(_APPEND, {"shard": self.shard, "batch": batch, "points": points}).scalar_one())

    def last_id(self, connection: Connection) -> int:
        return connection.scalar(select(func.max(log.c.id)).where(log.c.shard == self.shard)) or 0

    def batches_after(self, connection: Connection, log_id: int) -> Iterator[tuple[int, bytes]]:
        query = select(log.c.id, log.c.batch).where(log.c.shard == self.shard).order_by(log.c.id).limit(50)
        while rows := connection.execute(query.where(log.c.id > log_id)).all():
            yield from ((row.id, row.batch) for row in rows)
            log_id = rows[-1].id

    def unsent(self, connection: Connection, most_bytes: int) -> list[tuple[int, bytes]]:
        """The oldest entries whose points are not yet in the series store."""
        sent = connection.execute(_ROW, {"shard": self.shard}).one().sent
        waiting, last = (log.c.shard == self.shard, log.c.id > sent), None
        sizes = select(log.c.id, func.length(log.c.points)).where(*waiting).order_by(log.c.id).limit(MOST_UNSENT)
        for last, size in connection.execute(sizes).all():  # noqa: B007
            if (most_bytes := most_bytes - size) <= 0:
                break
        query = select(log.c.id, log.c.points).where(*waiting, log.c.id <= (last or 0)).order_by(log.c.id)
        return [(row.id, row.points) for row in connection.execute(query)] if last else []

    def mark_sent(self, connection: Connection, log_id: int) -> None:
        self._advance(connection, sent=log_id)

    def add_part(self, connection: Connection, snapshot: str, part: bytes) -> None:
        """A large snapshot takes many small transactions, between which the engine can commit."""
        connection.execute(insert(snapshot_parts), {"shard": self.shard, "snapshot": snapshot, "part": part})

    def adopt(self, connection: Connection, saved: Saved) -> None:
        """Once all its parts are stored."""
        self._advance(connection, **saved._asdict())
        others = snapshot_parts.c.shard == self.shard, snapshot_parts.c.snapshot != saved.snapshot
        connection.execute(delete(snapshot_parts).where(*others))

    def saved(self, connection: Connection) -> tuple[Saved, Iterator[bytes]]:
        row = connection.execute(_ROW, {"shard": self.shard}).one()
        own = snapshot_parts.c.shard == self.shard, snapshot_parts.c.snapshot == row.snapshot
        ids = connection.scalars(select(snapshot_parts.c.id).where(*own).order_by(snapshot_parts.c.id)).all()
        parts = (
            connection.scalars(select(snapshot_parts.c.part).where(snapshot_parts.c.id == each)).one() for each in ids
        )
        return Saved(row.snapshot, row.log_id, row._mapping[shards.c.tick]), parts

    def _advance(self, connection: Connection, **values: object) -> None:
        self.check(connection, hold=True)
        changed = update(shards).where(shards.c.shard == self.shard).values(values)
        sent, covered = connection.execute(changed.returning(shards.c.sent, shards.c.log_id)).one()
        connection.execute(delete(log).where(log.c.shard == self.shard, log.c.id <= min(sent, covered)))


def count_unsent(connection: Connection, up_to: int | None = None, patient: str | None = None) -> int:
    """Entries and parcels. With `patient`, other patients' parcels do not count."""
    waiting = select(func.count()).select_from(log.join(shards, shards.c.shard == log.c.shard))
    entries = connection.scalar(waiting.where(log.c.id > shards.c.sent, log.c.id <= (up_to or log.c.id))) or 0
    return entries + parcels.count_waiting(connection, patient)


def newest(connection: Connection) -> int:
    return connection.scalar(select(func.max(log.c.id))) or 0
