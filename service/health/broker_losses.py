"""Messages that Mosquitto dropped because a queue was full. It tells no publisher, only a total under $SYS."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress

from pulseward.core.errors import Unavailable
from pulseward.store.database import Database
from pulseward.store.records import key_values

log = logging.getLogger(__name__)

_SHOWN_FOR = 3600.0
_DROPPING_FOR = 30.0
"""Mosquitto gives its total every 10 s."""


class BrokerLosses:
    def __init__(self, database: Database, count: Callable[[float], None]) -> None:
        self._database, self._count = database, count
        self._lost, self._when = 0, -math.inf
        with database.reading() as connection:
            self._total: int | None = key_values.get(connection, "broker_dropped", None)

    @property
    def problem(self) -> str | None:
        if time.monotonic() - self._when > _SHOWN_FOR:
            return None
        return (
            f"the broker dropped {self._lost:,} messages, which may have been readings; raise its max_queued_messages"
        )

    @property
    def dropping(self) -> str | None:
        """The problem, while it may still be going on."""
        return self.problem if time.monotonic() - self._when < _DROPPING_FOR else None

    def note(self, total: int) -> None:
        before, self._total = total if self._total is None else self._total, total
        # A smaller total is that of a broker that has started again.
        if lost := total - before if total >= before else total:
            self._lost, self._when = lost + self._lost * bool(self.problem), time.monotonic()
            self._count(lost)
            log.error("%s.", self.problem)
        # The last total is stored, since most is lost while this service is away.
        with suppress(Unavailable), self._database.writing() as connection:
            key_values.put(connection, "broker_dropped", total)
