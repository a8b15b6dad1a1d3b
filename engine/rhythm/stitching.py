"""Joins each patient's segments end to end, so that no sample is analysed twice however they are sent."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from pulseward.core.clock import EARLIEST
from pulseward.core.rhythm import Segment

_JITTER = 150
"""In milliseconds. A segment that starts this near the end of the last continues it, as clocks are no better."""
_MOST_JITTER = 500
"""What is allowed to a clock that has shown itself unsteady, as when a phone stamps segments as they reach it."""
_SAME_RATE = 0.01
"""As a share. Some devices send the rate that they have measured, which is a little different each time."""
_HOLES_KEPT = 64
_LIVE_AFTER, _PACE_WITHIN = 3000, 1000


class Piece(NamedTuple):
    """The part of a segment that is new."""

    segment: Segment
    continues: bool


class _Run(msgspec.Struct, array_like=True):
    """Samples without a break. Time is counted in samples, so that rounding each `ts` adds up to nothing."""

    ts: int = EARLIEST
    hz: float = math.inf
    count: int = 0

    @property
    def end(self) -> float:
        return self.ts + 1000 * self.count / self.hz

    def extend(self, segment: Segment, jitter: float = _JITTER) -> Piece:
        continues = abs(segment.hz / self.hz - 1) <= _SAME_RATE and abs(segment.ts - self.end) <= jitter
        if not continues:
            self.ts, self.hz, self.count = segment.ts, segment.hz, 0
        piece = Piece(segment._replace(ts=round(self.end), hz=self.hz), continues)
        self.count += len(segment.samples)
        return piece


class _Track(msgspec.Struct, array_like=True):
    live: _Run = msgspec.field(default_factory=_Run)
    late: _Run = msgspec.field(default_factory=_Run)
    holes: list[tuple[float, float]] = []
    """The periods before the end of `live` of which nothing has come."""
    sent_until: float = 0
    """The end of the newest segment, by its own `ts`."""
    last_sent: int = 0
    stale: tuple[int, int] | None = None
    """The `ts` and the arrival of the first of a row of segments that had nothing newer than `sent_until`."""
    slip: float = 0
    """How far the newest segment began from the end of the one before."""
    swings: float = 0
    """The share of recent segments that took back a slip, as jitter does and a loss or an overlap seldom."""

    def unsteadiness(self, segment: Segment) -> float:
        """How far the clock may be off, going by the segments up to this one. Never so far as to hide a lost one."""
        most, slip = min(_MOST_JITTER, (segment.end - segment.ts) / 2), segment.ts - self.sent_until
        if abs(slip) <= most:
            swung = slip * self.slip < 0 and min(abs(slip), abs(self.slip)) > _JITTER / 3
            self.slip, self.swings = slip, self.swings + (swung - self.swings) / 32
        return most if self.swings > 0.1 else 0

    def is_set_back(self, segment: Segment, now: int) -> bool:
        """An upload or a repeat comes all at once. What keeps pace with the wall clock is live, whatever its time."""
        first, arrived = self.stale or (segment.ts, now)
        keeps_pace = abs((segment.ts - first) - (now - arrived)) <= _PACE_WITHIN
        self.stale = (first, arrived) if keeps_pace else (segment.ts, now)
        return keeps_pace and min(now - arrived, segment.ts - first) >= _LIVE_AFTER


class Stitcher:
    def __init__(self) -> None:
        self._tracks: dict[str, _Track] = {}

    def stitch(self, segments: Iterable[Segment], now: int = 0) -> tuple[list[Piece], list[Piece]]:
        """What goes on from the patient's newest sample, and what fills a hole behind that."""
        live, late = list[Piece](), list[Piece]()
        for segment in segments:
            track = self._tracks.get(segment.patient) or self._tracks.setdefault(segment.patient, _Track())
            unsteadiness = track.unsteadiness(segment)
            jitter, overlap = max(_JITTER, unsteadiness), max(_jitter_of(segment), unsteadiness)
            follows = segment.ts > track.last_sent and segment.ts >= track.sent_until - overlap
            if segment.end <= track.sent_until and track.is_set_back(segment, now):
                track.holes = [(since, min(until, segment.ts)) for since, until in track.holes if since < segment.ts]
            elif not follows:
                late += self._fill(track, segment)
                segment = segment.split(track.sent_until)[1]
            if len(segment.samples):
                before = track.live.end
                live.append(track.live.extend(segment, jitter))
                if segment.ts > before + jitter:
                    track.holes = _longest([*track.holes, (before, segment.ts)])
                track.sent_until, track.last_sent, track.stale = segment.end, segment.ts, None
        return live, late

    def newest(self, patient: str) -> float:
        """When the patient's samples end."""
        return self._tracks[patient].live.end if patient in self._tracks else -math.inf

    def is_in_hole(self, patient: str, since: int, until: int) -> bool:
        """Of a patient who has sent samples: whether none is of this period, although later ones have come."""
        return any(start <= since and until < end for start, end in self._tracks[patient].holes)

    def interrupt(self, patient: str) -> None:
        """The next piece continues nothing."""
        if track := self._tracks.get(patient):
            track.live, track.late = _Run(round(track.live.end)), _Run()

    def forget(self, patient: str) -> None:
        self._tracks.pop(patient, None)

    def save(self) -> bytes:
        return msgspec.msgpack.encode(self._tracks)

    def restore(self, saved: bytes) -> None:
        self._tracks = msgspec.msgpack.decode(saved, type=dict[str, _Track])

    def _fill(self, track: _Track, segment: Segment) -> list[Piece]:
        pieces, left = [], list[tuple[float, float]]()
        for since, until in track.holes:
            if len((part := segment.split(until)[0].split(since)[1]).samples):
                pieces.append(track.late.extend(part))
                left += [hole for hole in ((since, part.ts), (part.end, until)) if hole[1] - hole[0] > 1]
            else:
                left.append((since, until))
        track.holes = _longest(left)
        return pieces


def _jitter_of(segment: Segment) -> float:
    return min(_JITTER, (segment.end - segment.ts) / 4 + 1)


def _longest(holes: list[tuple[float, float]]) -> list[tuple[float, float]]:
    return sorted(sorted(holes, key=lambda hole: hole[0] - hole[1])[:_HOLES_KEPT])
