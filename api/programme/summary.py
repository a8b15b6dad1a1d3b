"""One patient's period, for a visit."""

from collections import Counter
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from pulseward.api.access import Anyone, TheirPatient
from pulseward.api.context import Ctx
from pulseward.api.programme.periods import Period
from pulseward.api.routes import rhythm
from pulseward.api.routes.alerts import Alert, shown
from pulseward.api.routes.care import Limit, get_limits
from pulseward.api.routes.patients import Measured, Patient, get_patient
from pulseward.api.shapes import Line, Time
from pulseward.core.rhythm import Rhythm
from pulseward.core.vitals import MEASURED
from pulseward.store.records import admissions, alerts
from pulseward.store.rhythm import waveforms
from pulseward.store.series.days import Calendar, Range, events_by_day, last_own_weighing, own_weighings, vitals_by_day

router = APIRouter(tags=["programme"])

_MOST_ALERTS = 1000


class Spread(BaseModel):
    mean: float = Field(description="For a day, of its quarters of an hour; for the period, of its days.")
    min: float
    max: float


class Course(Spread):
    days: int = Field(description="Those on which it was measured.")
    first: float = Field(description="The mean of the first of those days.")
    last: float = Field(description="The mean of the last; for weight, the last weighing.")


class SummaryDay(BaseModel):
    date: date
    vitals: dict[str, Spread]
    symptoms: dict[str, int] = Field(description="How often each symptom or event was reported.")
    af_burden: float | None


class Symptom(BaseModel):
    symptom: str
    reports: int
    dates: list[date]


class Weight(BaseModel):
    last: Measured | None = Field(description="The patient's own last weighing, in kg.")


class PatientSummary(BaseModel):
    start: Time = Field(serialization_alias="from")
    end: Time = Field(serialization_alias="to")
    timezone: str
    patient: Patient = Field(description="As they are now.")
    days_with_readings: int = Field(description="Those with a measurement, a readable rhythm or a handheld recording.")
    vitals: dict[str, Course]
    above_dry_weight: float | None = Field(description="The period's last weight less the present dry weight, in kg.")
    symptoms: list[Symptom]
    rhythm: rhythm.Burden
    recordings: dict[str, int] = Field(description="How many handheld recordings showed each rhythm.")
    days: list[SummaryDay] = Field(description="Every day that the period touches.")
    alerts: list[Alert] = Field(description="Those that were active in it and are not retracted, newest first.")
    more_alerts: bool = Field(description=f"Whether there were over {_MOST_ALERTS:,}, and the oldest are left out.")
    own_limits: list[Limit]


@router.get("/patients/{id}/summary")
async def get_summary(
    context: Ctx,
    user: Anyone,
    patient: TheirPatient,
    period: Period,
    timezone: Annotated[Line, Query(description="In which days begin. Default: the site's.")] = "",
) -> PatientSummary:
    """Measured values only, with no estimates. Up to a year."""
    zone = rhythm.zone_named(timezone or (await context.read(admissions.policy)).timezone)
    calendar = Calendar(*period, zone)
    weighed = await context.history.run(own_weighings, context.series, patient.id, *period)
    vitals = await context.history.run(vitals_by_day, context.series, patient.id, calendar, weighed)
    events = await context.history.run(events_by_day, context.series, patient.id, calendar)
    episodes = await rhythm.episodes_of(context, patient.id, *period)
    rhythms = await context.history.run(rhythm.rhythms_by_day, episodes, zone)
    recordings = await context.read(lambda connection: waveforms.recordings(connection, patient.id, *period))

    def read_alerts(connection: Connection) -> dict[str, object]:
        found = alerts.listed(connection, user, None, _MOST_ALERTS + 1, period, patient=patient.id)
        standing = [each for each in found[:_MOST_ALERTS] if each.alert.withdrawn != "retracted"]
        return {"alerts": shown(connection, standing), "more_alerts": len(found) > _MOST_ALERTS}

    burdens = {day: rhythm.burden_of(lengths) for day, lengths in rhythms.items()}
    recorded = {calendar.date_of(each.ts) for each in recordings}
    heard = {day for day, burden in burdens.items() if burden["readable_seconds"]}
    courses, dry = _courses(vitals), patient.admission.monitoring.dry_weight
    if "weight" in courses:
        courses["weight"].last = float(weighed.kg[-1])
    days = [
        {"date": day, "vitals": {name: each._asdict() for name, each in vitals.get(day, {}).items()}}
        | {"symptoms": events.get(day, {}), "af_burden": burdens.get(day, {}).get("af_burden")}
        for day in calendar.dates
    ]
    return PatientSummary.model_validate(
        period._asdict()
        | await context.read(read_alerts)
        | {
            "timezone": zone.key,
            "patient": await get_patient(context, patient),
            "days_with_readings": len({*vitals, *heard, *recorded}),
            "vitals": courses,
            "above_dry_weight": round(courses["weight"].last - dry, 2) if dry and "weight" in courses else None,
            "symptoms": _symptoms(events),
            "rhythm": rhythm.burden_of(sum(rhythms.values(), Counter[Rhythm]())),
            "recordings": Counter(each.rhythm for each in recordings),
            "days": days,
            "own_limits": [limit for limit in (await get_limits(context, patient)).items if limit.overridden],
        }
    )


@router.get("/patients/{id}/weight")
async def get_weight(context: Ctx, patient: TheirPatient) -> Weight:
    """Unlike the patient's `latest`, it passes over another person on the scale."""
    latest = (await get_patient(context, patient)).latest.get("weight")
    if latest is None:
        return Weight(last=None)
    ts, kg = await context.history.run(last_own_weighing, context.series, patient.id, latest.ts, float(latest.value))
    return Weight(last=Measured(ts=ts, value=kg))


def _courses(vitals: dict[date, dict[str, Range]]) -> dict[str, Course]:
    courses = {}
    for name in MEASURED:
        if days := [day[name] for day in vitals.values() if name in day]:
            means, lows, highs = zip(*days, strict=True)
            mean = round(sum(means) / len(days), 2)
            courses[name] = Course(
                mean=mean, min=min(lows), max=max(highs), days=len(days), first=means[0], last=means[-1]
            )
    return courses


def _symptoms(events: dict[date, Counter[str]]) -> list[Symptom]:
    return [
        Symptom(symptom=name, reports=reports, dates=[day for day, reported in events.items() if name in reported])
        for name, reports in sum(events.values(), Counter[str]()).most_common()
    ]
