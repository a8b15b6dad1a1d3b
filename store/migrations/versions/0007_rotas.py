"""Rotas, handovers, and members who are in their team's chain as well."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("members", sa.Column("later_step", sa.Integer))
    op.create_table("rotas", sa.Column("team", sa.Text, primary_key=True), sa.Column("timezone", sa.Text))
    op.create_table(
        "shifts",
        sa.Column("team", sa.Text, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("user", sa.Text, index=True),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("since", "until")),
        sa.Column("weekly", sa.JSON),
    )
    op.create_table(
        "handover_notes",
        sa.Column("patient", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("text", "by")),
        sa.Column("ts", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "handovers",
        sa.Column("team", sa.Text, primary_key=True),
        sa.Column("by", sa.Text, primary_key=True),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("ts", "as_of")),
    )
