"""Devices and what was last heard of them. Only the hash of a device's secret is stored."""

import re
import secrets
from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, Double, bindparam, case, delete, insert, select, update

from pulseward.core import clock
from pulseward.core.errors import Conflict, NotFound, UserError, quoted
from pulseward.core.loans import DEVICE_NAME, Contact
from pulseward.core.readings import PATIENT_ID
from pulseward.store.database import greater
from pulseward.store.records import loans, revocations
from pulseward.store.records.users import token_hash
from pulseward.store.tables import devices


class Device(NamedTuple):
    """A time is 0 if there is none."""

    name: str
    patient: str | None
    """Only if it is tied to one: it then sends under their id, and cannot move."""
    at_broker: bool
    contact_ts: int
    battery: float | None
    battery_ts: int
    unlent_ts: int


_ALL = select(*(devices.c[name] for name in Device._fields)).order_by(devices.c.name)
_WITH_TOKEN = _ALL.where(devices.c.token_hash == bindparam("hash"))
_CHARGED = bindparam("charged", type_=BigInteger)
_NOTE_CONTACT = (
    update(devices)
    .where(devices.c.name == bindparam("device"))
    .values(
        contact_ts=greater(devices.c.contact_ts, bindparam("heard", type_=BigInteger)),
        unlent_ts=greater(devices.c.unlent_ts, bindparam("unlent", type_=BigInteger)),
        battery=case((devices.c.battery_ts < _CHARGED, bindparam("level", type_=Double)), else_=devices.c.battery),
        battery_ts=greater(devices.c.battery_ts, _CHARGED),
    )
)


def add(connection: Connection, name: str, patient: str | None = None, *, at_broker: bool = False) -> str:
    """Returns the device's secret, which cannot be had again. Given a patient, the device is tied to them."""
    if not re.fullmatch(DEVICE_NAME, name):
        raise UserError(f"device name {quoted(name)} must be a letter or digit, then up to 79 of those or . _ -")
    if patient is not None and not re.fullmatch(PATIENT_ID, patient):
        raise UserError(f"patient id {quoted(patient)} must be 1 to 64 letters, digits, _ or -")
    if connection.scalar(select(devices.c.name).where(devices.c.name == name)):
        raise Conflict(f"device {quoted(name)} exists; choose another name, or revoke it first")
    secret = "pwd_" + secrets.token_urlsafe(32)
    connection.execute(insert(devices).values(name=name, token_hash=token_hash(secret), at_broker=at_broker))
    if patient:
        loans.lend(connection, name, patient)
        tie(connection, name, patient)
    return secret


def tie(connection: Connection, name: str, patient: str | None) -> None:
    connection.execute(update(devices).where(devices.c.name == name).values(patient=patient, moved_ts=clock.now()))


def remove(connection: Connection, name: str) -> Device | None:
    """Returns the device, if there was one. Its loans end."""
    if device := find(connection, name):
        connection.execute(delete(devices).where(devices.c.name == name))
        loans.close_all(connection, name)
        revocations.note(connection, "device", name)
    return device


def find(connection: Connection, name: str) -> Device | None:
    row = connection.execute(_ALL.where(devices.c.name == name)).first()
    return Device(*row) if row else None


def get(connection: Connection, name: str) -> Device:
    if (device := find(connection, name)) is None:
        raise NotFound(f"there is no device {quoted(name)}; check its name, or have an admin add it")
    return device


def with_token(connection: Connection, token: str) -> Device | None:
    row = connection.execute(_WITH_TOKEN, {"hash": token_hash(token)}).first()
    return Device(*row) if row else None


def every(connection: Connection, after: str = "", limit: int | None = None, search: str = "") -> list[Device]:
    query = _ALL.where(devices.c.name > after, devices.c.name.icontains(search, autoescape=True))
    return [Device(*row) for row in connection.execute(query.limit(limit))]


def available(connection: Connection, after: str, limit: int) -> list[Device]:
    """Those that nobody has now."""
    query = _ALL.where(devices.c.name > after, ~loans.is_out(devices.c.name, clock.now()))
    return [Device(*row) for row in connection.execute(query.limit(limit))]


def note_contacts(connection: Connection, contacts: Mapping[str, Contact]) -> None:
    """In order of name, so that two shards that hear the same devices do not wait for each other's locks."""
    if contacts:
        rows = [
            {"device": name, "heard": c.ts, "unlent": c.unlent_ts, "level": c.battery, "charged": c.battery_ts}
            for name, c in sorted(contacts.items())
        ]
        connection.execute(_NOTE_CONTACT, rows)
        loans.note_use(connection, {loan: ts for each in contacts.values() for loan, ts in each.used.items()})
