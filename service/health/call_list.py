"""The destinations that a `system` alert would reach, kept in memory for when the database cannot say."""

from contextlib import suppress
from threading import Event, Lock

from pulseward.alerts.alert import SYSTEM, Priority
from pulseward.alerts.delivery.destination import Destination
from pulseward.core.errors import Unavailable
from pulseward.store.database import Database
from pulseward.store.records import outbox, teams, users

_READ_EVERY = 1.0
_DESERTED = "no physician or admin has a token, so no user is paged; run `pulseward user token`"


class CallList:
    def __init__(self, database: Database) -> None:
        self._database, self._turn = database, Lock()
        self.destinations: list[Destination] = []
        self.problem: str | None = None
        self.refresh()

    def run(self, stop: Event) -> None:
        """On a thread of its own, since a read may hang."""
        while not stop.wait(_READ_EVERY):
            self.refresh()

    def refresh(self) -> None:
        # In turn, or an older list could replace a newer one.
        with self._turn, suppress(Unavailable), self._database.reading() as connection:
            team, called = teams.on_call(connection, SYSTEM, 0)
            is_deserted = not called and users.everyone(connection)
            self.problem = _DESERTED if is_deserted else None
            everywhere = outbox.all_destinations(connection)
            self.destinations = [
                each for each in everywhere if each.enabled and each.wants(Priority.HIGH, team, called)
            ]
