"""Some of one patient's readings, in the form in which a retraction carries, keeps and compares them."""

from dataclasses import dataclass
from typing import Self

import lz4.frame
import msgspec
import numpy as np

from pulseward.core.clock import DAY
from pulseward.core.columns import Flags, Floats, Ints
from pulseward.core.packing import Sparse
from pulseward.core.vitals import NAMES

REMEMBERED = 2 * DAY
"""Three times the forecast's longest memory."""
MOST_REMEMBERED = 200_000
LAST_VALUES = 512
"""Of each vital, however old: the imputer's memory counts values, and the weight rule needs a week of them."""
_SAME_WITHIN = 1e-3
"""The engine remembers readings in single precision."""


@dataclass(frozen=True)
class Excerpt:
    """In order of time, with each time once.

    >>> first = Excerpt(np.array([1, 2]), np.array([[70, np.nan], [71, 97]]))
    >>> first.joined(Excerpt(np.array([1]), np.array([[150, 96]]))).values.tolist()
    [[70.0, 96.0], [71.0, 97.0]]
    """

    ts: Ints
    values: Floats
    """NaN where nothing was sent, and infinity for a gap."""

    @classmethod
    def none(cls, width: int = len(NAMES)) -> Self:
        return cls(np.empty(0, np.int64), np.empty((0, width)))

    @classmethod
    def of(cls, ts: Ints, values: Floats) -> Self:
        """From rows in any order. As in the series, the first value for a time stands."""
        times, places = np.unique(ts, return_inverse=True)
        merged = np.full((len(times), values.shape[1]), np.nan)
        for column, sent in enumerate(values.T):
            for rows in (np.flatnonzero(np.isinf(sent)), np.flatnonzero(np.isfinite(sent))):
                filled, first = np.unique(places[rows], return_index=True)
                merged[filled, column] = sent[rows[first]]
        return cls(times, merged).where(np.True_)

    @classmethod
    def unpack(cls, packed: bytes, width: int = len(NAMES)) -> Self:
        if not packed:
            return cls.none(width)
        steps, sparse = msgspec.msgpack.decode(lz4.frame.decompress(packed), type=tuple[bytes, Sparse])
        values = np.pad(sparse.dense(), ((0, 0), (0, width - sparse.shape[1])), constant_values=np.nan)
        return cls(np.frombuffer(steps, "<i8").cumsum(), values)

    def pack(self) -> bytes:
        steps = np.diff(self.ts, prepend=0).astype("<i8").tobytes()
        return bytes(lz4.frame.compress(msgspec.msgpack.encode((steps, Sparse.of(self.values)))))

    def __len__(self) -> int:
        return len(self.ts)

    def joined(self, *others: Self) -> Self:
        parts = (self, *others)
        return self.of(np.concatenate([each.ts for each in parts]), np.vstack([each.values for each in parts]))

    def where(self, kept: Flags | np.bool_) -> Self:
        values = np.where(kept, self.values, np.nan)
        rows = ~np.isnan(values).all(axis=1)
        return type(self)(self.ts[rows], values[rows])

    def measured(self) -> Self:
        return self.where(np.isfinite(self.values))

    def within(self, since: int, until: int) -> Self:
        return self.where(((since <= self.ts) & (self.ts <= until))[:, None])

    def outside(self, since: int, until: int) -> Self:
        return self.where(((self.ts < since) | (until < self.ts))[:, None])

    def at(self, ts: Ints) -> Self:
        return self.where(np.isin(self.ts, ts)[:, None])

    def without(self, other: Self) -> Self:
        return self.where(~other.has(self.ts, self.values))

    def has(self, ts: Ints, values: Floats) -> Flags:
        """For each of these values, whether it is here with the same time."""
        return np.asarray(np.isclose(self.values_at(ts), values, 0, _SAME_WITHIN))

    def fills(self, ts: Ints) -> Flags:
        """For each of these times, which vitals have a value or a gap here."""
        return ~np.isnan(self.values_at(ts))

    def values_at(self, ts: Ints) -> Floats:
        values, found = np.full((len(ts), self.values.shape[1]), np.nan), np.isin(ts, self.ts)
        values[found] = self.values[np.searchsorted(self.ts, ts[found])]
        return values


def remembered(past: Excerpt) -> Excerpt:
    """Without what is too old to matter, since the engine stands still while it goes over the rest."""
    start = max(past.ts.max(initial=0) - REMEMBERED, past.ts[:-MOST_REMEMBERED].max(initial=0))
    from_last = np.isfinite(past.values)[::-1].cumsum(axis=0, dtype=np.int32)[::-1]
    return past.where((past.ts >= start)[:, None] | (np.isfinite(past.values) & (from_last <= LAST_VALUES)))
