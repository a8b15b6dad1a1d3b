"""Sends the calls that are under way to whoever comes on call. A shift changes with nobody doing anything."""

from pulseward.core.clock import SECOND
from pulseward.store.database import Database
from pulseward.store.programme import rotas
from pulseward.store.records import outbox

_LOOK_EVERY = SECOND
_SETTLES_IN = 15 * SECOND
"""A call that was decided just before the change may be committed, with the old recipients, just after it."""


class ShiftChanges:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._on_call: dict[str, frozenset[str]] = {}
        """Empty at the start, since a shift may have changed while the service was down."""
        self._looked = self._changed = 0

    def follow(self, now: int) -> None:
        if 0 <= now - self._looked < _LOOK_EVERY:
            return
        with self._database.reading() as connection:
            on_call = rotas.all_on_call(connection, now)
        changed = now if on_call != self._on_call else self._changed
        if 0 <= now - changed <= _SETTLES_IN:
            with self._database.writing() as connection:
                outbox.readdress(connection, now)
        self._on_call, self._looked, self._changed = on_call, now, changed
