"""Applies the site's retention, at the start and then every hour."""

import logging
from threading import Event

from pulseward.core import clock
from pulseward.core.errors import UserError
from pulseward.core.settings import Settings
from pulseward.core.vitals import NAMES
from pulseward.store import retention
from pulseward.store.database import Database
from pulseward.store.programme import reviews, stays
from pulseward.store.series.interface import Series

log = logging.getLogger(__name__)


class Housekeeping:
    def __init__(self, database: Database, series: Series, settings: Settings) -> None:
        self._database, self._series, self._settings = database, series, settings

    def run(self, stop: Event) -> None:
        while not stop.is_set():
            try:
                self._trim(stop)
            except UserError as error:
                log.warning("Old data was not deleted: %s.", error)
            try:
                self._date_stays(stop)
            except UserError as error:
                log.warning("Patients' first readings were not looked up: %s.", error)
            stop.wait(clock.HOUR / clock.SECOND)

    def _date_stays(self, stop: Event) -> None:
        """Of the patients from a release that did not note when each was enrolled."""
        with self._database.reading() as connection:
            undated = stays.undated(connection)
        for patient in undated:
            if stop.wait(0.02):
                return
            first = self._series.read("vitals", patient, NAMES, clock.EARLIEST, clock.LATEST, None, 1).ts
            with self._database.writing() as connection:
                stays.date(connection, patient, int(first.min(initial=clock.now())))

    def _trim(self, stop: Event) -> None:
        settings, now = self._settings, clock.now()
        for trim, days in (
            (retention.trim_history, settings.keep_events_days),
            (retention.trim_alerts, settings.keep_alerts_days),
            (reviews.trim, settings.keep_alerts_days),
            (retention.trim_audit, settings.keep_audit_days),
            (retention.trim_retractions, settings.keep_series_days),
            (retention.trim_rhythms, settings.keep_series_days),
            (retention.trim_waveforms, settings.keep_ecg_hours / 24),
        ):
            while days and not stop.wait(0.02):
                with self._database.writing() as connection:
                    if not trim(connection, now - round(days * clock.DAY)):
                        break
        if settings.keep_series_days:
            self._series.check_deletion()
            self._series.expire(now - round(settings.keep_series_days * clock.DAY))
