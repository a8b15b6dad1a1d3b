"""What came of a story: the screen at each look, the calls, and what people did."""

from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from promises.story import LOOKS, Act, Story, clock
from timeline import seconds

from pulseward.alerts.alert import Alert, Change, Priority


class Entry(NamedTuple):
    """A line of an alert's timeline, with the first look that showed it."""

    look: int
    change: Change
    alert: Alert


class Call(NamedTuple):
    at: float
    look: int
    priority: Priority
    escalation: int
    alerts: list[Alert]

    def names(self, alert):
        return any(named.id == alert.id for named in self.alerts)


class Deed(NamedTuple):
    act: Act
    alert: Alert | None
    """As the person saw it."""


@dataclass
class Run:
    story: Story
    twin: "Run | None" = None
    entries: list[Entry] = field(default_factory=list)
    alerts: dict[str, Alert] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    deeds: list[Deed] = field(default_factory=list)
    scores: np.ndarray | None = None
    """NEWS2 and the forecast, for each reading."""
    latest: np.ndarray | None = None
    """Each vital's value on the screen at the end."""

    @property
    def looks(self):
        return LOOKS[: bisect_right(LOOKS, self.story.end)]

    @cached_property
    def screens(self):
        """For each look, every alert so far as it then stood."""
        changed, screens, screen = {}, {}, {}
        for look, _, alert in self.entries:
            changed.setdefault(look, {})[alert.id] = alert
        for look in self.looks:
            screens[look] = screen = screen | changed[look] if look in changed else screen
        return screens

    def holding(self, look):
        return {name for alert in self.screens[look].values() if alert.active for name in alert.holding}

    def of_kind(self, kind):
        return sorted((alert for alert in self.alerts.values() if alert.kind == kind), key=lambda a: a.onset_ts)

    def calls_for(self, kind):
        return [call for call in self.calls if any(alert.kind == kind for alert in call.alerts)]

    def __str__(self):
        alerts = [
            f"alert {alert.kind} {alert.priority}{' late' * alert.late}: onset, raised, cleared {times_of(alert)}"
            for alert in self.alerts.values()
            if alert.priority != Priority.LOW
        ]
        calls = [f"{clock(call.at)} {'+'.join(alert.kind for alert in call.alerts)}" for call in self.calls]
        return "\n".join([str(self.story), *alerts[:8], "calls: " + ", ".join(calls[:16])])


def times_of(alert):
    return " ".join(clock(seconds(ts)) if ts else "-" for ts in (alert.onset_ts, alert.raised_ts, alert.cleared_ts))
