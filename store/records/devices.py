"""Devices, each of which may send readings for one patient. Only the hash of a device's secret is stored."""

import re
import secrets
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, select

from pulseward.core.errors import Conflict, UserError, quoted
from pulseward.core.readings import PATIENT_ID
from pulseward.store.records import revocations
from pulseward.store.records.users import token_hash
from pulseward.store.tables import devices

NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,79}"
_PATIENT_OF = select(devices.c.patient).where(devices.c.token_hash == bindparam("hash"))


class Device(NamedTuple):
    name: str
    patient: str


def add(connection: Connection, name: str, patient: str, *, at_broker: bool = False) -> str:
    """Returns the device's secret, which cannot be had again."""
    if not re.fullmatch(NAME, name):
        raise UserError(f"device name {quoted(name)} must be a letter or digit, then up to 79 of those or . _ -")
    if not re.fullmatch(PATIENT_ID, patient):
        raise UserError(f"patient id {quoted(patient)} must be 1 to 64 letters, digits, _ or -")
    if connection.scalar(select(devices.c.name).where(devices.c.name == name)):
        raise Conflict(f"device {quoted(name)} exists; choose another name, or revoke it first")
    secret = "pwd_" + secrets.token_urlsafe(32)
    connection.execute(
        insert(devices).values(name=name, patient=patient, token_hash=token_hash(secret), at_broker=at_broker)
    )
    return secret


def remove(connection: Connection, name: str) -> str | None:
    """Returns the device's patient, or None if there was no such device."""
    patient: str | None = connection.scalar(select(devices.c.patient).where(devices.c.name == name))
    connection.execute(delete(devices).where(devices.c.name == name))
    if patient:
        revocations.note(connection, "device", name)
    return patient


def is_at_broker(connection: Connection, name: str) -> bool:
    return bool(connection.scalar(select(devices.c.at_broker).where(devices.c.name == name)))


def every(connection: Connection) -> list[Device]:
    return [Device(row.name, row.patient) for row in connection.execute(select(devices).order_by(devices.c.name))]


def patient_of(connection: Connection, token: str) -> str | None:
    patient: str | None = connection.scalar(_PATIENT_OF, {"hash": token_hash(token)})
    return patient
