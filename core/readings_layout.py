"""Which column of a readings file holds what."""

from collections.abc import Mapping
from typing import NamedTuple

from pulseward.core.errors import UserError
from pulseward.core.table_file import Table, header_key, listed
from pulseward.core.units import Unit, folded
from pulseward.core.vital_spellings import TIME_NAMES, read_label, unit_in, units_among, vitals_among
from pulseward.core.vitals import NAMES, VITALS

_OTHER_HEADERS = {
    # `Id` and `User` are not among these: in one person's export they number the rows or the cuff's memories.
    "patient": ("patient", "patient id"),
    "ts": TIME_NAMES,
    "date": ("date", "measurement date", "date of measurement", "start date"),
    "time": ("time", "measurement time", "time of measurement", "time of day", "start time", "hour"),
}
_NAME_OF = {folded(header): name for name, headers in _OTHER_HEADERS.items() for header in headers}
TIMES = ("ts", "date", "time")
COLUMNS = ("patient", *TIMES, *NAMES, "unit")


class Layout(NamedTuple):
    headers: dict[str, str]
    """By our name for the column."""
    units: dict[str, Unit]
    """By vital, where its header names one."""
    unit_headers: dict[str, str]
    """By vital, the column that holds its unit. Under "", the one that does not say whose."""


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
    headers |= {name: header for name, (header, _) in vitals_among(free).items()} | dict(columns)

    found = f"the headers are {listed(table.headers)}"
    if not headers.keys() & TIMES:
        raise UserError(f"has no ts column ({found}); name it with --column ts=HEADER")
    if "ts" not in headers and known.keys() & {"am/pm", "ampm", "meridiem"}:
        raise UserError("has AM and PM in a column of their own; join them to the times, as in 8:00 PM")
    if not headers.keys() & NAMES:
        raise UserError(f"has no column for a vital ({found}); name one, as in --column hr=HEADER")
    units = {}
    for vital in VITALS:
        if vital.name in headers:
            written = str(table[headers[vital.name]].name)
            label = read_label(written)
            if unit := (label.unit if label and label.vital == vital else unit_in(written, vital)):
                units[vital.name] = unit
    unit_headers = units_among(free) | ({"": headers.pop("unit")} if "unit" in headers else {})
    # Beside a header that names its unit, such a column is only how the person likes it shown.
    return Layout(headers, units, {name: header for name, header in unit_headers.items() if name not in units})
