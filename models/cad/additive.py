"""The default method: the average of a ridge regression and boosted monotone stumps, on multiply imputed data."""

from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from pulseward.core.columns import Floats, Ints
from pulseward.models.cad.classifier import RiskClassifier
from pulseward.models.cad.curves import Curves
from pulseward.models.cad.estimator_input import TakesGaps, as_table
from pulseward.models.cad.population import Population

_KNOTS = 12
_STUMPS = {"objective": "binary", "num_leaves": 2, "learning_rate": 0.05, "feature_fraction": 0.3, "extra_trees": True}
_QUIETLY = {"verbose": -1, "num_threads": 1, "deterministic": True, "force_col_wise": True}


class AdditiveClassifier(TakesGaps, RiskClassifier):
    """Cannot read risk from which fields are missing: it learns only from rows whose gaps look like real values.

    >>> table = pd.DataFrame({"age": np.linspace(30, 80, 60), "sex": ["female", "male", None] * 20})
    >>> AdditiveClassifier().fit(table, table.age > 55).predict(table.iloc[[0, -1]])
    array([False,  True])
    """

    def __init__(self, imputations: int = 5, rounds: int = 500, random_state: int = 0) -> None:
        self.imputations = imputations
        self.rounds = rounds
        self.random_state = random_state

    def _checked(self, X: Any, *, fitting: bool = False) -> pd.DataFrame:
        return as_table(self, X, fitting=fitting)

    def _learn(self, table: pd.DataFrame, labels: Ints) -> None:
        # Imputing without the outcome would weaken every field that is often missing.
        joint_table = {**{name: table[name] for name in table}, "the outcome": labels}
        joint = Population.of(joint_table)
        encoded = joint.encode(joint_table)
        copies = self.imputations if np.isnan(encoded).any() else 1
        rows = joint.draw(np.tile(encoded, (copies, 1)), np.random.default_rng(self.random_state))[:, :-1]
        population = joint.without_last()

        knots = np.linspace(rows.min(axis=0), rows.max(axis=0), _KNOTS).T
        binary = np.repeat([field.binary for field in population.fields], [field.width for field in population.fields])
        ridge, stumps = self._ridge(rows, labels, knots), self._stumps(rows, labels, knots, binary)
        curves = Curves(population, (ridge[0] + stumps[0]) / 2, knots, (ridge[1] + stumps[1]) / 2)
        self.parameters_: dict[str, Any] = curves.parameters()

    def risks(self, table: pd.DataFrame) -> Floats:
        return Curves.from_parameters(self.parameters_).predict_proba(table)[:, 1]

    def _ridge(self, rows: Floats, labels: Ints, knots: Floats) -> tuple[float, Floats]:
        """The penalty is chosen by cross-validation within the rows that are being fitted."""
        copies = len(rows) // len(labels)
        folds = StratifiedKFold(int(np.clip(np.bincount(labels).min(), 2, 5)), shuffle=True, random_state=0)
        search = GridSearchCV(
            LogisticRegression(max_iter=500),
            {"C": np.logspace(-2.5, 0, 6)},
            scoring="neg_log_loss",
            cv=folds,
            refit=False,
        )
        strength = search.fit(rows[: len(labels)], labels).best_params_["C"]
        model = LogisticRegression(C=strength / copies, max_iter=500).fit(rows, np.tile(labels, copies))
        return float(model.intercept_[0]), model.coef_.T * knots

    def _stumps(self, rows: Floats, labels: Ints, knots: Floats, binary: Any) -> tuple[float, Floats]:
        copies, width = len(rows) // len(labels), len(knots)
        outcomes = np.tile(labels, copies)
        directions = np.sign((outcomes - outcomes.mean()) @ rows).astype(int).tolist()
        limits = {"monotone_constraints": directions, "min_data_in_leaf": 10 * copies, "seed": self.random_state}
        data = lightgbm.Dataset(rows, outcomes, params={"feature_pre_filter": False})
        booster = lightgbm.train(_STUMPS | _QUIETLY | limits, data, self.rounds)
        # Stumps add up, so moving one column at a time from the origin traces its curve.
        probes = (np.eye(width)[:, None, :] * knots[:, :, None]).reshape(-1, width)
        traced = np.asarray(booster.predict(np.vstack([np.zeros(width), probes]), raw_score=True, num_threads=1))
        heights = traced[1:].reshape(width, _KNOTS) - traced[0]
        # Between no and yes lies only a probability, which should count in proportion.
        heights[binary] = np.linspace(heights[binary, 0], heights[binary, -1], _KNOTS).T
        return float(traced[0]), heights
