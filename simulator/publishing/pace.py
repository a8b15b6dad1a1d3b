"""Lays a stream's own time over the wall clock."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from threading import Event

from pulseward.core.clock import SECOND, now
from pulseward.core.errors import UserError
from pulseward.simulator.delivery import Message


@dataclass(frozen=True)
class Pace:
    """A stream that is sent from `begun` on, at `speed` times its own pace; infinity is as fast as possible.

    It is dated to end just as the sending does. So at its own pace it starts now, at full speed it ends now, and at
    no speed is a reading sent before its time.
    """

    speed: float = 1
    duration: int | None = None
    begun: int = field(default_factory=now)

    def __post_init__(self) -> None:
        if not self.speed >= 1:
            raise UserError(f"the speed is {self.speed:g}; give 1 for the original pace, a larger factor, or max")
        if self.speed > 1 and self.duration is None:
            raise UserError("a run that is faster than the clock must know when to end; give --duration")

    @property
    def start(self) -> int:
        """The date of the stream's first moment."""
        return self.begun - math.ceil((self.duration or 0) * (1 - 1 / self.speed))

    def advance(self, messages: Iterable[Message], stop: Event | None = None) -> Iterator[Message]:
        """Each message when it is due, until `stop` is set."""
        stop, start = stop or Event(), self.start
        for message in messages:
            if not wait_until(self.begun + math.ceil((message.send_at - start) / self.speed), stop):
                return
            yield message


def wait_until(moment: int, stop: Event) -> bool:
    """False if stopped."""
    while not stop.is_set() and (early := moment - now()) > 0:
        stop.wait(early / SECOND)
    return not stop.is_set()
