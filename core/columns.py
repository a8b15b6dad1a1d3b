"""The array types in which batches move, and the compiler for loops over them."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Records: TypeAlias = NDArray[Any]
"""A structured array; inside a compiled loop, one element of it is a `Record` whose fields are attributes."""
Record: TypeAlias = Any

Loop = TypeVar("Loop", bound=Callable[..., Any])
Columns = TypeVar("Columns", bound=tuple[Any, ...])
"""A named tuple of arrays that have a row for each reading."""


def rows_of(columns: Columns, rows: slice | Ints) -> Columns:
    return type(columns)(*(column[rows] for column in columns))


def joined(parts: Sequence[Columns]) -> Columns:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def compiled(loop: Loop) -> Loop:
    """Compile a loop over readings to machine code, once per installation.

    numba renews its cache only when the loop's own file changes. So a loop calls nothing from another file, and
    takes tables from other files as arguments.
    """
    from numba import njit

    return cast(Loop, njit(cache=True, nogil=True, error_model="numpy")(loop))


def inlined(step: Loop) -> Loop:
    """For a tiny step of a compiled loop, where handing over its arrays would cost more than the step."""
    from numba import njit

    return cast(Loop, njit(inline="always")(step))
