"""The leak-free protocol: every fitted step inside the fold, no patient on both sides, repeats and intervals."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.base import clone
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from pulseward.core.columns import Flags, Floats, Ints
from pulseward.core.errors import UserError
from pulseward.models.cad.metrics import METRICS, measure

Estimator = Any
"""A scikit-learn classifier that takes a table of numbers and words, with gaps."""

_FEWEST = 10
_RESAMPLES = 300


class Figure(NamedTuple):
    """With its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return "n/a" if np.isnan(self.value) else f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


@dataclass(frozen=True)
class HeldOut:
    """Risks from models that never saw the patient; a patient with copies is counted once."""

    labels: Flags
    risks: Floats
    """A row per repeat."""
    patients: Ints | None = None
    """A number per row, where some patients have several."""

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """Means over the repeats. The interval resamples patients, since folds of one data set are not independent."""
        random, count = np.random.default_rng(0), len(self.labels)
        means = pd.DataFrame([measure(self.labels, risks) for risks in self.risks]).mean()
        of_row = np.arange(count) if self.patients is None else np.unique(self.patients, return_inverse=True)[1]
        people = of_row.max() + 1
        times = (np.bincount(random.integers(people, size=people), minlength=people) for _ in range(_RESAMPLES))
        draws = (np.arange(count).repeat(drawn[of_row]) for drawn in times)
        resampled = [measure(self.labels[rows], self.risks[n % len(self.risks), rows]) for n, rows in enumerate(draws)]
        bounds = pd.DataFrame(resampled).quantile([0.025, 0.975])
        return {name: Figure(float(means[name]), *bounds[name].tolist()) for name in METRICS}


def copies(features: pd.DataFrame) -> Ints:
    """A number per row, shared by rows that are the same in every feature."""
    return pd.factorize(pd.util.hash_pandas_object(features, index=False))[0].astype(np.int64)


def distinct(features: pd.DataFrame, labels: Flags) -> Flags:
    """The first row of each patient. In a table of a few coarse columns, equal rows are different people."""
    groups = _patients(features)
    return ~pd.MultiIndex.from_arrays([groups, labels]).duplicated()


def cross_validate(
    estimator: Estimator,
    features: pd.DataFrame,
    labels: Flags,
    folds: int = 10,
    repeats: int = 5,
    advance: Callable[[int], None] = lambda _: None,
    jobs: int = -1,
    ids: Ints | None = None,
) -> HeldOut:
    """`advance` is told of each of the `folds × repeats` fits. Rows with one of the `ids` stay in one fold."""
    kept = distinct(features, labels)
    groups = _patients(features, ids)[kept]
    features, labels = features[kept].reset_index(drop=True), labels[kept]
    if (rarer := min(len(np.unique(groups[labels == outcome])) for outcome in (False, True))) < max(_FEWEST, folds):
        raise UserError(f"one outcome has only {rarer} distinct patients; each needs at least {max(_FEWEST, folds)}")
    grouped = len(np.unique(groups)) < len(groups)
    splitter = StratifiedGroupKFold if grouped else StratifiedKFold
    splits = [
        (repeat, train, test)
        for repeat in range(repeats)
        for train, test in splitter(folds, shuffle=True, random_state=repeat).split(
            features, labels, groups if grouped else None
        )
    ]
    fits = (delayed(fit_and_predict)(estimator, features, labels, train, test) for _, train, test in splits)
    risks = np.empty((repeats, len(labels)))
    for (repeat, _, test), predicted in zip(splits, Parallel(jobs, return_as="generator")(fits), strict=True):
        risks[repeat, test] = predicted
        advance(1)
    return HeldOut(labels, risks, groups)


def leave_site_out(
    estimator: Estimator, features: pd.DataFrame, labels: Flags, sites: "pd.Series[str]"
) -> dict[str, HeldOut]:
    """Each site in turn, by a model fitted on the others. Patients who are also at that site are not fitted on."""
    groups, results = _patients(features), {}
    for site in sites.unique():
        here = (sites == site).to_numpy()
        train, test = np.flatnonzero(~np.isin(groups, groups[here])), np.flatnonzero(here)
        train, test = (rows[distinct(features.iloc[rows], labels[rows])] for rows in (train, test))
        if min(labels[train].sum(), (~labels[train]).sum()) >= _FEWEST:
            results[site] = HeldOut(labels[test], fit_and_predict(estimator, features, labels, train, test)[None])
    return results


def fit_and_predict(estimator: Estimator, features: pd.DataFrame, labels: Flags, train: Ints, test: Ints) -> Floats:
    risks: Floats = fit(estimator, features.iloc[train], labels[train]).predict_proba(features.iloc[test])[:, 1]
    return risks


def fit(estimator: Estimator, features: pd.DataFrame, labels: Flags) -> Estimator:
    with warnings.catch_warnings():
        # Published settings stop some learners early, and the user can do nothing about it.
        warnings.simplefilter("ignore")
        return clone(estimator).fit(features, labels.astype(int))


def _patients(features: pd.DataFrame, ids: Ints | None = None) -> Ints:
    """Equal rows are copies if two people would hardly ever match by chance, as the columns' own spread tells."""
    chance = np.prod([(features[name].value_counts(normalize=True, dropna=False) ** 2).sum() for name in features])
    same = copies(features) if chance * len(features) < 0.05 else np.arange(len(features))
    if ids is None:
        return same
    links = coo_array((np.ones(len(ids)), (same, len(ids) + ids)), shape=(2 * len(ids), 2 * len(ids)))
    return connected_components(links, directed=False)[1][same].astype(np.int64)
