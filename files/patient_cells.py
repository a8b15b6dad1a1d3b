"""The cells of a patient list, as people type them and as spreadsheets change them, in the API's own terms.

Whether a value is allowed is not decided here. What cannot be understood at all raises `UserError`.
"""

import re

from pulseward.core.errors import UserError, quoted
from pulseward.core.units import MASS, Unit, unit_called
from pulseward.files.patient_columns import VITAL_CALLED, key
from pulseward.files.spreadsheet import restored
from pulseward.files.table_file import with_decimal_point

CLEAR = "(clear)"

_BLANKS = {"", "-", "--", "–", "\u2014", "?", ".", "n/a", "#n/a", "null", "nan", "\\n"}
_NO_VALUE = {"na", "none", "unknown"}
"""Blanks too, except in a name."""
_FORMULA_ERROR = re.compile(r"#(REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|#+)")
_KEPT_AS_TEXT = re.compile(r"=\"(.*)\"|'([\d+].*)|(\d+)\.0")
_ROUNDED = re.compile(r"\d([.,]\d+)?e\+\d+|\d[.,]\d+e\d+", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d 00:00:00|\d\d?-(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)")
_YES = {"yes", "y", "true", "t", "1", "1.0", "x", "✓", "✔", "known", "ja", "oui", "wahr", "vrai"}
_NO = {"no", "n", "false", "f", "0", "0.0", "not known", "nein", "non", "falsch", "faux"}
_PROFILES = {"at home": "home", "outpatient": "home", "inpatient": "ward"}
_HOW_OFTEN = {"hourly": "1h", "daily": "1d", "twice daily": "12h", "twice a day": "12h", "weekly": "7d", "never": "0"}
_LENGTH = re.compile(
    r"(?:every |once an? )?(\d+(?:\.\d+)?)? ?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)"
)
_DUE = re.compile(rf"(.+?)[ :=]+((?:every|once|twice|\d|{'|'.join(_HOW_OFTEN)}).*)")


def text(cell: str, *, is_name: bool = False) -> str:
    """On one line, and empty if it only says that there is nothing."""
    cell = " ".join(restored(cell).split())
    if _FORMULA_ERROR.fullmatch(cell):
        raise UserError(f"{quoted(cell)} is a spreadsheet's error; put the value in its place")
    return "" if cell.lower() in _BLANKS or (cell.lower() in _NO_VALUE and not is_name) else cell


def code(cell: str) -> str:
    """Digits that are no quantity, and keep their zeros.

    >>> code('="007"'), code("'007"), code("7.0")
    ('007', '007', '7')
    """
    if _ROUNDED.fullmatch(cell) or _DATE.fullmatch(cell):
        became = "a date" if _DATE.fullmatch(cell) else "a rounded number"
        raise UserError(f"a spreadsheet made {became} of it, {quoted(cell)}; format the column as text and retype it")
    return "".join(kept.groups("")) if (kept := _KEPT_AS_TEXT.fullmatch(cell)) else cell


def yes_or_no(cell: str) -> bool:
    if cell.lower() not in _YES | _NO:
        raise UserError(f"{quoted(cell)} is neither yes nor no")
    return cell.lower() in _YES


def profile(cell: str) -> str:
    return _PROFILES.get(cell.lower(), cell.lower())


def scale(cell: str) -> int | str:
    return int(number[1]) if (number := re.fullmatch(r"(?:scale ?)?([0-9])(?:[.,]0+)?", cell.lower())) else cell


def kilograms(cell: str, unit: Unit | None) -> float:
    """
    >>> kilograms("72,5", None), kilograms("160 lb", None)
    (72.5, 72.575)
    """
    match = re.fullmatch(r"([+-]?[0-9]{1,9}(?:[.,][0-9]+)?(?:[eE][+-]?[0-9]{1,2})?) ?([^\W\d]*)\.?", cell)
    if match is None or (match[2] and not (unit := unit_called(match[2], MASS))):
        raise UserError(f"{quoted(cell)} is not a weight; write it as 72.5, 72.5 kg or 160 lb")
    return float((unit or MASS[0]).convert(float(with_decimal_point(match[1]))))


def how_often(cell: str) -> str:
    """
    >>> [how_often(cell) for cell in ("Daily", "every 2 weeks", "12 hours")]
    ['1d', '14d', '12h']
    """
    cell = re.sub(r"(?<=\d),(?=\d)", ".", cell.lower())
    if length := _LENGTH.fullmatch(cell):
        number, unit = float(length[1] or 1), length[2][0]
        return f"{number * 7:.10g}d" if unit == "w" else f"{number:.10g}{unit}"
    # The API counts in seconds, but nobody who writes 1 or 24 in a list means those.
    if cell in _HOW_OFTEN or re.fullmatch(r"0|[0-9]{4,9}(\.0)?", cell):
        return _HOW_OFTEN.get(cell, cell)
    raise UserError(f"{quoted(cell)} does not say how often; write it as daily, 12 hours, 7 days or never")


def expected(cell: str) -> dict[str, str]:
    """
    >>> expected("Weight daily; blood pressure: 12 h") == expected('{"weight": "1d", "sbp": "12h"}')
    True
    """
    due = {}
    for part in filter(None, map(str.strip, re.split(r"[;|]|,(?!\d)", re.sub(r'[{}"]', "", cell[:1000].lower())))):
        if (match := _DUE.fullmatch(part)) is None:
            raise UserError(f"{quoted(part)} is not a vital and how often; write it as weight daily; pulse 12 hours")
        due[VITAL_CALLED.get(key(match[1]), match[1])] = how_often(match[2])
    return due
