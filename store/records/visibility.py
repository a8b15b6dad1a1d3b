"""Who may see which patients: through a team, a shift or a grant."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, CompoundSelect, Connection, Select, delete, exists, insert, or_, select, true

from pulseward.alerts.alert import SYSTEM
from pulseward.core import clock
from pulseward.core.roles import Role
from pulseward.store.programme import rotas
from pulseward.store.records.users import User
from pulseward.store.tables import admissions, grants, members, teams


def of_user(connection: Connection, user: User) -> list[str]:
    """The teams whose patients they see."""
    query = select(teams.c.name).order_by(teams.c.name)
    theirs = query if user.role is Role.ADMIN else query.where(teams.c.name.in_(_teams_of(user)))
    return list(connection.scalars(theirs))


def grant(connection: Connection, user: str, patients: Sequence[str]) -> None:
    """These patients, and no others, beside those of the user's teams."""
    connection.execute(delete(grants).where(grants.c.user == user))
    if patients:
        connection.execute(insert(grants), [{"user": user, "patient": patient} for patient in set(patients)])


def granted(connection: Connection, user: str) -> list[str]:
    return sorted(connection.scalars(select(grants.c.patient).where(grants.c.user == user)))


def visible_to(user: User, patient: ColumnElement[Any]) -> ColumnElement[bool]:
    """The one rule of who may see a patient, as a condition on a column of patient ids."""
    if user.role is Role.ADMIN:
        return true()
    own = admissions.alias()
    cared_for = exists().where(own.c.patient == patient, own.c.team.in_(_teams_of(user)))
    given = patient.in_(select(grants.c.patient).where(grants.c.user == user.name))
    if user.role is Role.VIEWER:
        return or_(cared_for, given, patient == SYSTEM)
    return or_(~exists().where(own.c.patient == patient, own.c.team.is_not(None)), cared_for, given)


def _teams_of(user: User) -> Select[Any] | CompoundSelect[Any]:
    joined = select(members.c.team).where(members.c.user == user.name)
    return joined if user.role is Role.VIEWER else joined.union_all(rotas.teams_served(user.name, clock.now()))
