"""For how long patients were monitored: from enrolment or the first reading, but not while they were discharged."""

from typing import Any

import numpy as np
from sqlalchemy import BigInteger, ColumnElement, Connection, bindparam, case, cast, func, select, update

from pulseward.core.clock import BELIEVED_FOR, DAY, HOUR, LATEST
from pulseward.core.readings import Readings
from pulseward.store.database import upsert
from pulseward.store.tables import absences, admissions, patients

_ALONE_AFTER = 31 * DAY
_REACH_BACK = (
    update(patients)
    .where(patients.c.id == bindparam("patient"), patients.c.since_ts > bindparam("ts"))
    .values(since_ts=bindparam("ts"))
)


def reach_back(connection: Connection, readings: Readings, now: int) -> None:
    """An upload of the past raises the alerts of its days, so those days count too.

    A reading that nothing follows for a month shows no monitoring, and more likely a wrong clock.
    """
    if readings.ts.min(initial=now) >= now - HOUR:
        return
    order = np.lexsort((readings.ts, readings.who))
    who, ts = readings.who[order], readings.ts[order]
    following = np.where(np.diff(who, append=-1) == 0, np.roll(ts, -1), now)
    counts = (following - ts <= _ALONE_AFTER) & (ts >= now - BELIEVED_FOR)
    first = np.full(len(readings.patients), LATEST)
    np.minimum.at(first, who[counts], ts[counts])
    pairs = zip(readings.patients, first.tolist(), strict=True)
    if earlier := [{"patient": patient, "ts": since} for patient, since in pairs if since < now - HOUR]:
        connection.execute(_REACH_BACK, earlier)


def undated(connection: Connection) -> list[str]:
    return list(connection.scalars(select(patients.c.id).where(patients.c.since_ts.is_(None))))


def date(connection: Connection, patient: str, since: int) -> None:
    connection.execute(update(patients).where(patients.c.id == patient).values(since_ts=since))


def note_absence(connection: Connection, patient: str, discharged: int, readmitted: int) -> None:
    upsert(connection, absences, [{"patient": patient, "since": discharged, "until": readmitted}])


def patient_days(connection: Connection, whose: ColumnElement[bool], start: int, end: int) -> tuple[int, float]:
    """How many of the patients that meet a condition were monitored in the period, and for how many days in all."""
    discharged = cast(admissions.c.monitoring["discharged_ts"].as_string(), BigInteger)
    absent = select(func.coalesce(func.sum(_overlap(absences.c.since, absences.c.until, start, end)), 0))
    length = _overlap(patients.c.since_ts, discharged, start, end) - (
        absent.where(absences.c.patient == patients.c.id).scalar_subquery()
    )
    stays = select(length.label("length")).select_from(patients)
    each = stays.outerjoin(admissions, admissions.c.patient == patients.c.id).where(whose).subquery()
    count, total = connection.execute(select(func.count(), func.sum(each.c.length)).where(each.c.length > 0)).one()
    return count, float(total or 0) / DAY


def _overlap(since: ColumnElement[Any], until: ColumnElement[Any], start: int, end: int) -> ColumnElement[int]:
    """A null end lies outside the period."""
    first, last = case((since > start, since), else_=start), case((until < end, until), else_=end)
    return case((last > first, last - first), else_=0)
