"""Whether most readings are being refused, as when the server's clock is wrong.

Patients are counted rather than messages, so that one faulty device cannot outvote the rest however much it sends.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from pulseward.ingest.decoding import Decoded

_PERSISTENT = 10
"""Refusals count once they have come in so many different seconds. Neither a handful nor one burst does."""
_SHORTEST_WINDOW = 15.0
_REMEMBERED = 3600.0


class Tally(NamedTuple):
    """Counts of patients."""

    refused: int = 0
    """Lately sent readings, and none was taken."""
    taken: int = 0
    """Had a reading taken in the same time."""
    resting: int = 0
    """Sent nothing in that time, but had a reading taken in the last hour."""

    @classmethod
    def total(cls, tallies: Iterable[Self]) -> Self:
        return cls(*map(sum, zip(*tallies, strict=True)))

    @property
    def problem(self) -> str | None:
        # A single patient speaks for the service only where there is no other.
        if self.refused <= self.taken or (self.refused == 1 and self.resting):
            return None
        return "most readings are being refused; check the server's clock, and see /api/v1/refusals"


def _refused_patients(decoded: Decoded) -> Iterator[str]:
    """A device on a shelf speaks for no patient."""
    for topic in {refusal.topic for refusal in decoded.refusals if not refusal.topic.endswith("/clinical")}:
        name = topic.partition("/")[2].partition("/")[0]
        if not topic.startswith("devices/"):
            yield name
        elif (contact := decoded.contacts.get(name)) and contact.patient:
            yield contact.patient


class RefusalShare:
    def __init__(self) -> None:
        self.tally = Tally()
        self._taken: dict[str, float] = {}
        self._refused: dict[str, float] = {}
        self._seconds: deque[int] = deque(maxlen=_PERSISTENT)
        self._next_count = self._dated_ahead = -math.inf

    def note(self, decoded: Decoded, now: float) -> None:
        patients = decoded.readings.patients + [each.patient for each in decoded.segments]
        if decoded.refusals:
            self._note_refused(set(_refused_patients(decoded)) - set(patients), now)
            if any(refusal.reason == "future_time" for refusal in decoded.refusals):
                self._dated_ahead = now
        self._taken.update(dict.fromkeys(patients, now))
        if now >= self._next_count:
            self.tally, self._next_count = self._count(now), now + 2

    def _note_refused(self, patients: set[str], now: float) -> None:
        self._refused.update(dict.fromkeys(patients, now))
        if patients and int(now) not in self._seconds:
            self._seconds.append(int(now))

    def _count(self, now: float) -> Tally:
        # Where devices send seldom, the window is as long as it took for the refusals to come.
        recent = [second for second in self._seconds if now - second < _REMEMBERED]
        window = max(_SHORTEST_WINDOW, recent[-1] - recent[0] if recent else 0)
        self._refused = {patient: at for patient, at in self._refused.items() if now - at <= window}
        refused = [each for each in self._refused if now - self._taken.get(each, -math.inf) > window]
        ages = now - np.fromiter(self._taken.values(), float, len(self._taken))
        if (ages > 2 * _REMEMBERED).any():
            self._taken = {patient: at for patient, at in self._taken.items() if now - at < _REMEMBERED}
        taken, known = int((ages <= window).sum()), int((ages < _REMEMBERED).sum())
        resting = known - taken - sum(now - self._taken.get(each, -math.inf) < _REMEMBERED for each in refused)
        # Several devices that all seem to run ahead need not be heard again: it is our clock that is behind.
        is_ours = now - self._dated_ahead <= window and len(refused) > max(taken + resting, 1)
        return Tally(len(refused) if is_ours or len(recent) == _PERSISTENT else 0, taken, resting)
