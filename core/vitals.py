"""Everything that a reading can hold, declared once. Decoding, storage, API, page and docs derive from it."""

import math
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from pulseward.core.clock import DAY, HOUR, MINUTE
from pulseward.core.columns import Flags, Floats, Ints
from pulseward.core.units import FAHRENHEIT, INTERVAL, MASS, PRESSURE, RATE, SHARE, TEMPERATURE, Stated, Unit, Units


class Gap(IntEnum):
    """Why a value that was sent is not a measurement."""

    NONE = 0
    NO_SIGNAL = 1
    UNREADABLE = 2
    IMPOSSIBLE = 3


ABSENT = -sys.float_info.max
"""Stands for a vital that a reading does not mention, as opposed to one that it sends as null."""

_PLAIN = {float, int, Stated, type(None)}
_BLANKS = {"", "null", "none", "nan", "na", "n/a", "-", "--", "?"}
_YES_NO = {"true": 1.0, "yes": 1.0, "1": 1.0, "1.0": 1.0, "false": 0.0, "no": 0.0, "0": 0.0, "0.0": 0.0}


class Chart(NamedTuple):
    """How the ward page draws a vital's history."""

    least_span: float
    """Of its scale, in the vital's unit, so that a calm patient's line looks calm."""
    height: int = 96
    """In pixels."""


@dataclass(frozen=True)
class Vital:
    """A number. Its range admits all that a living patient can show, however extreme."""

    name: str
    label: str
    valid_for: int
    unit: str = ""
    lowest: float = 0
    highest: float = 1
    loinc: str | None = None
    spot: bool = False
    """Usually measured now and then, so one reading is believed until its spacing shows otherwise."""
    units: Units = ()
    aliases: tuple[str, ...] = ()
    """Its other names, in a header or as a key, the likeliest first. None may commonly mean something else."""
    other_loinc: tuple[str, ...] = ()
    mdc: tuple[int, ...] = ()
    """Its codes in ISO/IEEE 11073-10101."""
    no_reading: float | None = None
    """What sensors send in place of a measurement, although it looks like one."""
    evident_unit: Unit | None = None
    """Taken for a bare number that is too high for our own unit, and possible in this one."""
    sign_of_life: bool = False
    """It shows that someone is there, as a battery's level does not."""
    short_label: str = ""
    """For the ward page, where `label` is too long."""
    decimals: int = 0
    chart: Chart | None = None

    @property
    def expected(self) -> str:
        return f"a number from {self.lowest:g} to {self.highest:g} ({self.unit})"

    def read(self, sent: Sequence[object], *, plain: bool = False) -> tuple[Floats, Ints]:
        """A column of values as they were sent, turned into measurements (NaN if none) and `Gap` codes.

        `plain` is the caller's word that they are all floats or None.
        """
        try:
            numbers = np.array(sent, np.float64) if plain else self._numbers(sent)
        except OverflowError:
            numbers = np.array([self._read_one(value) for value in sent])
        if self.no_reading is not None:
            numbers[numbers == self.no_reading] = np.nan
        if ((numbers >= self.lowest) & (numbers <= self.highest)).all():
            return numbers, np.zeros(len(numbers), np.int64)
        if self.evident_unit:
            for row in np.flatnonzero(numbers > self.highest).tolist():
                if not isinstance(sent[row], Stated):
                    numbers[row] = self.evident_unit.convert(float(numbers[row]))
        gaps = np.where((numbers >= self.lowest) & (numbers <= self.highest), Gap.NONE, Gap.IMPOSSIBLE)
        # Monitors write 0 when they lose the signal.
        gaps[np.isnan(numbers) | ((numbers == 0) & (self.lowest > 0))] = Gap.NO_SIGNAL
        gaps[numbers == math.inf] = Gap.UNREADABLE
        absent = numbers == ABSENT
        values = np.where(gaps == Gap.NONE, numbers, np.nan)
        gaps[absent] = Gap.NONE
        return values, gaps

    def measure(self, sent: object) -> float:
        """One value; NaN unless it is a measurement."""
        return float(self.read([sent])[0][0])

    def spell(self, value: float) -> float | bool | str:
        """A stored number in the form that devices send."""
        return value

    def _numbers(self, sent: Sequence[object]) -> Floats:
        if type(self) is Vital and set(map(type, sent)) <= _PLAIN:
            return np.array(sent, np.float64)
        with suppress(TypeError):
            # A column of flags or words has few distinct values. True and 1 are equal, but mean the same there.
            if type(self) is not Vital:
                return np.array(list(map({value: self._read_one(value) for value in set(sent)}.get, sent)), np.float64)
        return np.array([self._read_one(value) for value in sent], np.float64)

    def _read_one(self, value: object) -> float:
        """NaN for a blank and infinity for nonsense."""
        if value is ABSENT:
            return ABSENT
        if isinstance(value, list | dict):
            return math.inf
        text = str(value).strip().lower()
        return math.nan if text in _BLANKS else self._parse(text)

    def _parse(self, text: str) -> float:
        try:
            return float(text)
        except ValueError:
            return math.inf


@dataclass(frozen=True)
class Flag(Vital):
    """True or false, stored as 1 or 0."""

    @property
    def expected(self) -> str:
        return "true or false"

    def spell(self, value: float) -> bool:
        return bool(value)

    def _parse(self, text: str) -> float:
        return _YES_NO.get(text, math.inf)


@dataclass(frozen=True)
class Choice(Vital):
    """One of a few words, stored as its position among them."""

    highest: float = 99
    words: tuple[str, ...] = ()

    @property
    def expected(self) -> str:
        return "one of " + ", ".join(self.words)

    def spell(self, value: float) -> str:
        return self.words[int(value)]

    def _parse(self, text: str) -> float:
        word = _SYNONYMS.get(text, text).replace(" ", "_").replace("-", "_")
        return next((float(code) for code, known in enumerate(self.words) if known.lower() == word), math.inf)


EVENTS = ("chest_pain", "palpitations", "breathless", "syncope", "af", "asystole", "vt", "vf", "icd_shock")
_SYNONYMS = {"afib": "af"}


def _pressure_names(word: str) -> tuple[str, ...]:
    short = word[:3]
    long = (f"{word} pressure", f"{word} blood pressure", f"blood pressure {word}", f"{word} bp", f"bp {word}")
    return word, *long, short, f"{short} bp", f"bp {short}", f"nibp {short}"


# Stored data refers to vitals and words by position: add new ones at the end.
VITALS = (
    Vital(
        "hr",
        "Heart rate",
        HOUR,
        "/min",
        5,
        350,
        "8867-4",
        units=RATE,
        aliases=(
            "heart rate",
            "pulse",
            "pulse rate",
            "bpm",
            "pr bpm",
            "avg heart rate",
            "average heart rate",
            "heart rate avg",
        ),
        other_loinc=("8889-8", "8893-0", "40443-4"),
        mdc=(147842, 149514, 149530, 149546),
        no_reading=255,  # All the bits of one byte.
        sign_of_life=True,
        chart=Chart(least_span=30, height=150),
    ),
    Vital(
        "spo2",
        "Oxygen saturation",
        HOUR,
        "%",
        20,
        100,
        "2708-6",
        units=SHARE,
        aliases=("oxygen saturation", "o2 saturation", "o2 sat", "sao2", "blood oxygen", "blood oxygen saturation"),
        other_loinc=("59408-5", "2710-2"),
        mdc=(150456,),
        sign_of_life=True,
        short_label="SpO₂",
        chart=Chart(least_span=8, height=120),
    ),
    Vital(
        "resp",
        "Respiration",
        HOUR,
        "/min",
        1,
        100,
        "9279-1",
        units=RATE,
        aliases=("respiratory rate", "respiration rate", "resp rate", "respiration", "breathing rate"),
        mdc=(151562, 151570, 151578),
        sign_of_life=True,
        chart=Chart(least_span=10, height=104),
    ),
    Vital(
        "sbp",
        "Systolic pressure",
        4 * HOUR,
        "mmHg",
        20,
        350,
        "8480-6",
        spot=True,
        units=PRESSURE,
        aliases=_pressure_names("systolic"),
        other_loinc=("8459-0", "76534-7"),
        mdc=(150021, 150033, 150037, 150301),
        sign_of_life=True,
        chart=Chart(least_span=40, height=120),
    ),
    Vital(
        "dbp",
        "Diastolic pressure",
        4 * HOUR,
        "mmHg",
        10,
        250,
        "8462-4",
        spot=True,
        units=PRESSURE,
        aliases=_pressure_names("diastolic"),
        other_loinc=("8453-3", "76535-4"),
        mdc=(150022, 150034, 150038, 150302),
        sign_of_life=True,
        chart=Chart(least_span=30),
    ),
    Vital(
        "temp",
        "Temperature",
        12 * HOUR,
        "°C",
        20,
        46,
        "8310-5",
        spot=True,
        units=TEMPERATURE,
        aliases=("body temperature", "body temp", "temperature"),
        other_loinc=("8328-7", "8329-5", "8331-1", "8332-9", "8333-7", "75539-7", "76011-6"),
        mdc=(150364, 150368, 150392, 188420, 188424, 188428, 188452),
        no_reading=85,  # From a DS18B20 that has not measured yet. As °F it would be hypothermia.
        evident_unit=FAHRENHEIT,
        sign_of_life=True,
        decimals=1,
        chart=Chart(least_span=2),
    ),
    Vital(
        "weight",
        "Weight",
        3 * DAY,
        "kg",
        1,
        600,
        "29463-7",
        spot=True,
        units=MASS,
        aliases=("body weight", "body mass", "wt"),
        other_loinc=("3141-9",),
        mdc=(188736,),
        sign_of_life=True,
        decimals=1,
        chart=Chart(least_span=4),
    ),
    Flag("oxygen", "Supplemental oxygen", 12 * HOUR, spot=True, short_label="Oxygen"),
    Choice("acvpu", "Consciousness", 12 * HOUR, spot=True, sign_of_life=True, words=("A", "C", "V", "P", "U")),
    Flag("active", "Exercising", 30 * MINUTE),
    Flag("worn", "Device worn", HOUR),
    Vital("battery", "Battery", HOUR, "%", 0, 100, units=SHARE),
    Choice("event", "Reported event", 30 * MINUTE, spot=True, words=EVENTS),
    Vital("rr", "Beat interval", MINUTE, "ms", 150, 10_000, units=INTERVAL, aliases=("rr interval", "ibi")),
)
NAMES = tuple(vital.name for vital in VITALS)
COLUMN = {name: column for column, name in enumerate(NAMES)}

CONTINUOUS = tuple(VITALS[COLUMN[name]] for name in ("hr", "spo2", "resp", "sbp", "dbp", "temp"))
"""The vitals that describe circulation and breathing from moment to moment. Their gaps are imputed.

The stream models are trained on just these, and take them for the first columns, so a new vital is not one of them.
"""

MEASURED = tuple(vital.name for vital in VITALS if vital.sign_of_life)

UNSTABLE = {"hr": (40, 131), "sbp": (90, math.inf), "spo2": (88, math.inf)}
"""A patient is unstable when a vital is at or below its first figure, or at or above its second."""
HORIZON = 4 * HOUR
"""How far the forecast of instability looks ahead."""

ESTIMATES = tuple(f"{vital.name}_{part}" for vital in CONTINUOUS for part in ("est", "lo", "hi"))
NEWS2_PARTS = ("resp", "spo2", "oxygen", "sbp", "hr", "acvpu", "temp")
NEWS2_SIGNALS = ("news2", "news2_part", "news2_last", "news2_part_last", "news2_points")
"""NEWS2 and its highest part from valid values; both again from the last values, expired or not; and the points of
`NEWS2_PARTS` as the digits of a number in base 4."""


def crossed_pressures(values: Floats) -> Flags:
    """The rows whose diastolic pressure is above the systolic. Either may be the wrong one, so both are gaps."""
    return values[:, COLUMN["dbp"]] > values[:, COLUMN["sbp"]]
