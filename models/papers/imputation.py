"""The papers' ways with gaps. None of them sees the label."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin, clone

from pulseward.core.columns import Floats, Ints
from pulseward.models.cad.classifier import RiskClassifier
from pulseward.models.cad.estimator_input import TakesGaps, as_given, as_numbers, as_table
from pulseward.models.cad.training.evaluation import Estimator
from pulseward.models.papers.encoding import WordCodes, cut_points

_FEWEST_COMPLETE = 10


class TableImputer(TakesGaps, TransformerMixin, BaseEstimator):
    """Fills a table of numbers and words by an imputer of scaled numbers, and gives it back in its own units."""

    def __init__(self, scaler: Estimator, imputer: Estimator) -> None:
        self.scaler = scaler
        self.imputer = imputer

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        table = as_table(self, X, fitting=True)
        self.codes_, self.scaler_ = WordCodes(), clone(self.scaler)
        self.imputer_ = clone(self.imputer).fit(self.scaler_.fit_transform(self.codes_.fit_transform(table)))
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame | Floats:
        table = as_table(self, X)
        codes = self.codes_.transform(table)
        gaps = np.isnan(codes)
        if (rows := gaps.any(axis=1)).any():
            # IterativeImputer skips a batch that is all gaps; a complete row keeps an answer independent of its batch.
            scaled = np.vstack([np.zeros(codes.shape[1]), self.scaler_.transform(codes[rows])])
            filled = self.scaler_.inverse_transform(self.imputer_.transform(scaled)[1:])
            # Only the gaps, since a value that is scaled and scaled back may land on the other side of a threshold.
            codes[gaps] = filled[gaps[rows]]
        return as_given(self.codes_.inverse_transform(codes), X)


class NaiveBayesImputer(TakesGaps, TransformerMixin, BaseEstimator):
    """Fills a gap with the mean of its most probable level, given the row's known values (ETC, eq. 11 and 12)."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        values = as_numbers(self, X, fitting=True)
        self.cuts_ = [cut_points(column) for column in values.T]
        self.column_of_ = np.repeat(np.arange(len(self.cuts_)), [len(cuts) + 1 for cuts in self.cuts_])
        levels = self._levels(values)
        together, counts = levels.T @ levels, levels.sum(axis=0)
        siblings = self.column_of_[:, None] == self.column_of_
        # [a, b] is P(level b | level a), with Laplace's smoothing.
        self.log_likelihood_ = np.log((together + 1) / ((together + 1) @ siblings))
        self.log_prior_ = np.log(counts, where=counts > 0, out=np.full(len(counts), -np.inf))
        self.means_ = (levels * np.nan_to_num(values)[:, self.column_of_]).sum(axis=0) / np.maximum(counts, 1)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        values = as_numbers(self, X)
        scores = self._levels(values) @ self.log_likelihood_.T + self.log_prior_
        filled = values.copy()
        for n, gaps in enumerate(np.isnan(values).T):
            own = self.column_of_ == n
            filled[gaps, n] = self.means_[own][scores[np.ix_(gaps, own)].argmax(axis=1)]
        return filled

    def _levels(self, values: Floats) -> Floats:
        """An indicator per level of each column. A gap sets none, and so drops out of the product."""
        return np.hstack(
            [
                np.eye(len(cuts) + 1)[np.searchsorted(cuts, column)] * ~np.isnan(column)[:, None]
                for cuts, column in zip(self.cuts_, values.T, strict=True)
            ]
        )


class ListwiseDeletion(TakesGaps, RiskClassifier):
    """Fits on the complete rows, or on all rows if that would leave too few of an outcome.

    A patient who needs an answer cannot be deleted, so `estimator` must still take gaps.
    """

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator

    def _checked(self, X: Any, *, fitting: bool = False) -> pd.DataFrame:
        return as_table(self, X, fitting=fitting)

    def _learn(self, table: pd.DataFrame, labels: Ints) -> None:
        kept = table.dropna(axis="columns", how="all").notna().all(axis="columns").to_numpy()
        if np.bincount(labels[kept], minlength=2).min() < _FEWEST_COMPLETE:
            kept = np.ones(len(table), bool)
        self.deleted_ = int((~kept).sum())
        self.estimator_ = clone(self.estimator).fit(table[kept], labels[kept])

    def risks(self, features: pd.DataFrame) -> Floats:
        return np.asarray(self.estimator_.predict_proba(features)[:, 1])
