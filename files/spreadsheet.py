"""Text that stays text when a CSV file is opened in a spreadsheet."""

import re

_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.,]*(?:[eE][+-]?\d+)?$)")


def inert(cell: str) -> str:
    """
    >>> [inert(cell) for cell in ("-1.5", "=A1", "-A1", "angina")]
    ['-1.5', "'=A1", "'-A1", 'angina']
    """
    return f"'{cell}" if _FORMULA.match(cell) else cell


def restored(cell: str) -> str:
    """The text that `inert` was given.

    >>> restored("'-A1"), restored("'tis")
    ('-A1', "'tis")
    """
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell
