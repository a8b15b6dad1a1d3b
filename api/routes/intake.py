"""Readings over HTTP, for a sender that has no MQTT."""

from typing import Annotated, NamedTuple

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from pulseward.alerts.alert import SYSTEM
from pulseward.api.access import PatientId, Token, find_patient, signed_in
from pulseward.api.context import Context, Ctx
from pulseward.api.readings_schema import SCHEMAS
from pulseward.api.routes.corrections import Contradiction, Corrected, correct
from pulseward.core import clock
from pulseward.core.errors import Conflict, UserError
from pulseward.core.roles import Role
from pulseward.ingest.decoding import Decoder
from pulseward.ingest.explanation import faults_of
from pulseward.ingest.source import Message
from pulseward.store.records import command_queue, devices, patients

router = APIRouter(tags=["readings"])

_BODY = {"required": True, "content": {name: {"schema": schema} for name, schema in SCHEMAS.items()}}


class Fault(BaseModel):
    reason: str
    detail: str


class Receipt(BaseModel):
    readings: int = Field(description="How many were accepted, counting any that were stored before.")
    corrected: int = Field(description="How many stored values were replaced, retracted or amended back in.")
    clinical: list[str] = Field(description="The fields of the clinical record that were set.")
    ignored: list[str] = Field(description="Keys that are no vital; 20 at most.")
    refused: list[Fault]
    samples: int | None = Field(default=None, description="How many samples of ECG were accepted, if any were.")


class _Sending(NamedTuple):
    patient: str
    clinician: str | None
    """None for a device."""


async def _sending(request: Request, context: Ctx, token: Token, patient: PatientId) -> _Sending:
    """A device's login is known to the routes that take readings and ECG alone, which keeps it from every other."""
    request.state.patient = patient
    if worn_by := await context.read(lambda connection: devices.patient_of(connection, token)):
        request.state.user = f"device:{worn_by}"
        if worn_by != patient:
            raise HTTPException(403, "a device may send readings for its own patient only")
        return _Sending(patient, None)
    user = await signed_in(request, context, token)
    if user.role not in (Role.PHYSICIAN, Role.ADMIN):
        raise HTTPException(403, f"this needs the role physician or admin, and yours is {user.role}")
    if await context.read(lambda connection: patients.exists(connection, patient)):
        await find_patient(context, user, patient)
    return _Sending(patient, user.name)


Sender = Annotated[_Sending, Depends(_sending)]


@router.post("/patients/{id}/readings", openapi_extra={"requestBody": _BODY}, response_model_exclude_none=True)
async def post_readings(request: Request, context: Ctx, sender: Sender) -> Receipt:
    """Takes whatever the topic `patients/<id>/vitals` takes, and answers once it is committed.

    An unknown patient is enrolled. If nothing is usable, the answer is 422 with the reasons. From a physician or an
    admin, an Observation that is `amended` or `entered-in-error` replaces or retracts the stored value.
    """
    if media_type(request) not in SCHEMAS:
        raise HTTPException(415, f"send the body with a `Content-Type` of {' or '.join(SCHEMAS)}")
    return await take(context, sender, "vitals", await request.body())


def media_type(request: Request) -> str:
    return request.headers.get("Content-Type", "").partition(";")[0].strip().lower()


async def take(context: Context, sender: _Sending, subject: str, payload: bytes) -> Receipt:
    """As a message on the patient's topic for that subject."""
    patient, clinician = sender
    message = Message(f"patients/{patient}/{subject}", payload, may_correct=clinician is not None)
    decoded = await run_in_threadpool(Decoder().decode, [message], clock.now())
    refused = [Fault(reason=each.reason, detail=each.detail) for each in faults_of(decoded)]
    has_news, corrected = bool(len(decoded.readings) or decoded.updates or decoded.segments), Corrected()
    is_due = has_news or bool(refused)
    try:
        # First, so that an alert goes from the wrong value to the right one in a single step.
        if clinician:
            corrected = await correct(context, patient, decoded.corrections, decoded.readings, clinician)
    except Contradiction:
        is_due = False
        raise
    finally:
        # Whatever else became of that, readings must be examined and refusals listed. Refusals alone enrol nobody.
        if is_due:
            addressee = patient if has_news else SYSTEM
            await context.command(command_queue.Deliver(addressee, message.topic, message.payload, message.may_correct))
    if not has_news and not decoded.corrections:
        raise UserError("; ".join(f"{fault.reason}: {fault.detail}" for fault in refused))
    if has_news and not await context.read(lambda connection: patients.exists(connection, patient)):
        raise Conflict("the service has as many patients as it may, so nothing was stored; enrol this one first")
    return Receipt(
        readings=len(decoded.readings),
        corrected=corrected.values,
        clinical=[field for update in decoded.updates for field in update.fields],
        ignored=[key[:100].encode(errors="backslashreplace").decode() for key in list(decoded.ignored)[:20]],
        refused=refused + [Fault(reason=each.reason, detail=str(each)) for each in corrected.refused],
        samples=sum(len(segment.samples) for segment in decoded.segments) or None,
    )
