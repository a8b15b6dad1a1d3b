"""The readings file: a table with a patient, a time and any vitals in each row."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pulseward.core.columns import Floats, Ints
from pulseward.core.errors import Refused, UserError, quoted
from pulseward.core.readings import Readings, check_patient_id
from pulseward.core.readings_layout import COLUMNS, TIMES, Layout, column_name, find_layout
from pulseward.core.spreadsheet import restored
from pulseward.core.table_file import (
    BadLine,
    Cells,
    Table,
    as_cells,
    first_line,
    header_key,
    listed,
    read_table,
    with_decimal_point,
)
from pulseward.core.time_column import read_times, whole_times
from pulseward.core.units import Unit
from pulseward.core.vital_spellings import in_own_unit, meant_by
from pulseward.core.vitals import ABSENT, COLUMN, VITALS, Gap, Vital, crossed_pressures


@dataclass(frozen=True)
class GapCount:
    """The cells of one vital that are gaps for one cause, and the first of them."""

    vital: Vital
    cause: Gap
    count: int
    line: int
    cell: str
    expected: str

    @property
    def example(self) -> str:
        demand = "" if self.cause == Gap.NO_SIGNAL else f", not {self.expected}"
        return f"line {self.line}: {self.vital.name} is {quoted(self.cell)}{demand}"


@dataclass(frozen=True)
class Recording:
    """A file's readings, with what its owner should know of how they were read."""

    readings: Readings
    ignored: list[str]
    gaps: list[GapCount]
    inferred_dates: str | None
    """The order of day, month and year, if it had to be worked out from the dates themselves."""


def read_recording(
    path: Path,
    columns: Mapping[str, str] | None = None,
    timezone: str | None = None,
    dates: str | None = None,
    patient: str | None = None,
) -> Recording:
    """The readings in order of time.

    `columns` gives the file's header for any column that it calls otherwise, and `patient` the id of a file's only one.
    """
    columns = columns or {}
    if unknown := [name for name in columns if name not in COLUMNS]:
        raise UserError(f"--column names {quoted(unknown[0])}; before the = put one of {', '.join(COLUMNS)}")
    if patient is not None:
        check_patient_id(patient)
    try:
        table = read_table(path, [*COLUMNS, *columns.values()], key=column_name)
        return _read(table, find_layout(table, columns), timezone, dates, patient)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def parse_columns(pairs: Iterable[str]) -> dict[str, str]:
    """Headers by column name.

    >>> parse_columns(["ts=Time", "HR=Value"])
    {'ts': 'Time', 'hr': 'Value'}
    """
    columns: dict[str, str] = {}
    for pair in pairs:
        name, _, header = (part.strip() for part in pair.partition("="))
        if not header:
            raise UserError(f"--column is {quoted(pair)}; give NAME=HEADER, as in --column hr=Value")
        if columns.setdefault(name.lower(), header) != header:
            raise UserError(f"--column gives two headers for {quoted(name)}; keep one")
    return columns


def _read(table: Table, layout: Layout, timezone: str | None, dates: str | None, patient: str | None) -> Recording:
    headers = layout.headers
    vitals = [vital for vital in VITALS if vital.name in headers]
    table = table.take(np.any([table[headers[vital.name]] != "" for vital in vitals], axis=0))
    if table.cells.empty:
        raise UserError("has no readings; it needs a row with at least one vital")
    patients, who = _read_patients(table, headers.get("patient"), patient)
    times, time_names = whole_times({name: table[headers[name]] for name in TIMES if name in headers})
    ts, inferred_dates = read_times(times, who, timezone, dates)
    units = _unit_columns(table, layout, vitals)
    values, causes, counts = _read_vitals(table, layout, vitals, units)
    if np.isnan(values).all() and (faults := [count for count in counts if count.cause != Gap.NO_SIGNAL]):
        raise UserError(f"has no value that can be used ({faults[0].example}); correct the values, or change --column")

    used = {header_key(header) for name, header in headers.items() if name not in TIMES or name in time_names}
    used |= {header_key(str(cells.name)) for cells in units.values()}
    ignored = [header for header in table.headers if header_key(header) not in used]
    order = np.argsort(ts, kind="stable")
    readings = Readings(patients, who[order], ts[order], values[order], causes[order] != Gap.NONE)
    return Recording(readings, ignored, counts, inferred_dates)


def _read_patients(table: Table, header: str | None, only: str | None) -> tuple[list[str], Ints]:
    if only is not None:
        if header and len(named := list(filter(None, table[header].cat.categories))) > 1:
            raise UserError(
                f"has several patients ({listed(named, 3)}), and --patient is for a file of one; leave it out"
            )
        return [only], np.zeros(len(table.cells), np.int64)
    if header is None:
        raise UserError(
            f"has no patient column (the headers are {listed(table.headers)}); "
            "add --patient ID if it is one person's, or name the column with --column patient=HEADER"
        )
    cells = table[header]
    positions: dict[str, int] = {}
    for cell in cells.cat.categories:
        try:
            positions.setdefault(check_patient_id(restored(cell)), len(positions))
        except Refused as error:
            problem = error if cell else "patient is empty; fill it in, or remove the row if it is not a reading"
            remedy = "; or give the id with --patient" * (len(cells.cat.categories) == 1)
            raise BadLine(first_line(cells, cell), f"{problem}{remedy}") from None
    who = np.array([positions[restored(cell)] for cell in cells.cat.categories], np.int64)
    return list(positions), who[cells.cat.codes.to_numpy()]


def _unit_columns(table: Table, layout: Layout, vitals: list[Vital]) -> dict[str, Cells]:
    """By vital, each row's unit, where the file has a column for it."""
    own = layout.unit_headers
    columns = {vital.name: table[own[vital.name]] for vital in vitals if vital.name in own}
    if "" in own:
        plain = table[own[""]]
        bare = [vital for vital in vitals if vital.name not in columns and vital.name not in layout.units]
        for vital in bare:
            if meant := [unit for unit in plain.cat.categories if unit and vital in meant_by(unit, bare)]:
                columns[vital.name] = as_cells(plain.astype(str).where(plain.isin(meant), ""))
    return columns


def _read_vitals(
    table: Table, layout: Layout, vitals: list[Vital], units: Mapping[str, Cells]
) -> tuple[Floats, NDArray[np.int8], list[GapCount]]:
    values = np.full((len(table.cells), len(VITALS)), np.nan)
    causes = np.zeros(values.shape, np.int8)
    counts = []
    for vital in vitals:
        cells, column = table[layout.headers[vital.name]], COLUMN[vital.name]
        values[:, column], causes[:, column] = _read_vital(
            vital, cells, units.get(vital.name), layout.units.get(vital.name)
        )
        for cause in (Gap.NO_SIGNAL, Gap.UNREADABLE, Gap.IMPOSSIBLE):
            if len(rows := np.flatnonzero(causes[:, column] == cause)):
                cell = f"{cells.iloc[rows[0]]} {units[vital.name].iloc[rows[0]] if vital.name in units else ''}".strip()
                counts.append(GapCount(vital, cause, len(rows), int(cells.index[rows[0]]), cell, vital.expected))
    if len(rows := np.flatnonzero(crossed_pressures(values))):
        for name, expected in (("sbp", "above dbp"), ("dbp", "below sbp")):
            cells, column = table[layout.headers[name]], COLUMN[name]
            values[rows, column], causes[rows, column] = np.nan, Gap.IMPOSSIBLE
            line, cell = int(cells.index[rows[0]]), cells.iloc[rows[0]]
            counts.append(GapCount(VITALS[column], Gap.IMPOSSIBLE, len(rows), line, cell, expected))
    return values, causes, counts


def _read_vital(vital: Vital, cells: Cells, units: "Cells | None", usual: Unit | None) -> tuple[Floats, Ints]:
    # A vital takes a few hundred distinct values however long the recording is, so only those are read.
    codes, texts = cells.cat.codes.to_numpy(np.int64), list(cells.cat.categories)
    if units is None:
        sent = [_as_sent(vital, text, usual) for text in texts]
    else:
        names = list(units.cat.categories)
        codes, pairs = pd.factorize(codes * len(names) + units.cat.codes.to_numpy())
        sent = [_as_sent(vital, texts[pair // len(names)], names[pair % len(names)] or usual) for pair in pairs]
    measured, causes = vital.read(sent)
    return measured[codes], causes[codes]


def _as_sent(vital: Vital, cell: str, unit: Unit | str | None) -> object:
    try:
        return in_own_unit(vital, with_decimal_point(cell), unit) if cell else ABSENT
    except Refused:
        return math.inf
