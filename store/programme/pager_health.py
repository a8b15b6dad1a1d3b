"""How each destination has fared with its latest pages."""

from itertools import product
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from pulseward.alerts.delivery.destination import Attempt, Status
from pulseward.store.records.outbox import TRIED
from pulseward.store.tables import deliveries


class Health(NamedTuple):
    waiting: int
    delivered: Attempt | None
    refused: Attempt | None
    """The latest attempt that failed, unless a page has been delivered since."""


def health(connection: Connection, destination: int) -> Health:
    own = deliveries.c.destination == destination

    def latest(*statuses: Status) -> Attempt | None:
        # One turn at a time, so that the index gives the order.
        newest = select(deliveries.c.attempts).where(own).order_by(deliveries.c.due_ts.desc()).limit(1)
        queries = (newest.where(deliveries.c.status == s, deliveries.c.turn == t) for s, t in product(statuses, TRIED))
        return max(
            (Attempt(**made[-1]) for each in queries if (made := connection.scalar(each))), key=_ts, default=None
        )

    delivered, refused = latest(Status.DELIVERED), latest(Status.SENDING, Status.FAILED)
    waiting = connection.scalar(select(func.count()).where(own, deliveries.c.status == Status.SENDING)) or 0
    return Health(waiting, delivered, None if refused and delivered and delivered.ts > refused.ts else refused)


def _ts(attempt: Attempt) -> int:
    return attempt.ts
