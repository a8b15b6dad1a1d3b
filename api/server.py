"""The whole service in one process: the engine, the courier, the watchdog and the HTTP server, each on a thread."""

import errno
import logging
import socket
import ssl
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial

import uvicorn
from starlette.types import ASGIApp

from pulseward.alerts import delivery
from pulseward.api.app import create_app
from pulseward.api.context import Context
from pulseward.api.recipients import RefreshingRecipients
from pulseward.core.errors import UserError
from pulseward.core.settings import Settings
from pulseward.ingest import heartbeat
from pulseward.ingest.active_model import ActiveModel
from pulseward.ingest.broker import Broker
from pulseward.ingest.call_list import CallList
from pulseward.ingest.courier import Courier
from pulseward.ingest.housekeeping import Housekeeping
from pulseward.ingest.lifeline import Lifeline
from pulseward.ingest.outages import Cause
from pulseward.ingest.roll_call import RollCall
from pulseward.ingest.service import Shared
from pulseward.ingest.watchdog import Watchdog
from pulseward.ingest.worker import STARTING, SoleWorker, Worker, on_thread
from pulseward.models.cad.shelf import Shelf
from pulseward.models.forecast.model import ForecastModel, shipped_forecast
from pulseward.models.online import load_river
from pulseward.store import marks
from pulseward.store.database import Database
from pulseward.store.opening import open_records, open_series, sole_use
from pulseward.store.series import Series


@dataclass
class Running:
    url: str
    context: Context
    _parts: list[Future[None]]

    def wait(self, seconds: float | None = None) -> None:
        """If any part has failed, so does this: a service that half works is worse than one that is seen to be down."""
        for part in wait(self._parts, seconds, FIRST_COMPLETED).done:
            part.result()
            raise RuntimeError("a part of the service stopped by itself")

    def wait_until_ready(self, seconds: float = 120) -> None:
        """The seconds count from when the engine has started, since a slow machine may compile it for many minutes."""
        deadline = time.monotonic() + seconds
        while blockers := self.context.blockers():
            if blockers[0] == STARTING:
                deadline = time.monotonic() + seconds
            elif time.monotonic() > deadline or "cannot reach" in blockers[0]:
                raise UserError(blockers[0])
            self.wait(0.01)


@contextmanager
def running(settings: Settings, *, lasting: bool = True, api_only: bool = False) -> Iterator[Running]:
    """On leaving, the parts stop in reverse."""
    forecast, forecast_problem = _forecast_model(settings)
    # Before any thread starts: numba needs scipy too, and two threads that import it at once can deadlock.
    load_river()
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(settings.http_host, settings.http_port))
        stack.enter_context(sole_use(settings))
        database = stack.enter_context(closing(open_records(settings)))
        series = stack.enter_context(closing(open_series(settings)))
        host = f"[{settings.http_host}]" if ":" in settings.http_host else settings.http_host
        url = f"http{'s' * bool(settings.tls_certificate)}://{host}:{listener.getsockname()[1]}"
        public_url = str(settings.public_url or url).rstrip("/")

        active = ActiveModel(database, Shelf(settings.data_dir))
        shared = Shared(database, forecast, lambda: active.model, settings.max_patients, settings.online_learning)
        workers = _workers(settings, shared, series, lasting=lasting, api_only=api_only)
        courier = Courier(database, public_url, lambda status: shared.metrics.attempts.labels(status).inc())
        call_list = CallList(database)
        lifeline = Lifeline(lambda: call_list.destinations, partial(delivery.send, public_url=public_url))
        watchdog = Watchdog(workers, shared.outages, lifeline, time.monotonic())
        heartbeats = _heartbeats(settings, watchdog)
        context = Context(
            database,
            series,
            shared.metrics.registry,
            blockers=lambda: _blockers(workers),
            troubles=lambda: _said(
                [
                    *(trouble for worker in workers for trouble in worker.troubles()),
                    *(active.problem, forecast_problem, courier.problem, call_list.problem),
                    *(each.problem for each in heartbeats),
                ]
            ),
            cad_model=shared.cad_model,
            forecast_model=forecast,
            public_url=public_url,
        )
        shared.on_events += [context.bell.ring, courier.nudge]
        shared.metrics.watch(database, context.blockers, context.troubles)
        runs = [
            courier.run,
            active.run,
            Housekeeping(database, series, settings).run,
            call_list.run,
            *(worker.run for worker in workers),
            # These stop before the workers, whose stopping is no outage.
            watchdog.run,
            *(each.run for each in heartbeats),
        ]
        parts = [stack.enter_context(on_thread(run)) for run in runs]
        app = RefreshingRecipients(create_app(context, settings.allowed_origins), context, call_list.refresh)
        yield Running(url, context, [*parts, stack.enter_context(_http(app, context, listener, settings))])


def _blockers(workers: Sequence[Worker]) -> list[str]:
    """Under the other causes the known patients are still judged, and a restart would only harm them."""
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
        from pulseward.ingest.cluster import ShardWorker
        from pulseward.ingest.shard_queue import ShardQueue
    except ImportError:
        raise UserError("PULSEWARD_AMQP_URL needs pika; install Pulseward's `cluster` extra") from None
    _fix_shards(shared.database, settings.shards)
    url, name = (
        settings.amqp_url.get_secret_value(),
        settings.worker_name or f"{socket.gethostname()}:{settings.http_port}",
    )
    shards = range(0 if api_only else settings.shards)
    roll = RollCall(shared.database, settings.shards)
    return [*(ShardWorker(shared, series, ShardQueue(url, n, settings.shards, name), n) for n in shards), roll]


def _fix_shards(database: Database, count: int) -> None:
    """With another count, patients would move to engines that know nothing of them."""
    with database.writing() as connection:
        if (fixed := marks.get(connection, "shards", count)) != count:
            raise UserError(
                f"this database was begun with {fixed} shards, not {count}; set PULSEWARD_SHARDS, or use a new one"
            )
        marks.put(connection, "shards", count)


def _said(problems: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, problems)))


def _forecast_model(settings: Settings) -> tuple[ForecastModel, str | None]:
    try:
        return ForecastModel.load(settings.forecast_model) if settings.forecast_model else shipped_forecast(), None
    except UserError as error:
        logging.getLogger(__name__).error("%s. The shipped model serves meanwhile.", error)
        return shipped_forecast(), str(error)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            remedy = "stop what uses it, or choose another with PULSEWARD_HTTP_PORT (for the demo, --port)"
            raise UserError(f"port {port} is in use; {remedy}") from None
        cause = str(error.strerror).partition(" (")[0]
        raise UserError(f"cannot listen on {host}:{port} ({cause}); check PULSEWARD_HTTP_HOST and _PORT") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _http(app: ASGIApp, context: Context, listener: socket.socket, settings: Settings) -> Iterator[Future[None]]:
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,  # Paths hold patient ids.
        timeout_graceful_shutdown=2,
        ssl_certfile=settings.tls_certificate,
        ssl_keyfile=settings.tls_key,
    )
    try:
        config.load()
    except (ssl.SSLError, OSError) as error:
        raise UserError(f"cannot use PULSEWARD_TLS_CERTIFICATE and _KEY ({error.strerror}); give a PEM pair") from None
    server = uvicorn.Server(config)
    with on_thread(lambda _: server.run([listener])) as serving:
        try:
            yield serving
        finally:
            context.bell.close()
            server.should_exit = True
