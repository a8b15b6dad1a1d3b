"""The data folder as one zip file, taken while the service runs."""

import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from pulseward.core import clock
from pulseward.core.errors import Unavailable, UserError
from pulseward.store.carrying_over import carry_over
from pulseward.store.database import Database
from pulseward.store.records import devices, patients, teams, users

_DATABASES = ("records.db", "series.db")
"""In this order, the copy of the series holds at least all that the copy of the log counts as sent."""
FORECAST = Path("models/forecast.json")
"""Where a backup holds the site's own forecast model, whose file may lie anywhere."""


class Restored(NamedTuple):
    aside: Path | None
    """The folder into which the earlier contents were moved."""
    report: list[str]


def back_up(data_dir: Path, archive: Path, forecast_model: Path | None = None) -> None:
    if not (data_dir / _DATABASES[0]).is_file():
        raise UserError(f"{data_dir} holds no records; set PULSEWARD_DATA_DIR to the service's data folder")
    if archive.exists():
        raise UserError(f"{archive} exists; give the name of a new file")
    with tempfile.TemporaryDirectory(dir=archive.resolve().parent, prefix=".backup-") as scratch:
        draft = Path(scratch, "draft.zip")
        draft.touch(0o600)
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
            for name in (name for name in _DATABASES if (data_dir / name).is_file()):
                try:
                    with closing(sqlite3.connect(data_dir / name)) as live:
                        live.execute("VACUUM INTO ?", [f"{scratch}/{name}"])
                except sqlite3.Error as error:
                    raise UserError(f"cannot copy {data_dir / name} ({error}); check both disks") from None
                packed.write(Path(scratch, name), name)
            models = {file.relative_to(data_dir): file for file in data_dir.glob("models/v*/*")}
            if (forecast := forecast_model or data_dir / FORECAST).is_file():
                models[FORECAST] = forecast
            for place, file in models.items():
                packed.write(file, place)
        draft.rename(archive)


def restore(archive: Path, data_dir: Path) -> Restored:
    """Nothing is deleted: what the folder held is moved into a folder within it."""
    with tempfile.TemporaryDirectory(dir=data_dir, prefix=".restore-") as scratch:
        try:
            with zipfile.ZipFile(archive) as packed:
                packed.extractall(
                    scratch, [_DATABASES[0], *(name for name in packed.namelist() if name != _DATABASES[0])]
                )
            for name in (name for name in _DATABASES if Path(scratch, name).exists()):
                _verify(Path(scratch, name))
        except (zipfile.BadZipFile, KeyError, EOFError, zlib.error, sqlite3.Error):
            raise UserError(f"{archive} is damaged, or is not from `pulseward backup`; nothing was changed") from None
        report = _bring_up_to_date(Path(scratch), data_dir / _DATABASES[0])
        present = [path for pattern in ("records.db*", "series.db*", "models") for path in data_dir.glob(pattern)]
        aside = data_dir / f"replaced-{clock.now()}"
        for path in present:
            aside.mkdir(exist_ok=True)
            path.rename(aside / path.name)
        for path in Path(scratch).iterdir():
            shutil.move(path, data_dir / path.name)
    return Restored(aside if present else None, report)


def _verify(database: Path) -> None:
    with closing(sqlite3.connect(database)) as copy:
        if copy.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise sqlite3.DatabaseError
        if database.name == _DATABASES[0]:
            copy.execute("SELECT version_num FROM alembic_version")


def _bring_up_to_date(unpacked: Path, replaced: Path) -> list[str]:
    with closing(Database(f"sqlite:///{unpacked / _DATABASES[0]}")) as records:
        records.migrate()
        changes = _carried_over(records, replaced)
        with records.reading() as connection:
            counts = patients.count(connection), len(users.everyone(connection)), len(devices.every(connection))
            if not teams.to_call(connection, None, 0, about_system=True):
                changes.append("No physician or admin has a token, so nobody is paged; run `pulseward user token`.")
    return ["Patients: {}. Users: {}. Devices: {}.".format(*counts), *changes]


def _carried_over(records: Database, replaced: Path) -> list[str]:
    unknown = ["There were no readable later records, so repeat any revocation or erasure made since the backup."]
    if not replaced.exists():
        return unknown
    try:
        with closing(Database(f"sqlite:///{replaced}")) as later, later.reading() as old, records.writing() as new:
            return carry_over(new, old)
    except Unavailable:
        # Their damage may be the very reason for restoring.
        return unknown
