"""FHIR's media type, and its form for an error."""

from collections.abc import Callable
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from pulseward.api.problems import Problem

BASE = "/api/v1/fhir"
_ISSUES = {400: "invalid", 401: "login", 403: "forbidden", 404: "not-found", 405: "not-supported", 503: "transient"}


class FhirResponse(JSONResponse):
    media_type = "application/fhir+json"


def restate_problems(app: FastAPI) -> None:
    """Under `BASE`, each problem that the app explains becomes an OperationOutcome."""
    for error, explain in list(app.exception_handlers.items()):
        app.add_exception_handler(error, _restating(explain))


def _restating(explain: Callable[..., Any]) -> Callable[..., Any]:
    async def restate(request: Request, error: Exception) -> Response:
        response: Response = await explain(request, error)
        if not f"{request.scope['path']}/".startswith(f"{BASE}/"):
            return response
        problem = Problem.model_validate_json(bytes(response.body))
        # FHIR keeps 422 for a resource that breaks a rule; a search that cannot be read is 400.
        status = 400 if problem.status == 422 else problem.status
        issue = {"severity": "error", "code": _ISSUES.get(status, "exception"), "diagnostics": problem.detail}
        headers = {name: value for name, value in response.headers.items() if not name.startswith("content-")}
        return FhirResponse({"resourceType": "OperationOutcome", "issue": [issue]}, status, headers)

    return restate
