"""Everything that a reading can hold, declared once. Decoding, storage, the API and the docs derive from it."""

import math
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from pulseward.core.clock import DAY, HOUR, MINUTE
from pulseward.core.columns import Floats, Ints


class Gap(IntEnum):
    """Why a value that was sent is not a measurement."""

    NONE = 0
    NO_SIGNAL = 1
    UNREADABLE = 2
    IMPOSSIBLE = 3


ABSENT = -sys.float_info.max
"""Stands for a vital that a reading does not mention, as opposed to one that it sends as null."""

_PLAIN = {float, int, type(None)}
_BLANKS = {"", "null", "none", "nan", "na", "n/a", "-", "--", "?"}
_YES_NO = {"true": 1.0, "yes": 1.0, "1": 1.0, "1.0": 1.0, "false": 0.0, "no": 0.0, "0": 0.0, "0.0": 0.0}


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
        gaps = np.where((numbers >= self.lowest) & (numbers <= self.highest), Gap.NONE, Gap.IMPOSSIBLE)
        # Monitors write 0 when they lose the signal.
        gaps[np.isnan(numbers) | ((numbers == 0) & (self.lowest > 0))] = Gap.NO_SIGNAL
        gaps[numbers == math.inf] = Gap.UNREADABLE
        absent = numbers == ABSENT
        values = np.where(gaps == Gap.NONE, numbers, np.nan)
        gaps[absent] = Gap.NONE
        return values, gaps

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

# Stored data refers to vitals and words by position: add new ones at the end.
VITALS = (
    Vital("hr", "Heart rate", HOUR, "/min", 5, 350, "8867-4"),
    Vital("spo2", "Oxygen saturation", HOUR, "%", 20, 100, "2708-6"),
    Vital("resp", "Respiration", HOUR, "/min", 1, 100, "9279-1"),
    Vital("sbp", "Systolic pressure", 4 * HOUR, "mmHg", 20, 350, "8480-6", spot=True),
    Vital("dbp", "Diastolic pressure", 4 * HOUR, "mmHg", 10, 250, "8462-4", spot=True),
    Vital("temp", "Temperature", 12 * HOUR, "°C", 20, 46, "8310-5", spot=True),
    Vital("weight", "Weight", 3 * DAY, "kg", 1, 600, "29463-7", spot=True),
    Flag("oxygen", "Supplemental oxygen", 12 * HOUR, spot=True),
    Choice("acvpu", "Consciousness", 12 * HOUR, spot=True, words=("A", "C", "V", "P", "U")),
    Flag("active", "Exercising", 30 * MINUTE),
    Flag("worn", "Device worn", HOUR),
    Vital("battery", "Battery", HOUR, "%", 0, 100),
    Choice("event", "Reported event", 30 * MINUTE, spot=True, words=EVENTS),
)
NAMES = tuple(vital.name for vital in VITALS)
COLUMN = {name: column for column, name in enumerate(NAMES)}

CONTINUOUS = VITALS[:6]
"""The vitals that describe circulation and breathing from moment to moment. Their gaps are imputed."""

MEASURED = (*NAMES[:7], "acvpu")
"""The vitals that show that someone is there. A battery's level does not."""

UNSTABLE = {"hr": (40, 131), "sbp": (90, math.inf), "spo2": (88, math.inf)}
"""A patient is unstable when a vital is at or below its first figure, or at or above its second."""
HORIZON = 4 * HOUR
"""How far the forecast of instability looks ahead."""

ESTIMATES = tuple(f"{vital.name}_{part}" for vital in CONTINUOUS for part in ("est", "lo", "hi"))
SCORES = ("news2", "forecast", "cad_risk")
EXERCISE = "exercise"
"""Stored beside the scores: 1 while exercise is inferred from the pulse."""
NEWS2_PARTS = ("resp", "spo2", "oxygen", "sbp", "hr", "acvpu", "temp")
NEWS2_SIGNALS = ("news2", "news2_part", "news2_last", "news2_part_last", "news2_points")
"""NEWS2 and its highest part from valid values; both again from the last values, expired or not; and the points of
`NEWS2_PARTS` as the digits of a number in base 4."""
