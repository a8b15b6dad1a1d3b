"""Fills the gaps of journals from the series: after an upgrade or a retraction, or when a patient goes home."""

import logging
from threading import Event

import numpy as np

from pulseward.core import clock
from pulseward.core.errors import UserError
from pulseward.core.vitals import COLUMN, MEASURED, NAMES
from pulseward.engine.worklist.month import DAYS, month_of
from pulseward.store import log as entries
from pulseward.store.database import Database
from pulseward.store.programme import journals
from pulseward.store.series.interface import Series

log = logging.getLogger(__name__)

_AT_ONCE, _MOST_REPORTS, _NO_ENTRY = 20, 10_000, -1
_FIELDS = (*MEASURED, "active")


class Recalling:
    def __init__(self, database: Database, series: Series) -> None:
        self._database, self._series = database, series

    def run(self, stop: Event) -> None:
        after, is_failing = "", False
        while not stop.wait(0.05 if after else 1):
            try:
                after, is_failing = self._fill_some(after, stop), False
            except UserError as error:
                if not is_failing:
                    log.warning("The worklist lacks some patients' earlier readings for now: %s.", error)
                after, is_failing = "", True

    def _fill_some(self, after: str, stop: Event) -> str:
        """Returns where to go on, or nothing at the end."""
        with self._database.reading() as connection:
            if not (waiting := journals.with_gaps(connection, after, _AT_ONCE)):
                return ""
            newest = entries.newest(connection) or _NO_ENTRY
        # The series must first hold all that was committed, and lack all that was retracted.
        stop.wait(0.5)
        with self._database.reading() as connection:
            settled = [patient for patient in waiting if not entries.count_unsent(connection, newest, patient)]
        months = {patient: recall(self._series, patient, clock.now()) for patient in settled if not stop.is_set()}
        with self._database.writing() as connection:
            for patient, month in months.items():
                journals.fill(connection, patient, waiting[patient], month)
        return list(waiting)[-1]


def recall(series: Series, patient: str, now: int) -> bytes:
    """Each hour's extremes stand for its readings, so a month at one a second is as little to fetch as any other."""
    period = (now // clock.DAY - DAYS + 1) * clock.DAY, now + clock.HOUR
    hours = series.read("vitals", patient, _FIELDS, *period, clock.HOUR, 25 * DAYS)
    reports = series.read_last("vitals", patient, ["event"], *period, _MOST_REPORTS)
    ts = np.concatenate([hours.ts, hours.ts, reports.ts])
    values, count = np.full((len(ts), len(NAMES)), np.nan), 2 * len(hours.ts)
    values[:count, [COLUMN[name] for name in _FIELDS]] = np.vstack([hours.values[:, 1::3], hours.values[:, 2::3]])
    values[count:, COLUMN["event"]] = reports.values[:, 0]
    return month_of(ts, values).tobytes()
