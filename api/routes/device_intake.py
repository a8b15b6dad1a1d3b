"""Readings and ECG over HTTP from a lent device, which need not know who has it."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Request
from fastapi.concurrency import run_in_threadpool

from pulseward.alerts.alert import SYSTEM
from pulseward.api.access import Token, admin_only, signed_in
from pulseward.api.context import Context, Ctx
from pulseward.api.readings_schema import SCHEMAS
from pulseward.api.routes.ecg_intake import ECG_SCHEMAS
from pulseward.api.routes.intake import Receipt, body_of, nothing_usable, receipt_for, taking
from pulseward.core import clock
from pulseward.core.loans import DEVICE_NAME
from pulseward.ingest.decoding import Decoder
from pulseward.ingest.lending import to_borrowers
from pulseward.ingest.source import Message
from pulseward.store.records import command_queue, devices, loans

router = APIRouter(tags=["readings"])

DeviceName = Annotated[str, Path(pattern=f"^{DEVICE_NAME}$")]


async def _sending(request: Request, context: Ctx, token: Token, name: DeviceName) -> str:
    """Of the users only an admin, since the readings may be any patient's."""
    if device := await context.read(lambda connection: devices.with_token(connection, token)):
        request.state.user = f"device:{device.name}"
        if device.name != name:
            raise HTTPException(403, "a device may send under its own name only")
    else:
        await admin_only(await signed_in(request, context, token))
        await context.read(lambda connection: devices.get(connection, name))
    return name


_Sender = Annotated[str, Depends(_sending)]


@router.post("/devices/{name}/readings", **taking(SCHEMAS))
async def post_device_readings(request: Request, context: Ctx, device: _Sender) -> Receipt:
    """Takes whatever the topic `devices/<name>/vitals` takes, with the device's secret or an admin's token.

    Each reading goes to whoever had the device at its time. If nothing is usable, the answer is 422 with the reasons.
    """
    return await _take(request, context, device, "vitals", await body_of(request, SCHEMAS))


@router.post("/devices/{name}/ecg", **taking(ECG_SCHEMAS))
async def post_device_ecg(request: Request, context: Ctx, device: _Sender) -> Receipt:
    """Takes whatever the topic `devices/<name>/ecg` takes, with the device's secret or an admin's token."""
    return await _take(request, context, device, "ecg", await body_of(request, ECG_SCHEMAS))


async def _take(request: Request, context: Context, device: str, subject: str, payload: bytes) -> Receipt:
    message, now = Message(f"devices/{device}/{subject}", payload), clock.now()
    its_loans = await context.read(lambda connection: loans.of_devices(connection, [device]))
    decoded = await run_in_threadpool(lambda: to_borrowers(Decoder().decode([message], now), its_loans, now))
    patients = [*decoded.readings.patients, *(segment.patient for segment in decoded.segments)]
    request.state.patient = patients[0] if patients else None
    # Even if nothing is usable, since the contact is noted and the refusals are listed.
    await context.command(command_queue.Deliver(patients[0] if patients else SYSTEM, message.topic, payload))
    if not patients:
        raise nothing_usable(decoded)
    return receipt_for(decoded)
