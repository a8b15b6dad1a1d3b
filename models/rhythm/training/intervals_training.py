"""Fits the model of AF from beat intervals, and measures it on records that each fit has not seen."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product, starmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import wfdb
from scipy.special import expit

from pulseward.core.clock import MINUTE, SECOND
from pulseward.core.columns import Flags, Floats, Ints
from pulseward.core.rhythm import Rhythm
from pulseward.core.states import States
from pulseward.models.network import Matrix, Network
from pulseward.models.rhythm.intervals import (
    Episodes,
    Fibrillation,
    IntervalModel,
    Networks,
    Thresholds,
)
from pulseward.models.rhythm.irregularity import LASTING, RECENT, IntervalMemory
from pulseward.models.rhythm.training.intervals_lessons import (
    Lesson,
    Recording,
    beats_of,
    handheld_lesson,
    noise_examples,
    record_lesson,
    rhythm_examples,
    unlabelled,
)
from pulseward.models.rhythm.training.watch_noise import WatchNoise, as_a_watch_reads

FOLDS = 6
STEPS = FOLDS + 2
"""How often `train` calls `advance`."""

_BEAT_SYMBOLS, _VENTRICULAR_SYMBOLS = list("NLRBAaJSVrFejnE/fQ?"), list("VE")
_SOURCES = ("afdb", "nsrdb", "mitdb")
_SETTINGS = list(starmap(Thresholds, product((-1.5, -1.0, -0.5), (0.0, 0.5), (40.0, 70.0), (0.0, 0.5, 1.0))))
_WATCHES = {
    "jitter_30_ms": WatchNoise(30),
    "jitter_50_ms": WatchNoise(50),
    "a_little_of_each": WatchNoise(20, missed=0.03, false=0.03, motion=0.1),
    "missed_and_false_beats": WatchNoise(20, missed=0.1, false=0.05),
    "motion": WatchNoise(20, missed=0.02, false=0.02, motion=0.3),
}
_AS_RECORDED, _UNLABELLED, _FIRST_WATCH = range(3)
"""The versions of a record that are scored."""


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
    recordings = [_read(header) for source in _SOURCES for header in sorted((folder / source).glob("*.hea"))]
    random = np.random.default_rng(0)
    lessons, handheld = [record_lesson(recording, random) for recording in recordings], handheld_lesson(folder, random)
    advance(1)
    folds, sources = np.arange(len(recordings)) % FOLDS, np.array([recording.source for recording in recordings])
    tallies = np.zeros((len(recordings), _FIRST_WATCH + len(_WATCHES), len(_SETTINGS), len(Tally._fields)))
    for fold in range(FOLDS):
        networks = _fit([handheld, *(lessons[index] for index in np.flatnonzero(folds != fold))], random)
        for index in np.flatnonzero(folds == fold):
            tallies[index] = [_tallies(version, networks) for version in _versions(recordings[index], random)]
        advance(1)
    # A record's thresholds, like its networks, come from the other folds.
    chosen = np.array([_best(tallies[folds != fold], sources[folds != fold]) for fold in range(FOLDS)])
    unseen = tallies[np.arange(len(recordings)), :, chosen[folds]]
    figures = {source: _figures(unseen[sources == source, _AS_RECORDED]) for source in _SOURCES}
    figures["mitdb_without_beat_labels"] = _figures(unseen[sources == "mitdb", _UNLABELLED])
    simulated = {
        watch: {source: _figures(unseen[sources == source, version]) for source in ("afdb", "nsrdb")}
        for version, watch in enumerate(_WATCHES, _FIRST_WATCH)
    }
    model = IntervalModel(_fit([handheld, *lessons], random), _SETTINGS[_best(tallies, sources)])
    advance(1)
    card = {
        "purpose": "Atrial fibrillation from beat intervals; see docs/af-model.md",
        "data": "MIT-BIH AF, Normal Sinus Rhythm and Arrhythmia Databases; CinC Challenge 2017 (PhysioNet, ODC-By 1.0)",
        "records": {source: int((sources == source).sum()) for source in _SOURCES},
        "validation": f"{FOLDS} folds by record; networks and thresholds from the other folds; no record set aside",
        "figures": figures,
        "simulated_watches": simulated,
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
    beats = beats_of(np.diff(at) * SECOND / marks.fs, np.isin(marks.symbol, _VENTRICULAR_SYMBOLS)[is_beat][1:])
    return Recording(source, beats, rhythm == "(AFIB", rhythm == "(AFL")


def _fit(lessons: Sequence[Lesson], random: np.random.Generator) -> Networks:
    rhythm = rhythm_examples(lessons, random)
    noisy = noise_examples(lessons, rhythm, random)
    return Networks(
        rhythm=_network(rhythm.inputs[:, RECENT], rhythm.af, steps=4000, decay=1.0),
        noise=_network(noisy.inputs[:, LASTING], noisy.af, steps=5000, decay=0.3),
    )


def _network(inputs: Matrix, af: Flags, steps: int, decay: float) -> Network:
    return Network.fit(inputs, (24, 12, 1), lambda odds, rows: expit(odds) - af[rows, None], steps, decay)


def _versions(recording: Recording, random: np.random.Generator) -> Iterator[Recording]:
    yield recording
    yield unlabelled(recording)
    for noise in _WATCHES.values():
        rr, rows = as_a_watch_reads(recording.beats.rr, noise, random)
        beats = beats_of(rr, np.zeros(len(rr), bool))
        yield Recording(recording.source, beats, recording.af[rows], recording.ignored[rows])


def _tallies(recording: Recording, networks: Networks) -> list[Tally]:
    seen = IntervalMemory(States()).advance(recording.beats)
    odds = networks.odds(seen.inputs)
    found = (Episodes(States()).advance(recording.beats, seen, odds, setting) for setting in _SETTINGS)
    return [_tally(recording, each) for each in found]


def _tally(recording: Recording, found: Fibrillation) -> Tally:
    ts, rr, af = recording.beats.ts, recording.beats.rr, recording.af
    # As the record shows it in the end, with each change backdated.
    called = found.rhythm[np.searchsorted(found.since, ts, "right") - 1] == Rhythm.AF
    other = ~af & ~recording.ignored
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
    """The setting with the fewest errors, of which those of a simulated watch count a quarter."""
    ill, healthy = tallies[sources == "afdb"].sum(axis=0), tallies[sources == "nsrdb"].sum(axis=0)
    alerts = Tally(*tallies[:, _AS_RECORDED].sum(axis=0).T).alerts
    recorded = _errors(ill[_AS_RECORDED], ill[_AS_RECORDED]) + 0.002 * alerts
    simulated = np.mean(list(map(_errors, ill[_FIRST_WATCH:], healthy[_FIRST_WATCH:])), axis=0)
    return int(np.argmin(recorded + simulated / 4))


def _errors(with_af: Floats, without: Floats) -> Floats:
    """For each setting. False AF costs as much more than missed AF as the targets say: 0.025 to 0.01."""
    ill, well = Tally(*with_af.T), Tally(*without.T)
    missed, false = 1 - ill.af_found / ill.af, 1 - well.other_found / well.other
    return np.asarray(missed + 2.5 * false + 0.002 * (ill.long_episodes - ill.alerted_in_time))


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
