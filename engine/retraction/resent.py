"""Keeps out the retracted values that a device, or the broker, sends again."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from pulseward.core.readings import Readings
from pulseward.engine.records import Retraction, Taken
from pulseward.engine.retraction.excerpt import Excerpt


class Resent:
    """It holds the periods, and fetches a retraction's values only when a reading falls into its period."""

    def __init__(self, retractions: Iterable[Retraction], taken_by: Callable[[int], Taken]) -> None:
        self._retractions: dict[str, list[Retraction]] = defaultdict(list)
        for retraction in retractions:
            self._retractions[retraction.patient].append(retraction)
        self._values_of = lru_cache(4)(lambda retraction: Excerpt.unpack(taken_by(retraction).vitals or b""))

    def sift(self, readings: Readings) -> Readings:
        if not self._retractions:
            return readings
        for patient in self._retractions.keys() & readings.patients:
            for retraction in self._retractions[patient]:
                readings = self._without(readings, retraction)
        return readings

    def _without(self, readings: Readings, retraction: Retraction) -> Readings:
        rows = np.flatnonzero((retraction.since <= readings.ts) & (readings.ts <= retraction.until))
        if not len(rows) or retraction.patient not in readings.patients:
            return readings
        rows = rows[readings.who[rows] == readings.patients.index(retraction.patient)]
        known = np.zeros(readings.values.shape, bool)
        if retraction.readings is None:
            known[rows] = True
        elif len(rows):
            sent = np.where(readings.gaps[rows], np.inf, readings.values[rows])
            known[rows] = self._values_of(retraction.id).has(readings.ts[rows], sent)
        # The series has no gaps, so those of a retracted reading go with its values.
        values, is_known = np.where(known, np.nan, readings.values), np.asarray(known.any(axis=1))
        left = replace(readings, values=values, gaps=readings.gaps & ~is_known[:, None])
        return left.take(~(is_known & np.isnan(values).all(axis=1)))
