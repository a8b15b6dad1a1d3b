"""Readings as columns: the form in which they cross the whole system."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from pulseward.core.columns import Flags, Floats, Ints
from pulseward.core.errors import Refused, quoted
from pulseward.core.vitals import VITALS

PATIENT_ID = "[A-Za-z0-9_-]{1,64}"
_PATIENT_ID = re.compile(PATIENT_ID)


def is_patient_id(text: str) -> bool:
    return _PATIENT_ID.fullmatch(text) is not None


def check_patient_id(patient: str) -> str:
    if not is_patient_id(patient):
        raise Refused("bad_patient_id", f"patient id {quoted(patient)} must be 1 to 64 letters, digits, _ or -")
    return patient


@dataclass(frozen=True)
class Readings:
    """One row per reading, in order of arrival."""

    patients: list[str]
    """Each id once."""
    who: Ints
    """Each row's position in `patients`."""
    ts: Ints
    values: Floats
    """One column per entry of `VITALS`; NaN where nothing was measured."""
    gaps: Flags
    """Where the device sent a vital without a usable value, as it does when it has lost the signal."""
    devices: Ints | None = None
    """A number that tells one device of a patient from another; 0 where the reading names none."""
    device_names: Mapping[int, str] = field(default_factory=dict)
    clockless: Flags | None = None
    """Where the device gave its uptime for a time, so that `ts` is that of arrival."""

    @classmethod
    def of(cls, ids: Sequence[str], ts: Sequence[int] | Ints, values: Floats, gaps: Flags | None = None) -> Self:
        """From one patient id per row."""
        positions: dict[str, int] = {}
        who = np.array([positions.setdefault(patient, len(positions)) for patient in ids], np.int64)
        gaps = np.zeros(values.shape, bool) if gaps is None else gaps
        return cls(list(positions), who, np.asarray(ts, np.int64), np.ascontiguousarray(values), gaps)

    @classmethod
    def none(cls) -> Self:
        return cls.of([], [], np.empty((0, len(VITALS))))

    @property
    def device(self) -> Ints:
        return np.zeros(len(self), np.int64) if self.devices is None else self.devices

    def __len__(self) -> int:
        return len(self.ts)

    def joined(self, other: Self) -> Self:
        positions = {
            patient: position for position, patient in enumerate(dict.fromkeys(self.patients + other.patients))
        }
        theirs = np.array([positions[patient] for patient in other.patients], np.int64)[other.who]
        who, ts = np.concatenate([self.who, theirs]), np.concatenate([self.ts, other.ts])
        values, gaps = np.vstack([self.values, other.values]), np.vstack([self.gaps, other.gaps])
        devices, names = np.concatenate([self.device, other.device]), {**self.device_names, **other.device_names}
        clockless = np.concatenate(
            [np.zeros(len(e), bool) if e.clockless is None else e.clockless for e in (self, other)]
        )
        return type(self)(list(positions), who, ts, values, gaps, devices, names, clockless)

    def take(self, rows: slice | Ints | Flags) -> Self:
        """Some of the rows, naming only the patients that they concern."""
        kept, who = np.unique(self.who[rows], return_inverse=True)
        patients = [self.patients[position] for position in kept.tolist()]
        columns = who, self.ts[rows], self.values[rows], self.gaps[rows], self.device[rows]
        clockless = None if self.clockless is None else self.clockless[rows]
        return type(self)(patients, *columns, self.device_names, clockless)
