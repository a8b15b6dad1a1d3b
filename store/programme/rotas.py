"""Teams' rotas and working hours."""

import msgspec
from sqlalchemy import Connection, Select, delete, insert, select, update

from pulseward.alerts.rota import Duty, Rota, Shift, Weekly
from pulseward.alerts.week import Hours, WorkingHours
from pulseward.core.clock import EARLIEST, HOUR, LATEST
from pulseward.core.errors import UserError, quoted
from pulseward.core.roles import Role
from pulseward.engine.commands import SetPolicy
from pulseward.store.database import upsert
from pulseward.store.records import admissions
from pulseward.store.tables import rotas, shifts, users

HANDING_OVER = HOUR
"""How long before and after a shift its user sees the team's patients: to take over, and to answer a last page."""


def save(connection: Connection, team: str, rota: Rota) -> None:
    """In place of the one before. With no shift of either kind, the team has no rota."""
    named = {each.user for some in (rota.shifts, rota.weekly) for each in some if each.user}
    if unknown := named - set(connection.scalars(select(users.c.name))):
        raise UserError(f"there is no user {quoted(min(unknown))}; add them first")
    rows = [shift._asdict() | {"weekly": None} for shift in rota.shifts]
    rows += [Shift(user, EARLIEST, LATEST)._asdict() | {"weekly": hours} for user, hours in rota.weekly]
    # First, so that two who save at once take turns.
    upsert(connection, rotas, [{"team": team, "timezone": rota.timezone}])
    connection.execute(delete(shifts).where(shifts.c.team == team))
    if rows:
        connection.execute(insert(shifts), [row | {"team": team, "position": place} for place, row in enumerate(rows)])
    else:
        connection.execute(delete(rotas).where(rotas.c.team == team))


def get(connection: Connection, team: str, since: int = EARLIEST, until: int = LATEST) -> Rota | None:
    """With only those of its one-off shifts that meet the period."""
    if (rota := connection.execute(select(rotas).where(rotas.c.team == team)).first()) is None:
        return None
    query = select(shifts).where(shifts.c.team == team, shifts.c.since < until, shifts.c.until > since)
    rows = connection.execute(query.order_by(shifts.c.position)).all()
    return Rota(
        [Shift(row.user, row.since, row.until) for row in rows if not row.weekly],
        [Weekly(row.user, msgspec.convert(row.weekly, Hours)) for row in rows if row.weekly],
        rota.timezone,
    )


def duties(connection: Connection, team: str, since: int, until: int) -> list[Duty]:
    """There are none if the team has no rota."""
    if (rota := get(connection, team, since, until)) is None:
        return []
    able = select(users.c.name).where(users.c.token_hash.is_not(None), users.c.role != Role.VIEWER)
    return rota.duties(admissions.policy(connection).timezone, set(connection.scalars(able)), since, until)


def on_call(connection: Connection, team: str, now: int) -> frozenset[str]:
    """Nobody in a hole, or without a rota."""
    return next((duty.on_call for duty in duties(connection, team, now, now + 1)), frozenset())


def all_on_call(connection: Connection, now: int) -> dict[str, frozenset[str]]:
    return {team: on_call(connection, team, now) for team in connection.scalars(select(rotas.c.team)).all()}


def teams_served(user: str, now: int) -> Select[tuple[str]]:
    """Those whose weekly pattern names the user, or for which they give cover about now."""
    about_now = shifts.c.since <= now + HANDING_OVER, shifts.c.until > now - HANDING_OVER
    return select(shifts.c.team).where(shifts.c.user == user, *about_now)


def vacate(connection: Connection, user: str) -> None:
    """Their shifts stay, as holes for an admin to fill."""
    connection.execute(update(shifts).where(shifts.c.user == user).values(user=None))


def hold(connection: Connection) -> None:
    """Whoever else asks this waits until the transaction ends."""
    connection.execute(select(rotas.c.team).order_by(rotas.c.team).with_for_update())


def save_hours(connection: Connection, team: str, hours: WorkingHours | None) -> SetPolicy:
    """They are part of the policy, since every engine needs them. Returns what the engines must be told."""
    policy = admissions.policy(connection, to_change=True)
    others = {name: theirs for name, theirs in policy.working_hours.items() if name != team}
    policy = msgspec.structs.replace(policy, working_hours=others | ({team: hours} if hours else {}))
    admissions.save_policy(connection, policy)
    return SetPolicy(policy)
