"""Estimates the continuous vitals that a reading lacks, each with a 90% interval that keeps itself honest."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import msgspec
import numpy as np

from pulseward.core.columns import Flags, Floats, Ints, Records
from pulseward.core.compiling import compiled
from pulseward.core.states import States
from pulseward.core.vitals import CONTINUOUS
from pulseward.models.imputation.memory import HINTS, IMPUTED, VITALS, Memory, Questions
from pulseward.models.network import Matrix, Network

MISSES = 0.1
OUTPUTS = HINTS + 2
"""A weight for each hint, yet to be bounded; and the logarithm of the interval's reach below and above."""
_ADAPTATION = 0.06


@cache
def shipped_networks() -> list[Network]:
    saved = msgspec.json.decode(files("pulseward.models").joinpath("shipped/imputer.json").read_bytes())
    return [Network.from_parameters(saved[vital.name]) for vital in CONTINUOUS]


def tamed(inputs: Matrix) -> Matrix:
    """The network sees inputs drawn in toward zero, so that no artefact takes it far from what it was trained on."""
    return np.divide(inputs, 1 + np.abs(inputs) / 8, dtype=np.float32)


class Imputer:
    def __init__(self, states: States, networks: Sequence[Network] | None = None) -> None:
        self._memory, self._networks = Memory(states), networks or shipped_networks()
        self._intervals = states.table("intervals", [(name, "f4") for name in ("widening", "low", "high")], IMPUTED)

    def impute(self, slots: Ints, ts: Ints, fresh: Floats, spacing: Matrix, wanted: Flags) -> Floats:
        """Columns as in `ESTIMATES`; NaN where the vital was measured, or was not in the last 24 hours."""
        estimates = np.full((len(ts), 3 * VITALS), np.nan)
        questions = self._memory.advance(slots, ts, fresh, spacing, wanted)
        for vital, count in enumerate(questions.counts.tolist()):
            if count:
                answers = self._networks[vital](tamed(questions.inputs[vital, :count]))
                bounds = float(CONTINUOUS[vital].lowest), float(CONTINUOUS[vital].highest)
                _answer(self._intervals.rows, vital, bounds, slots, fresh, questions, answers, estimates)
        return estimates


@compiled
def _answer(
    table: Records,
    vital: int,
    bounds: tuple[float, float],
    slots: Ints,
    fresh: Floats,
    questions: Questions,
    answers: Matrix,
    estimates: Floats,
) -> None:
    """A missed test widens the intervals, and a met one narrows them a ninth as much: adaptive conformal inference."""
    _, rows, inputs, lasts, scales, is_test, ends_test = questions
    hints = answers.shape[1] - 2
    for at in range(len(answers)):
        row, scale = rows[vital, at], scales[vital, at]
        interval = table[slots[row], vital]
        if ends_test[row, vital]:
            missed = not interval.low <= fresh[row, vital] <= interval.high
            interval.widening = min(max(interval.widening + _ADAPTATION * (missed - MISSES), -1), 1.5)
        change = 0.0
        for hint in range(hints):
            weight = answers[at, hint]
            change += weight / (1 + abs(weight)) * inputs[vital, at, hint]
        estimate = min(max(lasts[vital, at] + scale * change, bounds[0]), bounds[1])
        low = max(estimate - scale * np.exp(answers[at, hints] + interval.widening), bounds[0])
        high = min(estimate + scale * np.exp(answers[at, hints + 1] + interval.widening), bounds[1])
        if is_test[vital, at]:
            interval.low, interval.high = low, high
        else:
            estimates[row, 3 * vital] = np.rint(100 * estimate) / 100
            estimates[row, 3 * vital + 1] = np.floor(100 * low) / 100
            estimates[row, 3 * vital + 2] = np.ceil(100 * high) / 100
