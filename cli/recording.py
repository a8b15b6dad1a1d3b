"""The argument and options of every command that takes a readings file."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from pulseward.core.readings import Readings

RecordingFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="CSV, gzipped or not, with a patient, a time and any vitals in each row.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="NAME=HEADER", help="The file's header for a column, as in hr=Value. Repeatable."),
]
Patient = Annotated[
    str | None, typer.Option("--patient", metavar="ID", help="Whose readings they are, in one person's file.")
]
Timezone = Annotated[
    str | None,
    typer.Option("--timezone", metavar="ZONE", help="The zone of times that name none, such as America/Chicago."),
]
Dates = Annotated[
    str | None,
    typer.Option("--dates", metavar="dmy|mdy|ymd", help="The order of day, month and year in dates like 01/02/2026."),
]


def load_recording(
    path: Path, columns: list[str] | None, timezone: str | None, dates: str | None, patient: str | None = None
) -> "Readings":
    """Read the file, and say on standard error what was left out or worked out."""
    from pulseward.core.vitals import Gap
    from pulseward.files.readings_file import parse_columns, read_recording
    from pulseward.files.table_file import listed
    from pulseward.files.time_column import DATE_ORDERS

    recording = read_recording(path, parse_columns(columns or []), timezone, dates, patient)
    notes = []
    if recording.ignored:
        notes.append(f"ignored columns: {listed(recording.ignored)} (to use one, add --column NAME=HEADER)")
    if recording.inferred_dates:
        notes.append(f"dates read as {DATE_ORDERS[recording.inferred_dates]} (to change that, add --dates)")
    for cause in Gap:
        if gaps := [gap for gap in recording.gaps if gap.cause == cause]:
            totals: Counter[str] = Counter()
            for gap in gaps:
                totals[gap.vital.name] += gap.count
            counts = ", ".join(f"{name} {count:,}" for name, count in totals.items())
            first = min(gaps, key=lambda gap: gap.line)
            notes.append(f"gaps, {cause.name.lower().replace('_', ' ')}: {counts} ({first.example})")
    for note in notes:
        typer.echo(f"{path.name}: {note}", err=True)
    return recording.readings
