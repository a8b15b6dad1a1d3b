"""The right answers to the questions that the analysis of a recording asked of each network."""

from typing import NamedTuple

import numpy as np

from pulseward.core.columns import Flags, Floats, Ints
from pulseward.models.network import Matrix
from pulseward.models.rhythm.lethal import RUN, RUN_STRENGTH, SILENCE
from pulseward.models.rhythm.trace import AHEAD, HZ
from pulseward.models.rhythm.training.annotated import LETHAL, Annotated
from pulseward.models.rhythm.training.waveform_scores import TOLERANCE, VENTRICULAR_SYMBOLS
from pulseward.models.rhythm.waveform import Questions

# Sets of the classes that a second may be, as bits in the order of `verdict.CLASSES`.
_NOISE, _SINUS, _VT, _VF, _ASYSTOLE = 1, 2, 4, 8, 16


class Lesson(NamedTuple):
    questions: Matrix
    answers: Ints
    weights: Floats


def peaks_lesson(recording: Annotated, asked: Questions) -> Lesson:
    times, hunch = asked.peaks[:, 0] / HZ, asked.peaks[:, 2]
    if recording.source != "mitdb":
        return _lesson(asked.peaks, np.zeros(len(times), int), np.zeros(len(times)))
    beat, distance = _nearest(recording.beats, times)
    near = distance < TOLERANCE - 0.02
    # Of two peaks near one beat the steeper is the beat, and nothing is said of the other.
    steepest = np.full(len(recording.beats), -np.inf)
    np.maximum.at(steepest, beat[near], hunch[near])
    is_beat = near & (hunch == steepest[beat])
    known = (is_beat | (distance > TOLERANCE)) & ~_within(_without_beats(recording), times, 0.3)
    known &= np.isfinite(asked.peaks[:, 1])
    return _lesson(asked.peaks, is_beat, known * (1.0 if recording.altered else 1.5))


def beats_lesson(recording: Annotated, asked: Questions) -> Lesson:
    times = asked.beats[:, 0] / HZ
    if recording.source == "mitdb":
        beat, distance = _nearest(recording.beats, times)
        symbols = np.where(distance < TOLERANCE, recording.symbols[beat], "N")
        ventricular = np.isin(symbols, VENTRICULAR_SYMBOLS)
        known = ~np.isin(symbols, list("FQ")) & ~_within(_without_beats(recording), times, 0.3)
        # A heart with many ventricular beats repeats itself, and must not outweigh those with a few.
        share = min(3.0, (0.5 * recording.duration / max(ventricular.sum(), 1)) ** 0.5)
        return _lesson(asked.beats, ventricular, np.where(known, np.where(ventricular, share, 1.0), 0))
    if recording.source == "vfdb":
        ventricular = _within(recording.spans({"VT"}), times, -0.3)
        return _lesson(asked.beats, ventricular, np.where(ventricular, min(1.0, 40 / max(ventricular.sum(), 1)), 0))
    # These have hardly any ventricular beats, and a great variety of normal ones.
    normal = recording.label in ("sinus", "af") or (recording.label == "Tachycardia" and recording.true)
    return _lesson(asked.beats, np.zeros(len(times), int), np.full(len(times), 0.5 * normal))


def seconds_lesson(recording: Annotated, asked: Questions) -> Lesson:
    ends, inputs = asked.seconds[:, 0] / HZ, asked.seconds[:, 2:]
    silent = inputs[:, SILENCE] >= 3
    if recording.source == "icu_alarms":
        return _lesson(asked.seconds, *_around_alarm(recording, ends, inputs[:, RUN_STRENGTH], silent))
    if recording.source == "spots":
        unreadable = recording.label == "unreadable"
        answer = _NOISE if unreadable else _NOISE | _SINUS if recording.label == "other" else _SINUS
        return _lesson(asked.seconds, np.full(len(ends), answer), np.full(len(ends), 0.7))
    if recording.source == "mitdb":
        allowed = _from_beats(recording, ends - AHEAD / HZ, asked.beats[:, 0] / HZ)
        weights = np.where(allowed == _SINUS, 0.3, 0.7)
    else:
        allowed, weights = np.full(len(ends), _SINUS | _NOISE), np.full(len(ends), 0.3)
        weights[_within(recording.spans(LETHAL | {"NOISE"}), ends - 1.5, 2)] = 0
    weights[_within(_without_beats(recording), ends - 1.5, 2)] = 0
    for rhythms, answer in ({"VT"}, _VT), ({"VF", "VFIB", "VFL"}, _VF), ({"ASYS"}, _ASYSTOLE):
        for since, until in _without_beats(recording, rhythms):
            inside = (ends > since + 2.5) & (ends <= until) & (silent | (answer != _ASYSTOLE))
            # The start of an episode is what must be seen, and the rest of a long one repeats it.
            allowed[inside], weights[inside] = answer, np.where(ends[inside] < since + 15, 1.5, 0.5)
    return _lesson(asked.seconds, allowed, weights)


def _from_beats(recording: Annotated, now: Floats, found: Floats) -> Ints:
    """Noise is whatever makes the detector err twice in four seconds."""
    beats, allowed = recording.beats, np.full(len(now), _SINUS)
    allowed[now - beats[np.maximum(np.searchsorted(beats, now) - 1, 0)] > 3] = _ASYSTOLE
    ventricular = np.lib.stride_tricks.sliding_window_view(np.isin(recording.symbols, VENTRICULAR_SYMBOLS), RUN)
    length, run_ends = beats[RUN - 1 :] - beats[: 1 - RUN], beats[RUN - 1 :]
    nearly = run_ends[(ventricular.sum(axis=1) >= RUN - 1) & (length < 0.65 * (RUN - 1))]
    allowed[_count(nearly, now - 3, now + 0.5) > 0] = _SINUS | _VT
    errors = np.sort(np.r_[beats[_nearest(found, beats)[1] > TOLERANCE], found[_nearest(beats, found)[1] > TOLERANCE]])
    allowed[_count(errors, now - 4, now) == 1] |= _NOISE
    allowed[_count(errors, now - 4, now) > 1] = _NOISE
    allowed[_count(run_ends[ventricular.all(axis=1) & (length < 0.6 * (RUN - 1))], now - 1.5, now) > 0] = _VT
    return allowed


def _around_alarm(recording: Annotated, ends: Floats, run: Matrix, silent: Flags) -> tuple[Ints, Floats]:
    """The alarm sounded at 100 s, within 10 s of the start of whatever it was for."""
    near = (ends > 88) & (ends <= 104)
    allowed, weights = np.full(len(ends), _SINUS | _NOISE), np.zeros(len(ends))
    if not recording.true:
        weights = np.where(near, 3.0, 0.4)
    elif recording.label == "Asystole":
        allowed[:], weights = _ASYSTOLE, np.where(near & silent, 6.0, 0)
    elif recording.label in ("Bradycardia", "Tachycardia"):
        allowed, weights = np.where(silent, _ASYSTOLE, _SINUS), np.where(near, 1.5, 0.2)
    else:
        likeliest = np.argsort(np.where(near, run - 0.01 * np.abs(ends - 100), -1))[-2:]
        allowed[:], weights[likeliest] = _VT | _VF, 20.0
    return allowed, weights


def _without_beats(recording: Annotated, rhythms: set[str] = LETHAL) -> list[tuple[float, float]]:
    """The episodes in which no beats are marked."""
    spans = recording.spans(rhythms)
    return [(since, until) for since, until in spans if not _within([(since, until)], recording.beats, -0.3).any()]


def _lesson(questions: Matrix, answers: Ints | Flags, weights: Floats) -> Lesson:
    taught = weights > 0
    return Lesson(questions[taught], answers[taught].astype(np.int64), weights[taught])


def _nearest(among: Floats, times: Floats) -> tuple[Ints, Floats]:
    if not len(among):
        return np.zeros(len(times), np.int64), np.full(len(times), np.inf)
    nearest = np.searchsorted((among[1:] + among[:-1]) / 2, times)
    return nearest, np.abs(among[nearest] - times)


def _within(spans: list[tuple[float, float]], times: Floats, margin: float) -> Flags:
    inside = np.zeros(len(times), bool)
    for since, until in spans:
        inside |= (times > since - margin) & (times < until + margin)
    return inside


def _count(events: Floats, since: Floats, until: Floats) -> Ints:
    return np.searchsorted(events, until) - np.searchsorted(events, since)
