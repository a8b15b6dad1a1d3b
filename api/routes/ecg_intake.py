"""ECG over HTTP, for a sender that has no MQTT."""

from typing import Any

from fastapi import APIRouter, HTTPException, Request

from pulseward.api.context import Ctx
from pulseward.api.routes.intake import Receipt, Sender, media_type, take
from pulseward.core.rhythm import HIGHEST_HZ, LOWEST_HZ

router = APIRouter(tags=["rhythm"])

_SCHEMAS: dict[str, dict[str, Any]] = {
    "application/json": {
        "title": "Segment",
        "type": "object",
        "required": ["ts", "hz", "samples"],
        "properties": {
            "ts": {"type": ["number", "string"], "description": "Of the first sample."},
            "hz": {"type": "number", "minimum": LOWEST_HZ, "maximum": HIGHEST_HZ},
            "samples": {"type": "array", "items": {"type": ["number", "null"]}, "description": "Null for a lost one."},
            "unit": {"enum": ["mV", "uV", "V"], "default": "mV"},
            "gain": {"type": "number", "default": 1, "description": "Counts to one `unit`."},
            "spot": {"type": "boolean", "default": False, "description": "It is a whole handheld recording."},
        },
    },
    "application/octet-stream": {"title": "Binary segment", "type": "string", "format": "binary"},
}
_BODY = {"required": True, "content": {name: {"schema": schema} for name, schema in _SCHEMAS.items()}}


@router.post("/patients/{id}/ecg", openapi_extra={"requestBody": _BODY}, response_model_exclude_none=True)
async def post_ecg(request: Request, context: Ctx, sender: Sender) -> Receipt:
    """Takes whatever the topic `patients/<id>/ecg` takes, and answers once it is committed.

    An unknown patient is enrolled. If the segment is refused, the answer is 422 with the reason.
    """
    if media_type(request) not in _SCHEMAS:
        raise HTTPException(415, f"send the body with a `Content-Type` of {' or '.join(_SCHEMAS)}")
    return await take(context, sender, "ecg", await request.body())
