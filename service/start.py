"""The whole service in one process: the engine, the page sender, the watchdog and the HTTP server, each on a thread."""

import logging
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial

from starlette.types import ASGIApp

from pulseward.alerts.delivery import sending
from pulseward.core.errors import UserError
from pulseward.core.settings import Settings
from pulseward.ingest.mqtt.broker import Broker
from pulseward.models.cad.model_folder import ModelFolder
from pulseward.models.forecast.model import ForecastModel, shipped_forecast
from pulseward.models.online import load_river
from pulseward.service.active_model import ActiveModel
from pulseward.service.commit_loop import Shared
from pulseward.service.device_register import logins_of
from pulseward.service.health import heartbeat
from pulseward.service.health.call_list import CallList
from pulseward.service.health.lifeline import Lifeline
from pulseward.service.health.outages import Cause
from pulseward.service.health.shard_statuses import ShardStatuses
from pulseward.service.health.watchdog import Watchdog
from pulseward.service.housekeeping import Housekeeping
from pulseward.service.http import listen, serving
from pulseward.service.parts import Parts
from pulseward.service.recalling import Recalling
from pulseward.service.senders.page_sender import PageSender
from pulseward.service.worker import STARTING, SoleWorker, Worker, on_thread
from pulseward.store.database import Database
from pulseward.store.opening import open_records, open_series, sole_use
from pulseward.store.records import key_values
from pulseward.store.series.interface import Series


@dataclass
class Running:
    url: str
    parts: Parts
    _threads: list[Future[None]]

    def wait(self, seconds: float | None = None) -> None:
        """If any part has failed, so does this: a service that half works is worse than one that is seen to be down."""
        for part in wait(self._threads, seconds, FIRST_COMPLETED).done:
            part.result()
            raise RuntimeError("a part of the service stopped by itself")

    def wait_until_ready(self, seconds: float = 120) -> None:
        """The seconds count from when the engine has started, since a slow machine may compile it for many minutes."""
        deadline = time.monotonic() + seconds
        while blockers := self.parts.blockers():
            if blockers[0] == STARTING:
                deadline = time.monotonic() + seconds
            elif time.monotonic() > deadline or "cannot reach" in blockers[0]:
                raise UserError(blockers[0])
            self.wait(0.01)


@contextmanager
def running(
    settings: Settings, app_for: Callable[[Parts, Settings], ASGIApp], *, lasting: bool = True, api_only: bool = False
) -> Iterator[Running]:
    """On leaving, the parts stop in reverse."""
    forecast, forecast_problem = _forecast_model(settings)
    # Before any thread starts: numba needs scipy too, and two threads that import it at once can deadlock.
    load_river()
    with ExitStack() as stack:
        listener = stack.enter_context(listen(settings.http_host, settings.http_port))
        stack.enter_context(sole_use(settings))
        database = stack.enter_context(closing(open_records(settings)))
        series = stack.enter_context(closing(open_series(settings)))
        host = f"[{settings.http_host}]" if ":" in settings.http_host else settings.http_host
        url = f"http{'s' * bool(settings.tls_certificate)}://{host}:{listener.getsockname()[1]}"
        public_url = str(settings.public_url or url).rstrip("/")

        active = ActiveModel(database, ModelFolder(settings.data_dir))
        shared = Shared(database, forecast, lambda: active.model, settings.max_patients, settings.online_learning)
        workers = _workers(settings, shared, series, lasting=lasting, api_only=api_only)
        page_sender = PageSender(database, public_url, lambda status: shared.metrics.attempts.labels(status).inc())
        call_list = CallList(database)
        lifeline = Lifeline(lambda: call_list.destinations, partial(sending.send, public_url=public_url))
        watchdog = Watchdog(workers, shared.outages, lifeline, time.monotonic())
        heartbeats = _heartbeats(settings, watchdog)
        parts = Parts(
            database,
            series,
            shared.metrics.registry,
            blockers=lambda: _blockers(workers),
            troubles=lambda: _said(
                [
                    *(trouble for worker in workers for trouble in worker.troubles()),
                    *(active.problem, forecast_problem, page_sender.problem, call_list.problem),
                    *(each.problem for each in heartbeats),
                ]
            ),
            cad_model=shared.cad_model,
            forecast_model=forecast,
            public_url=public_url,
            refresh_call_list=call_list.refresh,
            broker_logins=partial(logins_of, settings),
        )
        shared.on_events += [parts.bell.ring, page_sender.nudge]
        shared.metrics.report_on(database, parts.blockers, parts.troubles)
        runs = [
            page_sender.run,
            active.run,
            Housekeeping(database, series, settings).run,
            Recalling(database, series).run,
            call_list.run,
            *(worker.run for worker in workers),
            # These stop before the workers, whose stopping is no outage.
            watchdog.run,
            *(each.run for each in heartbeats),
        ]
        threads = [stack.enter_context(on_thread(run)) for run in runs]
        threads.append(stack.enter_context(serving(app_for(parts, settings), parts.bell, listener, settings)))
        yield Running(url, parts, threads)


def _blockers(workers: Sequence[Worker]) -> list[str]:
    """Under the other causes the known patients are still examined, and a restart would only harm them."""
    causes = (each for worker in workers for each in worker.causes().items())
    return _said(said for cause, said in causes if cause not in (Cause.DROPS, Cause.SERIES, Cause.PATIENTS))


def _heartbeats(settings: Settings, watchdog: Watchdog) -> list[heartbeat.Heartbeat]:
    url = settings.heartbeat_url
    return [heartbeat.Heartbeat(partial(heartbeat.get, url.get_secret_value()), watchdog.is_well)] if url else []


def _workers(settings: Settings, shared: Shared, series: Series, *, lasting: bool, api_only: bool) -> list[Worker]:
    if settings.amqp_url is None:
        if api_only:
            raise UserError("--api-only is for a cluster; set PULSEWARD_AMQP_URL")
        _fix_shards(shared.database, 1)
        return [SoleWorker(shared, series, Broker(settings.broker, settings.mqtt_client_id, lasting=lasting))]
    if shared.database.is_sqlite or settings.influx_url is None:
        raise UserError("a cluster needs PostgreSQL in PULSEWARD_DATABASE_URL, and PULSEWARD_INFLUX_URL")
    try:
        from pulseward.ingest.amqp.shard_queue import ShardQueue
        from pulseward.service.cluster import ShardWorker
    except ImportError:
        raise UserError("PULSEWARD_AMQP_URL needs pika; install Pulseward's `cluster` extra") from None
    _fix_shards(shared.database, settings.shards)
    url, name = (
        settings.amqp_url.get_secret_value(),
        settings.worker_name or f"{socket.gethostname()}:{settings.http_port}",
    )
    shards = range(0 if api_only else settings.shards)
    statuses = ShardStatuses(shared.database, settings.shards)
    return [*(ShardWorker(shared, series, ShardQueue(url, n, settings.shards, name), n) for n in shards), statuses]


def _fix_shards(database: Database, count: int) -> None:
    """With another count, patients would move to engines that know nothing of them."""
    with database.writing() as connection:
        if (fixed := key_values.get(connection, "shards", count)) != count:
            raise UserError(
                f"this database was begun with {fixed} shards, not {count}; set PULSEWARD_SHARDS, or use a new one"
            )
        key_values.put(connection, "shards", count)


def _said(problems: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, problems)))


def _forecast_model(settings: Settings) -> tuple[ForecastModel, str | None]:
    try:
        return ForecastModel.load(settings.forecast_model) if settings.forecast_model else shipped_forecast(), None
    except UserError as error:
        logging.getLogger(__name__).error("%s. The shipped model serves meanwhile.", error)
        return shipped_forecast(), str(error)
