"""The things that happen to a patient or a device for a while."""

from dataclasses import dataclass
from enum import StrEnum, auto

from pulseward.core.columns import Flags, Ints


class Kind(StrEnum):
    TACHYARRHYTHMIA = auto()
    BRADYCARDIA = auto()
    DESATURATION = auto()
    DECOMPENSATION = auto()

    EXERCISE = auto()
    CHARGING = auto()

    DROPOUT = auto()
    SIGNAL_LOSS = auto()
    SPIKE = auto()
    DUPLICATES = auto()
    BUFFERING = auto()
    CLOCK_SKEW = auto()

    # A kind's place in this list seeds its chance, so new ones go last.
    AF = auto()
    ECTOPY = auto()
    RUNS = auto()
    VT = auto()
    VF = auto()
    ASYSTOLE = auto()
    PAUSE = auto()
    NOISE = auto()
    LEAD_OFF = auto()


ROUTINE = frozenset({Kind.EXERCISE, Kind.CHARGING})
FAULTS = frozenset({Kind.DROPOUT, Kind.SIGNAL_LOSS, Kind.SPIKE, Kind.DUPLICATES, Kind.BUFFERING, Kind.CLOCK_SKEW})


@dataclass(frozen=True, slots=True)
class Spell:
    patient: str
    kind: Kind
    start: int
    duration: int
    strength: float = 0.5
    """From 0, the mildest of its kind, to 1."""

    @property
    def end(self) -> int:
        return self.start + self.duration

    def overlaps(self, start: int, end: int) -> bool:
        return self.start < end and start < self.end

    def covers(self, times: Ints) -> Flags:
        return (self.start <= times) & (times < self.end)
