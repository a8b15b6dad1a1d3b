"""What is searched no longer depends on accents, spacing or punctuation, and knows which part is the bed."""

import sqlalchemy as sa
from alembic import op

from pulseward.store.records.search import text_of

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    connection = op.get_bind()
    rows = connection.execute(sa.text("SELECT patient, name, record_number, bed, phone, team FROM admissions"))
    if texts := [{"patient": patient, "search": text_of(*details)} for patient, *details in rows]:
        connection.execute(sa.text("UPDATE admissions SET search = :search WHERE patient = :patient"), texts)
