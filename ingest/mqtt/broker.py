"""The MQTT source: a lasting session in which nothing is acknowledged before it is committed.

paho runs on the caller's thread. So while the service is busy nothing is read, and the broker does the queueing.
"""

import io
import logging
import select
import socket
import ssl
import time
from collections.abc import Callable
from functools import partial
from struct import Struct
from typing import Any

from paho.mqtt._packet import PublishPacket, decode_publish
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MessageType, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from pulseward.core.broker_address import BrokerAddress
from pulseward.core.errors import UserError
from pulseward.ingest.liveness import Liveness
from pulseward.ingest.source import Message

log = logging.getLogger(__name__)

TOPICS = "patients/#"
"""Wider than the two topics that are read, so that a mistyped one is refused where an admin can see it."""
DEVICE_TOPICS = "devices/#"
_DROPPED = "$SYS/broker/publish/messages/dropped"
_BATCH_MESSAGES = 4000
_BATCH_BYTES = 2**19
_STOCK_WINDOW = 20
_KEEP_ALIVE = 15
_PING_EVERY = 0.25
"""While nothing else is heard. Timers wait for the answer, so they may run this much late."""
_RETRY = 1.0
_PUBLISH, _SUCCESS = int(MessageType.PUBLISH), MQTTErrorCode.MQTT_ERR_SUCCESS
_PUBACK = partial(Struct("!BBH").pack, MessageType.PUBACK, 2)


class _BufferedClient(Client):
    """paho makes three system calls to read a message and one to acknowledge it; this makes one per batch for each."""

    take: Callable[[PublishPacket], None]

    def reset_buffers(self) -> None:
        self._inbound, self._outbound, self.dry = io.BytesIO(), bytearray(), True
        self.heard = False

    def _sock_recv(self, bufsize: int) -> bytes:
        if data := self._inbound.read(bufsize):
            return data
        self.dry = True
        self._inbound = io.BytesIO(super()._sock_recv(2**18))
        self.dry, self.heard = False, True
        return self._inbound.read(bufsize)

    def _sock_send(self, buf: bytes | bytearray) -> int:
        self._outbound += buf
        return len(buf)

    def _packet_handle(self) -> MQTTErrorCode:
        """paho would wrap each message in objects and locks that cost more than decoding it, and that nothing uses."""
        packet = self._in_packet
        if packet["command"] & 0xF0 != _PUBLISH:
            return super()._packet_handle()
        self.take(decode_publish(packet["command"], packet["packet"], self._protocol))
        return _SUCCESS

    def read_while(self, has_room: Callable[[], bool]) -> None:
        self.dry = False
        while not self.dry and has_room():
            if (outcome := self._packet_read()) > 0:
                self._loop_rc_handle(outcome)
            if self._sock is None:
                return

    def acknowledge(self, message_ids: list[int]) -> None:
        """Nothing follows from an acknowledgement's being written, so it needs no place in paho's queue."""
        self._outbound += b"".join(map(_PUBACK, message_ids))
        self.flush()

    def ping(self) -> None:
        """One at a time: paho gives up a connection by the age of its latest ping."""
        if not self._ping_t:
            self._send_pingreq()
            self.flush()

    def has_more(self) -> bool:
        """Whether anything has arrived that is not yet read."""
        try:
            byte = self._sock_recv(1)
        except OSError:
            return False
        self._inbound.seek(-len(byte), io.SEEK_CUR)
        return True

    def flush(self) -> None:
        """What the socket will not take now goes with the next flush."""
        try:
            while self._outbound:
                del self._outbound[: super()._sock_send(self._outbound)]
        except BlockingIOError:
            pass
        except OSError:
            self._outbound.clear()  # The next read finds the connection lost.


class Broker:
    def __init__(self, address: BrokerAddress, client_id: str, *, lasting: bool = True) -> None:
        self.problem: str | None = f"not yet connected to the MQTT broker at {address}"
        self.caught_up = 0.0
        self._address = address
        self._client = client = _BufferedClient(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=not lasting,
            manual_ack=True,
            reconnect_on_failure=False,
        )
        address.prepare(client)
        client.connect_timeout = 2
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_disconnect, client.take = self._on_disconnect, self._take
        self.on_dropped: Callable[[int], None] = lambda _: None
        """Is told Mosquitto's total of dropped messages."""
        self._messages: list[Message] = []
        self._owed: list[int] = []
        self._bytes = self._largest = 0
        self._next_attempt = 0.0
        self._refusal: str | None = None
        self._has_subscribed = self._is_subscribed = False
        self._liveness = Liveness(client.ping, _PING_EVERY)

    def receive(self, wait: float) -> list[Message]:
        self._messages, self._bytes = [], 0
        client = self._client
        if (link := client.socket() or self._connect()) is None:
            time.sleep(wait)
            return []
        client.loop_write()
        client.flush()
        client.heard = not client.dry
        if client.socket() and (not client.dry or select.select([link], [], [], wait)[0]):
            client.read_while(self._has_room)
        client.loop_misc()
        if self._refusal and not self._has_subscribed:
            raise UserError(self._refusal)
        if self._is_subscribed:
            self._check_link(time.monotonic())
        return self._messages

    def acknowledge(self) -> None:
        self._client.acknowledge(self._owed)
        self._owed.clear()

    def close(self) -> None:
        self._client.on_disconnect = None
        if self._client.socket() is not None:
            self._client.flush()
            self._client.disconnect()

    def _check_link(self, now: float) -> None:
        if self._client.heard and not self._has_backlog():
            self.caught_up = now
        if self._liveness.is_frozen(now, heard=self._client.heard):
            self._report(f"the MQTT broker at {self._address} does not answer; check it and the network")
        elif self.problem:
            log.info("The MQTT broker at %s answers again.", self._address)
            self.problem = None

    def _has_backlog(self) -> bool:
        """MQTT does not say how much is queued. But a batch as large as any so far was cut short by the window."""
        self._largest = max(self._largest, len(self._messages), _STOCK_WINDOW)
        # One large array fills a batch, and is no backlog unless something waits behind it.
        return len(self._messages) == self._largest or (not self._has_room() and self._client.has_more())

    def _has_room(self) -> bool:
        return len(self._messages) < _BATCH_MESSAGES and self._bytes < _BATCH_BYTES

    def _connect(self) -> Any:
        """The new socket, or None."""
        if time.monotonic() < self._next_attempt:
            return None
        self._next_attempt, self._largest, self._refusal = time.monotonic() + _RETRY, 0, None
        self._client.reset_buffers()
        try:
            self._client.connect(self._address.host, self._address.port, _KEEP_ALIVE)
        except OSError as error:
            cause = f"{error.strerror or error}{', over TLS' * self._address.tls}"
            untrusted = isinstance(error, ssl.SSLCertVerificationError)
            remedy = "name its authority in SSL_CERT_FILE, or correct" if untrusted else "start it or set"
            self._report(f"cannot reach the MQTT broker at {self._address} ({cause}); {remedy} PULSEWARD_MQTT_URL")
            return None
        if isinstance(link := self._client.socket(), socket.socket):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return link

    def _report(self, problem: str) -> None:
        if problem != self.problem:
            log.warning("%s. Retrying.", problem)
        self.problem = problem

    def _on_connect(self, client: Client, _userdata: None, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if reason.is_failure:
            self._refusal = f"the MQTT broker at {self._address} said '{reason}'; check the login in PULSEWARD_MQTT_URL"
        else:
            # Also in a session that the broker has kept, which may be from before there were devices' topics.
            client.subscribe([(TOPICS, 1), (DEVICE_TOPICS, 1), (_DROPPED, 0)])

    def _on_subscribe(self, client: Client, _userdata: None, _id: int, granted: list[ReasonCode], _: Any) -> None:
        if granted[0].value != 1:
            self._refusal = f"the MQTT broker at {self._address} will not deliver {TOPICS} at QoS 1; allow it there"
            client.disconnect()
            return
        if granted[1].value != 1:
            # A site that lends no devices need not allow it.
            log.warning("The MQTT broker will not deliver %s at QoS 1, so no lent device is heard.", DEVICE_TOPICS)
        log.info("Subscribed to the MQTT broker at %s.", self._address)
        self.problem, self._has_subscribed, self._is_subscribed = None, True, True

    def _on_disconnect(self, *_: Any) -> None:
        # These ids mean nothing on the next connection; the broker sends their messages again.
        self._owed.clear()
        self._is_subscribed = False
        if self._has_subscribed or not self._refusal:
            lost = f"the MQTT broker at {self._address} closed the connection; check that it runs, and that no other"
            self._report(self._refusal or f"{lost} service has this PULSEWARD_MQTT_CLIENT_ID")

    def _take(self, message: PublishPacket) -> None:
        topic, payload = message.topic.decode(errors="replace"), bytes(message.payload)
        if message.qos:
            self._owed.append(message.mid)
        if topic != _DROPPED:
            self._messages.append(Message(topic, payload, message.retain))
            self._bytes += len(payload)
        elif payload.isdigit():
            self.on_dropped(int(payload))
