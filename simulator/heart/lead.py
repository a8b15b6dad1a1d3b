"""One ECG lead as a sum of bell-shaped waves, after McSharry, Clifford, Tarassenko and Smith (2003)."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from pulseward.core.clock import MINUTE, SECOND
from pulseward.core.columns import Floats
from pulseward.simulator.heart.beats import Beat, Origin
from pulseward.simulator.patient import Patient
from pulseward.simulator.spells import Kind, Spell

HZ = 250
FORESIGHT = 300
"""How long before its R peak a beat begins to show."""

# Each wave's time after the R peak and its width, in ms, and its height in mV. The last is the T wave, at 60 a minute.
_P, _QRS, _T = (-160, 22, 0.13), [(-26, 8, -0.1), (0, 10, 1.1), (27, 9, -0.25)], [(215, 60, 0.1), (270, 40, 0.22)]
_VENTRICULAR = [(-38, 20, -0.35), (0, 24, -1.3), (42, 24, -0.55), (150, 55, 0.3), (235, 55, 0.55)]
_OFFSETS = np.arange(HZ) * (SECOND / HZ)
_RAIL = 5.0


class Lead:
    def __init__(self, patient: Patient, start: int) -> None:
        self._rng = rng = np.random.default_rng([patient.key, start])
        build = np.random.default_rng(patient.key)
        self._size, self._breath = build.uniform(0.8, 1.4), MINUTE / patient.baseline["resp"]
        shapes = np.array([_P, *_QRS, *_T])
        self._p, *own = (shapes * build.uniform([1, 0.9, 0.7], [1, 1.1, 1.3], shapes.shape)).tolist()
        self._qrs, self._t = own[: len(_QRS)], own[len(_QRS) :]
        self._ventricular = (_VENTRICULAR * np.array([1, 1, build.choice([-1, 1])])).tolist()
        self._drift = rng.uniform(7, 13) * SECOND
        self._waves: list[tuple[float, float, float]] = []

    def second(self, ts: int, beats: Iterable[Beat], spells: Sequence[Spell]) -> NDArray[np.float32]:
        """The samples from `ts` on, given the new beats up to `FORESIGHT` after their end."""
        times = ts + _OFFSETS
        self._waves = [wave for wave in self._waves if wave[0] + 5 * wave[1] > ts]
        for beat in beats:
            size = self._size * (1 + 0.05 * math.sin(math.tau * beat.ts / self._breath))
            self._waves += [(beat.ts + at, width, size * height) for at, width, height in self._shape(beat)]
        samples = _summed(self._waves, times) + self._rng.normal(0, 0.008, HZ)
        samples += 0.04 * np.sin(times % self._drift * (math.tau / self._drift))
        for spell in spells:
            during = (spell.start <= times) & (times < spell.end)
            if spell.kind is Kind.AF:
                samples += during * self._f_waves(times - spell.start)
            elif spell.kind is Kind.NOISE:
                samples += during * self._movement(times) * (1 + spell.strength)
            elif spell.kind is Kind.LEAD_OFF:
                samples[during] = np.inf
        return samples.clip(-_RAIL, _RAIL).astype(np.float32)

    def _shape(self, beat: Beat) -> list[Sequence[float]]:
        if beat.origin is Origin.CHAOS:
            return self._swing(beat)
        # The QT interval goes with the square root of the cycle (Bazett 1920).
        haste = math.sqrt(min(beat.rr, 1200) / SECOND)
        if beat.origin is Origin.VENTRICLE:
            return [(at * (haste + 0.2 if at > 100 else 1), width, height) for at, width, height in self._ventricular]
        waves = [*self._qrs, *((at * haste, width * haste, height) for at, width, height in self._t)]
        return [self._p, *waves] if beat.origin is Origin.SINUS else waves

    def _swing(self, beat: Beat) -> list[Sequence[float]]:
        """A wave that swells and fades, notched by the smaller wavefronts that circle beside it."""
        rng, cycle = self._rng, min(beat.rr, 300)
        swell = 0.36 + 0.12 * math.sin(beat.ts / 410) + 0.08 * math.sin(beat.ts / 970)
        up, down = swell * rng.uniform(0.4, 1.5, 2)
        notches = [(rng.uniform(-cycle, 0), rng.uniform(5, 14), rng.normal(0, 0.07)) for _ in range(5)]
        return [(-cycle / 2, cycle / 5, -down), (0, cycle / 6, up), (0, cycle, rng.normal(0, 0.12)), *notches]

    @staticmethod
    def _f_waves(elapsed: Floats) -> Floats:
        phase = math.tau * elapsed / 160 + 2 * np.sin(elapsed / 370) + 3 * np.sin(elapsed / 1130)
        waves: Floats = (0.035 + 0.015 * np.sin(elapsed / 530)) * (np.sin(phase) + 0.4 * np.sin(2 * phase))
        return waves

    def _movement(self, times: Floats) -> Floats:
        """Muscles, and electrodes that are tugged."""
        rng = self._rng
        tugs = np.column_stack(
            [rng.uniform(times[0], times[-1], 12), rng.lognormal(2.8, 1, 12), rng.normal(0, 0.7, 12)]
        )
        return _summed(tugs.tolist(), times) + rng.normal(0, rng.uniform(0.15, 0.4), HZ)


def _summed(waves: Sequence[Sequence[float]], times: Floats) -> Floats:
    centres, widths, heights = np.array(waves).reshape(-1, 3).T
    # The exponential is slow where it underflows.
    total: Floats = heights @ np.exp(-0.5 * np.minimum(((times - centres[:, None]) / widths[:, None]) ** 2, 50))
    return total
