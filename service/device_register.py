"""Adds, unties and revokes a device in both places that know it: the records and the broker.

The two share no transaction, so the steps are ordered such that a secret that works is always listed. No transaction
is open while the broker is asked, since that would hold up the engine's commits.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from threading import Lock

from sqlalchemy import Connection

from pulseward.core import clock
from pulseward.core.errors import NotFound, Unavailable, UserError, quoted
from pulseward.core.settings import Settings
from pulseward.ingest.mqtt.logins import BrokerLogins
from pulseward.store.database import Database
from pulseward.store.programme.device_status import as_heard
from pulseward.store.records import audit, devices, loans

_ADMIN_SESSION = Lock()
"""The broker gives a login one session, so a second would end the first."""


@contextmanager
def logins_of(settings: Settings) -> Iterator[BrokerLogins | None]:
    """None where Pulseward does not manage the broker's logins."""
    if (broker := settings.broker_for_admin) is None:
        yield None
        return
    with _ADMIN_SESSION, closing(BrokerLogins(broker, reader=settings.broker.user)) as logins:
        logins.connect()
        yield logins


@dataclass(frozen=True)
class DeviceRegister:
    database: Database
    logins: BrokerLogins | None
    by: str
    """Who acts, for the audit trail."""

    def add(self, name: str, patient: str | None = None) -> str:
        """Returns the secret. Whatever a failure leaves behind is harmless, since nobody has seen that."""
        with self.database.writing() as connection:
            secret = devices.add(connection, name, patient, at_broker=self.logins is not None)
            self._audit(connection, f"device add {name}", patient)
        try:
            if self.logins:
                self.logins.add(name, patient, secret)
        except UserError as error:
            with self.database.writing() as connection:
                devices.remove(connection, name)
                self._audit(connection, f"device add {name} undone", patient)
            if self.logins and isinstance(error, Unavailable):
                # The broker may have acted, and only its answer been lost.
                with suppress(Unavailable):
                    self.logins.remove(name)
            raise
        return secret

    def untie(self, name: str) -> None:
        """It keeps its secret and its loan. The broker comes first, so that no device can move and keep its topic."""
        with self.database.reading() as connection:
            device = devices.get(connection, name)
        self._check_reach(device)
        if self.logins and device.at_broker:
            self.logins.untie(name)
        with self.database.writing() as connection:
            devices.tie(connection, name, None)
            # What it sent under the patient's id must count, should the loan be ended after the fact.
            if device.patient and (heard := min(as_heard(connection, device).contact_ts, clock.now())):
                its = loans.of_devices(connection, [name]).get(name, [])
                loans.note_use(connection, {loan.id: heard for loan in its if loan.holds(heard)})
            self._audit(connection, f"device untie {name}", device.patient)

    def revoke(self, name: str) -> None:
        """Running it again finishes one that failed. It also takes a login that restored records do not list."""
        had_login = self.logins is not None and self.logins.remove(name)
        with self.database.writing() as connection:
            if device := devices.remove(connection, name):
                self._check_reach(device)
            elif not had_login:
                raise NotFound(f"there is no device {quoted(name)}; `pulseward device list` shows them")
            self._audit(connection, f"device revoke {name}", device.patient if device else None)

    def _check_reach(self, device: devices.Device) -> None:
        if self.logins is None and device.at_broker:
            raise UserError(f"device {quoted(device.name)} has a login at the broker; set PULSEWARD_MQTT_ADMIN_URL")

    def _audit(self, connection: Connection, action: str, patient: str | None) -> None:
        audit.record(connection, audit.Entry(clock.now(), self.by, action, patient))
