"""Series in a SQLite file of their own, for a site with no InfluxDB."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from pulseward.core.rhythm import COUNTS
from pulseward.core.vitals import NAMES
from pulseward.engine.scores.registry import EXERCISE
from pulseward.store.database import Database
from pulseward.store.series.interface import MEASUREMENTS, RETRACTED, Columns, Points


class SqliteSeries:
    """A table per measurement, ordered by patient and time. Like InfluxDB, it gains a column when a field is new."""

    def __init__(self, path: Path) -> None:
        self._database = Database(f"sqlite:///{path}")
        with self._database.writing() as connection:
            for measurement, fields in (MEASUREMENTS | {RETRACTED: NAMES}).items():
                key = "patient TEXT, ts INTEGER, PRIMARY KEY (patient, ts)"
                connection.exec_driver_sql(f"CREATE TABLE IF NOT EXISTS {measurement} ({key}) WITHOUT ROWID")
                known = {column.name for column in connection.exec_driver_sql(f"PRAGMA table_info({measurement})")}
                versioned = set(fields) - {EXERCISE, *COUNTS} if measurement == "scores" else set()
                kinds = dict.fromkeys(fields, "REAL") | {f"{field}_model": "TEXT" for field in sorted(versioned)}
                for field, kind in kinds.items():
                    if field not in known:
                        connection.exec_driver_sql(f"ALTER TABLE {measurement} ADD COLUMN {field} {kind}")

    def write(self, batches: Sequence[Points]) -> None:
        with self._database.writing() as connection:
            for points in filter(len, batches):
                used = np.flatnonzero(~np.isnan(points.values).all(axis=0))
                fields = [points.fields[column] for column in used]
                columns = points.values[:, used].T.tolist()
                if points.model:
                    fields.append(f"{fields[0]}_model")
                    columns.append([points.model] * len(points))
                merge = (
                    "{0} = coalesce({0}, excluded.{0})" if points.may_repeat else "{0} = coalesce(excluded.{0}, {0})"
                )
                statement = (
                    f"INSERT INTO {points.measurement} (patient, ts, {', '.join(fields)})"
                    f" VALUES (?, ?{', ?' * len(fields)})"
                    f" ON CONFLICT (patient, ts) DO UPDATE SET {', '.join(map(merge.format, fields))}"
                )
                patients = [points.patients[who] for who in points.who.tolist()]
                # SQLite stores NaN as NULL.
                rows = zip(patients, points.ts.tolist(), *columns, strict=True)
                connection.exec_driver_sql(statement, list(rows))

    def read(
        self, measurement: str, patient: str, fields: Sequence[str], start: int, end: int, every: int | None, limit: int
    ) -> Columns:
        if every:
            columns = [f"{summary}({field})" for field in fields for summary in ("avg", "min", "max")]
            time, tail = f"ts - ts % {every:d}", "GROUP BY 1"
        else:
            columns = list(fields)
            time, tail = "ts", ""
        query = f"{_select([time, *columns], measurement, fields)} {tail} ORDER BY 1 LIMIT {limit:d}"
        return Columns.of(self._rows(query, patient, start, end), len(columns))

    def scan(self, measurement: str, patient: str, fields: Sequence[str], start: int, end: int, limit: int) -> Columns:
        # As one row of texts. Each row that is fetched must wait for the interpreter, which a busy engine mostly has.
        points = f"{_select(['ts', *fields], measurement, fields)} ORDER BY 1 LIMIT {limit:d}"
        columns = ", ".join(f"json_group_array({name})" for name in ("ts", *fields))
        with self._database.reading() as connection:
            times, *texts = connection.exec_driver_sql(f"SELECT {columns} FROM ({points})", (patient, start, end)).one()
        ts = np.array(msgspec.json.decode(times), np.int64)
        values, order = np.full((len(ts), len(fields)), np.nan), np.argsort(ts, kind="stable")
        for column, text in enumerate(texts):
            if text.count("null") < len(ts):
                values[:, column] = msgspec.json.decode(text)
        return Columns(ts[order], values[order])

    def read_last(
        self, measurement: str, patient: str, fields: Sequence[str], start: int, end: int, limit: int
    ) -> Columns:
        query = f"{_select(['ts', *fields], measurement, fields)} ORDER BY 1 DESC LIMIT {limit:d}"
        return Columns.of(self._rows(query, patient, start, end)[::-1], len(fields))

    def delete(self, measurement: str, patient: str, start: int, end: int) -> None:
        with self._database.writing() as connection:
            statement = f"DELETE FROM {measurement} WHERE patient = ? AND ts >= ? AND ts < ?"
            connection.exec_driver_sql(statement, (patient, start, end))

    def expire(self, before: int) -> None:
        for measurement in (*MEASUREMENTS, RETRACTED):
            patient, following = "", f"SELECT min(patient) FROM {measurement} WHERE patient > ?"
            # A patient at a time, which the key finds at once and which keeps each transaction short.
            while patient is not None:
                self.delete(measurement, patient, 0, before)
                with self._database.reading() as connection:
                    patient = connection.exec_driver_sql(following, (patient,)).scalar_one()

    def check_writing(self) -> None:
        with self._database.writing() as connection:
            # A page must be written, or a full disk would pass.
            connection.exec_driver_sql("PRAGMA user_version = 0")

    def check_deletion(self) -> None:
        """SQLite always can."""

    def close(self) -> None:
        self._database.close()

    def _rows(self, query: str, patient: str, start: int, end: int) -> list[tuple[float | None, ...]]:
        with self._database.reading() as connection:
            return [tuple(row) for row in connection.exec_driver_sql(query, (patient, start, end))]


def _select(columns: Sequence[str], measurement: str, fields: Sequence[str]) -> str:
    return (
        f"SELECT {', '.join(columns)} FROM {measurement} WHERE patient = ? AND ts >= ? AND ts < ?"
        f" AND coalesce(NULL, {', '.join(fields)}) NOT NULL"
    )
