"""A table, delimited or in a workbook, as people and spreadsheets really save it."""

import csv
import gzip
import io
import re
import unicodedata
import zlib
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias, cast

import numpy as np
import pandas as pd

from pulseward.core.columns import Flags
from pulseward.core.errors import UserError, quoted
from pulseward.files.workbook import check_size, read_sheets

Cells: TypeAlias = "pd.Series[str]"
"""A column of text, indexed by line number. It is categorical, so each distinct cell need be interpreted only once."""

_CountNamed: TypeAlias = Callable[[list[str]], int]
"""How many of the expected headers a row has."""

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 200
_WIDEST = 1000
_GZIP, _WORKBOOKS = b"\x1f\x8b", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?")
_NUMBER_OR_GAP = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?|\?|NA|NaN|nan")
_NOT_UTF8 = "is not UTF-8 text; save it as CSV UTF-8"


class BadLine(UserError):
    def __init__(self, line: int, problem: object) -> None:
        super().__init__(f"line {line}: {problem}")
        self.line, self.problem = line, str(problem)


@dataclass(frozen=True)
class Table:
    cells: pd.DataFrame
    """Text without padding, under the headers as written, indexed by line number. An empty cell is ""."""
    sheet: str | None = None
    """The sheet that was read, if the file is a workbook."""
    headerless: bool = False
    uneven: Sequence[BadLine] = ()
    """An upload's rows that have too few cells or too many, and were left out."""

    @property
    def headers(self) -> list[str]:
        return list(self.cells.columns)

    def __contains__(self, header: str) -> bool:
        return header_key(header) in map(header_key, self.headers)

    def __getitem__(self, header: str) -> Cells:
        found = [place for place, written in enumerate(self.headers) if header_key(written) == header_key(header)]
        if len(found) > 1:
            raise UserError(f"{len(found)} columns are called {quoted(header)}; rename or remove all but one")
        if not found:
            raise UserError(f"no column is called {quoted(header)}; the headers are {listed(self.headers)}")
        return self.cells.iloc[:, found[0]]

    def take(self, rows: Flags) -> Self:
        if rows.all():
            return self
        return replace(self, cells=self.cells[rows].apply(lambda cells: cells.cat.remove_unused_categories()))


def read_table(
    path: Path,
    expected: Collection[str] = (),
    layouts: Sequence[Sequence[str]] = (),
    key: Callable[[str], str] | None = None,
) -> Table:
    """Read a table, gzipped or not. Its header is the first row that has the most of the `expected` headers.

    A table of numbers with no header takes its headers from the one of `layouts` that is as wide.
    Messages leave it to the caller to name the file. `key` gives what two headers of one meaning have in common.
    """
    count_named = _counter(expected, key or header_key)
    try:
        with path.open("rb") as file:
            start = file.peek(4)
            if start.startswith(_WORKBOOKS):
                return _read_workbook(read_sheets(file), count_named, layouts)
            content = gzip.GzipFile(fileobj=file) if start.startswith(_GZIP) else file
            with io.TextIOWrapper(content, "utf-8-sig") as text:
                return _read_text(text, count_named, layouts)
    except UnicodeDecodeError:
        raise UserError(_NOT_UTF8) from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UserError("is a damaged or incomplete gzip file; copy or download it again") from None
    except OSError as error:
        raise UserError(f"cannot be opened ({error.strerror}); check the path") from None


def read_upload(
    file: io.BytesIO, expected: Collection[str], key: Callable[[str], str], encoding: str | None, most_rows: int
) -> Table:
    """As `read_table`, but within bounds, since a service reads it; and by the rows that a spreadsheet shows."""
    count_named, upload = _counter(expected, key), _Upload(most_rows, [])
    if file.getvalue().startswith(_WORKBOOKS):
        check_size(file)
        return _read_workbook(read_sheets(file), count_named, (), upload)
    try:
        text = file.getvalue().decode(encoding or "utf-8").removeprefix("\ufeff")
    except LookupError:
        raise UserError(f"is in the unknown charset {quoted(encoding)}; save it as CSV UTF-8") from None
    except ValueError:
        raise UserError(_NOT_UTF8) from None
    return _read_text(io.StringIO(text, newline=None), count_named, (), upload)


def header_key(header: str) -> str:
    """What two spellings of one header have in common.

    >>> header_key(" Heart Rate") == header_key("heart_rate")
    True
    """
    return re.sub(r"[\s_-]+", "_", _plain(header).lstrip("# ").casefold())


def with_decimal_point(cell: str) -> str:
    """A comma in a number is taken for a decimal mark, so this is not for quantities that run into thousands.

    >>> with_decimal_point("36,8"), with_decimal_point("pale, sweating")
    ('36.8', 'pale, sweating')
    """
    return cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell


def as_cells(texts: "pd.Series[str]") -> Cells:
    return cast(Cells, texts.astype("category"))


def first_line(cells: Cells, text: str) -> int:
    return int(cells.index[cells == text][0])


def listed(headers: list[str], limit: int = 12) -> str:
    return ", ".join(map(quoted, headers[:limit])) + (f" and {len(headers) - limit} more" if headers[limit:] else "")


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    written: bool = True


class _Upload(NamedTuple):
    most_rows: int
    uneven: list[BadLine]


def _counter(expected: Collection[str], key: Callable[[str], str]) -> _CountNamed:
    wanted = set(map(key, expected))
    return lambda row: len(wanted.intersection(map(key, row)))


def _read_workbook(
    sheets: dict[str, list[str]],
    count_named: _CountNamed,
    layouts: Sequence[Sequence[str]],
    upload: _Upload | None = None,
) -> Table:
    named = {sheet: max(map(count_named, csv.reader(lines[:_HEADER_WITHIN]))) for sheet, lines in sheets.items()}
    best = [sheet for sheet in sheets if named[sheet] == max(named.values())]
    if len(best) > 1:
        raise UserError(f"has tables on the sheets {listed(best)}; save each one that you need as a file of its own")
    return replace(_read_text(iter(sheets[best[0]]), count_named, layouts, upload), sheet=best[0])


def _read_text(
    text: Iterator[str], count_named: _CountNamed, layouts: Sequence[Sequence[str]], upload: _Upload | None = None
) -> Table:
    head = list(islice(text, _HEADER_WITHIN))
    if upload and any(sum(map(line.count, _DELIMITERS)) > _WIDEST for line in head):
        raise UserError(f"has more than {_WIDEST:,} columns; remove those that are not needed")
    header = _find_header(head, count_named, layouts)
    table = _read_rows(chain(head[header.line :], text), header, upload)
    return replace(table, headerless=not header.written, uneven=upload.uneven if upload else ())


def _find_header(head: list[str], count_named: _CountNamed, layouts: Sequence[Sequence[str]]) -> _Header:
    if any("\0" in line for line in head):
        raise UserError(_NOT_UTF8)
    declared = re.match(r'"?sep=(.)', head[0], re.IGNORECASE) if head else None

    def merit(row: _Header) -> tuple[int, bool, int, int, int]:
        named = count_named(row.names)
        # With no name to go by, a header has more words than a title or a row of data.
        words = 0 if named else sum(name[:1].isalpha() for name in row.names)
        return named, not row.names[0].startswith("#"), words, -row.line, len(row.names)

    # Lines are split one by one, so that a stray quote in a title cannot swallow the header.
    rows = [
        _Header(number, delimiter, [_plain(name) for name in names])
        for number, line in enumerate(head, 1)
        if line.strip() and not (declared and number == 1)
        for delimiter in (declared[1] if declared and declared[1] in _DELIMITERS else _DELIMITERS)
        for names in csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True)
    ]
    if not rows:
        raise UserError("is empty; it needs a header and rows")
    header = max(rows, key=merit)
    if layouts and not count_named(header.names):
        return _implied_header(rows, layouts) or header
    return header


def _implied_header(rows: list[_Header], layouts: Sequence[Sequence[str]]) -> _Header | None:
    """The header of a table whose first full row is nearly all numbers."""
    widths = [sum(map(bool, row.names)) for row in rows]
    first = next((row for row, width in zip(rows, widths, strict=True) if width > max(widths) / 2), rows[0])
    first = max((row for row in rows if row.line == first.line), key=lambda row: len(row.names))
    filled = [name for name in first.names if name]
    if sum(bool(_NUMBER_OR_GAP.fullmatch(name)) for name in filled) <= 0.7 * len(filled):
        return None
    for layout in sorted(layouts, key=len, reverse=True):
        if len(first.names) >= len(layout) and not any(first.names[len(layout) :]):
            return _Header(first.line - 1, first.delimiter, list(layout), written=False)
    raise BadLine(first.line, "the table has no header; add a row that names its columns")


def _read_rows(text: Iterable[str], header: _Header, upload: _Upload | None) -> Table:
    # Numbering the distinct cells as they come keeps a large file to four bytes a cell.
    codes_by_cell: defaultdict[str, int] = defaultdict(count().__next__)
    code_of = codes_by_cell.__getitem__
    lines, codes = array("q"), array("i")
    for line, row in _even_rows(text, header, upload):
        lines.append(line)
        codes.fromlist([*map(code_of, row)])
    merged, texts = pd.factorize(np.array([_plain(cell) for cell in codes_by_cell], object))
    grid = merged.astype(np.int32)[np.asarray(codes)].reshape(len(lines), len(header.names))

    filled = (texts != "")[grid]
    folded = np.array([text.casefold() for text in texts], object)
    repeats = np.all([(folded == name.casefold())[grid[:, place]] for place, name in enumerate(header.names)], axis=0)
    kept = filled.any(axis=1) & ~repeats

    places = [place for place, name in enumerate(header.names) if name or filled[kept, place].any()]
    columns = {}
    for place in places:
        column, distinct = pd.factorize(grid[kept, place])
        columns[place] = pd.Categorical.from_codes(column, pd.Index(texts[distinct], dtype=object))
    cells = pd.DataFrame(columns, index=np.asarray(lines)[kept])
    return Table(cells.set_axis([header.names[place] or f"column {place + 1}" for place in places], axis=1))


def _even_rows(text: Iterable[str], header: _Header, upload: _Upload | None) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line, as wide as the header.

    pandas' own parser would fill a short row up without a word, and cannot tell on which line a row began.
    """
    reader = csv.reader(text, delimiter=header.delimiter, skipinitialspace=True)
    width = len(header.names)
    named = max((place for place, name in enumerate(header.names, 1) if name), default=0)
    usual, filled = None, 0
    end = header.line
    try:
        for number, row in enumerate(reader, header.line + 1):
            line, end = end + 1, header.line + reader.line_num
            if end > line or (row and row[-1].endswith("\n")):
                _check_quotes(row, line, header)
            if upload and (filled := filled + any(row)) > upload.most_rows:
                raise UserError(f"has more than {upload.most_rows:,} rows; split it")
            is_usual = len(row) == usual
            if (not is_usual or row[0].startswith("#")) and _is_aside(row, header):
                continue
            # Every row may end in spare delimiters. If only some do, their cells may have slid sideways.
            is_uneven = not is_usual and (len(row) < named or usual is not None)
            if is_uneven or (len(row) > width and any(map(_plain, row[width:]))):
                fault = _ragged(number if upload else line, len(row), (is_uneven and usual) or width, header)
                if not upload:
                    raise fault
                upload.uneven.append(fault)
                continue
            usual = len(row)
            if not upload or any(row):
                yield number if upload else line, row if usual == width else (row + [""] * width)[:width]
    except csv.Error:
        raise BadLine(end + 1, "a cell never ends; close or remove its quote") from None


def _is_aside(row: list[str], header: _Header) -> bool:
    """Whether a row is empty, a comment, or the header over again."""
    cells = [cell for cell in map(_plain, row) if cell]
    if not cells or list(map(header_key, cells)) == [header_key(name) for name in header.names if name]:
        return True
    return cells[0].startswith("#") and (len(cells) == 1 or cells[0].startswith("# "))


def _check_quotes(row: list[str], line: int, header: _Header) -> None:
    """A cell may hold line breaks, but one that holds whole rows comes of a stray quote."""
    for place, cell in enumerate(row):
        cells_to_end, *cells_from_start = (part.count(header.delimiter) + 1 for part in cell.split("\n"))
        if place + cells_to_end >= len(header.names) and any(cells > place for cells in cells_from_start):
            raise BadLine(line, "a quoted cell runs on into the next rows; close or remove its quote")


def _ragged(line: int, found: int, width: int, header: _Header) -> BadLine:
    remedy = f"quote cells that contain {header.delimiter!r}" if found > width else "add the missing ones or remove it"
    return BadLine(line, f"the row has {found} cell{'s' * (found != 1)} where the table has {width}; {remedy}")


def _plain(cell: str) -> str:
    """Without padding, and with ordinary digits and spaces in place of full-width and non-breaking ones."""
    # Joining files leaves their byte-order marks in the middle, and web pages leave zero-width spaces.
    return unicodedata.normalize("NFKC", cell).strip().strip("\ufeff\u200b")
