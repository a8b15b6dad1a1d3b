"""Which conditions nobody has covered, worked out from the screen and from what people did.

Where the promises leave a doubt, a condition counts as covered, so that no call is demanded for it.
"""

from typing import NamedTuple

from promises.manual import REPEAT
from promises.story import MINUTE

from pulseward.alerts.alert import Alert, Priority

ANSWERS = ("acknowledge", "dismiss", "confirm")


class Condition(NamedTuple):
    name: str
    priority: Priority
    alert: Alert
    since: int
    """The first look of those in a row at which it has held."""
    first_shown: int
    """The first look at which its alert showed it, or something graver of its direction."""


def uncovered(run):
    """For each look, the medium and high conditions that are neither acknowledged nor muted."""
    first_shown, since, found = {}, {}, {}
    for look, _, alert in run.entries:
        for name in alert.holding:
            for implied in (name, name.replace(".high", ".medium")):
                first_shown.setdefault((alert.id, implied), look)
    for look, screen in run.screens.items():
        holding = {(a.id, name): priority for a in screen.values() if a.active for name, priority in a.holding.items()}
        since = {key: since.get(key, look) for key in holding}
        deeds = [deed for deed in run.deeds if deed.act.at <= look]
        conditions = [
            Condition(key[1], priority, screen[key[0]], since[key], first_shown[key])
            for key, priority in holding.items()
            if priority != Priority.LOW
        ]
        found[look] = [] if paused(deeds, look) else [each for each in conditions if not _covered(each, deeds, look)]
    return found


def paused(deeds, moment):
    pauses = [act for act, _ in deeds if act.verb in ("pause", "resume") and act.at <= moment]
    return bool(pauses) and moment < pauses[-1].at + pauses[-1].lasting


def _covered(condition, deeds, look):
    snoozed = False
    for act, alert in deeds:
        if not alert or alert.kind != condition.alert.kind:
            continue
        earlier_alert = alert.id != condition.alert.id
        if act.verb == "unmute":
            snoozed = False
        elif act.verb == "snooze":
            seen = alert.priority.rank >= condition.priority.rank if earlier_alert else condition.first_shown <= act.at
            snoozed |= seen and look < act.at + act.lasting
        elif not earlier_alert and _answer_stands(condition, act.at, look):
            return True
    return snoozed


def _answer_stands(condition, answered, look):
    if condition.priority == Priority.HIGH:
        return condition.since <= answered and look <= answered + REPEAT + MINUTE
    return condition.first_shown <= answered
