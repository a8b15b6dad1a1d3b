"""Pages straight from memory, for the times when no alert can be committed and so the outbox is of no use."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from threading import Thread

from pulseward.alerts.alert import SYSTEM, Alert, Change, Priority
from pulseward.alerts.delivery.destination import Destination, Page, Receipt
from pulseward.core import clock

log = logging.getLogger(__name__)

REPEAT_EVERY = 300.0
_LONGEST_PAUSE = 15.0

Send = Callable[[Destination, str, Page], Receipt]


@dataclass
class _Errand:
    """One page for one destination."""

    due: float = 0.0
    tries: int = 0
    busy: bool = False
    done: bool = False


def _in_background(work: Callable[[], None]) -> None:
    # A daemon, so that a hanging receiver holds up neither the others nor a shutdown.
    Thread(target=work, daemon=True).start()


class Lifeline:
    def __init__(
        self,
        destinations: Callable[[], Sequence[Destination]],
        send: Send,
        start: Callable[[Callable[[], None]], None] = _in_background,
    ) -> None:
        self._destinations, self._send, self._start = destinations, send, start
        self._page: Page | None = None
        self._message_id, self._repeat_at = "", 0.0
        self._errands: dict[int, _Errand] = {}

    def call(self, reason: str, since: float, now: float) -> None:
        """Again and again while the outage lasts. It never waits."""
        if self._page is None or now >= self._repeat_at:
            self._page = self._next_page(reason, now - since)
            self._repeat_at, self._errands = now + REPEAT_EVERY, {}
            # The members of a cluster cannot agree on who pages, but this mostly lets a receiver drop the copies.
            self._message_id = f"msg_outage_{self._page.ts // (10 * clock.SECOND)}"
        for destination in self._destinations():
            errand = self._errands.setdefault(destination.id, _Errand())
            if not (errand.done or errand.busy) and now >= errand.due:
                errand.busy = True
                message_id = f"{self._message_id}_{destination.id}"
                self._start(partial(self._attempt, errand, destination, message_id, self._page, now))

    def hang_up(self) -> None:
        """What was not delivered is left to the alert that follows."""
        self._page = None

    def _next_page(self, reason: str, lasted: float) -> Page:
        ts = clock.now()
        if self._page is None:
            onset = ts - round(lasted * clock.SECOND)
            return Page(Change.RAISED, ts, Alert(f"{onset:016x}", SYSTEM, "system", Priority.HIGH, reason, onset, ts))
        first = self._page.alert
        alert = Alert(first.id, SYSTEM, "system", Priority.HIGH, reason, first.onset_ts, first.raised_ts)
        return Page(Change.REMINDED, ts, alert)

    def _attempt(self, errand: _Errand, destination: Destination, message_id: str, page: Page, now: float) -> None:
        receipt = Receipt(False, "the attempt failed")
        try:
            receipt = self._send(destination, message_id, page)
        finally:
            errand.due = now + max(receipt.retry_after, min(2.0**errand.tries, _LONGEST_PAUSE))
            errand.tries, errand.done, errand.busy = errand.tries + 1, receipt.delivered or receipt.gone, False
        # Last, since the log may be on the disk that has failed.
        if receipt.delivered or errand.tries == 1:
            log.warning("Paged destination %d about the outage: %s.", destination.id, receipt.outcome)
