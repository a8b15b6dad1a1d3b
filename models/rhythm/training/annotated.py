"""The public recordings from which the waveform's networks learn, with what their annotators said of them."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import wfdb

from pulseward.core.columns import Floats
from pulseward.models.network import Matrix

FOLDS = 4
_BEAT_SYMBOLS = list("NLRBAaJSVrFejnE/fQ?")
LETHAL = {"VT", "VF", "VFIB", "VFL", "ASYS"}


@dataclass(frozen=True)
class Annotated:
    """Times are in seconds."""

    source: str
    name: str
    fold: int
    hz: float
    leads: Matrix
    """A row for each. The first is the one that is read."""
    beats: Floats = field(default_factory=lambda: np.empty(0))
    symbols: np.typing.NDArray[np.str_] = field(default_factory=lambda: np.empty(0, "U1"))
    rhythms: list[tuple[float, float, str]] = field(default_factory=list)
    label: str = ""
    """Of a monitor's alarm, or of a whole handheld recording."""
    true: bool = False
    """Whether the alarm was."""
    altered: bool = False
    """Learned from, and never scored."""

    @property
    def duration(self) -> float:
        return float(self.leads.shape[1] / self.hz)

    def spans(self, rhythms: set[str]) -> list[tuple[float, float]]:
        """Those that touch are one."""
        spans: list[tuple[float, float]] = []
        for since, until, rhythm in self.rhythms:
            if rhythm in rhythms:
                spans.append((spans.pop()[0] if spans and spans[-1][1] == since else since, until))
        return spans


def read_all(folder: Path) -> Iterator[Annotated]:
    """Each set's records are dealt to the folds in order of name."""
    for source in ("mitdb", "vfdb"):
        for number, header in enumerate(sorted((folder / source).glob("*.hea"))):
            yield read_marked(header, source, number % FOLDS)
    for number, (header, row) in enumerate(_labelled(folder / "icu_alarms")):
        hz, leads = _signal(header)
        yield Annotated(
            "icu_alarms", header.stem, number % FOLDS, hz, leads, label=row["alarm"], true=row["true"] == "1"
        )
    for number, (header, row) in enumerate(_labelled(folder / "spots")):
        # A sample is enough of the readable ones, which are there only for their variety of hearts.
        if row["rhythm"] == "unreadable" or number % 7 == 0:
            yield Annotated("spots", header.stem, number % FOLDS, *_signal(header), label=row["rhythm"])


def read_marked(header: Path, source: str, fold: int) -> Annotated:
    hz, leads = _signal(header)
    marks = wfdb.rdann(str(header.with_suffix("")), "atr")
    times, is_beat = marks.sample / hz, np.isin(marks.symbol, _BEAT_SYMBOLS)
    changes = [(at, note.strip("(\0")) for at, note in zip(times, marks.aux_note, strict=True) if "(" in note]
    ends = [at for at, _ in changes[1:]] + [leads.shape[1] / hz]
    rhythms = [(at, end, rhythm) for (at, rhythm), end in zip(changes, ends, strict=False)]
    symbols = np.array(marks.symbol)[is_beat]
    return Annotated(source, header.stem, fold, hz, leads, times[is_beat], symbols, rhythms)


def _signal(header: Path) -> tuple[float, Matrix]:
    record = wfdb.rdrecord(str(header.with_suffix("")))
    return float(record.fs), np.ascontiguousarray(record.p_signal.T, np.float32)


def _labelled(folder: Path) -> list[tuple[Path, dict[str, str]]]:
    with (folder / "labels.csv").open() as file:
        rows = [(folder / f"{row['record']}.hea", row) for row in csv.DictReader(file)]
    return [(header, row) for header, row in rows if header.exists()]
