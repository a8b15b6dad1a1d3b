"""What an operator needs: health and metrics."""

from typing import Literal

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from pulseward.api.context import Ctx
from pulseward.api.problems import problem

public = APIRouter(tags=["operations"])


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    problems: list[str]


@public.get("/healthz")
async def alive(context: Ctx) -> Health:
    """200 while the process runs, with whatever is wrong."""
    problems = context.blockers() + context.troubles()
    return Health(status="degraded" if problems else "ok", problems=problems)


@public.get("/readyz", response_model=Health)
async def ready(context: Ctx) -> Health | Response:
    """200 while patients are being watched; otherwise 503, with the causes."""
    blockers = context.blockers()
    return problem(503, "; ".join(blockers)) if blockers else await alive(context)


@public.get("/metrics", response_class=Response)
def metrics(context: Ctx) -> Response:
    """For Prometheus."""
    return Response(generate_latest(context.registry), media_type=CONTENT_TYPE_LATEST)
