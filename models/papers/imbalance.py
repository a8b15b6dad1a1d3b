"""What the stacking paper's learners need when one outcome is rare."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import NuSVC

from pulseward.core.columns import Floats, Ints
from pulseward.models.cad.classifier import RiskClassifier
from pulseward.models.cad.estimator_input import as_labels
from pulseward.models.cad.training.evaluation import Estimator


def smote(features: Floats, labels: Ints, neighbours: int = 2, seed: int = 0) -> tuple[Floats, Ints]:
    """Evens the outcomes with points on the way from a patient of the rarer one to a near neighbour of that outcome.

    Written here because imbalanced-learn leans on scikit-learn's private names, and fails to import when they move.
    """
    random, counts = np.random.default_rng(seed), np.bincount(labels)
    rare, wanted = features[labels == counts.argmin()], np.ptp(counts)
    nearest = NearestNeighbors(n_neighbors=neighbours).fit(rare).kneighbors(return_distance=False)
    starts = random.integers(len(rare), size=wanted)
    ends = nearest[starts, random.integers(neighbours, size=wanted)]
    made = rare[starts] + random.random((wanted, 1)) * (rare[ends] - rare[starts])
    return np.vstack([features, made]), np.append(labels, np.full(wanted, counts.argmin()))


class Oversampled(RiskClassifier):
    """Fits `estimator` after SMOTE, if the rarer outcome's share of the rows is under `below`."""

    def __init__(self, estimator: Estimator, below: float = 0.25) -> None:
        self.estimator = estimator
        self.below = below

    def _learn(self, features: Floats, labels: Ints) -> None:
        if np.bincount(labels).min() < self.below * len(labels):
            features, labels = smote(features, labels)
        self.estimator_ = clone(self.estimator).fit(features, labels)

    def risks(self, features: Floats) -> Floats:
        return np.asarray(self.estimator_.predict_proba(features)[:, 1], float)


class FeasibleNuSVC(NuSVC):
    """Lowers `nu` where it must: the problem has no solution unless it is under twice the rarer outcome's share."""

    nu: float

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: Floats | None = None) -> Self:
        _, labels = as_labels(y, X)
        asked = self.nu
        if len(labels):  # NuSVC has its own words for an empty table.
            self.nu = min(asked, 1.8 * np.bincount(labels).min() / len(labels))
        try:
            super().fit(X, y, sample_weight)
        finally:
            self.nu = asked
        return self
