"""`cad_risk` with its range and reasons."""

from dataclasses import dataclass
from functools import lru_cache

import msgspec
from fastapi import APIRouter
from sqlalchemy import Connection

from pulseward.api.access import TheirPatient
from pulseward.api.context import Context, Ctx
from pulseward.api.routes.models import learned
from pulseward.core.clinical import ClinicalRecord, Fields
from pulseward.models.cad.assessment import Assessment, assess
from pulseward.models.cad.model import RiskModel
from pulseward.models.cad.site import Site
from pulseward.store.records import key_values

router = APIRouter(tags=["risk"])


@dataclass(frozen=True, kw_only=True)
class Risk(Assessment):
    model: str
    outcomes_learned: int


@router.post("/risk")
async def post_risk(context: Ctx, record: ClinicalRecord) -> Risk:
    """For a clinical record, storing nothing."""
    return await _risk(context, record.model_dump())


@router.get("/patients/{id}/risk")
async def get_risk(context: Ctx, patient: TheirPatient) -> Risk:
    return await _risk(context, patient.work_up.features)


async def _risk(context: Context, record: Fields) -> Risk:
    def answer(connection: Connection) -> Risk:
        model = context.cad_model()
        online = learned(connection, "cad_risk", model.version)
        if not online.switched_off:
            model = _adapted(model, msgspec.json.encode(key_values.get(connection, "learned.site", {"model": ""})))
        assessment = assess(model, record, online.served.probability)
        outcomes = 0 if online.switched_off else online.labels
        return Risk(**vars(assessment), model=online.version, outcomes_learned=outcomes)

    return await context.read(answer)


@lru_cache(maxsize=1)
def _adapted(model: RiskModel, site: bytes) -> RiskModel:
    return msgspec.json.decode(site, type=Site).adapt(model)
