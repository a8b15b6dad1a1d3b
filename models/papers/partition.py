"""IM-HDD's division of the patients by a decision tree."""

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from pulseward.core.columns import Floats, Ints
from pulseward.models.cad.classifier import RiskClassifier
from pulseward.models.cad.training.evaluation import Estimator


class LeafPartition(RiskClassifier):
    """Fits `estimator` afresh on the patients of each leaf of `tree` (IM-HDD, table 2)."""

    def __init__(self, tree: Estimator, estimator: Estimator) -> None:
        self.tree = tree
        self.estimator = estimator

    def _learn(self, features: Floats, labels: Ints) -> None:
        self.tree_ = clone(self.tree).fit(features, labels)
        leaves = self.tree_.apply(features)
        self.leaves_ = np.unique(leaves)
        self.estimators_ = [self._fit_leaf(features[leaves == leaf], labels[leaves == leaf]) for leaf in self.leaves_]

    def risks(self, features: Floats) -> Floats:
        leaves, risks = self.tree_.apply(features), np.empty(len(features))
        for leaf, estimator in zip(self.leaves_, self.estimators_, strict=True):
            if (here := leaves == leaf).any():
                # A leaf of one outcome has one column of chances, which may be that of either label.
                risks[here] = estimator.predict_proba(features[here]) @ estimator.classes_
        return risks

    def _fit_leaf(self, features: Floats, labels: Ints) -> Estimator:
        learnable = np.ptp(labels) > 0 and np.ptp(features, axis=0).any()
        return (clone(self.estimator) if learnable else DummyClassifier()).fit(features, labels)
