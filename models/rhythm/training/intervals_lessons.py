"""The examples from which the networks for beat intervals learn: real records, and altered pieces of them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from pulseward.core.clock import DAY
from pulseward.core.columns import Flags, Floats, joined, rows_of
from pulseward.core.rhythm import Beats, Rhythm
from pulseward.core.states import States
from pulseward.models.network import Matrix
from pulseward.models.rhythm.irregularity import LAG, IntervalMemory
from pulseward.models.rhythm.spot import listen
from pulseward.models.rhythm.training.spot_training import labelled_spots
from pulseward.models.rhythm.training.watch_noise import WatchNoise, as_a_watch_reads

_SHORTEST_PIECE, _LONGEST_PIECE = 20, 160
_EXAMPLES_PER_PIECE = 20
_PIECES = {"afdb": 500, "nsrdb": 120, "mitdb": 50}
"""Of each record, altered at random."""
_COPIES = {Rhythm.AF: 12, Rhythm.SINUS: 1, Rhythm.OTHER: 1}
"""Of each handheld recording."""
_STRETCH, _EXAMPLES_PER_STRETCH = 400, 40
_STRETCHES = {"afdb": 400, "nsrdb": 300, "mitdb": 10}
"""Of each record, long enough for a sensor's noise to show."""
_HANDHELD_STRETCHES, _HANDHELDS_PER_STRETCH = 1200, 8


class Recording(NamedTuple):
    source: str
    beats: Beats
    af: Flags
    ignored: Flags
    """Counts neither as AF nor against it, as flutter does."""


class Examples(NamedTuple):
    inputs: Matrix
    af: Flags


class Piece(NamedTuple):
    rr: Floats
    ventricular: Flags
    af: Flags
    ignored: Flags


class Lesson(NamedTuple):
    """What one record, or all the handheld ones, have to teach."""

    examples: list[Examples]
    pieces: list[Piece]
    noisy: Examples


def beats_of(rr: Floats, ventricular: Flags) -> Beats:
    ts = DAY + rr.cumsum().astype(np.int64)
    return Beats(np.zeros(len(rr), np.int64), ts, rr.round(), ventricular, ts)


def handheld_lesson(folder: Path, random: np.random.Generator) -> Lesson:
    """Half a minute each, but of hundreds of hearts in AF where the long records have a dozen."""
    pieces = list(_handheld(folder, random))
    af = [piece for piece in pieces if piece.af.all()]
    choices = random.integers(len(af), size=(_HANDHELD_STRETCHES, _HANDHELDS_PER_STRETCH))
    stretches = [joined([af[index] for index in chosen]) for chosen in choices]
    return Lesson([], [_sensed(piece, _faults(random), random) for piece in pieces], _noisy(stretches, random))


def _handheld(folder: Path, random: np.random.Generator) -> Iterator[Piece]:
    for segment, rhythm in labelled_spots(folder):
        beats = rows_of(listen(segment)[0], slice(1, None))
        if rhythm in _COPIES and len(beats.ts) >= _SHORTEST_PIECE and np.isnan(beats.rr).mean() < 0.1:
            rr, every = np.nan_to_num(beats.rr, nan=np.nanmedian(beats.rr)), np.ones(len(beats.rr), bool)
            for _ in range(_COPIES[rhythm]):
                pace, labelled = np.exp(random.uniform(-0.1, 0.15)), random.random() < 0.4
                yield Piece(rr * pace, beats.ventricular & labelled, every & (rhythm == Rhythm.AF), ~every)


def record_lesson(recording: Recording, random: np.random.Generator) -> Lesson:
    pieces = [_altered(recording, random) for _ in range(_PIECES[recording.source])]
    stretches = [_stretch(recording, random) for _ in range(_STRETCHES[recording.source])]
    return Lesson([_examples(recording, _EXAMPLES_PER_PIECE * len(pieces), random)], pieces, _noisy(stretches, random))


def _examples(recording: Recording, count: int, random: np.random.Generator) -> Examples:
    seen = IntervalMemory(States()).advance(recording.beats)
    rows = random.choice(np.flatnonzero(seen.normal & ~np.roll(recording.ignored, LAG)), count)
    return Examples(seen.inputs[rows], recording.af[rows - LAG])


def _spliced(pieces: Sequence[Piece], random: np.random.Generator) -> Recording:
    """Real rhythms change too seldom to teach a network to notice it at once."""
    rr, ventricular, af, ignored = joined([pieces[index] for index in random.permutation(len(pieces))])
    return Recording("spliced", beats_of(rr, ventricular), af, ignored)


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
    elif random.random() < 0.15:
        rr = _with_atrial_runs(rr, ~af, random)
    ventricular = recording.beats.ventricular[rows] & (random.random(size) < random.choice([0, 0.8, 1]))
    return _sensed(Piece(rr, ventricular, af, recording.ignored[rows]), _faults(random), random)


def _faults(random: np.random.Generator) -> WatchNoise:
    """With little jitter: more would teach the rhythm's network to overlook AF whose intervals vary little."""
    shares = random.uniform(0, (0.12, 0.08, 0.6)) * (random.random(3) < (0.7, 0.7, 0.3))
    return WatchNoise(random.choice([0, 3, 10]), *shares * (random.random() < 0.25))


def _sensed(piece: Piece, noise: WatchNoise, random: np.random.Generator) -> Piece:
    rr, rows = as_a_watch_reads(piece.rr, noise, random)
    return rows_of(piece, rows)._replace(rr=rr)


def _stretch(recording: Recording, random: np.random.Generator) -> Piece:
    rows = random.integers(len(recording.af) - _STRETCH) + np.arange(_STRETCH)
    rr, af = recording.beats.rr[rows].clip(200, 3000), recording.af[rows]
    level, pace = median_filter(rr, 31, mode="mirror"), np.exp(random.uniform(-0.2, 0.3))
    # Sinus rhythm sways less the faster it is.
    sway = np.where(af, random.uniform(0.55, 1.2), random.uniform(0.7, 1.3) * pace)
    return Piece(level * pace * (rr / level) ** sway, np.zeros(_STRETCH, bool), af, recording.ignored[rows])


def _noisy(stretches: Sequence[Piece], random: np.random.Generator) -> Examples:
    recording = _spliced([_worn(stretch, random) for stretch in stretches], random)
    return _examples(unlabelled(recording), _EXAMPLES_PER_STRETCH * len(stretches), random)


def _worn(stretch: Piece, random: np.random.Generator) -> Piece:
    """AF as any sensor reads it, and other rhythms as a noisy one does."""
    if stretch.af.any() and random.random() < 0.5:
        clean = _sensed(stretch, WatchNoise(0, *random.uniform(0, 0.02, 2)), random)
        return clean._replace(ignored=~clean.af)
    shares = random.uniform(0, (0.15, 0.1, 0.6)) * (random.random(3) < (0.3, 0.3, 0.25))
    return _sensed(stretch, WatchNoise(random.uniform(10, 60), *shares), random)


def unlabelled(recording: Recording) -> Recording:
    """As a chest strap would send it."""
    return recording._replace(beats=recording.beats._replace(ventricular=np.zeros(len(recording.af), bool)))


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


def _with_atrial_runs(rr: Floats, allowed: Flags, random: np.random.Generator) -> Floats:
    """Early beats come singly, in pairs and in short runs, each of which ends in a pause."""
    begins, goes_on, early = random.uniform(0.1, 0.8), random.uniform(0.1, 0.75), np.zeros(len(rr), bool)
    for row, chance in enumerate(random.random(len(rr))):
        early[row] = allowed[row] and chance < (goes_on if early[row - 1] else begins)
    coupling = random.uniform(0.45, 0.75) * random.lognormal(0, random.uniform(0.03, 0.18), len(rr))
    pause = random.uniform(1, 1.45) * random.lognormal(0, random.uniform(0.01, 0.1), len(rr))
    return rr * np.select([early, np.roll(early, 1)], [coupling, pause], 1)


def rhythm_examples(lessons: Sequence[Lesson], random: np.random.Generator) -> Examples:
    pieces = [piece for lesson in lessons for piece in lesson.pieces]
    altered = _examples(_spliced(pieces, random), 2 * _EXAMPLES_PER_PIECE * len(pieces), random)
    return joined([altered, *(examples for lesson in lessons for examples in lesson.examples)])


def noise_examples(lessons: Sequence[Lesson], rhythm: Examples, random: np.random.Generator) -> Examples:
    """With some of the rhythm's examples of AF, or the first beats of AF after a clean rhythm would pass for noise."""
    noisy = joined([lesson.noisy for lesson in lessons])
    return joined([noisy, rows_of(rhythm, random.choice(np.flatnonzero(rhythm.af), int(0.3 * len(noisy.af))))])
