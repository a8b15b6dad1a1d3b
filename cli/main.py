"""The `pulseward` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import gc
import io
import os
import sys
from typing import Annotated

import typer

from pulseward.cli import (
    backups,
    datasets,
    devices,
    ecg,
    models,
    offline,
    publishing,
    reproduce,
    service,
    stream_training,
    training,
    users,
)
from pulseward.core.errors import UserError

app = typer.Typer(
    help="Streaming cardiac monitoring: MQTT readings in; history, scores and alerts out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(service.demo, service.serve, service.prepare, publishing.simulate, publishing.replay),
    *(offline.backtest, offline.check, ecg.ecg, training.train, training.evaluate, training.predict),
    *(backups.backup, backups.restore),
    *(reproduce.reproduce, stream_training.train_forecast, stream_training.train_imputer, stream_training.train_rhythm),
):
    app.command()(command)
app.add_typer(models.app, name="models")
app.add_typer(datasets.app, name="datasets")
app.add_typer(users.app, name="user")
app.add_typer(devices.app, name="device")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        print("pulseward", metadata.version("pulseward"))
        raise typer.Exit


@app.callback()
def before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    # A letter that the console's code page lacks is shown as an escape, as Python does on standard error.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def main() -> None:
    # With huge pages, one patient's row would bring two megabytes of untouched state into memory.
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    # Batches make many short-lived objects and no cycles, so the collector's usual pace only costs time.
    gc.set_threshold(50_000, 20, 100)
    try:
        app()
    except UserError as error:
        sys.exit(f"pulseward: {error}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"pulseward: cannot use {error.filename}: {error.strerror}")
    finally:
        # Or Python would search all the libraries' objects for cycles on its way out, for up to a second.
        gc.freeze()
