"""Counts a period's alerts and calls. The database does the work, so the interpreter stays free for the engine."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from sqlalchemy import ColumnElement, Connection, Text, case, cast, func, literal, literal_column, select, union_all

from pulseward.core.columns import Ints
from pulseward.store.programme import stays
from pulseward.store.records import visibility
from pulseward.store.records.users import User
from pulseward.store.tables import admissions, alerts, calls, patients

NOISIEST = 10
_RETRACTED = func.coalesce(alerts.c.withdrawn, "") == "retracted"

Where = tuple[ColumnElement[bool], ...]


@dataclass
class Tally:
    alerts: int = 0
    """Without the retracted ones, which count nowhere else but for their calls."""
    retracted: int = 0
    judged: int = 0
    judged_false: int = 0
    calls: int = 0
    waits: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """For each alert that was acknowledged, the milliseconds from when it was first shown."""

    def __add__(self, other: Self) -> Self:
        counts = {name: value + getattr(other, name) for name, value in vars(self).items() if name != "waits"}
        return type(self)(**counts, waits=np.concatenate([self.waits, other.waits]))


class Noisy(NamedTuple):
    patient: str
    name: str | None
    days: float
    kinds: dict[str, Tally]


class Burden(NamedTuple):
    patients: int
    days: float
    kinds: dict[str, Tally]
    noisiest: list[Noisy]


def of_site(connection: Connection, user: User, start: int, end: int) -> Burden:
    """Of the user's patients, and so without the alerts about Pulseward itself. Both ends are included."""
    theirs = visibility.visible_to(user, patients.c.id)
    raised = alerts.c.raised_ts.between(start, end), _among(alerts.c.patient, theirs)
    made = calls.c.ts.between(start, end), _among(calls.c.patient, theirs)
    kinds = {kind: tally for (kind,), tally in _tallies(connection, raised, made, "kind").items()}

    noisiest = {
        patient: Noisy(patient, name, stays.patient_days(connection, patients.c.id == patient, start, end)[1], {})
        for patient, name in _noisiest(connection, raised, made)
    }
    raised = raised[0], alerts.c.patient.in_(noisiest)
    made = made[0], calls.c.patient.in_(noisiest)
    for (patient, kind), tally in _tallies(connection, raised, made, "patient", "kind").items():
        noisiest[patient].kinds[kind] = tally
    return Burden(*stays.patient_days(connection, theirs, start, end), kinds, list(noisiest.values()))


def _tallies(connection: Connection, raised: Where, made: Where, *by: str) -> dict[tuple[str, ...], Tally]:
    stands, verdict = ~_RETRACTED, alerts.c.true_alarm
    counts = (
        func.count(case((each, 1))) for each in (stands, _RETRACTED, stands & verdict.is_not(None), stands & ~verdict)
    )
    # One text for each group, since every row that is fetched takes the interpreter.
    waits = func.aggregate_strings(case((stands, cast(alerts.c.answered_ts - alerts.c.shown_ts, Text))), " ")
    tallies, groups = defaultdict[tuple[str, ...], Tally](Tally), [_unindexed(alerts.c[name]) for name in by]
    row: Any
    for row in connection.execute(select(waits, *counts, *groups).where(*raised).group_by(*groups)):
        waited, *counted = row[: -len(by)]
        tally = tallies[tuple(row[-len(by) :])] = Tally(*counted)
        tally.waits = np.fromstring(waited or "", np.int64, sep=" ").clip(0)
    groups = [calls.c[name] for name in by]
    for count, *group in connection.execute(select(func.count(), *groups).where(*made).group_by(*groups)):
        tallies[tuple(group)].calls = count
    return tallies


def _noisiest(connection: Connection, raised: Where, made: Where) -> list[tuple[str, str | None]]:
    """With their names. By calls, and then by alerts."""
    each = union_all(
        select(calls.c.patient, literal(1).label("calls")).where(*made),
        select(alerts.c.patient, literal(0)).where(*raised, ~_RETRACTED),
    ).subquery()
    name = select(admissions.c.name).where(admissions.c.patient == each.c.patient).scalar_subquery()
    order = func.sum(each.c.calls).desc(), func.count().desc(), each.c.patient
    query = select(each.c.patient, name).group_by(each.c.patient).order_by(*order).limit(NOISIEST)
    return [(patient, name) for patient, name in connection.execute(query)]


def _among(patient: ColumnElement[str], whose: ColumnElement[bool]) -> ColumnElement[bool]:
    return _unindexed(patient).in_(select(patients.c.id).where(whose))


def _unindexed(column: ColumnElement[str]) -> ColumnElement[str]:
    """Or SQLite would take the column's own index, and open every alert that was ever raised."""
    return column + literal_column("''", Text)
