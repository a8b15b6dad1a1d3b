"""Decides whether to call someone about a patient: a pure function of their alerts and the time."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from pulseward.alerts.alert import Alert, Change, Priority, Why
from pulseward.alerts.monitoring import Policy
from pulseward.core.clock import MINUTE

LAST_ESCALATION = 4
"""Three steps of a team's chain, and then the admins."""
_MEDIUM_WAITS = 10 * MINUTE


class Mute(NamedTuple):
    """A snooze of one kind of alert as it stands or, with no kind, a pause of the patient."""

    patient: str
    kind: str | None
    up_to: Priority
    until: int


_UNDER_WAY = (Why.CALLED, Why.NAMED)
_WAITING = (Why.SHARES, Why.MAY_PASS, Why.NEW_TEAM)


class Decision(msgspec.Struct, gc=False):
    """Each alert has its reason, and the time to decide again."""

    named: list[Alert]
    """Those that a call names, gravest first; none if nobody is called."""
    others: list[Alert]
    change: Change = Change.REMINDED


def decide(
    alerts: Iterable[Alert], paused_until: int, policy: Policy, now: int, *, repeats: bool, morning: int | None = None
) -> Decision:
    """Without `repeats`, as for a recording that nobody can answer, only news is called.

    A medium alert starts no call before `morning`, but is named in any that a high one starts.
    """
    excused, untold, last_call = [], [], 0
    for alert in alerts:
        if with_reason := _excused(alert, paused_until, policy, now, repeats):
            excused.append(with_reason)
        else:
            untold.append(alert)
            last_call = max(last_call, alert.paged_ts) if alert.page else last_call
    if len(untold) > 1:
        untold.sort(key=gravity, reverse=True)
    waiting = []
    for alert in untold:
        timed = _waiting(alert, last_call, policy, now, repeats)
        timed = _put_off(timed, morning, now) if morning else timed
        if timed.due_ts is not None and timed.due_ts <= now:
            return _call(untold, excused, policy, now, repeats)
        waiting.append(timed)
    return Decision([], waiting + excused)


def _call(untold: list[Alert], excused: list[Alert], policy: Policy, now: int, repeats: bool) -> Decision:
    high = [alert for alert in untold if alert.unanswered is Priority.HIGH]
    before = max((alert.escalation for alert in high), default=0)
    is_step = any(alert.why in _UNDER_WAY and alert.due_ts and alert.due_ts <= now for alert in high)
    escalation = min(before + is_step, LAST_ESCALATION)
    # News starts the quick steps again, and must not put off the one that is coming.
    is_spent = escalation == LAST_ESCALATION and all(alert.page for alert in high)
    coming = [alert.due_ts for alert in high if alert.due_ts and alert.due_ts > now and not is_step]
    step = min([now + (policy.remind_after if is_spent else policy.escalate_after), *coming])
    page, named = f"{untold[0].id}-{now}-{escalation}", list[Alert]()
    for alert in untold:
        due = step if alert.unanswered is Priority.HIGH else now + policy.remind_after if alert.active else None
        told = replace(alert, page=page, paged_ts=now, escalation=escalation, heard_late=False)
        told.due_ts, told.why = due if repeats else None, Why.NAMED if named else Why.CALLED
        named.append(told)
    return Decision(named, excused, Change.ESCALATED if escalation > before else Change.REMINDED)


def is_overdue(alert: Alert, paused_until: int, policy: Policy, now: int) -> bool:
    """An acknowledgement of a high condition lasts only so long."""
    return (reminder := _reminder(alert, paused_until, policy)) is not None and reminder <= now


def _excused(alert: Alert, paused_until: int, policy: Policy, now: int, repeats: bool) -> Alert | None:
    """The alert with the reason, if it calls for nobody."""
    if alert.acknowledged:
        due = _reminder(alert, paused_until, policy) if repeats else None
        return replace(alert, why=Why.ANSWERED, page=None, due_ts=due)
    if alert.unanswered is None:
        return alert if alert.why is Why.LOW else replace(alert, why=Why.LOW)
    if until := alert.quiet_until(paused_until, now):
        why = Why.PAUSED if paused_until > now else Why.MUTED
        return replace(alert, why=why, page=None, due_ts=until)
    # A high condition is told even if it is over, and so is any that we heard of only afterwards.
    if alert.unanswered is Priority.HIGH or alert.heard_late:
        return None
    for held in alert.conditions.values():
        if held.ended is None and held.priority is not Priority.LOW:
            return None
    return _timed(alert, None) if alert.page else replace(alert, why=Why.OVER, due_ts=None)


def _timed(alert: Alert, due: int | None) -> Alert:
    """Most decisions leave an alert as it is, and then need no copy of it."""
    return alert if alert.due_ts == due else replace(alert, due_ts=due)


def _waiting(alert: Alert, last_call: int, policy: Policy, now: int, repeats: bool) -> Alert:
    """An alert that is to be told, with the time at which its call is due."""
    if alert.page:
        return _timed(alert, (alert.due_ts or alert.paged_ts + policy.remind_after) if repeats else None)
    if alert.unanswered is Priority.HIGH or alert.why is Why.AFTER_HOURS:
        return replace(alert, due_ts=now)
    if alert.why in _WAITING:
        return alert
    if alert.kind == "silent":
        return replace(alert, why=Why.MAY_PASS, due_ts=now + _MEDIUM_WAITS)
    return replace(alert, why=Why.SHARES, due_ts=min(last_call, now) + _MEDIUM_WAITS if last_call else now)


def _put_off(alert: Alert, morning: int, now: int) -> Alert:
    """A call that is under way stands until it would be repeated."""
    is_under_way = alert.page and (alert.due_ts is None or alert.due_ts > now)
    if is_under_way or Priority.HIGH in (alert.priority, alert.unanswered):
        return alert
    return replace(alert, why=Why.AFTER_HOURS, page=None, due_ts=morning, heard_late=True)


def _reminder(alert: Alert, paused_until: int, policy: Policy) -> int | None:
    if alert.acknowledged_ts is None or Priority.HIGH not in alert.holding.values():
        return None
    return max(alert.acknowledged_ts + policy.remind_after, alert.muted_until or 0, paused_until)


def gravity(alert: Alert) -> tuple[bool, bool, bool, bool, int, str]:
    """NEWS2 only sums up what other alerts say."""
    is_high = alert.unanswered is Priority.HIGH
    return is_high, not alert.page, alert.active, alert.kind != "news2", alert.raised_ts, alert.id
