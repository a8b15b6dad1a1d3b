"""The engine's input, and its form in the log."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import msgspec
import numpy as np

from pulseward.core.clinical import Fields
from pulseward.core.columns import Ints
from pulseward.core.packing import Sparse
from pulseward.core.readings import Readings
from pulseward.core.rhythm import Segment
from pulseward.core.vitals import VITALS
from pulseward.engine.commands import Command


class Update(NamedTuple):
    """A change to a patient's clinical record."""

    patient: str
    fields: Fields
    retained: bool = False
    """The broker repeats a retained message at every connection, so it must not undo what was sent since."""


class Moment(NamedTuple):
    tick: int
    now: int


@dataclass(frozen=True)
class Batch:
    readings: Readings
    arrival: Ints
    """When each reading arrived, by the wall clock."""
    tick: Ints
    """The same by the timer clock, which stands still while the service is disconnected or behind."""
    now: int
    last_tick: int
    """The tick that ends the batch: every timer up to this tick runs."""
    updates: Sequence[Update] = ()
    commands: Sequence[Command] = ()
    segments: Sequence[Segment] = ()
    is_recorded: bool = False

    @property
    def end(self) -> Moment:
        return Moment(self.last_tick, self.now)

    @classmethod
    def at(
        cls,
        now: int,
        tick: int,
        readings: Readings,
        updates: Sequence[Update] = (),
        commands: Sequence[Command] = (),
        segments: Sequence[Segment] = (),
    ) -> Self:
        """What arrived at one moment."""
        arrival, ticks = np.full(len(readings), now), np.full(len(readings), tick)
        return cls(readings, arrival, ticks, now, tick, updates, commands, segments)

    @classmethod
    def recorded(cls, readings: Readings, arrival: Ints, segments: Sequence[Segment] = ()) -> Self:
        """Part of a recording, through which the service is taken to have listened without a pause."""
        end = max([*arrival[-1:].tolist(), *(math.ceil(each.end) for each in segments)])
        return cls(readings, arrival, arrival, end, end, segments=segments, is_recorded=True)

    def arrival_of(self, ts: Ints) -> tuple[Ints, Ints]:
        """When the samples of these times arrived, by the wall and by the timer clock."""
        return (ts, ts) if self.is_recorded else (np.full(len(ts), self.now), np.full(len(ts), self.last_tick))

    def with_readings(self, more: Readings) -> Self:
        """Such as come of its segments."""
        arrival, tick = map(np.concatenate, zip((self.arrival, self.tick), self.arrival_of(more.ts), strict=True))
        order = np.argsort(arrival, kind="stable")
        return replace(self, readings=self.readings.joined(more).take(order), arrival=arrival[order], tick=tick[order])

    def pack(self) -> bytes:
        """For a batch made by `at`."""
        readings = self.readings
        columns = readings.who.astype("<i4").tobytes(), readings.ts.astype("<i8").tobytes()
        values = Sparse.of(np.where(readings.gaps, np.inf, readings.values))
        devices = readings.device.astype("<u4").tobytes() if readings.device.any() else b""
        return msgspec.msgpack.encode(
            _Packed(
                self.now,
                self.last_tick,
                readings.patients,
                *columns,
                values,
                devices,
                list(self.updates),
                list(self.commands),
                b"" if readings.clockless is None else readings.clockless.tobytes(),
                [(*each[:3], each.samples.astype("<f4").tobytes(), each.spot) for each in self.segments],
            )
        )

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        entry = msgspec.msgpack.decode(packed, type=_Packed)
        values = entry.values.dense()
        values = np.pad(values, ((0, 0), (0, len(VITALS) - values.shape[1])), constant_values=np.nan)
        gaps = np.isinf(values)
        values[gaps] = np.nan
        who, ts = np.frombuffer(entry.who, "<i4").astype(np.int64), np.frombuffer(entry.ts, "<i8").astype(np.int64)
        devices = np.frombuffer(entry.devices, "<u4").astype(np.int64) if entry.devices else None
        clockless = np.frombuffer(entry.clockless, bool) if entry.clockless else None
        return cls.at(
            entry.now,
            entry.tick,
            Readings(entry.patients, who, ts, values, gaps, devices, clockless=clockless),
            entry.updates,
            entry.commands,
            [Segment(*each[:3], np.frombuffer(each[3], "<f4").copy(), each[4]) for each in entry.segments],
        )


class _Packed(msgspec.Struct):
    now: int
    tick: int = msgspec.field(name="watch")
    patients: list[str]
    who: bytes
    ts: bytes
    values: Sparse
    """A gap is kept as infinity."""
    devices: bytes
    updates: list[Update]
    commands: list[Command]
    clockless: bytes = b""
    segments: list[tuple[str, int, float, bytes, bool]] = []
