"""ECG over HTTP, for a sender that has no MQTT."""

from typing import Any

from fastapi import APIRouter, Request

from pulseward.api.context import Ctx
from pulseward.api.routes.intake import Receipt, Sender, body_of, take, taking
from pulseward.core.rhythm import HIGHEST_HZ, LOWEST_HZ

router = APIRouter(tags=["rhythm"])

ECG_SCHEMAS: dict[str, dict[str, Any]] = {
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


@router.post("/patients/{id}/ecg", **taking(ECG_SCHEMAS))
async def post_ecg(request: Request, context: Ctx, sender: Sender) -> Receipt:
    """Takes whatever the topic `patients/<id>/ecg` takes, and answers once it is committed.

    An unknown patient is enrolled. If the segment is refused, the answer is 422 with the reason.
    """
    return await take(context, sender, "ecg", await body_of(request, ECG_SCHEMAS))
