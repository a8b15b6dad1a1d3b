"""Clinical records with their outcomes, and without identities, to train on."""

import csv
import io
from collections.abc import Iterable

from fastapi import APIRouter, Depends, Request, Response

from pulseward.api.access import admin_only
from pulseward.api.auditing import note_shown
from pulseward.api.context import Ctx
from pulseward.core.clinical import FIELDS
from pulseward.engine.records import Outcome
from pulseward.store.records import patients

router = APIRouter(tags=["research"], dependencies=[Depends(admin_only)])

_OLDEST = 90
"""So few are older that their age would single them out."""


class _Csv(Response):
    media_type = "text/csv"


@router.get("/research/outcomes.csv", response_class=_Csv)
async def export_outcomes(request: Request, context: Ctx) -> _Csv:
    """A file for `pulseward train`: each confirmed diagnosis, with the record as it was when that was first posted."""
    outcomes = [outcome for outcome in await context.read(patients.all_outcomes) if outcome.features]
    note_shown(request, (outcome.patient for outcome in outcomes))
    return _Csv(as_case_file(outcomes), headers={"Content-Disposition": 'attachment; filename="outcomes.csv"'})


def as_case_file(outcomes: Iterable[Outcome]) -> str:
    """Sorted by what the rows hold, so that their order tells nothing of who came when."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([[*FIELDS, "cad"], *sorted(map(_row, outcomes))])
    return text.getvalue()


def _row(outcome: Outcome) -> list[str]:
    features = dict(outcome.features)
    if age := features.get("age"):
        # The fraction of a year would give the birthday away.
        features["age"] = min(int(age), _OLDEST)
    return [_cell(value) for value in (*map(features.get, FIELDS), outcome.cad)]


def _cell(value: float | bool | str | None) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else value if isinstance(value, str) else f"{value:g}"
