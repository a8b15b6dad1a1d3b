"""The units in which tables give the clinical measurements, and their values in the record's own."""

import re

from pulseward.files.cases.cell_values import DecimalMark, Value, read_values
from pulseward.files.table_file import Cells

UNITS: dict[str, dict[str, float]] = {
    "age": {"years": 1},
    "resting_bp": {"mmHg": 1, "kPa": 7.50062},
    "cholesterol": {"mg/dL": 1, "mmol/L": 38.67, "g/L": 100},
    "high_fasting_glucose": {"mg/dL": 1, "mmol/L": 18.016, "g/L": 100},
    "exercise_max_hr": {"bpm": 1},
    "st_depression": {"mm": 1, "mV": 10},
}
"""What one of each is in the first, which is the record's. An ECG is drawn at 10 mm to the millivolt."""

_SPELLINGS = {
    "years": "years",
    "mmHg": "mm[ _]?hg",
    "kPa": "kpa",
    "mg/dL": "mg[ _/]*dl",
    "mmol/L": "mmol([ _/]*l)?",
    "g/L": "g[ _/]+l",
    "bpm": "bpm",
    "mm": "mm",
    "mV": "mv",
}
# A unit starts a word, which in `cholMmol` is a capital.
_ENDINGS = {
    unit: re.compile(rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:{spelling})[)\]]?$")
    for unit, spelling in _SPELLINGS.items()
}


def split_unit(text: str) -> tuple[str, str | None]:
    """A header or a cell without the unit at its end, and that unit.

    >>> split_unit("TC (mmol/l)"), split_unit("chol_mg_dl"), split_unit("age")
    (('TC', 'mmol/L'), ('chol', 'mg/dL'), ('age', None))
    """
    for unit, ending in _ENDINGS.items():
        if found := ending.search(text):
            return text[: found.start()].rstrip(" _,(["), unit
    return text, None


def read_measured(field: str, cells: Cells, mark: DecimalMark) -> dict[str, tuple[Value, str | None]]:
    """The value of each distinct cell that is not a gap, with the unit that the cell itself names."""
    by_ending = {"": read_values(cells, mark)}
    measured = {}
    for cell in by_ending[""]:
        number, unit = split_unit(cell)
        if unit not in UNITS.get(field, ()):
            number, unit = cell, None
        ending = cell[len(number) :].casefold()
        if ending not in by_ending:
            by_ending[ending] = read_values(cells, mark, ending)
        if cell in by_ending[ending]:
            measured[cell] = by_ending[ending][cell], unit
    return measured
