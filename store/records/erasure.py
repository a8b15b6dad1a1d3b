"""Removes every record of one patient. The audit trail keeps who did what, but not what they sent."""

import re
from collections.abc import Collection

from sqlalchemy import Connection, Table, delete, insert, select, update

from pulseward.core.clock import EARLIEST
from pulseward.store import tables
from pulseward.store.database import as_struct
from pulseward.store.records import key_values
from pulseward.store.series.interface import Removal

_OUTLIVING = (tables.audit, tables.devices, tables.held_back)
"""They name a patient too. A parcel is left to the series sender, which takes the patient's points out of it."""
_UNFINISHED = "erasures.unfinished"


def erase(connection: Connection, patient: str) -> None:
    # What a lent device sent does not say whose it is, and a late upload may be refused long after the loan.
    for device, since in connection.execute(
        select(tables.loans.c.device, tables.loans.c.since).where(tables.loans.c.patient == patient)
    ).all():
        its = tables.refusals.c.topic.startswith(f"devices/{device}/", autoescape=True)
        connection.execute(delete(tables.refusals).where(its, tables.refusals.c.ts >= since))
    for table in tables.metadata.sorted_tables:
        if "patient" in table.c and table not in _OUTLIVING:
            connection.execute(delete(table).where(table.c.patient == patient))
    connection.execute(delete(tables.patients).where(tables.patients.c.id == patient))
    # A gateway or a Bundle may have sent their data on another's topic. FHIR spells `_` in an id as `.`.
    named = re.compile(rf"(?<![\w-]){re.escape(patient).replace('_', '[_.]')}(?![\w-])")
    refusals = connection.execute(select(tables.refusals))
    theirs = [row.id for row in refusals if named.search(f"{row.topic} {row.detail} {row.excerpt}")]
    connection.execute(delete(tables.refusals).where(tables.refusals.c.id.in_(theirs)))
    connection.execute(update(tables.audit).where(tables.audit.c.patient == patient).values(detail=None))
    # Other workers learn from the outcomes again when this count moves.
    key_values.count_on(connection, "outcomes", 1)


def rows_of(connection: Connection, table: Table, patient: str) -> list[dict[str, object]]:
    rows = connection.execute(select(table).where(table.c.patient == patient))
    return [{"".join(name): value for name, value in row._asdict().items()} for row in rows]


def note_erasure(connection: Connection, patient: str, until: int) -> None:
    """The id may be another patient's tomorrow, so the period ends now, or with the last reading of a fast clock."""
    connection.execute(insert(tables.removals).values(patient=patient, since=EARLIEST, until=until, keep_copy=False))


def leave_unfinished(connection: Connection, patient: str, until: int) -> None:
    """The records are erased, but not the engine's state or the series."""
    key_values.put(connection, _UNFINISHED, key_values.get(connection, _UNFINISHED, {}) | {patient: until})


def unfinished(connection: Connection) -> list[Removal]:
    left = key_values.get(connection, _UNFINISHED, {})
    return [Removal(patient, EARLIEST, until, keep_copy=False) for patient, until in left.items()]


def note_finished(connection: Connection) -> None:
    key_values.put(connection, _UNFINISHED, {})


def removals(connection: Connection, patients: Collection[str]) -> list[Removal]:
    rows = connection.execute(select(tables.removals).where(tables.removals.c.patient.in_(patients)))
    return [as_struct(row, Removal) for row in rows]


def device_of(connection: Connection, patient: str) -> str | None:
    """One that is tied to them. A device that is only lent enrols nobody once its loan is erased."""
    return next(
        iter(connection.scalars(select(tables.devices.c.name).where(tables.devices.c.patient == patient))), None
    )
