"""From a table of numbers and words to the numbers that a classifier takes."""

from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.preprocessing import OneHotEncoder

from pulseward.core.clinical import ClinicalRecord
from pulseward.core.columns import Floats
from pulseward.core.errors import UserError
from pulseward.models.cad.estimator_input import TakesGaps, as_table
from pulseward.models.cad.training.evaluation import Estimator

ETC_THRESHOLDS = {"age": 55, "resting_bp": 140, "cholesterol": 240, "exercise_max_hr": 165, "vessels": 1}
"""ETC, step 5.1."""

_UCI_ORDER = {
    name: field["anyOf"][0].get("enum", []) for name, field in ClinicalRecord.model_json_schema()["properties"].items()
}
_FEW_VALUES = 10


class WordCodes(TakesGaps, TransformerMixin, BaseEstimator):
    """Words as 0, 1, 2..., in UCI's order where it has one, since the papers treat its codes as quantities.

    A word not seen in fitting is a gap. A column that is empty or constant in fitting is left out.
    """

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        table = as_table(self, X, fitting=True)
        self.columns_ = [name for name in table if table[name].nunique() > 1]
        if not self.columns_:
            raise UserError("no column that this method uses has two different values; give it more columns")
        self.words_ = {
            name: _in_order(set(table[name].dropna()), _UCI_ORDER.get(str(name), []))
            for name in self.columns_
            if not pd.api.types.is_numeric_dtype(table[name])
        }
        return self

    def transform(self, X: pd.DataFrame) -> Floats:
        table = as_table(self, X)
        codes = np.empty((len(table), len(self.columns_)))
        for n, name in enumerate(self.columns_):
            if name in self.words_:
                found = pd.Index(self.words_[name], dtype=object).get_indexer(pd.Index(table[name], dtype=object))
                codes[:, n] = np.where(found < 0, np.nan, found)
            else:
                codes[:, n] = table[name].to_numpy(float, na_value=np.nan)
        return codes

    def inverse_transform(self, codes: Floats) -> pd.DataFrame:
        """An estimate that lies between two codes becomes the nearer word."""
        columns = dict(zip(self.columns_, codes.T, strict=True))
        for name, words in self.words_.items():
            columns[name] = np.array(words, object).take(columns[name].round().astype(int), mode="clip")
        return pd.DataFrame(columns)


class Thresholds(TransformerMixin, BaseEstimator):
    """1 above ETC's threshold for the column, or above the median where the paper gives none."""

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        table = as_table(self, X, fitting=True)
        self.thresholds_ = np.array([ETC_THRESHOLDS.get(str(name), _middle(table[name].to_numpy())) for name in table])
        return self

    def transform(self, X: pd.DataFrame) -> Floats:
        table = as_table(self, X)
        above: Floats = (table.to_numpy() > self.thresholds_).astype(float)
        return above


def one_hot(numbers: Estimator = "passthrough") -> Estimator:
    """A column per word. The cap keeps a column of names or notes from swamping the rest."""
    words = OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=20)
    return ColumnTransformer([("words", words, make_column_selector(dtype_exclude="number"))], remainder=numbers)


def binariser() -> Estimator:
    return one_hot(Thresholds())


def cut_points(column: Floats) -> Floats:
    """Where to cut a column into levels: between its values if they are few, or else at its quintiles."""
    values = np.unique(column[~np.isnan(column)])
    if len(values) <= _FEW_VALUES:
        return (values[1:] + values[:-1]) / 2
    return np.unique(np.nanquantile(column, [0.2, 0.4, 0.6, 0.8]))


def _in_order(words: set[str], known: list[str]) -> list[str]:
    return [word for word in known if word in words] + sorted(words - set(known), key=str)


def _middle(column: Floats) -> float:
    """A yes-or-no column is cut at one half, so that an imputed fraction goes to the nearer answer."""
    return 0.5 if column.min() == 0 and column.max() == 1 else float(np.median(column))
