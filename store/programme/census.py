"""Everyone who is enrolled, read at once to compare a list with; and the changes that follow, written in parts."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, select

from pulseward.alerts.monitoring import Policy
from pulseward.store import tables
from pulseward.store.records import admissions, command_queue, duplicates, teams, visibility
from pulseward.store.records.admissions import Admission
from pulseward.store.records.users import User


class Census(NamedTuple):
    turn: int
    """How often a bed or a record number had been given out."""
    admissions: dict[str, Admission]
    visible: set[str]
    teams: list[str]
    policy: Policy


class Outdated(Exception):
    """Someone has changed what a census showed."""


def take(connection: Connection, user: User) -> Census:
    turn, everyone, visible = duplicates.turns_taken(connection), dict[str, Admission](), set[str]()
    # The engine writes a patient's row a moment after their admission.
    for column in (tables.patients.c.id, tables.admissions.c.patient):
        for patient, is_visible in connection.execute(select(column, visibility.visible_to(user, column))):
            everyone[patient] = Admission(patient)
            if is_visible:
                visible.add(patient)
    everyone |= _stored(connection)
    names = [team.name for team in teams.all_teams(connection)]
    return Census(turn, everyone, visible, names, admissions.policy(connection))


def amend(connection: Connection, turn: int, changes: Sequence[tuple[Admission, Admission]], by: str) -> list[int]:
    """Each is (before, after). This takes the turn after `turn`, and returns the commands that the engine is given."""
    stored = _stored(connection, [before.patient for before, _ in changes])
    is_same = all(stored.get(before.patient, Admission(before.patient)) == before for before, _ in changes)
    if not is_same or duplicates.take_turn(connection) != turn + 1:
        raise Outdated
    for team in {after.team for _, after in changes}:
        teams.check(connection, team)
    admissions.save(connection, *(after for _, after in changes))
    return command_queue.submit_set_ups(connection, [after.set_up(before, by) for before, after in changes])


def _stored(connection: Connection, to_change: list[str] | None = None) -> dict[str, Admission]:
    names = Admission.__struct_fields__
    query = select(*(tables.admissions.c[name] for name in names))
    if to_change is not None:
        query = query.where(tables.admissions.c.patient.in_(to_change)).with_for_update()
    rows = (dict(zip(names, row, strict=True)) for row in connection.execute(query))
    return {row["patient"]: msgspec.convert(row, Admission) for row in rows}
