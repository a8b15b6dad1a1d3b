"""Each followed patient's last month, and reviews of the worklist."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "journals",
        sa.Column("patient", sa.Text, primary_key=True),
        sa.Column("month", sa.LargeBinary, nullable=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("followed_ts", "readmitted_ts")),
        sa.Column("has_gaps", sa.Boolean, nullable=False),
        sa.Column("edition", sa.Integer, nullable=False, server_default="0"),
        sa.Column("recalled", sa.LargeBinary),
    )
    op.create_index("ix_journals_has_gaps", "journals", ["has_gaps"])
    op.create_table(
        "reviews",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("patient", "by")),
        sa.Column("ts", sa.BigInteger, nullable=False),
        sa.Column("note", sa.Text),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("reasons", "marks")),
        sa.Column("is_last", sa.Boolean, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("reviews_of_patient", "reviews", ["patient", "is_last"])
    op.create_index("rhythms_by_end", "rhythms", ["rhythm", "to_ts"])
