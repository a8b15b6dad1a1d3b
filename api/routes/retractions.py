"""Taking out readings that were another patient's, and putting them back."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, HTTPException, Path, Query, Request
from msgspec.structs import replace
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from pulseward.alerts.alert import Alert
from pulseward.api.access import Physician, TheirPatient
from pulseward.api.context import Context, Ctx
from pulseward.api.routes.patients import Patient, as_changed
from pulseward.api.shapes import Body, Instant, Listing, Note, Time
from pulseward.core import clock
from pulseward.core.errors import Conflict, NotFound, UserError
from pulseward.core.vitals import COLUMN, NAMES, crossed_pressures
from pulseward.engine import commands
from pulseward.engine.records import Retraction, Taken
from pulseward.engine.retraction.excerpt import Excerpt
from pulseward.engine.retraction.hindsight import REACH
from pulseward.engine.retraction.rehearsal import alerts_changed_by
from pulseward.store import log, parcels
from pulseward.store.records import admissions, alerts, command_queue, retractions
from pulseward.store.series.interface import MEASUREMENTS, RETRACTED, Series
from pulseward.store.series.past import read_past, read_period

router = APIRouter(tags=["care"])

_ALL, _NO_ENTRY = 2**31 - 1, -1
CORRECTED = "corrected by a FHIR Observation"
"""The reason by which a correction is known among the retractions."""


class Period(Body):
    start: Instant = Field(alias="from")
    end: Instant = Field(alias="to")
    reason: Note


class Extent(BaseModel):
    """What would be retracted."""

    readings: int
    alerts: int = Field(description="Those that would close or change.")


class Retracted(BaseModel):
    """One that Pulseward's first release made has no count, and may lack all but its period."""

    id: int
    start: Time = Field(serialization_alias="from")
    end: Time = Field(serialization_alias="to")
    reason: str | None
    by: str | None
    ts: Time | None
    readings: int | None


@router.post("/patients/{id}/retractions")
async def retract(
    request: Request,
    context: Ctx,
    user: Physician,
    patient: TheirPatient,
    period: Period,
    dry_run: Annotated[bool, Query(description="Change nothing, and count what would be retracted.")] = False,
) -> Patient | Extent:
    """For readings that were another patient's. They leave the history, the scores and the alerts."""
    request.state.dry_run, series, ends = dry_run, context.series, (period.start, period.end)
    if period.start > period.end:
        raise UserError("`from` is after `to`")
    await context.history.run(series.check_deletion)
    standing = await settled(context, patient.id)
    vitals = await measured_in(context, patient.id, *ends)
    # A fast clock's readings lie ahead, and can be retracted all the same.
    if period.start > clock.now() and not len(vitals):
        raise UserError("`from` is in the future; only readings that have come can be retracted")
    past = await context.long_history.run(read_past, series, patient.id, ends)
    command = commands.Retract(patient.id, *ends, period.reason, user.name, past.pack(), vitals.pack())
    if dry_run:
        theirs = await context.read(lambda c: alerts.listed(c, user, None, _ALL, patient=patient.id))
        setup = await context.read(admissions.policy), patient.admission.monitoring
        changed = await context.long_history.run(
            alerts_changed_by, command, [a.alert for a in theirs], *setup, clock.now()
        )
        return Extent(readings=len(vitals), alerts=len(changed))
    command.scores = (await context.long_history.run(read_period, series, "scores", patient.id, *ends)).pack()
    await carry_out(context, command, standing)
    return await as_changed(context, user, patient.id)


@router.get("/patients/{id}/retractions")
async def list_retractions(context: Ctx, patient: TheirPatient) -> Listing[Retracted]:
    """Those that stand, newest first."""
    return Listing(
        items=[
            Retracted(id=r.id, start=r.since, end=r.until, reason=r.reason, by=r.by, ts=r.ts, readings=r.readings)
            for r in await context.read(lambda connection: retractions.listed(connection, patient.id))
        ]
    )


@router.delete("/patients/{id}/retractions/{retraction}")
async def undo_retraction(
    context: Ctx, user: Physician, patient: TheirPatient, retraction: Annotated[int, Path(ge=0)]
) -> Patient:
    """The readings return, the scores follow, and the alerts stand again as they were answered."""
    standing = await settled(context, patient.id)
    undone = next((each for each in standing if each.id == retraction), None)
    if undone is None:
        raise NotFound(f"patient '{patient.id}' has no retraction {retraction}")
    ends = undone.since, undone.until
    overlapping = [each for each in standing if each.since <= undone.until and undone.since <= each.until]
    taken = await context.read(lambda c: {each.id: retractions.taken_by(c, each.id) for each in overlapping})
    vitals = await context.long_history.run(_vitals_of, context.series, overlapping, taken)
    returning = vitals.pop(undone.id)
    stored, is_correction = await measured_in(context, patient.id, *ends), undone.reason == CORRECTED
    unopposed = returning.where(~stored.fills(returning.ts))
    if is_correction and not len(returning):
        raise Conflict("it only added values; amend or retract those instead")
    if len(returning) and not len(unopposed):
        raise Conflict("other values stand in the place of all that it took; amend or retract those instead")
    if crossed := crossing(stored.joined(unopposed), unopposed.at(stored.ts)):
        raise Conflict(f"{crossed}, so nothing was changed; amend the one that stands first")
    # Otherwise the period returns just as it was, and so do its scores.
    is_rescored = len(stored) or any(each.reason == CORRECTED and each.until >= undone.since for each in standing)
    theirs = await context.read(lambda c: alerts.listed(c, user, None, _ALL, patient=patient.id))
    command = commands.Restore(
        *(patient.id, undone.id, *ends, user.name),
        past=(await context.long_history.run(read_past, context.series, patient.id)).pack(),
        vitals=returning.pack(),
        scores=taken[undone.id].scores,
        alerts=_to_stand_again(undone, taken[undone.id], [each.alert for each in theirs]),
        still_retracted=Excerpt.none().joined(*vitals.values()).within(*ends).pack(),
        around=await around(context, patient.id, *ends) if is_rescored else None,
    )
    await carry_out(context, command, standing)
    return await as_changed(context, user, patient.id)


async def settled(context: Context, patient: str) -> list[Retraction]:
    """The patient's retractions, once the series hold all that has been committed."""
    standing = await context.read(lambda connection: retractions.listed(connection, patient))
    # The log may be empty while a removal still waits as a parcel.
    entry = await context.read(log.newest) or _NO_ENTRY
    if not await context.comes_true(lambda connection: not log.count_unsent(connection, entry, patient)):
        raise HTTPException(503, "readings still wait for the series store, so nothing was changed; see `/healthz`")
    return standing


async def measured_in(context: Context, patient: str, since: int, until: int, measurement: str = "vitals") -> Excerpt:
    """With any that the series store has refused so far. These are read first, since they may be on their way."""
    held = await context.read(lambda connection: parcels.points_of(connection, patient))
    stored = await context.long_history.run(read_period, context.series, measurement, patient, since, until)
    fields = MEASUREMENTS["scores"] if measurement == "scores" else NAMES
    refused = (Excerpt.of(each.ts, each.columns(fields)) for each in held if each.measurement == measurement)
    return stored.joined(*(each.within(since, until) for each in refused))


async def around(context: Context, patient: str, since: int, until: int) -> bytes:
    """The vitals of every NEWS2 that a change in this period can alter, however long ago that was."""
    return (await measured_in(context, patient, since - REACH, until + REACH)).pack()


def crossing(standing: Excerpt, new: Excerpt) -> str | None:
    """Names the first pressure that the new values would make impossible."""
    columns = [COLUMN["sbp"], COLUMN["dbp"]]
    pressures = standing.at(new.ts[np.isfinite(new.values[:, columns]).any(axis=1)]).measured()
    if not len(rows := np.flatnonzero(crossed_pressures(pressures.values))):
        return None
    sbp, dbp = pressures.values[rows[0], columns]
    return f"at {clock.iso(int(pressures.ts[rows[0]]))} dbp would be {dbp:g}, above sbp at {sbp:g}"


async def carry_out(context: Context, command: commands.Retract | commands.Restore, standing: list[Retraction]) -> None:
    def unless_overtaken(connection: Connection) -> commands.Command:
        # The past that it carries would bring back what the other took.
        if command_queue.is_retracting(connection, command.patient) or standing != retractions.listed(
            connection, command.patient
        ):
            raise Conflict("another retraction of this patient came between, so nothing was changed; try again")
        return command

    await context.history.run(context.series.check_deletion)
    await context.command(unless_overtaken)


def _vitals_of(series: Series, some: list[Retraction], taken: dict[int, Taken]) -> dict[int, Excerpt]:
    """By retraction. Where only the period is known, they are the copies in it that no other accounts for."""
    vitals = {number: Excerpt.unpack(each.vitals) for number, each in taken.items() if each.vitals is not None}
    known = Excerpt.none().joined(*vitals.values())
    return vitals | {
        each.id: read_period(series, RETRACTED, each.patient, each.since, each.until).without(known)
        for each in some
        if each.id not in vitals
    }


def _to_stand_again(undone: Retraction, taken: Taken, theirs: list[Alert]) -> list[Alert]:
    """As they stood before. Where that is not known, they stay acknowledged."""
    kept = {alert.id for alert in theirs if alert.withdrawn != "discharged"}
    return [alert for alert in taken.alerts if alert.id in kept] or [
        replace(alert, true_alarm=None)
        for alert in theirs
        if taken.vitals is None and alert.withdrawn == "retracted" and undone.since <= alert.raised_ts <= undone.until
    ]
