"""What waits in SQL for an engine: commands, and messages. Each leaves the table as its effect commits."""

from collections.abc import Collection, Sequence
from typing import TypeAlias

import msgspec
from sqlalchemy import Connection, bindparam, delete, insert, or_, select

from pulseward.alerts.alert import SYSTEM
from pulseward.engine.commands import (
    Acknowledge,
    Command,
    Comment,
    Judge,
    Restore,
    Retract,
    SetMute,
    SetPolicy,
    SetUp,
    Tagged,
)
from pulseward.store.records import key_values
from pulseward.store.tables import alerts, commands, patients


class Deliver(Tagged):
    """A message that came over HTTP, to be read as if the broker had brought it."""

    patient: str
    topic: str
    payload: bytes
    may_correct: bool = False

    @property
    def messages(self) -> list[tuple[str, bytes, bool, bool]]:
        """As the fields of a `Message`, which is never a retained one."""
        return [(self.topic, self.payload, False, self.may_correct)]


class Forward(Tagged):
    """Messages that the broker brought to another shard than their patients'."""

    shard: int
    messages: Sequence[tuple[str, bytes, bool, bool]]
    lent: bytes = b""
    """A packed batch of what lent devices sent. It had to be decoded to learn whose it is."""
    device_names: Sequence[str] = ()


Delivery: TypeAlias = Deliver | Forward
Queued: TypeAlias = Command | Delivery

_MOST_MESSAGES = 4000
"""Forwarded ones, in one step. They pile up while their shard is down."""
_BYTES_OF_A_READING = 50
_WAITING = select(commands).order_by(commands.c.id).limit(500)
_HOME = select(patients.c.shard).where(patients.c.id == commands.c.patient).scalar_subquery()
_WAITING_FOR_SHARD = (
    select(commands)
    .where(or_(commands.c.shard == bindparam("own"), bindparam("own") == _HOME))
    # What people do about a patient goes before forwarded messages.
    .order_by(commands.c.patient.is_(None), commands.c.id)
    .limit(500)
)
_HOMELESS = select(commands.c.patient).where(commands.c.shard.is_(None), _HOME.is_(None)).distinct().limit(500)


def submit(connection: Connection, command: Queued) -> list[int]:
    """It goes to the engine of the patient whom it concerns or, if it is for the whole site, to every engine."""
    addresses: list[tuple[str | None, int | None]]
    if isinstance(command, SetPolicy):
        addresses = [(None, shard) for shard in range(key_values.get(connection, "shards", 1))]
    elif isinstance(command, Forward):
        addresses = [(None, command.shard)]
    else:
        patient = _concerned(connection, command)
        addresses = [(None, 0) if patient == SYSTEM else (patient, None)]
    new = (insert(commands).values(patient=patient, shard=shard, command=command) for patient, shard in addresses)
    return [connection.execute(each.returning(commands.c.id)).scalar_one() for each in new]


def submit_set_ups(connection: Connection, set_ups: Sequence[SetUp]) -> list[int]:
    """As `submit` would, in one statement."""
    rows = [{"patient": each.patient, "command": each} for each in set_ups]
    return list(connection.scalars(insert(commands).returning(commands.c.id), rows))


def waiting(connection: Connection, shard: int | None = None) -> dict[int, Queued]:
    rows = connection.execute(_WAITING) if shard is None else connection.execute(_WAITING_FOR_SHARD, {"own": shard})
    taken, room = dict[int, Queued](), _MOST_MESSAGES
    for row in rows.all():
        taken[row.id] = queued = msgspec.convert(row.command, Queued)
        if (
            isinstance(queued, Forward)
            and (room := room - len(queued.messages) - len(queued.lent) // _BYTES_OF_A_READING) <= 0
        ):
            break
    return taken


def homeless(connection: Connection) -> set[str]:
    """Patients who have commands waiting but no shard yet."""
    return set(connection.scalars(_HOMELESS))


def is_retracting(connection: Connection, patient: str) -> bool:
    """Whether a retraction, or its undoing, waits. Others who ask must wait for this transaction to end."""
    connection.execute(select(patients.c.id).where(patients.c.id == patient).with_for_update())
    theirs = connection.scalars(select(commands.c.command).where(commands.c.patient == patient))
    return any(isinstance(msgspec.convert(each, Queued), Retract | Restore) for each in theirs)


def _concerned(connection: Connection, command: Queued) -> str:
    if isinstance(command, Acknowledge | Comment | Judge):
        return connection.scalar(select(alerts.c.patient).where(alerts.c.id == command.alert)) or SYSTEM
    return command.mute.patient if isinstance(command, SetMute) else getattr(command, "patient", SYSTEM)


def are_done(connection: Connection, ids: Collection[int]) -> bool:
    return connection.scalar(select(commands.c.id).where(commands.c.id.in_(ids))) is None


def finish(connection: Connection, ids: Collection[int]) -> None:
    if ids:
        connection.execute(delete(commands).where(commands.c.id.in_(ids)))
