"""Drains the log into the series store, on its own thread, so that an outage there stops neither ingest nor alerts.

Each entry gets one try. Whatever fails, is slow, or must wait its turn becomes a parcel for the resender, so no entry
holds up those after it.
"""

import logging
import time
from collections.abc import Callable, Collection, Sequence
from threading import Event

import numpy as np

from pulseward.core.errors import Unavailable
from pulseward.service.senders.resender import Resender, attempt
from pulseward.store import parcels
from pulseward.store.database import Database
from pulseward.store.log import MOST_UNSENT, Log
from pulseward.store.parcels import Parcel
from pulseward.store.series.interface import Points, Removal, Series, divided, unpack

log = logging.getLogger(__name__)

_CHUNK_BYTES = 4 * 2**20
"""About 45,000 readings. The larger the write, the less time InfluxDB takes for each point."""
_LULL, _GATHER = 0.04, 0.25
"""In seconds. A write waits for a lull in the commits, but only so long: it costs less than many small ones."""
_RETRY = 1.0
_MOST_LOOKUPS = 1000
"""Points that may repeat must each be looked up first, so more than these are slow."""


class SeriesSender:
    def __init__(self, database: Database, entries: Log, series: Series) -> None:
        self._database, self._log, self._series = database, entries, series
        self.resender = Resender(database, entries, series)
        self.problem: str | None = None
        self._is_checked = False

    def run(self, newest: Callable[[], int], stop: Event) -> None:
        """`newest` gives the log's last entry. Once stopped it sends what is left, unless the store is away."""
        while True:
            stopping, seen, began = stop.is_set(), newest(), time.monotonic()
            more = self.step()
            if stopping and not more:
                return
            if self.problem:
                stop.wait(_RETRY)
            elif not more:
                _gather(newest, seen, began + _GATHER, stop)

    def step(self) -> bool:
        """Returns whether more waits."""
        try:
            more = self._send()
        except Unavailable as error:
            if self.problem is None:
                log.warning("%s. Readings wait in the log.", error)
            self.problem = str(error)
            return False
        if self.problem:
            log.info("The series store takes readings again.")
        self.problem = None
        return more

    def _send(self) -> bool:
        # At the start, so that a wrong setting shows before any reading comes; and after an outage, so that the
        # store's return between two requests does not put the blame on the points.
        if self.problem or not self._is_checked:
            self._series.check_writing()
            self._is_checked = True
        with self._database.reading() as connection:
            if not (unsent := self._log.unsent(connection, _CHUNK_BYTES)):
                return False
            removals = parcels.pending_removals(connection, self._log.shard)
        free, in_turn = _around_removals([item for _, packed in unsent for item in unpack(packed)], removals)
        quick, slow = _by_pace(free, self.resender.suspects())
        failed = quick if quick and attempt(self._series, lambda: self._series.write(quick)) else []
        aside = [*(Parcel(batches) for batches in (failed, slow) if batches), *in_turn]
        with self._database.writing() as connection:
            parcels.add(connection, self._log.shard, aside)
            self._log.mark_sent(connection, unsent[-1][0])
        if aside:
            self.resender.nudge()
        return len(unsent) == MOST_UNSENT or sum(len(packed) for _, packed in unsent) >= _CHUNK_BYTES


def _gather(newest: Callable[[], int], sent: int, latest: float, stop: Event) -> None:
    before = newest()
    while not stop.wait(_LULL):
        if (entry := newest()) != sent and (entry == before or time.monotonic() >= latest):
            return
        before = entry


def _around_removals(
    items: Sequence[Points | Removal], pending: Sequence[Removal]
) -> tuple[list[Points], list[Parcel]]:
    """The points that can go now; and the removals, with the later points that they would otherwise take."""
    free, in_turn, removals = list[Points](), list[Parcel](), list(pending)
    for item in items:
        if isinstance(item, Removal):
            removals.append(item)
            in_turn.append(Parcel([item], item.patient))
            continue
        batches = [item]
        for removal in removals:
            covered, batches = divided(batches, removal.covers)
            in_turn += [Parcel(covered, removal.patient)] if covered else []
        free += batches
    return free, in_turn


def _by_pace(batches: list[Points], suspects: Collection[str]) -> tuple[list[Points], list[Points]]:
    """Those that should go through at once, and those that may not."""
    has_many_lookups = sum(len(points) for points in batches if points.may_repeat) > _MOST_LOOKUPS
    if not (suspects or has_many_lookups):
        return batches, []
    slow, quick = divided(
        batches, lambda points: np.logical_or(points.rows_of(suspects), has_many_lookups and points.may_repeat)
    )
    return quick, slow
