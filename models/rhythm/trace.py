"""Turns samples at any rate into the last four seconds of a filtered trace, at one rate."""

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from pulseward.core.columns import Floats, Record
from pulseward.core.compiling import compiled, inlined

HZ = 120
"""Ticks a second: below every rate that is taken, and averaging over a tick cancels twice the mains frequency."""
PAST, LENGTH = 3 * HZ, 4 * HZ
"""Three whole seconds are kept before the one that is being filled."""
AHEAD = HZ // 2
"""Ticks that are awaited after a peak, so that a P wave can be told by the beat that follows it."""
LAG = 1.4
"""Ticks by which resampling and filtering delay a QRS complex."""
TINY = 1e-18
"""Keeps a ratio finite. No amplitude is ever compared with a fixed one, since the gain is unknown."""
ASYSTOLE_TICKS = 4 * HZ
LONGEST_BREAK = 10
"""Seconds of lost signal, after which what came before says nothing of what follows."""

_BASELINE, _MAINS, _ENVELOPE = 0, 1, 3
_SECTIONS = np.vstack(
    [
        signal.butter(2, 0.8, "highpass", fs=HZ, output="sos"),
        signal.cheby2(4, 40, 48, fs=HZ, output="sos"),
        signal.bessel(2, 5, fs=HZ, norm="mag", output="sos"),
    ]
)
_ENVELOPE_LAG = 7
_ALONE = 13
_LARGEST = 1e10
_SEAMS = 8

TRACE = np.dtype(
    [
        ("anchor", "i8"),  # the time of tick 0, had nothing been cut out at the seams
        ("hz", "f8"),
        ("seconds", "i8"),  # whole ones since the anchor
        ("filled", "i8"),  # ticks of the current second
        ("part", "f8"),  # of the current tick, in units of which a sample has HZ and a tick `hz`
        ("area", "f8"),
        ("offset", "f8"),
        ("held", "f8"),  # the last sample that was not lost, less the offset
        ("still", "i8"),  # samples since the last change
        ("missing", "i8"),  # samples since the last that was not lost
        ("broken", "i8"),  # the last tick with a lost sample, at a seam or in a flat line
        ("seams", "i8", _SEAMS),  # the ticks at which the signal came back, the newest first
        ("skipped", "i8", _SEAMS),  # the milliseconds that were cut out at each
        ("quiet_since", "i8"),  # the tick since which there has been neither a beat nor a break
        ("quiet_before", "f8"),  # the ticks that count as beatless between the last beat and the last break
        ("drift", "f8"),  # the baseline that was taken out
        ("delays", "f8", (len(_SECTIONS), 2)),
        ("wave", "f4", LENGTH),
        ("steepness", "f4", LENGTH),  # the envelope of the wave's slope, which peaks at each QRS complex
        # Sums over the current second.
        ("lost", "f8"),
        ("clipped", "f8"),
        ("wander", "f8"),
        ("hum", "f8"),
        ("rise", "f8"),  # of the baseline
        ("swing", "f8"),  # the greatest size of `rise`
    ],
    align=True,
)


@compiled
def restart(trace: Record, ts: int, hz: float) -> None:
    trace.anchor, trace.hz, trace.missing = ts, hz, int(hz)
    trace.seconds = trace.filled = trace.still = trace.broken = trace.quiet_since = 0
    trace.part = trace.area = trace.held = trace.drift = trace.quiet_before = 0.0
    _clear_sums(trace)
    for seam in range(_SEAMS):
        trace.seams[seam] = trace.skipped[seam] = 0
    for section in range(len(_SECTIONS)):
        trace.delays[section, 0] = trace.delays[section, 1] = 0.0
    for at in range(LENGTH):
        trace.wave[at] = trace.steepness[at] = 0.0


@compiled
def bridge(trace: Record, ts: int, hz: float) -> bool:
    """Go on at `ts` as if a short break had been cut out, so that evidence adds up across it. False if it is long."""
    now = trace.seconds * HZ + trace.filled
    skipped = ts - time_of(trace, now)
    # An unsteady clock can put the next sample a little before the last.
    if not (trace.hz and -1000 < skipped <= 1000 * LONGEST_BREAK):
        return False
    _mark_seam(trace)
    trace.skipped[0] += skipped
    trace.anchor, trace.hz, trace.missing = trace.anchor + skipped, hz, max(trace.missing, int(hz))
    trace.part = trace.area = 0.0
    _break_off(trace)
    return True


@compiled
def _mark_seam(trace: Record) -> None:
    now = trace.seconds * HZ + trace.filled
    if trace.seams[0] < now:
        for seam in range(_SEAMS - 1, 0, -1):
            trace.seams[seam], trace.skipped[seam] = trace.seams[seam - 1], trace.skipped[seam - 1]
        trace.seams[0], trace.skipped[0] = now, 0


@compiled
def time_of(trace: Record, tick: float) -> int:
    ts: int = trace.anchor + round(1000 * tick / HZ)
    for seam in range(_SEAMS):
        ts -= trace.skipped[seam] * (trace.seams[seam] > tick)
    return ts


@compiled
def has_seam(trace: Record, since: float, until: float) -> bool:
    found = False
    for seam in trace.seams:
        found |= max(since, 0) < seam <= until
    return found


@compiled
def beatless(trace: Record, until: int) -> float:
    """The ticks for which the heart has been seen not to beat."""
    return float(trace.quiet_before + until - trace.quiet_since)


@compiled
def end_silence(trace: Record, tick: int) -> None:
    """At a beat, or where the lead would not have shown one."""
    trace.quiet_since, trace.quiet_before = max(tick, trace.broken), 0.0


@compiled
def _break_off(trace: Record) -> None:
    """A break may hide a beat, so it takes a second off the silence before it.

    It leaves a third at least, or frequent breaks would hide an asystole; and it casts no doubt on one that is proven.
    """
    now = trace.seconds * HZ + trace.filled
    quiet = now - trace.quiet_since
    trace.quiet_before += quiet if beatless(trace, now) >= ASYSTOLE_TICKS else max(quiet - HZ, quiet / 3)
    trace.quiet_since = trace.broken = now


@compiled
def fill(trace: Record, samples: NDArray[np.float32], start: int, stop: int) -> tuple[int, bool]:
    """Take samples until the second is whole or a peak lies `AHEAD` ticks back: the next position, and if one does.

    Whatever is decided is decided at these halts, which do not depend on where the segments end.
    """
    wave, steepness, delays, hz = trace.wave, trace.steepness, trace.delays, trace.hz
    part, area, held, still, missing = trace.part, trace.area, trace.held, trace.still, trace.missing
    peaked = False
    while start < stop and trace.filled < HZ and not peaked:
        sample = np.float64(samples[start])
        start += 1
        if abs(sample) < _LARGEST:
            if missing > hz / 4:
                # A lead comes back at another level, and the step would ring in the filters.
                trace.offset = sample - held
                _mark_seam(trace)
            sample -= trace.offset
            held, still, missing = sample, (still + 1) * (sample == held), 0
        else:
            missing += 1
            trace.lost += 1 / hz
            _break_off(trace)
            trace.quiet_before *= missing < LONGEST_BREAK * hz
        part += HZ
        area += HZ * held
        if part < hz:
            continue
        part -= hz
        mean, area = (area - part * held) / hz, part * held
        level = _filtered(delays, _BASELINE, mean)
        smooth = _filtered(delays, _MAINS + 1, _filtered(delays, _MAINS, level))
        at = PAST + trace.filled
        wave[at] = smooth
        slope = smooth - wave[at - 4]
        steepness[at - _ENVELOPE_LAG] = np.sqrt(abs(_filtered(delays, _ENVELOPE, slope * slope)))
        trace.wander += abs(mean - level - trace.drift)
        trace.rise += mean - level - trace.drift
        trace.drift, trace.swing = mean - level, max(trace.swing, abs(trace.rise))
        trace.hum += abs(level - smooth)
        if still > hz / 30:
            trace.clipped += smooth * smooth
            if still > 2 * hz:
                trace.lost += 1 / HZ
                trace.broken = trace.seconds * HZ + trace.filled
                end_silence(trace, trace.broken)
        trace.filled += 1
        peaked = _is_peak(steepness, at - AHEAD)
    trace.part, trace.area, trace.held, trace.still, trace.missing = part, area, held, still, missing
    return start, peaked


@compiled
def turn(trace: Record) -> None:
    """Make room for the next second."""
    wave, steepness = trace.wave, trace.steepness
    for at in range(PAST):
        wave[at], steepness[at] = wave[at + HZ], steepness[at + HZ]
    trace.seconds += 1
    trace.filled = 0
    _clear_sums(trace)


@compiled
def _clear_sums(trace: Record) -> None:
    trace.lost = trace.clipped = trace.wander = trace.hum = trace.rise = trace.swing = 0.0


@inlined
def first_tick(trace: Record) -> int:
    """Of `wave`, counted from the anchor."""
    return int(trace.seconds * HZ - PAST)


@inlined
def _is_peak(steepness: NDArray[np.float32], at: int) -> bool:
    """The steepest for a tenth of a second either way."""
    reach = 1
    while reach <= _ALONE and steepness[at - reach] < steepness[at] >= steepness[at + reach]:
        reach += 1
    return reach > _ALONE


@inlined
def _filtered(delays: Floats, section: int, value: float) -> float:
    """One biquad, in transposed direct form II as scipy's `sosfilt` has it."""
    result: float = _SECTIONS[section, 0] * value + delays[section, 0]
    delays[section, 0] = _SECTIONS[section, 1] * value + delays[section, 1] - _SECTIONS[section, 4] * result
    delays[section, 1] = _SECTIONS[section, 2] * value - _SECTIONS[section, 5] * result
    return result
