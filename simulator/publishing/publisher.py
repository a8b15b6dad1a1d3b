"""Publishes at QoS 1 and accounts for every acknowledgement."""

import secrets
import socket
import ssl
import time
from collections.abc import Callable
from threading import Condition, Event
from typing import Self

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from pulseward.core.broker_address import BrokerAddress
from pulseward.core.errors import Unavailable, UserError
from pulseward.simulator.delivery import Message

WINDOW = 256
"""The most messages that are held while they wait for their acknowledgement."""
_GREETING_SECONDS = 10
_CHECK_URL = "check PULSEWARD_MQTT_URL or --mqtt-url"


class Publisher:
    """Leaving its `with` block waits until the broker has acknowledged everything.

    It rides out a broker that is away for up to `timeout` seconds. Setting `stop` ends any wait, and gives up
    what has not been acknowledged.
    """

    def __init__(self, broker: BrokerAddress, timeout: float = 60, stop: Event | None = None) -> None:
        self._broker = broker
        self._timeout = timeout
        self._stop = stop or Event()
        self._changed = Condition()
        self._sent = 0
        self.acknowledged = 0
        self._connected = False
        self._interrupted = False
        self._refusal: ReasonCode | None = None
        self._client = Client(CallbackAPIVersion.VERSION2, client_id=f"pulsewardsim{secrets.token_hex(5)}")

    def __enter__(self) -> Self:
        client = self._client
        self._broker.prepare(client)
        # The window is kept here: paho searches its own from the start after every acknowledgement.
        client.max_inflight_messages = 0
        client.reconnect_delay_set(1, 2)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_publish = self._on_publish
        try:
            client.connect(self._broker.host, self._broker.port, keepalive=15)
        except ssl.SSLError as error:
            remedy = "check that the port speaks TLS, and name a private authority in SSL_CERT_FILE"
            raise UserError(
                f"no secure connection to the broker at {self._broker} ({error.reason}); {remedy}"
            ) from None
        except OSError as error:
            cause = error.strerror or error
            raise Unavailable(
                f"cannot reach the broker at {self._broker} ({cause}); start it, or {_CHECK_URL}"
            ) from None
        client.loop_start()
        try:
            if not self._wait(lambda: self._connected, min(self._timeout, _GREETING_SECONDS)):
                raise Unavailable(f"{self._broker} does not answer as an MQTT broker; {_CHECK_URL}")
        except BaseException:
            self._close()
            raise
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if error is None:
                self.flush()
        finally:
            self._close()

    def publish(self, message: Message) -> None:
        if self._interrupted:
            # paho sends again what it holds once it is back, and nothing new may overtake that.
            self._interrupted = False
            self._insist(lambda: self._connected and self.acknowledged == self._sent)
        elif self._sent - self.acknowledged >= WINDOW:
            self._insist(lambda: self._sent - self.acknowledged <= WINDOW // 2)
        if not self._stop.is_set():
            self._sent += 1
            self._client.publish(message.topic, message.payload, qos=1)

    def flush(self) -> None:
        """Wait until all that was published has been acknowledged."""
        self._insist(lambda: self.acknowledged == self._sent)

    def _insist(self, done: Callable[[], bool]) -> None:
        before = self.acknowledged
        while not self._wait(done, self._timeout):
            if self.acknowledged == before:
                raise Unavailable(
                    f"the broker at {self._broker} has not answered for {self._timeout:g} s, with "
                    f"{self._sent - self.acknowledged} messages unacknowledged; start it and run this again"
                )
            before = self.acknowledged

    def _wait(self, done: Callable[[], bool], seconds: float) -> bool:
        """False if the time ran out."""
        deadline = time.monotonic() + seconds
        with self._changed:
            while not (done() or self._stop.is_set()):
                if self._refusal is not None:
                    raise UserError(
                        f"the broker at {self._broker} refused the login ({self._refusal}); "
                        "give mqtt://user:password@host:port in PULSEWARD_MQTT_PUBLISH_URL or --mqtt-url"
                    )
                if time.monotonic() > deadline:
                    return False
                self._changed.wait(0.1)
        return True

    def _close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _on_connect(self, client: Client, _: object, flags: object, reason: ReasonCode, properties: object) -> None:
        connection = client.socket()
        if isinstance(connection, socket.socket):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with self._changed:
            self._connected = not reason.is_failure
            # A broker that is still starting says that it is unavailable, which passes.
            self._refusal = reason if reason.is_failure and reason != "Server unavailable" else None
            self._changed.notify()

    def _on_disconnect(self, *_: object) -> None:
        self._connected, self._interrupted = False, True

    def _on_publish(self, *_: object) -> None:
        with self._changed:
            self.acknowledged += 1
            if self._sent - self.acknowledged in (0, WINDOW // 2):
                self._changed.notify()
