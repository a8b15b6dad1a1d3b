"""Fits the model of AF from beat intervals, and measures it on records that each fit has not seen."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product, starmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import wfdb
from scipy.ndimage import median_filter
from scipy.special import expit

from pulseward.core.clock import DAY, MINUTE, SECOND
from pulseward.core.columns import Flags, Floats, Ints, joined, rows_of
from pulseward.core.rhythm import Beats, Rhythm
from pulseward.core.states import States
from pulseward.models.network import Matrix, Network
from pulseward.models.rhythm.intervals import (
    LAG,
    Episodes,
    Fibrillation,
    IntervalMemory,
    IntervalModel,
    Thresholds,
)
from pulseward.models.rhythm.spot import listen
from pulseward.models.rhythm.training.spot_training import labelled_spots

FOLDS = 6
STEPS = FOLDS + 2
"""How often `train` calls `advance`."""

_BEAT_SYMBOLS, _VENTRICULAR_SYMBOLS = list("NLRBAaJSVrFejnE/fQ?"), list("VE")
_SHORTEST_PIECE, _LONGEST_PIECE = 20, 160
_EXAMPLES_PER_PIECE = 20
_PIECES = {"afdb": 500, "nsrdb": 120, "mitdb": 50}
"""Of each record, altered at random."""
_COPIES = {Rhythm.AF: 12, Rhythm.SINUS: 1, Rhythm.OTHER: 1}
"""Of each handheld recording."""
_SETTINGS = list(starmap(Thresholds, product((-1.5, -1.0, -0.5, 0.0), (0.0, 0.5, 1.0), (20.0, 40.0))))


class Recording(NamedTuple):
    source: str
    beats: Beats
    af: Flags
    flutter: Flags
    """Counts neither as AF nor against it."""


class Examples(NamedTuple):
    inputs: Matrix
    af: Flags


class Piece(NamedTuple):
    rr: Floats
    ventricular: Flags
    af: Flags
    flutter: Flags


class Lesson(NamedTuple):
    """What one record has to teach."""

    examples: Examples
    pieces: list[Piece]


class Tally(NamedTuple):
    af_found: float
    af: float
    other_found: float
    other: float
    long_episodes: float
    alerted_in_time: float
    alerts: float
    """Those with no AF or flutter in the ten minutes before."""


def train(folder: Path, advance: Callable[[int], None]) -> dict[str, Any]:
    """The content of `models/shipped/intervals.json`, from the unpacked `afdb`, `nsrdb`, `mitdb` and `spots`."""
    recordings = [_read(header) for source in _PIECES for header in sorted((folder / source).glob("*.hea"))]
    random = np.random.default_rng(0)
    lessons = [_lesson(recording, random) for recording in recordings]
    handheld = list(_handheld(folder, random))
    advance(1)
    folds, sources = np.arange(len(recordings)) % FOLDS, np.array([recording.source for recording in recordings])
    tallies = np.zeros((len(recordings), 2, len(_SETTINGS), len(Tally._fields)))
    for fold in range(FOLDS):
        network = _fit([lessons[index] for index in np.flatnonzero(folds != fold)], handheld, random)
        for index in np.flatnonzero(folds == fold):
            recording = recordings[index]
            tallies[index] = _tallies(recording, network)
            if recording.source == "mitdb":
                tallies[index, 1] = _tallies(_unlabelled(recording), network)
        advance(1)
    # A record's thresholds, like its network, come from the other folds.
    chosen = np.array([_best(tallies[folds != fold, 0], sources[folds != fold]) for fold in range(FOLDS)])
    unseen = tallies[np.arange(len(recordings)), :, chosen[folds]]
    figures = {source: _figures(unseen[sources == source, 0]) for source in _PIECES}
    figures["mitdb_without_beat_labels"] = _figures(unseen[sources == "mitdb", 1])
    model = IntervalModel(_fit(lessons, handheld, random), _SETTINGS[_best(tallies[:, 0], sources)])
    advance(1)
    card = {
        "purpose": "Atrial fibrillation from beat intervals; see docs/af-model.md",
        "data": "MIT-BIH AF, Normal Sinus Rhythm and Arrhythmia Databases; CinC Challenge 2017 (PhysioNet, ODC-By 1.0)",
        "records": {source: int((sources == source).sum()) for source in _PIECES},
        "validation": f"{FOLDS} folds by record; network and thresholds from the other folds; no record set aside",
        "figures": figures,
    }
    return {"card": card, **model.parameters()}


def _read(header: Path) -> Recording:
    source, path = header.parent.name, str(header.with_suffix(""))
    notes = wfdb.read_annotations(path, annotator="atr")
    marks = wfdb.read_annotations(path, annotator="qrs") if source == "afdb" else notes
    is_beat = np.isin(marks.symbol, _BEAT_SYMBOLS)
    at = marks.sample[is_beat]
    changes = [(sample, note.strip("\0")) for sample, note in zip(notes.sample, notes.aux_note, strict=True)]
    starts, names = zip((-1, ""), *(change for change in changes if change[1].startswith("(")), strict=True)
    rhythm = np.array(names)[np.searchsorted(starts, at[1:], "right") - 1]
    beats = _beats(np.diff(at) * SECOND / marks.fs, np.isin(marks.symbol, _VENTRICULAR_SYMBOLS)[is_beat][1:])
    return Recording(source, beats, rhythm == "(AFIB", rhythm == "(AFL")


def _beats(rr: Floats, ventricular: Flags) -> Beats:
    ts = DAY + rr.cumsum().astype(np.int64)
    return Beats(np.zeros(len(rr), np.int64), ts, rr.round(), ventricular, ts)


def _unlabelled(recording: Recording) -> Recording:
    """As a chest strap would send it."""
    return recording._replace(beats=recording.beats._replace(ventricular=np.zeros(len(recording.af), bool)))


def _handheld(folder: Path, random: np.random.Generator) -> Iterator[Piece]:
    """Half a minute each, but of hundreds of hearts in AF where the long records have a dozen."""
    for segment, rhythm in labelled_spots(folder):
        beats = rows_of(listen(segment)[0], slice(1, None))
        if rhythm in _COPIES and len(beats.ts) >= _SHORTEST_PIECE and np.isnan(beats.rr).mean() < 0.1:
            rr, every = np.nan_to_num(beats.rr, nan=np.nanmedian(beats.rr)), np.ones(len(beats.rr), bool)
            for _ in range(_COPIES[rhythm]):
                pace, labelled = np.exp(random.uniform(-0.1, 0.15)), random.random() < 0.4
                yield Piece(rr * pace, beats.ventricular & labelled, every & (rhythm == Rhythm.AF), ~every)


def _lesson(recording: Recording, random: np.random.Generator) -> Lesson:
    pieces = [_altered(recording, random) for _ in range(_PIECES[recording.source])]
    return Lesson(_examples(recording, _EXAMPLES_PER_PIECE * len(pieces), random), pieces)


def _examples(recording: Recording, count: int, random: np.random.Generator) -> Examples:
    seen = IntervalMemory(States()).advance(recording.beats)
    rows = random.choice(np.flatnonzero(seen.normal & ~np.roll(recording.flutter, LAG)), count)
    return Examples(seen.inputs[rows], recording.af[rows - LAG])


def _spliced(pieces: Sequence[Piece], random: np.random.Generator) -> Recording:
    """Real rhythms change too seldom to teach a network to notice it at once."""
    rr, ventricular, af, flutter = joined([pieces[index] for index in random.permutation(len(pieces))])
    return Recording("spliced", _beats(rr, ventricular), af, flutter)


def _altered(recording: Recording, random: np.random.Generator) -> Piece:
    """A few dozen hearts are too few, so pieces of each are made to look like those of others."""
    size = int(random.integers(_SHORTEST_PIECE, _LONGEST_PIECE))
    start = random.integers(len(recording.af) - size)
    rows = np.arange(start, start + size)
    rr, af = recording.beats.rr[rows].clip(200, 3000), recording.af[rows]
    level = median_filter(rr, 31, mode="mirror")
    sway = np.where(af, random.uniform(0.65, 1.2), random.uniform(0.7, 1.8 if recording.source == "nsrdb" else 1.2))
    rr = level * (rr / level) ** sway * np.exp(random.uniform(-0.3, 0.5 if af.any() else 0.3))
    if af.all() and random.random() < 0.3:
        rr = _with_two_pathways(rr, random)
    if random.random() < 0.2:
        rr = _with_early_beats(rr, ~af, random)
    ventricular = recording.beats.ventricular[rows] & (random.random(size) < random.choice([0, 0.8, 1]))
    # A watch times each pulse loosely, misses some and makes up others.
    ts, kept = rr.cumsum() + random.normal(0, random.choice([0, 3, 10]), size), np.arange(size)
    if random.random() < 0.2:
        missed, false = random.random((2, size)) < random.uniform(0, 0.08, (2, 1))
        ts = np.concatenate([ts[~missed], (ts - random.uniform(0.2, 0.8, size) * rr)[false]])
        ts, kept = np.sort(ts), np.concatenate([kept[~missed], kept[false]])[ts.argsort()]
    return Piece(np.diff(ts, prepend=0), ventricular[kept], af[kept], recording.flutter[rows][kept])


def _with_two_pathways(rr: Floats, random: np.random.Generator) -> Floats:
    """In some hearts AF reaches the ventricles by a fast and a slow way, and its intervals gather at two lengths."""
    level = np.quantile(rr, random.uniform(0.2, 0.8))
    stray = np.log(rr / level)
    gathered = np.tanh(random.uniform(1, 4) * stray / (stray.std() + 0.01))
    return level * np.exp(random.uniform(0.1, 0.35) * gathered + random.uniform(0.15, 0.6) * stray)


def _with_early_beats(rr: Floats, allowed: Flags, random: np.random.Generator) -> Floats:
    """From one focus, whose beats are followed by anything from no pause to a fully compensating one."""
    early = allowed & (random.random(len(rr)) < random.uniform(0.03, 0.6))
    early[1:] &= ~early[:-1]
    lost = early * rr * random.normal(random.uniform(0.15, 0.45), random.uniform(0.01, 0.06), len(rr)).clip(0, 0.6)
    return rr - lost + random.uniform(0, 1) * np.roll(lost, 1)


def _fit(lessons: Sequence[Lesson], handheld: list[Piece], random: np.random.Generator) -> Network:
    pieces = handheld + [piece for lesson in lessons for piece in lesson.pieces]
    altered = _examples(_spliced(pieces, random), 2 * _EXAMPLES_PER_PIECE * len(pieces), random)
    inputs, af = joined([altered, *(lesson.examples for lesson in lessons)])
    return Network.fit(inputs, (24, 12, 1), lambda odds, rows: expit(odds) - af[rows, None], 4000, decay=1.0)


def _tallies(recording: Recording, network: Network) -> list[Tally]:
    seen = IntervalMemory(States()).advance(recording.beats)
    odds = network(seen.inputs)[:, 0]
    found = (Episodes(States()).advance(recording.beats, seen, odds, setting) for setting in _SETTINGS)
    return [_tally(recording, each) for each in found]


def _tally(recording: Recording, found: Fibrillation) -> Tally:
    ts, rr, af = recording.beats.ts, recording.beats.rr, recording.af
    # As the record shows it in the end, with each change backdated.
    called = found.rhythm[np.searchsorted(found.since, ts, "right") - 1] == Rhythm.AF
    other = ~af & ~recording.flutter
    starts, ends = np.flatnonzero(np.diff(af, prepend=False, append=False)).reshape(-1, 2).T
    onsets = ts[starts][ts[ends - 1] - ts[starts] >= 6 * MINUTE]
    raised = ts[1:][found.confirmed[1:] & ~found.confirmed[:-1]]
    in_time = _any_between(ts[found.confirmed], onsets, onsets + 6 * MINUTE)
    explained = _any_between(ts[~other], raised - 10 * MINUTE, raised)
    af_found, other_found = rr[af & called].sum(), rr[other & ~called].sum()
    return Tally(af_found, rr[af].sum(), other_found, rr[other].sum(), len(onsets), in_time.sum(), (~explained).sum())


def _any_between(times: Ints, starts: Ints, ends: Ints) -> Flags:
    return np.searchsorted(times, starts) < np.searchsorted(times, ends, "right")


def _best(tallies: Floats, sources: Any) -> int:
    """The setting with the fewest errors, where false AF costs as much more as the targets say: 0.025 to 0.01."""
    ill, everyone = Tally(*tallies[sources == "afdb"].sum(axis=0).T), Tally(*tallies.sum(axis=0).T)
    missed, false = 1 - ill.af_found / ill.af, 1 - ill.other_found / ill.other
    return int(np.argmin(missed + 2.5 * false + 0.002 * everyone.alerts))


def _figures(tallies: Floats) -> dict[str, float | None]:
    total = Tally(*tallies.sum(axis=0).tolist())
    return {
        "sensitivity": round(total.af_found / total.af, 4) if total.af else None,
        "specificity": round(total.other_found / total.other, 4),
        "episodes_of_6_minutes": int(total.long_episodes),
        "alerted_within_6_minutes": int(total.alerted_in_time),
        "false_alerts": int(total.alerts),
        "hours": round((total.af + total.other) / (60 * MINUTE), 1),
    }
