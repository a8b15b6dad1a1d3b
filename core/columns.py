"""The array types in which batches move."""

from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Records: TypeAlias = NDArray[Any]
"""A structured array; inside a compiled loop, one element of it is a `Record` whose fields are attributes."""
Record: TypeAlias = Any

Columns = TypeVar("Columns", bound=tuple[Any, ...])
"""A named tuple of arrays that have a row for each reading."""


def rows_of(columns: Columns, rows: slice | Ints) -> Columns:
    return type(columns)(*(column[rows] for column in columns))


def joined(parts: Sequence[Columns]) -> Columns:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))
