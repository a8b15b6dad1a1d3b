"""What only an admin sets or reads: the site's policy, destinations, the audit trail and refused input."""

import secrets
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
from fastapi import APIRouter, Depends, Path, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import AfterValidator, BaseModel, Field, FiniteFloat, StrictBool, WithJsonSchema
from sqlalchemy import Connection

from pulseward.alerts.alert import Priority
from pulseward.alerts.delivery import destination as delivery
from pulseward.alerts.delivery import sending
from pulseward.alerts.limits import check_order, check_thresholds
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.alerts.week import known_timezone
from pulseward.api.access import admin_only
from pulseward.api.context import Ctx
from pulseward.api.shapes import Body, Limit, Line, Listing, Name, Position, Time, listing_of
from pulseward.core import clock
from pulseward.core.errors import UserError
from pulseward.core.profiles import Profile
from pulseward.engine import commands
from pulseward.store.records import admissions, audit, outbox, refusals, teams, users

router = APIRouter(tags=["administration"], dependencies=[Depends(admin_only)])

DestinationId = Annotated[int, Path(alias="id", ge=0, lt=2**63)]
Timezone = Annotated[str, AfterValidator(known_timezone)]
_USUAL = Policy()


def _known_kind(kind: str) -> str:
    if kind not in sending.KINDS:
        raise ValueError(f"give one of {', '.join(sending.KINDS)}")
    return kind


_Kind = Annotated[str, AfterValidator(_known_kind), WithJsonSchema({"type": "string", "enum": list(sending.KINDS)})]


class Settings(Body):
    default_profile: Profile = _USUAL.default_profile
    limits: dict[Profile, dict[str, FiniteFloat | None]] = Field(
        default={}, description="Changed thresholds, by profile."
    )
    escalate_after_minutes: float = Field(default=_USUAL.escalate_after_minutes, ge=0.01, le=60)
    remind_after_minutes: float = Field(default=_USUAL.remind_after_minutes, ge=0.01, le=480)
    timezone: Timezone = Field(default=_USUAL.timezone, description="The site's, such as `Europe/Berlin`.")


class NewDestination(Body):
    name: Name
    kind: _Kind
    url: str = Field(max_length=2000, pattern=r"^[^\x00-\x20]+$")
    user: Name | None = Field(default=None, description="Only this user's pages. With neither user nor team, all.")
    team: Name | None = None
    min_priority: Literal[Priority.MEDIUM, Priority.HIGH] = Priority.MEDIUM
    clinical_values: StrictBool | None = Field(default=None, description="By default, only for a webhook.")


class Destination(BaseModel):
    id: int
    name: str
    kind: str
    url: str = Field(description="Its scheme and, for a webhook, its host; the rest may be secret.")
    user: str | None
    team: str | None
    min_priority: Priority
    clinical_values: bool
    enabled: bool
    secret: str | None = Field(description="A webhook's signing secret, shown only when it is added.")


class Switch(Body):
    enabled: StrictBool


class Trial(BaseModel):
    delivered: bool
    outcome: str


class AuditEntry(BaseModel):
    ts: Time
    user: str
    action: str
    patient: str | None
    status: int | None
    detail: str | None


class Refusal(BaseModel):
    ts: Time
    topic: str
    reason: str
    detail: str
    excerpt: str


@router.get("/settings")
async def get_settings(context: Ctx) -> Settings:
    return Settings.model_validate(await context.read(admissions.policy), from_attributes=True)


@router.patch("/settings")
async def change_settings(context: Ctx, settings: Settings) -> Settings:
    """Only the keys that are sent change. So do only the limits that are named; null restores the default."""
    for thresholds in settings.limits.values():
        check_thresholds(thresholds)

    def write(connection: Connection) -> commands.Command:
        policy = admissions.policy(connection, to_change=True)
        merged = {each: {**policy.limits.get(each, {}), **settings.limits.get(each, {})} for each in Profile}
        limits = {each: {name: x for name, x in merged[each].items() if x is not None} for each in Profile}
        policy = msgspec.structs.replace(policy, **settings.model_dump(exclude_unset=True) | {"limits": limits})
        for profile, changed in settings.limits.items():
            check_order(policy.limits_of(Monitoring(profile)), limits[profile], changed)
        admissions.save_policy(connection, policy)
        return commands.SetPolicy(policy)

    await context.command(write)
    return await get_settings(context)


@router.get("/destinations")
async def list_destinations(context: Ctx) -> Listing[Destination]:
    return Listing(items=[_shown(destination) for destination in await context.read(outbox.all_destinations)])


@router.post("/destinations", status_code=201)
async def add_destination(context: Ctx, new: NewDestination) -> Destination:
    if new.user and new.team:
        raise UserError("give a user or a team, not both")
    await run_in_threadpool(sending.check_url, new.kind, new.url)
    is_own = sending.KINDS[new.kind].IS_OWN
    settled: dict[str, Any] = {"secret": sending.new_secret() if is_own else None, "clinical_values": is_own}

    def write(connection: Connection) -> delivery.Destination:
        teams.check(connection, new.team)
        if new.user:
            users.get(connection, new.user)
        return outbox.add_destination(connection, delivery.Destination(**settled | new.model_dump(exclude_none=True)))

    added = await context.write(write)
    return _shown(added).model_copy(update={"secret": added.secret})


@router.patch("/destinations/{id}")
async def switch_destination(context: Ctx, destination: DestinationId, switch: Switch) -> Destination:
    await context.write(lambda connection: outbox.set_enabled(connection, destination, switch.enabled))
    return _shown(await context.read(lambda connection: outbox.get_destination(connection, destination)))


@router.delete("/destinations/{id}", status_code=204)
async def remove_destination(context: Ctx, destination: DestinationId) -> None:
    await context.write(lambda connection: outbox.remove_destination(connection, destination))


@router.post("/destinations/{id}/test")
async def test_destination(context: Ctx, destination: DestinationId) -> Trial:
    """Send it a test message, and wait for the outcome."""
    found = await context.read(lambda connection: outbox.get_destination(connection, destination))
    receipt = await run_in_threadpool(sending.send, found, f"msg_test_{secrets.token_hex(8)}", None, context.public_url)
    if receipt.delivered:
        await context.write(lambda connection: outbox.retry_now(connection, destination, clock.now()))
    return Trial(delivered=receipt.delivered, outcome=receipt.outcome)


@router.get("/audit")
async def list_audit(
    context: Ctx,
    user: Annotated[Line, Query()] = "",
    patient: Annotated[Line, Query()] = "",
    cursor: Position = None,
    limit: Limit = 100,
) -> Listing[AuditEntry]:
    """Changes and reads of patient data, newest first."""
    found = await context.read(lambda connection: audit.listed(connection, cursor, limit + 1, user, patient))
    return listing_of(found, limit, lambda entry: AuditEntry(**entry._asdict()))


@router.get("/refusals")
async def list_refusals(context: Ctx, cursor: Position = None, limit: Limit = 100) -> Listing[Refusal]:
    """The last 1,000 messages, or parts of messages, that could not be used. Newest first."""
    found = await context.read(lambda connection: refusals.listed(connection, cursor, limit + 1))
    return listing_of(found, limit, lambda refusal: Refusal(**refusal._asdict()))


def _shown(destination: delivery.Destination) -> Destination:
    scheme = destination.url.partition(":")[0]
    host = urlsplit(destination.url).hostname if sending.KINDS[destination.kind].IS_OWN else ""
    return Destination.model_validate(
        msgspec.structs.asdict(destination) | {"url": f"{scheme}://{host}…", "secret": None}
    )
