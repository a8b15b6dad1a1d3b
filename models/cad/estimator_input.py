"""Checks what our estimators are given, as scikit-learn's own do."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from pulseward.core.columns import Floats, Ints


class TakesGaps:
    """Marks an estimator whose input may hold NaN."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = True
        return tags


def as_numbers(estimator: BaseEstimator, given: ArrayLike, *, fitting: bool = False) -> Floats:
    if not fitting:
        check_is_fitted(estimator)
    finite = "allow-nan" if isinstance(estimator, TakesGaps) else True
    fewest = 2 if fitting else 1
    return validate_data(
        estimator, given, reset=fitting, dtype=float, ensure_all_finite=finite, ensure_min_samples=fewest
    )


def as_table(estimator: BaseEstimator, given: Any, *, fitting: bool = False) -> pd.DataFrame:
    """A table's columns are found by name, so they may come in any order. An array's are named by position."""
    if not isinstance(given, pd.DataFrame):
        return pd.DataFrame(as_numbers(estimator, given, fitting=fitting))
    if fitting:
        estimator.n_features_in_ = given.shape[1]
    else:
        check_is_fitted(estimator)
    return given


def as_given(table: pd.DataFrame, given: object) -> pd.DataFrame | Floats:
    """A table for a table, and an array for an array."""
    return table if isinstance(given, pd.DataFrame) else table.to_numpy()


def as_labels(outcomes: ArrayLike, features: Any) -> tuple[NDArray[Any], Ints]:
    """The distinct outcomes in order, and each row's place among them."""
    outcomes = column_or_1d(outcomes, warn=True)
    assert_all_finite(outcomes, input_name="y")
    check_classification_targets(outcomes)
    check_consistent_length(features, outcomes)
    return np.unique(outcomes, return_inverse=True)
