"""Makes sure that someone is told when Pulseward cannot watch. Its thread touches neither disk nor network.

An outage takes one of two routes. While alerts can be raised, it is a `system` alert like any other. While they
cannot, the lifeline pages, and the alert follows afterwards.
"""

import math
import time
from collections.abc import Sequence
from threading import Event
from typing import Protocol

from pulseward.service.health.lifeline import Lifeline
from pulseward.service.health.outages import OVER_AFTER, Causes, Outages, Spell, reason_for

LOOK_EVERY = 0.25
_TIME_TO_START = 40.0
"""A first start compiles the engine, and that is no outage."""


class Watched(Protocol):
    def causes(self) -> Causes:
        """Why patients are not being watched. It must not wait for anything."""

    def can_alert(self) -> bool:
        """False if it knows that no `system` alert could be committed."""


class Watchdog:
    def __init__(self, watched: Sequence[Watched], outages: Outages, lifeline: Lifeline, now: float) -> None:
        self._watched, self._outages, self._lifeline = watched, outages, lifeline
        self._starting_until, self._last_well = now + _TIME_TO_START, -math.inf
        self._unable: Spell | None = None
        """To raise alerts."""

    def run(self, stop: Event) -> None:
        while not stop.wait(LOOK_EVERY):
            self.look(time.monotonic())

    def is_well(self, now: float) -> bool:
        """Only a recent look counts, so a watchdog that hangs is not taken for good news."""
        return now - self._last_well < OVER_AFTER

    def look(self, now: float) -> None:
        can_alert = all(each.can_alert() for each in self._watched)
        if not can_alert and now < self._starting_until:
            return
        self._starting_until = -math.inf
        causes = {cause: said for each in reversed(self._watched) for cause, said in each.causes().items() if said}
        self._outages.note(causes, now, can_alert=can_alert)
        self._last_well = -math.inf if self._outages.open else now
        if not can_alert:
            self._unable = Spell(self._unable.since if self._unable else now, now)
            if self._unable.counts:
                self._lifeline.call(reason_for("; ".join(causes.values())), self._unable.since, now)
        elif self._unable and self._unable.is_over(now):
            self._unable = None
            self._lifeline.hang_up()
