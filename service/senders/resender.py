"""Sends the parcels that the sender set aside, on its own thread.

A parcel that fails while the store takes other writes is cut up, by patient and then by point, until only what the
store refuses is left. That is kept, and tried again ever more rarely.
"""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from threading import Event

import numpy as np

from pulseward.core import clock
from pulseward.core.errors import Unavailable, UserError
from pulseward.store import parcels
from pulseward.store.database import Database
from pulseward.store.log import Log
from pulseward.store.parcels import Parcel
from pulseward.store.series.interface import PartlyWritten, Points, Removal, Series, divided, remove

log = logging.getLogger(__name__)

_REFUSES = "the series store refuses some changes, which are kept and tried again"
_IDLE = 1.0
_LONGEST_WAIT = clock.HOUR
_SUSPECT_FOR = 10 * clock.MINUTE
_GROUPS = 32
"""Of patients, at each cut. A write that hangs costs a thousand good ones, and more such parcels come meanwhile."""


def attempt(series: Series, change: Callable[[], None]) -> UserError | None:
    """Returns the error, if it is the change that is at fault. Raises `Unavailable` if it is the store.

    Statuses and texts differ between versions and proxies, so the store is asked to take something else.
    """
    try:
        change()
    except PartlyWritten as error:
        return error
    except Unavailable as error:
        series.check_writing()
        return error
    return None


class Resender:
    def __init__(self, database: Database, entries: Log, series: Series, now: Callable[[], int] = clock.now) -> None:
        self._database, self._log, self._series, self._now = database, entries, series, now
        with database.reading() as connection:
            self.refusal = _REFUSES if parcels.any_refused(connection, entries.shard) else None
        """For as long as anything refused is kept."""
        self._failed_alone: dict[str, int] = {}
        self._nudged, self._is_started = Event(), False

    def suspects(self) -> set[str]:
        """The patients whose points have lately made a write fail, and so are not written with the others'."""
        return {patient for patient, ts in self._failed_alone.copy().items() if self._now() - ts < _SUSPECT_FOR}

    def nudge(self) -> None:
        self._nudged.set()

    def run(self, stop: Event) -> None:
        """Once stopped it goes on while parcels go through. The rest wait for the next start."""
        while True:
            stopping = stop.is_set()
            self._nudged.clear()
            went = self.step()
            if stopping and not went:
                return
            if went is None:
                self._nudged.wait(_IDLE)

    def step(self) -> bool | None:
        """Returns whether a parcel went through or was sorted, or None if none could be tried."""
        try:
            if not self._is_started:
                # Whoever has put the store right need not wait an hour to see it.
                with self._database.writing() as connection:
                    parcels.hasten(connection, self._log.shard)
                self._is_started = True
            with self._database.reading() as connection:
                due = parcels.next_due(connection, self._log.shard, self._now())
                if self.refusal and not parcels.any_refused(connection, self._log.shard):
                    log.info("The series store has taken all that it had refused.")
                    self.refusal = None
            return self._send(*due) if due else None
        except Unavailable:
            return None

    def _send(self, parcel_id: int, parcel: Parcel) -> bool:
        if apart := self._suspects_apart(parcel):
            with self._database.writing() as connection:
                self._log.check(connection, hold=True)
                parcels.drop(connection, parcel_id)
                parcels.add(connection, self._log.shard, apart)
            return True
        error = attempt(self._series, lambda: self._carry_out(parcel))
        # A store that has taken what it could has done the cutting itself.
        parts = self._cut(parcel) if isinstance(error, Unavailable) and parcel.batches else []
        if isinstance(error, PartlyWritten) and parcel.batches:
            with suppress(Unavailable):
                parcel = parcel._replace(items=error.find_rest())
            error = error if parcel.items else None
        wait = min(clock.SECOND * 2 ** min(parcel.tries + 1, 20), _LONGEST_WAIT)
        changed = [] if error else [each for removal in parcel.removals for each in self._without(removal, parcel_id)]
        with self._database.writing() as connection:
            self._log.check(connection, hold=True)
            for earlier_id, batches in changed:
                parcels.repack(connection, earlier_id, batches)
            if error and parcel.removals:
                parcels.put_off(connection, parcel_id, parcel.tries + 1, self._now() + wait)
            else:
                kept = [parcel._replace(patient=None, tries=parcel.tries + 1, due_ts=self._now() + wait)]
                parcels.drop(connection, parcel_id)
                parcels.add(connection, self._log.shard, parts or (kept if error else []))
        if error and not parts:
            said = f"{_REFUSES}: {error}"
            if self.refusal in (None, _REFUSES):
                log.error("%s.", said)
            self.refusal = said
        return error is None

    def _suspects_apart(self, parcel: Parcel) -> list[Parcel]:
        """Nothing, if there are none. Theirs count as tried, so that no other patient's wait behind them."""
        if parcel.tries or parcel.patient or not (suspects := self.suspects()):
            return []
        theirs, others = divided(parcel.batches, lambda points: points.rows_of(suspects))
        apart = [parcel._replace(items=others), parcel._replace(items=theirs, tries=1)]
        return [each for each in apart if each.items] if theirs else []

    def _carry_out(self, parcel: Parcel) -> None:
        for removal in parcel.removals:
            remove(self._series, removal)
        if parcel.batches:
            self._series.write(parcel.batches)

    def _without(self, removal: Removal, parcel_id: int) -> list[tuple[int, list[Points]]]:
        """A removal also takes the points that were logged before it and are still held."""
        with self._database.reading() as connection:
            earlier = parcels.earlier_of(connection, self._log.shard, removal.patient, parcel_id)
            return [(earlier_id, removal.applied_to(batches)) for earlier_id, batches in earlier]

    def _cut(self, parcel: Parcel) -> list[Parcel]:
        """Nothing, for a single point. Only cuts within one patient count as tries, so the innocent go first."""
        patients = sorted({patient for points in parcel.batches for patient in points.patients})
        if len(patients) > 1:
            groups = (set(patients[first::_GROUPS]) for first in range(min(len(patients), _GROUPS)))
            parts = (divided(parcel.batches, partial(Points.rows_of, patients=group))[0] for group in groups)
            return [Parcel(part, tries=parcel.tries, origin=parcel.origin) for part in parts]
        self._failed_alone[patients[0]] = self._now()
        return [Parcel(half, tries=parcel.tries + 1, origin=parcel.origin) for half in _halves(parcel.batches)]


def _halves(batches: Sequence[Points]) -> Sequence[Sequence[Points]]:
    if len(batches) > 1:
        return batches[: len(batches) // 2], batches[len(batches) // 2 :]
    return divided(batches, lambda points: np.arange(len(points)) < len(points) // 2) if len(batches[0]) > 1 else ()
