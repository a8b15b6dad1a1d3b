"""What the service needs of a message broker."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


class Message(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False
    may_correct: bool = False
    """Whether it came with the token of someone who may retract. A device may not: it could close an alert unseen."""


class Source(Protocol):
    problem: str | None
    """Why no messages can come at the moment; None while subscribed to a broker that answers."""
    caught_up: float
    """When the broker was last heard, and seemed to have no more waiting, by the monotonic clock."""

    def receive(self, wait: float) -> Sequence[Message]:
        """The next batch; empty if nothing comes within `wait` seconds."""

    def acknowledge(self) -> None:
        """The last batch is safe, and the broker may forget it."""

    def close(self) -> None: ...
