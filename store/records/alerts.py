"""Alerts as they stand, and the numbered events that brought them there."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, case, delete, func, insert, or_, select, tuple_, update

from pulseward.alerts.alert import SYSTEM, Alert, AlertEvent, Change, Priority
from pulseward.alerts.paging import Mute
from pulseward.store.database import Database, in_parts, upsert
from pulseward.store.records import key_values, visibility
from pulseward.store.records.patients import in_shard
from pulseward.store.records.users import User
from pulseward.store.tables import admissions, alert_events, alerts, calls, mutes

_SEARCHABLE = set(alerts.c.keys()) - {"position", "alert", "shown_ts", "answered_ts"}
_SAVED_AT_ONCE = 1000
CURSOR = "[0-9]{1,15}-[0-9]{1,18}"


class Listed(NamedTuple):
    position: int
    alert: Alert
    patient_name: str | None
    bed: str | None

    @property
    def cursor(self) -> str:
        return f"{self.alert.onset_ts}-{self.position}"


class Happened(NamedTuple):
    id: int
    ts: int
    event: AlertEvent
    patient_name: str | None
    bed: str | None


def save(connection: Connection, events: Sequence[AlertEvent], now: int) -> None:
    # When a gateway fails, a whole ward falls silent in one step, and each event takes kilobytes on its way to SQL.
    for first in range(0, len(events), _SAVED_AT_ONCE):
        _save(connection, events[first : first + _SAVED_AT_ONCE], now)


def _save(connection: Connection, events: Sequence[AlertEvent], now: int) -> None:
    numbered = list(enumerate(events, key_values.count_on(connection, "alert_events", len(events)) - len(events) + 1))
    about = (
        {"id": number, "ts": now, "alert_id": e.alert.id, "patient": e.alert.patient} | e._asdict()
        for number, e in numbered
    )
    connection.execute(insert(alert_events), list(about))
    standing: dict[str, dict[str, Any]] = {}
    for number, (_, alert, *_) in numbered:
        columns = {name: getattr(alert, name) for name in _SEARCHABLE}
        standing[alert.id] = columns | {"alert": alert, "position": standing.get(alert.id, {}).get("position", number)}
    upsert(connection, alerts, (row | {"shown_ts": now} for row in standing.values()), keep=["position", "shown_ts"])
    _note_for_reports(connection, numbered, now)


def _note_for_reports(connection: Connection, numbered: Sequence[tuple[int, AlertEvent]], now: int) -> None:
    """Calls, since their events are trimmed long before the alert; and the first acknowledgement, which news undoes."""
    made = [
        {"alert_id": alert.id, "event": number, "ts": now, "patient": alert.patient, "kind": alert.kind}
        for number, (_, alert, notify, *_) in numbered
        if notify
    ]
    if made:
        connection.execute(insert(calls), made)
    if answered := [event.alert.id for _, event in numbered if event.change is Change.ACKNOWLEDGED]:
        first = alerts.c.id.in_(answered), alerts.c.answered_ts.is_(None)
        connection.execute(update(alerts).where(*first).values(answered_ts=now))


def save_pauses(connection: Connection, changed: Sequence[Mute], now: int) -> None:
    if changed:
        upsert(connection, mutes, [mute._asdict() | {"kind": mute.kind or ""} for mute in changed])
        connection.execute(delete(mutes).where(mutes.c.until <= now))


def paused_until(connection: Connection, patients: Collection[str]) -> dict[str, int]:
    query = select(mutes.c.patient, mutes.c.until).where(mutes.c.patient.in_(patients))
    return dict(connection.execute(query).tuples().all())


def last_event_id(connection: Connection) -> int:
    return key_values.count(connection, "alert_events")


def events_between(connection: Connection, user: User, after: int, up_to: int) -> list[Happened]:
    visible = visibility.visible_to(user, alert_events.c.patient)
    return _happened(connection, alert_events.c.id > after, alert_events.c.id <= up_to, visible)


def timeline(connection: Connection, alert_id: str) -> list[Happened]:
    return _happened(connection, alert_events.c.alert_id == alert_id)


def listed(
    connection: Connection,
    user: User,
    after: str | None,
    limit: int,
    period: tuple[int | None, int | None] = (None, None),
    **equal: object,
) -> list[Listed]:
    """Latest onset first, of those that were active within `period`. `equal` filters on what it gives a value."""
    columns = dict(alerts.c.items()) | {"team": admissions.c.team}
    query = _with_patient(select(alerts.c.position, alerts.c.alert), alerts.c.patient)
    query = query.where(visibility.visible_to(user, alerts.c.patient))
    query = query.where(*(columns[name] == value for name, value in equal.items() if value is not None))
    start, end = period
    if start is not None:
        query = query.where(or_(alerts.c.cleared_ts.is_(None), alerts.c.cleared_ts >= start))
    if end is not None:
        query = query.where(alerts.c.onset_ts <= end)
    order = alerts.c.onset_ts, alerts.c.position
    if after:
        query = query.where(tuple_(*order) < tuple(map(int, after.split("-"))))
    rows = connection.execute(query.order_by(*(column.desc() for column in order)).limit(limit))
    return [Listed(position, _alert(alert), name, bed) for position, alert, name, bed in rows]


def open_of(connection: Connection, patients: Collection[str], most: int) -> list[Alert]:
    """For each patient, the active ones first, then the gravest, then the newest."""
    rank = case({priority.value: priority.rank for priority in Priority}, value=alerts.c.priority)
    order = alerts.c.active.desc(), rank.desc(), alerts.c.onset_ts.desc()
    place = func.row_number().over(partition_by=alerts.c.patient, order_by=order).label("place")
    placed = select(alerts.c.id, place).where(alerts.c.patient.in_(patients), alerts.c.open == True).subquery()  # noqa: E712
    query = select(alerts.c.alert).join(placed, placed.c.id == alerts.c.id).where(placed.c.place <= most)
    return [_alert(alert) for alert in connection.scalars(query.order_by(placed.c.place))]


def counts(connection: Connection, user: User) -> dict[str, int]:
    """Active alerts by priority, and unacknowledged ones."""
    conditions: dict[str, ColumnElement[bool]] = {
        priority.value: alerts.c.active & (alerts.c.priority == priority) for priority in Priority
    }
    conditions["unacknowledged"] = ~alerts.c.acknowledged
    query = select(*(func.count(case((condition, 1))) for condition in conditions.values()))
    row = connection.execute(query.where(alerts.c.open == True, visibility.visible_to(user, alerts.c.patient))).one()  # noqa: E712
    return dict(zip(conditions, row, strict=True))


class StoredHistory:
    """The lifecycle's view of the committed alerts."""

    def __init__(self, database: Database, shard: int, until_done: Callable[[Callable[[], Any]], Any]) -> None:
        self._database, self._insist = database, until_done
        self._own = in_shard(shard, alerts.c.patient) | (alerts.c.patient == (SYSTEM if shard == 0 else ""))

    def unfinished(self) -> list[Alert]:
        return self._where(alerts.c.open == True, or_(alerts.c.active, alerts.c.due_ts.is_not(None)), self._own)  # noqa: E712

    def pauses(self) -> list[Mute]:
        return [Mute(row.patient, None, Priority(row.up_to), row.until) for row in self._rows(select(mutes))]

    def get(self, alert_id: str) -> Alert | None:
        return next(iter(self._where(alerts.c.id == alert_id)), None)

    def of_patients(self, patients: Collection[str], since: int = 0) -> list[Alert]:
        recent = func.coalesce(alerts.c.cleared_ts, since) >= since
        return [alert for some in in_parts(patients) for alert in self._where(alerts.c.patient.in_(some), recent)]

    def _where(self, *conditions: ColumnElement[bool]) -> list[Alert]:
        return [_alert(row.alert) for row in self._rows(select(alerts.c.alert).where(*conditions))]

    def _rows(self, query: Any) -> Any:
        def read() -> Any:
            with self._database.reading() as connection:
                return connection.execute(query).all()

        return self._insist(read)


def _happened(connection: Connection, *conditions: ColumnElement[bool]) -> list[Happened]:
    query = _with_patient(select(alert_events), alert_events.c.patient).where(*conditions).order_by(alert_events.c.id)
    return [
        Happened(
            row.id,
            row.ts,
            AlertEvent(Change(row.change), _alert(row.alert), row.notify, row.by, row.note),
            row.name,
            row.bed,
        )
        for row in connection.execute(query)
    ]


def _with_patient(query: Any, patient: ColumnElement[Any]) -> Any:
    return query.add_columns(admissions.c.name, admissions.c.bed).outerjoin(admissions, admissions.c.patient == patient)


def _alert(stored: object) -> Alert:
    return msgspec.convert(stored, Alert)
