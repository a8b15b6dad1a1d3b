"""What every rule is: evidence in, findings out, and a row of state for each patient."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np

from pulseward.alerts.alert import ONE_EPISODE, Condition, Finding, Turn
from pulseward.alerts.evidence import LATE
from pulseward.alerts.setups import Setups
from pulseward.core.compiling import inlined
from pulseward.core.states import States

Shown = TypeVar("Shown")


class Seen(NamedTuple):
    """A finding as a compiled loop makes it. `value`, `bound` and `context` are each rule's own, for its reason."""

    tick: int
    slot: int
    condition: int
    began: bool
    since: int
    ts: int
    last: int
    joins_from: int
    """When its vital was measured the last time but one before it began."""
    lag: int
    value: float = 0.0
    bound: float = 0.0
    context: int = 0
    before: float = np.nan
    """For a condition that has just gone further, its `value` until then."""


NOTHING = Seen(0, 0, 0, False, 0, 0, 0, 0, 0)
"""numba learns the type of an empty list from `[NOTHING][:0]`."""
Bare: TypeAlias = tuple[Any, ...]
"""A `Seen`, with or without its names."""


@inlined
def bare(seen: list[Seen]) -> list[Bare]:
    """For a loop that finds much, since numba looks up the class anew for each named tuple that it returns."""
    return [each[:] for each in seen]


class Rule(ABC, Generic[Shown]):
    """In a patient's row, `on` has a bit for each condition that holds, and `last` the time of its latest sign."""

    name: ClassVar[str]
    conditions: ClassVar[Sequence[Condition]]
    fields: ClassVar[Sequence[tuple[Any, ...]]] = ()

    def __init__(self, states: States, setups: Setups) -> None:
        self._states, self._setups = states, setups
        self._table = states.table(self.name, [("on", "i8"), ("last", "i8", (len(self.conditions),)), *self.fields])

    def detect(self, evidence: Shown, until: int) -> list[Finding]:
        """Take in the evidence, and run every timer up to the tick `until`."""
        return [self._finding(Seen._make(seen)) for seen in self._advance(evidence, until)]

    def resume(self, holding: Iterable[tuple[int, str]], slot: int | None = None) -> None:
        """Agree with the stored alerts on which conditions hold, given as (slot, name): for all, or for one patient."""
        on, bits = self._table.rows["on"], {each.name: 1 << index for index, each in enumerate(self.conditions)}
        on[on != 0 if slot is None else slot] = 0
        for theirs, name in holding:
            on[theirs] |= bits.get(name, 0)

    def holds(self, slot: int, index: int) -> bool:
        return bool(self._table.rows["on"][slot] >> index & 1)

    def last_sign(self, slot: int, index: int) -> int:
        return int(self._table.rows["last"][slot, index])

    def adopt(self, slot: int, index: int, other: Self, theirs: int) -> None:
        """Take one condition of one patient as another instance has it."""
        rows = self._table.rows
        rows["on"][slot] = rows["on"][slot] & ~(1 << index) | other.holds(theirs, index) << index
        rows["last"][slot, index] = other.last_sign(theirs, index)

    def restart(self, slot: int) -> None:
        """Whatever holds must be found again."""
        self._table.rows["on"][slot] = self._table.rows["last"][slot] = 0

    def learn_from(self, slot: int, other: Self, theirs: int) -> None:
        """Another instance has examined late readings of this patient. Few rules remember enough to care."""

    @abstractmethod
    def _advance(self, evidence: Shown, until: int) -> Sequence[Bare]: ...

    @abstractmethod
    def _reason(self, seen: Seen) -> str: ...

    def _step(self, index: int) -> float:
        """By how much the value of a condition must rise to be worse."""
        return np.inf

    def _finding(self, seen: Seen) -> Finding:
        tick, slot, index, began, since, ts, last, joins_from, lag = seen[:9]
        patient, condition = self._states.ids[slot], self.conditions[index]
        if not began:
            return Finding(tick, patient, condition, Turn.ENDED, since, ts, last=last)
        joins = min(joins_from, max(since, joins_from) - ONE_EPISODE), ts + ONE_EPISODE
        reason, step, is_late = self._reason(seen), self._step(index), lag > LATE
        grade, rose_from = seen.value / step, None if math.isnan(seen.before) else seen.before / step
        return Finding(
            tick, patient, condition, Turn.BEGAN, since, ts, reason, 0, is_late, grade, last, joins, rose_from
        )
