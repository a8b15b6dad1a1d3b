"""Reads the heart's rhythm from a batch's segments and beat intervals, and adds a heart rate where none was sent."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pulseward.alerts.evidence import ECG_DEVICE, Rhythms
from pulseward.core.clock import MINUTE, SECOND
from pulseward.core.columns import Flags, Floats, Ints, Records
from pulseward.core.compiling import compiled
from pulseward.core.readings import Readings
from pulseward.core.rhythm import Beats, Episode, Segment
from pulseward.core.states import States
from pulseward.core.vitals import COLUMN, VITALS
from pulseward.engine.batch import Batch
from pulseward.engine.rhythm.chronicle import Counts
from pulseward.engine.rhythm.lanes import IntervalLane, Lane, Read, WaveformLane
from pulseward.engine.rhythm.stitching import Piece, Stitcher
from pulseward.models.rhythm.spot import Verdict, classify

_HR, _RR = COLUMN["hr"], COLUMN["rr"]
_STANDS_FOR = 15 * SECOND
"""For so long, a device's own heart rate goes before ours, and an ECG before intervals."""
_RELEARNED_IN = 10 * MINUTE


class Traced(NamedTuple):
    """Segments that are new, and the beats that they have shown. The beats' slots are positions in `patients`."""

    segments: list[Segment]
    patients: Sequence[str]
    beats: Beats


@dataclass
class Heard:
    batch: Batch
    """With the heart rates that were derived."""
    has_ecg: bool = False
    """Whether any patient has ever sent one."""
    rhythms: list[Rhythms] = field(default_factory=list)
    past_rhythms: list[Rhythms] = field(default_factory=list)
    """Of segments that came behind newer ones."""
    traced: list[Traced] = field(default_factory=list)
    spots: list[tuple[Segment, Verdict]] = field(default_factory=list)
    episodes: list[Episode] = field(default_factory=list)
    counts: list[Counts] = field(default_factory=list)


class Hearing:
    def __init__(self, states: States) -> None:
        self._states, self._stitcher = states, Stitcher()
        self._live, self._late, self._intervals = WaveformLane(), WaveformLane(), IntervalLane()
        self._lanes: dict[str, Lane] = {"ecg": self._live, "late_ecg": self._late, "intervals": self._intervals}
        self._sent = states.table("sent_hr", [("ts", "i8")])
        states.keep("stitching", self._stitcher.save, self._stitcher.restore)
        for name, lane in self._lanes.items():
            states.keep(name, lane.save, lane.restore)

    def __call__(self, batch: Batch) -> Heard:
        heard, readings = Heard(batch), batch.readings
        slots = self._states.slots(readings.patients)[readings.who]
        lacking = _lack_hr(self._sent.rows, slots, readings.ts, readings.values)
        rates = self._hear_segments(heard) if batch.segments else []
        if len(rows := np.flatnonzero(readings.values[:, _RR] > 0)):
            self._hear_intervals(heard, rows, lacking)
        heard.has_ecg = len(self._live.states) > 0
        for each in rates:
            heard.batch = heard.batch.with_readings(each)
        return heard

    def under_way(self) -> list[Episode]:
        return [episode for lane in self._lanes.values() for episode in lane.chronicle.under_way()]

    def retract(self, patient: str, until: int) -> None:
        """What was learned of their beats may be another's. What has come is still known for a repeat."""
        if until + _RELEARNED_IN < self._stitcher.newest(patient):
            # To forget the normal beat for the sake of an old period would hide an asystole that is beginning now.
            for lane in self._lanes.values():
                lane.chronicle.forget(patient)
            return
        self._stitcher.interrupt(patient)
        for lane in self._lanes.values():
            lane.reset(patient)

    def erase(self, patient: str) -> None:
        self._stitcher.forget(patient)
        for lane in self._lanes.values():
            if patient in lane.states:
                lane.states.remove(patient)

    def _hear_segments(self, heard: Heard) -> list[Readings]:
        segments = heard.batch.segments
        self._states.slots([each.patient for each in segments])
        if spots := [each for each in segments if each.spot]:
            heard.spots += zip(spots, classify(spots), strict=True)
        live, late = self._stitcher.stitch((each for each in segments if not each.spot), heard.batch.now)
        for patient, first in {each.segment.patient: each for each in reversed(late)}.items():
            if not first.continues:
                self._late.learn_from(self._live, patient)
        lanes = (self._live, live, heard.rhythms), (self._late, late, heard.past_rhythms)
        return [self._trace(heard, lane, pieces, rhythms) for lane, pieces, rhythms in lanes if pieces]

    def _trace(self, heard: Heard, lane: WaveformLane, pieces: list[Piece], rhythms: list[Rhythms]) -> Readings:
        """Returns the heart rates."""
        read = lane.read(pieces)
        heard.traced.append(Traced([each.segment for each in pieces], list(lane.states.ids), read.beats))
        rhythms.append(found := self._note(heard, lane, read, *heard.batch.arrival_of(read.rhythms.ts)))
        rows = np.flatnonzero(~np.isnan(read.rate) & (found.ts - self._sent.rows["ts"][found.slots] > _STANDS_FOR))
        values = np.full((len(rows), len(VITALS)), np.nan)
        values[:, _HR] = _as_hr(read.rate[rows])
        rates = Readings.of([self._states.ids[slot] for slot in found.slots[rows].tolist()], found.ts[rows], values)
        return replace(rates, devices=np.full(len(rows), ECG_DEVICE), device_names={ECG_DEVICE: "ECG"})

    def _hear_intervals(self, heard: Heard, rows: Ints, lacking: Flags) -> None:
        batch, readings, lane = heard.batch, heard.batch.readings, self._intervals
        senders, who = np.unique(readings.who[rows], return_inverse=True)
        patients, ts = [readings.patients[each] for each in senders.tolist()], readings.ts[rows]
        slots = lane.states.slots(patients)[who]
        wanted = lane.are_new(slots, ts) & self._lack_ecg(patients, who, ts)
        rows = rows[wanted]
        read = lane.read(slots[wanted], ts[wanted], readings.values[rows, _RR])
        heard.rhythms.append(self._note(heard, lane, read, batch.arrival[rows], batch.tick[rows]))
        values, derived = readings.values.copy(), lacking[rows]
        values[rows[derived], _HR] = _as_hr(read.rate[derived])
        heard.batch = replace(batch, readings=replace(readings, values=values, gaps=readings.gaps & np.isnan(values)))

    def _lack_ecg(self, patients: Sequence[str], who: Ints, ts: Ints) -> Flags:
        lacking: Flags = ts - _STANDS_FOR > np.array(list(map(self._stitcher.newest, patients)))[who]
        for row in np.flatnonzero(~lacking).tolist():
            lacking[row] = self._stitcher.is_in_hole(patients[who[row]], int(ts[row]) - _STANDS_FOR, int(ts[row]))
        return lacking

    def _note(self, heard: Heard, lane: Lane, read: Read, arrival: Ints, tick: Ints) -> Rhythms:
        """Returns the rhythms with the engine's own slots."""
        heard.episodes += read.episodes
        heard.counts.append(read.counts)
        theirs, who = np.unique(read.rhythms.slots, return_inverse=True)
        slots = self._states.slots([lane.states.ids[each] for each in theirs.tolist()])[who]
        return read.rhythms._replace(slots=slots, lag=arrival - read.rhythms.ts, tick=tick)


def _as_hr(rates: Floats) -> Floats:
    return np.rint(rates).clip(VITALS[_HR].lowest, VITALS[_HR].highest)


@compiled
def _lack_hr(patients: Records, slots: Ints, times: Ints, values: Floats) -> Flags:
    lacking = np.empty(len(slots), np.bool_)
    for row in range(len(slots)):
        patient = patients[slots[row]]
        if not np.isnan(values[row, _HR]):
            patient.ts = max(patient.ts, times[row])
        lacking[row] = times[row] - patient.ts > _STANDS_FOR
    return lacking
