"""Columns as bytes, for the log."""

from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from pulseward.core.columns import Floats
from pulseward.core.compiling import compiled


class Sparse(msgspec.Struct, array_like=True):
    """A table of numbers without its NaNs, which are most of it."""

    shape: tuple[int, int]
    present: bytes
    numbers: bytes

    @classmethod
    def of(cls, table: Floats) -> Self:
        present, numbers = np.zeros(-(-table.size // 8), np.uint8), np.empty(table.size + 1)
        count = _pack(table.ravel(), present, numbers)
        return cls((len(table), table.shape[1]), present.tobytes(), numbers[:count].astype("<f8", copy=False).tobytes())

    def dense(self) -> Floats:
        table = np.empty(self.shape)
        numbers = np.append(np.frombuffer(self.numbers, "<f8"), np.nan)
        _unpack(np.frombuffer(self.present, np.uint8), numbers, table.ravel())
        return table


@compiled
def _pack(cells: Floats, present: NDArray[np.uint8], numbers: Floats) -> int:
    """Without a branch, since gaps fall at random."""
    count = 0
    for index in range(len(cells)):
        is_there = cells[index] == cells[index]
        numbers[count], count = cells[index], count + is_there
        present[index >> 3] |= is_there << (index & 7)
    return count


@compiled
def _unpack(present: NDArray[np.uint8], numbers: Floats, cells: Floats) -> None:
    count = 0
    for index in range(len(cells)):
        is_there = present[index >> 3] >> (index & 7) & 1
        cells[index] = numbers[count] if is_there else np.nan
        count = min(count + is_there, len(numbers) - 1)
