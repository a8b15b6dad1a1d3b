"""Two models on the same patients, and whether one is clearly the worse."""

from typing import NamedTuple

import msgspec
import numpy as np

from pulseward.core.columns import Flags, Floats
from pulseward.models.cad.metrics import auroc

FEWEST = 10
"""Patients of each outcome."""
MARGIN = 0.02
"""Of AUROC or Brier score. With enough patients any difference is certain, but a smaller one does not matter."""
_RESAMPLES = 300
_BACKWARDS = 0.35
"""AUROC. A model that merely knows nothing has about 0.5."""


class Standing(NamedTuple):
    auroc: float
    brier: float
    is_clearly_worse: bool


class Comparison(msgspec.Struct, frozen=True):
    patients: str
    """Who they were, in words that follow "on"."""
    first: Standing
    second: Standing

    @property
    def is_at_odds(self) -> bool:
        """One of the two ranks the well above the ill, so they were not taught the same thing."""
        return min(self.first.auroc, self.second.auroc) < _BACKWARDS

    def reversed(self) -> "Comparison":
        return Comparison(self.patients, self.second, self.first)

    def sentence(self, first: str, second: str) -> str:
        ours, theirs = self.first, self.second
        worse = [name for name, standing in ((first, ours), (second, theirs)) if standing.is_clearly_worse]
        verdict = ("neither is clearly worse", f"{''.join(worse)} is clearly worse", "each is clearly worse in one")
        said = "they disagree on who is ill" if self.is_at_odds else verdict[len(worse)]
        return (
            f"On {self.patients}, {first} has AUROC {ours.auroc:.3f} and Brier score {ours.brier:.3f}, "
            f"and {second} has {theirs.auroc:.3f} and {theirs.brier:.3f}: {said}."
        )


def are_enough(labels: Flags) -> bool:
    return bool(min(labels.sum(), (~labels).sum()) >= FEWEST)


def compare(labels: Flags, first: Floats, second: Floats, described: str) -> Comparison | None:
    """Clearly worse is by `MARGIN`, and in 97.5% of paired resamples. None if the patients are too few to tell."""
    if not are_enough(labels):
        return None
    draws = (np.random.default_rng(seed).integers(len(labels), size=len(labels)) for seed in range(_RESAMPLES))
    leads = [_merits(labels[rows], first[rows]) - _merits(labels[rows], second[rows]) for rows in draws]
    low, high = np.nanquantile(leads, [0.025, 0.975], axis=0)
    ours, theirs = _merits(labels, first), _merits(labels, second)
    return Comparison(
        f"{len(labels):,} {described}",
        Standing(float(ours[0]), -float(ours[1]), bool(((theirs - ours > MARGIN) & (high < 0)).any())),
        Standing(float(theirs[0]), -float(theirs[1]), bool(((ours - theirs > MARGIN) & (low > 0)).any())),
    )


def _merits(labels: Flags, risks: Floats) -> Floats:
    """More is better in both."""
    return np.array([auroc(labels, risks), -((labels - risks) ** 2).mean()])
