"""The features of any table but the clinical record: each column is numbers or words, as its cells show."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from pulseward.core.errors import UserError
from pulseward.files.cases.cell_values import (
    YES_NO,
    DecimalMark,
    Value,
    as_word,
    bad_cell,
    count_rows,
    distinct,
    note_gaps,
    read_values,
    spread,
)
from pulseward.files.cases.clinical_spellings import category_called, field_called
from pulseward.files.table_file import Cells, Table, header_key, listed

Columns: TypeAlias = Mapping[str, Sequence[str] | None]
"""The words of each column, or None for a column of numbers."""

_IDENTIFIER = re.compile(
    r"(.+_)?(id|mrn|uuid|ssn|name)|id_.+|index|no\.?|nr|unnamed:_\d+|"
    r"(patient|subject|case|record|row|participant|study|serial)_?(id|no\.?|nr|number)?"
)
_PROSE = re.compile(r"(.+_)?(note|remark|comment|description)s?")
_MOST_CATEGORIES = 50
_LONGEST_CATEGORY = 60


def names_identifier(header: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(header_key(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", header))))


def is_identifier(cells: Cells) -> bool:
    """Whether a column names or numbers the rows, by its header or by its cells."""
    header = str(cells.name)
    if names_identifier(header):
        return True
    texts = distinct(cells)
    if field_called(header) or len(texts) < max(len(cells), 10) or not all(map(str.isdecimal, texts)):
        return False
    numbers = np.array(texts, float)
    serial = np.ptp(numbers) < 1.1 * len(texts) or (np.diff(numbers) > 0).all()
    return bool(serial or (len(set(map(len, texts))) == 1 and len(texts[0]) >= 5 and len(texts) >= 30))


def read_other(table: Table, headers: list[str], mark: DecimalMark) -> tuple[pd.DataFrame, list[str]]:
    """The features among `headers`, and notes on how they were read."""
    values: dict[str, Mapping[str, Value]] = {}
    worded = []
    unused: dict[str, list[str]] = {"identifiers": [], "free text": [], "empty": []}
    for header in headers:
        cells = table[header]
        if is_identifier(cells):
            unused["identifiers"].append(header)
        elif not (written := read_values(cells, mark)):
            unused["empty"].append(header)
        elif _is_yes_no(cells, written) or _is_numeric(cells, written):
            values[header] = _read_numbers(cells, written)
        elif _is_free_text(cells, words := _read_words(cells, written)):
            unused["free text"].append(header)
        else:
            values[header] = words
            worded.append(header)
    if not values:
        raise UserError(f"has no column to learn from among {listed(table.headers)}; add numbers or categories")

    notes = [f"Not used, being {cause}: {listed(found)}." for cause, found in unused.items() if found]
    if worded:
        notes.append(f"Read as categories: {listed(worded)}.")
    if yes_no := [name for name in values if name not in worded and any(map(str.isalpha, values[name]))]:
        notes.append(f"Yes and no are read as 1 and 0 in {listed(yes_no)}.")
    if len(table.cells) > 1 and (constant := [name for name in values if len(set(values[name].values())) == 1]):
        notes.append(f"There is only one value in {listed(constant)}, so nothing to learn from.")
    return _features(table, values, worded), notes + note_gaps((table[name], values[name]) for name in values)


def read_like(table: Table, like: Columns, mark: DecimalMark) -> tuple[pd.DataFrame, list[str]]:
    """The columns that a model was trained on, whatever this table's own cells suggest."""
    if absent := [name for name in like if name not in table]:
        raise UserError(
            f"has no column {listed(absent)}, which the model needs; name it with --column NAME=HEADER, "
            "or add it, with empty cells if unknown"
        )
    values: dict[str, Mapping[str, Value]] = {}
    notes = []
    for name, known in like.items():
        cells = table[name]
        written = read_values(cells, mark)
        if known is None:
            values[name] = _read_numbers(cells, written)
            continue
        words = _read_words(cells, written)
        values[name] = {cell: word for cell, word in words.items() if word in known}
        if new := [cell for cell in words if cell not in values[name]]:
            notes.append(f"The model has not seen {listed(new, 3)} in {name}; it knows {listed(list(known))}.")
    worded = [name for name, known in like.items() if known is not None]
    return _features(table, values, worded), notes + note_gaps((table[name], values[name]) for name in values)


def _features(table: Table, values: Mapping[str, Mapping[str, Value]], worded: list[str]) -> pd.DataFrame:
    dtypes = {name: object if name in worded else float for name in values}
    return pd.DataFrame(
        {name: pd.Series(spread(table[name], values[name], dtype), dtype=dtype) for name, dtype in dtypes.items()}
    )


def _is_sex(cells: Cells) -> bool:
    return field_called(str(cells.name)) == "sex"


def _is_yes_no(cells: Cells, written: Mapping[str, Value]) -> bool:
    return not _is_sex(cells) and all(value in YES_NO for value in written.values())


def _is_numeric(cells: Cells, written: Mapping[str, Value]) -> bool:
    """Mostly numbers is enough, so that a slip is reported and does not turn every number into a category."""
    numbers = [cell for cell, value in written.items() if isinstance(value, float)]
    return 2 * count_rows(cells, numbers) >= count_rows(cells, written)


def _is_free_text(cells: Cells, words: Mapping[str, str]) -> bool:
    if _PROSE.fullmatch(header_key(str(cells.name))) or max(map(len, words)) > _LONGEST_CATEGORY:
        return True
    return len(set(words.values())) > min(_MOST_CATEGORIES, max(5, count_rows(cells, words) / 2))


def _read_numbers(cells: Cells, written: Mapping[str, Value]) -> Mapping[str, Value]:
    if _is_yes_no(cells, written):
        return {cell: YES_NO[value] for cell, value in written.items()}
    for cell, value in written.items():
        if isinstance(value, str):
            raise bad_cell(cells, cell, "but the column is one of numbers; write a number, or leave it empty")
    return written


def _read_words(cells: Cells, written: Mapping[str, Value]) -> dict[str, str]:
    words = {cell: as_word(value) for cell, value in written.items()}
    if _is_sex(cells):
        return {cell: category_called("sex", word) or word for cell, word in words.items()}
    return words
