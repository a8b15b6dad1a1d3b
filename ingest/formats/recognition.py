"""Tells the formats apart by their keys, since an MQTT 3.1.1 message has no content type."""

from collections.abc import Callable
from typing import Any

from pulseward.core.vitals import NAMES
from pulseward.ingest.formats import fhir, senml, thingsboard
from pulseward.ingest.formats.translation import Format, Translation

FORMATS: tuple[Format, ...] = (fhir, senml, thingsboard)
_VITAL_KEYS = frozenset(NAMES)
_LOOKED_AT = 100
"""Of an array's entries. More than the first, which may be a faulty one."""


def translator_of(document: object) -> Callable[[Any, Translation], None] | None:
    """None for our own format, which is whatever has a vital among its keys, or is nothing else."""
    for entry in document[:_LOOKED_AT] if isinstance(document, list) else [document]:
        if isinstance(entry, dict):
            if not _VITAL_KEYS.isdisjoint(map(str.lower, entry)):
                return None
            for each in FORMATS:
                if each.recognises(entry):
                    return each.translate
    if isinstance(document, dict) and thingsboard.is_from_gateway(document):
        return thingsboard.translate_gateway
    return None
