"""Commands that manage devices. They work whether or not the service is running."""

import secrets
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from pulseward.cli.users import transaction
from pulseward.core.errors import NotFound, quoted

if TYPE_CHECKING:
    from pulseward.service.device_register import DeviceRegister
    from pulseward.store.database import Database

app = typer.Typer(help="Manage the logins of devices.", no_args_is_help=True)


@app.command()
def add(
    patient: str,
    name: Annotated[str | None, typer.Option(help="Its user name at the broker. Default: random.")] = None,
    new_patient: Annotated[
        bool, typer.Option("--new-patient", help="The patient is not enrolled; the first reading will do that.")
    ] = False,
) -> None:
    """Let a device send for one patient, and print its secret, which cannot be shown again."""
    name = f"device-{secrets.token_hex(4)}" if name is None else name
    with _register() as register:
        if not new_patient:
            _check_enrolled(register.database, patient)
        secret = register.add(name, patient)
    uses = "MQTT password and its Bearer token" if register.logins else "Bearer token"
    print(f"Added {name} for patient {patient}. This is its {uses}:", file=sys.stderr)
    print(secret)


@app.command()
def revoke(name: str) -> None:
    """Remove a device. Its secret stops working, and its connection is closed, at once."""
    with _register() as register:
        register.revoke(name)


@app.command("list")
def list_devices() -> None:
    """Show each device and its patient."""
    from pulseward.store.records import devices

    with transaction() as connection:
        for device in devices.every(connection):
            print(f"{device.name}\t{device.patient}")


def _check_enrolled(database: "Database", patient: str) -> None:
    """Under a mistyped id, the readings would enrol a patient with no name, bed or team."""
    from pulseward.store.records import patients

    with database.reading() as connection:
        if not patients.exists(connection, patient):
            raise NotFound(
                f"there is no patient {quoted(patient)}; correct the id, enrol them first, or give --new-patient"
            )


@contextmanager
def _register() -> Iterator["DeviceRegister"]:
    from pulseward.core.settings import Settings
    from pulseward.ingest.mqtt.logins import BrokerLogins
    from pulseward.service.device_register import DeviceRegister
    from pulseward.store.opening import open_records

    settings = Settings.from_environment()
    with ExitStack() as stack:
        database, logins = stack.enter_context(closing(open_records(settings))), None
        if broker := settings.broker_for_admin:
            logins = stack.enter_context(closing(BrokerLogins(broker)))
            logins.connect()
        yield DeviceRegister(database, logins, "(command line)")
    if logins is None:
        print("PULSEWARD_MQTT_ADMIN_URL is not set, so the broker's logins were not changed.", file=sys.stderr)
