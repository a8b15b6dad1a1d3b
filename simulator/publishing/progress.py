"""How a long run tells its caller how far it is."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeAlias

Advance: TypeAlias = Callable[[int], None]
Progress: TypeAlias = Callable[[int | None], AbstractContextManager[Advance]]
"""Is opened with the total only once the run is sure to start, so that a refusal stands alone on the screen."""


def unshown(total: int | None) -> AbstractContextManager[Advance]:
    return nullcontext(lambda count: None)
