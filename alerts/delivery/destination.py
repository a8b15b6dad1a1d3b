"""Destinations and pages, and what each kind of destination provides."""

from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple, Protocol

import msgspec

from pulseward.alerts.alert import Alert, Change, Priority

TIMEOUT = 15


class Status(StrEnum):
    SENDING = "sending"
    DELIVERED = "delivered"
    FAILED = "failed"
    OBSOLETE = "obsolete"


class Destination(msgspec.Struct, kw_only=True):
    """A user's, a team's or, with neither, the whole site's."""

    id: int = 0
    name: str
    kind: str
    url: str
    secret: str | None = None
    user: str | None = None
    team: str | None = None
    min_priority: Priority = Priority.MEDIUM
    clinical_values: bool = False
    enabled: bool = True

    @property
    def is_personal(self) -> bool:
        """A user's or a team's. The site's may be only a log."""
        return bool(self.user or self.team)

    def wants(self, priority: Priority, team: str | None, called: Collection[str]) -> bool:
        """A team's destination also hears of patients who have no team, as its physicians do."""
        concerned = self.user in called if self.user else self.team is None or team in (self.team, None)
        return concerned and priority.rank >= self.min_priority.rank


class Page(msgspec.Struct):
    change: Change
    ts: int
    alert: Alert
    others: list[Alert] = []
    """The other alerts that it is about, and then the patient's other active ones."""
    bed: str | None = None
    priority: Priority | None = None
    """Of the gravest news in it, if that is not its alert's."""


class Attempt(msgspec.Struct):
    ts: int
    outcome: str


class Receipt(NamedTuple):
    delivered: bool
    outcome: str
    """Never the URL, which may hold a password."""
    gone: bool = False
    retry_after: float = 0


class Kind(Protocol):
    """A module that can reach one kind of destination. It is listed in `sending.KINDS`."""

    EXAMPLE_URL: str
    """Of a receiver at `{address}` that speaks HTTP."""
    IS_OWN: bool
    """Whether the receiver is the site's own. It is then given a signing secret and, by default, clinical values."""

    def host_of(self, url: str) -> str | None:
        """Raises `UserError` if this kind cannot use the URL."""

    def send(self, destination: Destination, message_id: str, page: Page | None, link: str) -> Receipt:
        """With no page, a test message. A failure is a receipt, and comes within `TIMEOUT`."""
