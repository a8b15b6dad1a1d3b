"""Series in InfluxDB, through `/write` and InfluxQL `/query`: the one path that versions 1, 2 and 3 all accept."""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
from influxdb_client.client.influxdb_client import InfluxDBClient
from influxdb_client.rest import ApiException
from urllib3.exceptions import HTTPError

from pulseward.core import clock
from pulseward.core.errors import Conflict, Unavailable
from pulseward.store.series.interface import MEASUREMENTS, RETRACTED, Columns, PartlyWritten, Points
from pulseward.store.series.line_protocol import lines

log = logging.getLogger(__name__)

_TIMEOUT_MS = 20_000
_REQUEST_BYTES = 8 * 2**20
"""Keeps a request well under the 25 MB that InfluxDB 1 takes."""
_LOOKUPS_PER_REQUEST = 200
_PROBE = "pulseward"
_TOO_OLD = re.compile(r"points beyond retention policy|points outside retention policy(?!.*write window)")
"""Not just "retention": 1.12 names the retention policy in every partial write."""
_PERSONAL = re.compile(r"(patient|value)=\S+|unable to parse '[^']*")
"""Errors quote series keys and lines, and end up in the log and in pages."""

_Rows = list[list[float | None]]


class _Search(NamedTuple):
    columns: Sequence[str]
    measurement: str
    patient: str
    every: int | None = None
    newest_first: bool = False

    def statement(self, start: int, end: int, limit: int) -> str:
        buckets = f" GROUP BY time({self.every:d}ms) fill(none)" if self.every else ""
        select = _select(self.columns, self.measurement, "patient", start, end)
        return f"{select}{buckets}{' ORDER BY time DESC' * self.newest_first} LIMIT {limit:d}"


class _Rejected(Unavailable):
    def __init__(self, message: str, status: int, body: str) -> None:
        super().__init__(message)
        self.status, self.body = status, body


class InfluxSeries:
    def __init__(self, url: str, bucket: str, token: str | None = None) -> None:
        self._url, self._bucket = url.rstrip("/"), bucket
        # InfluxDB 1.6 has no tokens; it takes user:password as Basic authentication.
        login: dict[str, Any] = {"token": token, "auth_basic": ":" in token} if token else {}
        self._client = InfluxDBClient(self._url, timeout=_TIMEOUT_MS, **login)

    def write(self, batches: Sequence[Points]) -> None:
        refusals = self._send([points for points in batches if not points.may_repeat])
        # Last, so that the lookup sees the rest: InfluxDB itself would let a repeat replace the first value.
        for points in batches:
            if points.may_repeat and len(unstored := self._unstored(points)):
                refusals += self._send([unstored])
        if refusals:
            raise PartlyWritten(
                f"InfluxDB answered {refusals[0]}; lift that limit or give Pulseward a bucket of its own",
                lambda: [rest for points in batches if len(rest := self._unstored(points))],
            )

    def read(
        self, measurement: str, patient: str, fields: Sequence[str], start: int, end: int, every: int | None, limit: int
    ) -> Columns:
        if every:
            columns = [f'{summary}("{field}")' for field in fields for summary in ("mean", "min", "max")]
        else:
            columns = [f'"{field}"' for field in fields]
        search = _Search(columns, measurement, patient, every)
        return Columns.of(self._find(search, start, end, limit), len(columns))

    def scan(self, measurement: str, patient: str, fields: Sequence[str], start: int, end: int, limit: int) -> Columns:
        return self.read(measurement, patient, fields, start, end, None, limit)

    def read_last(
        self, measurement: str, patient: str, fields: Sequence[str], start: int, end: int, limit: int
    ) -> Columns:
        search = _Search([f'"{field}"' for field in fields], measurement, patient, newest_first=True)
        return Columns.of(self._find(search, start, end, limit)[::-1], len(fields))

    def delete(self, measurement: str, patient: str, start: int, end: int) -> None:
        self._query([f"DELETE {_rows(measurement, 'patient', start, end)}"], {"patient": patient})

    def expire(self, before: int) -> None:
        self._query(
            [f'DELETE FROM "{name}" WHERE time < {before * 10**6:d}' for name in (*MEASUREMENTS, RETRACTED, _PROBE)], {}
        )

    def check_writing(self) -> None:
        """A real point, since version 3 refuses an empty write and the others pass one with a full disk."""
        self._post(f"{_PROBE} alive=1 {clock.now() // clock.MINUTE * clock.MINUTE}\n".encode())

    def check_deletion(self) -> None:
        with self._explained():
            _, _, headers = self._client.api_client.call_api("/ping", "GET")
        if str(headers.get("X-Influxdb-Version", "")).lstrip("v").startswith("3"):
            raise Conflict(
                "InfluxDB 3 Core cannot delete rows, so nothing was changed; use InfluxDB 2, or drop the database"
            )

    def close(self) -> None:
        self._client.close()

    def _find(self, search: _Search, start: int, end: int, limit: int) -> _Rows:
        """In halves where version 3 will not open so many files at once, which is at about 72 hours of data."""
        try:
            return self._query([search.statement(start, end, limit)], {"patient": search.patient})[0]
        except Unavailable as error:
            step = search.every or 1
            middle = max((start + end) // 2 // step, start // step + 1) * step
            if "file limit" not in str(error) or middle >= end:
                raise
        first, second = [(start, middle), (middle, end)][:: -1 if search.newest_first else 1]
        rows = self._find(search, *first, limit)
        return rows + self._find(search, *second, limit - len(rows)) if len(rows) < limit else rows

    def _unstored(self, points: Points) -> Points:
        columns = [f'"{field}"' for field in points.fields]
        lookups = [
            (who, *period)
            for who in np.unique(points.who).tolist()
            for period in _periods(points.ts[points.who == who].tolist())
        ]
        stored: dict[tuple[int, int], Any] = {}
        for first in range(0, len(lookups), _LOOKUPS_PER_REQUEST):
            some = lookups[first : first + _LOOKUPS_PER_REQUEST]
            statements = [_select(columns, points.measurement, f"p{who}", start, end) for who, start, end in some]
            answers = self._query(statements, {f"p{who}": points.patients[who] for who, _, _ in some})
            for (who, _, _), rows in zip(some, answers, strict=True):
                found = Columns.of(rows, len(columns))
                stored |= {(who, ts): has for ts, has in zip(found.ts.tolist(), ~np.isnan(found.values), strict=True)}
        values = points.values.copy()
        for row, key in enumerate(zip(points.who.tolist(), points.ts.tolist(), strict=True)):
            known = stored.get(key, False)
            values[row, known] = np.nan
            stored[key] = known | ~np.isnan(values[row])
        return replace(points, values=values).without_blanks()

    def _send(self, batches: Sequence[Points]) -> list[str]:
        return [refusal for body in lines(batches, _REQUEST_BYTES) if (refusal := self._post(body))]

    def _post(self, body: bytes, path: str = "/write", precision: str = "ms") -> str | None:
        """Returns what InfluxDB said of any points that it left out, while it stored the rest."""
        write = partial(
            self._client.api_client.call_api,
            path,
            "POST",
            query_params=[("db", self._bucket), ("precision", precision)],
            header_params={"Content-Type": "text/plain"},
            body=body,
            _return_http_data_only=True,
        )
        try:
            with self._explained():
                write()
        except _Rejected as rejected:
            if rejected.status == 404:
                self._create_database()
                with self._explained():
                    write()
            elif rejected.status not in (400, 422):
                raise
            elif _TOO_OLD.search(rejected.body):
                # No retry will bring these within the retention period.
                log.warning("InfluxDB left out points older than it retains: %s", rejected.body)
            elif "partial write" in rejected.body:
                return rejected.body
            elif "line protocol parsing error" in rejected.body and path == "/write":
                # Version 3 has stored nothing. On its own path it stores what it can.
                return self._post(body, "/api/v3/write_lp", "millisecond")
            else:
                raise
        return None

    def _create_database(self) -> None:
        """Only InfluxDB 1 allows this. Version 3 makes a database when it is written to; version 2 needs an admin."""
        try:
            self._query([f'CREATE DATABASE "{self._bucket}"'], {})
        except Unavailable:
            remedy = "create it, or correct PULSEWARD_INFLUX_BUCKET and PULSEWARD_INFLUX_URL"
            raise Unavailable(f"InfluxDB at {self._url} has no bucket '{self._bucket}'; {remedy}") from None

    def _query(self, statements: Sequence[str], parameters: dict[str, str]) -> list[_Rows]:
        with self._explained():
            reply = self._client.api_client.call_api(
                "/query",
                "POST",
                query_params=[("db", self._bucket), ("epoch", "ms")],
                header_params={"Content-Type": "application/x-www-form-urlencoded"},
                post_params=[("q", ";".join(statements)), ("params", json.dumps(parameters))],
                _return_http_data_only=True,
                _preload_content=False,
            )
            results = msgspec.json.decode(reply.data, type=_Reply).results
        for result in results:
            # InfluxDB 1 answers 200 before it knows whether the statement works.
            if result.error and "database not found" not in result.error:
                raise Unavailable(f"InfluxDB at {self._url} could not answer: {result.error}")
        answers = [[row for series in result.series for row in series.values] for result in results]
        return answers + [[]] * (len(statements) - len(answers))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ApiException as error:
            said = error.body.decode(errors="replace") if isinstance(error.body, bytes) else str(error.body)
            body = _PERSONAL.sub("...", " ".join(said.split()))[:300]
            remedy = "check PULSEWARD_INFLUX_TOKEN" if error.status in (401, 403) else "see its log"
            message = f"InfluxDB at {self._url} answered {error.status} ({body}); {remedy}"
            raise _Rejected(message, error.status, body) from None
        except (HTTPError, OSError, msgspec.DecodeError) as error:
            cause = type(error).__name__
            raise Unavailable(
                f"cannot reach InfluxDB at {self._url} ({cause}); start it or set PULSEWARD_INFLUX_URL"
            ) from None


def _select(columns: Sequence[str], measurement: str, parameter: str, start: int, end: int) -> str:
    return f"SELECT {', '.join(columns)} {_rows(measurement, parameter, start, end)}"


def _rows(measurement: str, parameter: str, start: int, end: int) -> str:
    return (
        f'FROM "{measurement}" WHERE "patient" = ${parameter} AND time >= {start * 10**6:d} AND time < {end * 10**6:d}'
    )


def _periods(times: list[int], apart: int = 600_000) -> list[tuple[int, int]]:
    """Few periods that cover the times, so that two readings a month apart do not fetch the month."""
    periods: list[tuple[int, int]] = []
    for ts in sorted(times):
        start = periods.pop()[0] if periods and ts - periods[-1][1] < apart else ts
        periods.append((start, ts + 1))
    return periods


class _Series(msgspec.Struct):
    values: list[list[float | None]] = []


class _Result(msgspec.Struct):
    series: list[_Series] = []
    error: str | None = None


class _Reply(msgspec.Struct):
    results: list[_Result]
