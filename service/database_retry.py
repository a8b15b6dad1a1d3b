"""Waits for a database that is away. Meanwhile nothing is read or acknowledged, so the broker does the queueing."""

import logging
import math
import time
from collections.abc import Callable
from threading import Event
from typing import TypeVar

from pulseward.core.errors import Unavailable

log = logging.getLogger(__name__)

T = TypeVar("T")

_OVERDUE = 10


class Stopped(Exception):
    """Asked to stop while waiting. Nothing was acknowledged, so the broker still has it."""


class DatabaseRetry:
    def __init__(self, stop: Event) -> None:
        self._stop = stop
        self.failure: str | None = None
        """Of the last attempt."""
        self._asked = math.inf

    @property
    def problem(self) -> str | None:
        """Why nothing can be committed at the moment. A database that hangs raises no error."""
        hangs = time.monotonic() - self._asked > _OVERDUE
        return f"the database has not answered for {_OVERDUE} s; check it and its disk" if hangs else self.failure

    def until_done(self, work: Callable[[], T]) -> T:
        while True:
            self._asked = time.monotonic()
            try:
                done = work()
            except Unavailable as error:
                if self.failure is None:
                    log.error("%s. Readings wait at the broker.", error)
                self.failure = str(error)
                if self._stop.wait(1):
                    raise Stopped from None
            else:
                if self.failure:
                    log.info("The database takes commits again.")
                self.failure, self._asked = None, math.inf
                return done
