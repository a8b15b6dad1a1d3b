"""Commands from the API to the engine, which alone changes live state. One leaves the table as its effect commits."""

from collections.abc import Collection, Sequence
from itertools import compress
from typing import TypeAlias

import msgspec
from sqlalchemy import Connection, bindparam, delete, insert, select

from pulseward.alerts.alert import SYSTEM, Alert
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.alerts.paging import Mute
from pulseward.core.clinical import Fields
from pulseward.core.clock import EARLIEST, LATEST
from pulseward.core.vitals import NAMES
from pulseward.store import marks
from pulseward.store.excerpt import Excerpt
from pulseward.store.series import MEASUREMENTS, RETRACTED, Points, Removal
from pulseward.store.tables import alerts, commands, patients


class _Command(msgspec.Struct, tag=True):
    pass


class Acknowledge(_Command):
    alert: str
    by: str
    seen: int | None = None
    """The alert's revision as the person saw it. If there has been news since, the command does nothing."""


class Comment(_Command):
    alert: str
    text: str
    by: str


class Judge(_Command):
    alert: str
    true_alarm: bool | None
    by: str
    seen: int | None = None


class SetMute(_Command):
    mute: Mute
    note: str | None
    by: str
    alert: str | None = None
    seen: int | None = None


class SetPolicy(_Command):
    policy: Policy


class SetUp(_Command):
    """Also enrols, discharges and admits."""

    patient: str
    monitoring: Monitoring
    by: str
    handed_over: bool = False
    readmitted: bool = False
    """Said here, since an engine that replays its log after a crash knows only the newest setup."""


class Retract(_Command):
    """The engine reads no store, so this carries `Excerpt`s of the series. One of the first release has none."""

    patient: str
    since: int
    until: int
    reason: str
    by: str
    past: bytes = b""
    """What is left of the patient's readings."""
    vitals: bytes | None = None
    scores: bytes = b""

    def series_changes(self) -> list[Points | Removal]:
        return [Removal(self.patient, self.since, self.until, keep_copy=True)]


class Correct(Retract):
    """Retracts only the values in `vitals`, and leaves the rest of the period."""

    right: bytes = b""
    """What is to stand at their times: any new values, and the other vitals."""

    def series_changes(self) -> list[Points | Removal]:
        """The engine adds what stands at these times, since more may have come after the series were read."""
        wrong = Excerpt.unpack(self.vitals or b"")
        return [
            Removal(self.patient, ts, ts, keep_copy=True, copied=tuple(compress(NAMES, taken)))
            for ts, taken in zip(wrong.ts.tolist(), wrong.fills(wrong.ts), strict=True)
        ]


class Restore(_Command):
    """Undoes a retraction."""

    patient: str
    retraction: int
    since: int
    until: int
    by: str
    past: bytes
    vitals: bytes
    scores: bytes
    alerts: list[Alert]
    """As they stood before it."""
    still_retracted: bytes = b""
    """What other retractions took from the same period."""

    def series_changes(self) -> list[Points | Removal]:
        changes: list[Points | Removal] = [Removal(self.patient, self.since, self.until, False, only_copies=True)]
        for measurement, fields, packed in (
            ("vitals", NAMES, self.vitals),
            ("scores", MEASUREMENTS["scores"], self.scores),
            (RETRACTED, NAMES, self.still_retracted),
        ):
            if len(rows := Excerpt.unpack(packed, len(fields)).measured()):
                changes.append(Points.of(measurement, fields, self.patient, rows.ts, rows.values))
        return changes


class UpdateRecord(_Command):
    patient: str
    fields: Fields
    retained: bool = False


class RecordOutcome(_Command):
    patient: str
    cad: bool
    by: str


class WithdrawOutcome(_Command):
    patient: str


class Erase(_Command):
    patient: str

    def series_changes(self) -> list[Points | Removal]:
        return [Removal(self.patient, EARLIEST, LATEST, keep_copy=False)]


class Deliver(_Command):
    """A message that came over HTTP, to be read as if the broker had brought it."""

    patient: str
    topic: str
    payload: bytes
    may_correct: bool = False

    @property
    def messages(self) -> list[tuple[str, bytes, bool, bool]]:
        """As the fields of a `Message`, which is never a retained one."""
        return [(self.topic, self.payload, False, self.may_correct)]


class Forward(_Command):
    """Messages that the broker brought to another shard than their patients'."""

    shard: int
    messages: Sequence[tuple[str, bytes, bool, bool]]


Command: TypeAlias = (
    Acknowledge
    | Comment
    | Judge
    | SetMute
    | SetPolicy
    | SetUp
    | Retract
    | Correct
    | Restore
    | UpdateRecord
    | RecordOutcome
    | WithdrawOutcome
    | Erase
    | Deliver
    | Forward
)

_WAITING = select(commands).order_by(commands.c.id).limit(500)
_HOME = select(patients.c.shard).where(patients.c.id == commands.c.patient).scalar_subquery()
_WAITING_FOR_SHARD = _WAITING.where((commands.c.shard == bindparam("own")) | (_HOME == bindparam("own")))  # noqa: SIM300
_HOMELESS = select(commands.c.patient).where(commands.c.shard.is_(None), _HOME.is_(None)).distinct().limit(500)


def submit(connection: Connection, command: Command) -> list[int]:
    """It goes to the engine of the patient whom it concerns or, if it is for the whole site, to every engine."""
    addresses: list[tuple[str | None, int | None]]
    if isinstance(command, SetPolicy):
        addresses = [(None, shard) for shard in range(marks.get(connection, "shards", 1))]
    elif isinstance(command, Forward):
        addresses = [(None, command.shard)]
    else:
        patient = _concerned(connection, command)
        addresses = [(None, 0) if patient == SYSTEM else (patient, None)]
    new = (insert(commands).values(patient=patient, shard=shard, command=command) for patient, shard in addresses)
    return [connection.execute(each.returning(commands.c.id)).scalar_one() for each in new]


def waiting(connection: Connection, shard: int | None = None) -> dict[int, Command]:
    rows = connection.execute(_WAITING) if shard is None else connection.execute(_WAITING_FOR_SHARD, {"own": shard})
    return {row.id: msgspec.convert(row.command, Command) for row in rows}


def homeless(connection: Connection) -> set[str]:
    """Patients who have commands waiting but no shard yet."""
    return set(connection.scalars(_HOMELESS))


def is_retracting(connection: Connection, patient: str) -> bool:
    """Whether a retraction, or its undoing, waits. Others who ask must wait for this transaction to end."""
    connection.execute(select(patients.c.id).where(patients.c.id == patient).with_for_update())
    theirs = connection.scalars(select(commands.c.command).where(commands.c.patient == patient))
    return any(isinstance(msgspec.convert(each, Command), Retract | Restore) for each in theirs)


def _concerned(connection: Connection, command: Command) -> str:
    if isinstance(command, Acknowledge | Comment | Judge):
        return connection.scalar(select(alerts.c.patient).where(alerts.c.id == command.alert)) or SYSTEM
    return command.mute.patient if isinstance(command, SetMute) else getattr(command, "patient", SYSTEM)


def are_done(connection: Connection, ids: Collection[int]) -> bool:
    return connection.scalar(select(commands.c.id).where(commands.c.id.in_(ids))) is None


def finish(connection: Connection, ids: Collection[int]) -> None:
    if ids:
        connection.execute(delete(commands).where(commands.c.id.in_(ids)))
