"""Commands that need no running service."""

import os
import sys
from collections import Counter
from functools import reduce
from pathlib import Path
from typing import Annotated

import typer

from pulseward.cli.progress import progress_bar
from pulseward.cli.recording import Columns, Dates, Patient, Timezone, load_recording
from pulseward.core.errors import UserError
from pulseward.core.profiles import Profile


def backtest(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Readings files, and ECGs as WFDB .hea or EDF files.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write readings.csv, alerts.csv and any rhythms.")],
    profile: Annotated[Profile, typer.Option(case_sensitive=False, help="Where the patients are.")] = Profile.WARD,
    limit: Annotated[
        list[str] | None, typer.Option(metavar="NAME=NUMBER", help="Change a threshold. Repeatable.")
    ] = None,
    patient: Patient = None,
    columns: Columns = None,
    timezone: Timezone = None,
    dates: Dates = None,
    lead: Annotated[str | None, typer.Option(metavar="NAME", help="Of an ECG; by default, the first.")] = None,
) -> None:
    """Run readings files and ECGs through the engine, with no services."""
    from pulseward.alerts.monitoring import Policy
    from pulseward.core.clock import spoken
    from pulseward.core.readings import Readings
    from pulseward.core.settings import Settings
    from pulseward.engine.backtest import backtest
    from pulseward.engine.engine import Setup
    from pulseward.files.ecg_file import is_ecg_file, read_ecg
    from pulseward.models.forecast.model import ForecastModel, shipped_forecast

    for file in files:
        if file.resolve() in {(out / f"{name}.csv").resolve() for name in ("readings", "alerts", "beats", "rhythms")}:
            raise UserError(f"the results would overwrite {file}; give another --out")
    thresholds, settings = _thresholds(limit or []), Settings.from_environment()
    setup = Setup(
        Policy(profile, {profile: thresholds}),
        forecast_model=ForecastModel.load(settings.forecast_model) if settings.forecast_model else shipped_forecast(),
        learns=settings.online_learning,
    )
    tables = [load_recording(file, columns, timezone, dates, patient) for file in files if not is_ecg_file(file)]
    segments = [each for file in files if is_ecg_file(file) for each in read_ecg(file, patient, lead, timezone)]
    readings = reduce(Readings.joined, tables) if tables else Readings.none()
    if len(tables) > 1:
        readings = readings.take(readings.ts.argsort(kind="stable"))
    with progress_bar("Backtest", len(readings) + sum(len(each.samples) for each in segments)) as advance:
        alerts = backtest(readings, setup, out, advance, segments)
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in Counter(alert.kind for alert in alerts).most_common())
    read = [f"{len(readings):,} readings"] * bool(tables)
    read += [f"{spoken(sum(each.end - each.ts for each in segments))} of ECG"] * bool(segments)
    patients = {*readings.patients, *(each.patient for each in segments)}
    print(f"{' and '.join(read)} of {len(patients):,} patients; alerts: {kinds or 'none'}. See {out}/.")


def check(
    payload: Annotated[
        str, typer.Argument(help="The JSON itself, a file that holds it, or - for standard input.")
    ] = "-",
    topic: Annotated[str, typer.Option(help="The topic that it would be published on.")] = "patients/example/vitals",
) -> None:
    """Show how a payload would be read, or why not. Exits with 1 if any of it would be refused."""
    from pulseward.ingest.explanation import explain

    if payload == "-":
        sent = sys.stdin.buffer.read()
    elif payload.endswith(".json") or os.path.isfile(payload):  # noqa: PTH113 (Path.is_file raises on long text)
        sent = Path(payload).read_bytes()
    else:
        sent = os.fsencode(payload)
    lines, accepted = explain(topic, sent)
    print(*lines, sep="\n")
    raise typer.Exit(0 if accepted else 1)


def _thresholds(pairs: list[str]) -> dict[str, float]:
    from pulseward.alerts.limits import changed_limits, check_order, check_thresholds

    try:
        thresholds = {name: float(number) for name, number in (pair.split("=") for pair in pairs)}
    except ValueError:
        raise UserError("give --limit as a name and a number, such as hr.above.medium=120") from None
    check_thresholds(thresholds)
    check_order(changed_limits(thresholds, {}), thresholds, thresholds)
    return thresholds
