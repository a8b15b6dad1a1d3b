"""Describes each second to the network that tells noise from VT, VF and asystole."""

import numpy as np

from pulseward.core.columns import Record
from pulseward.core.compiling import compiled
from pulseward.models.rhythm.measures import Signal, contrast, mean, peak, roughness
from pulseward.models.rhythm.recent_beats import CERTAINTY, INTERVAL, KEPT, OFF_PREVIOUS, TRAITS, VENTRICULAR
from pulseward.models.rhythm.trace import AHEAD, HZ, LENGTH, PAST, TINY

RUN = 5
"""Ventricular beats in a row, at over 100 a minute, that make a VT: the definition of bedside monitors."""

_TEXTURES, _SECONDS = 10, 4
_STRIDE, _LAGS = 3, 48
_BEATS_AT = TRAITS + 3
_TEXTURES_AT = _BEATS_AT + TRAITS
_MEASURES_AT = _TEXTURES_AT + 3 * _TEXTURES
INPUTS = _MEASURES_AT + 14
# The inputs that the verdict consults too.
RUN_STRENGTH, RUN_RATE, RUN_WEAKEST = VENTRICULAR, INTERVAL, TRAITS
BEATS_CERTAINTY, BEATS_INTERVAL = _BEATS_AT + CERTAINTY, _BEATS_AT + INTERVAL
SILENCE, TROUGH, ECHO, PERIOD = _MEASURES_AT, INPUTS - 4, INPUTS - 3, INPUTS - 2

TEXTURES = np.dtype(("f4", (_SECONDS, _TEXTURES)))
"""Of the last few seconds, the newest first."""


@compiled
def _note_texture(heart: Record) -> None:
    """Of the second that has just ended."""
    trace, textures, families = heart.trace, heart.verdict.textures, heart.families
    wave, steepness, centre = trace.wave, trace.steepness, mean(trace.wave, PAST, LENGTH)
    start, stop = PAST - 8, LENGTH - 8
    highest, typical = peak(steepness, start, stop), mean(steepness, start, stop)
    size = power = travel = quiet = 0.0
    for at in range(start, stop):
        value = np.float64(wave[at]) - centre
        size, power, travel = size + abs(value), power + value * value, travel + abs(wave[at] - wave[at - 1])
        quiet += steepness[at] < 0.2 * highest
    spread, normal = np.sqrt(power / HZ), families.steepness[families.normal] if heart.recent.learned else highest
    texture = (
        contrast(highest, normal),
        contrast(spread, np.sqrt(families.power[families.normal]) if heart.recent.learned else 5 * spread),
        contrast(highest, typical),
        contrast(size / HZ, spread),
        contrast(peak(wave, start, stop), spread),
        contrast(travel, size),
        contrast(roughness(wave, start, stop), travel / HZ),
        contrast(trace.wander, size),
        quiet / HZ,
        min(trace.clipped / (power + TINY**2), 1.0),
    )
    for each, measure in enumerate(texture):
        for second in range(_SECONDS - 1, 0, -1):
            textures[second, each] = textures[second - 1, each] if trace.seconds else measure
        textures[0, each] = measure


@compiled
def _periodicity(wave: Signal, coarse: Signal, echoes: Signal) -> tuple[float, float, float, float, float]:
    """Of the last three seconds' autocorrelation: its first zero, its trough, and its first and highest peaks."""
    count, scale = PAST // _STRIDE, 1 / (peak(wave, HZ, LENGTH) + TINY)
    for at in range(count + _LAGS):
        start = HZ + _STRIDE * at
        coarse[at] = (wave[start] + wave[start + 1] + wave[start + 2]) * scale if at < count else 0.0
    for lag in range(_LAGS):
        echoes[lag] = 0.0
    for at in range(count):
        value, later = coarse[at], coarse[at:]
        for lag in range(_LAGS):
            echoes[lag] += value * later[lag]
    zero, period, trough, first, best = 0.0, 0, 0.0, 0.0, 0.0
    for lag in range(1, _LAGS - 1):
        echo = echoes[lag] / (echoes[0] + TINY) * count / (count - lag)
        trough = min(trough, echo)
        if not zero and echo < 0:
            zero = lag + echoes[lag] / (echoes[lag - 1] - echoes[lag])
        if zero and echo > 0 and echoes[lag - 1] < echoes[lag] >= echoes[lag + 1]:
            best = max(best, echo)
            if echo > 1.3 * first:
                period, first = lag, echo
    return contrast(zero if zero else _LAGS, 3.0), trough, first, contrast(period if period else _LAGS, 12.0), best


@compiled
def _describe_run(recent: Record, now: int, inputs: Signal) -> None:
    """The most ventricular of the fast runs that ended in the last two seconds; zeros if there is none."""
    traits, strongest = recent.traits, 0.0
    for each in range(_BEATS_AT):
        inputs[each] = 0.0
    for last in range(min(recent.count, KEPT) - RUN + 1):
        interval = (recent.ticks[last] - recent.ticks[last + RUN - 1]) / HZ / (RUN - 1)
        strength, weakest, unevenness, unlike = 0.0, 1.0, 0.0, 0.0
        for beat in range(last, last + RUN):
            strength, weakest = strength + traits[beat, VENTRICULAR], min(weakest, traits[beat, VENTRICULAR])
        if recent.ticks[last] < now - 2 * HZ or interval > 0.63 or strength <= strongest:
            continue
        strongest = strength
        for trait in range(TRAITS):
            total = 0.0
            for beat in range(last, last + RUN):
                total += traits[beat, trait]
            inputs[trait] = total / RUN
        for beat in range(last, last + RUN - 1):
            unevenness += abs(traits[beat, INTERVAL] / interval - 1) / (RUN - 1) if traits[beat, INTERVAL] else 0.0
            unlike += traits[beat, OFF_PREVIOUS] / (RUN - 1)
        inputs[RUN_RATE], inputs[OFF_PREVIOUS] = 1 / interval, unlike
        inputs[RUN_WEAKEST], inputs[TRAITS + 1], inputs[TRAITS + 2] = weakest, unevenness, 1.0


@compiled
def describe_second(heart: Record, coarse: Signal, echoes: Signal, inputs: Signal) -> None:
    trace, recent, textures, traits = heart.trace, heart.recent, heart.verdict.textures, heart.recent.traits
    now = (trace.seconds + 1) * HZ - AHEAD
    _describe_run(recent, now, inputs)
    kept, count, unevenness, certainty = min(recent.count, KEPT), 0, 0.0, 0.0
    while count < kept and recent.ticks[count] > now - 3.5 * HZ:
        count += 1
    timed = np.count_nonzero(traits[:count, INTERVAL])
    for trait in range(TRAITS):
        total = 0.0
        for beat in range(count):
            total += min(traits[beat, trait], 2.5)
        inputs[_BEATS_AT + trait] = total / max(timed if trait == INTERVAL else count, 1)
    for beat in range(kept):
        certainty += traits[beat, CERTAINTY] / kept
        if beat + 1 < count and traits[beat, INTERVAL] and traits[beat + 1, INTERVAL]:
            unevenness += abs(contrast(traits[beat, INTERVAL], traits[beat + 1, INTERVAL])) / (count - 1)
    _note_texture(heart)
    for each in range(_TEXTURES):
        inputs[_TEXTURES_AT + each] = textures[0, each]
        inputs[_TEXTURES_AT + _TEXTURES + each] = textures[1, each]
        inputs[_TEXTURES_AT + 2 * _TEXTURES + each] = (textures[2, each] + textures[3, each]) / 2
    zero, trough, first, period, best = _periodicity(trace.wave, coarse, echoes)
    measures = (
        min((now - (recent.ticks[0] if recent.count else 0.0)) / HZ, 5.0),
        np.sqrt(count),
        unevenness,
        certainty,
        contrast(recent.stir + 0.02 * recent.usual_steepness, recent.usual_steepness) if recent.learned else 0.0,
        recent.usual_off_normal,
        contrast(recent.normal_interval, 0.8) if recent.normal_interval else 0.0,
        1 / (1 + heart.families.trust[heart.families.normal]),
        1 / (1 + min(trace.seconds, 4)),
        zero,
        trough,
        first,
        period,
        best,
    )
    for each, measure in enumerate(measures):
        inputs[_MEASURES_AT + each] = measure
