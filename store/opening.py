"""Opens the stores that the settings name."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from pulseward.core.errors import UserError
from pulseward.core.settings import Settings
from pulseward.store.database import Database

if TYPE_CHECKING:
    from pulseward.store.series.interface import Series


@contextmanager
def sole_use(settings: Settings) -> Iterator[None]:
    _make_data_dir(settings)
    try:
        lock = FileLock(settings.data_dir / "engine.lock").acquire(blocking=False)
    except Timeout:
        raise UserError(f"another service uses {settings.data_dir}; stop it, or set PULSEWARD_DATA_DIR") from None
    with lock:
        yield


def open_records(settings: Settings) -> Database:
    _make_data_dir(settings)
    url = settings.database_url
    database = Database(url.get_secret_value() if url else f"sqlite:///{settings.data_dir / 'records.db'}")
    database.migrate()
    return database


def open_series(settings: Settings) -> "Series":
    if settings.influx_url is None:
        from pulseward.store.series.sqlite import SqliteSeries

        return SqliteSeries(settings.data_dir / "series.db")
    from pulseward.store.series.influx import InfluxSeries

    token = settings.influx_token
    return InfluxSeries(str(settings.influx_url), settings.influx_bucket, token.get_secret_value() if token else None)


def _make_data_dir(settings: Settings) -> None:
    try:
        # It holds patient data, so it is its owner's alone.
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot make {settings.data_dir} ({error.strerror}); correct PULSEWARD_DATA_DIR") from None
