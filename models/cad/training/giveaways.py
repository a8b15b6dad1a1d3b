"""Columns that tell the label by themselves, as one does that was filled in after the diagnosis."""

import pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from pulseward.core.columns import Flags
from pulseward.models.cad.comparison import are_enough
from pulseward.models.cad.metrics import auroc

_TOO_GOOD = 0.95
"""AUROC. No finding in the public heart files comes near it alone."""
_ENOUGH_WELL = 30
_MOST_ROWS = 5000


def giveaways(features: pd.DataFrame, labels: Flags) -> list[str]:
    step = 1 + len(labels) // _MOST_ROWS
    features, labels = features[::step], labels[::step]
    return [str(name) for name in features if _tells(features[[name]], labels)] if are_enough(labels) else []


def _tells(column: pd.DataFrame, labels: Flags) -> bool:
    """By its values or by where it is empty. A treatment tells too: many of the ill have it, and nobody else."""
    if column.iloc[:, 0].isna().all():
        return False
    tree = DecisionTreeClassifier(max_leaf_nodes=8, min_samples_leaf=3, random_state=0)
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    risks = cross_val_predict(tree, pd.get_dummies(column, dtype=float), labels, cv=folds, method="predict_proba")[:, 1]
    marked = risks > 0.99
    marks_the_ill = (~labels).sum() >= _ENOUGH_WELL and marked[labels].mean() >= 0.5 and not marked[~labels].any()
    return bool(auroc(labels, risks) >= _TOO_GOOD or marks_the_ill)
