"""Commands that fit the models of the vital signs and of the rhythm."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pulseward.cli.progress import progress_bar
from pulseward.cli.recording import Columns, Dates, Patient, RecordingFile, Timezone, load_recording
from pulseward.core.errors import UserError

if TYPE_CHECKING:
    from pulseward.core.readings import Readings

_ECG_SETS = ("mitdb", "afdb", "nsrdb", "vfdb", "icu_alarms", "spots")

Out = Annotated[Path, Option(metavar="FILE", help="Where to write the model.")]
HoldOut = Annotated[int, Option(min=0, metavar="N", help="Leave out the last N patients by id, to test on later.")]


def train_forecast(
    file: RecordingFile,
    out: Out = Path("forecast.json"),
    hold_out: HoldOut = 0,
    patient: Patient = None,
    columns: Columns = None,
    timezone: Timezone = None,
    dates: Dates = None,
) -> None:
    """Fit the forecast on a readings file. Serve it with PULSEWARD_FORECAST_MODEL."""
    import msgspec

    from pulseward.cli.tables import print_table
    from pulseward.models.forecast.training import NETWORKS, train_forecast

    recording = _without_last(load_recording(_input(file, out), columns, timezone, dates, patient), hold_out)
    with progress_bar("Networks", NETWORKS) as advance:
        saved = train_forecast(recording, file.name, advance)
    out.write_bytes(msgspec.json.encode(saved) + b"\n")
    print_table(
        [("On patients kept out of the fit", ""), *((name, f"{x:g}") for name, x in saved.card.figures.items())]
    )
    print(f"Wrote {saved.card.version} to {out}. To serve it, set PULSEWARD_FORECAST_MODEL={out.resolve()}")


def train_imputer(
    file: RecordingFile,
    out: Out = Path("imputer.json"),
    hold_out: HoldOut = 0,
    patient: Patient = None,
    columns: Columns = None,
    timezone: Timezone = None,
    dates: Dates = None,
) -> None:
    """Rebuild the imputer that ships, from a readings file and random signals."""
    from pulseward.core.vitals import CONTINUOUS
    from pulseward.models.imputation.training import train_imputer

    recording = _without_last(load_recording(_input(file, out), columns, timezone, dates, patient), hold_out)
    with progress_bar("Vitals", len(CONTINUOUS)) as advance:
        out.write_bytes(train_imputer(recording, advance))
    print(f"Wrote {out}.")


def train_rhythm(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Holds the six public ECG sets, a folder each.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the models.")] = Path("rhythm-models"),
) -> None:
    """Rebuild the three rhythm models that ship, from the public ECG data."""
    import msgspec

    from pulseward.models.rhythm.training import intervals_training, spot_training, waveform_training

    if missing := [name for name in _ECG_SETS if not any((folder / name).glob("*.hea"))]:
        raise UserError(f"{folder} has no records in {', '.join(missing)}; docs/data.md says where to get them")
    out.mkdir(parents=True, exist_ok=True)
    for name, train, steps in (
        ("waveform", waveform_training.train, len(waveform_training.ROUNDS)),
        ("intervals", intervals_training.train, intervals_training.STEPS),
        ("spot", spot_training.train, spot_training.STEPS),
    ):
        with progress_bar(name.capitalize(), steps) as advance:
            (out / f"{name}.json").write_bytes(msgspec.json.encode(train(folder, advance)) + b"\n")
        print(f"Wrote {out / name}.json.")


def _input(file: Path, out: Path) -> Path:
    if out.resolve() == file.resolve() or out.is_dir() or not out.resolve().parent.is_dir():
        raise UserError(f"cannot write the model to {out}; give --out a new file in a folder that exists")
    return file


def _without_last(recording: "Readings", count: int) -> "Readings":
    import numpy as np

    if count >= len(recording.patients):
        raise UserError(f"--hold-out {count} leaves none of the {len(recording.patients)} patients")
    ranks = np.argsort(np.argsort(recording.patients))
    return recording.take(ranks[recording.who] < len(recording.patients) - count)
