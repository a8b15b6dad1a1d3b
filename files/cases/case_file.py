"""The case file: a table of patients, one to a row, to train on or to predict for."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from pulseward.core.clinical import FIELDS, WORK_UP
from pulseward.core.columns import Flags
from pulseward.core.errors import UserError, quoted
from pulseward.files.cases.case_labels import find_label, has_label, label_headers, read_labels
from pulseward.files.cases.cell_values import decimal_mark, is_gap
from pulseward.files.cases.clinical_columns import (
    NAME_ONE,
    FieldColumn,
    check_none_overlooked,
    field_columns,
    unused_headers,
)
from pulseward.files.cases.clinical_spellings import HEADERS, UCI_HEADERS, field_called
from pulseward.files.cases.clinical_table import read_clinical
from pulseward.files.cases.clinical_units import split_unit
from pulseward.files.cases.codings import KAGGLE, Coding, named_coding
from pulseward.files.cases.other_table import Columns, is_identifier, read_like, read_other
from pulseward.files.table_file import Table, header_key, listed, read_table

_PATIENT = re.compile(r"(patient|subject|participant|person|pat|pt)_?(id|no\.?|nr|number|name)?|id|mrn|record_number")
_UCI_LAYOUTS = ([*UCI_HEADERS.values(), "num"], [*UCI_HEADERS.values()])


@dataclass(frozen=True)
class Cases:
    features: pd.DataFrame
    """Each column is float64, or object and words. A gap is NaN."""
    labels: Flags | None
    """True is disease."""
    clinical: bool
    """Whether the features are the fields of the clinical record: all of them, in their order."""
    notes: list[str]
    """Sentences for the user on what was recognised, recoded, dropped or taken as missing."""
    table: pd.DataFrame
    """The file's own text under its own headers, row for row with the features."""
    source: str = ""
    label: str = ""
    """The label's header."""
    is_cad: bool = False
    """Whether that header is one under which heart disease is usually recorded."""


@dataclass(frozen=True)
class Hints:
    """What the user says of a file's columns and codes."""

    target: str | None = None
    positive: str | None = None
    """The labels that mean disease."""
    coding: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """The file's header for a field, or for a model's column."""
    group: str | None = None
    """The header of the patient's id."""
    all_columns: bool = False
    """Read it as any other table, though it may hold the clinical record."""
    ignore_unknown: bool = False
    """No column with an unknown header holds a field of the record."""


def read_cases(
    path: Path | str, hints: Hints | None = None, *, labelled: bool = True, like: Columns | None = None
) -> Cases:
    """Read a CSV file or a workbook. `like` is `columns_of` the features that a model was trained on."""
    hints = hints or Hints()
    coding = named_coding(hints.coding) if hints.coding else None
    expected = [*HEADERS, *(like or ()), *hints.columns.values(), *([hints.target] if hints.target else [])]
    try:
        return _read(read_table(Path(path), expected, _UCI_LAYOUTS), str(path), hints, coding, labelled, like)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def columns_of(features: pd.DataFrame) -> dict[str, list[str] | None]:
    """The words seen in each column, or None for a column of numbers."""
    return {
        str(name): None if pd.api.types.is_numeric_dtype(column) else sorted(column.dropna().unique())
        for name, column in features.items()
    }


def patient_ids(cases: Cases, header: str | None) -> list[object]:
    """From the column with this header, or one that names patients. A row with no id is a patient of its own."""
    if header and header_key(header) not in map(header_key, cases.table.columns):
        raise UserError(f"{cases.source} has no column {quoted(header)}; correct --group")
    columns = [
        cells
        for name, cells in cases.table.items()
        if (header_key(str(name)) == header_key(header) if header else _PATIENT.fullmatch(header_key(str(name))))
    ]
    cells = min(columns, key=lambda cells: cells.nunique(), default=[""] * len(cases.table))
    return [cell or row for row, cell in enumerate(cells)]


def join_cases(several: Iterable[Cases]) -> Cases:
    """The cases of several files, in the order given and under the first file's headers."""
    parts = list(several)
    if len(parts) == 1:
        return parts[0]
    labels = [part.labels for part in parts if part.labels is not None]
    tables = [part.table.loc[:, ~part.table.columns.duplicated()] for part in parts]
    return Cases(
        pd.concat([_aligned(part, parts[0]) for part in parts], ignore_index=True),
        np.concatenate(labels) if len(labels) == len(parts) else None,
        parts[0].clinical,
        [f"{Path(part.source).name}: {note}" for part in parts for note in part.notes],
        pd.concat(tables, ignore_index=True).fillna(""),
        ", ".join(part.source for part in parts),
    )


def _read(
    table: Table, source: str, hints: Hints, coding: Coding | None, labelled: bool, like: Columns | None
) -> Cases:
    target = hints.target
    table, notes = _patient_rows(table)
    if table.cells.empty:
        raise UserError("has no patients; it needs a header and a row for each")
    if table.sheet:
        notes.append(f"The table is on the sheet {quoted(table.sheet)}.")
    if table.headerless:
        notes.append("The file has no header, so its columns are taken to be those of the UCI files.")
    if labelled:
        target = target or find_label(table)
        table, dropped = _labelled_rows(table, target)
        notes += dropped
    set_aside = set(map(header_key, [target] if target else label_headers(table)))
    headers = [header for header in table.headers if header_key(header) not in set_aside]

    mark = decimal_mark(table)
    if mark == ",":
        notes.append("Numbers are read with a decimal comma, so 1.200 would be twelve hundred.")
    if like:
        clinical = tuple(like) == FIELDS
    else:
        clinical = not hints.all_columns and (bool(hints.columns) or _is_clinical(table, headers))
    if clinical:
        columns = _record_columns(table, headers, hints, for_model=bool(like))
        features, coding, remarks = read_clinical(table, columns, headers, mark, coding)
    elif like:
        features, remarks = read_like(_renamed(table, hints.columns, like), like, mark)
    elif hints.columns:
        raise UserError("--all-columns keeps the file's own headers; leave out --column")
    else:
        notes.append("The table is not the clinical record, so its own columns are the features.")
        features, remarks = read_other(table, headers, mark)
    notes += remarks

    labels = None
    if labelled and target:
        record = features if clinical else None
        labels, remarks = read_labels(table[target], hints.positive, record, clinical and coding is KAGGLE)
        notes += remarks
    text = table.cells.astype(object).reset_index(drop=True)
    return Cases(features, labels, clinical, notes, text, source, target or "", target in label_headers(table))


def _record_columns(table: Table, headers: list[str], hints: Hints, *, for_model: bool) -> dict[str, FieldColumn]:
    columns = field_columns(table, headers, hints.columns)
    if not hints.ignore_unknown:
        known = set(map(header_key, [*label_headers(table), hints.group or ""]))
        unused = [header for header in unused_headers(table, headers, columns) if header_key(header) not in known]
        check_none_overlooked(table, unused, [name for name in FIELDS if name not in columns])
    if for_model and columns.keys().isdisjoint(WORK_UP):
        raise UserError(
            f"has no exercise or imaging result of the clinical record; name one with {NAME_ONE}, "
            "or `train` on such a table and give --model"
        )
    return columns


def _renamed(table: Table, columns: Mapping[str, str], like: Columns) -> Table:
    """Under the headers that the model knows."""
    if unknown := [name for name in columns if header_key(name) not in map(header_key, like)]:
        raise UserError(f"--column names {quoted(unknown[0])}; before the = put one of {listed(list(like))}")
    names = {table[header].name: name for name, header in columns.items()}
    kept = [header in names or header_key(header) not in map(header_key, columns) for header in table.headers]
    return replace(table, cells=table.cells.loc[:, kept].rename(columns=names))


def _patient_rows(table: Table) -> tuple[Table, list[str]]:
    """A row with nothing but units and dashes is part of the heading."""
    rows = table.cells
    for place in range(len(table.headers)):
        cells = rows.iloc[:, place]
        rows = rows[cells.isin([cell for cell in cells.unique() if is_gap(split_unit(cell)[0])])]
    notes = [f"Rows left out for having no value: {len(rows):,}, the first on line {line}." for line in rows.index[:1]]
    return table.take(~table.cells.index.isin(rows.index)), notes


def _labelled_rows(table: Table, target: str) -> tuple[Table, list[str]]:
    known = has_label(table[target])
    if not known.any():
        raise UserError(f"the label {quoted(target)} is empty; fill it in, or name another with --target")
    lines = table.cells.index[~known]
    notes = [f"Rows left out for having no label: {len(lines):,}, the first on line {line}." for line in lines[:1]]
    return table.take(known), notes


def _is_clinical(table: Table, headers: list[str]) -> bool:
    """Age, sex and a few more are in nearly any table of patients, whose other columns must not be lost for that."""
    fields = {field for field in map(field_called, headers) if field}
    if len(fields) > len(FIELDS) / 2:
        return True
    others = [header for header in headers if not field_called(header) and not is_identifier(table[header])]
    if fields.intersection(("chest_pain", *WORK_UP)):
        return len(others) <= len(fields)
    return bool(fields) and not others


def _aligned(cases: Cases, first: Cases) -> pd.DataFrame:
    """The features under the first file's headers, if they are the same columns."""
    remedy = "use files with the same columns"
    if cases.clinical != first.clinical:
        record, other = (cases, first) if cases.clinical else (first, cases)
        raise UserError(f"{record.source} holds the clinical record and {other.source} does not; {remedy}")
    spelling = {header_key(name): name for name in first.features.columns}
    features = cases.features.rename(columns=lambda name: spelling.get(header_key(name), name))
    for has, lacks, names in (
        (first, cases, first.features.columns.difference(features.columns)),
        (cases, first, features.columns.difference(first.features.columns)),
    ):
        if len(names):
            raise UserError(f"{has.source} has the features {listed(list(names))} and {lacks.source} has not; {remedy}")
    for name, column in first.features.items():
        if column.dtype != features[name].dtype:
            words, numbers = (first, cases) if column.dtype == object else (cases, first)
            raise UserError(f"{quoted(name)} is words in {words.source} but numbers in {numbers.source}; use one kind")
    return features[first.features.columns]
