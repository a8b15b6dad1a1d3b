"""Tells a quiet broker from a frozen one, whose connections stay open, by asking it for a sign of life."""

import math
from collections.abc import Callable

_ANSWER_WITHIN = 3.0


class Liveness:
    def __init__(self, ask: Callable[[], None], every: float) -> None:
        self._ask, self._every = ask, every
        self._next_question, self._first_unanswered = 0.0, math.inf

    def is_frozen(self, now: float, *, heard: bool) -> bool:
        """Call it after each attempt to read. So time in which nobody listened is not held against the broker."""
        if heard:
            self._next_question, self._first_unanswered = now + self._every, math.inf
        elif now >= self._next_question:
            self._next_question, self._first_unanswered = now + self._every, min(now, self._first_unanswered)
            self._ask()
        return now - self._first_unanswered >= _ANSWER_WITHIN
