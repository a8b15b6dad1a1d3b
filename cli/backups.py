"""Commands that back up and restore the data folder."""

import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from pulseward.core.errors import UserError

if TYPE_CHECKING:
    from pulseward.core.settings import Settings


def backup(file: Annotated[Path, Argument(help="The zip file to write.")]) -> None:
    """Copy the records, the models and any series in SQLite to one file, while the service runs."""
    from pulseward.store.backup import back_up

    settings = _settings()
    back_up(settings.data_dir, file, settings.forecast_model)
    if settings.forecast_model and not settings.forecast_model.is_file():
        print(f"The forecast model {settings.forecast_model} is missing, and so is not included.", file=sys.stderr)
    print(
        f"Wrote {file}."
        + " The series are in InfluxDB; back that up next, with its own tool." * bool(settings.influx_url)
    )


def restore(file: Annotated[Path, Argument(help="A file from `pulseward backup`.")]) -> None:
    """Put a backup into the data folder, with the service stopped. What was there is moved aside."""
    from pulseward.store.backup import FORECAST, restore
    from pulseward.store.opening import sole_use

    settings = _settings()
    with sole_use(settings):
        aside, report = restore(file, settings.data_dir)
    print(f"Restored {settings.data_dir}." + f" What it held is now in {aside}." * bool(aside))
    print(*report, sep="\n")
    if (settings.data_dir / FORECAST).exists():
        print(_place_forecast(settings.data_dir / FORECAST, settings.forecast_model))
    print("Patients and alerts that came after the backup are not listed, and open ones will page nobody.")
    print("Repeat any change of roles, teams or destinations that was made since the backup.")


def _place_forecast(restored: Path, configured: Path | None) -> str:
    """A file that is there already is never replaced."""
    if configured:
        with suppress(OSError):
            if not configured.exists():
                configured.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(restored, configured)
            if configured.read_bytes() == restored.read_bytes():
                return f"The backup's forecast model is at {configured}."
    return f"To use the backup's forecast model, set PULSEWARD_FORECAST_MODEL to {restored.resolve()}."


def _settings() -> "Settings":
    from pulseward.core.settings import Settings

    settings = Settings.from_environment()
    if settings.database_url:
        raise UserError("the records are at PULSEWARD_DATABASE_URL; use that database's own tool, such as pg_dump")
    return settings
