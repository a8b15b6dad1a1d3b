"""Who has which device when. The loans of one device never overlap, and a stored reading never moves."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace
from sqlalchemy import BigInteger, ColumnElement, Connection, bindparam, delete, exists, func, insert, select, update

from pulseward.core import clock
from pulseward.core.errors import Conflict, NotFound, UserError, quoted
from pulseward.core.loans import Loan
from pulseward.store.database import greater, in_parts
from pulseward.store.records import admissions
from pulseward.store.tables import devices, loans, retractions

_END = func.coalesce(loans.c.until, clock.LATEST)
_OF_DEVICES = (
    select(devices.c.name, loans)
    .outerjoin(loans, loans.c.device == devices.c.name)
    .where(devices.c.name.in_(bindparam("names", expanding=True)))
    .order_by(loans.c.since.desc())
)
_NOTE_USE = (
    update(loans)
    .where(loans.c.id == bindparam("loan"))
    .values(last_ts=greater(func.coalesce(loans.c.last_ts, 0), bindparam("newest", type_=BigInteger)))
)


def lend(connection: Connection, device: str, patient: str, since: int | None = None, until: int | None = None) -> Loan:
    """By default from now, until it is taken back."""
    _lock(connection, device)
    loan = Loan(0, device, patient, clock.now() if since is None else since, until)
    if loan.end <= loan.since:
        raise UserError("the loan must end after it begins")
    _check_free(connection, loan)
    new = insert(loans).values(device=device, patient=patient, since=loan.since, until=until)
    return replace(loan, id=connection.execute(new.returning(loans.c.id)).scalar_one())


def check_monitored(connection: Connection, loan: Loan) -> None:
    """A discharged patient's readings raise no alert, so a device must not go to them by a slip."""
    discharged = admissions.get(connection, loan.patient).monitoring.discharged_ts
    if discharged is not None and loan.end > discharged:
        raise Conflict("the patient is discharged; admit them first")


def take_back(connection: Connection, device: str, number: int, until: int | None, *, leave_readings: bool) -> Loan:
    """By default now, or at its start if that is still to come. A loan that ends at its start is cancelled."""
    _lock(connection, device)
    before = get(connection, device, number)
    if until is None:
        until = min(before.end, max(clock.now(), before.since))
        until += until == before.last_ts
    if until < before.since:
        raise UserError(f"the loan began at {clock.iso(before.since)}, so it cannot end before that")
    loan = replace(before, until=until)
    _check_free(connection, loan)
    if until > max(before.end, clock.now()):
        check_monitored(connection, loan)
    if not leave_readings and until < before.end and (period := misplaced(connection, loan)):
        raise Conflict(
            f"readings from {clock.iso(period[0])} to {clock.iso(period[1])} are stored under this patient already;"
            " have a physician retract them first, or send `leave_readings` to have them marked on the loan"
        )
    connection.execute(update(loans).where(loans.c.id == number).values(until=until))
    return loan


def close_all(connection: Connection, device: str) -> None:
    """Those that brought readings stay on record."""
    now, its = clock.now(), loans.c.device == device
    connection.execute(delete(loans).where(its, loans.c.last_ts.is_(None)))
    connection.execute(update(loans).where(its, now < _END).values(until=greater(loans.c.since, now)))


def misplaced(connection: Connection, loan: Loan) -> tuple[int, int] | None:
    """The period after the loan's end from which readings went to its patient, unless that has been retracted."""
    if loan.last_ts is None or loan.last_ts < loan.end:
        return None
    covering = select(retractions.c.id).where(
        retractions.c.patient == loan.patient, retractions.c.since <= loan.end, retractions.c.until >= loan.last_ts
    )
    return None if connection.scalar(covering.limit(1)) else (loan.end, loan.last_ts)


def get(connection: Connection, device: str, number: int) -> Loan:
    row = connection.execute(select(loans).where(loans.c.id == number, loans.c.device == device)).first()
    if row is None:
        raise no_such_loan(device, number)
    return Loan(*row)


def no_such_loan(device: str, number: int) -> NotFound:
    return NotFound(f"device {quoted(device)} has no loan {number} to a patient of yours")


def of_devices(connection: Connection, names: Iterable[str]) -> dict[str, list[Loan]]:
    """Newest first, for each of these devices that exists."""
    found: dict[str, list[Loan]] = {}
    for some in in_parts(names):
        for name, *loan in connection.execute(_OF_DEVICES, {"names": some}):
            found.setdefault(name, []).extend([Loan(*loan)] if loan[0] is not None else [])
    return found


def of_patient(connection: Connection, patient: str) -> list[Loan]:
    """Those that end last come first."""
    query = select(loans).where(loans.c.patient == patient).order_by(_END.desc(), loans.c.id.desc())
    return [Loan(*row) for row in connection.execute(query)]


def is_out(device: ColumnElement[Any], now: int) -> ColumnElement[bool]:
    return exists().where(loans.c.device == device, loans.c.since <= now, now < _END)


def note_use(connection: Connection, newest: Mapping[int, int]) -> None:
    if newest:
        connection.execute(_NOTE_USE, [{"loan": loan, "newest": ts} for loan, ts in sorted(newest.items())])


def _lock(connection: Connection, device: str) -> None:
    """Whoever else would change its loans waits until this transaction ends."""
    moved = update(devices).where(devices.c.name == device).values(moved_ts=clock.now())
    if (row := connection.execute(moved.returning(devices.c.patient)).first()) is None:
        raise NotFound(f"there is no device {quoted(device)}; check its name, or have an admin add it")
    if row.patient is not None:
        raise Conflict(f"device {quoted(device)} sends under one patient's id, so it cannot move until it is untied")


def _check_free(connection: Connection, loan: Loan) -> None:
    """It names no other patient, who may not be the asker's to know of."""
    for other in of_devices(connection, [loan.device])[loan.device]:
        if other.id != loan.id and max(other.since, loan.since) < min(other.end, loan.end):
            whom = "this patient already" if other.patient == loan.patient else "another patient"
            raise Conflict(
                f"device {quoted(loan.device)} is lent to {whom} for some of that time;"
                " it must be taken back first, or choose another time"
            )
