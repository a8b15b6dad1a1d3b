"""A patient's history, as columns."""

import math
from typing import Annotated, Any

import msgspec
import numpy as np
from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool

from pulseward.api.access import TheirPatient
from pulseward.api.context import Ctx
from pulseward.api.shapes import Instant
from pulseward.core import clock
from pulseward.core.errors import UserError, quoted
from pulseward.core.vitals import CONTINUOUS, VITALS, Vital
from pulseward.ingest.decoding import MAX_AHEAD
from pulseward.store.history import FIELDS, history

router = APIRouter(tags=["patients"])

_ALWAYS = {name for vital in CONTINUOUS for name in (vital.name, f"{vital.name}_est")}
_WORDED = {vital.name: vital for vital in VITALS if type(vital) is not Vital}


@router.get("/patients/{id}/series", response_model=dict[str, list[float | bool | str | None]])
async def get_series(
    context: Ctx,
    patient: TheirPatient,
    start: Annotated[Instant | None, Query(alias="from", description="Default: 24 hours before `to`.")] = None,
    end: Annotated[Instant | None, Query(alias="to", description="Included. Default: now.")] = None,
    every: Annotated[str | None, Query(description="Bucket length, such as `30s`, `5m`, `1h` or `1d`.")] = None,
    fields: Annotated[str | None, Query(description=f"Comma-separated, from: {', '.join(FIELDS)}.")] = None,
) -> Response:
    """`ts` in Unix milliseconds, and a column per field, null where absent.

    With `every`, a field's column holds each bucket's mean, beside `<field>_min` and `<field>_max`.
    """
    last = end or clock.now() + MAX_AHEAD
    first = start or (end or clock.now()) - clock.DAY
    if first > last:
        raise UserError("`from` is after `to`")
    wanted, bucket = _fields(fields) if fields else FIELDS, _duration(every) if every else None

    def answer() -> bytes:
        ts, columns = history(context.series, patient.id, wanted, first, last + 1, bucket)
        table: dict[str, list[Any]] = {"ts": ts.tolist()}
        for name, column in columns.items():
            if fields or name.removesuffix("_min").removesuffix("_max") in _ALWAYS or not np.isnan(column).all():
                table[name] = column.tolist()
                if name in _WORDED and not bucket:
                    table[name] = [None if math.isnan(value) else _WORDED[name].spell(value) for value in table[name]]
        return msgspec.json.encode(table)

    return Response(await run_in_threadpool(answer), media_type="application/json")


def _duration(text: str) -> int:
    if not (length := clock.parse_duration(text)):
        raise UserError(f"`every` is {quoted(text)}; give a length up to a year, such as 30s, 5m, 1h or 1d")
    return length


def _fields(text: str) -> list[str]:
    names = list(dict.fromkeys(name.strip().lower() for name in text.split(",")))
    if unknown := [name for name in names if name not in FIELDS]:
        raise UserError(f"{quoted(unknown[0])} is not a field; choose from {', '.join(FIELDS)}")
    return names
