"""What the rules are shown. It holds measurements and scores made from them, never an estimate."""

from typing import NamedTuple, Self

import numpy as np

from pulseward.core.clock import HOUR, LATEST, SECOND
from pulseward.core.columns import Flags, Floats, Ints, Records

STREAMED = 3
"""The first vitals are pulse, saturation and respiration, which a wearable measures by itself."""
LATE = 30 * SECOND
"""A reading that took longer to arrive may be part of an upload."""
OUT_OF_DATE = HOUR
"""A reading that took longer to arrive says nothing of how the patient is now."""
PAUSE = 3 * SECOND
"""Between two beats."""
BREAK = 12 * SECOND
"""After so long with no rhythm read, nothing is known of the time between."""
ECG_DEVICE = 1
"""The device of a heart rate that was derived from a waveform."""
NO_CLOCK = LATEST
"""The slowness of a device that counts time from its own start."""


class Arrivals(NamedTuple):
    """Readings in the order in which they came, for the rules about the signal itself."""

    slots: Ints
    ts: Ints
    lag: Ints
    """How long the reading took to arrive, beyond what a slow clock explains."""
    tick: Ints
    """The timer clock on arrival: the time that the service has spent listening and caught up. Timers run on it."""
    values: Floats
    """A column per vital, NaN for a value that repeats or precedes one that is known."""
    timing: Records
    device: Ints
    slowness: Ints
    """By how much the device's clock is known to be slow, or -1."""


class Evidence(NamedTuple):
    """Readings in the order in which they were measured, for the rules about the patient."""

    slots: Ints
    ts: Ints
    lag: Ints
    tick: Ints
    values: Floats
    timing: Records
    """For each vital, and last for NEWS2: `spacing`, `pause`, `elapsed` and `reach`."""
    device: Ints
    news2: Floats
    """The columns of `NEWS2_SIGNALS`."""
    gaps: Flags
    carried: Floats
    """Each vital's last value."""
    age: Floats
    awaited: Floats
    """The longest that the next streamed value usually takes to arrive."""
    exercising: Flags
    limits: Ints
    """Which set of limits holds."""
    dry_weight: Floats
    """0 if the patient has none."""
    known_af: Flags


class Rhythms(NamedTuple):
    """A row for each beat and for each second of ECG, each patient's in order of time."""

    slots: Ints
    ts: Ints
    lag: Ints
    tick: Ints
    rhythm: Ints
    since: Ints
    """When that rhythm began."""
    confirmed: Flags
    """Whether fibrillation is sure enough to tell of."""
    rr: Floats
    """For a beat, the time since the one before, or NaN if that is unknown; 0 for a second."""
    ventricular: Flags
    from_ecg: Flags

    @classmethod
    def none(cls) -> Self:
        whole, flags = np.zeros(0, np.int64), np.zeros(0, bool)
        return cls(whole, whole, whole, whole, whole, whole, flags, np.zeros(0), flags, flags)
