"""What the alarm report counts: calls, first acknowledgements, and the time for which each patient was monitored."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("patients", sa.Column("since_ts", sa.BigInteger))
    op.create_table(
        "absences",
        sa.Column("patient", sa.Text, primary_key=True),
        sa.Column("since", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("until", sa.BigInteger, nullable=False),
    )
    _extend_alerts()
    _gather_calls()


def _extend_alerts() -> None:
    for name in ("raised_ts", "shown_ts", "answered_ts"):
        op.add_column("alerts", sa.Column(name, sa.BigInteger))
    op.add_column("alerts", sa.Column("true_alarm", sa.Boolean))
    op.add_column("alerts", sa.Column("withdrawn", sa.Text))
    alerts = sa.table("alerts", sa.column("alert", sa.JSON), *map(sa.column, ("raised_ts", "true_alarm", "withdrawn")))
    op.execute(
        alerts.update().values(
            raised_ts=sa.cast(alerts.c.alert["raised_ts"].as_string(), sa.BigInteger),
            true_alarm=alerts.c.alert["true_alarm"].as_boolean(),
            withdrawn=alerts.c.alert["withdrawn"].as_string(),
        )
    )
    op.execute(
        "UPDATE alerts SET shown_ts = coalesce((SELECT ts FROM alert_events WHERE id = alerts.position), raised_ts),"
        " answered_ts = (SELECT min(ts) FROM alert_events WHERE alert_id = alerts.id AND change = 'acknowledged')"
    )
    reported = ["raised_ts", "patient", "kind", "shown_ts", "answered_ts", "true_alarm", "withdrawn"]
    op.create_index("alerts_to_report", "alerts", reported)


def _gather_calls() -> None:
    op.create_table(
        "calls",
        sa.Column("alert_id", sa.Text, primary_key=True),
        sa.Column("event", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("ts", sa.BigInteger, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("patient", "kind")),
    )
    op.execute(
        "INSERT INTO calls (alert_id, event, ts, patient, kind) SELECT a.id, e.id, e.ts, a.patient, a.kind"
        " FROM alert_events e JOIN alerts a ON a.id = e.alert_id WHERE e.notify"
    )
    op.create_index("calls_to_report", "calls", ["ts", "patient", "kind"])
    # An alert that has lost its first event to retention has lost calls too, so a report must begin after it.
    trimmed = "SELECT max(raised_ts) FROM alerts WHERE NOT EXISTS (SELECT 1 FROM alert_events WHERE id = position)"
    if last := op.get_bind().scalar(sa.text(trimmed)):
        marks = sa.table("marks", sa.column("name"), sa.column("value", sa.JSON))
        op.execute(marks.insert().values(name="alerts.whole_since", value=last + 1))
