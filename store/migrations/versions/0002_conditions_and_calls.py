"""Alerts keep their conditions, a snooze belongs to its alert, and a page records which alerts it named."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_MINUTE = 60_000
_RANK = {"low": 0, "medium": 1, "high": 2}
# By the words of a reason: the direction of its limit, and how far a value must go to be a step worse.
_LIMITS = {
    "Heart rate reached": ("hr.above", 30),
    "Heart rate fell": ("hr.below", -10),
    "Oxygen saturation fell": ("spo2.below", -10),
    "Systolic pressure reached": ("sbp.above", 30),
    "Systolic pressure fell": ("sbp.below", -15),
    "Diastolic pressure reached": ("dbp.above", 20),
    "Respiration reached": ("resp.above", 10),
    "Respiration fell": ("resp.below", -3),
    "Patient is": ("acvpu.above", 1),
    "NEWS2 reached": ("news2.above", 3),
    "One NEWS2 parameter": ("news2_part.above", 0),
}
_EVENTS = {
    "Chest pain reported": ("event.chest_pain", "high"),
    "Fainting reported": ("event.syncope", "high"),
    "Asystole reported": ("event.asystole", "high"),
    "Palpitations reported": ("event.palpitations", "medium"),
    "Breathlessness reported": ("event.breathless", "medium"),
    "Atrial fibrillation reported": ("event.af", "medium"),
}
_ACVPU = ("confused", "voice", "pain", "unresponsive")
_DURATION = re.compile(r" for \d+ (s|min|h|days)")
_RENAMED = {"silent.pulse_lost": "silent.lost", "silent.no_pulse": "silent.lost"}

alerts = sa.table("alerts", sa.column("id"), sa.column("due_ts"), sa.column("alert", sa.JSON))
mutes = sa.table("mutes", *map(sa.column, ("patient", "kind", "up_to", "until")))
marks = sa.table("marks", sa.column("name"), sa.column("value", sa.JSON))
deliveries = sa.table(
    "deliveries",
    *map(sa.column, ("id", "page", "patient", "status", "tries", "turn")),
    sa.column("personal", sa.Boolean),
    sa.column("content", sa.JSON),
)


def upgrade() -> None:
    mentions = op.create_table(
        "mentions",
        sa.Column("alert_id", sa.Text(), nullable=False),
        sa.Column("page", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("patient", sa.Text(), nullable=False),
        sa.Column("reach", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("alert_id", "page"),
    )
    op.create_index("ix_mentions_page", "mentions", ["page"])
    op.add_column("destinations", sa.Column("not_before", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("deliveries", sa.Column("turn", sa.Integer(), nullable=False, server_default="0"))
    op.create_index("deliveries_in_turn", "deliveries", ["status", "destination", "turn", "due_ts", "id"])
    op.drop_index("alerts_by_page", "alerts")
    op.drop_column("alerts", "paged_ts")

    connection = op.get_bind()
    is_medium = deliveries.c.content["alert", "priority"].as_string() != "high"
    connection.execute(
        deliveries.update().values(
            turn=sa.case((deliveries.c.tries > 0, 2), else_=0) + sa.case((is_medium, 1), else_=0)
        )
    )
    named = _mentions(connection)
    snoozes = {(row.patient, row.kind): row for row in connection.execute(sa.select(mutes).where(mutes.c.kind != ""))}
    policy = connection.scalar(sa.select(marks.c.value).where(marks.c.name == "policy")) or {}
    repeat = round(policy.get("remind_after_minutes", 30) * _MINUTE)
    change = alerts.update().where(alerts.c.id == sa.bindparam("which"))
    for rows in _in_parts(connection, alerts):
        changed = [
            _converted(row.alert, snoozes.get((row.alert["patient"], row.alert["kind"])), repeat) for row in rows
        ]
        connection.execute(change, [{"which": each["id"], "alert": each, "due_ts": each["due_ts"]} for each in changed])
        for alert in (row.alert for row in rows if (row.alert["page"] or "").startswith(row.id)):
            named.setdefault((alert["id"], alert["page"]), (alert["patient"], "reached_nobody"))
    rows_of_mentions = [
        {"alert_id": alert, "page": page, "revision": 0, "patient": patient, "reach": reach}
        for (alert, page), (patient, reach) in named.items()
    ]
    if rows_of_mentions:
        connection.execute(mentions.insert(), rows_of_mentions)
    connection.execute(mutes.delete().where(mutes.c.kind != ""))


def _in_parts(connection: sa.Connection, table: sa.TableClause) -> Iterator[list[Any]]:
    query = sa.select(table).order_by(table.c.id).limit(2000)
    rows = connection.execute(query).all()
    while rows:
        yield list(rows)
        rows = connection.execute(query.where(table.c.id > rows[-1].id)).all()


def _mentions(connection: sa.Connection) -> dict[tuple[str, str], tuple[str, str]]:
    """By alert and page: the patient, and how far the page got."""
    sent: dict[str, list[tuple[bool, str]]] = defaultdict(list)
    named: dict[tuple[str, str], str] = {}
    for row in (row for rows in _in_parts(connection, deliveries) for row in rows):
        reach = "delivered" if row.status == "delivered" else "reached_nobody" if row.tries else "sending"
        sent[row.page].append((row.personal, reach))
        listed = (row.content["alert"], *row.content["others"])
        named |= {(each["id"], row.page): row.patient for each in listed if each["page"] == row.page}
    # Where a user or a team has a destination, only those count.
    order = ["reached_nobody", "sending", "delivered"]
    best = {page: max(each, key=lambda one: (one[0], order.index(one[1])))[1] for page, each in sent.items()}
    return {key: (patient, best[key[1]]) for key, patient in named.items()}


def _converted(alert: dict[str, Any], snooze: Any, repeat: int) -> dict[str, Any]:
    is_open, priority = alert["acknowledged_ts"] is None, alert["priority"]
    snoozed = snooze is not None and _RANK[priority] <= _RANK[snooze.up_to] and alert["muted_until"]
    page, due = None if alert["owed"] or not is_open else alert["page"], alert["due_ts"]
    # An alert that joined another's page was told with it.
    paged_ts = alert["paged_ts"] or (int(alert["page"].split("-")[1]) if alert["page"] else 0)
    if page and not due and alert["cleared_ts"] is None:
        due = paged_ts + repeat
    return {name: value for name, value in alert.items() if name not in ("holding", "owed")} | {
        "conditions": _conditions(alert),
        "reason": alert["reason"] if alert["cleared_ts"] else _DURATION.sub("", alert["reason"]),
        "unanswered": priority if is_open and priority != "low" else None,
        "muted_until": snooze.until if snoozed else None,
        "withdrawn": None,
        "page": page,
        "paged_ts": paged_ts,
        "due_ts": due,
        "why": "shares" if alert["owed"] else "called" * bool(page),
        "heard_late": alert["late"] and alert["owed"],
    }


def _conditions(alert: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Those that hold, and the ones that the reason tells of."""
    reason, last = _DURATION.sub("", alert["reason"]), alert["cleared_ts"] or alert["raised_ts"]
    holding = {_RENAMED.get(name, name): priority for name, priority in alert["holding"].items()}
    numbers = [float(each) for each in re.findall(r"(?<![\w.])\d+(?:\.\d+)?", reason)]
    told: dict[str, dict[str, Any]] = {name: {"priority": priority} for name, priority in holding.items()}
    grades = {"weight_gain": numbers[1] / 2} if alert["kind"] == "weight_gain" else {}
    for words, (direction, step) in _LIMITS.items():
        if reason.startswith(words):
            told[f"{direction}.{alert['priority']}"] = {"priority": alert["priority"]}
            value = numbers[0] if numbers else next((n for n, word in enumerate(_ACVPU, 1) if word in reason), 1)
            grades[direction] = value / step if step else 0
    told |= {name: {"priority": rank, "reason": words} for words, (name, rank) in _EVENTS.items() if words in reason}
    conditions = {}
    for name, known in (told or {alert["kind"]: {"priority": alert["priority"]}}).items():
        direction = name.rpartition(".")[0] if name.endswith(tuple(_RANK)) else "silent" * (alert["kind"] == "silent")
        grade = grades.get(direction or name, 0)
        times = {"since": alert["onset_ts"], "last": last, "ended": None if name in holding else last}
        conditions[name] = {"reason": reason, "direction": direction, "grade": grade, "peak": grade} | times | known
    return conditions
