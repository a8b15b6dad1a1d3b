"""The site's alarm burden."""

import csv
import io

import numpy as np
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from pulseward.api.access import Anyone
from pulseward.api.auditing import note_shown
from pulseward.api.context import Ctx
from pulseward.api.programme.periods import Period
from pulseward.api.shapes import Time
from pulseward.core import clock
from pulseward.files.spreadsheet import inert
from pulseward.store import retention
from pulseward.store.programme import alarm_burden
from pulseward.store.programme.alarm_burden import NOISIEST, Noisy, Tally

router = APIRouter(tags=["programme"])


class Figures(BaseModel):
    patient_days: float = Field(description="From enrolment or the first reading, without any time after a discharge.")
    alerts: int = Field(description="Raised in the period, and not retracted.")
    alerts_per_patient_day: float | None
    pages: int = Field(description="Calls made in the period, with repeats, each under the alert that it named first.")
    pages_per_patient_day: float | None
    acknowledged: int
    median_seconds_to_acknowledge: float | None = Field(description="From first shown to first acknowledged.")
    p90_seconds_to_acknowledge: float | None
    judged: int
    judged_false: int
    share_false: float | None = Field(description="Of those that were judged.")
    retracted: int = Field(description="These count nowhere else, but for their pages.")


class OfKind(Figures):
    kind: str


class OfPatient(Figures):
    patient: str
    name: str | None
    kind: str = Field(description="Their noisiest.")


class AlarmReport(BaseModel):
    start: Time = Field(serialization_alias="from")
    end: Time = Field(serialization_alias="to")
    shortened: bool = Field(description="Whether `from` was moved on, since older alerts are no longer all kept.")
    patients: int = Field(description="Those of yours who were monitored in the period.")
    total: Figures
    kinds: list[OfKind] = Field(description="By pages, and then by alerts.")
    noisiest: list[OfPatient] = Field(description=f"The first {NOISIEST} patients, in the same order.")


class _Csv(Response):
    media_type = "text/csv"


@router.get("/reports/alarms")
async def get_alarm_report(request: Request, context: Ctx, user: Anyone, period: Period) -> AlarmReport:
    """Of your patients, for up to a year."""

    def read(connection: Connection) -> AlarmReport:
        whole_since = retention.alerts_whole_since(connection)
        start = max(period.start, whole_since)
        patients, days, kinds, noisiest = alarm_burden.of_site(connection, user, start, period.end)
        return AlarmReport(
            start=min(start, period.end),
            end=period.end,
            shortened=start > period.start,
            patients=patients,
            total=_figures(sum(kinds.values(), Tally()), days),
            kinds=[OfKind(kind=kind, **vars(_figures(kinds[kind], days))) for kind in _loudest_first(kinds)],
            noisiest=[_of_patient(each) for each in noisiest if each.kinds],
        )

    report = await context.read(read, context.reports)
    note_shown(request, (each.patient for each in report.noisiest))
    return report


@router.get("/reports/alarms.csv", response_class=_Csv)
async def export_alarm_report(request: Request, context: Ctx, user: Anyone, period: Period) -> _Csv:
    """The same as one table: a row for the total, one for each kind, and one for each of the noisiest patients."""
    report, text = await get_alarm_report(request, context, user, period), io.StringIO()
    writer = csv.DictWriter(text, ["from", "to", "row", "kind", "patient", "name", *Figures.model_fields])
    writer.writeheader()
    ends = {"from": clock.iso(report.start), "to": clock.iso(report.end)}
    for row, items in (("total", [report.total]), ("kind", report.kinds), ("patient", report.noisiest)):
        for item in items:
            cells = {name: inert(value) if isinstance(value, str) else value for name, value in vars(item).items()}
            # A patient's figures are of all their kinds.
            writer.writerow(ends | cells | {"row": row} | ({} if row == "kind" else {"kind": None}))
    # Without the byte order mark, Excel garbles a name with an accent.
    return _Csv(
        text.getvalue().encode("utf-8-sig"), headers={"Content-Disposition": 'attachment; filename="alarms.csv"'}
    )


def _of_patient(noisy: Noisy) -> OfPatient:
    figures = _figures(sum(noisy.kinds.values(), Tally()), noisy.days)
    return OfPatient(patient=noisy.patient, name=noisy.name, kind=_loudest_first(noisy.kinds)[0], **vars(figures))


def _loudest_first(kinds: dict[str, Tally]) -> list[str]:
    return sorted(kinds, key=lambda kind: (-kinds[kind].calls, -kinds[kind].alerts, kind))


def _figures(tally: Tally, days: float) -> Figures:
    waited = np.percentile(tally.waits / clock.SECOND, [50, 90]).round(1).tolist() if len(tally.waits) else [None] * 2
    return Figures(
        patient_days=_rounded(days),
        alerts=tally.alerts,
        alerts_per_patient_day=_ratio(tally.alerts, days),
        pages=tally.calls,
        pages_per_patient_day=_ratio(tally.calls, days),
        acknowledged=len(tally.waits),
        median_seconds_to_acknowledge=waited[0],
        p90_seconds_to_acknowledge=waited[1],
        judged=tally.judged,
        judged_false=tally.judged_false,
        share_false=_ratio(tally.judged_false, tally.judged),
        retracted=tally.retracted,
    )


def _ratio(count: int, whole: float) -> float | None:
    return _rounded(count / whole) if whole else None


def _rounded(number: float) -> float:
    return round(number, 6)
