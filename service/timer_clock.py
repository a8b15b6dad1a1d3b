"""The clock that timers run on."""

_LONGEST_STEP = 2.0
_HELD_UP_AFTER = 25.0
_MOST_OWED = _HELD_UP_AFTER + 3


class TimerClock:
    """Milliseconds for which the service is known to have heard all that was sent.

    A patient is not silent because the broker was away or frozen, or because their readings are waiting in a queue.
    """

    def __init__(self, start: int, now: float) -> None:
        self._ms = float(start)
        self._proved = self._looked = now
        self._owed = 0.0

    @property
    def ms(self) -> int:
        return int(self._ms)

    @property
    def problem(self) -> str | None:
        if self._owed < _HELD_UP_AFTER:
            return None
        return "timers stand still behind a backlog at the broker; look for a device that sends too much"

    def advance(self, caught_up: float, now: float, *, listening: bool) -> int:
        """Up to the moment at which the broker was last heard with nothing more to deliver."""
        # After a longer step, what has just been read may have been sent at any time in it.
        step = min(max(0.0, caught_up - self._proved), _LONGEST_STEP)
        self._ms += 1000 * step
        # A clock that mostly stands still is as bad as one that does so throughout. The debt grows below half speed.
        owed = self._owed + min(now - self._looked, _LONGEST_STEP * 2) - 2 * step
        self._owed = min(max(0.0, owed), _MOST_OWED) if listening else 0.0
        self._proved, self._looked = max(caught_up, self._proved), now
        return self.ms
