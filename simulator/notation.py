"""Durations, speeds and episodes as they are written on the command line."""

import math
import re
from collections.abc import Iterable

from pulseward.core.clock import DAY, HOUR, MINUTE, SECOND
from pulseward.core.errors import UserError, quoted
from pulseward.simulator.episodes import COURSES
from pulseward.simulator.heart.rhythms import ARRHYTHMIAS, Sensor
from pulseward.simulator.patient import patient_id
from pulseward.simulator.spells import Kind, Spell

_EPISODES = (*COURSES, *ARRHYTHMIAS)
_UNITS = {"ms": 1, "": SECOND, "s": SECOND, "m": MINUTE, "min": MINUTE, "h": HOUR, "d": DAY}


def read_duration(text: str) -> int:
    """In milliseconds.

    >>> read_duration("90") == read_duration("1.5m") == 90_000
    True
    """
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?|\.\d+) ?([a-z]*)", text.strip().lower())
    if not match or match[2] not in _UNITS or float(match[1]) * _UNITS[match[2]] > 3650 * DAY:
        raise UserError(f"{quoted(text)} is not a duration of up to ten years; give seconds, or 10m, 2h or 7d")
    return round(float(match[1]) * _UNITS[match[2]])


def read_speed(text: str) -> float:
    try:
        return math.inf if text.lower() == "max" else float(text) or math.inf
    except ValueError:
        raise UserError(f"the speed is {quoted(text)}; give 1 for the original pace, a larger factor, or max") from None


def read_episode(text: str, start: int) -> Spell:
    """From PATIENT:KIND:AFTER:DURATION, for a ward that begins at `start`."""
    match text.split(":"):
        case [patient, kind, after, duration] if kind in _EPISODES:
            return Spell(patient, Kind(kind), start + read_duration(after), read_duration(duration))
    kinds = ", ".join(_EPISODES)
    raise UserError(f"{quoted(text)} is not an episode; write it as sim-001:bradycardia:30s:2m, with one of {kinds}")


def hand_out(size: int, patches: int, straps: int, script: Iterable[Spell]) -> dict[str, Sensor]:
    """Patches to the first patients and straps to the next; and a patch to any other whose script needs one."""
    if patches + straps > size:
        raise UserError(
            f"--patches and --straps need {patches + straps} patients, and there are {size}; raise --patients"
        )
    needed = {episode.patient: Sensor.PATCH for episode in script if episode.kind in ARRHYTHMIAS}
    asked = [Sensor.PATCH] * patches + [Sensor.STRAP] * straps
    return needed | {patient_id(number): sensor for number, sensor in enumerate(asked, start=1)}
