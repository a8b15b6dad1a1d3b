"""The tables of the record store. A change here needs a migration; a test compares the two."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()

Serial = BigInteger().with_variant(Integer, "sqlite")
"""SQLite numbers only an INTEGER key by itself."""


def _numbered(name: str, *columns: Column | Index) -> Table:  # type: ignore[type-arg]
    """A table whose ids only ever grow, even after its rows are deleted."""
    return Table(name, metadata, Column("id", Serial, primary_key=True), *columns, sqlite_autoincrement=True)


users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("token_hash", Text, unique=True),
)
tickets = Table(
    "tickets",
    metadata,
    Column("ticket_hash", Text, primary_key=True),
    Column("token_hash", Text, nullable=False),
    Column("until", BigInteger, nullable=False),
)
patients = Table(
    "patients",
    metadata,
    Column("id", Text, primary_key=True),
    Column("shard", Integer, nullable=False),
    Column("urgency", Integer, nullable=False),
    Column("latest", LargeBinary, nullable=False),
    Column("forecast", Double, nullable=False),
    Column("forecast_ts", BigInteger, nullable=False),
    Column("forecast_inputs", LargeBinary, nullable=False),
    Column("trend", LargeBinary, nullable=False),
    Column("trend_step", BigInteger, nullable=False),
    Column("since_ts", BigInteger),
)
work_ups = Table(
    "work_ups",
    metadata,
    Column("patient", Text, primary_key=True),
    Column("record", JSON, nullable=False),
    Column("cuff_bp", Double),
    Column("cad_risk", Double),
    Column("ts", BigInteger, nullable=False),
    Column("model", Text, nullable=False),
)
outcomes = Table(
    "outcomes",
    metadata,
    Column("patient", Text, primary_key=True),
    Column("cad", Boolean, nullable=False),
    Column("by", Text, nullable=False),
    Column("ts", BigInteger, nullable=False),
    Column("features", JSON, nullable=False),
    Column("log_odds", Double),
    Column("model", Text, nullable=False),
    Column("position", BigInteger, nullable=False),
)
alerts = Table(
    "alerts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("position", BigInteger, nullable=False, unique=True),
    Column("patient", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("priority", Text, nullable=False),
    Column("active", Boolean, nullable=False),
    Column("acknowledged", Boolean, nullable=False),
    Column("open", Boolean, nullable=False),
    Column("due_ts", BigInteger),
    Column("onset_ts", BigInteger, nullable=False),
    Column("cleared_ts", BigInteger),
    Column("alert", JSON, nullable=False),
    *(Column(name, BigInteger) for name in ("raised_ts", "shown_ts", "answered_ts")),
    Column("true_alarm", Boolean),
    Column("withdrawn", Text),
    # It holds all that the alarm report reads, so a year's report opens no alert.
    Index("alerts_to_report", "raised_ts", "patient", "kind", "shown_ts", "answered_ts", "true_alarm", "withdrawn"),
    Index("alerts_of_patient", "patient", "onset_ts", "position"),
    Index("open_alerts_of_patient", "patient", "open"),
    Index("open_alerts", "open", "onset_ts", "position"),
    Index("alerts_by_kind", "kind", "onset_ts", "position"),
    Index("alerts_by_priority", "priority", "onset_ts", "position"),
    Index("alerts_by_activity", "active", "onset_ts", "position"),
    Index("alerts_by_acknowledgement", "acknowledged", "onset_ts", "position"),
    Index("alerts_by_onset", "onset_ts", "position"),
)
alert_events = Table(
    "alert_events",
    metadata,
    Column("id", Serial, primary_key=True, autoincrement=False),
    Column("ts", BigInteger, nullable=False),
    Column("alert_id", Text, nullable=False, index=True),
    Column("patient", Text, nullable=False),
    Column("change", Text, nullable=False),
    Column("notify", Boolean, nullable=False),
    Column("by", Text),
    Column("note", Text),
    Column("alert", JSON, nullable=False),
)
calls = Table(
    "calls",
    metadata,
    Column("alert_id", Text, primary_key=True),
    Column("event", BigInteger, primary_key=True, autoincrement=False),
    Column("ts", BigInteger, nullable=False),
    *(Column(name, Text, nullable=False) for name in ("patient", "kind")),
    Index("calls_to_report", "ts", "patient", "kind"),
)
absences = Table(
    "absences",
    metadata,
    Column("patient", Text, primary_key=True),
    Column("since", BigInteger, primary_key=True, autoincrement=False),
    Column("until", BigInteger, nullable=False),
)
shards = Table(
    "shards",
    metadata,
    Column("shard", Integer, primary_key=True, autoincrement=False),
    *(Column(name, BigInteger, nullable=False) for name in ("tenure", "sent", "log_id")),
    Column("watch", BigInteger, nullable=False, key="tick"),
    Column("snapshot", Text, nullable=False),
)
log = _numbered(
    "log",
    Column("shard", Integer, nullable=False),
    *(Column(name, LargeBinary, nullable=False) for name in ("points", "batch")),
    Index("log_of_shard", "shard", "id"),
)
held_back = _numbered(
    "held_back",
    Column("shard", Integer, nullable=False),
    Column("points", LargeBinary, nullable=False),
    Column("patient", Text),
    Column("origin", BigInteger),
    Column("tries", Integer, nullable=False, server_default="0"),
    Column("due_ts", BigInteger, nullable=False, server_default="0"),
    Index("held_back_in_turn", "shard", "tries", "id", "due_ts"),
    Index("held_back_of_patient", "patient"),
    Index("held_back_due", "due_ts"),
)
removals = _numbered(
    "removals",
    Column("patient", Text, nullable=False),
    *(Column(name, BigInteger, nullable=False) for name in ("since", "until")),
    Column("keep_copy", Boolean, nullable=False),
)
retractions = _numbered(
    "retractions",
    Column("patient", Text, nullable=False),
    *(Column(name, BigInteger, nullable=False) for name in ("since", "until")),
    *(Column(name, Text) for name in ("reason", "by")),
    Column("ts", BigInteger),
    Column("readings", Integer),
    Column("vitals", LargeBinary),
    Column("scores", LargeBinary, nullable=False),
    Column("alerts", JSON, nullable=False),
    Index("retractions_of_patient", "patient"),
)
snapshot_parts = _numbered(
    "snapshot_parts",
    Column("shard", Integer, nullable=False),
    Column("snapshot", Text, nullable=False),
    Column("part", LargeBinary, nullable=False),
)
commands = _numbered(
    "commands", Column("patient", Text), Column("shard", Integer), Column("command", JSON, nullable=False)
)
refusals = _numbered(
    "refusals",
    Column("ts", BigInteger, nullable=False),
    Column("topic", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("excerpt", Text, nullable=False),
)
key_values = Table("marks", metadata, Column("name", Text, primary_key=True), Column("value", JSON, nullable=False))
counters = Table(
    "counters", metadata, Column("name", Text, primary_key=True), Column("count", BigInteger, nullable=False)
)
admissions = Table(
    "admissions",
    metadata,
    Column("patient", Text, primary_key=True),
    *(Column(name, Text) for name in ("name", "record_number", "bed", "phone", "team")),
    Column("monitoring", JSON, nullable=False),
    Column("discharged", Boolean, nullable=False),
    Column("search", Text, nullable=False),
)
teams = Table("teams", metadata, Column("name", Text, primary_key=True))
members = Table(
    "members",
    metadata,
    Column("team", Text, primary_key=True),
    Column("user", Text, primary_key=True),
    Column("step", Integer, nullable=False),
    Column("later_step", Integer),
)
grants = Table("grants", metadata, Column("user", Text, primary_key=True), Column("patient", Text, primary_key=True))
mutes = Table(
    "mutes",
    metadata,
    Column("patient", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("up_to", Text, nullable=False),
    Column("until", BigInteger, nullable=False),
)
destinations = _numbered(
    "destinations",
    *(Column(name, Text, nullable=False) for name in ("name", "kind", "url", "min_priority")),
    *(Column(name, Text) for name in ("secret", "user", "team")),
    *(Column(name, Boolean, nullable=False) for name in ("clinical_values", "enabled")),
    Column("not_before", BigInteger, nullable=False, server_default="0"),
)
deliveries = _numbered(
    "deliveries",
    Column("page", Text, nullable=False, index=True),
    Column("destination", BigInteger, nullable=False),
    *(Column(name, Text, nullable=False) for name in ("destination_name", "patient", "status")),
    *(Column(name, JSON, nullable=False) for name in ("content", "attempts")),
    Column("personal", Boolean, nullable=False),
    Column("tries", Integer, nullable=False),
    Column("due_ts", BigInteger, nullable=False),
    Column("turn", Integer, nullable=False, server_default="0"),
    Index("deliveries_due", "status", "due_ts"),
    Index("deliveries_in_turn", "status", "destination", "turn", "due_ts", "id"),
)
mentions = Table(
    "mentions",
    metadata,
    Column("alert_id", Text, primary_key=True),
    Column("page", Text, primary_key=True, index=True),
    Column("revision", Integer, nullable=False),
    *(Column(name, Text, nullable=False) for name in ("patient", "reach")),
)
audit = _numbered(
    "audit",
    Column("ts", BigInteger, nullable=False),
    Column("user", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("patient", Text),
    Column("status", Integer),
    Column("detail", Text),
)
devices = Table(
    "devices",
    metadata,
    Column("name", Text, primary_key=True),
    Column("patient", Text),
    Column("token_hash", Text, nullable=False, unique=True),
    Column("at_broker", Boolean, nullable=False),
    Column("battery", Double),
    *(
        Column(name, BigInteger, nullable=False, server_default="0")
        for name in ("battery_ts", "contact_ts", "unlent_ts", "moved_ts")
    ),
)
loans = _numbered(
    "loans",
    *(Column(name, Text, nullable=False) for name in ("device", "patient")),
    Column("since", BigInteger, nullable=False),
    *(Column(name, BigInteger) for name in ("until", "last_ts")),
    Index("loans_of_device", "device", "since"),
    Index("loans_of_patient", "patient"),
)
waveforms = _numbered(
    "waveforms",
    Column("patient", Text, nullable=False),
    *(Column(name, BigInteger, nullable=False) for name in ("ts", "end_ts", "stored_ts")),
    Column("hz", Double, nullable=False),
    *(Column(name, LargeBinary, nullable=False) for name in ("samples", "beats")),
    *(Column(name, Boolean, nullable=False) for name in ("spot", "kept")),
    Column("verdict", Text),
    Column("retraction", BigInteger),
    Index("waveforms_of_patient", "patient", "spot", "ts", unique=True),
    Index("waveforms_by_age", "spot", "kept", "stored_ts"),
)
rhythms = Table(
    "rhythms",
    metadata,
    Column("patient", Text, primary_key=True),
    Column("from_ts", BigInteger, primary_key=True, autoincrement=False),
    Column("to_ts", BigInteger, nullable=False),
    Column("rhythm", Text, nullable=False),
    Column("retraction", BigInteger),
    Index("rhythms_by_end", "rhythm", "to_ts"),
)
strips = Table(
    "strips",
    metadata,
    Column("alert_id", Text, primary_key=True),
    Column("ts", BigInteger, primary_key=True, autoincrement=False),
    Column("patient", Text, nullable=False),
    Index("strips_of_patient", "patient", "ts"),
)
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
reviews = _numbered(
    "reviews",
    *(Column(name, Text, nullable=False) for name in ("patient", "by")),
    Column("ts", BigInteger, nullable=False),
    Column("note", Text),
    *(Column(name, JSON, nullable=False) for name in ("reasons", "marks")),
    Column("is_last", Boolean, nullable=False),
    Index("reviews_of_patient", "patient", "is_last"),
)
