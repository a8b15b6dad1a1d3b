"""A patient's history as a file."""

import csv
import io
import math
from collections.abc import AsyncIterator, Iterator
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from pulseward.api.access import TheirPatient
from pulseward.api.context import Ctx
from pulseward.api.shapes import Instant
from pulseward.core import clock
from pulseward.core.vitals import VITALS
from pulseward.files.spreadsheet import inert
from pulseward.store.series.history import FIELDS, in_parts
from pulseward.store.series.interface import Series

router = APIRouter(tags=["patients"])

_SPELL = {vital.name: vital.spell for vital in VITALS}


class _Csv(StreamingResponse):
    media_type = "text/csv"


@router.get("/patients/{id}/export.csv", response_class=_Csv)
async def export_series(
    context: Ctx,
    patient: TheirPatient,
    start: Annotated[Instant | None, Query(alias="from")] = None,
    end: Annotated[Instant | None, Query(alias="to")] = None,
) -> _Csv:
    """A readings file, with estimates and scores in columns of their own. By default, all that is stored."""
    parts = as_csv(context.series, patient.id, start or clock.EARLIEST, (end or clock.LATEST) + 1)
    # The first part is fetched now, while a store that is away can still be reported as such.
    first: str | None = await context.history.run(next, parts, None)

    async def all_parts(part: str | None) -> AsyncIterator[str]:
        while part is not None:
            yield part
            part = await context.history.run(next, parts, None)

    return _Csv(all_parts(first), headers={"Content-Disposition": f'attachment; filename="{patient.id}.csv"'})


def as_csv(series: Series, patient: str, start: int, end: int) -> Iterator[str]:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["patient", "ts", *FIELDS])
    for ts, columns in in_parts(series, patient, FIELDS, start, end):
        cells = [
            [None if math.isnan(value) else _SPELL.get(name, float)(value) for value in column.tolist()]
            for name, column in columns.items()
        ]
        writer.writerows(zip([inert(patient)] * len(ts), map(clock.iso, ts.tolist()), *cells, strict=True))
        yield text.getvalue()
        text.seek(text.truncate(0))
