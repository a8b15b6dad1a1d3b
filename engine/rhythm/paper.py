"""Draws ECG on its paper, as SVG whose unit is the millimetre: 25 to the second and 10 to the millivolt."""

import math

import numpy as np

from pulseward.core.clock import SECOND
from pulseward.core.columns import Floats
from pulseward.engine.rhythm.findings import Findings

ROW = 7 * SECOND
"""What fits across both A4 and Letter."""
_MM_PER_MS, _MM_PER_MV = 0.025, 10
_MARGIN, _WIDTH, _MARKS = 10, 185, 5
_LOWEST, _TALLEST = 20, 80


def strip(findings: Findings, start: float) -> str:
    """One row, after a calibration pulse. It grows in height to hold a tall trace, since the scale must not change."""
    stretches = []
    for segment in findings.record.segments:
        first, last = (max(math.ceil((ts - segment.ts) * segment.hz / SECOND), 0) for ts in (start, start + ROW))
        samples = segment.samples[first:last].astype(float)
        times = segment.ts - start + (first + np.arange(len(samples))) * SECOND / segment.hz
        stretches.append((np.append(times, np.nan), np.append(samples, np.nan)))
    times, samples = map(np.concatenate, zip(*stretches, strict=True))
    x, rise = _MARGIN + times * _MM_PER_MS, samples * _MM_PER_MV
    low, high = (np.nanmin(rise), np.nanmax(rise)) if np.isfinite(rise).any() else (0, 0)
    room = min(max(5 * math.ceil((high - low + 2) / 5), _LOWEST), _TALLEST)
    middle = (low + high) / 2 if high - low <= room else np.nanmedian(rise)
    height = _MARKS + room
    marks = "".join(
        f'<text x="{_MARGIN + (findings.beats[beat] - start) * _MM_PER_MS:.1f}" y="3.5"'
        + (' class="ventricular">V</text>' if findings.ventricular[beat] else ">N</text>")
        for beat in range(*np.searchsorted(findings.beats, [start, start + ROW]))
    )
    return (
        f'<svg class="strip" width="{_WIDTH}mm" height="{height}mm" viewBox="0 0 {_WIDTH} {height}" role="img" '
        f'aria-label="ECG strip"><path class="fine" d="{_grid(height, 1)}"/><path class="bold" d="{_grid(height, 5)}"/>'
        f'<path class="trace" d="M1 {height - 5}h1.5v-10h5v10h1.5{line(x, _MARKS + room / 2 + middle - rise)}"/>'
        f"{marks}</svg>"
    )


def line(x: Floats, y: Floats) -> str:
    """A path that lifts the pen at each NaN."""
    drawn = np.flatnonzero(np.isfinite(y))
    points = zip((np.diff(drawn, prepend=-2) > 1).tolist(), x[drawn].tolist(), y[drawn].tolist(), strict=True)
    return "".join(f"{'M' if lifted else ' '}{across:.2f} {down:.2f}" for lifted, across, down in points)


def _grid(height: int, step: int) -> str:
    upright = (f"M{x} 0V{height}" for x in range(0, _WIDTH + 1, step))
    return "".join([*upright, *(f"M0 {y}H{_WIDTH}" for y in range(0, height + 1, step))])
