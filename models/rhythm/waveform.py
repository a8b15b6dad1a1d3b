"""Reads one ECG lead as it arrives: its beats, which of them are ventricular, and the rhythm of each second."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pulseward.core.columns import Flags, Floats, Ints, Record, Records
from pulseward.core.compiling import compiled
from pulseward.core.rhythm import Beats, Seconds, Segment
from pulseward.core.states import States
from pulseward.models.network import Matrix
from pulseward.models.rhythm import ectopy, lethal, qrs, recent_beats
from pulseward.models.rhythm.families import FAMILIES, SPAN, cut
from pulseward.models.rhythm.measures import Signal, chance
from pulseward.models.rhythm.recent_beats import CERTAINTY, INTERVAL, RECENT, VENTRICULAR
from pulseward.models.rhythm.trace import (
    AHEAD,
    HZ,
    LAG,
    PAST,
    TRACE,
    bridge,
    end_silence,
    fill,
    first_tick,
    has_seam,
    restart,
    time_of,
    turn,
)
from pulseward.models.rhythm.verdict import ASYSTOLE, SINUS, UNREADABLE, VERDICT, VF, VT, awaited, settle, start_afresh
from pulseward.models.rhythm.waveform_model import WIDEST, WaveformModel, answer, shipped_model

_BEAT = np.dtype(list(zip(Beats._fields, ("i8", "i8", "f8", "?", "i8"), strict=True)), align=True)
_SECOND = np.dtype(list(zip(Seconds._fields, ("i8", "i8", "i8", "i8", "f8"), strict=True)), align=True)
_MOST_PEAKS = 9
"""In a second."""
_QRS = 0.15 * HZ
"""Ticks either side of a beat's middle."""


class _Heart(NamedTuple):
    """All that is kept: each field is a table of all patients, or one patient's record in it."""

    trace: Record
    families: Record
    recent: Record
    verdict: Record


class Questions(NamedTuple):
    """What each network was asked. A row has the time in ticks, a rule of thumb's odds, and then the inputs."""

    peaks: Matrix
    beats: Matrix
    seconds: Matrix


class _Desk(NamedTuple):
    """Where one call works and leaves its results."""

    beats: Records
    seconds: Records
    questions: Questions
    counts: Ints
    """Of the questions of each kind, and of the beats."""
    scratch: Matrix
    units: Matrix


class WaveformAnalysis:
    """Causal, and the same to the bit however the samples are cut into segments and calls.

    >>> states = States()
    >>> lead_off = Segment("a", 0, 250.0, np.zeros(750, np.float32))
    >>> beats, seconds = WaveformAnalysis(states).advance(states.slots(["a"]), [lead_off], np.array([False]))
    >>> len(beats.ts), seconds.ts.tolist(), seconds.rhythm.tolist()
    (0, [1000, 2000, 3000], [0, 0, 0])
    """

    def __init__(self, states: States, model: WaveformModel | None = None) -> None:
        layouts = _Heart(TRACE, FAMILIES, RECENT, VERDICT)._asdict()
        self._tables = [states.table(f"waveform_{name}", layout) for name, layout in layouts.items()]
        self._model = model or shipped_model()

    def advance(self, slots: Ints, segments: Sequence[Segment], continues: Flags) -> tuple[Beats, Seconds]:
        """Each slot's segments come in order. One that `continues` follows the last sample, whatever its `ts`."""
        return self._advance(slots, segments, continues, noting=False)[:2]

    def study(self, slot: int, recording: Segment) -> tuple[Beats, Seconds, Questions]:
        """For training, which must see the very inputs that the networks get in use."""
        return self._advance(np.array([slot]), [recording], np.array([False]), noting=True)

    def _advance(
        self, slots: Ints, segments: Sequence[Segment], continues: Flags, noting: bool
    ) -> tuple[Beats, Seconds, Questions]:
        sizes = np.array([len(segment.samples) for segment in segments], np.int64)
        ts = np.array([segment.ts for segment in segments], np.int64)
        hz = np.array([segment.hz for segment in segments], np.float64)
        samples = np.concatenate([np.empty(0), *(segment.samples for segment in segments)], dtype=np.float32)
        # Every rate is above HZ, so that this is room enough whatever the segments say of theirs.
        most = int((sizes // HZ + 1).sum())
        rows = _MOST_PEAKS * most if noting else 1
        questions = Questions(*(np.empty((rows, 2 + part.INPUTS), np.float32) for part in (qrs, ectopy, lethal)))
        desk = _Desk(
            np.empty(_MOST_PEAKS * most, _BEAT),
            np.empty(most, _SECOND),
            questions,
            np.zeros(4, np.int64),
            np.empty((2, 2 * HZ), np.float32),
            np.empty((3, WIDEST), np.float32),
        )
        slots, continues = np.ascontiguousarray(slots, np.int64), np.ascontiguousarray(continues, np.bool_)
        hearts = _Heart(*(table.rows for table in self._tables))
        _read(hearts, slots, ts, hz, continues, sizes.cumsum(), samples, self._model, desk)
        return (
            Beats(*(desk.beats[name][: desk.counts[3]].copy() for name in Beats._fields)),
            Seconds(*(desk.seconds[name][: desk.counts[2]].copy() for name in Seconds._fields)),
            Questions(*(asked[:count] for asked, count in zip(questions, desk.counts, strict=False))),
        )


@compiled
def _read(
    hearts: _Heart,
    slots: Ints,
    ts: Ints,
    hz: Floats,
    continues: Flags,
    ends: Ints,
    samples: Signal,
    model: WaveformModel,
    desk: _Desk,
) -> None:
    for row in range(len(slots)):
        slot = slots[row]
        heart = _Heart(hearts.trace[slot], hearts.families[slot], hearts.recent[slot], hearts.verdict[slot])
        trace, verdict = heart.trace, heart.verdict
        rate = max(float(HZ), hz[row])
        if not (trace.hz if continues[row] else bridge(trace, ts[row], rate)):
            restart(trace, ts[row], rate)
            start_afresh(verdict, ts[row])
            heart.recent.count, heart.recent.pause = 0, 0.0
        position = ends[row - 1] if row else 0
        while position < ends[row]:
            position, peaked = fill(trace, samples, position, ends[row])
            if peaked:
                _weigh_peak(heart, slot, PAST + trace.filled - 1 - AHEAD, model, desk)
            if trace.filled == HZ:
                _judge_second(heart, slot, model, desk)
                turn(trace)


@compiled
def _next_question(asked: Matrix, counts: Ints, kind: int, tick: float) -> Signal:
    """Outside training there is one row, which is used over and over."""
    question: Signal = asked[min(counts[kind], len(asked) - 1)]
    question[0] = tick
    counts[kind] += 1
    return question


@compiled
def _weigh_peak(heart: _Heart, slot: int, at: int, model: WaveformModel, desk: _Desk) -> None:
    trace, recent, verdict, shape = heart.trace, heart.recent, heart.verdict, desk.scratch[0, :SPAN]
    middle, steepness = qrs.middle_of(trace.steepness, at), np.float64(trace.steepness[at])
    tick = first_tick(trace) + middle - LAG
    # Once a lead has come off, any peak is the filters' own ringing.
    if tick < 0 or max(trace.still, trace.missing) > trace.hz or steepness < 1e-12:
        return
    if recent.count and tick - recent.ticks[0] < qrs.REFRACTORY:
        return
    cut(trace.wave, middle, shape)
    question = _next_question(desk.questions.peaks, desk.counts, 0, tick)
    question[1] = qrs.describe_peak(heart, at, shape, question[2:])
    certainty = chance(question[1] + answer(model.peaks, question[2:], desk.units)[0])
    # The ripples of an asystole must not pass for beats, however long one has been awaited.
    faint = recent.count > 3 and steepness < 0.2 * recent.usual_steepness
    if not certainty > (0.97 if faint else 0.5):
        if tick - recent.ticks[0] > HZ / 2:
            recent.stir = max(recent.stir, steepness)
        return

    recent_beats.add(recent, tick, recent.count > 0 and not has_seam(trace, recent.ticks[0], tick))
    end_silence(trace, int(tick))
    newest, question = recent.traits[0], _next_question(desk.questions.beats, desk.counts, 1, tick)
    question[1] = ectopy.describe_beat(heart, at, middle, shape, desk.scratch[1, :SPAN], question[2:])
    newest[CERTAINTY] = certainty
    newest[VENTRICULAR] = chance(question[1] + answer(model.beats, question[2:], desk.units)[0])
    if has_seam(trace, tick - _QRS, tick + _QRS):
        # A beat that a seam has deformed may carry on a run, but not begin one.
        newest[VENTRICULAR] = min(newest[VENTRICULAR], recent.traits[1, VENTRICULAR])
    if not verdict.fibrillating:
        clear = recent.count > 1 and recent.ticks[1] > max(trace.broken, verdict.doubted)
        clear &= verdict.rhythm != UNREADABLE
        # A long interval is a pause only if nothing in it could have been a beat.
        clear &= newest[INTERVAL] < 2 or recent.stir < 0.35 * min(steepness, recent.usual_steepness)
        taken = np.ceil((first_tick(trace) + at + AHEAD + 1) * trace.hz / HZ)
        beat = desk.beats[desk.counts[3]]
        beat.slots, beat.ts = slot, time_of(trace, tick)
        beat.rr = round(1000 * tick / HZ) - round(1000 * recent.ticks[1] / HZ) if clear else np.nan
        beat.ventricular = newest[VENTRICULAR] > 0.5 and not verdict.swamped
        beat.known = trace.anchor + int(1000 * (taken - 1) / trace.hz)
        desk.counts[3] += 1
        recent.pause = max(recent.pause, newest[INTERVAL] * clear)
    ectopy.learn(heart, steepness, shape, verdict.rhythm != VT and verdict.rhythm != VF)


@compiled
def _judge_second(heart: _Heart, slot: int, model: WaveformModel, desk: _Desk) -> None:
    trace, verdict, second = heart.trace, heart.verdict, desk.seconds[desk.counts[2]]
    end = (trace.seconds + 1) * HZ
    question = _next_question(desk.questions.seconds, desk.counts, 2, float(end))
    question[1] = 0.0
    lethal.describe_second(heart, desk.scratch[0], desk.scratch[1], question[2:])
    settle(heart, question[2:], answer(model.seconds, question[2:], desk.units))
    ectopy.forget_if_dwarfed(heart)
    second.slots, second.ts = slot, trace.anchor + 1000 * (trace.seconds + 1)
    second.rhythm, second.since = verdict.rhythm, verdict.since
    countable = verdict.rhythm in (SINUS, VT, ASYSTOLE)
    second.rate = recent_beats.rate(heart.recent, awaited(heart), verdict.doubted - 2 * HZ) if countable else np.nan
