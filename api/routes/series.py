"""Patients' history, as columns."""

import math
import re
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from fastapi import APIRouter, Depends, Query, Request, Response

from pulseward.api.access import Anyone, TheirPatient, find_patient
from pulseward.api.auditing import note_shown
from pulseward.api.context import Context, Ctx
from pulseward.api.lanes import Lane
from pulseward.api.shapes import Instant
from pulseward.core import clock
from pulseward.core.errors import UserError, quoted
from pulseward.core.readings import PATIENT_ID
from pulseward.core.vitals import CONTINUOUS, VITALS, Vital
from pulseward.ingest.decoding import MAX_AHEAD
from pulseward.store.series.history import FIELDS, MAX_POINTS, history
from pulseward.store.series.interface import Series

router = APIRouter(tags=["patients"])

_FEW_BUCKETS = 5000
_MOST_PATIENTS = 100
_ALWAYS = {name for vital in CONTINUOUS for name in (vital.name, f"{vital.name}_est")}
_WORDED = {vital.name: vital for vital in VITALS if type(vital) is not Vital}


@dataclass(frozen=True)
class _Asked:
    start: int
    end: int
    """Excluded."""
    every: int | None
    fields: list[str] | None

    def lane(self, context: Context, patients: int = 1) -> Lane:
        is_short = self.every and (self.end - self.start) // self.every * patients <= _FEW_BUCKETS
        return context.history if is_short else context.long_history


async def _asked(
    start: Annotated[Instant | None, Query(alias="from", description="Default: 24 hours before `to`.")] = None,
    end: Annotated[Instant | None, Query(alias="to", description="Included. Default: now.")] = None,
    every: Annotated[str | None, Query(description="Bucket length, such as `30s`, `5m`, `1h` or `1d`.")] = None,
    fields: Annotated[str | None, Query(description=f"Comma-separated, from: {', '.join(FIELDS)}.")] = None,
) -> _Asked:
    last = end or clock.now() + MAX_AHEAD
    first = start or (end or clock.now()) - clock.DAY
    if first > last:
        raise UserError("`from` is after `to`")
    return _Asked(first, last + 1, _duration(every) if every else None, _fields(fields) if fields else None)


Asked = Annotated[_Asked, Depends(_asked)]
Table = dict[str, list[float | bool | str | None]]


@router.get("/patients/{id}/series", response_model=Table)
async def get_series(context: Ctx, patient: TheirPatient, asked: Asked) -> Response:
    """`ts` in Unix milliseconds, and a column per field, null where absent.

    With `every`, a field's column holds each bucket's mean, beside `<field>_min` and `<field>_max`.
    """
    _, table = await asked.lane(context).run(_table, context.series, patient.id, asked)
    return Response(table, media_type="application/json")


@router.get("/series", response_model=dict[str, Table])
async def get_series_of_several(
    request: Request,
    context: Ctx,
    user: Anyone,
    patients: Annotated[str, Query(description=f"Up to {_MOST_PATIENTS} ids, comma-separated.")],
    asked: Asked,
) -> Response:
    """By patient, what `/patients/{id}/series` gives. If any of them is not among yours, the answer is 404."""
    ids = list(dict.fromkeys(each.strip() for each in patients.split(",")))
    if len(ids) > _MOST_PATIENTS or not all(re.fullmatch(PATIENT_ID, each) for each in ids):
        raise UserError(f"`patients` is {quoted(patients)}; give 1 to {_MOST_PATIENTS} ids, with commas between")
    note_shown(request, ids)
    for patient in ids:
        await find_patient(context, user, patient)
    tables = await asked.lane(context, len(ids)).run(_tables, context.series, ids, asked)
    return Response(tables, media_type="application/json")


def _tables(series: Series, patients: list[str], asked: _Asked) -> bytes:
    tables, room = {}, MAX_POINTS
    for patient in patients:
        rows, table = _table(series, patient, asked)
        if (room := room - rows) < 0:
            raise UserError(f"together they have over {MAX_POINTS:,} rows; shorten the period or widen `every`")
        tables[patient] = msgspec.Raw(table)
    return msgspec.json.encode(tables)


def _table(series: Series, patient: str, asked: _Asked) -> tuple[int, bytes]:
    """The number of rows, and their JSON."""
    ts, columns = history(series, patient, asked.fields or FIELDS, asked.start, asked.end, asked.every)
    # A column at a time, since as Python's objects it takes several times the memory.
    table = {"ts": msgspec.Raw(msgspec.json.encode(ts.tolist()))}
    for name, column in columns.items():
        if asked.fields or name.removesuffix("_min").removesuffix("_max") in _ALWAYS or not np.isnan(column).all():
            values = column.tolist()
            if name in _WORDED and not asked.every:
                values = [None if math.isnan(value) else _WORDED[name].spell(value) for value in values]
            table[name] = msgspec.Raw(msgspec.json.encode(values))
    return len(ts), msgspec.json.encode(table)


def _duration(text: str) -> int:
    if not (length := clock.parse_duration(text)):
        raise UserError(f"`every` is {quoted(text)}; give a length up to a year, such as 30s, 5m, 1h or 1d")
    return length


def _fields(text: str) -> list[str]:
    names = list(dict.fromkeys(name.strip().lower() for name in text.split(",")))
    if unknown := [name for name in names if name not in FIELDS]:
        raise UserError(f"{quoted(unknown[0])} is not a field; choose from {', '.join(FIELDS)}")
    return names
