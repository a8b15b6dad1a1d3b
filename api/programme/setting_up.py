"""What an admin needs to see to set a site up, and to keep it so."""

from typing import Literal

from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field
from sqlalchemy import Connection, select

from pulseward.alerts.limits import DEFAULT_LIMITS
from pulseward.alerts.monitoring import Monitoring
from pulseward.api.access import admin_only
from pulseward.api.context import Ctx
from pulseward.api.routes.alerts import Attempt
from pulseward.api.routes.care import Limit, shown_limits
from pulseward.api.shapes import Listing
from pulseward.core.profiles import Profile
from pulseward.core.roles import Role
from pulseward.store import tables
from pulseward.store.programme.pager_health import health
from pulseward.store.records import admissions, key_values, outbox, teams, users

router = APIRouter(tags=["administration"], dependencies=[Depends(admin_only)])


class Progress(BaseModel):
    done: dict[Literal["site", "users", "teams", "pagers", "patients", "devices"], bool]
    without_pager: list[str] = Field(description="Nurses and physicians whom no enabled destination would reach.")


class PagerHealth(BaseModel):
    id: int
    waiting: int = Field(description="Pages that it has yet to take.")
    delivered: Attempt | None = Field(description="The latest page that it took.")
    refused: Attempt | None = Field(description="The latest attempt that failed, unless it has taken a page since.")


@router.get("/settings/progress")
async def get_progress(context: Ctx) -> Progress:
    """Which steps of setting the site up have been taken."""

    def read(connection: Connection) -> Progress:
        staff = [user.name for user in users.everyone(connection) if user.role in (Role.NURSE, Role.PHYSICIAN)]
        pagers = [each for each in outbox.all_destinations(connection) if each.enabled]
        paged_teams = (team for team in teams.all_teams(connection) if any(to.team == team.name for to in pagers))
        reached = {to.user for to in pagers} | {name for team in paged_teams for name in team.members}
        is_shared = any(not (to.user or to.team) for to in pagers)
        filled = {
            name: connection.execute(select(tables.metadata.tables[name]).limit(1)).first() is not None
            for name in ("teams", "patients", "devices")
        }
        taken = {"site": bool(key_values.get(connection, "policy", {})), "users": bool(staff), "pagers": bool(pagers)}
        return Progress.model_validate(
            {"done": taken | filled, "without_pager": [name for name in staff if not is_shared and name not in reached]}
        )

    return await context.read(read)


@router.get("/settings/limits")
async def get_site_limits(context: Ctx, profile: Profile = Profile.WARD) -> Listing[Limit]:
    """Those of a patient of this profile who has none of their own. `default` is what Pulseward ships with."""
    policy = await context.read(admissions.policy)
    return Listing(
        items=shown_limits(policy.limits_of(Monitoring(profile)), DEFAULT_LIMITS, policy.limits.get(profile, {}))
    )


@router.get("/destinations/health")
async def get_health(context: Ctx) -> Listing[PagerHealth]:
    def read(connection: Connection) -> list[PagerHealth]:
        found = {each.id: health(connection, each.id) for each in outbox.all_destinations(connection)}
        return [
            PagerHealth.model_validate({"id": id} | each._asdict(), from_attributes=True) for id, each in found.items()
        ]

    return Listing(items=await context.read(read))
