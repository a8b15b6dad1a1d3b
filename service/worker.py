"""Runs the engine and its sender for a single service, which has every patient and an MQTT session of its own."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from threading import Event
from typing import Protocol

from pulseward.ingest.mqtt.broker import Broker
from pulseward.service.commit_loop import Service, Shared
from pulseward.service.database_retry import Stopped
from pulseward.service.health.broker_losses import BrokerLosses
from pulseward.service.health.outages import Cause, Causes
from pulseward.service.health.watchdog import Watched
from pulseward.service.senders.series_sender import SeriesSender
from pulseward.store.series.interface import Series

STARTING = "the engine is starting"


class Worker(Watched, Protocol):
    def run(self, stop: Event) -> None: ...

    def troubles(self) -> list[str | None]:
        """What is wrong besides."""


class SoleWorker:
    def __init__(self, shared: Shared, series: Series, broker: Broker) -> None:
        self._shared, self._series, self._broker = shared, series, broker
        self._losses = BrokerLosses(shared.database, shared.metrics.count_dropped)
        broker.on_dropped = self._losses.note
        self._parts: tuple[Service, SeriesSender] | None = None

    def run(self, stop: Event) -> None:
        with closing(self._broker), suppress(Stopped):
            service = Service(self._shared, self._broker, 0, stop)
            self._parts = service, SeriesSender(self._shared.database, service.log, self._series)
            run_with_sender(*self._parts)

    def causes(self) -> Causes:
        if self._parts is None:
            return {Cause.STALLED: STARTING}
        service, _ = self._parts
        refusals = service.refusal_share.tally.problem
        return {**service.causes(), Cause.REFUSALS: refusals, Cause.DROPS: self._losses.dropping}

    def can_alert(self) -> bool:
        return not self.causes()[Cause.STALLED]

    def troubles(self) -> list[str | None]:
        return [self._losses.problem, *troubles_of(*self._parts)] if self._parts else []


def run_with_sender(service: Service, sender: SeriesSender) -> None:
    """The senders stop last, once they have drained the log. If one fails, so does this."""
    service.series_refusal = lambda: sender.resender.refusal
    with on_thread(sender.resender.run) as resending, on_thread(partial(sender.run, lambda: service.log_id)) as sending:
        for each in (resending, sending):
            each.add_done_callback(lambda done: service.abandon(done.exception()))
        service.run()


def troubles_of(service: Service, sender: SeriesSender) -> list[str | None]:
    return [sender.problem, sender.resender.refusal, service.patient_limit.problem, service.damage]


@contextmanager
def on_thread(part: Callable[[Event], None]) -> Iterator[Future[None]]:
    """Leaving tells the part to stop, and waits for it."""
    stop = Event()
    with ThreadPoolExecutor(1) as thread:
        try:
            yield thread.submit(part, stop)
        finally:
            stop.set()
