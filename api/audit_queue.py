"""Gets entries into the audit trail, without letting a locked or full database keep physicians from their patients."""

import asyncio
import logging
from contextlib import suppress
from functools import partial

from sqlalchemy import Connection

from pulseward.api.context import Context
from pulseward.core.errors import Unavailable
from pulseward.store.records import audit

log = logging.getLogger(__name__)

_LONGEST_WAIT = 1.0
_RETRY_AFTER = 1.0
_MOST_WAITING = 10_000


class AuditQueue:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._waiting: list[tuple[audit.Entry, asyncio.Event]] = []
        self._writer: asyncio.Task[None] | None = None
        self._has_backlog, self._lost = False, 0

    async def put(self, entry: audit.Entry) -> None:
        """Returns once it is stored or, while the database takes no writes, with the entry kept for later."""
        if len(self._waiting) >= _MOST_WAITING:
            self._lost += 1
            return
        self._waiting.append((entry, stored := asyncio.Event()))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_all())
        if not self._has_backlog:
            with suppress(TimeoutError):
                await asyncio.wait_for(stored.wait(), _LONGEST_WAIT)
            if not (stored.is_set() or self._has_backlog):
                self._has_backlog = True
                log.error("The audit trail takes no entries. They wait in memory, and requests are answered.")

    async def _write_all(self) -> None:
        while self._waiting:
            some = self._waiting[:]
            try:
                await self._context.write(partial(_record, [entry for entry, _ in some]))
            except Unavailable:
                await asyncio.sleep(_RETRY_AFTER)
                continue
            except Exception:
                # Kept, they would fail again, and shut out every later entry.
                log.exception("The audit trail refused %d entries.", len(some))
            del self._waiting[: len(some)]
            for _, stored in some:
                stored.set()
        if self._has_backlog:
            log.warning("The audit trail has caught up; %d entries were lost.", self._lost)
            self._has_backlog, self._lost = False, 0


def _record(entries: list[audit.Entry], connection: Connection) -> None:
    audit.record(connection, *entries)
