"""Tells every member of a cluster how each shard's engine is doing. It chooses no worker: the broker does."""

import time
from threading import Event

import msgspec
from sqlalchemy import Connection

from pulseward.core import clock
from pulseward.core.errors import Unavailable
from pulseward.ingest.refusal_share import Tally
from pulseward.service.health.outages import Cause, Causes
from pulseward.store.database import Database
from pulseward.store.records import key_values

REPORT_EVERY = 3.0
_MISSED_AFTER = 20.0
"""Longer than it takes to replace a worker that hangs."""


class ShardStatus(msgspec.Struct):
    shard: int
    ts: int
    causes: dict[Cause, str]
    tally: Tally


def report(connection: Connection, given: ShardStatus) -> None:
    key_values.put(connection, f"roll.{given.shard}", given)


class ShardStatuses:
    def __init__(self, database: Database, shards: int) -> None:
        self._database, self._shards = database, shards
        self._failure: str | None = None
        # From here on a status is as old as it has stayed the same, whatever is done to the machines' clocks.
        now, ts = time.monotonic(), clock.now()
        self._heard = {each.shard: (each, now - abs(ts - each.ts) / clock.SECOND) for each in self._read()}

    def run(self, stop: Event) -> None:
        while not stop.wait(0.5):
            try:
                self.refresh()
            except Unavailable as error:  # The statuses then grow old, which is the truth.
                self._failure = str(error)

    def refresh(self) -> None:
        statuses, now, heard = self._read(), time.monotonic(), self._heard
        new = (each for each in statuses if each.shard not in heard or each != heard[each.shard][0])
        self._heard, self._failure = heard | {each.shard: (each, now) for each in new}, None

    def causes(self) -> Causes:
        present = self._present().values()
        causes: dict[Cause, str | None] = {cause: said for each in present for cause, said in each.causes.items()}
        if missing := self._shards - len(present):
            remedy = self._failure or "check the workers, RabbitMQ and PostgreSQL"
            causes[Cause.STALLED] = f"no worker is serving {missing} of the {self._shards} shards; {remedy}"
        return causes | {Cause.REFUSALS: Tally.total(each.tally for each in present).problem}

    def can_alert(self) -> bool:
        return 0 in self._present()

    def troubles(self) -> list[str | None]:
        return []

    def _present(self) -> dict[int, ShardStatus]:
        return {shard: each for shard, (each, at) in self._heard.items() if time.monotonic() - at < _MISSED_AFTER}

    def _read(self) -> list[ShardStatus]:
        with self._database.reading() as connection:
            return msgspec.convert(key_values.starting(connection, "roll."), list[ShardStatus])
