"""The command that reads the rhythm of ECG files."""

import csv
import sys
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from pulseward.cli.recording import Timezone
from pulseward.core.errors import UserError

Lead = Annotated[
    str | None, typer.Option("--lead", metavar="NAME", help="The signal of an ECG record, if not its first ECG lead.")
]


def ecg(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="WFDB headers (.hea) or EDF files.")],
    report: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Write a printable report: FILE.html, or a folder for several.")
    ] = None,
    lead: Lead = None,
    timezone: Timezone = None,
) -> None:
    """Print each ECG recording's rhythm, rates and counts as CSV."""
    from pulseward.engine.rhythm.findings import COLUMNS, Record, examine
    from pulseward.engine.rhythm.report import report as as_html
    from pulseward.files.ecg_file import UNDATED, read_ecg
    from pulseward.files.spreadsheet import inert
    from pulseward.files.time_column import time_zone

    if timezone:
        time_zone(timezone)
    if report:
        _prepare(report, len(files))
    refused: list[Path] = []
    written: set[str] = set()

    def records() -> Iterator[Record]:
        for path in files:
            try:
                segments = read_ecg(path, lead=lead, timezone=timezone)
                yield Record(path.stem, segments, is_dated=segments[0].ts != UNDATED)
            except UserError as error:
                refused.append(path)
                typer.echo(f"pulseward: {error}", err=True)

    writer = csv.DictWriter(sys.stdout, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for findings in examine(records()):
        name = findings.record.name
        writer.writerow({"record": inert(name), "rhythm": findings.rhythm.word, **findings.figures()})
        if report:
            page = report / _unused(name, written) if report.is_dir() else report
            page.write_text(as_html(findings), encoding="utf-8", errors="replace")
    if refused:
        raise typer.Exit(1)


def _prepare(report: Path, records: int) -> None:
    is_page = report.suffix.lower() in (".html", ".htm") and not report.is_dir()
    if is_page and records > 1:
        raise UserError(f"{report} can hold one report, and there are {records} files; give --report a folder")
    (report.parent if is_page else report).mkdir(parents=True, exist_ok=True)


def _unused(name: str, written: set[str]) -> str:
    """Records from different folders may have one name."""
    pages = (f"{name}.html" if turn == 1 else f"{name}-{turn}.html" for turn in count(1))
    page = next(page for page in pages if page.casefold() not in written)
    written.add(page.casefold())
    return page
