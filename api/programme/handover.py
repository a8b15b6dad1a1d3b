"""What the next shift must know."""

from collections import defaultdict
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from pulseward.alerts.alert import Priority, Why
from pulseward.api.access import Anyone, Clinician, TheirPatient
from pulseward.api.auditing import note_shown
from pulseward.api.context import Ctx
from pulseward.api.programme.rotas import DAYS_AHEAD, Outlook, outlook
from pulseward.api.routes.alerts import Alert, shown
from pulseward.api.shapes import Body, Instant, Line, Listing, Name, Note, Time
from pulseward.core import clock
from pulseward.core.errors import NotFound, UserError, quoted
from pulseward.core.roles import Role
from pulseward.store.programme import handover, rotas
from pulseward.store.records import alerts, teams, visibility

router = APIRouter(tags=["programme"])

_SHORTEST_SHIFT, _LONGEST_SHIFT, _LONGEST_PERIOD = 12 * clock.HOUR, 4 * clock.DAY, 31 * clock.DAY
_MOST_ALERTS, _MOST_CHANGES = 500, 2000
"""The alerts are counted by priority, so that a flood of low ones cannot push out a high one."""


class NewNote(Body):
    text: Note


class HandoverNote(BaseModel):
    text: str
    by: str
    ts: Time


class OpenAlert(Alert):
    waits_until: Time | None = Field(description="When it will be told, if it waits for the team's working hours.")


class Happening(BaseModel):
    ts: Time
    change: str = Field(description="As on an alert's timeline or, with no `alert`, such as `limits_changed`.")
    by: str | None
    alert: str | None
    kind: str | None
    note: str | None


class HandedOver(BaseModel):
    id: str
    name: str | None
    bed: str | None
    team: str | None
    paused_until: Time | None
    note: HandoverNote | None
    alerts: list[OpenAlert] = Field(description="Active or unacknowledged, muted or not. Gravest first.")
    changes: list[Happening] = Field(description="Newest first.")


class Accepting(Body):
    team: Name | None = Field(default=None, description="By default, all of yours.")
    as_of: Instant | None = Field(default=None, description="The `as_of` of the handover that you read.")


class Acceptance(BaseModel):
    team: str | None = Field(description="Null for the patients who have no team.")
    by: str
    ts: Time
    as_of: Time = Field(description="What happened later, they have not seen.")


class Handover(BaseModel):
    start: Time = Field(serialization_alias="from")
    as_of: Time
    patients: list[HandedOver] = Field(description="Those with something to hand over, gravest first.")
    system_alerts: list[OpenAlert]
    teams: list[Outlook] = Field(description="Who is on call, and the holes of the coming week. None for a viewer.")
    accepted: list[Acceptance] = Field(description="Since `from`, newest first.")
    complete: bool = Field(description="False if the oldest alerts or changes had to be left out.")


@router.get("/handover")
async def get_handover(
    request: Request,
    context: Ctx,
    user: Anyone,
    team: Annotated[Line, Query(description="Only this team's patients.")] = "",
    start: Annotated[
        Instant | None, Query(alias="from", description="By default the last shift's start, at least 12 hours ago.")
    ] = None,
) -> Handover:
    """Open and muted alerts, paused patients, the changes of the last shift, and each patient's note."""
    scope, now = handover.Scope(user, team or None), clock.now()
    if start is not None and not now - _LONGEST_PERIOD <= start <= now:
        raise UserError(f"`from` must be within the last {clock.spoken(_LONGEST_PERIOD)}")
    found = await context.read(lambda connection: _handover(connection, scope, start, now))
    note_shown(request, (patient.id for patient in found.patients))
    return found


@router.post("/handover/accept")
async def accept_handover(context: Ctx, user: Clinician, accepting: Accepting | None = None) -> Listing[Acceptance]:
    """Say that you have read it and taken over. That acknowledges no alert, and changes no rota."""
    asked, now = accepting or Accepting(), clock.now()

    def write(connection: Connection) -> list[handover.Acceptance]:
        if not (taken := _parts(connection, handover.Scope(user, asked.team))):
            raise NotFound(f"there is no team {quoted(asked.team)} among yours")
        made = [handover.Acceptance(team, user.name, now, min(asked.as_of or now, now)) for team in taken]
        handover.accept(connection, made)
        return made

    return Listing(items=[_acceptance(each) for each in await context.write(write)])


@router.put("/patients/{id}/handover-note")
async def write_note(context: Ctx, user: Clinician, patient: TheirPatient, new: NewNote) -> HandoverNote:
    """In place of the one before. It stands in every handover until it is removed."""
    note = handover.Note(new.text, user.name, clock.now())
    await context.write(lambda connection: handover.write_note(connection, patient.id, note))
    return HandoverNote(**note._asdict())


@router.delete("/patients/{id}/handover-note", status_code=204)
async def remove_note(context: Ctx, _: Clinician, patient: TheirPatient) -> None:
    await context.write(lambda connection: handover.remove_note(connection, patient.id))


def _handover(connection: Connection, scope: handover.Scope, start: int | None, now: int) -> Handover:
    parts: list[str] = []
    if scope.user.role is not Role.VIEWER:  # Who may not know the teams.
        teams.check(connection, scope.team)
        parts = _parts(connection, scope)
    named = [team for team in parts if team != handover.NO_TEAM]
    since = start or _start_of_last_shift(connection, named, now)
    open_alerts, has_all = _open_alerts(connection, scope)
    system_alerts, changes = open_alerts.pop("", []), handover.changes(connection, scope, since, _MOST_CHANGES + 1)
    notes, pauses = handover.notes(connection, scope, since), handover.pauses(connection, scope, now)
    happened: dict[str, list[Happening]] = defaultdict(list)
    for each in changes[:_MOST_CHANGES]:
        happened[each.patient].append(Happening.model_validate(each._asdict()))
    in_order = dict.fromkeys([*open_alerts, *pauses, *sorted(notes), *happened])
    identities, ahead = handover.identities(connection, in_order), now + DAYS_AHEAD * clock.DAY
    patients = [
        HandedOver(
            id=patient,
            **identities.get(patient, handover.Identity())._asdict(),
            paused_until=pauses.get(patient),
            note=HandoverNote(**notes[patient]._asdict()) if patient in notes else None,
            alerts=open_alerts[patient],
            changes=happened[patient],
        )
        for patient in in_order
    ]
    return Handover(
        start=since,
        as_of=now,
        patients=patients,
        system_alerts=system_alerts,
        teams=[outlook(connection, team, rotas.duties(connection, team, now, ahead), now) for team in named],
        accepted=[_acceptance(each) for each in handover.acceptances(connection, parts, since)],
        complete=has_all and len(changes) <= _MOST_CHANGES,
    )


def _parts(connection: Connection, scope: handover.Scope) -> list[str]:
    """The teams that a clinician takes over. The patients who have none count as one more."""
    theirs = [*visibility.of_user(connection, scope.user), handover.NO_TEAM]
    return [team for team in theirs if scope.team in (None, team)]


def _start_of_last_shift(connection: Connection, of_teams: list[str], now: int) -> int:
    """A handover is read about the time that a shift ends, so it is of the shift that was on a little earlier."""
    past = (rotas.duties(connection, team, now - _LONGEST_SHIFT, now - rotas.HANDING_OVER) for team in of_teams)
    return min([now - _SHORTEST_SHIFT, *(duties[-1].since for duties in past if duties and duties[-1].on_call)])


def _open_alerts(connection: Connection, scope: handover.Scope) -> tuple[dict[str, list[OpenAlert]], bool]:
    """By patient, gravest first, with Pulseward's own under no name; and whether these are all."""
    by_patient: dict[str, list[OpenAlert]] = defaultdict(list)
    has_all = True
    for priority in reversed(Priority):
        found = alerts.listed(connection, scope.user, None, _MOST_ALERTS, open=True, priority=priority, team=scope.team)
        has_all &= len(found) < _MOST_ALERTS
        found.sort(key=lambda each: (each.alert.acknowledged, not each.alert.active))
        for fields in shown(connection, found):
            waits_until = fields["due_ts"] if fields["why"] is Why.AFTER_HOURS else None
            by_patient[fields["patient"] or ""].append(OpenAlert.model_validate(fields | {"waits_until": waits_until}))
    return by_patient, has_all


def _acceptance(stored: handover.Acceptance) -> Acceptance:
    return Acceptance.model_validate(stored._asdict() | {"team": stored.team or None})
