"""Which column of a readings file holds what."""

from collections.abc import Mapping
from typing import NamedTuple

from pulseward.core.errors import UserError
from pulseward.core.units import folded
from pulseward.core.vital_spellings import TIME_NAMES, Label, read_label, unit_in, units_among, vitals_among
from pulseward.core.vitals import COLUMN, NAMES, VITALS
from pulseward.files.table_file import Table, header_key, listed

_OTHER_HEADERS = {
    # `Id` and `User` are not among these: in one person's export they number the rows or the cuff's memories.
    "patient": ("patient", "patient id"),
    "ts": TIME_NAMES,
    "date": ("date", "measurement date", "date of measurement", "start date"),
    # Beside one that says more, a plain `Time` is how long something took.
    "time": ("measurement time", "time of measurement", "time of day", "start time", "time", "hour"),
}
_NAME_OF = {folded(header): name for name, headers in _OTHER_HEADERS.items() for header in headers}
TIMES = ("ts", "date", "time")
COLUMNS = ("patient", *TIMES, *NAMES, "unit")


class Layout(NamedTuple):
    headers: dict[str, str]
    """Of the patient and the times, by our name for the column."""
    vitals: dict[str, dict[str, Label]]
    """By vital, the headers that hold it."""
    unit_headers: dict[str, str]
    """By vital, the column that holds its unit. Under "", the one that does not say whose."""
    doubtful: set[str]
    """Headers that may stand over times of day or over durations, and that the user has not named."""


def column_name(header: str) -> str:
    """Our name for the column with this header, if we have one."""
    key = header_key(header)
    label = read_label(key)
    return label.vital.name if label else _NAME_OF.get(folded(key), key)


def find_layout(table: Table, columns: Mapping[str, str]) -> Layout:
    """`columns` gives the headers that the user has named."""
    taken = set(map(header_key, columns.values()))
    if len(taken) < len(columns):
        raise UserError("--column gives one header to two names; keep one")
    free = [key for key in map(header_key, table.headers) if key not in taken]
    known = {folded(key): key for key in reversed(free)}
    headers = {name: known[spelling] for spelling, name in reversed(_NAME_OF.items()) if spelling in known}
    if "ts" not in columns and columns.keys() & TIMES:
        headers.pop("ts", None)
    headers |= {name: header for name, header in columns.items() if name not in NAMES}
    vitals = vitals_among(free) | {
        name: {header: _label_of(name, str(table[header].name))} for name, header in columns.items() if name in NAMES
    }

    found = f"the headers are {listed(table.headers)}"
    if not headers.keys() & TIMES:
        raise UserError(f"has no ts column ({found}); name it with --column ts=HEADER")
    if not vitals:
        raise UserError(f"has no column for a vital ({found}); name one, as in --column hr=HEADER")
    unit_headers = units_among(free) | ({"": headers.pop("unit")} if "unit" in headers else {})
    return Layout(headers, {name: vitals[name] for name in NAMES if name in vitals}, unit_headers, {"time"} - taken)


def _label_of(name: str, header: str) -> Label:
    """For a header that the user says is this vital's."""
    vital, label = VITALS[COLUMN[name]], read_label(header)
    return Label(vital, label.unit if label and label.vital == vital else unit_in(header, vital), name)
