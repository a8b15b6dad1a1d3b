"""Applies to a restored backup the revocations, erasures and loans that were made after it.

Only a recorded act counts. That the later records lack someone proves nothing: they may have begun empty.
"""

from collections.abc import Iterator

from msgspec.structs import asdict
from sqlalchemy import Connection, delete, func, insert, inspect, select, update

from pulseward.store import tables
from pulseward.store.records import devices, erasure, loans, patients, revocations, users


def carry_over(restored: Connection, later: Connection) -> list[str]:
    """Returns a sentence for each change, and for each user and device that the backup lacks."""
    taken = restored.scalar(select(func.max(tables.audit.c.ts))) or 0
    return [
        *_users(restored, later, taken),
        *_devices(restored, later, taken),
        *_erasures(restored, later, taken),
        *_loans(restored, later),
    ]


def _users(restored: Connection, later: Connection, taken: int) -> Iterator[str]:
    names = [user.name for user in users.everyone(restored)]
    since = {row.name: row for row in later.execute(select(tables.users))}
    for name in _revoked_since(restored, later, taken, "user", names):
        if (now := since.get(name)) is None:
            users.remove(restored, name)
            yield f"User {name} stays removed."
            continue
        users.revoke_token(restored, name)
        # With its role, since the name may be another person's by now.
        change = update(tables.users).values(token_hash=now.token_hash, role=now.role)
        restored.execute(change.where(tables.users.c.name == name))
        yield f"User {name} keeps their newer token." if now.token_hash else f"User {name} stays revoked."
    valid = set(restored.scalars(select(tables.users.c.token_hash)))
    for name, now in since.items():
        if name not in names:
            yield f"User {name} is not in the backup; add them again."
        elif now.token_hash and now.token_hash not in valid:
            yield f"User {name} has the backup's token again, in place of the one that was made since."


def _devices(restored: Connection, later: Connection, taken: int) -> Iterator[str]:
    for name in _revoked_since(restored, later, taken, "device", [each.name for each in devices.every(restored)]):
        devices.remove(restored, name)
        yield f"Device {name} stays revoked."
    valid = set(restored.scalars(select(tables.devices.c.token_hash)))
    for now in later.execute(select(tables.devices.c.name, tables.devices.c.token_hash)):
        if now.token_hash not in valid:
            yield f"Device {now.name} was added after the backup; revoke any login that it has, and add it again."


def _erasures(restored: Connection, later: Connection, taken: int) -> Iterator[str]:
    known = _erased(restored)
    for patient, until in _erased(later).items():
        if until <= max(taken, known.get(patient, 0)):
            continue
        is_back = patients.exists(restored, patient)
        erasure.erase(restored, patient)
        erasure.note_erasure(restored, patient, until)
        restored.execute(delete(tables.devices).where(tables.devices.c.patient == patient))
        if is_back:
            erasure.leave_unfinished(restored, patient, until)
            yield f"Patient {patient} stays erased."


def _loans(restored: Connection, later: Connection) -> Iterator[str]:
    """Or a device that has moved since would send for the patient who had it before."""
    if not inspect(later).has_table(tables.loans.name):
        return  # The later records are only read, so they may still be as the first release left them.
    then = {row.token_hash: row.moved_ts for row in restored.execute(select(tables.devices))}
    for now in later.execute(select(tables.devices)).all():
        if now.moved_ts <= then.get(now.token_hash, now.moved_ts):
            continue
        moved = update(tables.devices).values(patient=now.patient, moved_ts=now.moved_ts)
        restored.execute(moved.where(tables.devices.c.name == now.name))
        restored.execute(delete(tables.loans).where(tables.loans.c.device == now.name))
        yield f"Device {now.name} keeps its newer loans."
        for loan in loans.of_devices(later, [now.name])[now.name]:
            if loan.patient == now.patient or patients.exists(restored, loan.patient):
                restored.execute(insert(tables.loans), {k: v for k, v in asdict(loan).items() if k != "id"})
            else:
                yield f"Device {now.name} was lent to {loan.patient}, who is not in the backup; enrol them and lend it."


def _revoked_since(
    restored: Connection, later: Connection, taken: int, holder: revocations.Holder, names: list[str]
) -> Iterator[str]:
    known = revocations.times(restored, holder, names)
    for name, ts in revocations.times(later, holder, names).items():
        if ts > max(taken, known.get(name, 0)):
            if name in names:
                yield name
            # With its true time, and for strangers too, since another backup may be restored over this one.
            revocations.note(restored, holder, name, ts)


def _erased(connection: Connection) -> dict[str, int]:
    removals = tables.removals.c
    query = select(removals.patient, func.max(removals.until)).where(~removals.keep_copy).group_by(removals.patient)
    return {row[0]: row[1] for row in connection.execute(query)}
