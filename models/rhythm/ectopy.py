"""Describes a beat beside the patient's normal one, to the network that tells whether it is ventricular."""

import numpy as np

from pulseward.core.columns import Record
from pulseward.core.compiling import compiled
from pulseward.models.rhythm import families as kin
from pulseward.models.rhythm.families import BEFORE, QRS_START, QRS_STOP, SPAN
from pulseward.models.rhythm.measures import Signal, compare, contrast, mean, peak, roughness, unlikeness
from pulseward.models.rhythm.recent_beats import (
    INTERVAL,
    JOLT,
    OFF_NORMAL,
    OFF_PREVIOUS,
    PROVEN,
    SIZE,
    VENTRICULAR,
    WIDTH,
)
from pulseward.models.rhythm.trace import HZ, LENGTH, TINY

INPUTS = 46
_P_START, _P_STOP = 2, BEFORE - 9


@compiled
def _build(shape: Signal) -> tuple[float, float, float]:
    """How slow its strokes are, how long they go on, and how far the T wave opposes them."""
    base = (mean(shape, QRS_START - 2, QRS_START + 2) + mean(shape, QRS_STOP - 3, QRS_STOP + 1)) / 2
    power = slopes = spread = area = TINY**2
    for at in range(QRS_START, QRS_STOP):
        value, slope = np.float64(shape[at] - base), np.float64(shape[at + 1] - shape[at - 1])
        power, slopes, area = power + value * value, slopes + slope * slope, area + value * abs(value)
        spread += slope * slope * abs(at - BEFORE)
    t_wave = mean(shape, QRS_STOP + 2, SPAN - 10) - mean(shape, QRS_START - 4, QRS_START + 2)
    return contrast(power, slopes) / 2, contrast(spread, 3 * slopes), np.tanh(3 * t_wave * area / power**1.5)


@compiled
def describe_beat(heart: Record, at: int, middle: float, shape: Signal, aligned: Signal, inputs: Signal) -> float:
    """Adds the newest beat to its family, and returns a rule of thumb's odds that it is ventricular."""
    trace, recent, families, traits = heart.trace, heart.recent, heart.families, heart.recent.traits
    height = np.float64(trace.steepness[at])
    usual = recent.normal_interval if recent.normal_interval else 0.8
    interval = min(traits[0, INTERVAL], 2.5) if traits[0, INTERVAL] else usual
    previous = min(traits[1, INTERVAL], 2.5) if recent.count > 2 and traits[1, INTERVAL] else usual
    early = contrast(interval, usual)
    step = max(1 / (families.members[families.latest] + 1), 0.1)
    families.rest[families.latest] += step * (contrast(interval, previous) - families.rest[families.latest])

    closest, likeness, _ = kin.nearest(families, shape, 2)
    family = kin.family_for(families, closest, likeness)
    known = families.members[family] > 0
    kin.cut(trace.wave, middle + (kin.overlap(families, family, shape, 2)[1] if known else 0), aligned)
    own = families.shapes[family]
    kin.join(families, aligned, height, early, compare(aligned, own, _P_START, _P_STOP)[0] if known else 0.0, family)

    normal = families.shapes[families.normal]
    kin.cut(trace.wave, middle + kin.overlap(families, families.normal, shape, 2)[1], aligned)
    qrs, size, normal_size = compare(aligned, normal, QRS_START, QRS_STOP)
    p_wave, p_size, normal_p_size = compare(aligned, normal, _P_START, _P_STOP)
    t_wave, t_size, normal_t_size = compare(aligned, normal, QRS_STOP, SPAN)
    slowness, length, discord = _build(shape)
    own_slowness, own_length, own_discord = _build(own)
    normal_slowness, normal_length, normal_discord = _build(normal)
    off_normal, most_trust = unlikeness(qrs), families.trust[families.normal] + 1
    traits[0, OFF_NORMAL], traits[0, WIDTH], traits[0, SIZE] = off_normal, slowness, contrast(size, normal_size)
    traits[0, OFF_PREVIOUS] = unlikeness(compare(shape, recent.shape, QRS_START - 6, QRS_STOP + 6)[0])
    traits[0, JOLT] = abs(contrast(height, recent.steepness)) if recent.learned else 0.0
    timing = (
        early,
        contrast(interval, previous),
        contrast(previous, usual),
        contrast(interval, 0.8),
        recent.irregularity,
        families.early[family],
        families.early[family] - families.early[families.normal],
        families.rest[family],
    )
    difference = (
        off_normal,
        qrs,
        off_normal - recent.usual_off_normal,
        unlikeness(compare(aligned, normal, QRS_START, SPAN - 10)[0]),
        unlikeness(compare(own, normal, QRS_START, QRS_STOP)[0]),
        unlikeness(likeness),
        traits[0, OFF_PREVIOUS],
        traits[0, SIZE],
        contrast(height, families.steepness[families.normal]),
        p_wave,
        contrast(p_size, normal_p_size),
        families.p_wave[family],
        families.p_wave[families.normal],
        t_wave,
        contrast(t_size, normal_t_size),
        contrast(t_size, size),
    )
    build = (
        slowness,
        slowness - normal_slowness,
        own_slowness - normal_slowness,
        length,
        length - normal_length,
        own_length - normal_length,
        discord,
        own_discord - normal_discord,
    )
    setting = (
        np.log1p(families.members[family]),
        np.sqrt(families.trust[family] / most_trust),
        1 / most_trust,
        unlikeness(kin.precedent(families, shape, size)),
        np.sqrt(families.tenure[family] / (families.tenure[family] + families.tenure[families.normal] + 5)),
        normal_slowness,
        traits[1, VENTRICULAR] if recent.count > 1 else 0.0,
        traits[2, VENTRICULAR] if recent.count > 2 else 0.0,
        traits[2, OFF_NORMAL] - recent.usual_off_normal if recent.count > 2 else 0.0,
        traits[1, OFF_PREVIOUS] if recent.count > 2 else -3.0,
        contrast(roughness(shape, QRS_START, QRS_STOP), height),
        contrast(roughness(shape, 0, QRS_START) + roughness(shape, QRS_STOP, SPAN), height),
        contrast(peak(trace.steepness, at + HZ // 6, at + 50), height),
        traits[1, OFF_NORMAL] - recent.usual_off_normal if recent.count > 1 else 0.0,
    )
    for each, measure in enumerate(timing + difference + build + setting):
        inputs[each] = measure
    return float(1.5 * (off_normal + 1.5) - 4 * early + 3 * (slowness - normal_slowness) - 1)


@compiled
def learn(heart: Record, steepness: float, shape: Signal, may_be_normal: bool) -> None:
    """Take the newest beat, now labelled, into what is usual for the patient."""
    recent, families, newest = heart.recent, heart.families, heart.recent.traits[0]
    interval, normality = min(newest[INTERVAL], 2.5), 1 - newest[VENTRICULAR]
    if may_be_normal:
        # A shape that keeps coming on time and unhurried is a new normal, after a change of posture or conduction.
        unhurried = interval > max(0.55, 0.9 * recent.usual_interval)
        kin.credit(families, families.latest, max(normality**2, 0.25 * unhurried))
        families.tenure[families.latest] += normality**2
    recent.learned += 1
    step = max(1 / recent.learned, 0.12)
    bounded = min(steepness, 2 * recent.usual_steepness) if recent.learned > 1 else steepness
    recent.usual_steepness += step * (bounded - recent.usual_steepness)
    recent.usual_off_normal += 0.5 * step * normality * (newest[OFF_NORMAL] - recent.usual_off_normal)
    if interval and not recent.usual_interval:
        recent.usual_interval = recent.normal_interval = interval
    elif interval:
        recent.usual_interval += step * (interval - recent.usual_interval)
        step *= normality * (1 - recent.traits[1, VENTRICULAR]) + 0.05
        recent.irregularity += 0.5 * step * (min(abs(interval / recent.normal_interval - 1), 0.5) - recent.irregularity)
        recent.normal_interval += step * (interval - recent.normal_interval)
    recent.steepness, recent.stir = steepness, 0.0
    for at in range(SPAN):
        recent.shape[at] = shape[at]


@compiled
def forget_if_dwarfed(heart: Record) -> None:
    """What was learned while the electrodes were put on, or at another gain, would make every beat look like none."""
    trace, recent, families = heart.trace, heart.recent, heart.families
    # Of a heart that has been read, only a gap can hide a change of gain; anywhere else a silence is an asystole.
    share = 0.3 if recent.readable < PROVEN else 0.0 if recent.count else 0.008
    if (
        share
        and trace.seconds >= 2
        and not trace.lost
        and peak(trace.steepness, HZ, LENGTH - 8) < share * recent.usual_steepness
    ):
        recent.learned = recent.count = recent.readable = 0
        recent.usual_steepness = recent.usual_interval = recent.normal_interval = 0.0
        for family in range(kin.COUNT):
            families.members[family] = families.trust[family] = families.tenure[family] = 0.0
