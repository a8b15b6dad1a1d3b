"""A vital's name and unit as people and devices write them, in a file's header and cells or a message's keys."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from pulseward.core.errors import Refused, quoted
from pulseward.core.units import MASS, TEMPERATURE, Unit, folded, unit_called
from pulseward.core.vitals import VITALS, Vital

_LONGEST_LABEL = 100
_QUANTITY = re.compile(r"([+-]?(?:\d++[.,]?\d*+|[.,]\d++)(?:e[+-]?\d++)?+)\s*+([^\d\s.,+-].*|1/\D+|)", re.IGNORECASE)
_UNIT_WORDS = ("unit", "units", "uom")
TIME_NAMES = ("ts", "timestamp", "date time", "date/time", "date and time", "date & time", "measured at", "recorded at")
_ALSO_A_ROOMS, _WARMEST_ROOM = "temperature", 30
_WARD = re.compile(
    r"\b(?:[a-z]{0,3}(?:cu|du|tu)|ed|er|home|north|south|east|west)(?![a-z])|\b\d+[a-e]\b"
    r"|ward|care|floor|clinic|cardi|surg|medic|emerg|tele|step.?down|rehab|ology",
    re.IGNORECASE,
)
"""Wards are listed rather than units, since a weight in a unit that is overlooked would pass for kilograms."""


class Label(NamedTuple):
    vital: Vital
    unit: Unit | None
    name: str
    """Which of the vital's names it is."""

    @property
    def rank(self) -> tuple[int, int]:
        """A stated unit is surer than an assumed one, and our own needs no converting."""
        return (self.vital.name, *self.vital.aliases).index(self.name), (*self.vital.units, None).index(self.unit)

    def read(self, value: object, unit: str | None = None) -> object:
        """In our own unit. `unit` holds where neither the value nor the label names one."""
        value = in_own_unit(self.vital, value, self.unit or unit)
        if self.name == _ALSO_A_ROOMS and (celsius := self.vital.measure(value)) < _WARMEST_ROOM:
            raise Refused("bad_value", f"a temperature of {celsius:g} °C may be a room's; call the body's temp")
        return value


def _labels() -> dict[str, Label]:
    labels: dict[str, Label] = {}
    for vital in VITALS:
        endings = [("", None), *((spelling, unit) for unit in vital.units for spelling in unit.spellings)]
        for name in (vital.name, *vital.aliases):
            for ending, unit in endings:
                labels.setdefault(folded(name) + ending, Label(vital, unit, name))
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


def vitals_among(texts: Iterable[str]) -> dict[str, dict[str, Label]]:
    """By vital, the headers or keys that hold it. In a reading, the first of them that has a measurement counts."""
    found = [(label.rank, text != label.vital.name, text, label) for text in texts if (label := read_label(text))]
    with_unit = {label.name for *_, label in found if label.unit}
    vitals: dict[str, dict[str, Label]] = {}
    for *_, text, label in sorted(found):
        # Beside `weight_kg`, a bare `weight` is likely to be in another unit.
        if label.unit or label.name not in with_unit:
            vitals.setdefault(label.vital.name, {})[text] = label
    return vitals


def units_among(texts: Iterable[str]) -> dict[str, str]:
    """By vital, the header or key that holds its unit, such as `weight_unit`. A plain `unit` is under ""."""
    return {name: text for text in texts if (name := _UNIT_LABELS.get(_key(text))) is not None}


def unit_in(header: str, vital: Vital) -> Unit | None:
    """The unit with which any header ends, as in `Gewicht (lb)` or `mass_lbs`."""
    starts = (word.start() for word in re.finditer(r"(?<![^\s_(\[-])\S|°|(?<=[a-z])[A-Z]", header))
    return next((unit for start in starts if (unit := unit_called(header[start:], vital.units))), None)


def meant_by(unit: str, labels: Iterable[Label]) -> list[Vital]:
    """The vitals of a reading that a plain `unit` beside them is about.

    A ward's name is about none. Any other that fits none must not cost a pulse, but leaves a weight in doubt, and a
    temperature that is all there is.
    """
    if _WARD.search(unit[:_LONGEST_LABEL]):
        return []
    vitals = list({label.vital.name: label.vital for label in labels if not label.unit}.values())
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
