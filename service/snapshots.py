"""Saves the engine's state now and then, so that the log stays short and a restart is quick."""

import logging
import secrets
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from pulseward.core.errors import Unavailable
from pulseward.core.states import States
from pulseward.store.database import Database
from pulseward.store.log import Log, Saved, Superseded

log = logging.getLogger(__name__)

_EVERY = 30.0


class Snapshots:
    def __init__(self, database: Database, shard: Log, states: States) -> None:
        self._database, self._log, self._states = database, shard, states
        self._saver = ThreadPoolExecutor(1, "snapshot")
        self._saving: Future[None] | None = None
        self._due = time.monotonic() + _EVERY

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._saver.shutdown()

    def is_due(self) -> bool:
        if self._saving and self._saving.done():
            self._saving.result()  # A fault that nobody expected must not end the snapshots unseen.
            self._saving = None
        return time.monotonic() >= self._due and self._saving is None

    def take(self, log_id: int, tick: int) -> None:
        """The engine waits while the state is copied, but not while it is stored."""
        self._saving = self._saver.submit(
            self._save, self._states.snapshot(), Saved(secrets.token_hex(8), log_id, tick)
        )
        self._due = time.monotonic() + _EVERY

    def _save(self, parts: list[bytes], saved: Saved) -> None:
        try:
            while parts:
                with self._database.writing() as connection:
                    self._log.add_part(connection, saved.snapshot, parts.pop(0))
                time.sleep(0.01 * bool(parts))  # Or this thread would take the database's lock straight back.
            with self._database.writing() as connection:
                self._log.adopt(connection, saved)
        except Unavailable as error:
            log.warning("No snapshot was saved, so the log is kept: %s.", error)
        except Superseded:
            pass
