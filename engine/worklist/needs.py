"""A reason to look at a patient, what it is found from, and when a review covers it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from pulseward.alerts.monitoring import Monitoring
from pulseward.core.clock import DAY
from pulseward.core.columns import Floats
from pulseward.engine.worklist.month import Months

AF_LATELY, AF_BEFORE = 7 * DAY, 21 * DAY
SYMPTOM_DAYS = 14
ARRHYTHMIAS = ("vt", "vf", "asystole", "pause")
REVIEW_LASTS = 30 * DAY
"""A month cannot show whether a finding has ended and come back since a review that is older."""


class Mark(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """How a need stood when someone saw it."""

    grade: float
    ts: int
    days: tuple[int, ...]
    seen_ts: int


Marks = dict[str, Mark]
"""By the kind of need."""


class Need(NamedTuple):
    row: int
    kind: str
    urgency: float
    """For the order of the list."""
    grade: float
    """How far it has gone, in steps. One more is news."""
    ts: int
    """Of its latest sign, to the day at least; for an overdue reading, when the wait began."""
    words: Callable[[int], str]
    """Given the row. Only the rows that are shown are put into words."""
    well_ts: int = 0
    """When the patient was last known to be free of it."""
    days: tuple[int, ...] = ()
    """For a symptom, those on which it was reported."""

    def mark(self, now: int) -> Mark:
        return Mark(self.grade, self.ts, self.days, now)

    def is_covered(self, marks: Marks, now: int) -> bool:
        seen = marks.get(self.kind)
        if seen is None or now - seen.seen_ts > REVIEW_LASTS:
            return False
        return self.grade < seen.grade + 1 - 1e-3 and self.well_ts <= seen.ts and set(self.days) <= set(seen.days)


@dataclass
class Fibrillation:
    """Milliseconds of it and of any readable rhythm: lately, and in the weeks before."""

    lasted: int = 0
    read: int = 0
    lasted_before: int = 0
    read_before: int = 0
    ts: int = 0
    recorded_ts: int = 0
    """Of the last handheld recording that showed it."""


class Caseload(NamedTuple):
    """Some followed patients, row for row."""

    now: int
    ids: Sequence[str]
    monitoring: Sequence[Monitoring]
    latest: Floats
    """Per vital, the newest value and its time."""
    months: Months
    is_whole: Sequence[bool]
    followed_ts: Sequence[int]
    readmitted_ts: Sequence[int]
    marks: Sequence[Marks]
    fibrillation: Mapping[str, Fibrillation]
    arrhythmias: Mapping[str, Mapping[str, Sequence[int]]]
    """By kind and patient, when each was read from the heart's signal."""
