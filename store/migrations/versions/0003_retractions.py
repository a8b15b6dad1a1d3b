"""A retraction keeps what it took. Of the earlier ones only the period is known, and what the audit trail says."""

import json
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    retractions = op.create_table(
        "retractions",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("patient", sa.Text, nullable=False),
        sa.Column("since", sa.BigInteger, nullable=False),
        sa.Column("until", sa.BigInteger, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("by", sa.Text),
        sa.Column("ts", sa.BigInteger),
        sa.Column("readings", sa.Integer),
        sa.Column("vitals", sa.LargeBinary),
        sa.Column("scores", sa.LargeBinary, nullable=False),
        sa.Column("alerts", sa.JSON, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("retractions_of_patient", "retractions", ["patient"])
    connection = op.get_bind()
    periods = connection.execute(
        sa.text("SELECT patient, since, until FROM removals WHERE keep_copy ORDER BY id")
    ).all()
    for patient in dict.fromkeys(period.patient for period in periods):
        own, requests = [period for period in periods if period.patient == patient], _requests(connection, patient)
        # With an entry missing, nothing tells which request was which.
        for period, request in zip(own, requests if len(requests) == len(own) else [{}] * len(own), strict=True):
            connection.execute(retractions.insert(), period._asdict() | request | {"scores": b"", "alerts": []})
    connection.execute(sa.text("DELETE FROM removals WHERE keep_copy"))
    _mark_alerts(connection)


def _mark_alerts(connection: sa.Connection) -> None:
    """Those that a retraction closed, which only their timelines told from other false alarms."""
    alerts = sa.table("alerts", sa.column("id"), sa.column("alert", sa.JSON))
    events = sa.table("alert_events", sa.column("alert_id"), sa.column("note"))
    noted = sa.select(events.c.alert_id).where(events.c.note.like("readings retracted: %"))
    for row in connection.execute(sa.select(alerts).where(alerts.c.id.in_(noted))).all():
        if row.alert["true_alarm"] is False and row.alert["cleared_ts"]:
            marked = row.alert | {"withdrawn": "retracted"}
            connection.execute(alerts.update().where(alerts.c.id == row.id).values(alert=marked))


def _requests(connection: sa.Connection, patient: str) -> list[dict[str, Any]]:
    query = "SELECT ts, \"user\", detail FROM audit WHERE action = :action AND status = 200 AND detail > '' ORDER BY id"
    requests = []
    for ts, user, detail in connection.execute(
        sa.text(query), {"action": f"POST /api/v1/patients/{patient}/retractions"}
    ):
        requests.append({"ts": ts, "by": user})
        with suppress(ValueError):  # A long body was cut short.
            requests[-1]["reason"] = json.loads(detail)["reason"]
    return requests
