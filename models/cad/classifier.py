"""What the classifiers written here have in common."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from pulseward.core.columns import Floats, Ints
from pulseward.models.cad.estimator_input import as_labels, as_numbers


class RiskClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier of two outcomes, given how to learn from labels 0 and 1, and the risk of a 1."""

    classes_: NDArray[Any] = np.arange(2)
    """Until `fit` finds others. Some stored models have none of their own."""

    @abstractmethod
    def _learn(self, features: Any, labels: Ints) -> None: ...

    @abstractmethod
    def risks(self, features: Any) -> Floats: ...

    def fit(self, X: Any, y: ArrayLike) -> Self:
        features = self._checked(X, fitting=True)
        classes, labels = as_labels(y, features)
        self._take_classes(classes)
        self._learn(features, labels)
        return self

    def predict_proba(self, X: Any) -> Floats:
        risks = self.risks(self._checked(X))
        return np.column_stack([1 - risks, risks])

    def predict(self, X: Any) -> NDArray[Any]:
        return self.classes_[(self.predict_proba(X)[:, 1] >= 0.5).astype(int)]

    def _checked(self, X: Any, *, fitting: bool = False) -> Any:
        return as_numbers(self, X, fitting=fitting)

    def _take_classes(self, classes: NDArray[Any]) -> None:
        if len(classes) != 2:
            raise ValueError(f"Only binary classification is supported, but the outcome's classes are {classes}.")
        self.classes_ = classes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
