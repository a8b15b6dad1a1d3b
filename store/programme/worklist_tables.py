"""The tables behind the worklist."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Integer, LargeBinary, Table, Text

from pulseward.store.tables import Serial, metadata, rhythms

journals = Table(
    "journals",
    metadata,
    Column("patient", Text, primary_key=True),
    Column("month", LargeBinary, nullable=False),
    *(Column(name, BigInteger, nullable=False) for name in ("followed_ts", "readmitted_ts")),
    Column("has_gaps", Boolean, nullable=False, index=True),
    # It goes up with each new gap, so that what was read before a retraction is not stored after it.
    Column("edition", Integer, nullable=False, server_default="0"),
    Column("recalled", LargeBinary),
)
reviews = Table(
    "reviews",
    metadata,
    Column("id", Serial, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("patient", "by")),
    Column("ts", BigInteger, nullable=False),
    Column("note", Text),
    *(Column(name, JSON, nullable=False) for name in ("reasons", "marks")),
    Column("is_last", Boolean, nullable=False),
    Index("reviews_of_patient", "patient", "is_last"),
    sqlite_autoincrement=True,
)
Index("rhythms_by_end", rhythms.c.rhythm, rhythms.c.to_ts)
