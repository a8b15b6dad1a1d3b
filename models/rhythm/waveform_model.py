"""The three networks that read a waveform."""

from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from pulseward.core.compiling import compiled
from pulseward.models.network import Matrix, Network
from pulseward.models.rhythm.measures import Signal

Layers = tuple[Matrix, ...]
WIDEST = 64
"""No layer has more units."""


class WaveformModel(NamedTuple):
    peaks: Layers
    """Whether a peak is a beat."""
    beats: Layers
    """Whether a beat is ventricular."""
    seconds: Layers
    """What a second shows."""

    def parameters(self) -> dict[str, Any]:
        return {name: Network(layers).parameters() for name, layers in zip(self._fields, self, strict=True)}

    @classmethod
    def from_parameters(cls, saved: dict[str, Any]) -> Self:
        return cls(*(Network.from_parameters(saved[name]).layers for name in cls._fields))


@cache
def shipped_model() -> WaveformModel:
    saved = files("pulseward.models").joinpath("shipped/waveform.json").read_bytes()
    return WaveformModel.from_parameters(msgspec.json.decode(saved))


@compiled
def answer(layers: Layers, inputs: Signal, units: Matrix) -> Signal:
    """As `Network` does, but for one row, since what is decided of one beat goes into the inputs for the next."""
    values = inputs
    for depth in range(len(layers)):
        layer = layers[depth]
        sums, bias = units[depth, : layer.shape[1]], layer[-1]
        for unit in range(len(sums)):
            sums[unit] = bias[unit]
        # Four inputs at a time, or the loop would mostly wait for its own sums to be stored and fetched again.
        fours = len(values) // 4 * 4
        for at in range(0, fours, 4):
            a, b, c, d = values[at], values[at + 1], values[at + 2], values[at + 3]
            by_a, by_b, by_c, by_d = layer[at], layer[at + 1], layer[at + 2], layer[at + 3]
            for unit in range(len(sums)):
                sums[unit] += (a * by_a[unit] + b * by_b[unit]) + (c * by_c[unit] + d * by_d[unit])
        for at in range(fours, len(values)):
            for unit in range(len(sums)):
                sums[unit] += values[at] * layer[at, unit]
        for unit in range(len(sums) if depth < len(layers) - 1 else 0):
            sums[unit] = max(sums[unit], np.float32(0))
        values = sums
    return values
