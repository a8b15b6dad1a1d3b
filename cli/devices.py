"""Commands that manage devices and their loans. They work whether or not the service is running."""

import secrets
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from pulseward.cli.users import transaction
from pulseward.core import clock
from pulseward.core.errors import NotFound, quoted

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from pulseward.service.device_register import DeviceRegister

app = typer.Typer(help="Manage devices: their logins and their loans.", no_args_is_help=True)

_BY = "(command line)"
_TIME = "ISO 8601 with a zone, or Unix time."


@app.command()
def add(
    patient: Annotated[str | None, typer.Argument(help="Tie it to this patient, under whose id it sends.")] = None,
    name: Annotated[str | None, typer.Option(help="Its user name at the broker. Default: random.")] = None,
    new_patient: Annotated[
        bool, typer.Option("--new-patient", help="The patient is not enrolled; the first reading will do that.")
    ] = False,
) -> None:
    """Add a device that can be lent, or one for a single patient, and print its secret, which cannot be shown again."""
    name = f"device-{secrets.token_hex(4)}" if name is None else name
    with _register() as register:
        if patient is not None and not new_patient:
            with register.database.reading() as connection:
                _check_enrolled(connection, patient, "correct the id, enrol them first, or give --new-patient")
        secret = register.add(name, patient)
    uses = "MQTT password and its Bearer token" if register.logins else "Bearer token"
    what = f" for patient {patient}" if patient else f", which sends on devices/{name}/vitals"
    print(f"Added {name}{what}. This is its {uses}:", file=sys.stderr)
    print(secret)


@app.command()
def lend(
    name: str,
    patient: str,
    since: Annotated[str | None, typer.Option("--from", help=f"{_TIME} Default: now.")] = None,
    until: Annotated[str | None, typer.Option("--to", help=f"{_TIME} Default: until it is taken back.")] = None,
) -> None:
    """Give a device's readings of this period to a patient."""
    from pulseward.store.records import devices, loans

    with transaction() as connection:
        _check_enrolled(connection, patient, "correct the id, or enrol them first")
        loan = loans.lend(connection, name, patient, _instant(since), _instant(until))
        loans.check_monitored(connection, loan)
        _audit(connection, f"device lend {name}", patient)
        if devices.get(connection, name).unlent_ts >= loan.since:
            print("Readings since that time were refused; have the device send them again.", file=sys.stderr)


@app.command()
def take_back(
    name: str,
    at: Annotated[str | None, typer.Option(help=f"{_TIME} Default: now.")] = None,
    leave_readings: Annotated[
        bool, typer.Option("--leave-readings", help="Even if later readings are stored under the patient.")
    ] = False,
) -> None:
    """End the loan of whoever had the device at that time."""
    from pulseward.store.records import devices, loans

    until = _instant(at)
    with transaction() as connection:
        its = loans.of_devices(connection, [devices.get(connection, name).name])[name]
        if (loan := next((each for each in its if each.holds(until or clock.now())), None)) is None:
            raise NotFound(f"device {quoted(name)} is not lent at that time")
        loans.take_back(connection, name, loan.id, until, leave_readings=leave_readings)
        _audit(connection, f"device take-back {name}", loan.patient)


@app.command()
def untie(name: str) -> None:
    """Let a device that was added for one patient move. It keeps its secret, and must send on devices/NAME/..."""
    with _register() as register:
        register.untie(name)


@app.command()
def revoke(name: str) -> None:
    """Remove a device. Its secret stops working, and its connection is closed, at once."""
    with _register() as register:
        register.revoke(name)


@app.command("list")
def list_devices(
    status: Annotated[bool, typer.Option("--status", help="With its last contact and its battery.")] = False,
) -> None:
    """Show each device and the patient who has it."""
    from pulseward.store.programme.device_status import as_heard
    from pulseward.store.records import devices, loans

    with transaction() as connection:
        every, now = devices.every(connection), clock.now()
        lent = loans.of_devices(connection, (device.name for device in every))
        for device in every:
            cells = [device.name, next((loan.patient for loan in lent[device.name] if loan.holds(now)), "")]
            if status:
                heard = as_heard(connection, device)
                cells.append(clock.iso(heard.contact_ts) if heard.contact_ts else "")
                cells.append("" if heard.battery is None else f"{heard.battery:g}%")
            print("\t".join(cells))


def _instant(given: str | None) -> int | None:
    return None if given is None else clock.parse_ts(given)


def _check_enrolled(connection: "Connection", patient: str, remedy: str) -> None:
    """Under a mistyped id, the readings would enrol a patient with no name, bed or team."""
    from pulseward.store.records import patients

    if not patients.exists(connection, patient):
        raise NotFound(f"there is no patient {quoted(patient)}; {remedy}")


def _audit(connection: "Connection", action: str, patient: str) -> None:
    from pulseward.store.records import audit

    audit.record(connection, audit.Entry(clock.now(), _BY, action, patient))


@contextmanager
def _register() -> Iterator["DeviceRegister"]:
    from pulseward.core.settings import Settings
    from pulseward.service.device_register import DeviceRegister, logins_of
    from pulseward.store.opening import open_records

    settings = Settings.from_environment()
    with closing(open_records(settings)) as database, logins_of(settings) as logins:
        yield DeviceRegister(database, logins, _BY)
    if logins is None:
        print("PULSEWARD_MQTT_ADMIN_URL is not set, so the broker's logins were not changed.", file=sys.stderr)
