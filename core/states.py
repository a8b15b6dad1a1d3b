"""Every patient's live state, as arrays with one row per patient."""

import io
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import lz4.frame
import msgspec
import numpy as np
from numpy.typing import DTypeLike

from pulseward.core.columns import Flags, Ints, Records

_PATIENTS_PER_PART = 512


class Damaged(Exception):
    """A snapshot is not as it was saved."""


@dataclass
class Table:
    """One stage's state. `rows` is replaced as the ward grows, and a row of zeros is a patient never heard of."""

    rows: Records
    columns: Sequence[str] = ()
    """What each of a patient's records is for, if there are several: a vital, say."""
    starts_as: str | None = None
    """The table from which to fill this one, when a snapshot is from a version that lacked it."""
    formerly: Mapping[str, str] = field(default_factory=dict)
    """The names that some fields have in older snapshots."""


class _Part(msgspec.Struct):
    ids: list[str]
    tables: dict[str, bytes]
    kept: dict[str, bytes] = {}
    columns: dict[str, list[str]] = {}


class States:
    """Gives each patient a slot, and each stage a table indexed by slot.

    Most rows of most tables stay zero. These are never copied, so the system never has to find memory for them.

    >>> states = States()
    >>> counts = states.table("counts", [("readings", "i8")])
    >>> slots = states.slots(["a", "b"])
    >>> counts.rows["readings"][slots] += 1
    """

    def __init__(self) -> None:
        self.ids: list[str] = []
        self._slots: dict[str, int] = {}
        self._tables: dict[str, Table] = {}
        self._kept: dict[str, tuple[Callable[[], bytes], Callable[[bytes], None]]] = {}
        self._capacity = 64

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, patient: str) -> bool:
        return patient in self._slots

    @property
    def patient_count(self) -> int:
        """Without the slots of those who were erased."""
        return len(self._slots)

    def table(
        self,
        name: str,
        fields: DTypeLike,
        columns: Sequence[str] = (),
        *,
        starts_as: str | None = None,
        formerly: Mapping[str, str] | None = None,
    ) -> Table:
        shape = (self._capacity, len(columns)) if columns else self._capacity
        self._tables[name] = Table(np.zeros(shape, np.dtype(fields, align=True)), columns, starts_as, formerly or {})
        return self._tables[name]

    def keep(self, name: str, save: Callable[[], bytes], restore: Callable[[bytes], None]) -> None:
        """Take state that belongs to no one patient into the snapshots."""
        self._kept[name] = save, restore

    def slot(self, patient: str) -> int:
        """The patient's slot; an unknown patient is given one."""
        slot = self._slots.setdefault(patient, len(self.ids))
        if slot == len(self.ids):
            self.ids.append(patient)
            if slot == self._capacity:
                self._grow()
        return slot

    def slots(self, patients: Sequence[str]) -> Ints:
        try:
            return np.array([self._slots[patient] for patient in patients], np.int64)
        except KeyError:
            return np.array([self.slot(patient) for patient in patients], np.int64)

    def clear(self, slots: Ints, but: Collection[str] = ()) -> None:
        for name in self._tables.keys() - set(but):
            self._tables[name].rows[slots] = 0

    def adopt(self, slot: int, other: "States", theirs: int, prefix: str = "") -> None:
        """Take one patient's row of each of the other's tables whose name begins so."""
        for name, table in other._tables.items():
            if name.startswith(prefix):
                self._tables[name].rows[slot] = table.rows[theirs]

    def remove(self, patient: str) -> None:
        """The slot stays, empty and with no id."""
        slot = self.slot(patient)
        self.clear(np.array([slot]))
        self.ids[slot] = ""
        del self._slots[patient]

    def snapshot(self) -> list[bytes]:
        """In compressed parts, so that the state is never held twice."""
        parts, columns = [], {name: list(table.columns) for name, table in self._tables.items()}
        for start in range(0, len(self), _PATIENTS_PER_PART):
            some = slice(start, min(start + _PATIENTS_PER_PART, len(self)))
            tables = {name: _save(table.rows[some]) for name, table in self._tables.items()}
            parts.append(_pack(_Part(self.ids[some], tables, columns=columns)))
        return [*parts, _pack(_Part([], {}, {name: save() for name, (save, _) in self._kept.items()}))]

    def restore(self, parts: Iterable[bytes]) -> None:
        """Tables, columns and fields are matched by name, so a version that adds one starts only that one afresh."""
        for packed in parts:
            try:
                part = msgspec.msgpack.decode(lz4.frame.decompress(packed), type=_Part)
            except (RuntimeError, msgspec.DecodeError) as error:
                raise Damaged from error
            slots = self.slots(part.ids)
            for name, table in self._tables.items():
                if (source := name if name in part.tables else table.starts_as) in part.tables:
                    _fill(table, slots, np.load(io.BytesIO(part.tables[source])), part.columns.get(source))
            for name in self._kept.keys() & part.kept.keys():
                self._kept[name][1](part.kept[name])

    def _grow(self) -> None:
        self._capacity *= 2
        for table in self._tables.values():
            larger = np.zeros((self._capacity, *table.rows.shape[1:]), table.rows.dtype)
            np.copyto(_as_bytes(larger)[: len(table.rows)], _as_bytes(table.rows), where=_in_use(table.rows)[:, None])
            table.rows = larger


def _fill(table: Table, slots: Ints, saved: Records, columns: Sequence[str] | None) -> None:
    if saved.ndim != table.rows.ndim:
        return
    used = _in_use(saved)
    pairs = [(table.rows, saved)]
    if table.columns:
        # Format 1 did not name its columns, and they have only been added to since.
        theirs = dict(zip(columns or table.columns, saved.T, strict=False))
        pairs = [(own, theirs[name]) for name, own in zip(table.columns, table.rows.T, strict=True) if name in theirs]
    stored = saved.dtype.names or ()
    for name in table.rows.dtype.names or ():
        if (source := name if name in stored else table.formerly.get(name, "")) in stored:
            for own, old in ((own[name], old[source]) for own, old in pairs):
                if own.ndim == old.ndim:
                    shared = [slice(min(sizes)) for sizes in zip(own.shape[1:], old.shape[1:], strict=True)]
                    own[:, *shared][slots[used]] = old[:, *shared][used]


def _as_bytes(rows: Records) -> Records:
    return rows.reshape(len(rows), -1).view(np.uint8)


def _in_use(rows: Records) -> Flags:
    return np.asarray(_as_bytes(rows).max(axis=1) > 0)


def _save(rows: Records) -> bytes:
    saved = io.BytesIO()
    np.lib.format.write_array_header_1_0(saved, np.lib.format.header_data_from_array_1_0(rows))
    saved.write(_as_bytes(rows).data)
    return saved.getvalue()


def _pack(part: _Part) -> bytes:
    return bytes(lz4.frame.compress(msgspec.msgpack.encode(part), content_checksum=True))
