"""What the cells of a table of cases stand for: a gap, a number, a word, or yes and no.

Each distinct cell is read once, and `spread` then gives every row its value.
"""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pulseward.core.errors import quoted
from pulseward.files.table_file import BadLine, Cells, Table, first_line

Value: TypeAlias = float | str
"""A number, or a word in lower case. A gap has no value."""
DecimalMark: TypeAlias = Literal[".", ","] | None

YES_NO: dict[Value, float] = {
    **dict.fromkeys((1.0, "yes", "y", "true", "t"), 1.0),
    **dict.fromkeys((0.0, "no", "n", "false", "f"), 0.0),
}

_GAPS = {"", "?", "-", "--", "–", "\u2014", ".", "na", "n/a", "n.a.", "#n/a", "nan", "<na>", "null", "\\n"}
_GAPS |= {"unknown", "missing", "not done"}
_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,. '\u2019])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")


def distinct(cells: Cells) -> list[str]:
    return list(cells.cat.categories.to_numpy())


def is_gap(cell: str) -> bool:
    return cell.casefold() in _GAPS


def decimal_mark(table: Table) -> DecimalMark:
    """The mark that the table's numbers use, if those that can be read only one way agree on it."""
    marks = {
        mark
        for _, cells in table.cells.items()
        for cell in distinct(cells)[:1000]
        for mark in ".,"
        if mark in cell and _PLAIN.fullmatch(cell) and not _EITHER.fullmatch(cell)
    }
    # A workbook's numbers come with a point, whatever was typed into its text cells.
    return "." if marks == {"."} else "," if marks == {","} and not table.sheet else None


def read_values(cells: Cells, mark: DecimalMark, unit: str = "") -> dict[str, Value]:
    """The value of each distinct cell that is not a gap."""
    values: dict[str, Value] = {}
    for cell in distinct(cells):
        text = cell.casefold().removesuffix(unit).rstrip().replace("\u2212", "-")
        if text in _GAPS:
            continue
        if either := _EITHER.fullmatch(text):
            if not mark and either[1] == ",":
                raise bad_cell(cells, cell, "where the comma may mark decimals or thousands; write it with no comma")
            values[cell] = float(text.replace(either[1], "." if either[1] == (mark or ".") else ""))
        else:
            values[cell] = as_value(text)
    return values


def as_value(text: str) -> Value:
    """
    >>> as_value("2,5"), as_value("1,200.5"), as_value("Not  Typical")
    (2.5, 1200.5, 'not typical')
    """
    if _PLAIN.fullmatch(text):
        return float(text.replace(",", "."))
    if grouped := _GROUPED.fullmatch(text):
        return float(text.replace(grouped[1], "").replace(",", "."))
    return " ".join(text.casefold().split())


def as_word(value: Value) -> str:
    return value if isinstance(value, str) else repr(value).removesuffix(".0")


def spread(cells: Cells, values: Mapping[str, Value], dtype: type = float) -> NDArray[Any]:
    """Each row's value, and NaN where its cell has none."""
    return np.array([values.get(cell, math.nan) for cell in distinct(cells)], dtype)[cells.cat.codes.to_numpy()]


def count_rows(cells: Cells, among: Iterable[str]) -> int:
    return int(cells.isin(list(among)).sum())


def bad_cell(cells: Cells, cell: str, problem: str) -> BadLine:
    return BadLine(first_line(cells, cell), f"{quoted(cells.name)} is {quoted(cell)}, {problem}")


def note_gaps(columns: Iterable[tuple[Cells, Mapping[str, Value]]]) -> list[str]:
    """A sentence on the cells that hold something and yet were given no value."""
    counts = []
    for cells, values in columns:
        if gaps := [cell for cell in distinct(cells) if cell and cell not in values]:
            counts.append(f"{cells.name} {count_rows(cells, gaps):,} ({', '.join(map(quoted, gaps[:3]))})")
    return [f"Taken as missing: {', '.join(counts)}."] if counts else []
