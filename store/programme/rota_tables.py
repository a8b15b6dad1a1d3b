"""The tables of rotas and handovers."""

from sqlalchemy import JSON, BigInteger, Column, Integer, Table, Text

from pulseward.store.tables import metadata

rotas = Table("rotas", metadata, Column("team", Text, primary_key=True), Column("timezone", Text))
shifts = Table(
    "shifts",
    metadata,
    Column("team", Text, primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("user", Text, index=True),
    *(Column(name, BigInteger, nullable=False) for name in ("since", "until")),
    Column("weekly", JSON(none_as_null=True)),
)
handover_notes = Table(
    "handover_notes",
    metadata,
    Column("patient", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("text", "by")),
    Column("ts", BigInteger, nullable=False),
)
handovers = Table(
    "handovers",
    metadata,
    Column("team", Text, primary_key=True),
    Column("by", Text, primary_key=True),
    *(Column(name, BigInteger, nullable=False) for name in ("ts", "as_of")),
)
