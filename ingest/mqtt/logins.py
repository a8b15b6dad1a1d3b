"""Devices' logins at Mosquitto, changed while it runs through its dynamic security plugin."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from pulseward.core.broker_address import BrokerAddress
from pulseward.core.errors import Conflict, Unavailable, quoted
from pulseward.ingest.mqtt.broker import DEVICE_TOPICS, TOPICS

_COMMANDS = "$CONTROL/dynamic-security/v1"
_MARK = "Pulseward device"
"""Tells our logins from the broker's others, which are never touched."""
_LONGEST_WAIT = 5.0


class BrokerLogins:
    def __init__(self, address: BrokerAddress, reader: str | None = None) -> None:
        """`reader` is the service's own login."""
        self._address, self._reader = address, reader
        self._subscribed = False
        self._answers: list[dict[str, Any]] = []
        self._client = client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        address.prepare(client)
        client.on_connect, client.on_subscribe, client.on_message = self._on_connect, self._on_subscribe, self._take

    def connect(self) -> None:
        try:
            self._client.connect(self._address.host, self._address.port)
        except OSError as error:
            raise self._failure(f"cannot be reached ({error.strerror or error})") from None
        self._wait_until(lambda: self._subscribed)

    def add(self, name: str, patient: str | None, secret: str) -> None:
        """Mosquitto 2.0 cannot put a user's name into a rule, so each device has a role of its own."""
        if self._ask("getClient", username=name) is not None:
            raise Conflict(f"the broker has a login {quoted(name)}; choose another name or, if a device's, revoke it")
        if patient is None:
            self._let_reader_hear_devices()
        self._ask("deleteRole", rolename=_role(name))  # An interrupted command may have left it.
        self._ask("createRole", rolename=_role(name), acls=_rules(name, patient))
        self._ask("createClient", username=name, password=secret, textname=_MARK, roles=[{"rolename": _role(name)}])

    def untie(self, name: str) -> None:
        """It may then publish under its own name only. The broker closes its connection."""
        self._let_reader_hear_devices()
        had, wanted = self._rules_of(_role(name)), _rules(name, None)
        for rule in (each for each in wanted if each not in had):
            self._ask("addRoleACL", rolename=_role(name), **rule)
        for rule in (each for each in had if each not in wanted):
            self._ask("removeRoleACL", rolename=_role(name), acltype=rule["acltype"], topic=rule["topic"])

    def remove(self, name: str) -> bool:
        """Returns whether there was such a device. The broker closes its connection."""
        login = self._ask("getClient", username=name)
        if is_device := login is not None and login["client"].get("textname") == _MARK:
            self._ask("deleteClient", username=name)
        self._ask("deleteRole", rolename=_role(name))
        return is_device

    def close(self) -> None:
        with suppress(OSError):
            self._client.disconnect()

    def _let_reader_hear_devices(self) -> None:
        """A broker that was set up for patients' topics alone gets the same rules for devices'.

        It then closes the service's connection, and the service subscribes anew.
        """
        login = self._ask("getClient", username=self._reader) if self._reader else None
        for role in [each["rolename"] for each in login["client"].get("roles", ())] if login else ():
            rules = self._rules_of(role)
            for rule in (each | {"topic": DEVICE_TOPICS} for each in rules if each["topic"] == TOPICS):
                if rule not in rules:
                    self._ask("addRoleACL", rolename=role, **rule)

    def _rules_of(self, role: str) -> list[dict[str, Any]]:
        found = self._ask("getRole", rolename=role)
        rules = found["role"].get("acls", ()) if found else ()
        return [{key: rule[key] for key in ("acltype", "topic", "allow")} for rule in rules]

    def _ask(self, command: str, **arguments: object) -> dict[str, Any] | None:
        """None if what the command names does not exist."""
        self._answers.clear()
        self._client.publish(_COMMANDS, json.dumps({"commands": [{"command": command, **arguments}]}))
        self._wait_until(lambda: bool(self._answers))
        error = self._answers[0].get("error")
        if error in ("Client not found", "Role not found") and not command.startswith("create"):
            return None
        if error:
            raise self._failure(f"answered {command} with '{error}'")
        return dict(self._answers[0].get("data", {}))

    def _wait_until(self, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _LONGEST_WAIT
        while not done():
            if self._client.loop(0.1):
                raise self._failure("closed the connection, as it does when another command uses this login")
            if time.monotonic() > deadline:
                raise self._failure("does not answer; it must be Mosquitto with the dynamic security plugin")

    def _failure(self, what: str) -> Unavailable:
        return Unavailable(f"the MQTT broker at {self._address} {what}; check PULSEWARD_MQTT_ADMIN_URL and try again")

    def _on_connect(self, client: Client, _userdata: None, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if reason.is_failure:
            raise self._failure(f"said '{reason}'")
        client.subscribe(f"{_COMMANDS}/response")

    def _on_subscribe(self, _client: Client, _userdata: None, _id: int, granted: list[ReasonCode], _: Any) -> None:
        if granted[0].is_failure:
            raise self._failure("does not let this login manage others")
        self._subscribed = True

    def _take(self, _client: Client, _userdata: None, message: MQTTMessage) -> None:
        self._answers += json.loads(message.payload)["responses"]


def _rules(name: str, patient: str | None) -> list[dict[str, Any]]:
    """Every topic under its own, so that a mistyped one is refused by Pulseward, where an admin can see it."""
    topics = [f"devices/{name}/#", *([f"patients/{patient}/#"] if patient else [])]
    return [{"acltype": "publishClientSend", "topic": topic, "allow": True} for topic in topics]


def _role(name: str) -> str:
    return f"{_MARK} {name}"
