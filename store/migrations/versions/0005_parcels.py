"""What is held back from the series store is tried again piece by piece, and may be a removal."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("held_back", sa.Column("patient", sa.Text))
    op.add_column("held_back", sa.Column("origin", sa.BigInteger))
    op.add_column("held_back", sa.Column("tries", sa.Integer, nullable=False, server_default="0"))
    op.add_column("held_back", sa.Column("due_ts", sa.BigInteger, nullable=False, server_default="0"))
    op.create_index("held_back_in_turn", "held_back", ["shard", "tries", "id", "due_ts"])
    op.create_index("held_back_of_patient", "held_back", ["patient"])
    op.create_index("held_back_due", "held_back", ["due_ts"])
