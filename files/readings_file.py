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
from pulseward.core.vital_spellings import Label, meant_by
from pulseward.core.vitals import ABSENT, COLUMN, VITALS, Gap, Vital, crossed_pressures
from pulseward.files.readings_layout import COLUMNS, TIMES, Layout, column_name, find_layout
from pulseward.files.spreadsheet import restored
from pulseward.files.table_file import (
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
from pulseward.files.time_column import check_not_durations, read_times, whole_times, with_half_of_day


@dataclass(frozen=True)
class GapCount:
    """The cells of one vital that are gaps for one cause, and the first of them."""

    vital: Vital
    cause: Gap
    count: int
    line: int
    problem: str

    @property
    def example(self) -> str:
        return f"line {self.line}: {self.problem}"


@dataclass(frozen=True)
class _Column:
    """Of a vital."""

    label: Label
    cells: Cells
    units: "Cells | None"
    """Each row's, where the file has a column for them."""

    def read(self) -> tuple[Floats, Ints]:
        # A vital takes a few hundred distinct values however long the recording is, so only those are read.
        codes, texts = self.cells.cat.codes.to_numpy(np.int64), list(self.cells.cat.categories)
        if self.units is None:
            sent = [self._as_sent(text, None) for text in texts]
        else:
            names = list(self.units.cat.categories)
            codes, pairs = pd.factorize(codes * len(names) + self.units.cat.codes.to_numpy())
            sent = [self._as_sent(texts[pair // len(names)], names[pair % len(names)]) for pair in pairs]
        measured, causes = self.label.vital.read(sent)
        return measured[codes], causes[codes]

    def example(self, row: int, expected: str) -> tuple[int, str]:
        """The row's line, and what is wrong with its cell."""
        cell, unit = self.cells.iloc[row], "" if self.units is None else self.units.iloc[row]
        problem = f"{self.label.vital.name} is {quoted(cell)}{f', not {expected}' * bool(expected)}"
        try:
            self.label.read(with_decimal_point(cell), unit)
        except Refused as refused:
            problem = str(refused)
        if self.units is not None and unit:
            problem = f"the column {quoted(self.units.name)} has {quoted(unit)}, and {problem}"
        return int(self.cells.index[row]), problem

    def _as_sent(self, cell: str, unit: str | None) -> object:
        try:
            return self.label.read(with_decimal_point(cell), unit) if cell else ABSENT
        except Refused:
            return math.inf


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
    table = table.take(np.any([table[header] != "" for each in layout.vitals.values() for header in each], axis=0))
    if table.cells.empty:
        raise UserError("has no readings; it needs a row with at least one vital")
    patients, who = _read_patients(table, headers.get("patient"), patient)
    times, time_names = whole_times({name: table[headers[name]] for name in TIMES if name in headers})
    times, halves = with_half_of_day(times, [cells for _, cells in table.cells.items()])
    if halves is None and time_names[1:] and headers[time_names[1]] in layout.doubtful:
        check_not_durations(table[headers[time_names[1]]])
    ts, inferred_dates = read_times(times, who, timezone, dates)
    columns = _vital_columns(table, layout)
    values, causes, counts = _read_vitals(columns)
    if np.isnan(values).all() and (faults := [count for count in counts if count.cause != Gap.NO_SIGNAL]):
        raise UserError(f"has no value that can be used ({faults[0].example}); correct the values, or change --column")

    used = {header_key(header) for name, header in headers.items() if name not in TIMES or name in time_names}
    read = [halves, *(cells for column in columns for cells in (column.cells, column.units))]
    used |= {header_key(str(cells.name)) for cells in read if cells is not None}
    ignored = [header for header in table.headers if header_key(header) not in used]
    order = np.argsort(ts, kind="stable")
    # One vital at a time, or the largest array would be held twice.
    for place in {COLUMN[column.label.vital.name] for column in columns}:
        values[:, place] = values[order, place]
    readings = Readings(patients, who[order], ts[order], values, causes[order] != Gap.NONE)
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


def _vital_columns(table: Table, layout: Layout) -> list[_Column]:
    own = layout.unit_headers
    units = {name: table[own[name]] for name in layout.vitals if name in own}
    if "" in own:
        plain = table[own[""]]
        labels = [label for name, each in layout.vitals.items() if name not in own for label in each.values()]
        meanings = {unit: meant_by(unit, labels) for unit in plain.cat.categories if unit}
        for vital in {label.vital for label in labels}:
            if meant := [unit for unit, vitals in meanings.items() if vital in vitals]:
                units[vital.name] = as_cells(plain.astype(str).where(plain.isin(meant), ""))
    # Beside a header that names its unit, a column of units is only how the person likes it shown.
    return [
        _Column(label, table[header], None if label.unit else units.get(name))
        for name, labels in layout.vitals.items()
        for header, label in labels.items()
    ]


def _read_vitals(columns: list[_Column]) -> tuple[Floats, NDArray[np.int8], list[GapCount]]:
    values = np.full((len(columns[0].cells), len(VITALS)), np.nan)
    causes, sources = np.zeros((2, *values.shape), np.int8)
    for source, column in enumerate(columns):
        (measured, gaps), place = column.read(), COLUMN[column.label.vital.name]
        # Of several columns for one vital, the first measurement in a row counts, or else the first gap.
        rows = np.isnan(values[:, place]) & (~np.isnan(measured) | (causes[:, place] == Gap.NONE))
        values[rows, place], causes[rows, place], sources[rows, place] = measured[rows], gaps[rows], source

    def count(place: int, cause: Gap, rows: Ints, expected: str) -> GapCount:
        column = columns[sources[rows[0], place]]
        return GapCount(VITALS[place], cause, len(rows), *column.example(int(rows[0]), expected))

    counts = [
        count(place, cause, rows, "" if cause == Gap.NO_SIGNAL else vital.expected)
        for place, vital in enumerate(VITALS)
        for cause in (Gap.NO_SIGNAL, Gap.UNREADABLE, Gap.IMPOSSIBLE)
        if len(rows := np.flatnonzero(causes[:, place] == cause))
    ]
    if len(rows := np.flatnonzero(crossed_pressures(values))):
        for name, expected in (("sbp", "above dbp"), ("dbp", "below sbp")):
            values[rows, COLUMN[name]], causes[rows, COLUMN[name]] = np.nan, Gap.IMPOSSIBLE
            counts.append(count(COLUMN[name], Gap.IMPOSSIBLE, rows, expected))
    return values, causes, counts
