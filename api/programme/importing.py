"""Enrols and updates patients from a list."""

from collections.abc import Iterator, Sequence
from email.message import Message
from functools import partial
from itertools import islice
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, HTTPException, Query, Request
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from pulseward.api.access import Clinician
from pulseward.api.auditing import note_shown
from pulseward.api.context import Context, Ctx
from pulseward.api.lanes import Lane
from pulseward.api.programme.import_plan import Plan, Planner, Step
from pulseward.api.routes.care import Details
from pulseward.core import clock
from pulseward.core.errors import Conflict, Unavailable, UserError
from pulseward.core.profiles import Profile
from pulseward.files.patient_list import PatientList, read_patient_list
from pulseward.files.time_column import time_zone
from pulseward.store.programme import census
from pulseward.store.programme.census import Census
from pulseward.store.records import admissions, audit, command_queue
from pulseward.store.records.admissions import Admission
from pulseward.store.records.users import User

router = APIRouter(tags=["programme"])

_AT_ONCE = 250
"""Rows in one transaction. Readings, and what people do about alerts, get their turn between two."""
_ATTEMPTS = 10
_FAULTS_TOLD = 50
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_BODY = {kind: {"schema": {"type": "string", "format": "binary"}} for kind in ("text/csv", _XLSX)}
_lane = Lane("patient lists", 1)


class Change(BaseModel):
    row: int
    id: str
    name: str | None
    action: Literal["enrol", "change"]
    before: dict[str, Any] = Field(description="Of the details that change. Empty for a new patient.")
    after: dict[str, Any]


class Fault(BaseModel):
    row: int = Field(description="As a spreadsheet numbers it.")
    detail: str


class Imported(BaseModel):
    dry_run: bool
    enrolled: int
    changed: int
    unchanged: int
    faults: list[Fault]
    changes: list[Change]
    ignored_columns: list[str]
    notes: list[str] = Field(description="What to know before importing.")


@router.post("/patients/import", openapi_extra={"requestBody": {"required": True, "content": _BODY}})
async def import_patients(
    request: Request,
    context: Ctx,
    user: Clinician,
    dry_run: Annotated[bool, Query(description="Change nothing, and show what would change.")] = False,
    skip_faulty: Annotated[bool, Query(description="Import the other rows, although some are faulty.")] = False,
) -> Imported:
    """A row for each patient, with their `id` or `record_number` and any details. A blank cell changes nothing."""
    request.state.dry_run, encoding = dry_run, _encoding(request)
    zone = time_zone((await context.read(admissions.policy)).timezone)
    listed = await _lane.run(read_patient_list, await request.body(), zone, encoding)
    known, plan = await _planned(context, user, listed)
    note_shown(request, [*plan.named, *(step.after.patient for step in plan.steps if dry_run and not step.is_new)])
    if not dry_run:
        if plan.faults and not skip_faulty:
            raise UserError(_refusal(plan))
        plan = await _carry_out(context, user, listed, known.turn, plan)
    return await _lane.run(_imported, listed, known, plan, dry_run)


def _encoding(request: Request) -> str | None:
    header = Message()
    header["Content-Type"] = request.headers.get("Content-Type", "text/csv")
    if header.get_content_maintype() == "multipart" or header.get_content_subtype() == "json":
        raise HTTPException(415, "send the file itself as the body, as `text/csv` or xlsx")
    return header.get_content_charset()


async def _planned(context: Context, user: User, listed: PatientList) -> tuple[Census, Plan]:
    known = await context.read(lambda connection: census.take(connection, user))
    return known, await _lane.run(lambda: Planner(listed, known).plan())


async def _carry_out(context: Context, user: User, listed: PatientList, turn: int, plan: Plan) -> Plan:
    """Returns what was done. If someone else edits meanwhile, the rest is planned again, and their edit is kept."""
    done: list[Step] = []
    for _ in range(_ATTEMPTS):
        try:
            for start in range(0, len(plan.steps), _AT_ONCE):
                steps = plan.steps[start : start + _AT_ONCE]
                commands = await context.write(partial(_write, user, turn, steps))
                done, turn = done + steps, turn + 1
                if not await context.comes_true(partial(command_queue.are_done, ids=commands)):
                    raise Unavailable(f"the engine is behind; {_so_far(done)}")
        except census.Outdated:
            rows = {step.row for step in done}
            known, plan = await _planned(
                context, user, listed._replace(rows=[r for r in listed.rows if r.number not in rows])
            )
            turn = known.turn
        else:
            return Plan(done, plan.unchanged, plan.faults)
    raise Conflict(f"others keep changing patients' details; {_so_far(done)}")


def _so_far(done: Sequence[Step]) -> str:
    return f"{len(done):,} rows are stored, and importing the list again adds the rest"


def _write(user: User, turn: int, steps: Sequence[Step], connection: Connection) -> list[int]:
    commands = census.amend(connection, turn, [(step.before, step.after) for step in steps], user.name)
    entry = partial(audit.Entry, clock.now(), user.name, "POST /api/v1/patients/import")
    entries = (
        entry(step.after.patient, 201 if step.is_new else 200, msgspec.json.encode(_differing(step)[1]).decode())
        for step in steps
    )
    audit.record(connection, *entries)
    return commands


def _refusal(plan: Plan) -> str:
    told = ". ".join(f"Row {row}: {fault}" for row, fault in islice(plan.faults.items(), _FAULTS_TOLD))
    return (
        f"nothing was imported, since {len(plan.faults):,} of the rows cannot be; `dry_run=true` lists them all, and "
        f"`skip_faulty=true` imports the others. {told}"
    )


def _imported(listed: PatientList, known: Census, plan: Plan, dry_run: bool) -> Imported:
    changes = []
    for step in plan.steps:
        before, after = _differing(step)
        who = {"row": step.row, "id": step.after.patient, "name": step.after.name, "after": after}
        changes.append(
            who | ({"action": "enrol", "before": {}} if step.is_new else {"action": "change", "before": before})
        )
    enrolled = sum(step.is_new for step in plan.steps)
    return Imported(
        dry_run=dry_run,
        enrolled=enrolled,
        changed=len(changes) - enrolled,
        unchanged=plan.unchanged,
        faults=[Fault(row=row, detail=detail) for row, detail in plan.faults.items()],
        changes=list(map(Change.model_validate, changes)),
        ignored_columns=listed.ignored,
        notes=list(_notes(listed, known, plan)),
    )


def _differing(step: Step) -> tuple[dict[str, Any], dict[str, Any]]:
    before, after = _details(step.before), _details(step.after)
    names = [name for name in after if before[name] != after[name]]
    return {name: before[name] for name in names}, {name: after[name] for name in names}


def _details(admission: Admission) -> dict[str, Any]:
    values = msgspec.structs.asdict(admission) | msgspec.structs.asdict(admission.monitoring)
    values["away_until"] = values["away_until"] and clock.iso(values["away_until"])
    return {name: values[name] for name in _DETAILS}


_DETAILS = tuple(Details.model_fields)


def _notes(listed: PatientList, known: Census, plan: Plan) -> Iterator[str]:
    new = [step.after for step in plan.steps if step.is_new]
    if new and "id" not in listed.headers:
        yield "The list has no ids, so each new patient's record number becomes their id."
    if on_ward := sum(known.policy.profile_of(each.monitoring) is Profile.WARD for each in new):
        yield (
            f"New on the ward profile: {on_ward:,}. Each of them pages their team if no readings come, by default 20 "
            "minutes after the import. For patients at home, add a column Profile that says Home."
        )
    if teamless := sum(each.team is None for each in new) * bool(known.teams):
        yield f"New with no care team: {teamless:,}. Every physician sees them, and is paged for them."
    ids = {row.details.get("id") for row in listed.rows} | {step.after.patient for step in plan.steps}
    if gone := sum(known.admissions[each].monitoring.discharged_ts is not None for each in known.visible & ids):
        yield f"Discharged: {gone:,}. They stay discharged, and unmonitored, until a physician admits them."
