"""The ward and its patients, to read."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from pulseward.alerts.alert import Priority
from pulseward.alerts.limits import ABOUT
from pulseward.api.access import Anyone, TheirPatient, find_patient
from pulseward.api.auditing import note_shown
from pulseward.api.context import Context, Ctx
from pulseward.api.shapes import Limit, Listing, Time
from pulseward.core import clock
from pulseward.core.clinical import ClinicalRecord, Fields
from pulseward.core.errors import UserError
from pulseward.core.profiles import Profile
from pulseward.core.readings import PATIENT_ID
from pulseward.core.vitals import COLUMN, CONTINUOUS, MEASURED, VITALS
from pulseward.models.latest import Carried
from pulseward.models.news2 import PARTS, news2
from pulseward.store.records import admissions, alerts, patients
from pulseward.store.records.patients import TREND, TREND_STEP, TREND_VITALS
from pulseward.store.records.users import User
from pulseward.store.rhythm import episodes, waveforms

router = APIRouter(tags=["patients"])


class Measured(BaseModel):
    value: float | bool | str
    ts: Time


class Scores(BaseModel):
    news2: int | None = Field(description="From the measured values that are valid now.")
    news2_text: str | None = Field(description='Such as "at least 3", when parts are missing.')
    news2_missing: list[str]
    forecast: float | None
    cad_risk: float | None


class LatestRhythm(BaseModel):
    rhythm: str
    from_ts: Time
    to_ts: Time = Field(description="It is moved on every ten seconds, for as long as the rhythm is read.")


class OpenAlert(BaseModel):
    id: str
    kind: str
    priority: Priority
    active: bool
    acknowledged: bool
    muted_until: Time | None
    snoozed_until: Time | None = Field(description="The end of its own mute, whatever the patient's pause.")
    revision: int


class Patient(BaseModel):
    id: str
    name: str | None
    record_number: str | None
    bed: str | None
    phone: str | None
    team: str | None
    profile: Profile
    news2_scale: int
    known_af: bool
    dry_weight: float | None
    away_until: Time | None
    discharged_ts: Time | None
    readings_after_discharge: bool
    paused_until: Time | None
    expect: dict[str, float] = Field(description="Every how many seconds a vital is due, where that is declared.")
    latest: dict[str, Measured]
    last_reading_ts: Time | None = Field(description="Of the newest measurement. A battery's level is none.")
    rhythm: LatestRhythm | None
    last_recording_ts: Time | None = Field(description="Of the newest handheld recording.")
    scores: Scores
    trend: dict[str, list[int | None]] = Field(description="The last hour in steps of two minutes, oldest first.")
    alerts: list[OpenAlert] = Field(description="Those that are active or unacknowledged, gravest first; 20 at most.")
    clinical: Fields
    cuff_bp: float | None = Field(description="The average resting cuff reading, used if there is no `resting_bp`.")
    cad: bool | None = Field(description="The confirmed diagnosis, if one was posted.")


class Ward(BaseModel):
    now: Time
    patients: int
    high: int
    medium: int
    low: int
    unacknowledged: int


@router.get("/ward")
async def get_ward(context: Ctx, user: Anyone) -> Ward:
    """Counts of your monitored patients, of their active alerts by priority, and of unacknowledged alerts."""

    def count(connection: Connection) -> Ward:
        return Ward(
            now=clock.now(), patients=patients.count_monitored(connection, user), **alerts.counts(connection, user)
        )

    return await context.read(count)


@router.get("/vocabulary")
async def get_vocabulary() -> dict[str, Any]:
    """The vitals, what each kind of limit alert is about, and the JSON Schema of the clinical record."""
    vitals = [
        {name: getattr(vital, name) for name in ("name", "label", "unit", "valid_for", "highest", "decimals")}
        | {"short_label": vital.short_label or vital.label, "estimated": vital in CONTINUOUS}
        | {"chart": vital.chart and vital.chart._asdict()}
        for vital in VITALS
    ]
    return {"vitals": vitals, "about": ABOUT, "clinical": ClinicalRecord.model_json_schema()}


@router.get("/patients")
async def list_patients(
    request: Request,
    context: Ctx,
    user: Anyone,
    sort: Literal["id", "urgency"] = "id",
    q: Annotated[
        str, Query(max_length=200, description="Words in the id, name, record number, bed, phone or team.")
    ] = "",
    discharged: bool | None = None,
    cursor: Annotated[str, Query(pattern=f"^({PATIENT_ID})?$")] = "",
    limit: Limit = 100,
) -> Listing[Patient]:
    """By urgency means by gravest alert, unacknowledged first; then by NEWS2; then by forecast."""
    if sort == "urgency" and not (f"0{cursor}".isdecimal() and len(cursor) < 10):
        raise UserError("`cursor` must be the `next` of a listing with the same `sort`")

    def read(connection: Connection) -> Listing[Patient]:
        if sort == "id":
            found = patients.by_id(connection, user, cursor, limit + 1, q, discharged)
        else:
            found = patients.by_urgency(connection, user, int(f"0{cursor}"), limit + 1, q, discharged)
        following = (
            None if len(found) <= limit else found[limit - 1].id if sort == "id" else str(int(f"0{cursor}") + limit)
        )
        return Listing[Patient](items=_shown(connection, found[:limit]), next=following)

    listing = await context.read(read)
    note_shown(request, (patient.id for patient in listing.items))
    return listing


@router.get("/patients/{id}")
async def get_patient(context: Ctx, patient: TheirPatient) -> Patient:
    return (await context.read(lambda connection: _shown(connection, [patient])))[0]


async def as_changed(context: Context, user: User, patient: str) -> Patient:
    return await get_patient(context, await find_patient(context, user, patient))


def _shown(connection: Connection, found: Sequence[patients.Patient]) -> list[Patient]:
    now, policy, open_alerts = clock.now(), admissions.policy(connection), defaultdict(list)
    for alert in alerts.open_of(connection, [patient.id for patient in found], most=20):
        open_alerts[alert.patient].append(alert)
    latest = np.array([patient.latest for patient in found]).reshape(len(found), len(VITALS), 2)
    scale_2 = np.array([patient.admission.monitoring.news2_scale == 2 for patient in found], bool)
    score = news2(Carried(latest[..., 0], now - latest[..., 1]).valid, scale_2)
    shown, rhythms = [], episodes.latest(connection, [patient.id for patient in found])
    recorded = waveforms.last_recordings(connection, [patient.id for patient in found])
    for patient, points, total in zip(found, score.points.tolist(), score.total.tolist(), strict=True):
        admission, monitoring, values = patient.admission, patient.admission.monitoring, patient.latest.tolist()
        fields = {name: getattr(admission, name) for name in ("name", "record_number", "bed", "phone", "team")} | {
            "id": patient.id,
            "profile": policy.profile_of(monitoring),
            "news2_scale": monitoring.news2_scale,
            "discharged_ts": monitoring.discharged_ts,
            "readings_after_discharge": max(ts for _, ts in values) > (monitoring.discharged_ts or clock.LATEST),
            "paused_until": patient.paused_until if (patient.paused_until or 0) > now else None,
            "latest": {
                v.name: {"value": v.spell(value), "ts": ts} for v, (value, ts) in zip(VITALS, values, strict=True) if ts
            },
            "known_af": monitoring.known_af,
            "dry_weight": monitoring.dry_weight,
            "away_until": monitoring.away_until,
            "rhythm": (last := rhythms.get(patient.id)) and last._asdict() | {"rhythm": last.rhythm.word},
            "last_recording_ts": recorded.get(patient.id),
            "scores": _scores(patient, points, total, now),
            "trend": _trend(patient, now),
            "expect": monitoring.expect,
            "last_reading_ts": max(values[COLUMN[name]][1] for name in MEASURED) or None,
            "alerts": [
                {name: getattr(alert, name) for name in OpenAlert.model_fields.keys() - {"snoozed_until"}}
                | {"snoozed_until": alert.quiet_until(None, now)}
                | {"muted_until": alert.quiet_until(patient.paused_until, now)}
                for alert in open_alerts[patient.id]
            ],
            "clinical": patient.work_up.known,
            "cuff_bp": patient.work_up.cuff_bp,
            "cad": patient.cad,
        }
        shown.append(Patient.model_validate(fields))
    return shown


def _scores(patient: patients.Patient, points: list[float], total: float, now: int) -> Scores:
    missing = [part for part, given in zip(PARTS, points, strict=True) if math.isnan(given)]
    return Scores(
        news2=None if math.isnan(total) else int(total),
        news2_text=None if math.isnan(total) else f"{'at least ' * bool(missing)}{total:.0f}",
        news2_missing=missing,
        forecast=patient.forecast.risk if patient.forecast and patient.forecast.holds(now) else None,
        cad_risk=patient.work_up.cad_risk,
    )


def _trend(patient: patients.Patient, now: int) -> dict[str, list[int | None]]:
    passed = min(max(now // TREND_STEP - patient.trend_step, 0), TREND)
    rows = zip(TREND_VITALS, patient.trend[:, passed:].tolist(), strict=True)
    return {vital: [value or None for value in values] + [None] * passed for vital, values in rows}
