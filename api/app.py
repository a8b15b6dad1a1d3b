"""Puts the routes together."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from pulseward.api import problems
from pulseward.api.access import signed_in
from pulseward.api.auditing import Auditing
from pulseward.api.context import Context
from pulseward.api.fhir import outcomes as fhir_outcomes
from pulseward.api.fhir import routes as fhir
from pulseward.api.guard import Guard
from pulseward.api.parameters import only_known_parameters
from pulseward.api.programme import devices, handover, importing, preview, reports, rotas, setting_up, summary, worklist
from pulseward.api.recipients import RefreshingRecipients
from pulseward.api.routes import (
    administration,
    alerts,
    care,
    device_intake,
    ecg_intake,
    exports,
    intake,
    models,
    operations,
    patients,
    people,
    privacy,
    research,
    retractions,
    rhythm,
    risk,
    series,
    site,
    stream,
)
from pulseward.core.settings import Settings
from pulseward.service.parts import Parts

_WARD_PAGE = Path(__file__).parent / "page"
_FOR_USERS = (
    *(patients, series, exports, care, retractions, rhythm, risk, models, alerts),
    *(people, administration, privacy, research, site),
    *(devices, handover, importing, preview, reports, rotas, setting_up, summary, worklist),
)
_PROBLEM = {
    "description": "A problem",
    "content": {problems.MEDIA_TYPE: {"schema": problems.Problem.model_json_schema()}},
}
_ERRORS: dict[int | str, dict[str, Any]] = {"4XX": _PROBLEM, "5XX": _PROBLEM}


def app_for(parts: Parts, settings: Settings) -> ASGIApp:
    context = Context(**vars(parts))
    return RefreshingRecipients(create_app(context, settings.allowed_origins), context)


def create_app(context: Context, allowed_origins: Sequence[str] = ()) -> FastAPI:
    app = FastAPIOffline(
        title="Pulseward",
        version="1",
        summary="Streaming cardiac monitoring",
        redoc_url=None,
        responses=_ERRORS,
        # Swagger UI would otherwise send the document to an online validator.
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.context = context
    app.add_middleware(Auditing, context)
    app.add_middleware(Guard)
    if allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=allowed_origins,
            allow_methods=["*"],
            allow_headers=["Authorization", "Content-Type", "Last-Event-ID"],
            expose_headers=["Content-Disposition"],
        )
    problems.explain_errors(app)
    fhir_outcomes.restate_problems(app)
    strict = Depends(only_known_parameters)
    # It checks the token itself, which may be a ticket. It is first, or `stream` would be taken for an alert's id.
    app.include_router(stream.router, prefix="/api/v1", dependencies=[strict])
    for routes in _FOR_USERS:
        app.include_router(routes.router, prefix="/api/v1", dependencies=[Depends(signed_in), strict])
    # FHIR has a server pass over a parameter that it does not know.
    app.include_router(fhir.router, prefix="/api/v1", dependencies=[Depends(signed_in)])
    # They check the token themselves, which may be a device's.
    for routes in (intake, ecg_intake, device_intake):
        app.include_router(routes.router, prefix="/api/v1", dependencies=[strict])
    app.include_router(operations.public)
    app.mount("/page", StaticFiles(directory=_WARD_PAGE, follow_symlink=True))

    @app.get("/", include_in_schema=False)
    async def ward_page() -> FileResponse:
        return FileResponse(_WARD_PAGE / "index.html")

    return app
