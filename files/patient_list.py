"""A list of patients, as people keep it in a spreadsheet: a row for each, with their details."""

import codecs
import io
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import cache
from typing import Any, NamedTuple

from pulseward.core.errors import UserError, quoted
from pulseward.core.units import MASS, unit_called
from pulseward.files import patient_cells as cells
from pulseward.files.patient_columns import MEANINGS, Meaning, key
from pulseward.files.table_file import Table, listed, read_upload
from pulseward.files.time_column import moment_reader

MOST_ROWS = 20_000

_NAME_PARTS = ("first_name", "middle_name", "name", "surname")
_READERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("id", "record_number", "bed", "phone"), cells.code),
    **dict.fromkeys((*_NAME_PARTS, "team"), str),
    "profile": cells.profile,
    "news2_scale": cells.scale,
    "known_af": cells.yes_or_no,
    "expect": cells.expected,
}


@dataclass
class Row:
    number: int
    """As a spreadsheet shows it."""
    details: dict[str, Any] = field(default_factory=dict)
    """What its filled cells say, with None for one to be cleared. A vital's own column is `expect.<vital>`."""
    faults: list[str] = field(default_factory=list)


class PatientList(NamedTuple):
    rows: list[Row]
    headers: dict[str, str]
    """Of the columns that were read, by field."""
    ignored: list[str]


class _Column(NamedTuple):
    header: str
    meaning: Meaning
    texts: list[str]


def read_patient_list(content: bytes, zone: tzinfo, encoding: str | None = None) -> PatientList:
    """`zone` is that of times which name none. A fault of the whole file is raised, and one of a row is in the row."""
    marked = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else None
    try:
        table = read_upload(io.BytesIO(content), MEANINGS, key, marked or encoding, MOST_ROWS)
    except UserError as error:
        raise UserError(re.sub("^(?=is |has )", "the file ", str(error))) from None
    columns, ignored = _columns(table)
    rows = [Row(number) for number in table.cells.index.tolist()]
    for column in columns:
        _read_column(column, rows, zone)
    for row in rows:
        _join_name(row.details)
    rows += [Row(bad.line, faults=[bad.problem]) for bad in table.uneven]
    if not rows:
        raise UserError("the file has a header but no patients")
    headers = {column.meaning.field: column.header for column in columns}
    return PatientList(sorted(rows, key=lambda row: row.number), headers, ignored)


def _columns(table: Table) -> tuple[list[_Column], list[str]]:
    found, others = defaultdict[str, list[_Column]](list), []
    for place, header in enumerate(table.headers):
        texts = table.cells.iloc[:, place].tolist()
        if meaning := MEANINGS.get(key(header)):
            found[meaning.field].append(_Column(header, meaning, texts))
        else:
            others.append(_Column(header, Meaning(""), texts))
    for column in found.pop("patient", ()):
        # "Patient" heads ids in some lists and names in others.
        are_ids = "id" not in found and not any(" " in text or text.isalpha() for text in column.texts)
        meant = "id" if are_ids or not found.keys() & {"id", "record_number"} else "name"
        (others if meant in found else found[meant]).append(column._replace(meaning=Meaning(meant)))
    if not found.keys() & {"id", "record_number"}:
        raise UserError(f"no column is called 'id' or 'record number'; the headers are {listed(table.headers)}")
    for name, (first, *rest) in found.items():
        # Of several telephone numbers, the first that is filled in is taken.
        if differing := [each for each in rest if each[1:] != first[1:] and name != "phone"]:
            both = f"{quoted(first.header)} and {quoted(differing[0].header)}"
            raise UserError(f"the columns {both} mean the same, but differ; rename or remove one")
    if "dry_weight" in found and (units := next(filter(_holds_units, others), None)):
        weights = found["dry_weight"][0]
        texts = [
            f"{text} {unit}" if text[-1:].isdigit() else text
            for text, unit in zip(weights.texts, units.texts, strict=True)
        ]
        found["dry_weight"] = [weights._replace(texts=texts)]
        others.remove(units)
    return [column for same in found.values() for column in same], [column.header for column in others]


def _holds_units(column: _Column) -> bool:
    return "unit" in key(column.header) and any(unit_called(text, MASS) for text in set(column.texts))


def _read_column(column: _Column, rows: list[Row], zone: tzinfo) -> None:
    name = column.meaning.field
    read = cache(_reader(column, zone))
    for row, cell in zip(rows, column.texts, strict=True):
        try:
            if name not in row.details and (text := cell and cells.text(cell, is_name=name in _NAME_PARTS)):
                row.details[name] = None if text.lower() == cells.CLEAR else read(text)
        except UserError as error:
            row.faults.append(f"{column.header}: {error}")


def _reader(column: _Column, zone: tzinfo) -> Callable[[str], object]:
    if column.meaning.field == "dry_weight":
        return lambda text: cells.kilograms(text, column.meaning.unit)
    if column.meaning.field == "away_until":
        return moment_reader(column.texts, zone)
    return _READERS.get(column.meaning.field, cells.how_often)


def _join_name(details: dict[str, Any]) -> None:
    """Beside a surname or a first name, "Name" may be the other one, or the whole."""
    if parts := {part: details.pop(part) for part in _NAME_PARTS if part in details}:
        whole, given = parts.get("name"), [text for part, text in parts.items() if text and part != "name"]
        is_whole = whole and (
            {"first_name", "surname"} <= parts.keys()
            or all(f" {text} " in f" {whole.replace(',', ' ')} " for text in given)
        )
        details["name"] = whole if is_whole else " ".join(filter(None, parts.values())) or None
