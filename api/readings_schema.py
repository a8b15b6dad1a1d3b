"""The body of `POST /patients/{id}/readings`, for OpenAPI. The decoder reads it, and is more lenient."""

from typing import Any

from pulseward.core.vitals import VITALS, Choice, Flag, Vital


def _value(vital: Vital) -> dict[str, Any]:
    """A number has no bounds here: out of range it is a gap in that vital, and the reading stands."""
    described = {"title": vital.label, "description": f"{vital.label}: {vital.expected}. Null for no signal."}
    if isinstance(vital, Choice):
        return described | {"type": ["string", "null"], "enum": [*vital.words, None]}
    return described | {"type": ["boolean" if isinstance(vital, Flag) else "number", "null"]}


_READING = {
    "title": "Reading",
    "type": "object",
    "properties": {
        "ts": {
            "type": ["number", "string"],
            "description": "Unix milliseconds or seconds, or ISO 8601 with a zone. Only a single reading may lack it.",
        },
        "device": {"type": "string", "description": "Tells apart two devices that measure one vital."},
        **{vital.name: _value(vital) for vital in VITALS},
    },
    "examples": [{"hr": 72, "spo2": 97}],
}
_FHIR = {
    "title": "FHIR resource",
    "type": "object",
    "required": ["resourceType"],
    "properties": {"resourceType": {"type": "string", "examples": ["Observation", "Bundle"]}},
}
_SENML_FIELDS = {"string": ("bn", "bu", "n", "u", "vs"), "number": ("bt", "bv", "t", "v"), "boolean": ("vb",)}
_SENML_RECORD = {
    "title": "SenML record",
    "type": "object",
    "properties": {name: {"type": kind} for kind, names in _SENML_FIELDS.items() for name in names},
}
SCHEMAS: dict[str, dict[str, Any]] = {
    "application/json": {"anyOf": [_READING, {"title": "Readings", "type": "array", "items": _READING}]},
    "application/fhir+json": _FHIR,
    "application/senml+json": {"type": "array", "items": _SENML_RECORD},
}
"""By media type."""
