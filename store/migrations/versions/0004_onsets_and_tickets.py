"""Alerts are listed by their onset, and a browser opens their stream with a ticket."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_FILTERS = {
    "alerts_of_patient": "patient",
    "open_alerts": "open",
    "alerts_by_kind": "kind",
    "alerts_by_priority": "priority",
    "alerts_by_activity": "active",
    "alerts_by_acknowledgement": "acknowledged",
}


def upgrade() -> None:
    op.create_index("alerts_by_onset", "alerts", ["onset_ts", "position"])
    for index, column in _FILTERS.items():
        op.drop_index(index, "alerts")
        op.create_index(index, "alerts", [column, "onset_ts", "position"])
    op.create_table(
        "tickets",
        sa.Column("ticket_hash", sa.Text, primary_key=True),
        sa.Column("token_hash", sa.Text, nullable=False),
        sa.Column("until", sa.BigInteger, nullable=False),
    )
