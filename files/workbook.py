"""A workbook's sheets as CSV, so that they take the same way as any other table."""

import csv
import io
from datetime import date, datetime, time
from typing import BinaryIO

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from pulseward.core.errors import UserError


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
