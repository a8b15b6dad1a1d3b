"""Devices are lent. Each that was made for one patient stays tied to them, and is on loan to them."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_YEAR_2000 = 946_684_800_000


def upgrade() -> None:
    with op.batch_alter_table("devices") as devices:
        devices.alter_column("patient", existing_type=sa.Text, nullable=True)
        devices.add_column(sa.Column("battery", sa.Double))
        for name in ("battery_ts", "contact_ts", "unlent_ts", "moved_ts"):
            devices.add_column(sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    op.create_table(
        "loans",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("device", sa.Text, nullable=False),
        sa.Column("patient", sa.Text, nullable=False),
        sa.Column("since", sa.BigInteger, nullable=False),
        sa.Column("until", sa.BigInteger),
        sa.Column("last_ts", sa.BigInteger),
        sqlite_autoincrement=True,
    )
    op.create_index("loans_of_device", "loans", ["device", "since"])
    op.create_index("loans_of_patient", "loans", ["patient"])
    # The audit trail says when a device was added, unless the site has trimmed it.
    op.execute(
        "INSERT INTO loans (device, patient, since)"
        f" SELECT devices.name, devices.patient, coalesce(added.ts, {_YEAR_2000}) FROM devices LEFT JOIN"
        " (SELECT action, max(ts) AS ts FROM audit WHERE substr(action, 1, 11) = 'device add ' GROUP BY action)"
        " AS added ON added.action = 'device add ' || devices.name"
    )
