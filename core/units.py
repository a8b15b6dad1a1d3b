"""The units that a quantity may come in: their codes, how people write them, and how they convert to our own."""

import re
import unicodedata
from typing import NamedTuple, TypeAlias

_PUNCTUATION = re.compile(r"[\s_.,:()\[\]°º-]+|\{[^{}]*\}")


class Stated(float):
    """A number whose unit was given, so that none is to be guessed. It has been converted to our own."""


class Unit(NamedTuple):
    ucum: str
    spellings: tuple[str, ...]
    """As `folded` gives them."""
    factor: float = 1
    zero: float = 0
    """What the unit reads where ours reads 0."""

    def convert(self, number: float) -> Stated:
        # Zero is a lost signal in any unit. The rounding keeps a value that is on a limit from slipping over it.
        is_unchanged = number == 0 or (self.factor, self.zero) == (1, 0)
        return Stated(number if is_unchanged else round((number - self.zero) * self.factor, 3))


Units: TypeAlias = tuple[Unit, ...]
"""Of one quantity. The first is our own."""

_PER_MINUTE = ("/min", "1/min", "bpm", "perminute", "count/min", "beat/min", "beats/min", "beats/minute")
_PER_MINUTE_TOO = ("beatsperminute", "breaths/min", "breaths/minute", "breathsperminute", "brpm", "rpm")
_PER_MINUTE_SHORT = ("b/min", "min1", "permin", "beatspermin", "breathspermin")
RATE = (
    Unit("/min", _PER_MINUTE + _PER_MINUTE_TOO + _PER_MINUTE_SHORT),
    Unit("/s", ("/s", "1/s"), 60),
    Unit("Hz", ("hz",), 60),
)
# A ratio has no spelling, since the 1 of `SpO2 1` counts sensors.
SHARE = Unit("%", ("%", "percent", "pct", "%spo2")), Unit("1", (), 100)
PRESSURE = (
    Unit("mm[Hg]", ("mmhg", "torr")),
    Unit("kPa", ("kpa",), 7.500616),
    Unit("hPa", ("hpa",), 0.7500616),
    Unit("Pa", ("pa",), 0.007500616),
)
FAHRENHEIT = Unit("[degF]", ("f", "of", "degf", "degreesf", "fahrenheit", "imperial"), 5 / 9, 32)
TEMPERATURE = (
    Unit("Cel", ("c", "oc", "cel", "degc", "degreesc", "celsius", "metric")),
    FAHRENHEIT,
    Unit("K", ("k", "kelvin"), 1, 273.15),
)
MASS = (
    Unit("kg", ("kg", "kgs", "kilogram", "kilograms", "metric")),
    Unit("g", ("g", "gram", "grams"), 0.001),
    Unit("[lb_av]", ("lb", "lbs", "lbav", "pound", "pounds", "imperial"), 0.45359237),
    Unit("[stone_av]", ("st", "stone", "stones", "stoneav"), 6.35029318),
)
INTERVAL = Unit("ms", ("ms", "msec", "milliseconds")), Unit("s", ("s", "sec", "seconds"), 1000)
CHOLESTEROL = Unit("mg/dL", ("mg/dl",)), Unit("mmol/L", ("mmol/l",), 38.67), Unit("g/L", ("g/l",), 100)
GLUCOSE = Unit("mg/dL", ("mg/dl",)), Unit("mmol/L", ("mmol/l",), 18.016), Unit("g/L", ("g/l",), 100)


def folded(text: str) -> str:
    """What the spellings of one name or unit have in common.

    >>> folded("Body Temp. (°F)"), folded("bodyTemp_F"), folded("{beats}/min")
    ('bodytempf', 'bodytempf', '/min')
    """
    return _PUNCTUATION.sub("", unicodedata.normalize("NFKC", text).casefold())


def unit_called(text: str, units: Units) -> Unit | None:
    spelling = folded(text)
    return next((unit for unit in units if spelling in unit.spellings), None)
