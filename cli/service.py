"""Commands that run the service."""

import gc
import logging
import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer


def serve(
    api_only: Annotated[bool, typer.Option("--api-only", help="In a cluster: take no readings.")] = False,
) -> None:
    """Run the service against an MQTT broker. Settings come from PULSEWARD_* variables."""
    from pulseward.core.settings import Settings

    settings = Settings.from_environment()
    _prepare_process(logging.INFO)
    from pulseward.api.app import app_for
    from pulseward.service.start import running

    log = logging.getLogger("pulseward")
    for name in Settings.unknown_variables():
        log.warning("%s is not a setting, and is ignored; check its spelling.", name)

    with suppress(KeyboardInterrupt), running(settings, app_for, api_only=api_only) as service:
        series = f"InfluxDB at {settings.influx_url}" if settings.influx_url else "SQLite"
        log.info("Serving %s. Records are in %s, and series in %s.", service.url, settings.data_dir.resolve(), series)
        service.wait()


def prepare() -> None:
    """Compile the engine now, so that the next start need not. It is safe beside a running service."""
    from pulseward.service.warming import warm_up

    warm_up()


def demo(
    port: Annotated[int, typer.Option(min=0, max=65535, help="HTTP port.")] = 8000,
    patients: Annotated[int, typer.Option(min=1, max=2000, help="Simulated patients.")] = 12,
    duration: Annotated[float | None, typer.Option(min=0, metavar="SECONDS", help="Stop after this long.")] = None,
    mqtt_url: Annotated[str | None, typer.Option(help="Use this broker, not the embedded one.")] = None,
    influx_url: Annotated[str | None, typer.Option(help="Keep the series in this InfluxDB, not SQLite.")] = None,
) -> None:
    """Watch a simulated ward. Needs no server and no setting, and keeps nothing."""
    _prepare_process(logging.WARNING)
    from pulseward.cli.demo.run import run_demo

    with suppress(KeyboardInterrupt):
        run_demo(port, patients, duration, mqtt_url, influx_url)


def _prepare_process(level: int) -> None:
    # A request hands the interpreter back to a busy engine many times, and by default waits 5 ms to regain it.
    sys.setswitchinterval(0.0005)
    # Every thread waits for a collection, so here they must be short: a few milliseconds.
    gc.set_threshold(5000, 20, 100)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("pulseward").setLevel(level)
    for ending in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, ending) and (ending != "SIGHUP" or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN):
            signal.signal(getattr(signal, ending), signal.default_int_handler)
