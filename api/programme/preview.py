"""What a change of limits would have raised, before it is saved."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, Field

from pulseward.alerts.alert import Priority
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.api.access import Physician, TheirPatient
from pulseward.api.context import Ctx
from pulseward.api.routes.care import Thresholds, with_thresholds
from pulseward.api.routes.retractions import settled
from pulseward.api.shapes import Time
from pulseward.core import clock
from pulseward.engine.preview import Preview
from pulseward.ingest.decoding import MAX_AHEAD
from pulseward.store.records import admissions
from pulseward.store.records.patients import Patient
from pulseward.store.series.interface import Series
from pulseward.store.series.past import read_for_replay

router = APIRouter(tags=["programme"])

_LOOKS_BACK = 7 * clock.DAY


class WouldRaise(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    kind: str
    priority: Priority
    reason: str
    onset_ts: Time
    raised_ts: Time
    cleared_ts: Time | None


class LimitsPreview(BaseModel):
    start: Time = Field(serialization_alias="from")
    end: Time = Field(serialization_alias="to")
    readings: int = Field(description="How many of the period were examined.")
    alerts: list[WouldRaise] = Field(description="The limit alerts that would have been active in it, oldest first.")
    present_alerts: list[WouldRaise] = Field(description="The same under the limits as they stand.")


@router.post("/patients/{id}/limits/preview")
async def preview_limits(
    request: Request, context: Ctx, user: Physician, patient: TheirPatient, thresholds: Thresholds
) -> LimitsPreview:
    """Takes what `PATCH /limits` takes, and goes over the last 7 days with it. Nothing changes, and nobody is told."""
    request.state.dry_run = True
    policy = await context.read(admissions.policy)
    proposed = with_thresholds(patient.admission.monitoring, thresholds, policy)
    await settled(context, patient.id)
    return await context.previews.run(compare, context.series, patient, policy, proposed, clock.now())


def compare(series: Series, patient: Patient, policy: Policy, proposed: Monitoring, now: int) -> LimitsPreview:
    start, readings, present = now - _LOOKS_BACK, 0, patient.admission.monitoring
    previews = [Preview(patient.id, policy, each, now) for each in [proposed, present][: 1 + (proposed != present)]]
    for part in read_for_replay(series, patient.id, start, now + MAX_AHEAD):
        readings += int((part.ts >= start).sum())
        for preview in previews:
            preview.examine(part)
    found = [list(map(WouldRaise.model_validate, preview.alerts(start))) for preview in previews]
    return LimitsPreview(start=start, end=now, readings=readings, alerts=found[0], present_alerts=found[-1])
