"""The FHIR R4 routes: search and read of Observation, RiskAssessment and Flag."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Path, Query, Request
from sqlalchemy import Connection

from pulseward.alerts.alert import SYSTEM
from pulseward.api.access import Anyone, find_patient
from pulseward.api.auditing import note_shown
from pulseward.api.context import Context, Ctx
from pulseward.api.fhir.outcomes import BASE, FhirResponse
from pulseward.api.fhir.resources import KEY_PREFIX, KINDS, LONGEST_KEY, Resource, flag, key_of, risk_assessments
from pulseward.api.fhir.search import kinds_of, observations, period_of
from pulseward.api.fhir.waveforms import ECG_KINDS, MOST_IN_A_BUNDLE, ecg_observations
from pulseward.core import clock
from pulseward.core.errors import NotFound, UserError, quoted
from pulseward.ingest.formats.fhir_ids import from_fhir
from pulseward.store.records import alerts, patients
from pulseward.store.records.users import User

_SEARCHES = {
    "Observation": {"patient": "reference", "subject": "reference", "code": "token", "date": "date"},
    "RiskAssessment": {"patient": "reference", "subject": "reference"},
    "Flag": {"patient": "reference", "subject": "reference", "status": "token"},
}
_LONGEST_LISTING = 1000
_ID = "[A-Za-z0-9._-]{1,64}"
_OUTCOME = {"description": "An OperationOutcome", "content": {FhirResponse.media_type: {"schema": {"type": "object"}}}}
_ERRORS: dict[int | str, dict[str, Any]] = {"4XX": _OUTCOME, "5XX": _OUTCOME}

Id = Annotated[str, Path(alias="id", pattern=f"^{_ID}$")]
Subject = Annotated[str | None, Query(pattern=f"^(Patient/)?{_ID}$")]
Count = Annotated[int, Query(alias="_count", ge=1, description=f"A Bundle holds {_LONGEST_LISTING:,} at most.")]


async def _no_modifiers(request: Request) -> None:
    """FHIR lets a server pass over a parameter, but not a modifier: `code:not` would give the very opposite."""
    if modified := [name for name in request.query_params if ":" in name]:
        raise UserError(f"{quoted(modified[0])} has a modifier, and none is supported")


router = APIRouter(
    prefix="/fhir",
    tags=["fhir"],
    default_response_class=FhirResponse,
    responses=_ERRORS,
    dependencies=[Depends(_no_modifiers)],
)


async def _named(
    request: Request, context: Ctx, user: Anyone, patient: Subject = None, subject: Subject = None
) -> patients.Patient | None:
    named = {from_fhir(each.removeprefix("Patient/")) for each in (patient, subject) if each}
    if len(named) > 1:
        raise UserError("`patient` and `subject` differ; give one of them")
    return await _find(request, context, user, named.pop()) if named else None


Named = Annotated[patients.Patient | None, Depends(_named)]


async def _required(patient: Named) -> patients.Patient:
    if patient is None:
        raise UserError("this search needs a `patient`")
    return patient


Required = Annotated[patients.Patient, Depends(_required)]


@router.get("/metadata")
async def get_capabilities(context: Ctx) -> Resource:
    resources = [
        {
            "type": kind,
            "interaction": [{"code": "read"}, {"code": "search-type"}],
            "searchParam": [{"name": name, "type": form} for name, form in parameters.items()],
        }
        for kind, parameters in _SEARCHES.items()
    ]
    return {
        "resourceType": "CapabilityStatement",
        "status": "active",
        "date": clock.iso(clock.now()),
        "kind": "instance",
        "implementation": {"description": "Pulseward", "url": _base(context)},
        "fhirVersion": "4.0.1",
        "format": ["json"],
        "rest": [{"mode": "server", "resource": resources}],
    }


@router.get("/Observation")
async def search_observations(
    request: Request,
    context: Ctx,
    patient: Required,
    code: Annotated[tuple[str, ...], Query(description="LOINC codes, comma-separated; 131328 for the ECG.")] = (),
    date: Annotated[tuple[str, ...], Query(description="Such as `ge2026-03-01`; repeat it for a period.")] = (),
    count: Count = 100,
    cursor: Annotated[str, Query(alias="_cursor", pattern="^([0-9]{1,13}-[a-z0-9]+)?$")] = "",
    sort: Annotated[Literal["date"], Query(alias="_sort")] = "date",
) -> Resource:
    """Measured vitals, and the ECG if `code` asks for it, oldest first. Estimates are never among them."""
    kinds, period = kinds_of(code), period_of(date)
    count = min(count, MOST_IN_A_BUNDLE if "ecg" in kinds else _LONGEST_LISTING)
    found = await _observations(context, patient.id, kinds, period, count + 1, cursor)
    following = found[count][0] if len(found) > count else None
    return _bundle(request, context, "Observation", [resource for _, resource in found[:count]], following)


@router.get("/Observation/{id}")
async def read_observation(request: Request, context: Ctx, user: Anyone, wanted: Id) -> Resource:
    if parts := re.fullmatch(f"({'|'.join([*KINDS, *ECG_KINDS])})-([0-9]{{12,13}})-(.+)", wanted):
        patient, ts = await _with_key(request, context, user, parts[3]), int(parts[2])
        # The ECG of a minute may begin anywhere in it.
        period, cursor = (ts, min(ts + clock.MINUTE, clock.LATEST)), f"{ts}-{parts[1]}"
        if found := dict(await _observations(context, patient.id, [parts[1]], period, 1, cursor)).get(cursor):
            return found
    raise NotFound(f"there is no Observation '{wanted}' among yours")


@router.get("/RiskAssessment")
async def search_risks(request: Request, context: Ctx, patient: Required) -> Resource:
    """The current `forecast` and `cad_risk`. `probabilityDecimal` is a percentage."""
    return _bundle(request, context, "RiskAssessment", risk_assessments(patient, clock.now()), None)


@router.get("/RiskAssessment/{id}")
async def read_risk(request: Request, context: Ctx, user: Anyone, wanted: Id) -> Resource:
    if key := wanted.partition("-")[2]:
        for risk in risk_assessments(await _with_key(request, context, user, key), clock.now()):
            if risk["id"] == wanted:
                return risk
    raise NotFound(f"there is no RiskAssessment '{wanted}' among yours")


@router.get("/Flag")
async def search_flags(
    request: Request,
    context: Ctx,
    user: Anyone,
    patient: Named,
    status: Literal["active", "inactive"] | None = None,
    count: Count = 100,
    cursor: Annotated[str, Query(alias="_cursor", pattern=f"^({alerts.CURSOR})?$")] = "",
) -> Resource:
    """Alerts, latest onset first. One about Pulseward itself has no subject, and so is no Flag."""
    count, whose, active = min(count, _LONGEST_LISTING), patient.id if patient else None, status and status == "active"
    found = await context.read(lambda c: alerts.listed(c, user, cursor, count + 1, patient=whose, active=active))
    shown = [each.alert for each in found[:count] if each.alert.patient != SYSTEM]
    note_shown(request, [whose, *(alert.patient for alert in shown)])
    following = found[count - 1].cursor if len(found) > count else None
    return _bundle(request, context, "Flag", [flag(alert) for alert in shown], following)


@router.get("/Flag/{id}")
async def read_flag(request: Request, context: Ctx, user: Anyone, wanted: Id) -> Resource:
    found = await context.read(lambda connection: alerts.listed(connection, user, None, 1, id=from_fhir(wanted)))
    if not found or found[0].alert.patient == SYSTEM:
        raise NotFound(f"there is no Flag '{wanted}' among yours")
    request.state.patient = found[0].alert.patient
    return flag(found[0].alert)


async def _observations(
    context: Context, patient: str, kinds: Sequence[str], period: tuple[int, int], count: int, cursor: str
) -> list[tuple[str, Resource]]:
    found = await context.history.run(observations, context.series, patient, kinds, period, count, cursor)
    if any(kind in ECG_KINDS for kind in kinds):
        found += await context.read(lambda c: ecg_observations(c, patient, kinds, period, count, cursor))
    # A time has 12 digits or 13.
    return sorted(found, key=lambda each: (each[0].index("-"), each[0]))[:count]


async def _find(request: Request, context: Context, user: User, patient: str) -> patients.Patient:
    request.state.patient = patient
    # A search has one path for all patients, and the trail would take the second for a repeat of the first.
    note_shown(request, [patient])
    return await find_patient(context, user, patient)


async def _with_key(request: Request, context: Context, user: User, key: str) -> patients.Patient:
    patient = from_fhir(key)
    if len(key) > LONGEST_KEY:
        patient = await context.read(lambda connection: _long_id(connection, user, key) or from_fhir(key))
    return await _find(request, context, user, patient)


def _long_id(connection: Connection, user: User, key: str) -> str | None:
    prefix, after = from_fhir(key[:KEY_PREFIX]), ""
    while alike := [each.id for each in patients.by_id(connection, user, after, _LONGEST_LISTING, prefix, None)]:
        if matching := [each for each in alike if key_of(each) == key]:
            return matching[0]
        after = alike[-1]
    return None


def _bundle(request: Request, context: Context, kind: str, found: Sequence[Resource], cursor: str | None) -> Resource:
    """Its links hold only the parameters that were used, which is how a client learns of any that was not."""
    url, known = f"{_base(context)}/{kind}", {*_SEARCHES[kind], "_count", "_cursor"}
    queries = {"self": [(name, value) for name, value in request.query_params.multi_items() if name in known]}
    if cursor:
        queries["next"] = [*(pair for pair in queries["self"] if pair[0] != "_cursor"), ("_cursor", cursor)]
    links = [{"relation": relation, "url": f"{url}?{urlencode(query)}"} for relation, query in queries.items()]
    entries = [{"fullUrl": f"{url}/{each['id']}", "resource": each, "search": {"mode": "match"}} for each in found]
    # FHIR forbids an empty array.
    return {"resourceType": "Bundle", "type": "searchset", "link": links} | ({"entry": entries} if entries else {})


def _base(context: Context) -> str:
    return context.public_url.rstrip("/") + BASE
