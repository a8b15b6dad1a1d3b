"""The broker repeats a retained message at each connection, which must not undo an erasure."""

from collections.abc import Sequence

from sqlalchemy import Connection

from pulseward.ingest.decoding import Decoder
from pulseward.ingest.source import Message
from pulseward.store.records import erasure


def without_removed(connection: Connection, messages: Sequence[Message], now: int) -> list[Message]:
    removals = erasure.removals(connection, {_patient(message) for message in messages if message.retain})

    def was_removed(message: Message) -> bool:
        own = [removal for removal in removals if removal.patient == _patient(message)]
        if own and len(times := Decoder().decode([message], now).readings.ts):
            return any(((removal.since <= times) & (times <= removal.until)).any() for removal in own)
        # A clinical record has no time that would tell it from the erased one.
        return bool(own)

    return [message for message in messages if not (message.retain and was_removed(message))]


def _patient(message: Message) -> str:
    """Nobody for a lent device, whose loans were erased with their patient."""
    kind, _, rest = message.topic.partition("/")
    return rest.partition("/")[0] if kind == "patients" else ""
