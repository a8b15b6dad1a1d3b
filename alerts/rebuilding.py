"""Rebuilds a patient's alerts once readings have been retracted, or put back.

The rules have gone over the past twice: as it was, and as it is. An alert takes only the difference. So today's limits
say nothing about the rest of the past, and what the rules cannot see again stays as it was stored.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pulseward.alerts.alert import Alert, AlertEvent, Answer, Change, Held, Priority
from pulseward.alerts.answers import acknowledged, last_answer, untold, withdrawn
from pulseward.alerts.episodes import new_alert, outranks, with_conditions
from pulseward.alerts.retelling import Account, Retelling, start_of
from pulseward.core.clock import EARLIEST, LATEST


class Difference(NamedTuple):
    before: Retelling
    after: Retelling
    examined: Collection[str]
    """The conditions that those rules look for."""
    others: Mapping[str, bool]
    """Whether a silence or a forecast's warning holds, where that has changed."""
    taken: tuple[int, int] = (LATEST, EARLIEST)
    """The period that was retracted, if one was."""


class Rebuilding(NamedTuple):
    difference: Difference
    is_discharged: bool
    by: str
    note: str
    now: int

    def events(self, stored: Collection[Alert], were: Sequence[Alert] = ()) -> Iterator[AlertEvent]:
        """`were` are the alerts as they stood before the retraction that is undone."""
        known, earlier = {alert.id: alert for alert in stored}, {alert.id: alert for alert in were}
        standing = [self._reinstated(each, earlier[each.id]) if each.id in earlier else each for each in stored]
        for kind in sorted({alert.kind for alert in stored} | self.difference.after.episodes.keys()):
            of_kind = [alert for alert in standing if alert.kind == kind and alert.withdrawn != "retracted"]
            for alert in self._rebuilt(sorted([*of_kind, *self._hidden(kind, of_kind)], key=start_of)):
                if alert != (old := known.get(alert.id)):
                    yield AlertEvent(_change(old, alert), alert, False, self.by, self.note)

    def _hidden(self, kind: str, alerts: Sequence[Alert]) -> Iterator[Alert]:
        """An alert with no condition yet, for each episode that has none."""
        for found, (first, *_) in () if self.is_discharged else self.difference.after.apart_from(kind, alerts):
            # An id of its own, since an undoing may have closed an alert of the same facts.
            alert = new_alert(first._replace(ts=self.now, late=True))
            yield replace(alert, raised_ts=found.raised_ts, cleared_ts=found.cleared_ts)

    def _rebuilt(self, alerts: Sequence[Alert]) -> Iterator[Alert]:
        """Of one kind. The newest first, since no other can be active while it stands."""
        until = LATEST
        for place, alert in reversed(list(enumerate(alerts))):
            since = min(alerts[place - 1].cleared_ts or 0, start_of(alert) - 1) if place else 0
            before, after = (each.of(alert, since, until) for each in self.difference[:2])
            names = alert.conditions | after.conditions
            left = {name: held for name in names if (held := self._left(alert, name, before, after))}
            if left:
                rebuilt = _ended_by((alert.withdrawn and alert.cleared_ts) or until, alert, left)
                if rebuilt.conditions != alert.conditions or before.news != after.news:
                    answer = last_answer(alert) or (_carried_over(alerts[place - 1], alert, after) if place else None)
                    rebuilt = _told(alert, _retimed(rebuilt, before, after), after.news, answer)
                is_closed = rebuilt.withdrawn or (self.is_discharged and rebuilt.open and alert.kind != "discharged")
                yield withdrawn(rebuilt, "discharged", self.by, self.now) if is_closed else rebuilt
                until = start_of(rebuilt)
            elif alert.conditions:
                yield withdrawn(replace(alert, true_alarm=False), "retracted", self.by, self.now)

    def _left(self, alert: Alert, name: str, before: Account, after: Account) -> Held | None:
        """What is left of one condition."""
        held, was, found = alert.conditions.get(name), before.conditions.get(name), after.conditions.get(name)
        since, until = self.difference.taken
        if alert.kind == "silent" and found and (not held or after.news.get(name, 0) > (held.ended or LATEST)):
            return held  # The hole that a retraction leaves is no silence.
        if held is None:
            # What could be seen before, and raised nothing, is only today's limit.
            return found if was is None or (was.ended and found and not found.ended) else None
        began_unseen = held.since < min(since, was.since if was else LATEST)
        if found:
            is_known = found == was or (not was and held.ended and found.ended and held.last >= found.last)
            return held if is_known else replace(found, since=min(held.since, found.since)) if began_unseen else found
        if was:
            ended_unseen = held.ended and held.last > max(until, was.last) and alert.kind != "silent"
            return held if began_unseen or ended_unseen else None
        is_unfounded = self.difference.others.get(name) is False
        if since <= held.since and held.last <= until:
            return None if held.ended or is_unfounded or name in self.difference.examined else held
        return replace(held, ended=held.ended or max(self.now, alert.raised_ts)) if is_unfounded else held

    def _reinstated(self, alert: Alert, was: Alert) -> Alert:
        """To retract was not to answer. So an answer stands again, and so does a call that was under way."""
        answers = was.acknowledged_ts, was.answered and was.answered.ts
        is_answered_since = alert.acknowledged_ts not in answers and (alert.acknowledged_ts or 0) >= was.raised_ts
        is_same = (alert.news, alert.muted_until, alert.true_alarm) == (was.news, was.muted_until, was.true_alarm)
        is_as_left = alert.withdrawn == "retracted" or (is_same and not is_answered_since)
        conditions = dict(alert.conditions)
        for name, held in was.conditions.items():
            if self.difference.others.get(name) and not held.ended:
                conditions[name] = held
            elif is_as_left or was.acknowledged:
                own = conditions.get(name, replace(held, ended=held.ended or self.now))
                conditions[name] = replace(own, peak=max(own.peak, held.peak))
        if is_as_left:
            verdict, why = alert.true_alarm or was.true_alarm, "discharged" if was.withdrawn == "discharged" else None
            alert = replace(was, revision=alert.revision, true_alarm=verdict, withdrawn=why)
        return alert if conditions == alert.conditions else with_conditions(alert, conditions)


def _ended_by(until: int, alert: Alert, conditions: dict[str, Held]) -> Alert:
    """The alert with these conditions, of which none lasts into the next alert, or past a discharge."""
    end = max(min(alert.cleared_ts or until, until), alert.raised_ts)
    cut = {
        name: replace(held, last=min(held.last, end), ended=end)
        for name, held in conditions.items()
        if (held.ended or LATEST) > until and not (held.ended and held == alert.conditions.get(name))
    }
    return alert if conditions | cut == alert.conditions else with_conditions(alert, conditions | cut)


def _carried_over(earlier: Alert, alert: Alert, after: Account) -> Answer | None:
    """Wrong readings may have cut in two an episode that had been answered."""
    answer = last_answer(earlier)
    return answer if answer and answer.ts < alert.raised_ts and after.news and not earlier.withdrawn else None


def _retimed(alert: Alert, before: Account, after: Account) -> Alert:
    conditions = alert.conditions.values()
    onset = min(held.since for held in conditions)
    is_moved = after.raised_ts != before.raised_ts and any(held.since == onset for held in after.conditions.values())
    is_moved &= alert.kind != "silent"  # It was timed by arrivals, which the series do not keep.
    raised = min(max(onset, (is_moved and after.raised_ts) or alert.raised_ts), alert.cleared_ts or LATEST)
    return replace(alert, priority=_gravest(list(conditions)), onset_ts=onset, raised_ts=raised)


def _told(old: Alert, alert: Alert, news: Mapping[str, int], answer: Answer | None) -> Alert:
    """Whether it is news, is answered, or has a call that goes on."""
    if hidden := _beyond(alert, old.conditions, news, old.cleared_ts or LATEST):
        return replace(untold(alert, _gravest(hidden), answer), heard_late=True)
    alert = replace(alert, revision=alert.revision + (alert.reason != old.reason))
    if old.acknowledged:
        return alert
    waiting = _beyond(alert, answer.conditions, news, answer.ts) if answer else list(alert.conditions.values())
    if answer and not waiting:
        return acknowledged(alert, answer.by, answer.ts)
    if old.unanswered and (priority := _gravest(waiting)).rank < old.unanswered.rank:
        return replace(alert, unanswered=None if priority is Priority.LOW else priority, escalation=0, due_ts=None)
    return alert


def _beyond(alert: Alert, known: Mapping[str, Held], news: Mapping[str, int], until: int) -> list[Held]:
    """Its conditions that are different from those known, a step worse, or news after a time."""

    def is_known(name: str, held: Held) -> bool:
        if name in known:
            return held.peak < known[name].peak + 1 - 1e-3
        return any(outranks(other, held) for other in known.values())

    return [held for name, held in alert.conditions.items() if not is_known(name, held) or news.get(name, 0) > until]


def _gravest(conditions: Sequence[Held]) -> Priority:
    return max((held.priority for held in conditions), key=lambda priority: priority.rank)


def _change(old: Alert | None, alert: Alert) -> Change:
    if old is None or alert.news > max(old.news, old.revision):
        return Change.WORSENED if old else Change.RAISED
    if old.active and not alert.active:
        return Change.CLEARED
    return Change.JUDGED if old.true_alarm != alert.true_alarm else Change.UPDATED
