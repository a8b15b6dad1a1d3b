"""The interface of a series store, and the points that it takes."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from pulseward.core.columns import Floats, Ints
from pulseward.core.errors import UserError
from pulseward.core.packing import Sparse
from pulseward.core.vitals import ESTIMATES, NAMES
from pulseward.engine.scores.registry import FIELDS

MEASUREMENTS = {"vitals": (*NAMES, *ESTIMATES), "scores": FIELDS}
RETRACTED = "retracted"

Rows = NDArray[np.bool_]


class PartlyWritten(UserError):
    """The store took what it could, and will refuse the rest until an operator acts."""

    def __init__(self, message: str, find_rest: Callable[[], list["Points"]]) -> None:
        super().__init__(message)
        self.find_rest = find_rest
        """Asks the store what it left out, which takes a query for each patient."""


@dataclass(frozen=True)
class Points:
    """Rows for one measurement; a row may lack any of the fields, but not all."""

    measurement: str
    fields: tuple[str, ...]
    patients: list[str]
    who: Ints
    ts: Ints
    values: Floats
    may_repeat: bool = False
    """These came out of order, so some may be stored already. A stored value is then left as it is."""
    model: str = ""
    """For a score, the version of its model, which is stored beside it as `<field>_model`."""

    @classmethod
    def of(cls, measurement: str, fields: tuple[str, ...], patient: str, ts: Ints, values: Floats) -> Self:
        """One patient's, which leave what is stored as it is."""
        return cls(measurement, fields, [patient], np.zeros(len(ts), np.int64), ts, values, may_repeat=True)

    def __len__(self) -> int:
        return len(self.ts)

    def without_blanks(self) -> Self:
        rows = (self.values == self.values).any(axis=1)
        return self if rows.all() and len(rows) >= len(self.patients) else self.only(rows)

    def columns(self, fields: Sequence[str]) -> Floats:
        """By name, since points from the log may be from a version with other fields."""
        padded = np.column_stack([self.values, np.full(len(self), np.nan)])
        return padded[:, [self.fields.index(field) if field in self.fields else -1 for field in fields]]

    def rows_of(self, patients: Collection[str]) -> Rows:
        rows: Rows = np.array([patient in patients for patient in self.patients], bool)[self.who]
        return rows

    def only(self, rows: Rows) -> Self:
        kept, who = np.unique(self.who[rows], return_inverse=True)
        patients = [self.patients[position] for position in kept.tolist()]
        return replace(self, patients=patients, who=who, ts=self.ts[rows], values=self.values[rows])


def divided(batches: Iterable[Points], choose: Callable[[Points], Rows]) -> tuple[list[Points], list[Points]]:
    """The rows that are chosen, and the others."""
    chosen, others = list[Points](), list[Points]()
    for points in batches:
        rows = choose(points)
        if rows.any():
            chosen.append(points.only(rows))
        if not rows.all():
            others.append(points.only(~rows) if rows.any() else points)
    return chosen, others


class Removal(msgspec.Struct, tag=True, frozen=True):
    """Takes a patient's points from `since` to `until`, both included, out of the series."""

    patient: str
    since: int
    until: int
    keep_copy: bool
    """Of the measured values, in the measurement `retracted`."""
    only_copies: bool = False
    copied: tuple[str, ...] = NAMES
    """The vitals to keep a copy of. Any others go only because InfluxDB deletes whole points."""

    @property
    def measurements(self) -> tuple[str, ...]:
        return (*([] if self.only_copies else MEASUREMENTS), *([] if self.keep_copy else [RETRACTED]))

    def covers(self, points: Points) -> Rows:
        within = (self.since <= points.ts) & (points.ts <= self.until)
        return points.rows_of([self.patient]) & within & (points.measurement in self.measurements)

    def applied_to(self, batches: Iterable[Points]) -> list[Points]:
        """What `remove` does to the store, for points that have yet to reach it."""
        left = []
        for points in batches:
            taken = self.covers(points)[:, None]
            left.append(replace(points, values=np.where(taken, np.nan, points.values)))
            if self.keep_copy and points.measurement == "vitals":
                measured = np.where(taken, points.columns(self.copied), np.nan)
                left.append(Points(RETRACTED, self.copied, points.patients, points.who, points.ts, measured))
        return [filled for points in left if len(filled := points.without_blanks())]


@dataclass(frozen=True)
class Columns:
    """Part of one patient's series, in order of time; NaN where a field is absent."""

    ts: Ints
    values: Floats
    """A column per field; when bucketed, three per field: mean, minimum and maximum."""

    @classmethod
    def of(cls, rows: Sequence[Sequence[float | None]], width: int) -> Self:
        """From rows that begin with their time."""
        table = np.array(rows, float).reshape(len(rows), 1 + width)
        table = table[~np.isnan(table[:, 1:]).all(axis=1)]
        return cls(table[:, 0].astype(np.int64), table[:, 1:])


class Series(Protocol):
    """Its methods raise `Unavailable` if the store cannot answer. Periods include `start` and exclude `end`."""

    def write(self, batches: Sequence[Points]) -> None:
        """Writing the same points again changes nothing, and fields with one patient and time merge."""

    def read(
        self, measurement: str, patient: str, fields: Sequence[str], start: int, end: int, every: int | None, limit: int
    ) -> Columns:
        """The first `limit` points or, with `every`, buckets. These begin at multiples of their length."""

    def scan(self, measurement: str, patient: str, fields: Sequence[str], start: int, end: int, limit: int) -> Columns:
        """The first `limit` points, for going over very many: quicker than `read`, and exact to 15 digits only."""

    def read_last(
        self, measurement: str, patient: str, fields: Sequence[str], start: int, end: int, limit: int
    ) -> Columns:
        """The last `limit` points."""

    def delete(self, measurement: str, patient: str, start: int, end: int) -> None: ...

    def expire(self, before: int) -> None:
        """Delete every patient's points from before this time."""

    def check_writing(self) -> None:
        """Raises `Unavailable` if this store would take no write at all."""

    def check_deletion(self) -> None:
        """Raises `Conflict` if this store cannot delete."""

    def close(self) -> None: ...


class _Packed(msgspec.Struct, tag="Points"):
    measurement: str
    fields: tuple[str, ...]
    patients: list[str]
    who: bytes
    ts: bytes
    values: Sparse
    may_repeat: bool
    model: str


def pack(batches: Sequence[Points | Removal]) -> bytes:
    packed: list[_Packed | Removal] = []
    for points in batches:
        if isinstance(points, Removal):
            packed.append(points)
            continue
        who, ts, values = (
            points.who.astype("<i4").tobytes(),
            points.ts.astype("<i8").tobytes(),
            Sparse.of(points.values),
        )
        packed.append(
            _Packed(
                points.measurement, points.fields, points.patients, who, ts, values, points.may_repeat, points.model
            )
        )
    return msgspec.msgpack.encode(packed)


def unpack(packed: bytes) -> list[Points | Removal]:
    batches: list[Points | Removal] = []
    for entry in msgspec.msgpack.decode(packed, type=list[_Packed | Removal]):
        if isinstance(entry, Removal):
            batches.append(entry)
            continue
        who, ts, values = (
            np.frombuffer(entry.who, "<i4").astype(np.int64),
            np.frombuffer(entry.ts, "<i8"),
            entry.values.dense(),
        )
        batches.append(
            Points(entry.measurement, entry.fields, entry.patients, who, ts, values, entry.may_repeat, entry.model)
        )
    return batches


def remove(series: Series, removal: Removal) -> None:
    """Doing it again changes nothing."""
    patient, start, end, copied = removal.patient, removal.since, removal.until + 1, removal.copied
    while removal.keep_copy and len((found := series.read("vitals", patient, copied, start, end, None, 20_000)).ts):
        series.write([Points(RETRACTED, copied, [patient], np.zeros(len(found.ts), np.int64), found.ts, found.values)])
        start = int(found.ts[-1]) + 1
    for measurement in removal.measurements:
        series.delete(measurement, patient, removal.since, end)
