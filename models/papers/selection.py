"""IM-HDD's choice of features."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import entropy
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.metrics import mutual_info_score

from pulseward.core.columns import Floats, Ints
from pulseward.models.cad.estimator_input import TakesGaps, as_given, as_labels, as_numbers, as_table
from pulseward.models.papers.encoding import cut_points

_AGE_AND_SEX = {"age", "sex", "gender", "male"}


def gain_ratio(column: Floats, labels: Ints) -> float:
    """IM-HDD, eq. 3: information gain over the entropy of the class. C4.5 divides by that of the split instead."""
    return float(mutual_info_score(np.searchsorted(cut_points(column), column), labels) / entropy(np.bincount(labels)))


class GainRatioSelector(TransformerMixin, BaseEstimator):
    """Keeps the columns whose gain ratio reaches `least`, and always the best one."""

    def __init__(self, least: float = 0.01) -> None:
        self.least = least

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        features = as_numbers(self, X, fitting=True)
        _, labels = as_labels(y, features)
        self.ratios_ = np.array([gain_ratio(column, labels) for column in features.T])
        return self

    def transform(self, X: ArrayLike) -> Floats:
        return as_numbers(self, X)[:, self.ratios_ >= min(self.least, self.ratios_.max())]


class WithoutAgeAndSex(TakesGaps, TransformerMixin, BaseEstimator):
    """IM-HDD, section 3.2, sets them aside as personal data."""

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        table = as_table(self, X, fitting=True)
        self.columns_ = [name for name in table if str(name).lower() not in _AGE_AND_SEX]
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame | Floats:
        return as_given(as_table(self, X)[self.columns_], X)
