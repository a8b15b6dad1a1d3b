"""Readings over HTTP, for a sender that has no MQTT."""

from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from pulseward.alerts.alert import SYSTEM
from pulseward.api.access import PatientId, Token, find_patient, signed_in
from pulseward.api.context import Context, Ctx
from pulseward.api.readings_schema import SCHEMAS
from pulseward.api.routes.corrections import Contradiction, Corrected, correct
from pulseward.core import clock
from pulseward.core.errors import Conflict, Refused, UserError
from pulseward.core.roles import Role
from pulseward.ingest.decoding import Decoded, Decoder
from pulseward.ingest.explanation import faults_of
from pulseward.ingest.source import Message
from pulseward.store.records import command_queue, devices, patients

router = APIRouter(tags=["readings"])


def taking(schemas: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a route that reads its own body, in one of these media types."""
    body = {"required": True, "content": {name: {"schema": schema} for name, schema in schemas.items()}}
    return {"openapi_extra": {"requestBody": body}, "response_model_exclude_none": True}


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
    physician: str | None = None
    """Whoever may correct values."""
    may_change_record: bool = True


async def _sending(request: Request, context: Ctx, token: Token, patient: PatientId) -> _Sending:
    """A device's login is known to the routes that take readings and ECG alone, which keeps it from every other."""
    request.state.patient = patient
    if device := await context.read(lambda connection: devices.with_token(connection, token)):
        request.state.user = f"device:{device.patient or device.name}"
        if device.patient is None:
            raise HTTPException(403, f"a device that is lent sends under /api/v1/devices/{device.name}/")
        if device.patient != patient:
            raise HTTPException(403, "a device may send readings for its own patient only")
        return _Sending(patient)
    user = await signed_in(request, context, token)
    if user.role is Role.VIEWER:
        raise HTTPException(403, f"this needs the role nurse or physician or admin, and yours is {user.role}")
    if await context.read(lambda connection: patients.exists(connection, patient)):
        await find_patient(context, user, patient)
    return _Sending(patient, may_change_record=False) if user.role is Role.NURSE else _Sending(patient, user.name)


Sender = Annotated[_Sending, Depends(_sending)]


@router.post("/patients/{id}/readings", **taking(SCHEMAS))
async def post_readings(request: Request, context: Ctx, sender: Sender) -> Receipt:
    """Takes whatever the topic `patients/<id>/vitals` takes, and answers once it is committed.

    An unknown patient is enrolled. If nothing is usable, the answer is 422 with the reasons. From a physician or an
    admin, an Observation that is `amended` or `entered-in-error` replaces or retracts the stored value. A nurse may
    do neither, nor set the clinical record.
    """
    return await take(context, sender, "vitals", await body_of(request, SCHEMAS))


async def body_of(request: Request, media_types: Collection[str]) -> bytes:
    if request.headers.get("Content-Type", "").partition(";")[0].strip().lower() not in media_types:
        raise HTTPException(415, f"send the body with a `Content-Type` of {' or '.join(media_types)}")
    return await request.body()


async def take(context: Context, sender: _Sending, subject: str, payload: bytes) -> Receipt:
    """As a message on the patient's topic for that subject."""
    patient, physician, may_change_record = sender
    message = Message(f"patients/{patient}/{subject}", payload, may_correct=physician is not None)
    decoded = await run_in_threadpool(Decoder().decode, [message], clock.now())
    if decoded.updates and not may_change_record:
        raise HTTPException(403, "this would change the clinical record, which needs a physician; nothing was stored")
    has_news, corrected = bool(len(decoded.readings) or decoded.updates or decoded.segments), Corrected()
    is_due = has_news or bool(faults_of(decoded))
    try:
        # First, so that an alert goes from the wrong value to the right one in a single step.
        if physician:
            corrected = await correct(context, patient, decoded.corrections, decoded.readings, physician)
    except Contradiction:
        is_due = False
        raise
    finally:
        # Whatever else became of that, readings must be examined and refusals listed. Refusals alone enrol nobody.
        if is_due:
            addressee = patient if has_news else SYSTEM
            await context.command(command_queue.Deliver(addressee, message.topic, message.payload, message.may_correct))
    if not has_news and not decoded.corrections:
        raise nothing_usable(decoded)
    if has_news and not await context.read(lambda connection: patients.exists(connection, patient)):
        raise Conflict("the service has as many patients as it may, so nothing was stored; enrol this one first")
    return receipt_for(decoded, corrected.values, corrected.refused)


def nothing_usable(decoded: Decoded) -> UserError:
    return UserError("; ".join(f"{fault.reason}: {fault.detail}" for fault in faults_of(decoded)))


def receipt_for(decoded: Decoded, corrected: int = 0, uncorrected: Sequence[Refused] = ()) -> Receipt:
    refused = [Fault(reason=each.reason, detail=each.detail) for each in faults_of(decoded)]
    return Receipt(
        readings=len(decoded.readings),
        corrected=corrected,
        clinical=[field for update in decoded.updates for field in update.fields],
        ignored=[key[:100].encode(errors="backslashreplace").decode() for key in list(decoded.ignored)[:20]],
        refused=refused + [Fault(reason=each.reason, detail=str(each)) for each in uncorrected],
        samples=sum(len(segment.samples) for segment in decoded.segments) or None,
    )
