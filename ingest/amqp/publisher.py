"""What a cluster's worker publishes to RabbitMQ, on a connection of its own.

Short of disk or memory, RabbitMQ stops reading from every connection that publishes. If that were the consumer's, it
could no longer acknowledge, and so could not empty the queues that fill the disk.
"""

import math
import time
from contextlib import suppress
from typing import Any

import pika
from pika.adapters.utils.connection_workflow import AMQPConnectorException
from pika.exceptions import AMQPError

FAULTS = (AMQPError, AMQPConnectorException, OSError)
BLOCKED_TIMEOUT = 5
"""A blocked connection cannot even be closed, so it is given up after this, and the next one is blocked anew."""
RETRY = 1.0


class Publisher:
    """Its messages are empty and are sent again until they have had their effect, so a lost one does not matter."""

    def __init__(self, parameters: pika.URLParameters) -> None:
        self._parameters = parameters
        self._channel: Any = None
        self._next_attempt, self._blocked_at, self._reason = 0.0, -math.inf, ""

    @property
    def alarm(self) -> str | None:
        """RabbitMQ's reason for taking no messages, from the devices either."""
        return self._reason if time.monotonic() - self._blocked_at < 2 * BLOCKED_TIMEOUT else None

    def publish(self, exchange: str, key: str, kind: str) -> None:
        try:
            if self._channel is None:
                if time.monotonic() < self._next_attempt:
                    return
                self._next_attempt = time.monotonic() + RETRY
                self._connect()
            self._channel.basic_publish(exchange, key, b"", pika.BasicProperties(type=kind))
            self._channel.connection.process_data_events(0)
        except FAULTS:
            self.close()

    def close(self) -> None:
        channel, self._channel = self._channel, None
        if channel:
            with suppress(*FAULTS):
                channel.connection.close()

    def _connect(self) -> None:
        connection = pika.BlockingConnection(self._parameters)
        connection.add_on_connection_blocked_callback(self._note_blocked)
        connection.add_on_connection_unblocked_callback(self._note_unblocked)
        self._channel = connection.channel()

    def _note_blocked(self, _connection: object, frame: Any) -> None:
        self._blocked_at, self._reason = time.monotonic(), frame.method.reason

    def _note_unblocked(self, _connection: object, _frame: object) -> None:
        self._blocked_at = -math.inf
