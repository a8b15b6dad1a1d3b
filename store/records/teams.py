"""Care teams: who looks after whom, and who is called when nobody answers."""

from collections.abc import Set
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from pulseward.alerts.alert import SYSTEM
from pulseward.alerts.paging import LAST_ESCALATION
from pulseward.alerts.rota import Rota
from pulseward.core import clock
from pulseward.core.errors import Conflict, NotFound, UserError, quoted
from pulseward.core.roles import Role
from pulseward.store.database import upsert
from pulseward.store.programme import rotas
from pulseward.store.records import users as user_store
from pulseward.store.tables import admissions, destinations, handovers, members, teams, users

CHAIN_STEPS = LAST_ESCALATION - 1


class Team(NamedTuple):
    name: str
    members: list[str]
    chain: list[list[str]]
    """Who is called besides at each escalation."""


def save(connection: Connection, team: Team) -> None:
    in_chain: dict[str, int] = {}
    for step, names in enumerate(team.chain, 1):
        for name in names:
            in_chain.setdefault(name, step)
    steps = in_chain | dict.fromkeys(team.members, 0)
    if unknown := steps.keys() - {user.name for user in user_store.everyone(connection)}:
        raise UserError(f"there is no user {quoted(min(unknown))}; add them first")
    if not connection.scalar(select(teams).where(teams.c.name == team.name)):
        connection.execute(insert(teams).values(name=team.name))
    connection.execute(delete(members).where(members.c.team == team.name))
    # A member's place in the chain counts while the rota has someone else on call.
    rows = (
        {"team": team.name, "user": name, "step": step, "later_step": None if step else in_chain.get(name)}
        for name, step in steps.items()
    )
    upsert(connection, members, rows)


def remove(connection: Connection, name: str) -> None:
    if patient := connection.scalar(select(admissions.c.patient).where(admissions.c.team == name).limit(1)):
        # Without a team they would be open to every physician.
        raise Conflict(f"team {quoted(name)} still has patients, such as {patient}; move them first")
    if not connection.execute(delete(teams).where(teams.c.name == name)).rowcount:
        raise NotFound(f"there is no team {quoted(name)}")
    rotas.save(connection, name, Rota())
    for column in (members.c.team, destinations.c.team, handovers.c.team):
        connection.execute(delete(column.table).where(column == name))


def all_teams(connection: Connection) -> list[Team]:
    found = {name: Team(name, [], []) for name in connection.scalars(select(teams).order_by(teams.c.name))}
    for team, user, *steps in connection.execute(select(members).order_by(members.c.user)):
        for step in (each for each in steps if each is not None):
            found[team].chain.extend([] for _ in range(step - len(found[team].chain)))
            (found[team].chain[step - 1] if step else found[team].members).append(user)
    return list(found.values())


def check(connection: Connection, name: str | None) -> None:
    if name is not None and not connection.scalar(select(teams).where(teams.c.name == name)):
        raise UserError(f"there is no team {quoted(name)}; an admin can add it")


def on_call(
    connection: Connection, patient: str, escalation: int, now: int | None = None
) -> tuple[str | None, set[str]]:
    """The patient's team, and the users to page."""
    team = connection.scalar(select(admissions.c.team).where(admissions.c.patient == patient))
    return team, to_call(connection, team, escalation, now, about_system=patient == SYSTEM)


def to_call(
    connection: Connection, team: str | None, escalation: int, now: int | None = None, *, about_system: bool
) -> set[str]:
    """An escalation that would reach nobody new goes to the admins."""
    # Someone whose token was revoked could not answer.
    roles = {
        row.name: Role(row.role) for row in connection.execute(select(users).where(users.c.token_hash.is_not(None)))
    }
    if team is None:
        steps = {name: 0 for name, role in roles.items() if role is Role.PHYSICIAN}
    else:
        steps = _steps(connection, team, clock.now() if now is None else now)
    called = {name for name, step in steps.items() if step <= escalation and name in roles}
    if about_system or not called or escalation > max(steps.values()):
        called |= {name for name, role in roles.items() if role is Role.ADMIN}
    return called


def standing_in(connection: Connection, team: str | None) -> set[str]:
    """Who is paged when a call reaches nobody who is on call. Without a rota, they were the first to be paged."""
    query = select(members.c.user).join(users, users.c.name == members.c.user)
    can_answer = users.c.role != Role.VIEWER, users.c.token_hash.is_not(None)
    return set(connection.scalars(query.where(members.c.team == team, members.c.step == 0, *can_answer)))


def without_pager(connection: Connection, team: str, names: Set[str]) -> set[str]:
    """Those with no enabled destination of their own or the team's."""
    pagers = connection.execute(select(destinations.c.user, destinations.c.team).where(destinations.c.enabled)).all()
    return set() if any(each.team == team for each in pagers) else set(names) - {each.user for each in pagers}


def _steps(connection: Connection, team: str, now: int) -> dict[str, int]:
    """At which escalation each user is first paged. In a hole of the rota, it is as if there were none."""
    query = select(members, users.c.token_hash).join(users, users.c.name == members.c.user)
    staff = connection.execute(query.where(members.c.team == team, users.c.role != Role.VIEWER)).all()
    if not (first := rotas.on_call(connection, team, now)):
        return {row.user: row.step for row in staff}
    # A medium call never escalates, so it would reach nobody for the whole shift.
    if without_pager(connection, team, first) == first:
        others = {row.user for row in staff if not row.step}
        first |= others - without_pager(connection, team, others)
    chain = {row.user: row.step or row.later_step for row in staff if row.token_hash and row.user not in first}
    # A step is passed over if it holds only whoever is on call already.
    left = sorted(set(filter(None, chain.values())))
    return dict.fromkeys(first, 0) | {name: left.index(step) + 1 for name, step in chain.items() if step}
