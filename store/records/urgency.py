"""The ward's order."""

from sqlalchemy import ColumnElement, case, select

from pulseward.alerts.alert import Priority
from pulseward.store.tables import alerts, patients

_GRADE = 10_000
"""Of a patient's stored `urgency`. Their gravest active alert gives two for each rank of priority, one for being active
and one for being unacknowledged; their scores make up less than half of one."""


def with_cleared_alerts() -> ColumnElement[int]:
    """An alert that cleared unanswered stands just below the active ones of its priority, unless it is low.

    The engine forgets such alerts, so they are looked up here, and a restart has nothing to restore.
    """
    # As an expression, or SQLite would walk the whole history by priority, and not just the open alerts.
    rank = case({priority.value: priority.rank for priority in Priority}, value=alerts.c.priority)
    cleared = select(alerts.c.patient).where(alerts.c.open == True, alerts.c.cleared_ts.is_not(None))  # noqa: E712
    stored, lifts = patients.c.urgency, []
    for priority in (Priority.HIGH, Priority.MEDIUM):
        floor = 2 * priority.rank * _GRADE + _GRADE // 2
        waits = patients.c.id.in_(cleared.where(rank == priority.rank))
        lifts.append(((stored < floor) & waits, floor + stored % _GRADE))
    return case(*lifts, else_=stored)
