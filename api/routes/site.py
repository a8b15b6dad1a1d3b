"""What every user needs to know of this site. The settings themselves are for admins."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from pulseward.api.context import Ctx
from pulseward.core.profiles import Profile
from pulseward.engine.detection.kinds import KINDS
from pulseward.store.records import admissions

router = APIRouter(tags=["site"])


class Site(BaseModel):
    default_profile: Profile = Field(description="Of a patient who is given none.")
    alert_kinds: list[str]


@router.get("/site")
async def get_site(context: Ctx) -> Site:
    policy = await context.read(admissions.policy)
    return Site(default_profile=policy.default_profile, alert_kinds=list(KINDS))
