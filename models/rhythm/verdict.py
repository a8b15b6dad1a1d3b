"""Settles the rhythm of each second: the network's opinion, held to the clinical definitions and confirmed in time."""

import numpy as np

from pulseward.core.columns import Record
from pulseward.core.compiling import compiled
from pulseward.core.rhythm import Rhythm
from pulseward.models.rhythm import lethal
from pulseward.models.rhythm.measures import Signal, peak
from pulseward.models.rhythm.recent_beats import PROVEN
from pulseward.models.rhythm.trace import AHEAD, ASYSTOLE_TICKS, HZ, LENGTH, PAST, beatless, end_silence, time_of

CLASSES = UNREADABLE, SINUS, VT, VF, ASYSTOLE = tuple(
    int(rhythm) for rhythm in (Rhythm.UNREADABLE, Rhythm.SINUS, Rhythm.VT, Rhythm.VF, Rhythm.ASYSTOLE)
)
"""The network's outputs, in order."""
_FAST, _FLUTTER = 0.11, -0.13
"""The input `PERIOD` at about 180 and 230 waves a minute."""

VERDICT = np.dtype(
    [
        ("rhythm", "i8"),
        ("since", "i8"),
        ("doubted", "i8"),  # the last tick of the last second that was unreadable, or VF
        ("settled", "i8"),  # the tick by which the amplifier will have recovered from an overload
        ("danger", "f8"),  # the evidence for VT or VF, summed over the seconds
        ("onset", "i8"),  # the tick at which that began to mount
        ("chaos", "f8"),  # from 0 if that is for VT to 1 if for VF
        ("textures", lethal.TEXTURES),
        ("fibrillating", "?"),  # or about to be confirmed so: the waves are not beats
        ("swamped", "?"),  # by noise, so that the shape of a beat says nothing
    ],
    align=True,
)


@compiled
def start_afresh(verdict: Record, ts: int) -> None:
    verdict.rhythm, verdict.since, verdict.danger = UNREADABLE, ts, 0.0
    verdict.doubted = verdict.settled = 0
    verdict.fibrillating = verdict.swamped = False


@compiled
def settle(heart: Record, inputs: Signal, odds: Signal) -> None:
    """The second that has just ended, from the network's inputs and its odds for each of `CLASSES`."""
    trace, recent, verdict, end = heart.trace, heart.recent, heart.verdict, (heart.trace.seconds + 1) * HZ
    noise, sinus, vt, vf, asystole = _chances(odds)
    only_hum = trace.hum / HZ > 4 * peak(trace.wave, PAST, LENGTH)
    blind = only_hum or trace.lost > 0.2
    if only_hum:
        end_silence(trace, end)
    if blind:
        noise, sinus, vt, vf, asystole = 1.0, 0.0, 0.0, 0.0, 0.0
        trace.broken = end
    tachyarrhythmia = _weigh_danger(verdict, end, inputs, sinus + asystole, vt, vf) and not blind
    quiet_since = end - int(beatless(trace, end))
    silent, trusted = _weigh_silence(heart, end, quiet_since)
    # Below about a twelfth of the normal beat, a ripple is an asystole whatever it resembles.
    normal = heart.families.shapes[heart.families.normal]
    if (
        silent
        and trusted
        and not blind
        and peak(trace.wave, LENGTH - 2 * HZ, LENGTH) < 0.08 * peak(normal, 0, len(normal))
    ):
        tachyarrhythmia, asystole = False, 1.0

    began = end - HZ
    if tachyarrhythmia:
        rhythm = VF if verdict.chaos > (0.3 if verdict.rhythm == VF else 0.7 if verdict.rhythm == VT else 0.5) else VT
        began = began if verdict.rhythm in (VT, VF) else verdict.onset
    elif silent and trusted and asystole > (0.02 if verdict.rhythm == ASYSTOLE else 0.2):
        rhythm, began = ASYSTOLE, quiet_since
    elif recent.pause * HZ >= ASYSTOLE_TICKS:
        rhythm, began = ASYSTOLE, int(recent.ticks[1])
    elif noise > 0.5 or silent or not recent.count or (not trusted and end - quiet_since > 2.5 * HZ):
        rhythm = UNREADABLE
    else:
        rhythm = SINUS

    if rhythm != verdict.rhythm:
        verdict.rhythm, verdict.since = rhythm, max(time_of(trace, began), verdict.since)
    if recent.readable < PROVEN and trace.lost < 0.2:
        recent.readable = 0 if rhythm == UNREADABLE else recent.readable + 1
    if rhythm in (UNREADABLE, VF):
        verdict.doubted = end
    # A fast sine wave has no complexes to mark, whatever it is called.
    sine = inputs[lethal.TROUGH] < -0.45 and inputs[lethal.PERIOD] < _FAST and verdict.danger > 1.2
    verdict.fibrillating = vt + vf > 0.6 and (sine or rhythm == VF or (rhythm != VT and verdict.chaos > 0.6))
    verdict.swamped, recent.pause = noise > 0.9, 0.0


@compiled
def awaited(heart: Record) -> float:
    """The ticks for which there has surely been no beat, as a second ends."""
    trace = heart.trace
    # The last half second has not been searched for beats, but if it is calm it has none.
    calm = peak(trace.steepness, LENGTH - AHEAD - 8, LENGTH - 7) < 0.15 * heart.recent.usual_steepness
    return beatless(trace, (trace.seconds + 1) * HZ - (8 if calm else AHEAD))


@compiled
def _chances(odds: Signal) -> tuple[float, float, float, float, float]:
    top, total = max(odds[0], odds[1], odds[2], odds[3], odds[4]), 0.0
    for each in range(len(CLASSES)):
        odds[each] = np.exp(odds[each] - top)
        total += odds[each]
    return odds[0] / total, odds[1] / total, odds[2] / total, odds[3] / total, odds[4] / total


@compiled
def _weigh_danger(verdict: Record, end: int, inputs: Signal, other: float, vt: float, vf: float) -> bool:
    """Whether VT or VF is confirmed: by a run of ventricular beats, or by three seconds or so that look like one."""
    # The annotators drew no sharp line between the two, so a wave that repeats itself is judged by its rate.
    chaos = vf / (vt + vf + 1e-6)
    if inputs[lethal.ECHO] > (0.3 if inputs[lethal.PERIOD] < _FLUTTER else 0.7):
        chaos = 1.0 if inputs[lethal.PERIOD] < _FLUTTER else 0.0
    if not verdict.danger:
        verdict.onset, verdict.chaos = max(end - 2 * HZ, 0), chaos
    verdict.chaos += (0.25 if verdict.rhythm in (VT, VF) else 0.6) * (vt + vf) * (chaos - verdict.chaos)
    verdict.danger = min(max(verdict.danger + vt + vf - 0.45, 0.0), 2.0)

    ventricular = inputs[lethal.RUN_STRENGTH] > 0.7 and inputs[lethal.RUN_WEAKEST] > 0.25
    # The beats of a fast run merge, so that some are missed or mislabelled.
    mostly_ventricular = inputs[lethal.RUN_STRENGTH] > 0.55 and inputs[lethal.RUN_RATE] > 150 / 60
    if (ventricular or mostly_ventricular) and inputs[lethal.RUN_RATE] > 100 / 60 and vt + vf > 0.5:
        return True
    if verdict.rhythm in (VT, VF):
        # An episode outlasts a few doubtful seconds, since VF waxes and wanes and must not be taken for noise.
        return bool(verdict.danger > 0 and other < 0.6)
    # Clear beats that are not fast speak for themselves: without a run among them there is no VT.
    orderly = inputs[lethal.BEATS_CERTAINTY] > 0.93 and inputs[lethal.BEATS_INTERVAL] > 60 / 140 and vf < 0.5
    return bool(verdict.danger > 1.2 and vt + vf > 0.3 and not orderly)


@compiled
def _weigh_silence(heart: Record, end: int, quiet_since: int) -> tuple[bool, bool]:
    """Whether there has been no beat for as long as makes an asystole, and whether one would have been seen."""
    trace, recent, verdict = heart.trace, heart.recent, heart.verdict
    normal = heart.families.shapes[heart.families.normal]
    silent = awaited(heart) >= ASYSTOLE_TICKS
    # An amplifier that was thrown off its range passes nothing for some seconds, however well the heart beats.
    if recent.learned and trace.swing > 1.2 * peak(normal, 0, len(normal)) and end - quiet_since < 2.5 * HZ:
        verdict.settled = end + 5 * HZ
    recovering = verdict.settled > max(end - ASYSTOLE_TICKS, quiet_since + 4 * HZ)
    # A loose lead picks up the mains, which the filters leave looking like a quiet heart.
    humming = trace.hum / HZ > 0.3 * recent.usual_steepness
    return silent, recent.readable >= PROVEN and recent.learned > 3 and not (recovering or humming)
