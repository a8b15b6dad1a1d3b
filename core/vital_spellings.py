"""A vital's name and unit as people and devices write them, in a file's header and cells or a message's keys."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from pulseward.core.errors import Refused, quoted
from pulseward.core.units import MASS, TEMPERATURE, Unit, folded, unit_called
from pulseward.core.vitals import VITALS, Vital

_LONGEST_LABEL = 100
_QUANTITY = re.compile(r"([+-]?(?:\d++[.,]?\d*+|[.,]\d++)(?:e[+-]?\d++)?+)\s*+([^\d\s.,+-].*|1/\D+|)", re.IGNORECASE)
_UNIT_WORDS = ("unit", "units", "uom")
TIME_NAMES = ("ts", "timestamp", "date time", "date/time", "date and time", "date & time", "measured at", "recorded at")


class Label(NamedTuple):
    vital: Vital
    unit: Unit | None
    rank: tuple[int, int]
    """Of several labels for one vital, the lowest counts."""


def _labels() -> dict[str, Label]:
    labels: dict[str, Label] = {}
    for vital in VITALS:
        endings = [("", None), *((spelling, unit) for unit in vital.units for spelling in unit.spellings)]
        for place, name in enumerate((vital.name, *vital.aliases)):
            for ending, unit in endings:
                # A stated unit is surer than an assumed one, and our own needs no converting.
                sureness = vital.units.index(unit) if unit else len(vital.units)
                labels.setdefault(folded(name) + ending, Label(vital, unit, (place, sureness)))
    return labels


_LABELS = _labels()
_UNIT_LABELS = dict.fromkeys(_UNIT_WORDS, "") | {
    name + word: label.vital.name for name, label in _LABELS.items() if label.unit is None for word in _UNIT_WORDS
}


def _key(text: str) -> str:
    return folded(text) if len(text) <= _LONGEST_LABEL else ""


def read_label(text: str) -> Label | None:
    """
    >>> label = read_label("Body Weight (lbs)")
    >>> label.vital.name, label.unit.ucum
    ('weight', '[lb_av]')
    """
    return _LABELS.get(_key(text))


def vitals_among(texts: Collection[str]) -> dict[str, tuple[str, Unit | None]]:
    """By vital, the header or key that holds it, and the unit that this names."""
    if any("humid" in _key(text) for text in texts):
        # That comes from a room's sensor, and so does its plain `temperature`.
        texts = [text for text in texts if not _key(text).startswith("temperature")]
    found = [(label.rank, text != label.vital.name, text, label) for text in texts if (label := read_label(text))]
    return {label.vital.name: (text, label.unit) for *_, text, label in sorted(found, reverse=True)}


def units_among(texts: Iterable[str]) -> dict[str, str]:
    """By vital, the header or key that holds its unit, such as `weight_unit`. A plain `unit` is under ""."""
    return {name: text for text in texts if (name := _UNIT_LABELS.get(_key(text))) is not None}


def unit_in(header: str, vital: Vital) -> Unit | None:
    """The unit with which any header ends, as in `Gewicht (lb)` or `mass_lbs`."""
    starts = (word.start() for word in re.finditer(r"(?<![^\s_(\[-])\S|°|(?<=[a-z])[A-Z]", header))
    return next((unit for start in starts if (unit := unit_called(header[start:], vital.units))), None)


def meant_by(unit: str, vitals: Sequence[Vital]) -> list[Vital]:
    """The vitals of a reading that a plain `unit` beside them is about.

    One that fits none may be the ward's name, and must not cost a pulse. It leaves a weight in doubt, and a
    temperature that is all there is.
    """
    fitting = [vital for vital in vitals if unit_called(unit, vital.units)]
    return fitting or [each for each in vitals if each.units == MASS or (each.units == TEMPERATURE and not vitals[1:])]


def in_own_unit(vital: Vital, value: object, unit: Unit | str | None) -> object:
    """A number converted from the unit written after it, or else from `unit`. Anything else stays as it is.

    >>> in_own_unit(read_label("weight").vital, "165,2 lb", None)
    74.933
    """
    if not vital.units:
        return value
    if isinstance(value, str) and (written := _QUANTITY.fullmatch(value.strip())):
        if not (written[2] or unit):
            return value
        number, unit = float(written[1].replace(",", ".")), written[2] or unit
    elif isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300:
        number = value
    else:
        return value
    if not unit or math.isinf(number):
        return value
    known = unit_called(unit, vital.units) if isinstance(unit, str) else unit
    if known is None:
        usual = ", ".join(each.spellings[0] for each in vital.units if each.spellings)
        raise Refused("unknown_unit", f"{vital.name} cannot be in {quoted(unit)}; use {usual}")
    return known.convert(number)
