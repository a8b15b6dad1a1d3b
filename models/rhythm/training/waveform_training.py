"""Fits the waveform's networks to the public recordings, and cross-validates them by record."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from pulseward.core.columns import Ints, joined
from pulseward.core.rhythm import Beats, Seconds, Segment
from pulseward.core.states import States
from pulseward.models.network import Matrix, Network
from pulseward.models.rhythm import ectopy, lethal, qrs
from pulseward.models.rhythm.training.alterations import alterations, drifting
from pulseward.models.rhythm.training.annotated import FOLDS, Annotated, read_all
from pulseward.models.rhythm.training.waveform_lessons import Lesson, beats_lesson, peaks_lesson, seconds_lesson
from pulseward.models.rhythm.training.waveform_scores import figures, tally
from pulseward.models.rhythm.verdict import CLASSES, SINUS
from pulseward.models.rhythm.waveform import Questions, WaveformAnalysis
from pulseward.models.rhythm.waveform_model import Layers, WaveformModel

ROUNDS = ("peaks",), ("peaks", "beats"), ("beats", "seconds"), ("seconds",)
"""The networks that each round fits. Each one's inputs depend on what it, and those before it, decided earlier."""
SET_ASIDE = FOLDS - 1
"""The fold whose results had no say in the choice of inputs, labels and thresholds."""

_TEACHERS = {"peaks": peaks_lesson, "beats": beats_lesson, "seconds": seconds_lesson}
_WIDTHS = {"peaks": (64, 32, 1), "beats": (48, 16, 1), "seconds": (64, 32, len(CLASSES))}
_STEPS = {"peaks": 8000, "beats": 3000, "seconds": 2500}
_DECAY = {"peaks": 0.1, "beats": 0.5, "seconds": 0.5}
_ROWS = 600_000


def train(folder: Path, advance: Callable[[int], None]) -> dict[str, Any]:
    """What `models/shipped/waveform.json` holds, from the unpacked sets. `advance` is told of each of `ROUNDS`."""
    annotated, models = list(read_all(folder)), [_blank()] * FOLDS
    recordings = [*annotated, *alterations(annotated, np.random.default_rng(0))]
    lessons: dict[str, list[Lesson]] = {}
    for names in ROUNDS:
        if names == ROUNDS[-1]:
            # Only the rhythm's network learns from drift, since it teaches the others nothing about beats.
            recordings += drifting(annotated, np.random.default_rng(1))
        taught = teach(recordings, models, names)
        models = [
            model._replace(**{name: fit(name, taught[name][:fold] + taught[name][fold + 1 :]) for name in names})
            for fold, model in enumerate(models)
        ]
        lessons |= taught
        advance(1)
    tallies: list[list[Counter[str]]] = [[] for _ in range(FOLDS)]
    for recording in annotated:
        tallies[recording.fold].append(tally(recording, *study(recording, models[recording.fold])[:2]))
    card = {
        "cross_validated": figures(each for fold in tallies for each in fold),
        "set_aside": figures(tallies[SET_ASIDE]),
        "records": dict(Counter(recording.source for recording in annotated)),
        "data": "PhysioNet: MIT-BIH Arrhythmia and Malignant Ventricular Ectopy Databases, and the training sets of "
        "the CinC Challenges 2015 and 2017; ODC-By 1.0. See docs/waveform-model.md.",
    }
    return {"card": card, **WaveformModel(**{name: fit(name, lessons[name]) for name in lessons}).parameters()}


def study(recording: Annotated, model: WaveformModel | None) -> tuple[Beats, Seconds, Questions]:
    states = States()
    return WaveformAnalysis(states, model).study(states.slot(""), Segment("", 0, recording.hz, recording.leads[0]))


def teach(recordings: list[Annotated], models: list[WaveformModel], names: Sequence[str]) -> dict[str, list[Lesson]]:
    """A lesson for each network from each fold, as read by the model that has not seen that fold."""
    lessons: dict[str, list[Lesson]] = {name: [] for name in names}
    for fold, model in enumerate(models):
        studied = [(recording, study(recording, model)[2]) for recording in recordings if recording.fold == fold]
        for name in names:
            lessons[name].append(joined([_TEACHERS[name](recording, asked) for recording, asked in studied]))
    return lessons


def fit(name: str, lessons: list[Lesson]) -> Layers:
    questions, answers, weights = joined(lessons)
    drawn = np.random.default_rng(0).choice(len(weights), _ROWS, p=weights / weights.sum())
    hunches, inputs, answers = questions[drawn, 1:2], questions[drawn, 2:], answers[drawn, None]

    def yes_or_no(outputs: Matrix, rows: Ints) -> Matrix:
        return np.asarray(expit(outputs + hunches[rows]) - answers[rows])

    def one_of_the_allowed(outputs: Matrix, rows: Ints) -> Matrix:
        allowed = answers[rows] >> np.arange(outputs.shape[1]) & 1
        return np.asarray(softmax(outputs, axis=1) - softmax(np.where(allowed, outputs, -np.inf), axis=1))

    gradient = one_of_the_allowed if name == "seconds" else yes_or_no
    return Network.fit(inputs, _WIDTHS[name], gradient, _STEPS[name], _DECAY[name]).layers


def _blank() -> WaveformModel:
    """Leaves the beats to the rules of thumb, and takes every second for readable."""
    shapes = [[(part.INPUTS + 1, 1), (2, 1), (2, outputs)] for part, outputs in ((qrs, 1), (ectopy, 1), (lethal, 5))]
    model = WaveformModel(*(tuple(np.zeros(shape, np.float32) for shape in layers) for layers in shapes))
    model.seconds[-1][-1, CLASSES.index(SINUS)] = 9
    return model
