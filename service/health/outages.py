"""The times in which Pulseward could not watch, kept in memory until an engine can make `system` alerts of them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from threading import Lock

from pulseward.alerts.alert import SYSTEM, Condition, Finding, Priority, Turn
from pulseward.core import clock

COUNTS_AFTER = 10.0
OVER_AFTER = 3.0
"""A fault that is back sooner never ended, or one that comes and goes would never count."""
_KEPT = 60.0
"""Once alerts can be raised. An outage that no engine here has taken by then was told by another member's."""


class Cause(StrEnum):
    """The values are the names of conditions, and are stored."""

    BROKER = "system.broker"
    STALLED = "system.stalled"
    """Nothing is committed: the fault is the database's, the disk's or an engine's."""
    REFUSALS = "system.refusals"
    BACKLOG = "system.backlog"
    DROPS = "system.drops"
    PATIENTS = "system.patients"
    SERIES = "system.series"

    @property
    def blinds(self) -> bool:
        """Whether readings may go unexamined. Otherwise only the history suffers."""
        return self is not Cause.SERIES


Causes = Mapping[Cause, str | None]
"""With the problem in words, or None where there is none."""


@dataclass
class Spell:
    """When a fault was first and last seen, by the monotonic clock."""

    since: float
    last: float
    problem: str = ""

    @property
    def counts(self) -> bool:
        return self.last - self.since >= COUNTS_AFTER

    def is_over(self, now: float) -> bool:
        return now - self.last > OVER_AFTER


class Outages:
    """The watchdog writes and the engine reads, each on its own thread."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._open: dict[Cause, Spell] = {}
        self._over: list[tuple[Cause, Spell]] = []
        self._looked = self._last_unable = 0.0
        self._can_alert = False

    @property
    def open(self) -> list[Spell]:
        """Of those that blind."""
        with self._lock:
            return [spell for cause, spell in self._open.items() if cause.blinds]

    def note(self, causes: Causes, now: float, *, can_alert: bool) -> None:
        with self._lock:
            self._looked, self._can_alert = now, can_alert
            self._last_unable = self._last_unable if can_alert else now
            for cause in Cause:
                spell = self._open.get(cause)
                if problem := causes.get(cause):
                    self._open[cause] = Spell(spell.since if spell else now, now, problem)
                elif spell and spell.is_over(now):
                    del self._open[cause]
                    self._over += [(cause, spell)] * spell.counts
            self._over = [each for each in self._over if now - max(each[1].last, self._last_unable) < _KEPT]

    def findings(self, holding: Collection[str], tick: int, ts: int) -> list[Finding]:
        """What brings the `system` alert, whose conditions are `holding`, up to date. `ts` is the wall clock."""

        def finding(cause: Cause, turn: Turn, spell: Spell) -> Finding:
            # Only lengths of time are carried over to the wall clock, which may have been set meanwhile.
            since, last = (ts - round((self._looked - at) * clock.SECOND) for at in (spell.since, spell.last))
            condition = Condition(cause.value, "system", Priority.HIGH if cause.blinds else Priority.MEDIUM)
            if turn is Turn.PASSED:
                what = "Monitoring was interrupted" if cause.blinds else "History was incomplete"
                reason = f"{what} for {clock.spoken(last - since)}, and is back: {spell.problem}"
                counted = since + round(COUNTS_AFTER * clock.SECOND)
                return Finding(tick, SYSTEM, condition, turn, since, counted, reason, until=last)
            reason = reason_for(spell.problem) if cause.blinds else f"History is incomplete: {spell.problem}"
            return Finding(tick, SYSTEM, condition, turn, since, last, reason)

        with self._lock:
            if not (self._can_alert and (holding or self._open or self._over)):
                return []
            found, held = [], {cause for cause in Cause if cause in holding}
            for cause, spell in self._over:
                found.append(finding(cause, Turn.ENDED if cause in held else Turn.PASSED, spell))
                held.discard(cause)
            self._over.clear()
            for cause, spell in self._open.items():
                if spell.counts and spell.last == self._looked and cause not in held:
                    found.append(finding(cause, Turn.BEGAN, spell))
            # These were raised before a restart, or by another member.
            gone = sorted(held - self._open.keys())
            return found + [finding(cause, Turn.ENDED, Spell(self._looked, self._looked)) for cause in gone]


def reason_for(problem: str) -> str:
    return f"Pulseward cannot watch its patients: {problem}"
