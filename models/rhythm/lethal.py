"""Describes each second to the network that tells noise from VT, VF and asystole, and confirms what it says."""

import numpy as np

from pulseward.core.columns import Record
from pulseward.core.compiling import compiled
from pulseward.core.rhythm import Rhythm
from pulseward.models.rhythm.measures import Signal, contrast, mean, peak, roughness
from pulseward.models.rhythm.qrs import AHEAD
from pulseward.models.rhythm.recent_beats import CERTAINTY, INTERVAL, KEPT, OFF_PREVIOUS, TRAITS, VENTRICULAR
from pulseward.models.rhythm.trace import HZ, LENGTH, PAST, TINY

CLASSES = UNREADABLE, SINUS, VT, VF, ASYSTOLE = tuple(
    int(rhythm) for rhythm in (Rhythm.UNREADABLE, Rhythm.SINUS, Rhythm.VT, Rhythm.VF, Rhythm.ASYSTOLE)
)
"""The network's outputs, in order."""
RUN = 5
"""Ventricular beats in a row, at over 100 a minute, that make a VT: the definition of bedside monitors."""
ASYSTOLE_SECONDS = 4

_TEXTURES, _SECONDS = 10, 4
_STRIDE, _LAGS = 3, 48
_RUN_AT, _BEATS_AT = 0, TRAITS + 3
_TEXTURES_AT = _BEATS_AT + TRAITS
_MEASURES_AT = _TEXTURES_AT + 3 * _TEXTURES
INPUTS = _MEASURES_AT + 14
RUN_STRENGTH, SILENCE = _RUN_AT + VENTRICULAR, _MEASURES_AT
"""The inputs that say how ventricular the best run is, and for how many seconds there has been no beat."""
_REPEATS, _PERIOD = INPUTS - 3, INPUTS - 2

VERDICT = np.dtype(
    [
        ("rhythm", "i8"),
        ("since", "i8"),
        ("doubted", "i8"),  # the last tick of the last second that was unreadable, or VF
        ("settled", "i8"),  # the tick by which the amplifier will have recovered from an overload
        ("danger", "f8"),  # the evidence for VT or VF, summed over the seconds
        ("onset", "i8"),  # the tick at which that began to mount
        ("fibrillating", "?"),
        ("swamped", "?"),  # by noise, so that the shape of a beat says nothing
        ("textures", "f4", (_SECONDS, _TEXTURES)),
    ],
    align=True,
)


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
            unevenness += abs(traits[beat, INTERVAL] / interval - 1) / (RUN - 1)
            unlike += traits[beat, OFF_PREVIOUS] / (RUN - 1)
        inputs[INTERVAL], inputs[OFF_PREVIOUS] = 1 / interval, unlike
        inputs[TRAITS], inputs[TRAITS + 1], inputs[TRAITS + 2] = weakest, unevenness, 1.0


@compiled
def describe_second(heart: Record, coarse: Signal, echoes: Signal, inputs: Signal) -> None:
    trace, recent, textures, traits = heart.trace, heart.recent, heart.verdict.textures, heart.recent.traits
    now = (trace.seconds + 1) * HZ - AHEAD
    _describe_run(recent, now, inputs)
    kept, count, unevenness, certainty = min(recent.count, KEPT), 0, 0.0, 0.0
    while count < kept and recent.ticks[count] > now - 3.5 * HZ:
        count += 1
    for trait in range(TRAITS):
        total = 0.0
        for beat in range(count):
            total += min(traits[beat, trait], 2.5)
        inputs[_BEATS_AT + trait] = total / max(count, 1)
    for beat in range(kept):
        certainty += traits[beat, CERTAINTY] / kept
        if beat + 1 < count and traits[beat + 1, INTERVAL]:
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


@compiled
def confirm(heart: Record, inputs: Signal, odds: Signal) -> None:
    """Settle the rhythm of the second that has just ended, from the network's odds for each of `CLASSES`."""
    trace, recent, verdict = heart.trace, heart.recent, heart.verdict
    normal = heart.families.shapes[heart.families.normal]
    end, top, total = (trace.seconds + 1) * HZ, max(odds[0], odds[1], odds[2], odds[3], odds[4]), 0.0
    for each in range(len(CLASSES)):
        odds[each] = np.exp(odds[each] - top)
        total += odds[each]
    noise, vt, vf, asystole = odds[0] / total, odds[2] / total, odds[3] / total, odds[4] / total
    lost, last_beat = trace.lost > 0.2, int(recent.ticks[0]) if recent.count else 0

    if not verdict.danger:
        verdict.onset = max(end - 2 * HZ, 0)
    verdict.danger = min(max(verdict.danger + (0.0 if lost else vt + vf) - 0.45, 0.0), 2.0)
    # The annotators drew no sharp line between the two, but a wave that repeats itself at under 200 a minute is VT.
    organised = inputs[_REPEATS] > 0.7 and inputs[_PERIOD] > 0
    verdict.fibrillating = vf > (0.25 if verdict.fibrillating else 0.5) and not (lost or organised)
    verdict.swamped = noise > 0.9
    run = inputs[RUN_STRENGTH] > 0.7 and inputs[TRAITS] > 0.2 and vt + vf > 0.5
    # An episode outlasts a few doubtful seconds, since VF waxes and wanes and must not be taken for noise.
    sustained = verdict.danger > 1.2 and vt + vf > 0.3
    if verdict.rhythm in (VT, VF):
        sustained |= verdict.danger > 0 and odds[1] / total < 0.5 and asystole < 0.5
    # The last half second has not been searched for beats, but if it is calm it has none.
    calm = peak(trace.steepness, LENGTH - AHEAD - 8, LENGTH - 7) < 0.15 * recent.usual_steepness
    silent = end - (8 if calm else AHEAD) - max(last_beat, trace.broken) >= ASYSTOLE_SECONDS * HZ
    stood_still, recent.pause = recent.pause >= ASYSTOLE_SECONDS, 0.0
    # An amplifier that was thrown off its range passes nothing for some seconds, however well the heart beats.
    if trace.swing > 1.2 * peak(normal, 0, len(normal)) and recent.learned and end - last_beat < 2.5 * HZ:
        verdict.settled = end + 4 * HZ
    recovering = end - verdict.settled < ASYSTOLE_SECONDS * HZ and verdict.settled > max(last_beat + 3 * HZ, 0)
    # A loose lead picks up the mains, which the filters leave looking like a quiet heart.
    humming = trace.hum / HZ > 0.3 * recent.usual_steepness

    began = end - HZ
    if lost:
        rhythm = UNREADABLE
    elif run or sustained:
        bias = 0.2 if verdict.rhythm == VF else 3.0 if verdict.rhythm == VT else 1.0
        rhythm = VF if vf > bias * vt and not organised else VT
        began = began if verdict.rhythm in (VT, VF) else verdict.onset
    elif silent and recent.learned > 3 and not (humming or recovering) and asystole > 0.3:
        rhythm, began = ASYSTOLE, max(last_beat, trace.broken)
    elif stood_still:
        rhythm, began = ASYSTOLE, int(recent.ticks[1])
    elif noise > 0.5 or silent or (recovering and end - last_beat > 2.5 * HZ) or not recent.count:
        rhythm = UNREADABLE
    else:
        rhythm = SINUS
    if rhythm in (UNREADABLE, VF):
        verdict.doubted = end
    if rhythm != verdict.rhythm or not trace.seconds:
        verdict.rhythm, verdict.since = rhythm, max(trace.anchor + 1000 * began // HZ, verdict.since)
