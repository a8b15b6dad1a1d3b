"""Which column of a table holds which clinical field, and whether one may have been overlooked."""

import re
from collections.abc import Mapping
from typing import NamedTuple, cast

import pandas as pd

from pulseward.core.clinical import FIELDS
from pulseward.core.errors import UserError, quoted
from pulseward.files.cases.cell_values import distinct, read_values
from pulseward.files.cases.clinical_spellings import bare_header, field_called
from pulseward.files.cases.clinical_units import UNITS, split_unit
from pulseward.files.cases.other_table import names_identifier
from pulseward.files.table_file import Cells, Table, header_key, listed

NAME_ONE = "--column FIELD=HEADER"
_PAPERWORK = re.compile(
    r"(.+_)?(date|time|timestamp|notes?|remarks?|comments?)|ts|ward|bed|room|site|hospital|clinic|cent(er|re)|"
    r"dataset|source|team|doctor|physician|surname|phone|email|address|risk|risk_in_file|column_1"
)


class FieldColumn(NamedTuple):
    cells: Cells
    unit: str | None
    """Of the cells that name none."""


def field_columns(table: Table, headers: list[str], named: Mapping[str, str]) -> dict[str, FieldColumn]:
    """By field. `named` is what `--column` gives, and goes before what the `headers` say."""
    columns: dict[str, FieldColumn] = {}
    for name, header in named.items():
        if not (field := field_called(name)):
            raise UserError(f"--column names {quoted(name)}; before the = put one of {', '.join(FIELDS)}")
        cells = table[header if header in table else split_unit(header)[0]]
        if cells.name not in headers:
            raise UserError(f"--column gives the label {quoted(cells.name)} for {field}; name another column")
        if field in columns or cells.name in _headers(columns):
            raise UserError(f"--column gives {field} or {quoted(cells.name)} twice; keep one")
        columns[field] = FieldColumn(cells, _unit(field, name) or _unit(field, header))
    chosen, taken = set(columns), _headers(columns)
    for header in headers:
        if (field := field_called(header)) and field not in chosen and header not in taken:
            if field in columns:
                both = f"{quoted(columns[field].cells.name)} and {quoted(header)}"
                raise UserError(f"{both} both stand for {field}; choose one with --column {field}=HEADER")
            columns[field] = FieldColumn(table[header], _unit(field, header))
    if not columns:
        raise UserError(
            f"has no clinical field among {listed(table.headers)}; use the headers {', '.join(FIELDS)}, or {NAME_ONE}"
        )
    return {field: _with_units(table, field, column) for field, column in columns.items()}


def unused_headers(table: Table, headers: list[str], columns: Mapping[str, FieldColumn]) -> list[str]:
    used = _headers(columns) | {_units_header(table, field, column) for field, column in columns.items()}
    return [header for header in headers if header not in used]


def check_none_overlooked(table: Table, unused: list[str], absent: list[str]) -> None:
    """A field under an unknown header would be imputed, and the risk would look as sound as any other."""
    doubtful = [
        header
        for header, cells in table.cells.items()
        if isinstance(header, str) and header in unused and not _is_paperwork(header) and read_values(cells, None)
    ]
    if absent and doubtful:
        raise UserError(
            f"does not use {listed(doubtful, len(doubtful))}, and has no column for {', '.join(absent)}; say which is "
            f"which with {NAME_ONE}, and add --ignore-unknown if the rest are none of these fields"
        )


def _is_paperwork(header: str) -> bool:
    return names_identifier(header) or bool(_PAPERWORK.fullmatch(header_key(header)))


def _headers(columns: Mapping[str, FieldColumn]) -> set[object]:
    return {column.cells.name for column in columns.values()}


def _unit(field: str, header: str) -> str | None:
    unit = split_unit(header)[1]
    if unit and field in UNITS and unit not in UNITS[field]:
        raise UserError(f"{quoted(header)} is in {unit}, but {field} takes {' or '.join(UNITS[field])}; correct it")
    return unit


def _units_header(table: Table, field: str, column: FieldColumn) -> str | None:
    """One such as `chol_unit`, or a plain `unit` that holds only units of this field and stands right after it."""
    for before, (header, cells) in zip([None, *table.headers], table.cells.items(), strict=False):
        if field in UNITS and (of := re.fullmatch(r"(.*)units?", bare_header(str(header)))):
            if of[1] and (field_called(of[1]) == field or of[1] == bare_header(str(column.cells.name))):
                return str(header)
            units = {split_unit(cell)[1] for cell in distinct(cells) if cell}
            if not of[1] and before == column.cells.name and units <= UNITS[field].keys():
                return str(header)
    return None


def _with_units(table: Table, field: str, column: FieldColumn) -> FieldColumn:
    """A column of units is read as if each stood in the cell beside it."""
    if not (header := _units_header(table, field, column)):
        return column
    cells, units = column.cells.astype(str), table[header].astype(str)
    joined = cells.where((cells == "") | (units == ""), cells + " " + units)
    return column._replace(cells=cast(Cells, pd.Series(joined, dtype="category", name=column.cells.name)))
