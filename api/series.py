"""A patient's history, as columns."""

import math
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from fastapi import APIRouter, Depends, Query, Response

from pulseward.api.access import TheirPatient
from pulseward.api.context import Context, Ctx
from pulseward.api.lanes import Lane
from pulseward.api.shapes import Instant
from pulseward.core import clock
from pulseward.core.errors import UserError, quoted
from pulseward.core.vitals import CONTINUOUS, VITALS, Vital
from pulseward.ingest.decoding import MAX_AHEAD
from pulseward.store.history import FIELDS, history
from pulseward.store.series import Series

router = APIRouter(tags=["patients"])

_FEW_BUCKETS = 5000
_ALWAYS = {name for vital in CONTINUOUS for name in (vital.name, f"{vital.name}_est")}
_WORDED = {vital.name: vital for vital in VITALS if type(vital) is not Vital}


@dataclass(frozen=True)
class _Asked:
    start: int
    end: int
    """Excluded."""
    every: int | None
    fields: list[str] | None

    def lane(self, context: Context) -> Lane:
        is_short = self.every and (self.end - self.start) // self.every <= _FEW_BUCKETS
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
