"""A workbook's sheets as CSV, so that they take the same way as any other table."""

import csv
import io
import re
import zipfile
import zlib
from datetime import date, datetime, time
from typing import BinaryIO

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from pulseward.core.errors import UserError

_MOST_UNPACKED = 64 * 2**20
_MOST_CELLS = 4_000_000
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s(?:[^<>]{0,200}\s)?r=["']([A-Za-z]+)([0-9]{1,18})["'][^<>]{0,200}(?<!/)>""")


def check_size(file: BinaryIO) -> None:
    """A sheet is read as a full grid, so in a small file one stray cell far out could take all the memory."""
    try:
        with zipfile.ZipFile(file) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                raise zipfile.BadZipFile
            if sum(part.file_size for part in archive.infolist()) > _MOST_UNPACKED:
                raise UserError("is too large a workbook; save just the list, as CSV UTF-8")
            cells = sum(_grid(archive.read(part)) for part in archive.infolist())
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OSError):
        raise UserError("is not an xlsx workbook, or is damaged or locked; save it as xlsx or CSV UTF-8") from None
    if cells > _MOST_CELLS:
        raise UserError("has cells far from its table, or too many; copy just the list to a new workbook")
    file.seek(0)


def _grid(sheet: bytes) -> int:
    columns, rows = {b""}, 0
    for cell in _FILLED_CELL.finditer(sheet):
        columns.add(cell[1].upper()[:9])
        rows = max(rows, int(cell[2]))
    return rows * max(sum((letter - 64) * 26**place for place, letter in enumerate(name[::-1])) for name in columns)


def read_sheets(file: BinaryIO) -> dict[str, list[str]]:
    """The lines of each visible sheet that has more than a header. A line's number is that of its row."""
    try:
        workbook = CalamineWorkbook.from_filelike(file)
        sheets = {
            sheet.name: workbook.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(skip_empty_area=False)
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        }
    except CalamineError:
        raise UserError("is a zip archive, or a damaged or locked workbook; save the table as CSV UTF-8") from None
    tables = {}
    for name, rows in sheets.items():
        if sum(any(cell != "" for cell in row) for row in rows) > 1:
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows(map(_as_text, row) for row in rows)
            tables[name] = list(io.StringIO(text.getvalue()))
    if not tables:
        raise UserError("is empty; it needs a header and rows")
    return tables


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    # A time that falls on midnight comes as a bare date.
    if isinstance(cell, date) and not isinstance(cell, datetime):
        cell = datetime.combine(cell, time())
    return " ".join(str(cell).splitlines())
