"""Readings on their way to the broker: as columns, and as the messages that carry them."""

import struct
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from pulseward.core.clinical import Fields
from pulseward.core.columns import Flags, Ints
from pulseward.core.readings import Readings
from pulseward.core.rhythm import Segment
from pulseward.core.vitals import VITALS

LONGEST_ARRAY = 500
"""Readings in one message: about 120 kB if each holds every vital."""
COUNTS_PER_MV = 1000
_LOST = -32768
_SPELLED_AT_ONCE = 2000


class Message(NamedTuple):
    send_at: int
    topic: str
    payload: bytes


def clinical_message(send_at: int, patient: str, record: Fields) -> Message:
    return Message(send_at, f"patients/{patient}/clinical", msgspec.json.encode(record))


def segment_message(send_at: int, segment: Segment) -> Message:
    """In the binary form, to the microvolt unless the samples would not fit."""
    peak = float(np.fmax.reduce(np.abs(segment.samples), initial=1))
    gain = min(COUNTS_PER_MV, 32_000 / peak)
    header = struct.pack("<4sqffH", b"ECG1", segment.ts, segment.hz, gain, segment.spot)
    return Message(send_at, f"patients/{segment.patient}/ecg", header + as_counts(segment.samples, gain))


def as_counts(samples: NDArray[np.float32], gain: float) -> bytes:
    return np.where(np.isnan(samples), _LOST, np.rint(samples * gain)).astype("<i2").tobytes()


class Delivery(NamedTuple):
    readings: Readings
    arrival: Ints
    """When each row reaches the broker, by the true clock; `readings.ts` is by the device's."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of deliveries that have the same list of patients."""
        readings = Readings(
            parts[0].readings.patients,
            np.concatenate([part.readings.who for part in parts]),
            np.concatenate([part.readings.ts for part in parts]),
            np.concatenate([part.readings.values for part in parts]),
            np.concatenate([part.readings.gaps for part in parts]),
        )
        return cls(readings, np.concatenate([part.arrival for part in parts]))

    def take(self, rows: slice | Ints | Flags) -> Self:
        """Some of the rows, with the list of patients unchanged."""
        old = self.readings
        readings = Readings(old.patients, old.who[rows], old.ts[rows], old.values[rows], old.gaps[rows])
        return type(self)(readings, self.arrival[rows])

    def in_order(self) -> Self:
        return self.take(np.lexsort((self.readings.ts, self.readings.who, self.arrival)))

    def message_sizes(self) -> Ints:
        """How many readings each message holds. Those of one patient that arrive together share a message."""
        rows = np.arange(len(self.arrival))
        begins = (np.diff(self.arrival, prepend=-1) != 0) | (np.diff(self.readings.who, prepend=-1) != 0)
        position = rows - np.maximum.accumulate(rows * begins)
        sizes: Ints = np.diff(rows[position % LONGEST_ARRAY == 0], append=len(rows))
        return sizes

    def messages(self) -> Iterator[Message]:
        topics = [f"patients/{patient}/vitals" for patient in self.readings.patients]
        objects, row = spelled(self.readings), 0
        for size in self.message_sizes().tolist():
            content = next(objects) if size == 1 else list(islice(objects, size))
            yield Message(int(self.arrival[row]), topics[self.readings.who[row]], msgspec.json.encode(content))
            row += size


def spelled(readings: Readings) -> Iterator[dict[str, object]]:
    """Each reading as a device would write it, with None for a gap."""
    for first in range(0, len(readings), _SPELLED_AT_ONCE):
        block = slice(first, first + _SPELLED_AT_ONCE)
        objects: list[dict[str, object]] = [{"ts": ts} for ts in readings.ts[block].tolist()]
        for vital, values, gaps in zip(VITALS, readings.values[block].T, readings.gaps[block].T, strict=True):
            measured = np.flatnonzero(~np.isnan(values))
            for row, value in zip(measured.tolist(), values[measured].tolist(), strict=True):
                objects[row][vital.name] = vital.spell(int(value) if value.is_integer() else value)
            for row in np.flatnonzero(gaps).tolist():
                objects[row][vital.name] = None
        yield from objects
