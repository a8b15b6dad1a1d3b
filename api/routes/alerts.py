"""Alerts: the list, and what people do about them."""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from msgspec.structs import asdict
from pydantic import BaseModel, Field, StrictBool
from sqlalchemy import Connection

from pulseward.alerts.alert import SYSTEM, Change, Priority
from pulseward.alerts.delivery.destination import Status
from pulseward.alerts.paging import Mute
from pulseward.api.access import Anyone, Clinician, TheirAlert
from pulseward.api.auditing import note_shown
from pulseward.api.context import Context, Ctx
from pulseward.api.routes.care import Muting
from pulseward.api.shapes import Body, Instant, Limit, Line, Listing, Note, Time, listing_of
from pulseward.core import clock
from pulseward.core.errors import Conflict, UserError, quoted
from pulseward.core.readings import PATIENT_ID
from pulseward.core.roles import Role
from pulseward.engine import commands
from pulseward.engine.detection.kinds import KINDS
from pulseward.store.records import alerts, outbox, teams
from pulseward.store.records.users import User

router = APIRouter(tags=["alerts"])

Revision = Annotated[
    int | None,
    Query(
        ge=0, lt=2**31, description="The alert's `revision` as you saw it. If there is news since, the answer is 409."
    ),
]


class Alert(BaseModel):
    id: str
    patient: str | None = Field(description="Null for an alert about Pulseward itself.")
    patient_name: str | None
    bed: str | None
    kind: str
    priority: Priority = Field(description="The highest that it has reached.")
    active: bool
    acknowledged: bool
    reason: str
    late: bool = Field(description="The readings that show it arrived after the fact.")
    onset_ts: Time
    raised_ts: Time
    cleared_ts: Time | None
    acknowledged_ts: Time | None
    acknowledged_by: str | None
    muted_until: Time | None = Field(description="The later of `snoozed_until` and `paused_until`, while it is open.")
    snoozed_until: Time | None = Field(description="The end of its own mute, while it is open.")
    paused_until: Time | None = Field(description="The end of its patient's pause.")
    true_alarm: bool | None
    escalation: int
    delivery: outbox.Reach = Field(description="The best that a page has done which named it as it stands.")
    paging: str = Field(description="The latest decision to call or not, in words.")
    revision: int = Field(description="Goes up with each piece of news. Send it with an action, as `revision`.")
    retracted: bool = Field(description="It rested on readings that were retracted.")


class Step(BaseModel):
    ts: Time
    change: Change
    notify: bool
    by: str | None
    note: str | None
    priority: Priority
    reason: str
    paging: str
    active: bool
    snoozed_until: Time | None = Field(description="The end of its own mute, as it was set then.")
    true_alarm: bool | None


class Attempt(BaseModel):
    ts: Time
    outcome: str


class Delivery(BaseModel):
    destination: str
    status: Status
    attempts: list[Attempt]


class Comment(Body):
    text: Note


class Verdict(Body):
    true_alarm: StrictBool


@router.get("/alerts")
async def list_alerts(
    request: Request,
    context: Ctx,
    user: Anyone,
    patient: Annotated[str | None, Query(pattern=f"^({PATIENT_ID})?$")] = None,
    active: bool | None = None,
    acknowledged: bool | None = None,
    in_inbox: Annotated[bool | None, Query(alias="open", description="Active or unacknowledged.")] = None,
    kind: Annotated[str | None, Query(pattern=r"^\w*$", description=f"One of {', '.join(KINDS)}.")] = None,
    priority: Priority | None = None,
    start: Annotated[Instant | None, Query(alias="from", description="Not cleared before this time.")] = None,
    end: Annotated[Instant | None, Query(alias="to", description="With its onset at or before this time.")] = None,
    team: Annotated[Line, Query(description="The patient's present team.")] = "",
    true_alarm: Annotated[bool | None, Query(description="The verdict. An alert without one matches neither.")] = None,
    cursor: Annotated[str, Query(pattern=f"^({alerts.CURSOR})?$", description="`next` from the listing before.")] = "",
    limit: Limit = 100,
) -> Listing[Alert]:
    """Latest `onset_ts` first. An alert that cleared before anyone saw it is still `open`."""
    if start and end and start > end:
        raise UserError("`from` is after `to`")
    if kind and kind not in KINDS:
        raise UserError(f"there is no kind of alert {quoted(kind)}; give one of {', '.join(KINDS)}")
    wanted = {"patient": patient or None, "kind": kind or None, "priority": priority, "team": team or None}
    flags = {"active": active, "acknowledged": acknowledged, "open": in_inbox, "true_alarm": true_alarm}

    def read(connection: Connection) -> Listing[Alert]:
        if user.role is not Role.VIEWER:  # Who may not know the teams.
            teams.check(connection, team or None)
        found = alerts.listed(connection, user, cursor, limit + 1, (start, end), **wanted, **flags)
        rows = [(each.cursor, fields) for each, fields in zip(found, shown(connection, found), strict=True)]
        return listing_of(rows, limit, Alert.model_validate)

    listing = await context.read(read)
    note_shown(request, (alert.patient for alert in listing.items))
    return listing


@router.get("/alerts/{id}")
async def get_alert(context: Ctx, found: TheirAlert) -> Alert:
    return Alert.model_validate((await context.read(lambda connection: shown(connection, [found])))[0])


@router.get("/alerts/{id}/timeline")
async def get_timeline(context: Ctx, found: TheirAlert) -> Listing[Step]:
    """What happened to it and who did what, oldest first."""
    steps = await context.read(lambda connection: alerts.timeline(connection, found.alert.id))
    return Listing(items=[_step(step) for step in steps])


@router.get("/alerts/{id}/deliveries")
async def get_deliveries(context: Ctx, found: TheirAlert) -> Listing[Delivery]:
    """Each page that told of it, to each destination, with the last 50 attempts."""
    sent = await context.read(lambda connection: outbox.of_alert(connection, found.alert.id))
    attempts = ([Attempt(ts=attempt.ts, outcome=attempt.outcome) for attempt in each.attempts] for each in sent)
    pairs = zip(sent, attempts, strict=True)
    return Listing(
        items=[Delivery(destination=each.destination_name, status=each.status, attempts=made) for each, made in pairs]
    )


@router.post("/alerts/{id}/ack")
async def acknowledge(context: Ctx, user: Clinician, found: TheirAlert, revision: Revision = None) -> Alert:
    """Say that the alert has been seen. It stays active until the patient recovers."""
    return await _do(context, user, found, commands.Acknowledge(found.alert.id, user.name, _seen(found, revision)))


@router.post("/alerts/{id}/comments")
async def comment(context: Ctx, user: Clinician, found: TheirAlert, body: Comment) -> Alert:
    return await _do(context, user, found, commands.Comment(found.alert.id, body.text, user.name))


@router.post("/alerts/{id}/verdict")
async def judge(context: Ctx, user: Clinician, found: TheirAlert, body: Verdict, revision: Revision = None) -> Alert:
    """Mark it as a true or a false alarm, which also acknowledges it. The verdict lapses if the alert worsens."""
    command = commands.Judge(found.alert.id, body.true_alarm, user.name, _seen(found, revision))
    return await _do(context, user, found, command)


@router.delete("/alerts/{id}/verdict")
async def withdraw_verdict(context: Ctx, user: Clinician, found: TheirAlert) -> Alert:
    """It stays acknowledged."""
    return await _do(context, user, found, commands.Judge(found.alert.id, None, user.name))


@router.post("/alerts/{id}/mute")
async def snooze(context: Ctx, user: Clinician, found: TheirAlert, muting: Muting, revision: Revision = None) -> Alert:
    """Page nobody about this alert as it stands. Anything worse, reversed or different still pages."""
    mute = Mute(found.alert.patient, found.alert.kind, found.alert.priority, muting.until())
    command = commands.SetMute(mute, muting.reason, user.name, found.alert.id, _seen(found, revision))
    return await _do(context, user, found, command)


@router.delete("/alerts/{id}/mute")
async def end_snooze(context: Ctx, user: Clinician, found: TheirAlert) -> Alert:
    mute = Mute(found.alert.patient, found.alert.kind, found.alert.priority, 0)
    return await _do(context, user, found, commands.SetMute(mute, None, user.name, found.alert.id))


def _seen(found: alerts.Listed, revision: int | None) -> int:
    """With no word from the client, the alert as it was when the request came."""
    return found.alert.revision if revision is None else revision


async def _do(context: Context, user: User, found: alerts.Listed, command: commands.Command) -> Alert:
    await context.command(command)
    changed = await context.read(lambda connection: alerts.listed(connection, user, None, 1, id=found.alert.id))
    alert = await get_alert(context, changed[0] if changed else found)
    if getattr(command, "seen", None) not in (None, alert.revision):
        raise Conflict(f"the alert has changed since you saw it, so look at it again: {alert.reason}")
    return alert


def _step(step: alerts.Happened) -> Step:
    alert = step.event.alert
    more = {"ts": step.ts, "active": alert.active, "snoozed_until": alert.muted_until, "paging": alert.paging}
    return Step.model_validate(asdict(alert) | step.event._asdict() | more)


def shown(connection: Connection, found: Sequence[alerts.Listed]) -> list[dict[str, Any]]:
    reaches, now = outbox.reach(connection, [each.alert for each in found]), clock.now()
    pauses = alerts.paused_until(connection, {each.alert.patient for each in found})
    paused = {patient: until for patient, until in pauses.items() if until > now}
    return [
        asdict(alert)
        | {"patient": None if alert.patient == SYSTEM else alert.patient, "patient_name": name, "bed": bed}
        | {"paging": alert.paging}
        | {"active": alert.active, "acknowledged": alert.acknowledged, "retracted": alert.withdrawn == "retracted"}
        | {"muted_until": alert.quiet_until(paused.get(alert.patient), now), "delivery": reach}
        | {"snoozed_until": alert.quiet_until(None, now), "paused_until": paused.get(alert.patient)}
        for (_, alert, name, bed), reach in zip(found, reaches, strict=True)
    ]
