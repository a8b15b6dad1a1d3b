"""ETC's ensemble of unlike classifiers."""

import numpy as np
from sklearn.base import clone
from sklearn.utils import resample

from pulseward.core.columns import Floats, Ints
from pulseward.models.cad.classifier import RiskClassifier
from pulseward.models.cad.training.evaluation import Estimator


class HybridEnsemble(RiskClassifier):
    """The mean risk of `members` classifiers, each fitted on its own bootstrap sample (ETC, step 7).

    They rotate through `learners`, or are drawn from them with the given `chances` (section 3.7).
    """

    def __init__(
        self, learners: list[Estimator], members: int = 12, chances: list[float] | None = None, random_state: int = 0
    ) -> None:
        self.learners = learners
        self.members = members
        self.chances = chances
        self.random_state = random_state

    def _learn(self, features: Floats, labels: Ints) -> None:
        random = np.random.RandomState(self.random_state)
        if self.chances is None:
            turns = np.arange(1, self.members + 1) % len(self.learners)
        else:
            turns = random.choice(len(self.learners), self.members, p=self.chances)
        # Stratified, so that no sample loses a rare outcome.
        self.members_ = [
            clone(self.learners[turn]).fit(*resample(features, labels, stratify=labels, random_state=random))
            for turn in turns
        ]

    def risks(self, features: Floats) -> Floats:
        return np.asarray(np.mean([member.predict_proba(features)[:, 1] for member in self.members_], axis=0))
