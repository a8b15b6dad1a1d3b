"""Who each patient is and how they are to be monitored, as people have set it; and the site's policy."""

import msgspec
from sqlalchemy import Connection, select

from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.engine.commands import SetUp
from pulseward.store.database import as_struct, upsert
from pulseward.store.records import key_values
from pulseward.store.records.search import text_of
from pulseward.store.tables import admissions, patients


class Admission(msgspec.Struct, frozen=True):
    patient: str
    name: str | None = None
    record_number: str | None = None
    bed: str | None = None
    phone: str | None = None
    team: str | None = None
    monitoring: Monitoring = msgspec.field(default_factory=Monitoring)

    def set_up(self, before: "Admission", by: str) -> SetUp:
        """What the engine must be told of the change."""
        readmitted = before.monitoring.discharged_ts is not None and self.monitoring.discharged_ts is None
        return SetUp(self.patient, self.monitoring, by, self.team != before.team, readmitted, self.team)


def get(connection: Connection, patient: str) -> Admission:
    """Within a transaction, nobody else changes it until that ends."""
    row = connection.execute(select(admissions).where(admissions.c.patient == patient).with_for_update()).first()
    return as_struct(row, Admission) if row else Admission(patient)


def save(connection: Connection, *changed: Admission) -> None:
    rows = (
        msgspec.structs.asdict(each)
        | {"discharged": each.monitoring.discharged_ts is not None}
        | {"search": text_of(each.name, each.record_number, each.bed, each.phone, each.team)}
        for each in changed
    )
    upsert(connection, admissions, rows)


def all_monitoring(connection: Connection, shard: int) -> dict[str, Monitoring]:
    rows = connection.execute(
        select(admissions.c.patient, admissions.c.monitoring)
        .join(patients, patients.c.id == admissions.c.patient)
        .where(patients.c.shard == shard)
    )
    return {patient: msgspec.convert(monitoring, Monitoring) for patient, monitoring in rows}


def teams_of(connection: Connection, shard: int) -> dict[str, str]:
    """By patient, of those who have one."""
    query = select(admissions.c.patient, admissions.c.team).join(patients, patients.c.id == admissions.c.patient)
    return {row.patient: row.team for row in connection.execute(query.where(patients.c.shard == shard)) if row.team}


def policy(connection: Connection, *, to_change: bool = False) -> Policy:
    if to_change:
        key_values.hold(connection, "policy")
    return msgspec.convert(key_values.get(connection, "policy", {}), Policy)


def save_policy(connection: Connection, new: Policy) -> None:
    key_values.put(connection, "policy", new)
