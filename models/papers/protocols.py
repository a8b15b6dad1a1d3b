"""Ways to measure a method: the leak-free one, and the papers' own, which only `reproduce` offers.

Each takes a method's key and the patients, and gives figures by their column headings.
"""

import time
from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import ShuffleSplit, StratifiedKFold

from pulseward.core.columns import Flags, Floats, Ints
from pulseward.models.cad.metrics import measure
from pulseward.models.cad.training.evaluation import Estimator, Figure, cross_validate, distinct, fit, fit_and_predict
from pulseward.models.papers.encoding import WordCodes
from pulseward.models.papers.imbalance import smote
from pulseward.models.papers.sources import Patients
from pulseward.models.papers.systems import METHODS

Figures: TypeAlias = dict[str, float | Figure]
Protocol: TypeAlias = Callable[[str, Patients], Figures]

TRAINING_ROWS = "training rows"
PLAIN_FOLDS = "plain 10-fold"
LABEL_IMPUTED = "label in the imputer"
SMOTE_FIRST = "SMOTE before the split"
ACCURACY = "leak-free accuracy"
AUROC = "leak-free AUROC"

DELETED_COLUMNS = (3, 5, 10)
_DELETED_ROWS = 10
_SPLITS = 3
_SIMULATIONS = 20


def leak_free(method: str, patients: Patients, folds: int = 10, repeats: int = 2) -> Figures:
    figures = cross_validate(METHODS[method](), *patients, folds, repeats, jobs=1).figures
    return {ACCURACY: figures["accuracy"], AUROC: figures["auroc"]}


def training_rows(method: str, patients: Patients) -> Figures:
    """The time is this process's own, so that other work on the machine does not count."""
    estimator, start = METHODS[method](), time.process_time()
    risks = fit(estimator, *patients).predict_proba(patients.features)[:, 1]
    return {TRAINING_ROWS: _accuracy(patients.labels, risks), "CPU seconds": time.process_time() - start}


def split_70_30(method: str, patients: Patients) -> Figures:
    """ETC's tables set the accuracy on the 70% beside the error on the 30%."""
    features, labels = patients
    scores = []
    for train, test in ShuffleSplit(_SPLITS, test_size=0.3, random_state=0).split(features):
        risks = fit(METHODS[method](), features.iloc[train], labels[train]).predict_proba(features)[:, 1]
        scores.append((_accuracy(labels[train], risks[train]), 1 - _accuracy(labels[test], risks[test])))
    return dict(zip((TRAINING_ROWS, "test error"), np.mean(scores, axis=0).tolist(), strict=True))


def plain_folds(method: str, patients: Patients) -> Figures:
    """As WEKA does it, blind to a patient's copies."""
    risks = np.empty(len(patients.labels))
    for train, test in StratifiedKFold(10, shuffle=True, random_state=0).split(*patients):
        risks[test] = fit_and_predict(METHODS[method](), *patients, train, test)
    figures = measure(patients.labels, risks)
    return {PLAIN_FOLDS: figures["accuracy"], "MAE": figures["mae"], "RAE": figures["rae"]}


def label_imputed(method: str, patients: Patients) -> Figures:
    """The whole file is filled before the split, label column and all, so each estimate carries its row's label."""
    system = METHODS[method]()
    filled = clone(system[0]).fit_transform(patients.features.assign(label=patients.labels.astype(float)))
    return {LABEL_IMPUTED: _on_a_fifth(system, Patients(filled.drop(columns="label"), patients.labels), _SPLITS)}


def smote_first(method: str, patients: Patients) -> Figures:
    """The test rows then include points made from training rows, and the other way round."""
    system = METHODS[method]()
    features, labels = smote(system[:-1].fit_transform(patients.features), patients.labels.astype(np.int64))
    balanced = Patients(pd.DataFrame(features).rename(columns=str), labels.astype(bool))
    return {SMOTE_FIRST: _on_a_fifth(METHODS[method](), balanced, 1)}


def after_deletion(method: str, patients: Patients) -> Figures:
    """Leak-free accuracy with cells deleted, under each of the ELM paper's two imputers."""
    # Copies go first: one that lost cells would no longer be known for a copy.
    kept = distinct(*patients)
    patients = Patients(patients.features[kept], patients.labels[kept])

    def accuracy(key: str, features: pd.DataFrame) -> float:
        held_out = cross_validate(METHODS[key](), features, patients.labels, folds=5, repeats=1, jobs=1)
        return _accuracy(held_out.labels, held_out.risks[0])

    figures: Figures = {"none": accuracy(method, patients.features)}
    for columns in DELETED_COLUMNS:
        damaged = patients.features.mask(_cells_to_delete(patients.features, columns, seed=0))
        for way, key in (("mean", method.replace("/", "/mean-")), ("k-NN", method)):
            figures[f"{columns} × {_DELETED_ROWS} {way}"] = accuracy(key, damaged)
    return figures


def estimated_error(method: str, patients: Patients) -> Figures:
    """Of the method's imputer, averaged over random deletions."""
    imputer, features = METHODS[method]()[0], patients.features
    codes = WordCodes().fit(features)
    known = codes.transform(features)

    def error(columns: int, seed: int) -> float:
        damaged = features.mask(_cells_to_delete(features, columns, seed))
        filled = codes.transform(imputer.fit_transform(damaged).reindex(columns=features.columns))
        return average_estimated_error(known, filled, np.isnan(codes.transform(damaged)))

    return {
        f"{columns} × {_DELETED_ROWS}": float(np.mean([error(columns, seed) for seed in range(_SIMULATIONS)]))
        for columns in DELETED_COLUMNS
    }


def average_estimated_error(known: Floats, filled: Floats, deleted: Flags) -> float:
    """ELM, eq. 9, for one simulation: the mean error of the imputed cells, each as a share of its column's range."""
    errors = np.abs(known - filled) / (np.nanmax(known, axis=0) - np.nanmin(known, axis=0))
    return float(np.nanmean(errors[deleted]))


def _cells_to_delete(features: pd.DataFrame, columns: int, seed: int) -> Flags:
    """The same ten patients lose each of some columns."""
    random, cells = np.random.default_rng(seed), np.zeros(features.shape, bool)
    rows = random.choice(len(features), _DELETED_ROWS, replace=False)
    cells[np.ix_(rows, random.choice(np.flatnonzero(features.nunique() > 1), columns, replace=False))] = True
    return cells


def _on_a_fifth(estimator: Estimator, patients: Patients, count: int) -> float:
    splits: Iterable[tuple[Ints, Ints]] = ShuffleSplit(count, test_size=0.2, random_state=0).split(patients.features)
    scores = [
        _accuracy(patients.labels[test], fit_and_predict(estimator, *patients, train, test)) for train, test in splits
    ]
    return float(np.mean(scores))


def _accuracy(labels: Flags, risks: Floats) -> float:
    return float((labels == (risks >= 0.5)).mean())
