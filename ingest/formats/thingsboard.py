"""ThingsBoard's telemetry: `{"ts": ..., "values": {...}}`, an array of these, or a gateway's arrays by device."""

from typing import Any

from pulseward.core import clock
from pulseward.core.errors import Refused, quoted
from pulseward.ingest.formats.own import is_uptime, time_of
from pulseward.ingest.formats.translation import Translation, check_count

EXAMPLE = '{"ts": 1767225600000, "values": {"hr": 72}}'


def recognises(entry: dict[str, Any]) -> bool:
    return isinstance(entry.get("values"), dict)


def is_from_gateway(document: dict[str, Any]) -> bool:
    arrays = document.values()
    return all(isinstance(each, list) for each in arrays) and any(each and type(each[0]) is dict for each in arrays)


def translate(document: Any, into: Translation) -> None:
    entries = document if isinstance(document, list) else [document]
    check_count(len(entries))
    for position, entry in enumerate(entries, 1):
        with into.entry(f"entry {position}"):
            into.readings.append(_reading(entry, alone=len(entries) == 1))


def translate_gateway(document: dict[str, list[Any]], into: Translation) -> None:
    """The right to publish for one patient must not reach the gateway's others."""
    check_count(len(document))
    for device, entries in document.items():
        if device == (into.sender.device if into.sender else into.patient):
            translate(entries, into)
        else:
            into.faults.append(into.wrong_subject(device))


def _reading(entry: object, *, alone: bool) -> dict[str, Any]:
    values = entry.get("values", entry) if isinstance(entry, dict) else entry
    if not isinstance(entry, dict) or not isinstance(values, dict):
        raise Refused("bad_shape", f'the values must be an object such as {{"hr": 72}}, not {quoted(values)}')
    if (sent := time_of(entry)) is not None:
        return values | {"ts": sent if alone and is_uptime(sent) else clock.parse_ts(sent)}
    if not alone:
        raise Refused("missing_time", "every entry of an array needs its own ts")
    return values
