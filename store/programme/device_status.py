"""What the patients' records tell of a device: who its borrower is and, if it is tied, what was heard of it."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, select

from pulseward.core.roles import Role
from pulseward.core.vitals import COLUMN
from pulseward.store.database import in_parts
from pulseward.store.records import patients
from pulseward.store.records.devices import Device
from pulseward.store.records.users import User
from pulseward.store.tables import admissions

_EVERYONES = User("", Role.ADMIN)


class Borrower(NamedTuple):
    name: str | None = None
    discharged: bool = False


def borrowers(connection: Connection, ids: Iterable[str]) -> dict[str, Borrower]:
    query = select(admissions.c.patient, admissions.c.name, admissions.c.discharged)
    rows = (row for some in in_parts(ids) for row in connection.execute(query.where(admissions.c.patient.in_(some))))
    return {patient: Borrower(*rest) for patient, *rest in rows}


def as_heard(connection: Connection, device: Device) -> Device:
    """A message under a patient's id does not say who sent it, so a tied device shows its patient's latest."""
    if device.patient is None or (patient := patients.get(connection, _EVERYONES, device.patient)) is None:
        return device
    level, charged = patient.latest[COLUMN["battery"]].tolist()
    if charged > device.battery_ts:
        device = device._replace(battery=level, battery_ts=int(charged))
    return device._replace(contact_ts=max(device.contact_ts, int(patient.latest[:, 1].max())))
