"""A team's rota and its working hours."""

from typing import Annotated, Self

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, Field, model_validator
from sqlalchemy import Connection

from pulseward.alerts import rota, week
from pulseward.api.access import Admin, Clinician
from pulseward.api.context import Ctx
from pulseward.api.routes.administration import Timezone
from pulseward.api.routes.people import Named
from pulseward.api.shapes import Body, Instant, Name, Time
from pulseward.core import clock
from pulseward.core.errors import NotFound, quoted
from pulseward.engine.commands import SetPolicy
from pulseward.store.programme import rotas
from pulseward.store.records import admissions, teams, visibility
from pulseward.store.records.users import User

router = APIRouter(tags=["programme"])

DAYS_AHEAD = 7
_TIME_OF_DAY = "([01][0-9]|2[0-3]):[0-5][0-9]"
_Whose = Annotated[Name | None, Field(description="Null is nobody, as when the user has been removed.")]
_Zone = Annotated[Timezone | None, Field(description="By default the site's.")]


class WeeklyHours(Body):
    days: list[week.Day] = Field(min_length=1, max_length=7, description="On which they begin.")
    start: str = Field(alias="from", pattern=f"^{_TIME_OF_DAY}$", examples=["08:00"])
    end: str = Field(alias="to", pattern=f"^({_TIME_OF_DAY}|24:00)$", description="If not after `from`, the next day.")

    def hours(self) -> week.Hours:
        return week.Hours(tuple(day for day in week.DAYS if day in self.days), self.start, self.end)


class WeeklyShift(WeeklyHours):
    user: _Whose


class NewShift(Body):
    user: _Whose
    start: Instant = Field(alias="from")
    end: Instant = Field(alias="to")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.end <= self.start:
            raise ValueError("the shift must end after it begins")
        return self


class NewRota(Body):
    shifts: list[NewShift] = Field(default=[], max_length=2000, description="They go before the weekly pattern.")
    weekly: list[WeeklyShift] = Field(default=[], max_length=200)
    timezone: _Zone = None


class Period(BaseModel):
    start: Time = Field(serialization_alias="from")
    end: Time = Field(serialization_alias="to")


class Shift(Period):
    user: str | None


class Duty(Period):
    users: list[str] = Field(description="With none it is a hole, and the whole team is paged.")
    cover: bool


class Hole(Period):
    reason: str


class Outlook(BaseModel):
    team: str
    on_call: list[str] = Field(description="Who is paged first now. In a hole, or with no rota, the whole team.")
    holes: list[Hole]
    without_pager: list[str] = Field(description="On call in these days, with no destination of theirs or the team's.")


class Rota(Outlook):
    shifts: list[Shift]
    weekly: list[WeeklyShift]
    timezone: str | None
    site_timezone: str
    schedule: list[Duty] = Field(description="Who is on call when, from now on. Empty if there is no rota.")


class NewWorkingHours(Body):
    hours: list[WeeklyHours] = Field(max_length=50, description="With none, nothing waits.")
    timezone: _Zone = None


class WorkingHours(NewWorkingHours):
    closed_until: Time | None = Field(description="When work next begins; null while it goes on.")


async def _their_team(context: Ctx, user: Clinician, name: Named) -> str:
    await context.read(lambda connection: _check(connection, user, name))
    return name


TheirTeam = Annotated[str, Depends(_their_team)]


@router.get("/teams/{name}/rota")
async def get_rota(
    context: Ctx, team: TheirTeam, days: Annotated[int, Query(ge=1, le=92, description="How far ahead.")] = DAYS_AHEAD
) -> Rota:
    """As it was set, with who is on call when and the holes of the coming days."""

    def read(connection: Connection) -> Rota:
        stored, now = rotas.get(connection, team) or rota.Rota(), clock.now()
        duties = rotas.duties(connection, team, now, now + days * clock.DAY)
        return Rota(
            **dict(outlook(connection, team, duties, now)),
            shifts=[Shift(user=user, start=since, end=until) for user, since, until in stored.shifts],
            weekly=[WeeklyShift.model_validate(_spelt(hours) | {"user": user}) for user, hours in stored.weekly],
            timezone=stored.timezone,
            site_timezone=admissions.policy(connection).timezone,
            schedule=[Duty(start=d.since, end=d.until, users=sorted(d.on_call), cover=d.is_cover) for d in duties],
        )

    return await context.read(read)


@router.put("/teams/{name}/rota")
async def set_rota(context: Ctx, admin: Admin, name: Named, new: NewRota) -> Rota:
    """In place of the whole rota before it. With no shift of either kind, the team has no rota."""
    shifts = [rota.Shift(each.user, each.start, each.end) for each in new.shifts]
    weekly = [rota.Weekly(each.user, each.hours()) for each in new.weekly]

    def write(connection: Connection) -> None:
        _check(connection, admin, name)
        rotas.save(connection, name, rota.Rota(shifts, weekly, new.timezone))

    await context.write(write)
    return await get_rota(context, name)


@router.get("/teams/{name}/hours")
async def get_working_hours(context: Ctx, team: TheirTeam) -> WorkingHours:
    policy = await context.read(admissions.policy)
    working = policy.working_hours.get(team, week.WorkingHours(()))
    return WorkingHours(
        hours=[WeeklyHours.model_validate(_spelt(hours)) for hours in working.hours],
        timezone=working.timezone,
        closed_until=working.closed_until(policy.timezone, clock.now()),
    )


@router.put("/teams/{name}/hours")
async def set_working_hours(context: Ctx, admin: Admin, name: Named, new: NewWorkingHours) -> WorkingHours:
    """Outside them, the medium alerts of the team's home patients wait for the morning. High ones never wait."""
    working = week.WorkingHours(tuple(each.hours() for each in new.hours), new.timezone) if new.hours else None

    def write(connection: Connection) -> SetPolicy:
        _check(connection, admin, name)
        return rotas.save_hours(connection, name, working)

    await context.command(write)
    return await get_working_hours(context, name)


def outlook(connection: Connection, team: str, duties: list[rota.Duty], now: int) -> Outlook:
    named = {user for duty in duties for user in duty.on_call}
    return Outlook(
        team=team,
        on_call=sorted(teams.to_call(connection, team, 0, now, about_system=False)),
        holes=[Hole(start=each.since, end=each.until, reason=_why_empty(each)) for each in duties if not each.on_call],
        without_pager=sorted(teams.without_pager(connection, team, named)),
    )


def _why_empty(hole: rota.Duty) -> str:
    if names := sorted(filter(None, hole.absent)):
        return f"{', '.join(names)} cannot answer, being a viewer or having no token"
    return "the shift has no user any more" if hole.absent else "nobody has a shift"


def _spelt(hours: week.Hours) -> dict[str, object]:
    return {"days": hours.days, "from": hours.start, "to": hours.end}


def _check(connection: Connection, user: User, team: str) -> None:
    if team not in visibility.of_user(connection, user):
        raise NotFound(f"there is no team {quoted(team)} among yours")
