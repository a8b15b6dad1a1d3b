"""The vocabulary of the heart's rhythm: waveforms, beats, and what is made of them."""

from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pulseward.core.columns import Flags, Floats, Ints

LOWEST_HZ, HIGHEST_HZ = 125, 1000
LONGEST_SEGMENT = 120_000
"""Of a message, in milliseconds."""
COUNTS = ("beats", "ventricular_beats", "ventricular_runs", "pauses", "af_burden")
"""What the series hold of each minute."""


class Rhythm(IntEnum):
    """The values are stored."""

    UNREADABLE = 0
    SINUS = 1
    AF = 2
    OTHER = 3
    VT = 4
    VF = 5
    ASYSTOLE = 6

    @property
    def word(self) -> str:
        return self.name.lower()


BY_GRAVITY = (Rhythm.VF, Rhythm.ASYSTOLE, Rhythm.VT, Rhythm.AF, Rhythm.OTHER, Rhythm.SINUS, Rhythm.UNREADABLE)


class Segment(NamedTuple):
    """An input that is no reading: a stretch of one lead of one patient's ECG."""

    patient: str
    ts: int
    """Of the first sample."""
    hz: float
    samples: NDArray[np.float32]
    """In mV; NaN for one that was lost."""
    spot: bool = False
    """A whole handheld recording."""

    @property
    def end(self) -> float:
        """When the next sample would come."""
        return self.ts + 1000 * len(self.samples) / self.hz

    def split(self, ts: float) -> tuple[Self, Self]:
        """At the sample that is nearest to a time. Either part may be empty."""
        count = round(min(max((ts - self.ts) * self.hz / 1000, 0), len(self.samples)))
        rest = self._replace(ts=round(self.ts + 1000 * count / self.hz), samples=self.samples[count:])
        return self._replace(samples=self.samples[:count]), rest


class Beats(NamedTuple):
    """Each patient's in order of time."""

    slots: Ints
    ts: Ints
    rr: Floats
    """Milliseconds since the beat before; NaN if anything between the two was lost or unreadable."""
    ventricular: Flags
    known: Ints
    """The time of the last sample that it took to find and label the beat."""


class Seconds(NamedTuple):
    """What a waveform shows, once for each second of it. Each patient's are in order of time."""

    slots: Ints
    ts: Ints
    """The end of the second. No later sample had a say."""
    rhythm: Ints
    """`SINUS` stands for any readable rhythm that is not lethal. A lethal one is confirmed, and so fit to alert on."""
    since: Ints
    """When this rhythm began, which is before it was confirmed."""
    rate: Floats
    """Beats a minute; NaN where they cannot be counted."""


class Episode(NamedTuple):
    patient: str
    rhythm: Rhythm
    from_ts: int
    to_ts: int
