"""Care teams: who looks after whom, who may see whom, and who is called when nobody answers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, exists, insert, or_, select, true

from pulseward.alerts.alert import SYSTEM
from pulseward.alerts.paging import LAST_ESCALATION
from pulseward.core.errors import Conflict, NotFound, UserError, quoted
from pulseward.core.roles import Role
from pulseward.store.database import upsert
from pulseward.store.records import users as user_store
from pulseward.store.records.users import User
from pulseward.store.tables import admissions, destinations, grants, members, teams, users

CHAIN_STEPS = LAST_ESCALATION - 1


class Team(NamedTuple):
    name: str
    members: list[str]
    chain: list[list[str]]
    """Who is called besides at each escalation."""


def save(connection: Connection, team: Team) -> None:
    steps: dict[str, int] = {}
    for step, names in enumerate([team.members, *team.chain]):
        for name in names:
            steps.setdefault(name, step)
    if unknown := steps.keys() - {user.name for user in user_store.everyone(connection)}:
        raise UserError(f"there is no user {quoted(min(unknown))}; add them first")
    if not connection.scalar(select(teams).where(teams.c.name == team.name)):
        connection.execute(insert(teams).values(name=team.name))
    connection.execute(delete(members).where(members.c.team == team.name))
    upsert(connection, members, [{"team": team.name, "user": name, "step": step} for name, step in steps.items()])


def remove(connection: Connection, name: str) -> None:
    if patient := connection.scalar(select(admissions.c.patient).where(admissions.c.team == name).limit(1)):
        # Without a team they would be open to every physician.
        raise Conflict(f"team {quoted(name)} still has patients, such as {patient}; move them first")
    if not connection.execute(delete(teams).where(teams.c.name == name)).rowcount:
        raise NotFound(f"there is no team {quoted(name)}")
    for column in (members.c.team, destinations.c.team):
        connection.execute(delete(column.table).where(column == name))


def all_teams(connection: Connection) -> list[Team]:
    found = {name: Team(name, [], []) for name in connection.scalars(select(teams).order_by(teams.c.name))}
    for team, user, step in connection.execute(select(members).order_by(members.c.step, members.c.user)):
        found[team].chain.extend([] for _ in range(step - len(found[team].chain)))
        (found[team].chain[step - 1] if step else found[team].members).append(user)
    return list(found.values())


def check(connection: Connection, name: str | None) -> None:
    if name is not None and not connection.scalar(select(teams).where(teams.c.name == name)):
        raise UserError(f"there is no team {quoted(name)}; an admin can add it")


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
    their_teams = select(members.c.team).where(members.c.user == user.name)
    cared_for = exists().where(own.c.patient == patient, own.c.team.in_(their_teams))
    given = patient.in_(select(grants.c.patient).where(grants.c.user == user.name))
    if user.role is Role.VIEWER:
        return or_(cared_for, given, patient == SYSTEM)
    return or_(~exists().where(own.c.patient == patient, own.c.team.is_not(None)), cared_for, given)


def on_call(connection: Connection, patient: str, escalation: int) -> tuple[str | None, set[str]]:
    """The patient's team, and the users to page."""
    team = connection.scalar(select(admissions.c.team).where(admissions.c.patient == patient))
    return team, to_call(connection, team, escalation, about_system=patient == SYSTEM)


def to_call(connection: Connection, team: str | None, escalation: int, *, about_system: bool) -> set[str]:
    """An escalation that would reach nobody new goes to the admins."""
    # Someone whose token was revoked could not answer.
    roles = {
        row.name: Role(row.role) for row in connection.execute(select(users).where(users.c.token_hash.is_not(None)))
    }
    if team is None:
        steps = {name: 0 for name, role in roles.items() if role is Role.PHYSICIAN}
    else:
        query = select(members.c.user, members.c.step).join(users, users.c.name == members.c.user)
        steps = dict(
            connection.execute(query.where(members.c.team == team, users.c.role != Role.VIEWER)).tuples().all()
        )
    called = {name for name, step in steps.items() if step <= escalation and name in roles}
    if about_system or not called or escalation > max(steps.values()):
        called |= {name for name, role in roles.items() if role is Role.ADMIN}
    return called
