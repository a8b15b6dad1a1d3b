"""Reads a whole handheld recording: sinus rhythm, AF, another rhythm, or too noisy to tell.

It asks what a cardiologist would. Are the intervals regular? Is there a P wave? Is the usual beat narrow? Are there
early or odd beats, and are they beats at all or noise? Boosted trees weigh the answers.
"""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from pulseward.core.clock import DAY, MINUTE, SECOND
from pulseward.core.columns import Flags, Floats, Ints, rows_of
from pulseward.core.compiling import compiled
from pulseward.core.rhythm import Beats, Rhythm, Seconds, Segment
from pulseward.core.states import States
from pulseward.models.rhythm import intervals
from pulseward.models.rhythm.waveform import WaveformAnalysis

RHYTHMS = Rhythm.UNREADABLE, Rhythm.SINUS, Rhythm.AF, Rhythm.OTHER
FEWEST_BEATS = 5
"""With fewer, a recording is unreadable."""

_HZ = 200
_BEFORE, _AFTER = 70, 100
"""Samples of a beat on each side of its peak."""
_P, _QRS, _T = slice(_BEFORE - 56, _BEFORE - 14), slice(_BEFORE - 16, _BEFORE + 20), slice(_BEFORE + 24, _BEFORE + 84)
_BANDS = np.array([0.5, 2, 4, 6, 9, 14, 22, 32, 45])
_TINY = 1e-6
_EDGE = 100
"""A beat within this many milliseconds of either end is cut in half."""


class Verdict(NamedTuple):
    rhythm: Rhythm
    """One of `RHYTHMS`."""
    confidence: float
    """The model's probability of that rhythm."""
    rate: float
    """Beats a minute; NaN if the recording is unreadable."""
    beats: Ints
    """Their times."""
    ventricular: Flags


class SpotModel(NamedTuple):
    """Boosted trees, node by node. They take turns to add to the score of each of `RHYTHMS`."""

    roots: Ints
    feature: Ints
    """-1 in a leaf."""
    value: Floats
    """Up to this, the next node follows; in a leaf, the score."""
    above: Ints
    """How many nodes further on the other branch is."""

    def chances(self, features: Floats) -> Floats:
        """Of each of `RHYTHMS`, for each row."""
        scores = np.zeros((len(features), len(RHYTHMS)))
        _score(self, features, scores)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def parameters(self) -> dict[str, Any]:
        return {name: column.tolist() for name, column in self._asdict().items()}

    @classmethod
    def from_parameters(cls, saved: dict[str, Any]) -> Self:
        return cls(*(np.array(saved[name]) for name in cls._fields))


@cache
def shipped_model() -> SpotModel:
    saved = files("pulseward.models").joinpath("shipped/spot.json").read_bytes()
    return SpotModel.from_parameters(msgspec.json.decode(saved))


def classify(segments: Sequence[Segment], model: SpotModel | None = None) -> list[Verdict]:
    """Each segment is a whole recording, and is judged without regard to the others."""
    return [_verdict(segment, model or shipped_model()) for segment in segments]


def _verdict(segment: Segment, model: SpotModel) -> Verdict:
    beats, seconds = listen(segment)
    if len(beats.ts) < FEWEST_BEATS:
        return Verdict(Rhythm.UNREADABLE, 1.0, np.nan, beats.ts, beats.ventricular)
    chances = model.chances(describe(segment, beats)[None])[0]
    rhythm, rr = RHYTHMS[chances.argmax()], np.sort(np.diff(beats.ts))
    rate = np.nan if rhythm == Rhythm.UNREADABLE else MINUTE / rr[len(rr) // 5 : len(rr) - len(rr) // 5].mean()
    return Verdict(rhythm, float(chances.max()), float(rate), beats.ts, beats.ventricular)


def listen(segment: Segment) -> tuple[Beats, Seconds]:
    """The recording is played twice, so that the detector knows this heart before the first beat counts."""
    samples, kept = segment.samples, segment.samples[np.isfinite(segment.samples)]
    duration = round(len(samples) * SECOND / segment.hz)
    # Each part goes on from the level of the last, since a step would pass for a beat.
    with np.errstate(over="ignore", invalid="ignore"):
        rise = kept[-1] - kept[0] if len(kept) else 0
        played = np.concatenate([samples - rise, samples, samples[: int(segment.hz)] + rise])
    twice = Segment("", DAY - duration, segment.hz, played)
    beats, seconds = WaveformAnalysis(States()).advance(np.zeros(1, np.int64), [twice], np.zeros(1, bool))
    beats = rows_of(beats, np.flatnonzero((beats.ts > DAY + _EDGE) & (beats.ts < DAY + duration - _EDGE)))
    seconds = rows_of(seconds, np.flatnonzero((seconds.ts > DAY) & (seconds.ts <= DAY + duration)))
    return beats._replace(ts=beats.ts - DAY + segment.ts), seconds


def describe(segment: Segment, beats: Beats) -> Floats:
    """No feature depends on the gain, the polarity or the sampling rate."""
    wave = _filtered(segment)
    at = np.rint((beats.ts - segment.ts) * _HZ / SECOND).astype(np.int64)
    at, wave = _aligned(at, wave)
    usual = _quantiles(_shapes(wave, at), 0.5)
    found, at = at, _credible(at, _shapes(wave, at)[:, _QRS], usual[_QRS])
    shapes = _shapes(wave, at)
    usual = _quantiles(shapes, 0.5)
    rr = _intervals(segment, at / _HZ)
    likeness = _likeness(shapes[:, _QRS], usual[_QRS])
    rest = _without_beats(wave, at, usual)
    around = np.abs(_shapes(np.diff(rest, prepend=0), at))
    noise = (around[:, : _QRS.start].mean(axis=1) + around[:, _QRS.stop + 10 :].mean(axis=1)) / 2
    clean = (likeness > 0.85) & (noise < 2 * _quantiles(noise, 0.5))
    sound = clean[1:] & clean[:-1]
    parts = [
        [len(wave) / _HZ, beats.ventricular.mean(), beats.ventricular.sum(), np.isnan(beats.rr).mean(), sound.mean()],
        [np.log(max(at[0], len(wave) - at[-1], 1) / _HZ)],
        [len(at) / len(found), np.log(np.diff(found).clip(20)).std()],
        _fibrillation(rr),
        _timing(rr),
        _timing(rr[sound] if sound.sum() >= FEWEST_BEATS - 1 else rr),
        _usual_beat(usual),
        _agreement(shapes, usual, likeness),
        _exceptions(shapes, usual, rr, likeness, noise),
        _background(wave, rest, noise),
    ]
    return np.nan_to_num(np.concatenate(parts), posinf=0, neginf=0)


def _filtered(segment: Segment) -> Floats:
    """From 0.7 to 40 Hz with no shift of phase, resampled, and with lost samples bridged."""
    samples, duration = segment.samples, len(segment.samples) / segment.hz
    # The spare seconds lead back to the first sample, since the transform takes the recording for a loop.
    seconds = 4 * (int(duration) // 4 + 2)
    count, kept = round(seconds * segment.hz), np.flatnonzero(np.isfinite(samples))
    looped = np.interp(np.arange(count), np.append(kept, count), np.append(samples[kept], samples[kept[0]]))
    spectrum = np.fft.rfft(looped)[: 50 * seconds]
    hz = np.arange(len(spectrum)) / seconds
    high, low = (hz / 0.7) ** 2, (hz / 40) ** 4
    return np.fft.irfft(spectrum * high**2 / (1 + high**2) / (1 + low**4), seconds * _HZ)[: int(duration * _HZ)]


def _aligned(at: Ints, wave: Floats) -> tuple[Ints, Floats]:
    """Each beat moved to where it best fits the usual one, in a wave scaled so that this points up and spans 1."""
    shapes = _shapes(wave, at)
    usual = _quantiles(shapes[:, _QRS], 0.5)
    usual = usual - _quantiles(usual, 0.5)
    shifted = np.lib.stride_tricks.sliding_window_view(shapes[:, _QRS.start - 8 : _QRS.stop + 8], len(usual), axis=1)
    at = at + (shifted @ (usual - usual.mean())).argmax(axis=1) - 8
    peak = np.abs(usual).argmax()
    return at + _QRS.start + peak - _BEFORE, wave / np.copysign(np.ptp(usual) + 1e-30, usual[peak])


def _credible(at: Ints, shapes: Floats, usual: Floats) -> Ints:
    """Without the odd beats for which the rhythm has no room: in hindsight, they were noise."""
    typical = (_likeness(shapes, usual) > 0.8) & (np.abs(np.log(np.ptp(shapes, axis=1) + _TINY)) < 0.7)
    if typical.sum() < FEWEST_BEATS:
        return at
    rr, anchors = _quantiles(np.diff(at[typical]), 0.4), np.append(at[typical], at[-1] + MINUTE)
    following, kept = anchors[typical.cumsum()], [at[0] - MINUTE]
    for beat, is_typical, anchor in zip(at.tolist(), typical.tolist(), following.tolist(), strict=True):
        if is_typical or (anchor - kept[-1] > 1.4 * rr and min(beat - kept[-1], anchor - beat) > 0.4 * rr):
            kept.append(beat)
    return np.array(kept[1:])


def _intervals(segment: Segment, times: Floats) -> Floats:
    """In seconds. One that may hide a lost beat is taken to be usual, lest it pass for a pause."""
    lost = np.flatnonzero(~np.isfinite(segment.samples)).searchsorted(times * segment.hz) / segment.hz
    rr, whole = np.diff(times).clip(0.1), np.diff(lost) < 0.03
    return np.where(whole, rr, _quantiles(rr[whole] if whole.any() else rr, 0.5))


def _fibrillation(rr: Floats) -> Floats:
    """What the model of long recordings makes of these intervals, heard twice over since they are so few."""
    lengths = np.tile(rr * SECOND, 2)
    ts = DAY + lengths.cumsum().astype(np.int64)
    beats = Beats(np.zeros(len(ts), np.int64), ts, lengths, np.zeros(len(ts), bool), ts)
    inputs = intervals.IntervalMemory(States()).advance(beats).inputs[len(rr) :]
    return _quantiles(intervals.shipped_model().network(inputs)[:, 0], 0, 0.5, 1)


def _shapes(wave: Floats, at: Ints) -> Floats:
    return wave.take(at[:, None] + np.arange(-_BEFORE, _AFTER), mode="clip")


def _without_beats(wave: Floats, at: Ints, usual: Floats) -> Floats:
    """What is left is noise, the atria's fibrillation, and any beat of another shape."""
    places = at[:, None] + np.arange(-_BEFORE, _AFTER)
    borders = np.concatenate([[0], at[:-1] + np.diff(at) * 13 // 20, [len(wave)]]).clip(0, len(wave))
    own = (places >= borders[:-1, None]) & (places < borders[1:, None])
    rest = wave.copy()
    rest[places[own]] -= np.broadcast_to(usual, places.shape)[own]
    return rest


def _timing(rr: Floats) -> Floats:
    lengths = np.log(rr)
    middle, steps = _quantiles(lengths, 0.5), np.diff(lengths)
    apart = np.abs(lengths[:, None] - lengths)
    pairs = np.maximum(apart[1:, 1:], apart[:-1, :-1]) + np.eye(len(steps))
    bends = np.abs(np.diff(steps))
    sizes = [
        *_quantiles(np.abs(steps), 0.25, 0.5, 0.75, 0.9, 1),
        *_quantiles(bends, 0.5, 1),
        *_quantiles(pairs.min(axis=1), 0.5, 0.8),
        _quantiles(np.abs(lengths[2:] - lengths[:-2]), 0.5),
        _quantiles(np.abs(lengths[3:] - lengths[:-3]), 0.5),
        lengths.std(),
    ]
    others = [
        middle,
        np.log(rr.mean()),
        *_quantiles(lengths, 0, 0.1, 0.9, 1),
        *_quantiles(lengths - middle, 0, 0.1, 0.25, 0.75, 0.9, 1),
        (apart < 0.03).mean(),
        (pairs < 0.05).mean(),
        (np.abs(steps) > 0.06).mean(),
        steps[1:] @ steps[:-1] / (steps @ steps + _TINY),
        steps.min(),
        steps.max(),
        np.log((np.abs(steps).max() + 0.01) / (_quantiles(np.abs(steps), 0.75) + 0.01)),
    ]
    return np.concatenate([np.log(np.add(sizes, 0.005)), others])


def _usual_beat(usual: Floats) -> Floats:
    level = usual - _quantiles(usual[_BEFORE - 24 : _BEFORE - 10], 0.5)
    p, t = _levelled(usual[_P]), level[_T]
    slopes = np.abs(np.diff(usual[_BEFORE - 24 : _BEFORE + 30]))
    steep = slopes > slopes.max() * np.array([[0.08], [0.15], [0.3], [0.5]])
    travelled = np.searchsorted(slopes.cumsum(), slopes.sum() * np.array([0.05, 0.15, 0.85, 0.95]))
    measures = [
        *(p.max(), p.min(), p.argmax(), p.argmin(), np.abs(p).argmax(), np.log(np.ptp(p) + 0.01)),
        *(t.max(), t.min(), np.abs(t).argmax(), slopes.max(), slopes.sum()),
        *(level[_QRS].min(), level[_QRS].argmin(), (level[_QRS] > level[_BEFORE] / 2).sum()),
        *steep.sum(axis=1),
        *(len(slopes) - steep[:, ::-1].argmax(axis=1) - steep.argmax(axis=1)),
        *(travelled[3] - travelled[0], travelled[2] - travelled[1]),
    ]
    before, after = level[:54].reshape(-1, 6).mean(axis=1), level[90:].reshape(-1, 10).mean(axis=1)
    return np.concatenate([measures, before, level[55:90:3], after])


def _agreement(shapes: Floats, usual: Floats, likeness: Floats) -> Floats:
    """In AF the stretch before each beat is different every time."""
    p, usual_p = _levelled(shapes[:, _P]), _levelled(usual[_P])
    scatter = _quantiles((p - usual_p).std(axis=1), 0.25, 0.5)
    heights = np.log(np.ptp(shapes[:, _QRS], axis=1) + 0.01)
    near = slice(_P.start + 14, _P.stop)
    return np.concatenate(
        [
            np.log(1.001 - _quantiles(likeness, 0, 0.1, 0.25, 0.5, 0.9)),
            _quantiles(_likeness(p, usual_p), 0.1, 0.25, 0.5, 0.75),
            _quantiles(_likeness(_levelled(shapes[:, near]), _levelled(usual[near])), 0.25, 0.5),
            _quantiles(_likeness(shapes[:, _T], usual[_T]), 0.1, 0.5),
            np.log(scatter + 0.001),
            np.log((usual_p.std() + 0.001) / (scatter + 0.001)),
            _quantiles(heights, 0, 0.1, 0.9, 1),
        ]
    )


def _exceptions(shapes: Floats, usual: Floats, rr: Floats, likeness: Floats, noise: Floats) -> Floats:
    """One early or odd beat makes the rhythm another, so the likeliest few are each described."""
    lengths = np.log(rr / _quantiles(rr, 0.5))
    padded = np.concatenate([[0, 0], lengths, [0]])
    earlier, before, after = padded[:-2], padded[1:-1], padded[2:]
    qrs = shapes[:, _QRS]
    heights, quiet = np.ptp(qrs, axis=1), noise / (_quantiles(noise, 0.5) + _TINY)
    broadness = np.log((heights + 0.01) / (np.abs(np.diff(qrs)).max(axis=1) + 0.01))
    units = _unit(shapes[:, _QRS.start : _T.start + 30])
    twin = (units @ units.T - 2 * np.eye(len(units))).max(axis=1)
    p_likeness = _likeness(_levelled(shapes[:, _P]), _levelled(usual[_P]))
    cycle = np.logaddexp(before, after) - np.log(2)
    traits = np.column_stack(
        [
            *(before, after, cycle, likeness, twin, p_likeness),
            *(np.log(heights + 0.01), np.log(quiet + 0.01), broadness - _quantiles(broadness, 0.5)),
        ]
    )
    # A false beat splits an interval in two, whereas a true early one is followed by a whole interval or more.
    early = np.minimum(np.minimum(earlier, 0.1), np.minimum(after, 0.1) + 0.05) - before
    alike = (likeness > 0.85) & (np.roll(likeness, 1) > 0.85) & (np.abs(heights - 1) < 0.5)
    odd = (1 - likeness) * np.minimum(heights, 1) / np.maximum(quiet, 1) * (cycle > -0.25)
    suspects = [early.argmax(), (early * alike).argmax(), odd.argmax(), (before * alike).argmax()]
    counts = [(early > 0.1), (early > 0.2), (early > 0.1) & alike, (early > 0.1) & (odd > 0.1), odd > 0.2, cycle < -0.4]
    counts.append((likeness < 0.8) & (twin > 0.93))
    return np.concatenate(
        [traits[suspects].ravel(), np.log1p(np.sum(counts, axis=1)), [early.max(), (early * alike).max(), odd.max()]]
    )


def _background(wave: Floats, rest: Floats, noise: Floats) -> Floats:
    stretches = rest[: len(rest) // 100 * 100].reshape(-1, 100)
    # The quieter half, since a burst of noise would drown the atria.
    seconds = rest[: len(rest) // _HZ * _HZ].reshape(-1, _HZ)
    power = _quantiles(np.abs(np.fft.rfft(_levelled(seconds) * np.hanning(_HZ))) ** 2, 0.5)
    bands = np.add.reduceat(power, np.ceil(_BANDS).astype(int))[:-1] + _TINY
    squares = wave * wave
    sizes = [
        *_quantiles(np.ptp(stretches, axis=1), 0.1, 0.5, 0.75, 0.9, 1),
        *_quantiles(np.abs(np.diff(stretches)).mean(axis=1), 0.1, 0.5, 0.9),
        *_quantiles(noise, 0.5, 0.9),
        squares.mean(),
        squares @ squares * len(wave) / (squares.sum() ** 2 + _TINY),
    ]
    return np.log(np.concatenate([np.add(sizes, 0.001), bands / bands.sum()]))


def _quantiles(values: Floats, *shares: float) -> Any:
    """Along the first axis, and by the nearest rank: numpy's own take ten times as long on so few values."""
    ranks = [round(share * (len(values) - 1)) for share in shares]
    return np.sort(values, axis=0)[ranks if len(ranks) > 1 else ranks[0]]


def _levelled(shapes: Floats) -> Floats:
    """Without the straight line that best fits each."""
    ramp = _unit(np.arange(shapes.shape[-1], dtype=float))
    return shapes - shapes.mean(axis=-1, keepdims=True) - (shapes @ ramp)[..., None] * ramp


def _unit(shapes: Floats) -> Floats:
    centred = shapes - shapes.mean(axis=-1, keepdims=True)
    return centred / (np.sqrt((centred * centred).sum(axis=-1, keepdims=True)) + _TINY)


def _likeness(shapes: Floats, usual: Floats) -> Floats:
    return _unit(shapes) @ _unit(usual)


@compiled
def _score(model: SpotModel, features: Floats, scores: Floats) -> None:
    roots, feature, value, above = model
    for row in range(len(features)):
        for tree, node in enumerate(roots):
            while feature[node] >= 0:
                node += 1 if features[row, feature[node]] <= value[node] else above[node]
            scores[row, tree % scores.shape[1]] += value[node]
