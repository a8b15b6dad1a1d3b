"""Our own format as devices really write it: with other names for its keys, and with units."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from pulseward.core import clock
from pulseward.core.errors import Refused
from pulseward.core.units import Unit, folded
from pulseward.core.vital_spellings import TIME_NAMES, in_own_unit, meant_by, units_among, vitals_among
from pulseward.core.vitals import COLUMN, VITALS, Vital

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

    vitals: list[tuple[Vital, str, Unit | None]]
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
    for vital, key, named in keys.vitals:
        value, unit = reading[key], named or (reading[unit_keys[vital.name]] if vital.name in unit_keys else None)
        try:
            fields[vital.name] = in_own_unit(vital, value, unit) if unit or type(value) is str else value
        except Refused as refused:
            fields[vital.name], faults[vital.name] = None, refused
    return Respelled(fields, [key for key in keys.others if key not in unit_keys.values()], faults)


def time_of(reading: Mapping[str, Any]) -> Any:
    return _best_time(reading, _keys_of(reading))


def is_uptime(sent: object) -> bool:
    """Whether a time counts from the device's start: as a number, or as the date of a clock that was never set."""
    if isinstance(sent, str):
        if sent.startswith("1970-"):
            return True
        with suppress(ValueError):
            sent = float(sent)
    return isinstance(sent, int | float) and not isinstance(sent, bool) and 0 < sent < clock.EARLIEST // clock.SECOND


def _keys_of(reading: Mapping[str, Any]) -> _Keys:
    """A device sends the same keys every time."""
    keys = tuple(reading)
    return _remembered(keys) if len("".join(keys)) <= _LONGEST_REMEMBERED else _read_keys(keys)


def _read_keys(keys: tuple[str, ...]) -> _Keys:
    vitals = [(VITALS[COLUMN[name]], key, unit) for name, (key, unit) in vitals_among(keys).items()]
    times = [key for name in _TIME_KEYS for key in keys if key.lower() == name]
    devices = [key for key in keys if key.lower() == "device"]
    other_times = [key for key in keys if key not in times and folded(key) in _OTHER_TIME_KEYS]
    used = {*times, *other_times, *devices, *(key for _, key, _ in vitals)}
    others = [key for key in keys if key not in used]
    return _Keys(vitals, times, other_times, max(devices, default=None), units_among(others), others)


_remembered = lru_cache(maxsize=1024)(_read_keys)


def _unit_keys(reading: Mapping[str, Any], keys: _Keys) -> dict[str, str]:
    """By vital, the key that holds its unit."""
    found = {name: key for name, key in keys.units.items() if isinstance(reading[key], str) and reading[key]}
    if plain := found.pop("", None):
        bare = [vital for vital, _, unit in keys.vitals if not unit and vital.name not in found]
        found |= {vital.name: plain for vital in meant_by(reading[plain], bare)}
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
