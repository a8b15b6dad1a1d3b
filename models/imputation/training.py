"""Fits the imputer's networks: values are hidden from the engine's own memory, and the networks learn to find them."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd

from pulseward.core.columns import Floats, Ints
from pulseward.core.readings import Readings
from pulseward.core.states import States
from pulseward.core.vitals import CONTINUOUS
from pulseward.models.imputation.imputer import MISSES, OUTPUTS, tamed
from pulseward.models.imputation.memory import HINTS, VITALS, Memory
from pulseward.models.imputation.signals import random_signals
from pulseward.models.latest import Latest
from pulseward.models.network import Matrix, Network

_HIDDEN = 0.2
_STEEPEST = 300
"""No one example, such as an artefact, may pull harder."""
_CHUNK = 50_000


class Examples(NamedTuple):
    inputs: Matrix
    change: Floats
    """From the last value to the hidden one, in the patient's scale."""
    weight: Floats
    """Makes the squared error count as it does in the vital's own unit, relative to carrying forward."""


def train_imputer(
    recording: Readings, advance: Callable[[int], None], signals: int = 5000, steps: int = 16_000
) -> bytes:
    """The parameters, in the form of `models/shipped/imputer.json`. `advance` is told of each vital."""
    random = np.random.default_rng(0)
    sets = [_examples(recording, random, longest, per_patient=False) for longest in (1, 1, 4)]
    sets.append(_examples(random_signals(signals, random), random, 100, per_patient=True))
    networks = {}
    for vital, parts in zip(CONTINUOUS, zip(*sets, strict=True), strict=True):
        networks[vital.name] = _fit(Examples(*map(np.concatenate, zip(*parts, strict=True))), steps).parameters()
        advance(1)
    return msgspec.json.encode(networks) + b"\n"


def _examples(readings: Readings, random: np.random.Generator, longest: int, *, per_patient: bool) -> list[Examples]:
    """Each patient has values hidden in runs of one length, up to `longest` rows."""
    order = np.lexsort([readings.ts, readings.who])
    who, ts, truth = readings.who[order], readings.ts[order], readings.values[order]
    lengths = np.exp(random.uniform(0, np.log(longest + 0.5), len(readings.patients))).astype(int)[who]
    runs = (np.arange(len(who)) % lengths == 0).cumsum()
    hidden = (random.random((runs[-1] + 1, truth.shape[1])) < _HIDDEN)[runs]
    states = States()
    latest, memory, slots = Latest(states), Memory(states), states.slots(readings.patients)[who]
    found: list[list[tuple[Matrix, Floats, Floats, Ints]]] = [[] for _ in range(VITALS)]
    for start in range(0, len(who), _CHUNK):
        part = slice(start, start + _CHUNK)
        placed = latest.place(slots[part], ts[part], np.where(hidden[part], np.nan, truth[part]))
        asked = memory.advance(slots[part], ts[part], placed.fresh, placed.spacing, placed.current)
        for vital, count in enumerate(asked.counts):
            rows, scale = start + asked.rows[vital, :count], asked.scale[vital, :count]
            change = (truth[rows, vital] - asked.last[vital, :count]) / scale
            kept = ~asked.is_test[vital, :count] & ~np.isnan(change)
            found[vital].append((asked.inputs[vital, :count][kept], change[kept], scale[kept], who[rows][kept]))
    examples = []
    for chunks in found:
        inputs, change, scale, patient = map(np.concatenate, zip(*chunks, strict=True))
        carried = pd.Series((change * scale) ** 2).groupby(patient * per_patient).transform("mean").to_numpy()
        examples.append(Examples(inputs, change, scale**2 / np.maximum(carried, 0.05 * scale**2)))
    return examples


def _fit(examples: Examples, steps: int) -> Network:
    def gradient(outputs: Matrix, rows: Ints) -> Matrix:
        hints = examples.inputs[rows, :HINTS]
        damping = 1 / (1 + np.abs(outputs[:, :HINTS]))
        error = (outputs[:, :HINTS] * damping * hints).sum(axis=1) - examples.change[rows]
        squared = (error * examples.weight[rows])[:, None] * hints * damping**2
        squared /= np.maximum(1, np.linalg.norm(squared, axis=1, keepdims=True) / _STEEPEST)
        # The interval's two ends are quantiles of the error, so each is pushed out when it is passed.
        passed = np.column_stack([error, -error]) > np.exp(outputs[:, HINTS:].clip(-8, 8))
        return np.hstack([squared, 2 * (MISSES / 2 - passed)])

    return Network.fit(tamed(examples.inputs), (32, 16, OUTPUTS), gradient, steps, decay=0.02)
