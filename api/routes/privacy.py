"""A patient's rights: a copy of all that is stored of them, and its erasure."""

import math
import zipfile
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO

import msgspec
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import StreamingResponse
from sqlalchemy import Connection

from pulseward.api.access import Admin, PatientId, TheirPatient, admin_only, find_patient
from pulseward.api.context import Ctx
from pulseward.api.routes.exports import as_csv
from pulseward.api.routes.patients import get_patient
from pulseward.core import clock
from pulseward.core.errors import Conflict, NotFound
from pulseward.core.vitals import NAMES
from pulseward.engine import commands
from pulseward.store import log, tables
from pulseward.store.records import alerts, audit, erasure, patients
from pulseward.store.rhythm import episodes, waveforms
from pulseward.store.series.interface import MEASUREMENTS, RETRACTED, Series

router = APIRouter(tags=["administration"], dependencies=[Depends(admin_only)])

_AS_STORED = (tables.loans, tables.reviews, tables.handover_notes, tables.absences)
_ALL = 2**31 - 1
_PENDING = "The records are erased. The series follow once their store answers; `/healthz` says why it does not."


class _Zip(StreamingResponse):
    media_type = "application/zip"


@router.get("/patients/{id}/archive.zip", response_class=_Zip)
async def export_patient(context: Ctx, admin: Admin, patient: TheirPatient) -> _Zip:
    """Their details and record, diagnosis, series, ECG, retracted values, alerts, loans, notes, and audit trail."""
    shown = await get_patient(context, patient)

    def records(connection: Connection) -> dict[str, object]:
        listed = alerts.listed(connection, admin, None, _ALL, patient=patient.id)
        timelines = [{"alert": each.alert, "timeline": _timeline(connection, each.alert.id)} for each in listed]
        rhythms = episodes.within(connection, patient.id, clock.EARLIEST, clock.LATEST, _ALL)
        trail = [entry._asdict() for _, entry in audit.listed(connection, None, _ALL, None, patient.id)]
        return {
            "outcomes.json": [each for each in patients.all_outcomes(connection) if each.patient == patient.id],
            "alerts.json": timelines,
            "rhythms.json": [each._asdict() | {"rhythm": each.rhythm.word} for each in rhythms],
            **{f"{table.name}.json": erasure.rows_of(connection, table, patient.id) for table in _AS_STORED},
            # A list that was read names other patients too.
            "audit.json": [entry if entry["patient"] else entry | {"detail": None} for entry in trail],
        }

    def pack(documents: dict[str, object]) -> IO[bytes]:
        file = TemporaryFile()  # noqa: SIM115 (closed once it is sent)
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("patient.json", shown.model_dump_json(indent=1))
            for name, document in documents.items():
                archive.writestr(name, msgspec.json.encode(document))
            with archive.open("series.csv", "w", force_zip64=True) as series:
                for text in as_csv(context.series, patient.id, clock.EARLIEST, clock.LATEST):
                    series.write(text.encode())
            with archive.open("retracted.jsonl", "w", force_zip64=True) as retracted:
                retracted.writelines(_retracted(context.series, patient.id))
            with archive.open("ecg.jsonl", "w", force_zip64=True) as ecg, context.database.reading() as connection:
                ecg.writelines(_ecg(connection, patient.id))
        return file

    headers = {"Content-Disposition": f'attachment; filename="{patient.id}.zip"'}
    return _Zip(_chunks(await context.long_history.run(pack, await context.read(records))), headers=headers)


@router.delete("/patients/{id}", status_code=204, responses={202: {"description": _PENDING}})
async def erase_patient(request: Request, response: Response, context: Ctx, admin: Admin, patient: PatientId) -> None:
    """For good. The patient must be discharged first, so that one slip cannot end their monitoring."""
    request.state.patient = patient
    try:
        if (await find_patient(context, admin, patient)).admission.monitoring.discharged_ts is None:
            raise Conflict("discharge the patient first")
    except NotFound:
        # Restored records do not list a patient who came after the backup, but InfluxDB still has them.
        if not await context.history.run(_has_series, context.series, patient):
            raise
    if device := await context.read(lambda connection: erasure.device_of(connection, patient)):
        raise Conflict(f"device '{device}' could enrol the patient again; `pulseward device revoke` it first")
    await context.history.run(context.series.check_deletion)
    await context.command(commands.Erase(patient))
    entry = await context.read(log.newest)
    if not await context.comes_true(lambda connection: not log.count_unsent(connection, entry, patient)):
        response.status_code = 202


def _has_series(series: Series, patient: str) -> bool:
    return any(
        len(series.read(measurement, patient, fields, clock.EARLIEST, clock.LATEST, None, 1).ts)
        for measurement, fields in (MEASUREMENTS | {RETRACTED: NAMES}).items()
    )


def _timeline(connection: Connection, alert_id: str) -> list[dict[str, object]]:
    steps = alerts.timeline(connection, alert_id)
    return [
        {"ts": step.ts, "change": step.event.change, "by": step.event.by, "note": step.event.note} for step in steps
    ]


def _retracted(series: Series, patient: str) -> Iterator[bytes]:
    start = clock.EARLIEST
    while len((part := series.read(RETRACTED, patient, NAMES, start, clock.LATEST, None, 10_000)).ts):
        for ts, row in zip(part.ts.tolist(), part.values.tolist(), strict=True):
            values = {name: value for name, value in zip(NAMES, row, strict=True) if not math.isnan(value)}
            yield msgspec.json.encode({"ts": clock.iso(ts)} | values) + b"\n"
        start = int(part.ts[-1]) + 1


def _ecg(connection: Connection, patient: str) -> Iterator[bytes]:
    for segment, is_retracted in waveforms.everything(connection, patient):
        about = {"ts": segment.ts, "hz": segment.hz, "spot": segment.spot, "retracted": is_retracted}
        yield msgspec.json.encode(about | {"samples": segment.samples.astype(float).round(3).tolist()}) + b"\n"


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(2**20), b"")
