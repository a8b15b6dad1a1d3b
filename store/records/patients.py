"""Patients as the engine knows them: their latest values, clinical work-ups and confirmed diagnoses."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, delete, func, select

from pulseward.core import clock
from pulseward.core.clock import MINUTE
from pulseward.core.columns import Floats, Ints, Records
from pulseward.core.vitals import HORIZON, NAMES, VITALS
from pulseward.engine.records import Entry, Outcome, Withdrawn, WorkUp
from pulseward.store.database import in_parts, upsert
from pulseward.store.programme import journals
from pulseward.store.records import key_values, urgency, visibility
from pulseward.store.records.admissions import Admission
from pulseward.store.records.search import conditions
from pulseward.store.records.users import User
from pulseward.store.tables import admissions, mutes, outcomes, patients, work_ups

TREND_VITALS, TREND, TREND_STEP = NAMES[:3], 30, 2 * MINUTE


class Forecast(NamedTuple):
    risk: float
    ts: int
    inputs: NDArray[np.float32]

    def holds(self, now: int) -> bool:
        return now - self.ts <= HORIZON


class Rows(NamedTuple):
    """Some patients' rows, as columns."""

    ids: list[str]
    urgency: Ints
    latest: Floats
    forecasts: Records
    trends: NDArray[np.uint16]
    trend_steps: Ints
    journals: Sequence[Entry] = ()


class Patient(NamedTuple):
    id: str
    latest: Floats
    """Per vital, the newest value and its time; the time is 0 if there is none."""
    forecast: Forecast | None
    trend: NDArray[np.uint16]
    trend_step: int
    admission: Admission
    work_up: WorkUp
    cad: bool | None
    paused_until: int | None


def save_rows(connection: Connection, shard: int, rows: Rows) -> None:
    """A patient stays in the shard that first wrote their row."""
    columns: dict[str, Iterable[object]] = {
        "id": rows.ids,
        "shard": [shard] * len(rows.ids),
        "urgency": rows.urgency.tolist(),
        "latest": map(np.ndarray.tobytes, rows.latest.astype("<f8")),
        "forecast": rows.forecasts["risk"].tolist(),
        "forecast_ts": rows.forecasts["ts"].tolist(),
        "forecast_inputs": map(np.ndarray.tobytes, rows.forecasts["inputs"].astype("<f4")),
        "trend": map(np.ndarray.tobytes, rows.trends.astype("<u2")),
        "trend_step": rows.trend_steps.tolist(),
        "since_ts": [clock.now()] * len(rows.ids),
    }
    # Thousands of rows a second pass here, and SQLAlchemy's handling of each would cost more than the database's.
    blanks = ", ".join(["?" if connection.dialect.paramstyle == "qmark" else "%s"] * len(columns))
    changes = ", ".join(f"{name} = excluded.{name}" for name in columns if name not in ("id", "shard", "since_ts"))
    statement = (
        f"INSERT INTO patients ({', '.join(columns)}) VALUES ({blanks}) ON CONFLICT (id) DO UPDATE SET {changes}"
    )
    values = zip(*columns.values(), strict=True)
    while some := list(islice(values, 1000)):
        connection.exec_driver_sql(statement, some)
    journals.save(connection, rows.journals)


def save_work_ups(connection: Connection, changed: Sequence[WorkUp]) -> None:
    upsert(connection, work_ups, {work_up.patient: msgspec.structs.asdict(work_up) for work_up in changed}.values())


def save_outcomes(connection: Connection, changed: Sequence[Outcome | Withdrawn]) -> None:
    for outcome in changed:
        position = key_values.count_on(connection, "outcomes", 1)
        if isinstance(outcome, Withdrawn):
            connection.execute(delete(outcomes).where(outcomes.c.patient == outcome.patient))
            continue
        upsert(connection, outcomes, [msgspec.structs.asdict(outcome) | {"position": position}], keep=["position"])


def in_shard(shard: int, patient: ColumnElement[Any]) -> ColumnElement[bool]:
    return patient.in_(select(patients.c.id).where(patients.c.shard == shard))


def elsewhere(connection: Connection, shard: int, ids: Iterable[str]) -> dict[str, int]:
    """The shard of each of these patients who belongs to another than this one."""
    others = select(patients.c.id, patients.c.shard).where(patients.c.shard != shard)
    rows = (row for some in in_parts(ids) for row in connection.execute(others.where(patients.c.id.in_(some))))
    return {row.id: row.shard for row in rows}


def count(connection: Connection) -> int:
    return connection.scalar(select(func.count(patients.c.id))) or 0


def all_work_ups(connection: Connection, shard: int) -> list[WorkUp]:
    return [
        WorkUp(*row)
        for row in connection.execute(
            select(work_ups).where(in_shard(shard, work_ups.c.patient)).order_by(work_ups.c.ts)
        )
    ]


def all_outcomes(connection: Connection) -> list[Outcome]:
    """In the order in which they were learned."""
    return [Outcome(*row[:-1]) for row in connection.execute(select(outcomes).order_by(outcomes.c.position))]


def all_ids(connection: Connection, shard: int) -> set[str]:
    return set(connection.scalars(select(patients.c.id).where(patients.c.shard == shard)))


def all_latest(connection: Connection, shard: int) -> dict[str, Floats]:
    return {
        patient: _latest(packed)
        for patient, packed in connection.execute(
            select(patients.c.id, patients.c.latest).where(patients.c.shard == shard)
        )
    }


def exists(connection: Connection, patient: str) -> bool:
    return connection.scalar(select(patients.c.id).where(patients.c.id == patient)) is not None


def get(connection: Connection, user: User, patient: str) -> Patient | None:
    return next(iter(_read(connection, _ids(user).where(patients.c.id == patient))), None)


def by_id(
    connection: Connection, user: User, after: str, limit: int, search: str, discharged: bool | None
) -> list[Patient]:
    query = _ids(user, search, discharged).where(patients.c.id > after)
    return _read(connection, query.order_by(patients.c.id).limit(limit))


def by_urgency(
    connection: Connection, user: User, skip: int, limit: int, search: str, discharged: bool | None
) -> list[Patient]:
    query = _ids(user, search, discharged).order_by(urgency.with_cleared_alerts().desc(), patients.c.id)
    return _read(connection, query.offset(skip).limit(limit))


def count_monitored(connection: Connection, user: User) -> int:
    return connection.scalar(select(func.count()).select_from(_ids(user, discharged=False).subquery())) or 0


def is_monitored(user: User, search: str) -> ColumnElement[bool]:
    """A condition on `patients`: this user's, not discharged, and found by these words."""
    condition: ColumnElement[bool] = _ids(user, search, discharged=False).whereclause
    return condition


def _ids(user: User, search: str = "", discharged: bool | None = None) -> Any:
    query = select(patients.c.id).where(visibility.visible_to(user, patients.c.id))
    if discharged is not None:
        gone = patients.c.id.in_(select(admissions.c.patient).where(admissions.c.discharged))
        query = query.where(gone if discharged else ~gone)
    return query.where(*conditions(search))


_WHOLE = (
    select(patients, outcomes.c.cad, mutes.c.until, *work_ups.c[1:], *admissions.c[1:])
    .outerjoin(work_ups, work_ups.c.patient == patients.c.id)
    .outerjoin(outcomes, outcomes.c.patient == patients.c.id)
    .outerjoin(admissions, admissions.c.patient == patients.c.id)
    .outerjoin(mutes, (mutes.c.patient == patients.c.id) & (mutes.c.kind == ""))
)


def _read(connection: Connection, query: Any) -> list[Patient]:
    """The ids first, so that only their rows are joined."""
    ids, found = list(connection.scalars(query)), {}
    rows = connection.execute(_WHOLE.where(patients.c.id.in_(ids)))
    names = ["".join(name) for name in rows.keys()]  # noqa: SIM118
    for row in (dict(zip(names, values, strict=True)) for values in rows):
        patient, inputs = row["id"], np.frombuffer(row["forecast_inputs"], "<f4")
        found[patient] = Patient(
            id=patient,
            latest=_latest(row["latest"]),
            forecast=Forecast(row["forecast"], row["forecast_ts"], inputs) if row["forecast_ts"] else None,
            trend=np.frombuffer(row["trend"], "<u2").reshape(-1, TREND),
            trend_step=row["trend_step"],
            admission=msgspec.convert({**row, "patient": patient}, Admission)
            if row["monitoring"]
            else Admission(patient),
            work_up=msgspec.convert({**row, "patient": patient}, WorkUp) if row["ts"] else WorkUp(patient, {}),
            cad=row["cad"],
            paused_until=row["until"],
        )
    return [found[patient] for patient in ids if patient in found]


def _latest(packed: bytes) -> Floats:
    return np.frombuffer(packed.ljust(len(VITALS) * 16, b"\0"), "<f8").reshape(-1, 2)
