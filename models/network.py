"""A small neural network. Scoring a row takes a fraction of a microsecond, and its parameters are plain numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pulseward.core.columns import Ints
from pulseward.core.compiling import compiled

Matrix: TypeAlias = NDArray[np.float32]
Gradient: TypeAlias = Callable[[Matrix, Ints], Matrix]
"""From the outputs for some training rows, and which rows those are, the loss's gradient by each output."""

_ROWS_PER_STEP = 512


@dataclass(frozen=True, eq=False)
class Network:
    """Two hidden layers of rectifiers. The last row of each layer is its bias."""

    layers: tuple[Matrix, ...]

    def __call__(self, inputs: Matrix) -> Matrix:
        outputs = np.empty((len(inputs), self.layers[-1].shape[1]), np.float32)
        first, second, third = self.layers
        _forward(first, second, third, np.ascontiguousarray(inputs), outputs)
        return outputs

    def parameters(self) -> list[Any]:
        return [layer.astype(float).round(5).tolist() for layer in self.layers]

    @classmethod
    def from_parameters(cls, saved: list[Any]) -> Self:
        return cls(tuple(np.array(layer, np.float32) for layer in saved))

    @classmethod
    def fit(
        cls, inputs: Matrix, widths: tuple[int, int, int], gradient: Gradient, steps: int, decay: float, seed: int = 0
    ) -> Self:
        """By AdamW on a cosine schedule. scikit-learn's networks take no loss of one's own, and intervals need one."""
        random = np.random.default_rng(seed)
        centre, spread = inputs.mean(axis=0, dtype=float), inputs.std(axis=0, dtype=float)
        # An input that never varied in training must count for nothing when it does.
        centre, gain = centre.astype(np.float32), ((spread > 1e-6) / spread.clip(0.05)).astype(np.float32)
        layers = [
            random.normal(0, size**-0.5, (size + 1, following)).astype(np.float32)
            for size, following in pairwise((inputs.shape[1], *widths))
        ]
        layers[-1] *= 0.1
        means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
        for step in range(1, steps + 1):
            rows = random.integers(len(inputs), size=_ROWS_PER_STEP)
            slopes = _backpropagate(layers, (inputs[rows] - centre) * gain, gradient, rows)
            rate = 0.002 * min(1, step / 100) * (1 + float(np.cos(np.pi * step / steps)))
            for layer, slope, mean, square in zip(layers, slopes, means, squares, strict=True):
                mean += 0.1 * (slope - mean)
                square += max(0.005, 1 / step) * (slope * slope - square)
                layer -= rate * mean / (np.sqrt(square) + 1e-8)
                layer[:-1] *= 1 - rate * decay
        layers[0][:-1] *= gain[:, None]
        layers[0][-1] -= centre @ layers[0][:-1]
        return cls(tuple(layers))


def _backpropagate(layers: list[Matrix], inputs: Matrix, gradient: Gradient, rows: Ints) -> list[Matrix]:
    seen = [inputs]
    for layer in layers[:-1]:
        seen.append(np.maximum(seen[-1] @ layer[:-1] + layer[-1], 0))
    error = gradient(seen[-1] @ layers[-1][:-1] + layers[-1][-1], rows).astype(np.float32) / len(rows)
    slopes: list[Matrix] = []
    for layer, before in zip(reversed(layers), reversed(seen), strict=True):
        slopes.insert(0, np.vstack([before.T @ error, error.sum(axis=0)]))
        if before is not inputs:
            error = (error @ layer[:-1].T) * (before > 0)
    return slopes


@compiled
def _forward(first: Matrix, second: Matrix, third: Matrix, inputs: Matrix, outputs: Matrix) -> None:
    """Not a matrix product, whose rounding would depend on how many rows it is given.

    Rows are taken 64 at a time with the row as the inner index, so that each step is one vector instruction.
    """
    values = np.zeros((4, max(inputs.shape[1], first.shape[1], second.shape[1], third.shape[1]), 64), np.float32)
    for start in range(0, len(inputs), 64):
        count = min(64, len(inputs) - start)
        for row in range(count):
            for column in range(inputs.shape[1]):
                values[0, column, row] = inputs[start + row, column]
        for depth, layer in enumerate((first, second, third)):
            before, after = values[depth], values[depth + 1]
            floor = np.float32(0 if depth < 2 else -np.inf)
            for unit in range(layer.shape[1]):
                sums = after[unit]
                for row in range(count):
                    sums[row] = layer[-1, unit]
                for column in range(len(layer) - 1):
                    weight, source = layer[column, unit], before[column]
                    for row in range(count):
                        sums[row] += weight * source[row]
                for row in range(count):
                    sums[row] = max(sums[row], floor)
        for row in range(count):
            for column in range(outputs.shape[1]):
                outputs[start + row, column] = values[3, column, row]
