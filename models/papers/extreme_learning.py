"""The regularised extreme learning machine."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils.validation import validate_data

from pulseward.core.columns import Floats, Ints
from pulseward.models.cad.classifier import RiskClassifier
from pulseward.models.cad.estimator_input import as_numbers


class ExtremeLearningMachine(RiskClassifier):
    """A random layer of sigmoid neurons, and ridge regression from it to targets of -1 and 1 (ELM, eq. 4 to 8)."""

    def __init__(self, neurons: int = 200, regularisation: float = 1e-3, random_state: int = 0) -> None:
        self.neurons = neurons
        self.regularisation = regularisation
        self.random_state = random_state

    def _learn(self, features: Floats, labels: Ints) -> None:
        self._start(features.shape[1])
        hidden, targets = self._absorb(features, labels)
        if len(features) >= self.neurons:
            self.output_weights_ = self._solve(self.gram_, self.moments_)  # eq. 6
        else:
            self.output_weights_ = hidden.T @ self._solve(hidden @ hidden.T, targets)  # eq. 7

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike = (0, 1)) -> Self:
        """The same weights as one `fit` on all rows so far, since eq. 6 needs only two sums over the rows."""
        is_first = not hasattr(self, "gram_")
        features, outcomes = validate_data(self, X, y, reset=is_first, dtype=float)
        if is_first:
            self._take_classes(np.unique(classes))
            self._start(features.shape[1])
        if len(unknown := np.setdiff1d(outcomes, self.classes_)):
            raise ValueError(f"the outcome {unknown[0]} is not one of {self.classes_}; name it in `classes` at first")
        self._absorb(features, np.searchsorted(self.classes_, outcomes))
        self.output_weights_ = self._solve(self.gram_, self.moments_)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        return self._output(as_numbers(self, X))

    def risks(self, features: Floats) -> Floats:
        """The output estimates 2p - 1 but is unbounded; this curve agrees with it around p = 0.5 and stays in range."""
        return np.asarray(expit(2 * self._output(features)))

    def _output(self, features: Floats) -> Floats:
        return np.asarray(self._hidden(features) @ self.output_weights_)

    def _start(self, inputs: int) -> None:
        random = np.random.default_rng(self.random_state)
        self.input_weights_ = random.uniform(-1, 1, (inputs, self.neurons))
        self.biases_ = random.uniform(-1, 1, self.neurons)
        self.gram_, self.moments_ = np.zeros((self.neurons, self.neurons)), np.zeros(self.neurons)

    def _absorb(self, features: Floats, labels: Ints) -> tuple[Floats, Floats]:
        hidden, targets = self._hidden(features), 2.0 * labels - 1
        self.gram_ += hidden.T @ hidden
        self.moments_ += hidden.T @ targets
        return hidden, targets

    def _hidden(self, features: Floats) -> Floats:
        return np.asarray(expit(features @ self.input_weights_ + self.biases_))

    def _solve(self, gram: Floats, right: Floats) -> Floats:
        return np.asarray(np.linalg.solve(gram + self.regularisation * np.eye(len(gram)), right))
