"""What a patient list would change, row by row, and which rows cannot be taken."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from pulseward.api.routes.care import Details
from pulseward.core.errors import UserError, quoted
from pulseward.core.readings import is_patient_id
from pulseward.files.patient_list import PatientList, Row
from pulseward.store.programme.census import Census
from pulseward.store.records import duplicates
from pulseward.store.records.admissions import Admission
from pulseward.store.records.search import folded, record_key

_CODES = ("record_number", "bed", "phone")


@dataclass
class Step:
    row: int
    before: Admission
    after: Admission
    is_new: bool


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    """The rows that change something."""
    unchanged: int = 0
    faults: dict[int, str] = field(default_factory=dict)
    named: set[str] = field(default_factory=set)
    """The patients whom the faults name."""


class Planner:
    def __init__(self, listed: PatientList, census: Census) -> None:
        self._listed, self._census, self._plan = listed, census, Plan()
        self._teams = _grouped((folded(name), name) for name in census.teams)
        stored = census.admissions.values()
        self._by_record = _grouped((record_key(a.record_number), a.patient) for a in stored if a.record_number)
        unlisted = census.visible - {row.details.get("id") for row in listed.rows}
        self._alike = {record_key(patient): patient for patient in unlisted}

    def plan(self) -> Plan:
        plan, by_patient = self._plan, defaultdict[str, list[Step]](list)
        for row in self._listed.rows:
            try:
                step = self._step(row)
                by_patient[step.after.patient].append(step)
            except UserError as error:
                plan.faults[row.number] = str(error)
        steps = {}
        for patient, (first, *repeats) in by_patient.items():
            if other := next((each for each in repeats if each.after != first.after), None):
                for each in (first, *repeats):
                    rival = other if each.after == first.after else first
                    plan.faults[each.row] = f"row {rival.row} is the same patient, with other details; keep one"
            elif first.is_new or first.after != first.before:
                steps[patient] = first
        self._drop_clashes(steps, by_patient)
        plan.steps, plan.faults = list(steps.values()), dict(sorted(plan.faults.items()))
        plan.unchanged = len(self._listed.rows) - len(plan.steps) - len(plan.faults)
        return plan

    def _drop_clashes(self, steps: dict[str, Step], rows: dict[str, list[Step]]) -> None:
        wanted = {patient: step.after for patient, step in steps.items()}
        for patient, clash in duplicates.clashes(self._census.admissions, wanted).items():
            other = clash.other.patient
            if clash.other is wanted.get(other):
                value = f"{clash.field.replace('_', ' ')} {quoted(getattr(wanted[patient], clash.field))}"
                fault = f"row {rows[other][0].row} has the {value} too; correct one of them"
            else:
                fault = clash.told(wanted[patient], may_see=other in self._census.visible)
                self._plan.named |= {other} & self._census.visible
            self._plan.faults |= {step.row: fault for step in rows[patient]}
            del steps[patient]

    def _step(self, row: Row) -> Step:
        """All that is wrong with a row is said at once."""
        faults, sent = list(row.faults), dict(row.details)
        given = sent.pop("id", None)
        try:
            # A cell that could not be read may be the very one that says who this is.
            before = self._whose(given, sent.get("record_number")) if given or not faults else Admission("")
        except UserError as error:
            before = Admission("")
            faults.append(str(error))
        if team := sent.get("team"):
            alike = self._teams.get(folded(team), [])
            sent["team"] = alike[0] if len(alike) == 1 else team
            if sent["team"] not in alike:
                faults.append(f"there is no team {quoted(team)}; an admin can add it")
        try:
            details = Details.model_validate(_as_request(sent, before))
        except ValidationError as error:
            raise UserError("; ".join([*faults, *(self._said(each) for each in error.errors())])) from None
        if faults:
            raise UserError("; ".join(faults))
        return Step(row.number, before, details.applied_to(before), before.patient not in self._census.admissions)

    def _whose(self, patient: str | None, record_number: str | None) -> Admission:
        patient = patient or self._with_record(record_number)
        if not is_patient_id(patient):
            raise UserError(f"the id {quoted(patient)} may have only letters, digits, - and _, and at most 64")
        if patient in self._census.visible:
            return self._census.admissions[patient]
        if patient in self._census.admissions:
            raise UserError(f"the id {quoted(patient)} is taken, by a patient who is not among yours")
        if patient.lower() in ("total", "totals", "sum"):
            raise UserError("this looks like a total, and not a patient; remove the row")
        if alike := self._alike.get(record_key(patient)):
            self._plan.named.add(alike)
            raise UserError(
                f"the id {quoted(patient)} is new, but only zeros or capitals set it apart from {quoted(alike)}; "
                "correct it, or enrol this patient by hand"
            )
        return Admission(patient)

    def _with_record(self, record_number: str | None) -> str:
        """The id for a row that has none."""
        holders = self._by_record.get(record_key(record_number or ""), [])
        if holders and self._census.visible.isdisjoint(holders):
            raise UserError(f"the record number {quoted(record_number)} belongs to a patient who is not among yours")
        if len(holders) > 1:
            raise UserError(f"several patients have the record number {quoted(record_number)}; give this one's id")
        if holders:
            return holders[0]
        if "id" in self._listed.headers or not record_number:
            header = self._listed.headers.get("id") or self._listed.headers["record_number"]
            raise UserError(f"{header}: is empty; fill it in, or remove the row")
        patient = re.sub(r"[^A-Za-z0-9_-]+", "-", record_number)
        if patient in self._census.admissions:
            raise UserError(f"{quoted(patient)} is the id of a patient without this record number; add a column of ids")
        return patient

    def _said(self, fault: Any) -> str:
        name, headers = str(fault["loc"][0]), self._listed.headers
        header = headers.get(".".join(map(str, fault["loc"][:2]))) or headers.get(name, name)
        problem = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if fault["type"] == "string_pattern_mismatch":
            problem = "it has a control character"
        value = f"{fault['input']:g} kg" if name == "dry_weight" else quoted(fault["input"])
        return f"{header}: {value} is not allowed; {problem}"


def _as_request(sent: dict[str, Any], before: Admission) -> dict[str, Any]:
    """The body of the `PATCH` that a row stands for."""
    if due := {name.removeprefix("expect."): sent.pop(name) for name in list(sent) if name.startswith("expect.")}:
        others = sent.get("expect", {vital: seconds or 0 for vital, seconds in before.monitoring.expect.items()})
        sent["expect"] = {vital: every for vital, every in ((others or {}) | due).items() if every is not None}
    for name in _CODES:
        # A spreadsheet drops a number's leading zeros and plus sign, and that is no correction.
        if sent.get(name) == (getattr(before, name) or "").lstrip("+0"):
            del sent[name]
    return {name: Details.model_fields[name].default if value is None else value for name, value in sent.items()}


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups
