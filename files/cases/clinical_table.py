"""The features of a table that holds the clinical record."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from pulseward.core.clinical import FIELDS, ClinicalRecord
from pulseward.core.errors import UserError
from pulseward.files.cases.cell_values import YES_NO, DecimalMark, Value, bad_cell, note_gaps, spread
from pulseward.files.cases.clinical_columns import FieldColumn, unused_headers
from pulseward.files.cases.clinical_spellings import CATEGORIES, PUBLIC_HEADERS, bare_header, category_called
from pulseward.files.cases.clinical_units import UNITS, read_measured
from pulseward.files.cases.codings import ASK, KAGGLE, UCI, CodedColumn, Coding, check_codes, recognise_coding
from pulseward.files.table_file import Cells, Table, listed

_RANGES = {
    field: (kind["minimum"], kind["maximum"])
    for field, schema in ClinicalRecord.model_json_schema()["properties"].items()
    for kind in schema["anyOf"]
    if "minimum" in kind
}
_HIGH_GLUCOSE = 120
_UCI_GAP = -9.0
_ZERO_IS_GAP = ("resting_bp", "cholesterol")
_PRESENCE = YES_NO | {"present": 1.0, "positive": 1.0, "absent": 0.0, "negative": 0.0}


class ClinicalFeatures(NamedTuple):
    features: pd.DataFrame
    coding: Coding | None
    notes: list[str]


def read_clinical(
    table: Table, found: Mapping[str, FieldColumn], headers: list[str], mark: DecimalMark, coding: Coding | None
) -> ClinicalFeatures:
    """The record's fields from the columns that were `found` among `headers`."""
    columns = {field: column.cells for field, column in found.items()}
    written = {field: _written(field, column, mark) for field, column in found.items()}
    coded = [
        CodedColumn(field, columns[field], codes)
        for field in columns
        if field in CATEGORIES
        and (codes := {cell: value for cell, value in written[field].items() if isinstance(value, float)})
    ]
    notes = []
    if coding:
        notes.append(f"Category codes are read as {coding.title}'s, as --coding says.")
    else:
        _check_public_headers(coded, headers)
        if coding := recognise_coding(coded):
            notes.append(f"Category codes are recognised as {coding.title}'s by their values.")
    check_codes(coded, coding or UCI)

    values = {field: _read_field(field, cells, written[field], coding or UCI) for field, cells in columns.items()}
    features = {}
    for field in FIELDS:
        dtype = object if field in CATEGORIES else float
        column = spread(columns[field], values[field], dtype) if field in columns else np.full(len(table.cells), np.nan)
        features[field] = pd.Series(column, dtype=dtype)

    notes += [
        f"{column.cells.name} is read in {column.unit}."
        for field, column in found.items()
        if UNITS.get(field, {}).get(column.unit or "", 1) != 1
    ]
    if absent := [field for field in FIELDS if field not in columns]:
        notes.append(f"The file has no column for {', '.join(absent)}.")
    if ignored := unused_headers(table, headers, found):
        notes.append(f"Not part of the clinical record, so not used: {listed(ignored)}.")
    notes += note_gaps((cells, values[field]) for field, cells in columns.items())
    return ClinicalFeatures(pd.DataFrame(features), coding, notes)


def _written(field: str, column: FieldColumn, mark: DecimalMark) -> dict[str, Value]:
    """Measurements are in the record's unit."""
    gaps = (_UCI_GAP, 0.0) if field in _ZERO_IS_GAP else (_UCI_GAP,)
    values: dict[str, Value] = {}
    for cell, (value, own_unit) in read_measured(field, column.cells, mark).items():
        if value in gaps:
            continue
        factor = UNITS.get(field, {}).get(own_unit or column.unit or "")
        if isinstance(value, str) or not factor:
            values[cell] = value
        elif field == "high_fasting_glucose":
            # A header such as "fbs (> 120 mg/dL)" stands over answers, and nobody has a glucose of 0 or 1.
            is_answer = value in _PRESENCE and (own_unit or column.unit) != "g/L"
            values[cell] = value if is_answer else float(value * factor > _HIGH_GLUCOSE)
        else:
            values[cell] = value if factor == 1 else round(value * factor, 2)
    return values


def _check_public_headers(coded: list[CodedColumn], headers: list[str]) -> None:
    """Under headers of a user's own, numbers may be codes of their own, however well they fit."""
    public = {header for header in headers if bare_header(header) in PUBLIC_HEADERS}
    # Everyone calls these two so, which is no sign of where a table comes from.
    if all(bare_header(header) in FIELDS for header in public):
        public = set()
    if own := [str(column.cells.name) for column in coded if column.cells.name not in public]:
        raise UserError(f"the categories in {listed(own)} are numbers, which data sets assign differently; {ASK}")


def _read_field(field: str, cells: Cells, written: Mapping[str, Value], coding: Coding) -> Mapping[str, Value]:
    if field in CATEGORIES:
        return _read_categories(field, cells, written, coding)
    if field in _RANGES:
        return _read_numbers(field, cells, written, coding)
    for cell, value in written.items():
        if value not in _PRESENCE:
            meaning = ClinicalRecord.model_fields[field].description
            raise bad_cell(cells, cell, f"not yes or no ({meaning}); write one of them, or leave it empty")
    return {cell: _PRESENCE[value] for cell, value in written.items()}


def _read_categories(field: str, cells: Cells, written: Mapping[str, Value], coding: Coding) -> dict[str, str]:
    words = {}
    for cell, value in written.items():
        word = category_called(field, value) if isinstance(value, str) else coding.words[field][value]
        if word:
            words[cell] = word
        elif isinstance(value, str):
            raise bad_cell(cells, cell, f"not one of {', '.join(CATEGORIES[field])}; correct it, or leave it empty")
    return words


def _read_numbers(field: str, cells: Cells, written: Mapping[str, Value], coding: Coding) -> dict[str, float]:
    low, high = _RANGES[field]
    counted = field == "vessels"
    numbers = {}
    for cell, value in written.items():
        if counted and value == 4 and coding is KAGGLE:
            continue
        if isinstance(value, str) or not low <= value <= high or (counted and value % 1):
            unit = next(iter(UNITS.get(field, ())), "")
            wanted = f"{'a whole number' if counted else 'a number'} from {low} to {high} {unit}"
            remedy = "correct it, or leave it empty"
            if field == "cholesterol" and isinstance(value, float) and 0 < value < low:
                remedy = f'if it is in mmol/L, add --column "cholesterol={cells.name} (mmol/L)"'
            raise bad_cell(cells, cell, f"not {wanted.strip()}; {remedy}")
        numbers[cell] = value
    return numbers
