"""Takes pages from the outbox to their destinations. Each has its own thread, so a dead one delays no other."""

import logging
import random
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread

from sqlalchemy import Connection

from pulseward.alerts.delivery import sending
from pulseward.alerts.delivery.destination import TIMEOUT, Attempt, Destination, Receipt, Status
from pulseward.core import clock
from pulseward.core.errors import Unavailable
from pulseward.service.senders.shift_changes import ShiftChanges
from pulseward.store.database import Database
from pulseward.store.records import outbox

log = logging.getLogger(__name__)

_LOOK_EVERY = 0.25
_LEASE = (TIMEOUT + 5) * clock.SECOND
_LONGEST_PAUSE, _LONGEST_REST = 60, 600
"""In seconds: between two attempts at a page, and when a destination asks for a rest."""
_FRESH = clock.SECOND
_DROPPED_AT_ONCE = 50
_GIVE_UP_AFTER = clock.DAY


class PageSender:
    def __init__(self, database: Database, public_url: str, count: Callable[[Status], None]) -> None:
        self._database, self._public_url, self._count = database, public_url, count
        self._busy: dict[int, Thread] = {}
        self._failing: set[int] = set()
        self._nudged, self._shifts = Event(), ShiftChanges(database)
        self.problem: str | None = None

    def nudge(self) -> None:
        self._nudged.set()

    def run(self, stop: Event) -> None:
        while not stop.is_set():
            self._nudged.clear()
            with suppress(Unavailable):  # The engine's loop reports the database.
                self._dispatch(stop)
            self._nudged.wait(_LOOK_EVERY)

    def _dispatch(self, stop: Event) -> None:
        busy, now = set(self._busy.copy()), clock.now()
        self._shifts.follow(now)
        with self._database.reading() as connection:
            failing = outbox.count_failing(connection)
            self.problem = f"{failing} of the destinations for pages are failing or disabled" if failing else None
            due = outbox.due_destinations(connection, busy, now)
        for destination in due:
            # A daemon, so that a hanging receiver cannot hold up a shutdown. Its lease runs out, and it is sent again.
            self._busy[destination] = thread = Thread(target=self._serve, args=[destination, stop], daemon=True)
            thread.start()

    def _serve(self, destination: int, stop: Event) -> None:
        """Until no page of the destination is due, or it asks for a rest."""
        try:
            with self._database.writing() as connection:
                claimed = self._claim(connection, destination)
            while claimed:
                each, to = claimed
                receipt, now = (
                    sending.send(to, f"msg_{each.page}_{each.id}", each.content, self._public_url),
                    clock.now(),
                )
                with self._database.writing() as connection:
                    status = self._note(connection, each, receipt, now)
                    claimed = None if receipt.retry_after or stop.is_set() else self._claim(connection, destination)
                self._count(status)
                self._report(destination, receipt)
        except Unavailable:
            pass
        finally:
            del self._busy[destination]
            self.nudge()

    def _claim(self, connection: Connection, destination: int) -> tuple[outbox.Delivery, Destination] | None:
        """The next page to send, unless too many in a row must not be sent."""
        to, now = (
            next((each for each in outbox.all_destinations(connection) if each.id == destination), None),
            clock.now(),
        )
        for _ in range(_DROPPED_AT_ONCE):
            if (each := outbox.claim(connection, destination, now, _LEASE)) is None:
                break
            if to is None or not to.enabled:
                status, outcome = Status.FAILED, "the destination is disabled" if to else "the destination was removed"
            # A receiver that comes back after hours must not be sent all that has been dealt with meanwhile.
            elif (each.tries or now - each.content.ts > _FRESH) and (
                why := outbox.why_obsolete(connection, each, to, now)
            ):
                status, outcome = Status.OBSOLETE, f"not sent: {why}"
            else:
                return each, to
            outbox.note_attempt(connection, each, Attempt(now, outcome), status, now)
        return None

    def _note(self, connection: Connection, each: outbox.Delivery, receipt: Receipt, now: int) -> Status:
        pause = min(2**each.tries, _LONGEST_PAUSE) * random.uniform(0.8, 1.2)
        hopeless = receipt.gone or now - each.content.ts > _GIVE_UP_AFTER
        status = Status.DELIVERED if receipt.delivered else Status.FAILED if hopeless else Status.SENDING
        outbox.note_attempt(connection, each, Attempt(now, receipt.outcome), status, now + round(clock.SECOND * pause))
        if receipt.retry_after:
            outbox.hold_back(
                connection, each.destination, now + round(clock.SECOND * min(receipt.retry_after, _LONGEST_REST))
            )
        if receipt.gone:
            outbox.set_enabled(connection, each.destination, False)
        return status

    def _report(self, destination: int, receipt: Receipt) -> None:
        if receipt.delivered and destination in self._failing:
            self._failing.discard(destination)
            log.info("Destination %d takes pages again.", destination)
        elif not receipt.delivered and destination not in self._failing:
            self._failing.add(destination)
            log.warning("Destination %d did not take a page: %s.", destination, receipt.outcome)
