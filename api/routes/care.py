"""What a physician changes about a patient: details, limits, the clinical record, pauses and discharge."""

from collections.abc import Callable, Collection, Sequence
from typing import Annotated, Literal

from fastapi import APIRouter, Request
from msgspec.structs import replace
from pydantic import BaseModel, Field, FiniteFloat, StrictBool
from sqlalchemy import Connection

from pulseward.alerts.alert import Priority
from pulseward.alerts.limits import Limit as AlertLimit
from pulseward.alerts.limits import check_order, check_thresholds
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.alerts.paging import Mute
from pulseward.api.access import Clinician, Physician, TheirPatient
from pulseward.api.context import Context, Ctx
from pulseward.api.routes.patients import Patient, as_changed
from pulseward.api.shapes import Body, Instant, Interval, Line, Listing, Measurement
from pulseward.core import clock
from pulseward.core.clinical import ClinicalRecord
from pulseward.core.errors import Conflict
from pulseward.core.profiles import Profile
from pulseward.core.readings import PATIENT_ID
from pulseward.core.roles import Role
from pulseward.engine import commands
from pulseward.store.programme import stays
from pulseward.store.records import admissions, duplicates, patients, teams
from pulseward.store.records.admissions import Admission
from pulseward.store.records.users import User

router = APIRouter(tags=["care"])

Thresholds = dict[str, Annotated[FiniteFloat, Field(strict=True)] | None]


class Details(Body):
    """Only the keys that are sent change; null clears one."""

    name: Line | None = None
    record_number: Line | None = None
    bed: Line | None = None
    phone: Line | None = None
    team: Line | None = None
    profile: Profile | None = None
    news2_scale: Literal[1, 2] = 1
    known_af: StrictBool = Field(default=False, description="Fibrillation is then a low alert, and pages nobody.")
    expect: dict[Measurement, Interval] | None = Field(
        default=None, description="How often each vital is due, such as `1d`; 0 if never. Others go by what is usual."
    )
    dry_weight: float | None = Field(default=None, ge=20, le=300, strict=True, description="In kg.")
    away_until: Instant | None = Field(default=None, description="Until then, no reading is overdue.")

    def applied_to(self, admission: Admission) -> Admission:
        sent = {name: value or None for name, value in self.model_dump(exclude_unset=True, exclude={"id"}).items()}
        if "expect" in sent:
            sent["expect"] = self.expect or {}
        if "known_af" in sent:
            sent["known_af"] = self.known_af
        monitoring = {name: sent.pop(name) for name in Monitoring.__struct_fields__ if name in sent}
        return replace(admission, **sent, monitoring=replace(admission.monitoring, **monitoring))


class Enrolment(Details):
    id: str = Field(pattern=f"^{PATIENT_ID}$")


class Outcome(Body):
    cad: StrictBool


class Muting(Body):
    minutes: float = Field(gt=0, le=480)
    reason: Line | None = None

    def until(self) -> int:
        return clock.now() + round(self.minutes * clock.MINUTE)


class Limit(BaseModel):
    name: str
    kind: str
    priority: Priority
    signal: str
    comparison: str
    threshold: float
    default: float = Field(description="What the patient's profile gives.")
    overridden: bool


def shown_limits(own: Sequence[AlertLimit], usual: Sequence[AlertLimit], chosen: Collection[str]) -> list[Limit]:
    return [
        Limit.model_validate(
            vars(each) | {"name": each.name, "default": other.threshold, "overridden": each.name in chosen}
        )
        for each, other in zip(own, usual, strict=True)
    ]


@router.post("/patients", status_code=201)
async def enrol(request: Request, context: Ctx, user: Clinician, enrolment: Enrolment) -> Patient:
    """Before the first reading. If none comes, there is a `silent` alert."""
    request.state.patient = enrolment.id
    if await context.read(lambda connection: patients.exists(connection, enrolment.id)):
        raise Conflict(f"the id '{enrolment.id}' is taken")
    return await _amend(context, user, enrolment.id, enrolment.applied_to)


@router.patch("/patients/{id}")
async def change_details(context: Ctx, user: Clinician, patient: TheirPatient, details: Details) -> Patient:
    return await _amend(context, user, patient.id, details.applied_to)


@router.post("/patients/{id}/discharge")
async def discharge(context: Ctx, user: Physician, patient: TheirPatient) -> Patient:
    """Closes the patient's alerts and raises no more. Readings that still arrive are stored, and pointed out."""
    when = patient.admission.monitoring.discharged_ts or clock.now()
    return await _amend(
        context, user, patient.id, lambda a: replace(a, monitoring=replace(a.monitoring, discharged_ts=when))
    )


@router.post("/patients/{id}/admit")
async def admit(context: Ctx, user: Physician, patient: TheirPatient) -> Patient:
    """Monitor a discharged patient again."""
    return await _amend(
        context, user, patient.id, lambda a: replace(a, monitoring=replace(a.monitoring, discharged_ts=None))
    )


@router.get("/patients/{id}/limits")
async def get_limits(context: Ctx, patient: TheirPatient) -> Listing[Limit]:
    def read(connection: Connection) -> list[Limit]:
        policy, monitoring = admissions.policy(connection), admissions.get(connection, patient.id).monitoring
        return shown_limits(
            policy.limits_of(monitoring), policy.limits_of(replace(monitoring, limits={})), monitoring.limits
        )

    return Listing(items=await context.read(read))


@router.patch("/patients/{id}/limits")
async def change_limits(context: Ctx, user: Physician, patient: TheirPatient, thresholds: Thresholds) -> Listing[Limit]:
    """By name, such as `{"hr.above.medium": 120}`. The others stay in force; null goes back to the profile's."""
    policy = await context.read(admissions.policy)

    def change(admission: Admission) -> Admission:
        return replace(admission, monitoring=with_thresholds(admission.monitoring, thresholds, policy))

    await _amend(context, user, patient.id, change)
    return await get_limits(context, patient)


@router.patch("/patients/{id}/clinical")
async def change_record(context: Ctx, user: Physician, patient: TheirPatient, record: ClinicalRecord) -> Patient:
    """Only the fields that are sent change; null withdraws one."""
    await context.command(commands.UpdateRecord(patient.id, record.model_dump(exclude_unset=True)))
    return await as_changed(context, user, patient.id)


@router.post("/patients/{id}/outcomes")
async def post_outcome(context: Ctx, user: Physician, patient: TheirPatient, outcome: Outcome) -> Patient:
    """Record a confirmed diagnosis; another corrects it. It is learned from once the patient has a `cad_risk`."""
    await context.command(commands.RecordOutcome(patient.id, outcome.cad, user.name))
    return await as_changed(context, user, patient.id)


@router.delete("/patients/{id}/outcomes")
async def withdraw_outcome(context: Ctx, user: Physician, patient: TheirPatient) -> Patient:
    """Take the diagnosis back, with all that was learned from it."""
    await context.command(commands.WithdrawOutcome(patient.id))
    return await as_changed(context, user, patient.id)


@router.post("/patients/{id}/mute")
async def pause(context: Ctx, user: Clinician, patient: TheirPatient, muting: Muting) -> Patient:
    """Page nobody for a while, as during a procedure. Alerts are still raised and shown."""
    await context.command(
        commands.SetMute(Mute(patient.id, None, Priority.HIGH, muting.until()), muting.reason, user.name)
    )
    return await as_changed(context, user, patient.id)


@router.delete("/patients/{id}/mute")
async def end_pause(context: Ctx, user: Clinician, patient: TheirPatient) -> Patient:
    await context.command(commands.SetMute(Mute(patient.id, None, Priority.HIGH, 0), "pause ended", user.name))
    return await as_changed(context, user, patient.id)


def with_thresholds(monitoring: Monitoring, thresholds: Thresholds, policy: Policy) -> Monitoring:
    check_thresholds(thresholds)
    limits = {name: value for name, value in {**monitoring.limits, **thresholds}.items() if value is not None}
    changed = replace(monitoring, limits=limits)
    check_order(policy.limits_of(changed), limits, thresholds)
    return changed


async def _amend(context: Context, user: User, patient: str, change: Callable[[Admission], Admission]) -> Patient:
    def write(connection: Connection) -> commands.Command:
        admission = change(before := admissions.get(connection, patient))
        teams.check(connection, admission.team)
        admissions.save(connection, admission := duplicates.checked(connection, user, before, admission))
        command = admission.set_up(before, user.name)
        if command.readmitted and before.monitoring.discharged_ts:
            stays.note_absence(connection, patient, before.monitoring.discharged_ts, clock.now())
        return command

    await context.command(write)
    # Whoever hands a patient to another team is still shown that it worked.
    return await as_changed(context, User(user.name, Role.ADMIN), patient)
