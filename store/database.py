"""A connection to SQLite or PostgreSQL whose commits are on disk when they return."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import msgspec
import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError, NoSuchModuleError, ProgrammingError

from pulseward.core.errors import Unavailable, UserError

T = TypeVar("T")

_MIGRATIONS = Path(__file__).parent / "migrations"


class Database:
    def __init__(self, url: str) -> None:
        try:
            self._engine = sql.create_engine(
                _with_driver(sql.make_url(url)),
                hide_parameters=True,
                pool_size=20,
                max_overflow=200,
                json_serializer=lambda value: msgspec.json.encode(value).decode(),
                json_deserializer=msgspec.json.decode,
            )
        except (ArgumentError, NoSuchModuleError, ValueError, TypeError):
            raise UserError("PULSEWARD_DATABASE_URL is wrong: give sqlite:///FILE or postgresql://HOST/NAME") from None
        except ImportError as error:
            raise UserError(f"PULSEWARD_DATABASE_URL needs {error.name}; install Pulseward's `cluster` extra") from None
        self.is_sqlite = self._engine.dialect.name == "sqlite"
        # SQLite has one writer, and makes the others poll with growing pauses. Within a process a lock is prompter.
        self._turn: AbstractContextManager[object] = Lock() if self.is_sqlite else nullcontext()
        if self.is_sqlite:
            sql.event.listen(self._engine, "connect", _configure_sqlite)

    @contextmanager
    def reading(self) -> Iterator[sql.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (IntegrityError, ProgrammingError):
            raise
        except DBAPIError as error:
            cause = " ".join(str(error.orig).split())
            remedy = "check its disk and PULSEWARD_DATA_DIR" if self.is_sqlite else "check PULSEWARD_DATABASE_URL"
            raise Unavailable(f"cannot use the database {self._engine.url} ({cause}); {remedy}") from None

    @contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        """One transaction."""
        with self._turn, self.reading() as connection, connection.begin():
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                # Or a worker that hangs here would keep its locks, and no other could take over its shards.
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '10s'")
            yield connection

    def migrate(self) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        with self.writing() as connection:
            if not self.is_sqlite:
                # Workers that start together take turns.
                connection.exec_driver_sql("SELECT pg_advisory_xact_lock(7087)")
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
            try:
                command.upgrade(config, "head")
            except CommandError:
                raise UserError(f"the database {self._engine.url} is from a newer Pulseward; upgrade to it") from None

    def close(self) -> None:
        self._engine.dispose()


def _with_driver(url: sql.URL) -> sql.URL:
    """Hosting services give either name. SQLAlchemy knows one, and before 2.1 takes it for a driver that we lack."""
    return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgresql", "postgres") else url


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None
    for pragma in (
        "busy_timeout = 10000",
        "page_size = 16384",
        "journal_mode = WAL",
        "synchronous = FULL",
        "wal_autocheckpoint = 4000",
    ):
        connection.execute(f"PRAGMA {pragma}")


def upsert(
    connection: sql.Connection, table: sql.Table, rows: Iterable[Mapping[str, Any]], keep: Iterable[str] = ()
) -> None:
    """Insert rows, or update those whose primary key exists, apart from the columns in `keep`."""
    if rows := list(rows):
        connection.execute(_upsert(connection.dialect.name, table, frozenset(rows[0].keys() - keep)), rows)


@cache
def _upsert(dialect: str, table: sql.Table, columns: frozenset[str]) -> sqlite.Insert | postgresql.Insert:
    """Building it takes longer than running it, and leaves cycles for the collector."""
    insert, key = _insert(dialect, table), table.primary_key.columns.keys()
    changes = {name: insert.excluded[name] for name in sorted(columns.difference(key))}
    return (
        insert.on_conflict_do_update(index_elements=key, set_=changes) if changes else insert.on_conflict_do_nothing()
    )


def insert_new(connection: sql.Connection, table: sql.Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Leaves out those that a key of the table has already."""
    if rows:
        connection.execute(_insert(connection.dialect.name, table).on_conflict_do_nothing(), rows)


def _insert(dialect: str, table: sql.Table) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)


def greater(one: sql.ColumnElement[Any], other: sql.ColumnElement[Any] | int) -> sql.ColumnElement[Any]:
    """The two databases have different names for this."""
    return sql.case((one < other, other), else_=one)


def in_parts(keys: Iterable[T]) -> Iterator[list[T]]:
    """Few enough at a time for an `IN`."""
    remaining = iter(keys)
    return iter(lambda: list(islice(remaining, 5000)), [])


def as_struct(row: sql.Row[Any], kind: type[T]) -> T:
    # msgspec wants plain strings as keys, and SQLAlchemy's names are a subclass.
    return msgspec.convert({"".join(name): value for name, value in row._asdict().items()}, kind)
