"""The RabbitMQ source: one shard's queue, of which the broker lets one consumer at a time be active.

Devices publish to RabbitMQ's MQTT plugin. A consistent-hash exchange spreads their topics over quorum queues.
"""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2b
from typing import Any

import pika
from pika.exceptions import ChannelClosedByBroker, ConnectionClosedByBroker, ProbableAuthenticationError

from pulseward.core.errors import UserError
from pulseward.ingest.amqp.publisher import BLOCKED_TIMEOUT, FAULTS, RETRY, Publisher
from pulseward.ingest.liveness import Liveness
from pulseward.ingest.source import Message

log = logging.getLogger(__name__)

_EXCHANGE = "pulseward"
# By default a quorum queue drops a message after 20 deliveries, as it would have through 20 crashes.
_QUEUE = {"x-queue-type": "quorum", "x-single-active-consumer": True, "x-delivery-limit": -1}
_WINDOW = 1000
_HEARTBEAT = 5
_BEAT_EVERY = 0.5
_SWAP = str.maketrans("./", "/.")
_BEAT, _KNOCK = "pulseward.beat", "pulseward.knock"


class ShardQueue:
    def __init__(self, url: str, shard: int, shards: int, worker: str) -> None:
        logging.getLogger("pika").setLevel(logging.CRITICAL)
        try:
            self._parameters = pika.URLParameters(url)
        except (ValueError, TypeError, IndexError):
            raise UserError("PULSEWARD_AMQP_URL is wrong: give amqp://user:password@host:5672 or amqps://...") from None
        self._parameters.heartbeat = self._parameters.socket_timeout = _HEARTBEAT
        # The engine waits while a frozen broker fails to shake hands.
        self._parameters.stack_timeout = _HEARTBEAT + 1
        self._parameters.blocked_connection_timeout = BLOCKED_TIMEOUT
        self._publisher = Publisher(self._parameters)
        self._address, self._shard, self._shards = f"{self._parameters.host}:{self._parameters.port}", shard, shards
        # Without priorities the first worker would take every queue. These differ by queue, and need no agreement.
        self._priority = int.from_bytes(blake2b(f"{worker} {shard}".encode(), digest_size=2).digest()) // 2
        self.problem: str | None = f"not yet connected to RabbitMQ at {self._address}"
        self.caught_up = 0.0
        self._liveness = Liveness(self._beat, _BEAT_EVERY)
        self.knocks: list[str] = []
        """The patients of the last batch who were sent here only to learn that this is their shard."""
        self._channel: Any = None
        self._inbox: list[tuple[Any, Any, bytes]] = []
        self._owed = 0
        self._next_attempt, self._next_beat, self._has_connected = 0.0, 0.0, False

    def wait_until_active(self, seconds: float) -> bool:
        """RabbitMQ does not tell a consumer that it has become the active one, but then it is sent its own beat."""
        self._beat()
        self.pump(seconds)
        return bool(self._inbox)

    def pump(self, seconds: float) -> None:
        """Keep the connection alive, holding what arrives for the next batch."""
        if not self._attempt(lambda: self._channel.connection.process_data_events(seconds)):
            time.sleep(seconds)

    def receive(self, wait: float) -> list[Message]:
        self.pump(0 if self._inbox else wait)
        while self._inbox and len(self._inbox) < _WINDOW:
            before = len(self._inbox)
            self.pump(0)
            if len(self._inbox) <= before:
                break
        delivered, self._inbox = self._inbox, []
        self._owed = delivered[-1][0].delivery_tag if delivered else 0
        if self._channel:
            self._check_link(len(delivered), time.monotonic())
        self.knocks = [method.routing_key.split(".")[1] for method, kind, _ in delivered if kind == _KNOCK]
        return [
            Message(_topic(method.routing_key), body) for method, kind, body in delivered if kind not in (_BEAT, _KNOCK)
        ]

    def acknowledge(self) -> None:
        if self._owed and self._channel:
            self._attempt(lambda: self._channel.basic_ack(self._owed, multiple=True))
        self._owed = 0

    def knock(self, patient: str) -> None:
        """Only the broker knows where a new patient belongs: wherever it sends their vitals."""
        self._publish(_EXCHANGE, f"patients.{patient}.vitals", _KNOCK)

    def close(self) -> None:
        """The broker delivers again whatever was not acknowledged."""
        channel, self._channel, self._inbox, self._owed = self._channel, None, [], 0
        if channel:
            with suppress(*FAULTS):
                channel.connection.close()
        self._publisher.close()

    def _check_link(self, delivered: int, now: float) -> None:
        if 0 < delivered < _WINDOW:
            self.caught_up = now
        # A backlog is delivered during an alarm too, so only publishing shows that there is one.
        self._beat()
        is_frozen = self._liveness.is_frozen(now, heard=delivered > 0)
        if self._publisher.alarm:
            return
        if is_frozen:
            self._say(f"RabbitMQ at {self._address} delivers nothing; check it and the network")
        elif delivered:
            self.problem = None

    def _beat(self) -> None:
        """It comes back through the queue, so it proves the whole path, as AMQP's own heartbeat would not."""
        if time.monotonic() >= self._next_beat:
            self._next_beat = time.monotonic() + _BEAT_EVERY
            self._publish("", _name(self._shard), _BEAT)
        if alarm := self._publisher.alarm:
            self._say(f"RabbitMQ at {self._address} takes no readings, since it is {alarm}; free some")

    def _publish(self, exchange: str, key: str, kind: str) -> None:
        if self._channel:
            self._publisher.publish(exchange, key, kind)

    def _attempt(self, work: Callable[[], object]) -> bool:
        try:
            if self._channel is None:
                if time.monotonic() < self._next_attempt:
                    return False
                self._next_attempt = time.monotonic() + RETRY
                self._connect()
            if not self._channel.is_open or not self._channel.consumer_tags:
                raise ConnectionError("the queue's consumer was cancelled")
            work()
        except FAULTS as error:
            self.close()
            self._report(error)
            return False
        return True

    def _connect(self) -> None:
        self._channel = channel = pika.BlockingConnection(self._parameters).channel()
        channel.exchange_declare(_EXCHANGE, "x-consistent-hash", durable=True)
        # Every worker binds every queue in one order, and all before any topic, so that few messages need forwarding.
        for shard in range(self._shards):
            channel.queue_declare(_name(shard), durable=True, arguments=_QUEUE)
            channel.queue_bind(_name(shard), _EXCHANGE, "1")
        for topics in ("patients.#", "devices.#"):
            channel.exchange_bind(_EXCHANGE, "amq.topic", topics)
        channel.basic_qos(prefetch_count=_WINDOW)
        channel.basic_consume(_name(self._shard), self._take, arguments={"x-priority": self._priority})
        self.problem, self._has_connected = None, True

    def _take(self, _channel: object, method: Any, properties: Any, body: bytes) -> None:
        self._inbox.append((method, properties.type, body))

    def _report(self, error: Exception) -> None:
        refused = isinstance(error, ProbableAuthenticationError | ChannelClosedByBroker | ConnectionClosedByBroker)
        if refused and not self._has_connected and any(code in str(error) for code in ("(403", "(406", "(503", "(530")):
            remedy = "check PULSEWARD_AMQP_URL, and that the consistent-hash plugin is on"
            raise UserError(f"RabbitMQ at {self._address} said {error}; {remedy}") from None
        self._say(f"cannot reach RabbitMQ at {self._address}; start it or set PULSEWARD_AMQP_URL")

    def _say(self, problem: str) -> None:
        if problem != self.problem and self._shard == 0:
            log.warning("%s. Retrying.", problem)
        self.problem = problem


def _topic(key: str) -> str:
    """The MQTT plugin turns the slashes of a topic into dots, which a device's name may hold too."""
    if not key.startswith("devices."):
        return key.translate(_SWAP)
    name, _, subject = key.removeprefix("devices.").rpartition(".")
    return f"devices/{name}/{subject}"


def _name(shard: int) -> str:
    return f"pulseward.{shard}"
