"""Makes harder recordings from the annotated ones, since few of those have noise, pauses or the onset of a VF."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle

import numpy as np
from numpy.random import Generator
from scipy import signal

from pulseward.core.columns import Floats
from pulseward.models.rhythm.training.annotated import Annotated

_SECONDS = 200
_STRETCHES = {"mitdb": 26, "vfdb": 10}
_DRIFTING = 8
_FAINT = 0.15
"""Of a drift in a second, as a share of the beats' height."""
_NOISE_BANDS = (0.3, 3), (0.5, 8), (1, 20), (5, 30), (15, 100), (0.5, 100)
_SPLICES = {"vt": 0.35, "svt": 0.2, "idioventricular": 0.05, "slow": 0.1, "p waves": 0.1, "silence": 0.2}


def alterations(recordings: list[Annotated], random: Generator) -> Iterator[Annotated]:
    """Each is made only of recordings of one fold, to which it then belongs."""
    for recording in recordings:
        donors = [each for each in recordings if each.source == "vfdb" and each.fold == recording.fold]
        for _ in range(_STRETCHES.get(recording.source, 0)):
            stretch = _Stretch(recording, random)
            if recording.source == "mitdb" and not recording.spans({"VFL"}):
                stretch.reshape()
                for at in np.arange(20, _SECONDS - 50, 40) + random.uniform(0, 15):
                    stretch.splice(at)
                stretch.transplant(donors)
            stretch.disturb(1.0 if recording.source == "mitdb" else 0.25)
            yield stretch.played_at(float(np.exp(random.uniform(-0.25, 0.25))))


def drifting(recordings: list[Annotated], random: Generator) -> Iterator[Annotated]:
    """Copies in which an electrode drifts: over every rhythm, which it must not hide, and in place of the heart."""
    for recording in recordings:
        donors = [each for each in recordings if each.source == "vfdb" and each.fold == recording.fold]
        for _ in range(_DRIFTING if recording.source in _STRETCHES else 0):
            stretch = _Stretch(recording, random)
            if recording.source == "mitdb" and not recording.spans({"VFL"}):
                stretch.splice(random.uniform(20, 30))
                stretch.transplant(donors)
                for at in random.uniform([50, 110], [70, 130]):
                    stretch.loosen(at)
            stretch.drift()
            yield stretch.played_at(float(np.exp(random.uniform(-0.25, 0.25))))


class _Stretch:
    """Part of a recording, seen from some angle between its two leads."""

    def __init__(self, recording: Annotated, random: Generator) -> None:
        self.recording, self.random, self.hz = recording, random, recording.hz
        start = int(random.uniform(0, recording.duration - _SECONDS))
        self.lead = _seen(recording, start, start + _SECONDS, random)
        if recording.source == "mitdb" and random.random() < 0.5:
            # The heart's axis turns as the patient does, and perhaps turns back.
            turned = slice(*np.sort(random.integers(int(1.3 * len(self.lead)), size=2)))
            self.lead[turned] = _seen(recording, start, start + _SECONDS, random)[turned]
        inside = (recording.beats >= start) & (recording.beats < start + _SECONDS)
        self.beats, self.symbols = recording.beats[inside] - start, recording.symbols[inside]
        self.rhythms = [(since - start, until - start, name) for since, until, name in recording.rhythms]
        self.size = float(np.median(np.ptp(self.lead.reshape(_SECONDS // 2, -1), axis=1)))

    def played_at(self, speed: float) -> Annotated:
        return replace(
            self.recording,
            hz=self.hz * speed,
            leads=self.lead[None].astype(np.float32),
            beats=self.beats / speed,
            symbols=self.symbols,
            rhythms=[(since / speed, until / speed, name) for since, until, name in self.rhythms],
            altered=True,
        )

    def reshape(self) -> None:
        """Sometimes blunt the QRS complexes, or raise the P or T waves until they rival them, or add pacing spikes."""
        random, hz = self.random, self.hz
        if random.random() < 0.25:
            self.lead = signal.sosfiltfilt(signal.butter(1, random.uniform(6, 20), fs=hz, output="sos"), self.lead)
        for since, until, most in (-0.3, -0.06, 4), (0.1, 0.42, 2.5):
            if random.random() < 0.3:
                growth, window = random.uniform(0, most), signal.windows.tukey(int((until - since) * hz), 0.4)
                for beat in self.beats[1:-1][np.diff(self.beats)[int(since > 0) :][: len(self.beats) - 2] > 0.55]:
                    wave = self.lead[int((beat + since) * hz) :][: len(window)]
                    wave += growth * window[: len(wave)] * _levelled(wave)
        if random.random() < 0.12:
            for lead_time in random.choice([0.04, random.uniform(0.15, 0.28)], 2):
                paced = self.beats[(self.symbols != "V") & (self.beats > 1)] - lead_time
                self.lead[(paced * hz).astype(int)] += (
                    self.size * random.normal(0, 3) * random.normal(1, 0.2, len(paced))
                )

    def splice(self, at: float) -> None:
        """Put a run of the heart's own beats at another rate, P waves alone or a silence after the beat at `at`."""
        random, hz, lead, beats = self.random, self.hz, self.lead, self.beats
        kind = random.choice(list(_SPLICES), p=list(_SPLICES.values()))
        first, last = np.searchsorted(beats, [at, at + random.uniform(3, 12)])
        room = np.diff(beats, prepend=beats[0], append=beats[-1])
        ventricular = kind in ("vt", "idioventricular")
        roomy = (room[:-1] > 0.35) & (room[1:] > 0.45) & (beats > 1) & (beats < _SECONDS - 1)
        models = np.flatnonzero(roomy & np.isin(self.symbols, list("V" if ventricular else "NLR/")))
        if not len(models) or not first + 1 < last < len(beats):
            return
        intervals = {"vt": (0.23, 0.58), "svt": (0.3, 0.56), "slow": (1.4, 2.8)}
        interval = random.uniform(*intervals.get(kind, (0.6, 1.1)))
        forms = [self._form(kind, model) for model in random.choice(models, 1 + ventricular * random.integers(2))]
        start, stop = int((beats[first] + min(0.4, room[first + 1] - 0.1)) * hz), int((beats[last] - 0.2) * hz)
        lead[start:stop] = np.linspace(lead[start], lead[stop], stop - start)
        lead[start:stop] += (
            self.size * 10 ** random.uniform(-2.8, -1.2 if kind == "silence" else -1.6) * self._noise(stop - start)
        )
        times = beats[first] + np.cumsum(interval * random.normal(1, random.choice([0.01, 0.04, 0.08]), 45))
        times = times[(times < beats[last] - 0.45) & (kind != "silence")]
        for time, (piece, before) in zip(times, cycle(forms)):
            lead[int((time - before) * hz) :][: len(piece)] += piece * random.normal(1, 0.07)
        times = times[: 0 if kind == "p waves" else None]
        self.beats = np.r_[beats[: first + 1], times, beats[last:]]
        self.symbols = np.r_[
            self.symbols[: first + 1], np.full(len(times), "V" if ventricular else "N"), self.symbols[last:]
        ]

    def _form(self, kind: str, model: int) -> tuple[Floats, float]:
        """A beat to repeat, and the seconds of it that come before its QRS complex."""
        random, hz = self.random, self.hz
        before, after = (0.3, -0.07) if kind == "p waves" else (0.25, 0.45) if kind == "slow" else (0.14, 0.42)
        piece = _levelled(self.lead[int((self.beats[model] - before) * hz) : int((self.beats[model] + after) * hz)])
        piece *= signal.windows.tukey(len(piece), 0.2)
        if kind != "vt" or random.random() < 0.5:
            return piece, before
        # The complexes of a sustained VT are often so wide and smooth that they merge into a sine wave.
        widening = random.uniform(1, 1.5)
        piece = signal.sosfiltfilt(signal.butter(1, random.uniform(4, 15), fs=hz, output="sos"), piece)
        return signal.resample(piece, int(widening * len(piece))), before * widening

    def transplant(self, donors: list[Annotated]) -> None:
        """End with twenty seconds of another heart's VT or VF."""
        random, start = self.random, _SECONDS - 20
        episodes = [
            (donor, since, until, name)
            for donor in donors
            for since, until, name in donor.rhythms
            if name in ("VT", "VF", "VFIB", "VFL") and until - since > 22
        ]
        if episodes:
            donor, since, until, name = episodes[random.integers(len(episodes))]
            since = random.uniform(since + 1, until - 21)
            piece = signal.resample(_levelled(_seen(donor, since, since + 20, random)), int(20 * self.hz))
            at = len(self.lead) - len(piece)
            self.lead[at:] = self.lead[at] + piece * self.size * np.exp(random.uniform(-2.6, -0.6)) / piece.std()
            self.beats, self.symbols = self.beats[self.beats < start], self.symbols[self.beats < start]
            self.rhythms = [(start, _SECONDS, name)]

    def disturb(self, severity: float) -> None:
        """Bursts of noise, some of which drive the amplifier to its limits, and changes of gain."""
        random, hz, lead, size = self.random, self.hz, self.lead, self.size
        lead += severity * size * 10 ** random.uniform(-2.7, -1.2) * self._noise(len(lead))
        if random.random() < 0.3:
            lead += size * random.uniform(0, 0.7) * self._noise(len(lead), (0.05, 0.4))
        for _ in range(random.integers(6)):
            burst = lead[random.integers(len(lead) - int(45 * hz)) :][: int(hz * np.exp(random.uniform(-0.5, 3)))]
            strength = severity * size * 10 ** random.uniform(-1.3, 0.2 if severity == 1 else -0.3)
            burst += strength * self._noise(len(burst)) * signal.windows.tukey(len(burst), 0.3)
            if random.random() < 0.2:
                burst.clip(-size, size, out=burst)
        if severity == 1 and random.random() < 0.15:
            # An electrode that has come loose drifts at random, and passes little of the heart.
            loose = lead[random.integers(len(lead) - int(60 * hz)) :][: int(hz * random.uniform(6, 25))]
            drift = self._walk(len(loose))
            loose[:] = random.uniform(0, 0.3) * loose + size * 10 ** random.uniform(-0.7, 0.6) * drift
        if random.random() < 0.4:
            lead[random.integers(len(lead)) :] *= np.exp(random.uniform(-1.8, 1.2) * random.choice([1, 1, 1, 4]))
        if random.random() < 0.4:
            # An amplifier that has been overloaded passes very little while it recovers.
            faint = lead[random.integers(len(lead) - int(45 * hz)) :][: int(hz * random.uniform(2, 10))]
            faint *= 10 ** random.uniform(-1.5, -0.6)
            faint += size * random.normal(0, 1) * np.exp(-np.arange(len(faint)) / hz / random.uniform(0.3, 1.5))

    def loosen(self, since: float) -> None:
        """Where faint drift is all there is, the heart is taken to have stopped: an asystole looks no different."""
        until, strength = since + self.random.uniform(8, 25), 10 ** self.random.uniform(-1.2, 0.6)
        loose = self.lead[int(since * self.hz) : int(until * self.hz)]
        loose[:] = loose[0] + self.size * strength * self._walk(len(loose))
        beating = (self.beats < since) | (self.beats > until) | (strength > _FAINT)
        self.beats, self.symbols = self.beats[beating], self.symbols[beating]

    def drift(self) -> None:
        self.lead += self.size * 10 ** self.random.uniform(-2, -0.7) * self._walk(len(self.lead))

    def _walk(self, count: int) -> Floats:
        """A random walk that strays by 1 in a second."""
        return np.asarray(_levelled(self.random.normal(size=count).cumsum()) / np.sqrt(self.hz))

    def _noise(self, count: int, band: tuple[float, float] | None = None) -> Floats:
        """Of movement or of muscle, with a standard deviation of 1."""
        band = band or _NOISE_BANDS[self.random.integers(len(_NOISE_BANDS))]
        shocks = self.random.standard_t(self.random.choice([1.5, 3, 30]), count)
        made = signal.sosfilt(signal.butter(2, band, "bandpass", fs=self.hz, output="sos"), shocks)
        return np.asarray(made / made.std())


def _seen(recording: Annotated, since: float, until: float, random: Generator) -> Floats:
    leads = np.nan_to_num(recording.leads[:, int(since * recording.hz) : int(until * recording.hz)]).astype(float)
    angle = random.uniform(0, np.pi)
    lead = np.cos(angle) * leads[0] + np.sin(angle) * leads[-1]
    return np.asarray(lead - np.median(lead))


def _levelled(piece: Floats) -> Floats:
    return np.asarray(piece - np.linspace(piece[0], piece[-1], len(piece)))
