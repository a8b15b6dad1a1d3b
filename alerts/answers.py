"""How an alert becomes answered, untold again, or closed."""

from typing import Literal

from msgspec.structs import replace

from pulseward.alerts.alert import Alert, Answer, Priority, Why


def acknowledged(alert: Alert, by: str | None, now: int) -> Alert:
    return replace(alert, acknowledged_ts=now, acknowledged_by=by, answered=None, unanswered=None, heard_late=False)


def last_answer(alert: Alert) -> Answer | None:
    if alert.acknowledged_ts is None:
        return alert.answered
    return Answer(alert.acknowledged_ts, alert.acknowledged_by, alert.conditions)


def untold(alert: Alert, priority: Priority, answered: Answer | None) -> Alert:
    """News. What people said or did before was about something else."""
    news = replace(alert, revision=alert.revision + 1, news=alert.revision + 1, page=None, answered=answered)
    news.acknowledged_ts = news.acknowledged_by = news.true_alarm = news.muted_until = None
    if alert.unanswered in (Priority.HIGH, priority) and not alert.muted_until:
        return news  # Its call goes on as it was timed.
    unanswered = Priority.HIGH if alert.unanswered is Priority.HIGH else None if priority is Priority.LOW else priority
    return replace(news, unanswered=unanswered, escalation=0, due_ts=None, why=Why.UNDECIDED)


def withdrawn(alert: Alert, why: Literal["discharged", "retracted"], by: str, now: int) -> Alert:
    cleared = alert.cleared_ts or max(now, alert.raised_ts)
    conditions = {name: replace(held, ended=held.ended or cleared) for name, held in alert.conditions.items()}
    closed = replace(alert, conditions=conditions, cleared_ts=cleared, withdrawn=why, muted_until=None)
    return closed if alert.acknowledged else acknowledged(closed, by, now)
