"""A lane takes one kind of input, in order of time, to rhythms. Only the patients who send that have a slot in it."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np

from pulseward.alerts.evidence import BREAK, PAUSE, Rhythms
from pulseward.core.columns import Flags, Floats, Ints, Records
from pulseward.core.compiling import compiled
from pulseward.core.rhythm import Beats, Episode, Rhythm, Seconds
from pulseward.core.states import States
from pulseward.engine.rhythm.chronicle import Chronicle, Counts
from pulseward.engine.rhythm.stitching import Piece
from pulseward.models.rhythm.intervals import Fibrillation, IntervalAnalysis
from pulseward.models.rhythm.lost_beats import LostBeats
from pulseward.models.rhythm.waveform import WaveformAnalysis

_SINUS, _OTHER, _UNREADABLE = int(Rhythm.SINUS), int(Rhythm.OTHER), int(Rhythm.UNREADABLE)


class Read(NamedTuple):
    """Slots are the lane's own."""

    beats: Beats
    rhythms: Rhythms
    rate: Floats
    """Row for row with `rhythms`; NaN where there is no new one."""
    episodes: list[Episode]
    counts: Counts


class Lane:
    def __init__(self) -> None:
        self.states = States()
        self._intervals, self.chronicle = IntervalAnalysis(self.states), Chronicle(self.states)

    def save(self) -> bytes:
        return msgspec.msgpack.encode(self.states.snapshot())

    def restore(self, saved: bytes) -> None:
        self.states.restore(msgspec.msgpack.decode(saved))

    def reset(self, patient: str) -> None:
        if patient in self.states:
            self.states.clear(self.states.slots([patient]))


class IntervalLane(Lane):
    def __init__(self) -> None:
        super().__init__()
        self._newest = self.states.table("newest", [("ts", "i8")])
        self._lost = LostBeats(self.states, PAUSE)

    def are_new(self, slots: Ints, ts: Ints) -> Flags:
        return _are_new(self._newest.rows, slots, ts)

    def read(self, slots: Ints, ts: Ints, rr: Floats) -> Read:
        beats = Beats(slots, ts, rr, np.zeros(len(ts), bool), ts)
        found = self._intervals.advance(beats)
        # The intervals of fibrillation can look like a sensor's faults, and its pauses are real.
        rr = np.where(self._lost.advance(beats) & (found.rhythm != Rhythm.AF), np.nan, rr)
        rhythms = Rhythms(
            slots, ts, ts * 0, ts * 0, _known(found.rhythm), found.since, found.confirmed, rr, ts < 0, ts < 0
        )
        return Read(beats, rhythms, found.rate, *self.chronicle.advance(rhythms))


class WaveformLane(Lane):
    def __init__(self) -> None:
        super().__init__()
        self._waveform = WaveformAnalysis(self.states)
        fields = [(name, "i8") for name in ("ts", "shown", "shown_since", "by_beats", "by_beats_since")]
        self._said = self.states.table("said", [*fields, ("confirmed", "?")])

    def learn_from(self, other: Self, patient: str) -> None:
        """Before a piece that continues nothing. Only where the normal beat is known can its absence be an asystole."""
        if patient in other.states:
            self.states.adopt(self.states.slot(patient), other.states, other.states.slot(patient), "waveform")

    def read(self, pieces: Sequence[Piece]) -> Read:
        segments = [each.segment for each in pieces]
        slots = self.states.slots([each.patient for each in segments])
        beats, seconds = self._waveform.advance(slots, segments, np.array([each.continues for each in pieces], bool))
        found = self._intervals.advance(beats)
        rows = _in_order_of_knowing(beats, seconds)
        rhythms = _combine(self._said.rows, rows, beats, found._replace(rhythm=_known(found.rhythm)), seconds)
        rate = np.concatenate([np.full(len(beats.ts), np.nan), seconds.rate])[rows]
        return Read(beats, rhythms, rate, *self.chronicle.advance(rhythms))


def _known(rhythms: Ints) -> Ints:
    """Too few beats to go by are no fault of the signal."""
    return np.where(rhythms == _UNREADABLE, _OTHER, rhythms)


def _in_order_of_knowing(beats: Beats, seconds: Seconds) -> Ints:
    """Positions among the beats and then the seconds."""
    return np.argsort(np.concatenate([beats.known, seconds.ts]), kind="stable")


@compiled
def _are_new(patients: Records, slots: Ints, times: Ints) -> Flags:
    are_new = np.empty(len(slots), np.bool_)
    for row in range(len(slots)):
        patient = patients[slots[row]]
        are_new[row], patient.ts = times[row] > patient.ts, max(patient.ts, times[row])
    return are_new


@compiled
def _combine(patients: Records, rows: Ints, beats: Beats, found: Fibrillation, seconds: Seconds) -> Rhythms:
    """The waveform has the first word. Where it shows nothing but beats, their intervals say which rhythm it is."""
    slots, ts, zeros, rhythm, since = np.zeros((5, len(rows)), np.int64)
    (confirmed, ventricular), rr = np.zeros((2, len(rows)), np.bool_), np.zeros(len(rows))
    for row, place in enumerate(rows):
        second = place - len(beats.ts)
        slots[row] = beats.slots[place] if second < 0 else seconds.slots[second]
        patient = patients[slots[row]]
        ts[row] = beats.known[place] if second < 0 else seconds.ts[second]
        # A beat may be found before the first second is over, and must not bring back the rhythm of long ago.
        if abs(ts[row] - patient.ts) > BREAK:
            patient.shown, patient.shown_since = _UNREADABLE, ts[row]
        patient.ts = ts[row]
        if second < 0:
            rr[row], ventricular[row] = beats.rr[place], beats.ventricular[place]
            patient.by_beats, patient.by_beats_since = found.rhythm[place], found.since[place]
            patient.confirmed = found.confirmed[place]
        elif seconds.rhythm[second] == patient.shown == _UNREADABLE:
            # The analysis begins anew after each lost segment, but the noise does not.
            patient.shown_since = min(patient.shown_since, seconds.since[second])
        else:
            patient.shown, patient.shown_since = seconds.rhythm[second], seconds.since[second]
        rhythm[row], since[row] = patient.shown, patient.shown_since
        if patient.shown == _SINUS:
            rhythm[row], since[row] = patient.by_beats or _OTHER, max(patient.by_beats_since, patient.shown_since)
            confirmed[row] = patient.confirmed
    return Rhythms(slots, ts, zeros, zeros, rhythm, since, confirmed, rr, ventricular, slots >= 0)
