"""Waveforms, episodes of rhythm, and the moments around which a waveform is kept for an alert."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "waveforms",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("patient", sa.Text, nullable=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("ts", "end_ts", "stored_ts")),
        sa.Column("hz", sa.Double, nullable=False),
        *(sa.Column(name, sa.LargeBinary, nullable=False) for name in ("samples", "beats")),
        *(sa.Column(name, sa.Boolean, nullable=False) for name in ("spot", "kept")),
        sa.Column("verdict", sa.Text),
        sa.Column("retraction", sa.BigInteger),
        sqlite_autoincrement=True,
    )
    op.create_index("waveforms_of_patient", "waveforms", ["patient", "spot", "ts"], unique=True)
    op.create_index("waveforms_by_age", "waveforms", ["spot", "kept", "stored_ts"])
    op.create_table(
        "rhythms",
        sa.Column("patient", sa.Text, primary_key=True),
        sa.Column("from_ts", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("to_ts", sa.BigInteger, nullable=False),
        sa.Column("rhythm", sa.Text, nullable=False),
        sa.Column("retraction", sa.BigInteger),
    )
    op.create_table(
        "strips",
        sa.Column("alert_id", sa.Text, primary_key=True),
        sa.Column("ts", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("patient", sa.Text, nullable=False),
    )
    op.create_index("strips_of_patient", "strips", ["patient", "ts"])
