"""What a physician asks of a whole recording: its rhythm, rates, burden and counts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from pulseward.alerts.evidence import PAUSE
from pulseward.core.clock import MINUTE, SECOND
from pulseward.core.columns import Flags, Floats, Ints
from pulseward.core.rhythm import BY_GRAVITY, LONGEST_SEGMENT, Episode, Rhythm, Segment
from pulseward.engine.rhythm.recording import analyse
from pulseward.models.rhythm.spot import Verdict, classify

COLUMNS = (
    *("record", "rhythm", "seconds", "readable", "rate", "lowest_rate", "highest_rate", "af_burden"),
    *("beats", "ventricular_beats", "ventricular_runs", "pauses", "confidence"),
)
_SUSTAINED = {Rhythm.VF: 0, Rhythm.ASYSTOLE: 0, Rhythm.VT: 0, Rhythm.AF: 30 * SECOND}
"""The analysis names a lethal rhythm only once it has lasted."""
_LEAST_READABLE = 30 * SECOND
_RATE_OVER, _RUN, _AT_ONCE = 8, 3, 1000


class Record(NamedTuple):
    name: str
    segments: Sequence[Segment]
    is_dated: bool = True

    @property
    def is_short(self) -> bool:
        return len(self.segments) == 1 and self.segments[0].end - self.segments[0].ts <= LONGEST_SEGMENT


@dataclass(frozen=True)
class Findings:
    record: Record
    episodes: list[Episode]
    beats: Ints
    rr: Floats
    ventricular: Flags
    verdict: Verdict | None = None
    """Of a short recording, which is judged as a whole."""

    @property
    def rhythm(self) -> Rhythm:
        """The gravest that was sustained, or else the prevailing one."""
        if self.verdict:
            return self.verdict.rhythm
        for rhythm, shortest in _SUSTAINED.items():
            if any(each.rhythm == rhythm and each.to_ts - each.from_ts >= shortest for each in self.episodes):
                return rhythm
        if self.time_in(*BY_GRAVITY[:-1]) < _LEAST_READABLE:
            return Rhythm.UNREADABLE
        return max(Rhythm.SINUS, Rhythm.OTHER, key=self.time_in)

    @property
    def duration(self) -> float:
        return sum(each.end - each.ts for each in self.record.segments)

    def time_in(self, *rhythms: Rhythm) -> int:
        return sum(each.to_ts - each.from_ts for each in self.episodes if each.rhythm in rhythms)

    def rates(self) -> tuple[Ints, Floats]:
        """Over each eight intervals in a row that could all be measured, at the middle one."""
        if len(self.rr) < _RATE_OVER:
            return self.beats[:0], self.rr[:0]
        rates = MINUTE / np.convolve(self.rr, np.full(_RATE_OVER, 1 / _RATE_OVER), "valid")
        known = np.flatnonzero(np.isfinite(rates))
        return self.beats[known + _RATE_OVER // 2], rates[known]

    def pauses(self) -> Ints:
        """The positions of the beats that end one, the longest first."""
        ends = np.flatnonzero(self.rr >= PAUSE)
        return ends[np.argsort(-self.rr[ends], kind="stable")]

    def runs(self) -> list[tuple[int, int]]:
        """The first beat's position and the number of beats, the longest first."""
        edges = np.flatnonzero(np.diff(self.ventricular, prepend=False, append=False)).reshape(-1, 2).tolist()
        return sorted(((first, end - first) for first, end in edges if end - first >= _RUN), key=lambda run: -run[1])

    def figures(self) -> dict[str, float | None]:
        """By the names of `COLUMNS`; None for what cannot be told."""
        figures: dict[str, float | None] = dict.fromkeys(COLUMNS[2:])
        figures["seconds"], readable = round(self.duration / SECOND, 1), self.time_in(*BY_GRAVITY[:-1])
        if readable:
            figures |= {"beats": len(self.beats), "ventricular_beats": int(self.ventricular.sum())}
            figures |= {"ventricular_runs": len(self.runs()), "pauses": len(self.pauses())}
        if self.verdict:
            rate = round(self.verdict.rate) if np.isfinite(self.verdict.rate) else None
            return figures | {"rate": rate, "confidence": round(self.verdict.confidence, 2)}
        figures["readable"] = round(min(readable / self.duration, 1), 3)
        figures["af_burden"] = round(self.time_in(Rhythm.AF) / readable, 3) if readable else None
        if len(rates := self.rates()[1]):
            figures["rate"] = round(MINUTE / float(np.nanmean(self.rr)))
            figures |= {"lowest_rate": round(rates.min()), "highest_rate": round(rates.max())}
        return figures


def examine(records: Iterable[Record]) -> Iterator[Findings]:
    """In order. Short recordings are taken many at a time, and long ones singly, which bounds the memory."""
    for are_short, alike in groupby(records, key=lambda record: record.is_short):
        if are_short:
            while some := list(islice(alike, _AT_ONCE)):
                yield from map(_of_short, some, classify([each.segments[0]._replace(spot=True) for each in some]))
        else:
            yield from map(_of_long, alike)


def _of_short(record: Record, verdict: Verdict) -> Findings:
    [segment] = record.segments
    kept = slice(0 if verdict.rhythm == Rhythm.UNREADABLE else None)
    beats, whole = verdict.beats[kept], Episode(segment.patient, verdict.rhythm, segment.ts, round(segment.end))
    # An interval that spans lost samples may hide a beat.
    lost = np.searchsorted(segment.ts + np.flatnonzero(np.isnan(segment.samples)) * SECOND / segment.hz, beats)
    rr = np.where(np.diff(lost, prepend=0) > 0, np.nan, np.diff(beats, prepend=np.nan))
    return Findings(record, [whole], beats, rr, verdict.ventricular[kept], verdict)


def _of_long(record: Record) -> Findings:
    beats, episodes = analyse(record.segments)
    return Findings(record, episodes, beats.ts, beats.rr, beats.ventricular)
