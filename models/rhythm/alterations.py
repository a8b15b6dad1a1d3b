"""Makes harder recordings from the annotated ones, since few of those have noise, pauses or runs of VT."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy import signal

from pulseward.core.columns import Floats
from pulseward.models.rhythm.annotated import Annotated

_STRETCH_SECONDS = 240
_STRETCHES = {"mitdb": 14, "vfdb": 8}
_NOISE_BANDS = (0.3, 3), (1, 8), (2, 15), (5, 30), (15, 100), (0.5, 100)


def altered(recording: Annotated, random: Generator) -> Iterator[Annotated]:
    """Stretches of it, each seen from another angle between its two leads and played at another speed."""
    for _ in range(_STRETCHES.get(recording.source, 0)):
        hz, start = recording.hz, int(random.uniform(0, recording.duration - _STRETCH_SECONDS))
        leads = np.nan_to_num(recording.leads[:, int(start * hz) : int((start + _STRETCH_SECONDS) * hz)])
        leads = leads - np.median(leads, axis=1, keepdims=True)
        angle = random.uniform(0, np.pi)
        lead = np.cos(angle) * leads[0].astype(float) + np.sin(angle) * leads[-1]
        inside = (recording.beats >= start) & (recording.beats < start + _STRETCH_SECONDS)
        beats, symbols = recording.beats[inside] - start, recording.symbols[inside]
        size = float(np.median(np.ptp(lead.reshape(_STRETCH_SECONDS // 2, -1), axis=1)))
        if recording.source == "mitdb" and not recording.spans({"VFL"}):
            for at in np.arange(30, _STRETCH_SECONDS - 30, 45) + random.uniform(0, 15):
                beats, symbols = _splice(lead, hz, beats, symbols, at, size, random)
        _disturb(lead, hz, size, 1.0 if recording.source == "mitdb" else 0.25, random)
        speed = float(np.exp(random.uniform(-0.2, 0.25)))
        yield replace(
            recording,
            hz=hz * speed,
            leads=lead[None].astype(np.float32),
            beats=beats / speed,
            symbols=symbols,
            rhythms=[
                ((since - start) / speed, (until - start) / speed, name) for since, until, name in recording.rhythms
            ],
            altered=True,
        )


def noise(count: int, hz: float, random: Generator) -> Floats:
    """Of movement or of muscle, with a standard deviation of 1."""
    band = _NOISE_BANDS[random.integers(len(_NOISE_BANDS))]
    shocks = random.standard_t(random.choice([1.5, 3, 30]), count)
    made = signal.sosfilt(signal.butter(2, band, "bandpass", fs=hz, output="sos"), shocks)
    return np.asarray(made / made.std())


def _splice(
    lead: Floats,
    hz: float,
    beats: Floats,
    symbols: np.typing.NDArray[np.str_],
    at: float,
    size: float,
    random: Generator,
) -> tuple[Floats, np.typing.NDArray[np.str_]]:
    """Put a fast run of the heart's own beats, a slow one, P waves alone or a silence after the beat nearest `at`."""
    kind = random.choice(["vt", "svt", "slow", "p waves", "silence"], p=[0.4, 0.2, 0.1, 0.1, 0.2])
    first, last = np.searchsorted(beats, [at, at + random.uniform(3, 12)])
    room = np.diff(beats, prepend=beats[0], append=beats[-1])
    roomy = (room[:-1] > 0.35) & (room[1:] > 0.5) & (beats > 1) & (beats < _STRETCH_SECONDS - 1)
    models = np.flatnonzero(roomy & np.isin(symbols, ["V"] if kind == "vt" else list("NLR/")))
    if not len(models) or not first + 1 < last < len(beats):
        return beats, symbols
    model, fast = random.choice(models), kind in ("vt", "svt")
    interval = random.uniform(0.3, 0.56) if fast else random.uniform(1.4, 2.8) if kind == "slow" else room[model]
    before, after = (0.3, -0.07) if kind == "p waves" else (0.14, min(0.42, interval)) if fast else (0.25, 0.45)
    piece = lead[int((beats[model] - before) * hz) : int((beats[model] + after) * hz)]
    piece = (piece - np.linspace(piece[0], piece[-1], len(piece))) * signal.windows.tukey(len(piece), 0.2)
    start, stop = int((beats[first] + min(0.4, room[first + 1] - 0.1)) * hz), int((beats[last] - 0.2) * hz)
    lead[start:stop] = np.linspace(lead[start], lead[stop], stop - start)
    lead[start:stop] += size * 10 ** random.uniform(-2.8, -1.6) * noise(stop - start, hz, random)
    times = beats[first] + np.cumsum(interval * random.normal(1, random.choice([0.01, 0.04, 0.08]), 45))
    times = times[(times < beats[last] - 0.45) & (kind != "silence")]
    for time in times:
        lead[int((time - before) * hz) :][: len(piece)] += piece * random.normal(1, 0.07)
    times = times[: 0 if kind == "p waves" else None]
    return (
        np.concatenate([beats[: first + 1], times, beats[last:]]),
        np.concatenate([symbols[: first + 1], np.full(len(times), symbols[model]), symbols[last:]]),
    )


def _disturb(lead: Floats, hz: float, size: float, severity: float, random: Generator) -> None:
    """Bursts of noise, some of which drive the amplifier to its limits, and a change of gain."""
    lead += severity * size * 10 ** random.uniform(-2.7, -1.3) * noise(len(lead), hz, random)
    for _ in range(random.integers(7)):
        burst = lead[random.integers(len(lead) - int(hz)) :][: int(hz * np.exp(random.uniform(-0.5, 3)))]
        strength = severity * size * 10 ** random.uniform(-1.3, 0.2 if severity == 1 else -0.3)
        burst += strength * noise(len(burst), hz, random) * signal.windows.tukey(len(burst), 0.3)
        if random.random() < 0.2:
            burst.clip(-size, size, out=burst)
    if random.random() < 0.4:
        lead[random.integers(len(lead)) :] *= np.exp(random.uniform(-1.8, 1.2))
