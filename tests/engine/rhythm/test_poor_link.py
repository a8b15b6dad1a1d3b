"""A link that loses segments or stamps them unsteadily neither hides a lethal rhythm nor makes one up."""

import numpy as np
import pytest
from patches import ecg, whole

from pulseward.core.rhythm import Rhythm
from pulseward.engine.rhythm.lanes import WaveformLane
from pulseward.engine.rhythm.stitching import Stitcher

START, ONSET = 1_772_359_200_000, 30
LETHAL = [Rhythm.VT, Rhythm.VF, Rhythm.ASYSTOLE]
# Each link's segment length and jitter in milliseconds, and the seconds within which a danger must be told.
LINKS = {
    "every fourth lost": (1000, 0, 10),
    "a quarter lost": (1000, 0, 12),
    "a quarter lost in bursts": (1000, 0, 15),
    "a quarter lost of short ones": (200, 0, 20),
    "a quarter sent as nulls": (1000, 0, 15),
    "jitter": (1000, 250, 7),
    "jitter and a quarter lost": (1000, 250, 12),
}


def over(link, signal, seed):
    dice, (length, jitter, _) = np.random.default_rng(seed), LINKS[link]
    size = round(signal.hz * length / 1000)
    places = np.arange(len(signal.samples) // size)
    burst = 3 if "bursts" in link else 1
    turn = np.full(len(places), seed % 4) if "every" in link else dice.integers(4, size=len(places))
    lost = (places // burst % 4 == turn[places // burst // 4]) & ("lost" in link or "nulls" in link)
    for place in places[~lost | ("nulls" in link)].tolist():
        samples = signal.samples[place * size :][:size] * np.float32(np.nan if lost[place] else 1)
        yield signal._replace(ts=START + place * length + int(dice.integers(-jitter, jitter + 1)), samples=samples)


def read(segments):
    return WaveformLane().read(Stitcher().stitch(segments)[0])


def heart(rate, seconds, seed):
    """Each wave is its time from the R wave, its width and its height."""
    dice, t = np.random.default_rng(seed), np.arange(250 * seconds) / 250
    beats = np.cumsum(60 / rate * dice.normal(1, 0.02, rate * seconds // 50))
    offset = t - beats[np.searchsorted((beats[1:] + beats[:-1]) / 2, t)]
    waves = (-0.15, 0.025, 0.12), (0, 0.011, 1.1), (0.028, 0.01, -0.25), (0.18, 0.04, 0.28)
    samples = sum(size * np.exp(-0.5 * ((offset - at) / width) ** 2) for at, width, size in waves)
    samples += 0.1 * np.sin(1.3 * t) + dice.normal(0, 0.01, len(t))
    return ecg(START, 1)[0]._replace(hz=250.0, samples=samples.astype(np.float32)), START + 1000 * beats


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("kind", ["asystole", "vt", "vf"])
def test_a_lethal_rhythm_is_told_promptly_and_never_seems_to_pass(kind, link):
    for seed in range(8):
        rhythms = read(over(link, whole(ecg(START, 70, (kind, ONSET, 40), seed=seed)), seed)).rhythms
        times, lethal = (rhythms.ts - START) / 1000, np.isin(rhythms.rhythm, LETHAL)
        assert ONSET < times[lethal].min(initial=np.inf) <= ONSET + LINKS[link][2], seed
        seems_well = ~lethal & (rhythms.rhythm != Rhythm.UNREADABLE) & (times > times[lethal][0])
        assert len(np.unique(times[seems_well].astype(int))) < 10, seed


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("rate", [35, 50, 75, 130])
def test_a_beating_heart_shows_no_lethal_rhythm_no_pause_and_its_own_rate(rate, link):
    for seed in range(8):
        found = read(over(link, heart(rate, 300, seed)[0], seed))
        assert not np.isin(found.rhythms.rhythm, LETHAL).any(), seed
        assert not (found.beats.rr >= 3000).any(), seed
        rates = found.rate[np.isfinite(found.rate)]
        assert np.sum(abs(rates / rate - 1) > 0.15) < 15, seed


@pytest.mark.parametrize("link", ["a quarter lost", "a quarter lost of short ones"])
def test_beats_keep_their_times_and_no_interval_spans_a_loss(link):
    signal, truth = heart(75, 120, 0)
    beats = read(over(link, signal, 0)).beats
    assert np.mean(abs(beats.ts[:, None] - truth).min(axis=1) < 50) > 0.9
    assert not (beats.rr > 1000).any()
    assert beats.ventricular.mean() < 0.02


@pytest.mark.parametrize("seed", range(3))
def test_what_came_gives_the_same_to_the_bit_however_it_is_cut(seed):
    dice, signal = np.random.default_rng(seed), whole(ecg(START, 70, ("vt", 15, 15), ("asystole", 45, 15), seed=seed))
    came = list(over("a quarter lost", signal, seed))
    finer = [part for each in came for part in each.split(each.ts + dice.integers(4, 996))]
    ours, theirs = read(came), read(finer)
    np.testing.assert_equal((ours.beats, ours.rhythms, ours.rate), (theirs.beats, theirs.rhythms, theirs.rate))
