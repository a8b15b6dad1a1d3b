"""The episodes that only a patch or a chest strap can show, and the alert that each calls for."""

from dataclasses import dataclass
from enum import StrEnum, auto

from pulseward.core.clock import HOUR, MINUTE, SECOND
from pulseward.simulator.spells import Kind


class Sensor(StrEnum):
    PATCH = auto()
    STRAP = auto()


@dataclass(frozen=True)
class Arrhythmia:
    lasts: tuple[int, int]
    alert: str | None = None
    counts_after: int = 0
    """How long it must last to call for the alert."""
    in_intervals: bool = False
    """Whether a chest strap shows it too."""


ARRHYTHMIAS = {
    Kind.AF: Arrhythmia((6 * MINUTE, 2 * HOUR), "af", in_intervals=True),
    Kind.ECTOPY: Arrhythmia((2 * MINUTE, 30 * MINUTE), in_intervals=True),
    Kind.RUNS: Arrhythmia((MINUTE, 5 * MINUTE)),
    Kind.VT: Arrhythmia((15 * SECOND, MINUTE), "vt"),
    Kind.VF: Arrhythmia((20 * SECOND, 2 * MINUTE), "vf"),
    Kind.ASYSTOLE: Arrhythmia((8 * SECOND, 30 * SECOND), "asystole", 4 * SECOND),
    Kind.PAUSE: Arrhythmia((5 * SECOND, MINUTE), "pause", 3 * SECOND, in_intervals=True),
    Kind.NOISE: Arrhythmia((10 * SECOND, 5 * MINUTE), "unreadable", 2 * MINUTE),
    Kind.LEAD_OFF: Arrhythmia((MINUTE, 20 * MINUTE), "unreadable", 2 * MINUTE),
}


def shown_by(sensor: Sensor | None) -> dict[Kind, Arrhythmia]:
    return {
        kind: each for kind, each in ARRHYTHMIAS.items() if sensor is Sensor.PATCH or (sensor and each.in_intervals)
    }
