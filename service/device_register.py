"""Adds and revokes a device in both places that know it: the records and the broker.

The two share no transaction, so the steps are ordered such that a secret that works is always listed. No transaction
is open while the broker is asked, since that would hold up the engine's commits.
"""

from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection

from pulseward.core import clock
from pulseward.core.errors import NotFound, Unavailable, UserError, quoted
from pulseward.ingest.mqtt.logins import BrokerLogins
from pulseward.store.database import Database
from pulseward.store.records import audit, devices


@dataclass(frozen=True)
class DeviceRegister:
    database: Database
    logins: BrokerLogins | None
    by: str
    """Who acts, for the audit trail."""

    def add(self, name: str, patient: str) -> str:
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

    def revoke(self, name: str) -> None:
        """Running it again finishes one that failed. It also takes a login that restored records do not list."""
        had_login = self.logins is not None and self.logins.remove(name)
        with self.database.writing() as connection:
            if self.logins is None and devices.is_at_broker(connection, name):
                raise UserError(f"device {quoted(name)} has a login at the broker; set PULSEWARD_MQTT_ADMIN_URL")
            patient = devices.remove(connection, name)
            if patient is None and not had_login:
                raise NotFound(f"there is no device {quoted(name)}; `pulseward device list` shows them")
            self._audit(connection, f"device revoke {name}", patient)

    def _audit(self, connection: Connection, action: str, patient: str | None) -> None:
        audit.record(connection, audit.Entry(clock.now(), self.by, action, patient))
