"""Our own format as devices really write it: with other names for its keys, and with units."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from pulseward.core import clock
from pulseward.core.errors import Refused
from pulseward.core.units import folded
from pulseward.core.vital_spellings import TIME_NAMES, Label, meant_by, units_among, vitals_among

_TIME_KEYS = ("ts", "timestamp", "time")
"""A time under another name must not be passed over, or an old reading would be taken for a new one."""
_OTHER_TIME_KEYS = frozenset(map(folded, (*TIME_NAMES, "date")))
"""These count only if they can be read, since they may also be mere labels."""
_LONGEST_REMEMBERED = 500
"""Characters in all of a reading's keys."""


class Respelled(NamedTuple):
    fields: dict[str, Any]
    """Under our own keys and in our own units."""
    unknown: list[str]
    faults: dict[str, Refused]
    """By the vital, which is then a gap."""


class _Keys(NamedTuple):
    """What a reading's keys stand for."""

    vitals: dict[str, dict[str, Label]]
    times: list[str]
    other_times: list[str]
    device: str | None
    units: dict[str, str]
    others: list[str]


def respell(reading: Mapping[str, Any]) -> Respelled:
    keys = _keys_of(reading)
    fields = {"ts": _best_time(reading, keys), "device": reading[keys.device] if keys.device else None}
    unit_keys = _unit_keys(reading, keys) if keys.units else {}
    faults = {}
    for name, labels in keys.vitals.items():
        try:
            fields[name] = _value(reading, labels, reading[unit_keys[name]] if name in unit_keys else None)
        except Refused as refused:
            fields[name], faults[name] = None, refused
    return Respelled(fields, [key for key in keys.others if key not in unit_keys.values()], faults)


def by_beat(document: Any, arrival: Callable[[], int], most: int) -> Any:
    """With a reading for each interval of any list of them. The last one ends at the time that is given."""
    entries = document if type(document) is list else [document]
    if not any(type(entry) is dict and _listed_intervals(entry) for entry in entries):
        return document
    readings: list[Any] = []
    for entry in entries:
        if key := type(entry) is dict and _listed_intervals(entry):
            if len(readings) + len(entry[key]) > most:
                raise Refused("bad_shape", f"a message may hold {most:,} readings, and each interval is one; split it")
            sent = time_of(entry)
            is_timeless = entry is document and (sent is None or is_uptime(sent))
            try:
                readings += _beats(entry, key, arrival() if is_timeless else clock.parse_ts(sent))
            except Refused:
                # It is refused for its time like any other reading, and the rest of its array is taken.
                readings.append(entry | {key: None})
        else:
            readings.append(entry)
    return readings


def _beats(reading: dict[str, Any], key: str, ts: int) -> list[dict[str, Any]]:
    """An interval that cannot be true leaves the time of those before it unknown, and they are left out."""
    keys, intervals = _keys_of(reading), reading[key] or [None]
    label, device = keys.vitals["rr"][key], reading[keys.device] if keys.device else None
    unit_key = _unit_keys(reading, keys).get("rr")
    unit = {unit_key: reading[unit_key]} if unit_key else {}
    beats = [reading | dict.fromkeys(keys.times) | {"ts": ts, key: intervals[-1]}]
    for later, earlier in pairwise(reversed(intervals)):
        length = math.nan
        with suppress(Refused):
            length = label.vital.measure(label.read(later, reading[unit_key] if unit_key else None))
        if math.isnan(length):
            break
        ts -= round(length)
        beats.append({"ts": ts, "device": device, key: earlier, **unit})
    return beats[::-1]


def _listed_intervals(reading: dict[str, Any]) -> str | None:
    if not any(type(value) is list for value in reading.values()):
        return None
    return next((key for key in _keys_of(reading).vitals.get("rr", ()) if type(reading[key]) is list), None)


def time_of(reading: Mapping[str, Any]) -> Any:
    return _best_time(reading, _keys_of(reading))


def is_uptime(sent: object) -> bool:
    """Whether a time counts from the device's start: as a number, or as the date of a clock that was never set."""
    if isinstance(sent, str):
        if sent.startswith("1970-"):
            return True
        with suppress(ValueError):
            sent = float(sent)
    if isinstance(sent, bool) or not isinstance(sent, int | float):
        return False
    return 0 < sent < clock.EARLIEST // clock.SECOND and not clock.spells_date(sent)


def _value(reading: Mapping[str, Any], labels: Mapping[str, Label], unit: str | None) -> object:
    """The first that is a measurement, or else the first."""
    for key, label in labels.items() if len(labels) > 1 else ():
        with suppress(Refused):
            if not math.isnan(label.vital.measure(value := label.read(reading[key], unit))):
                return value
    key, label = next(iter(labels.items()))
    return label.read(reading[key], unit)


def _keys_of(reading: Mapping[str, Any]) -> _Keys:
    """A device sends the same keys every time."""
    keys = tuple(reading)
    return _remembered(keys) if len("".join(keys)) <= _LONGEST_REMEMBERED else _read_keys(keys)


def _read_keys(keys: tuple[str, ...]) -> _Keys:
    vitals = vitals_among(keys)
    times = [key for name in _TIME_KEYS for key in keys if key.lower() == name]
    devices = [key for key in keys if key.lower() == "device"]
    other_times = [key for key in keys if key not in times and folded(key) in _OTHER_TIME_KEYS]
    used = {*times, *other_times, *devices, *(key for labels in vitals.values() for key in labels)}
    others = [key for key in keys if key not in used]
    return _Keys(vitals, times, other_times, max(devices, default=None), units_among(others), others)


_remembered = lru_cache(maxsize=1024)(_read_keys)


def _unit_keys(reading: Mapping[str, Any], keys: _Keys) -> dict[str, str]:
    """By vital, the key that holds its unit."""
    found = {name: key for name, key in keys.units.items() if isinstance(reading[key], str) and reading[key]}
    if plain := found.pop("", None):
        labels = [label for name, each in keys.vitals.items() if name not in found for label in each.values()]
        found |= {vital.name: plain for vital in meant_by(reading[plain], labels)}
    return found


def _best_time(reading: Mapping[str, Any], keys: _Keys) -> Any:
    """Of the times that it gives, the first that can be read, or else an uptime, or else the first."""
    times = [reading[key] for key in keys.times if reading[key] is not None]
    if len(times) < 2 and not keys.other_times:
        return times[0] if times else None
    for sent in (*times, *(reading[key] for key in keys.other_times)):
        with suppress(Refused):
            return clock.parse_ts(sent)
    return next(filter(is_uptime, times), times[0] if times else None)
