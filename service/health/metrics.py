"""Prometheus metrics. No label holds a patient id."""

import math
from collections.abc import Callable, Sized

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from sqlalchemy import Connection

from pulseward.alerts.alert import Change
from pulseward.core import clock
from pulseward.core.errors import Unavailable
from pulseward.engine.engine import Result
from pulseward.ingest.decoding import Decoded
from pulseward.store import log
from pulseward.store.database import Database
from pulseward.store.records import outbox, patients


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._messages = self._counter("messages", "Messages committed")
        self._readings = self._counter("readings", "Readings committed, duplicates included")
        self.forwarded = self._counter("forwarded_messages", "Messages passed on to their patient's shard")
        self._refusals = self._counter("refusals", "Messages, or parts of them, that were refused", "reason")
        self._gaps = self._counter("gaps", "Values that were sent but are no measurement", "vital", "cause")
        self._ignored = self._counter("ignored_keys", "Keys in readings that name no vital")
        self._alerts = self._counter("alerts", "Alerts raised", "kind", "priority")
        self.attempts = self._counter(
            "page_attempts", "Attempts to deliver a page, by the status that they left", "status"
        )
        self._dropped = self._counter(
            "broker_dropped_messages", "Messages that Mosquitto dropped, for any of its clients"
        )
        self._last_drop = self._gauge("broker_last_drop_timestamp_seconds", "When drops were last noticed, or 0")
        self._seconds = Histogram(
            "pulseward_batch_seconds", "From receiving a batch to its commit", registry=self.registry
        )
        self.serving = Gauge(
            "pulseward_serving", "1 for each shard that this worker runs", ["shard"], registry=self.registry
        )
        self._lag = self._gauge("lag_seconds", "From device time to commit: the median of the latest batch")

    def report_on(self, database: Database, blockers: Callable[[], Sized], troubles: Callable[[], Sized]) -> None:
        """These are looked up when Prometheus asks."""

        def stored(count: Callable[[Connection], int]) -> float:
            try:
                with database.reading() as connection:
                    return count(connection)
            except Unavailable:
                return math.nan

        self._gauge("ready", "1 while patients are being watched").set_function(lambda: not blockers())
        self._gauge("problems", "How many problems /healthz lists").set_function(
            lambda: len(blockers()) + len(troubles())
        )
        self._gauge("patients", "Patients enrolled").set_function(lambda: stored(patients.count))
        self._gauge("unsent_batches", "Batches that wait for the series store").set_function(
            lambda: stored(log.count_unsent)
        )
        self._gauge("outbox_pages", "Pages that wait for a destination").set_function(
            lambda: stored(outbox.count_waiting)
        )

    def count(self, messages: int, decoded: Decoded, result: Result, seconds: float) -> None:
        if messages:
            self._seconds.observe(seconds)
            self._messages.inc(messages)
            self._readings.inc(len(decoded.readings))
            self._ignored.inc(decoded.ignored.total())
        if count := len(decoded.readings):
            self._lag.set((clock.now() - np.partition(decoded.readings.ts, count // 2)[count // 2]) / clock.SECOND)
        for refusal in decoded.refusals:
            self._refusals.labels(refusal.reason).inc()
        for (vital, cause), count in decoded.gaps.items():
            self._gaps.labels(vital, cause.name.lower()).inc(count)
        for change, alert, *_ in result.events:
            if change is Change.RAISED:
                self._alerts.labels(alert.kind, alert.priority).inc()

    def count_dropped(self, messages: float) -> None:
        self._dropped.inc(messages)
        self._last_drop.set_to_current_time()

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"pulseward_{name}", meaning, labels, registry=self.registry)

    def _gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(f"pulseward_{name}", meaning, registry=self.registry)
