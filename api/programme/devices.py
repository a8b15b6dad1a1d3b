"""Devices, which admins add and revoke, and their loans, which clinicians record for their own patients."""

from collections.abc import Callable
from typing import Annotated, Self, TypeVar

from fastapi import APIRouter, Depends, Path, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field, StrictBool
from sqlalchemy import Connection

from pulseward.api.access import Admin, Clinician, TheirPatient, find_patient
from pulseward.api.auditing import note_shown
from pulseward.api.context import Context, Ctx
from pulseward.api.routes.device_intake import DeviceName
from pulseward.api.shapes import Body, Instant, Limit, Line, Listing, Time, listing_of
from pulseward.core import clock
from pulseward.core import loans as vocabulary
from pulseward.core.readings import PATIENT_ID
from pulseward.service.device_register import DeviceRegister
from pulseward.store.programme.device_status import Borrower, as_heard, borrowers
from pulseward.store.records import devices, loans, patients
from pulseward.store.records.users import User

router = APIRouter(tags=["devices"])

T = TypeVar("T")
_Cursor = Annotated[str, Query(pattern=f"^({vocabulary.DEVICE_NAME})?$")]


class NewDevice(Body):
    name: str = Field(max_length=200, description="A letter or digit, then up to 79 of those or . _ -")


class Login(BaseModel):
    name: str
    secret: str = Field(description="Its Bearer token, and its password at the broker. It cannot be shown again.")
    at_broker: bool = Field(description="Whether the broker was given the login too.")
    topic: str


class Lending(Body):
    patient: str = Field(pattern=f"^{PATIENT_ID}$")
    start: Instant | None = Field(default=None, alias="from", description="By default, now.")
    end: Instant | None = Field(default=None, alias="to", description="By default, until it is taken back.")


class Ending(Body):
    end: Instant | None = Field(default=None, alias="to", description="By default, now. Its start cancels the loan.")
    leave_readings: StrictBool = Field(
        default=False, description="End it although later readings are stored under the patient, and mark those."
    )


class Misplaced(BaseModel):
    """Readings from after a loan's end, which are still stored under its patient."""

    start: Time = Field(serialization_alias="from")
    end: Time = Field(serialization_alias="to")


class Loan(BaseModel):
    id: int
    device: str
    patient: str
    start: Time = Field(serialization_alias="from")
    end: Time | None = Field(serialization_alias="to")
    last_reading_ts: Time | None
    misplaced: Misplaced | None

    @classmethod
    def of(cls, connection: Connection, loan: vocabulary.Loan, **more: object) -> Self:
        period = loans.misplaced(connection, loan)
        misplaced = period and {"start": period[0], "end": period[1]}
        times = {"start": loan.since, "end": loan.until, "last_reading_ts": loan.last_ts, "misplaced": misplaced}
        return cls.model_validate({"id": loan.id, "device": loan.device, "patient": loan.patient} | times | more)


class NewLoan(Loan):
    missed_readings: bool = Field(description="Readings since its start were refused, and must be sent again.")


class Status(BaseModel):
    tied: bool = Field(default=False, description="It sends under its patient's id, and cannot move.")
    last_contact_ts: Time | None = None
    battery: float | None = None
    battery_ts: Time | None = None


class PatientsLoan(Loan, Status):
    """The device's status is given only while the patient has it."""


class Available(Status):
    name: str


class Device(Available):
    patient: str | None = Field(description="Who has it now.")
    patient_name: str | None
    discharged: bool = Field(description="Whether that patient is.")
    at_broker: bool
    unlent_ts: Time | None = Field(description="Of the newest reading that was refused because nobody had it.")
    loans: list[Loan] = Field(description="Newest first.")


async def _known_device(context: Ctx, _: Clinician, name: DeviceName) -> devices.Device:
    return await context.read(lambda connection: devices.get(connection, name))


_Known = Annotated[devices.Device, Depends(_known_device)]


@router.get("/devices")
async def list_devices(
    request: Request,
    context: Ctx,
    _: Admin,
    q: Annotated[Line, Query(description="Part of the name.")] = "",
    cursor: _Cursor = "",
    limit: Limit = 100,
) -> Listing[Device]:
    def read(connection: Connection) -> Listing[Device]:
        found, now = devices.every(connection, cursor, limit + 1, q), clock.now()
        lent = loans.of_devices(connection, (device.name for device in found))
        holders = {loan.device: loan.patient for its in lent.values() for loan in its if loan.holds(now)}
        known = borrowers(connection, holders.values())

        def show(device: devices.Device) -> Device:
            patient = holders.get(device.name)
            name, discharged = known.get(patient or "", Borrower())
            return Device.model_validate(
                _status(connection, device)
                | {"patient": patient, "patient_name": name, "discharged": discharged}
                | {"at_broker": device.at_broker, "unlent_ts": device.unlent_ts or None}
                | {"loans": [Loan.of(connection, loan) for loan in lent.get(device.name, ())]}
            )

        return listing_of([(device.name, device) for device in found], limit, show)

    listing = await context.read(read)
    note_shown(request, (loan.patient for device in listing.items for loan in device.loans))
    return listing


@router.get("/devices/available")
async def list_available(context: Ctx, _: Clinician, cursor: _Cursor = "", limit: Limit = 100) -> Listing[Available]:
    """The devices that nobody has now."""

    def read(connection: Connection) -> Listing[Available]:
        found = [(device.name, device) for device in devices.available(connection, cursor, limit + 1)]
        return listing_of(found, limit, lambda device: Available.model_validate(_status(connection, device)))

    return await context.read(read)


@router.post("/devices", status_code=201)
async def add_device(context: Ctx, admin: Admin, new: NewDevice) -> Login:
    secret, at_broker = await _register(context, admin, lambda it: (it.add(new.name), it.logins is not None))
    return Login(name=new.name, secret=secret, at_broker=at_broker, topic=f"devices/{new.name}/vitals")


@router.delete("/devices/{name}", status_code=204)
async def revoke_device(context: Ctx, admin: Admin, name: DeviceName) -> None:
    """Its secret stops working, and its loans end."""
    await _register(context, admin, lambda register: register.revoke(name))


@router.post("/devices/{name}/untie", status_code=204)
async def untie_device(context: Ctx, admin: Admin, name: DeviceName) -> None:
    """Lets a device that was made for one patient move. It keeps its secret, and must send under its own name."""
    await _register(context, admin, lambda register: register.untie(name))


@router.post("/devices/{name}/loans", status_code=201)
async def lend(request: Request, context: Ctx, user: Clinician, device: _Known, lending: Lending) -> NewLoan:
    """409 if anyone has the device for some of that time. Readings that have come already stay as they are."""
    request.state.patient = lending.patient
    await find_patient(context, user, lending.patient)

    def write(connection: Connection) -> NewLoan:
        loan = loans.lend(connection, device.name, lending.patient, lending.start, lending.end)
        loans.check_monitored(connection, loan)
        return NewLoan.of(connection, loan, missed_readings=device.unlent_ts >= loan.since)

    return await context.write(write)


@router.post("/devices/{name}/loans/{loan}/end")
async def take_back(
    request: Request,
    context: Ctx,
    user: Clinician,
    device: _Known,
    loan: Annotated[int, Path(ge=0, lt=2**63)],
    ending: Ending,
) -> Loan:
    """Also corrects the end of a loan. 409 if readings from after that time are stored under the patient."""

    def write(connection: Connection) -> Loan:
        request.state.patient = patient = loans.get(connection, device.name, loan).patient
        if patients.get(connection, user, patient) is None:
            raise loans.no_such_loan(device.name, loan)
        ended = loans.take_back(connection, device.name, loan, ending.end, leave_readings=ending.leave_readings)
        return Loan.of(connection, ended)

    return await context.write(write)


@router.get("/patients/{id}/devices")
async def patients_devices(context: Ctx, patient: TheirPatient) -> Listing[PatientsLoan]:
    """Their loans; those that end last come first."""

    def show(connection: Connection, loan: vocabulary.Loan) -> PatientsLoan:
        device = devices.find(connection, loan.device) if loan.holds(clock.now()) else None
        return PatientsLoan.of(connection, loan, **(_status(connection, device) if device else {}))

    return Listing(items=await context.read(lambda c: [show(c, loan) for loan in loans.of_patient(c, patient.id)]))


def _status(connection: Connection, device: devices.Device) -> dict[str, object]:
    device = as_heard(connection, device)
    times = {"last_contact_ts": device.contact_ts or None, "battery_ts": device.battery_ts or None}
    return {"name": device.name, "tied": device.patient is not None, "battery": device.battery, **times}


async def _register(context: Context, admin: User, change: Callable[[DeviceRegister], T]) -> T:
    def run() -> T:
        with context.broker_logins() as logins:
            return change(DeviceRegister(context.database, logins, admin.name))

    return await run_in_threadpool(run)
