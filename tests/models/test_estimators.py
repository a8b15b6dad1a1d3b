"""Our estimators are real scikit-learn estimators, by its own checks."""

from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from pulseward.models.cad.additive import AdditiveClassifier
from pulseward.models.papers.encoding import Thresholds, WordCodes
from pulseward.models.papers.extreme_learning import ExtremeLearningMachine
from pulseward.models.papers.hybrid_ensemble import HybridEnsemble
from pulseward.models.papers.imbalance import FeasibleNuSVC, Oversampled
from pulseward.models.papers.imputation import ListwiseDeletion, NaiveBayesImputer, TableImputer
from pulseward.models.papers.partition import LeafPartition
from pulseward.models.papers.selection import GainRatioSelector, WithoutAgeAndSex
from pulseward.models.papers.systems import TRUSTED_TYPES

ESTIMATORS = [
    AdditiveClassifier(rounds=20),
    ExtremeLearningMachine(20),
    FeasibleNuSVC(),
    GainRatioSelector(),
    HybridEnsemble([LogisticRegression(), GaussianNB()], members=2),
    LeafPartition(DecisionTreeClassifier(max_leaf_nodes=2, min_samples_leaf=5, random_state=0), LogisticRegression()),
    ListwiseDeletion(make_pipeline(SimpleImputer(), LogisticRegression())),
    NaiveBayesImputer(),
    Oversampled(LogisticRegression()),
    TableImputer(StandardScaler(), SimpleImputer()),
    Thresholds(),
    WithoutAgeAndSex(),
    WordCodes(),
]
_WEIGHTS = "libsvm does not take a weight for a repeated row, and its nu problem may have no solution where one is 0"
INHERITED_FROM_NU_SVC = {
    "check_sample_weight_equivalence_on_dense_data": _WEIGHTS,
    "check_sample_weight_equivalence_on_sparse_data": _WEIGHTS,
    "check_classifiers_one_label_sample_weights": "libsvm blames nu when the weights leave one class",
    "check_class_weight_classifiers": "libsvm's nu problem has no C for a class weight to scale",
}


def expected_failures(estimator):
    return INHERITED_FROM_NU_SVC if isinstance(estimator, FeasibleNuSVC) else {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_it_passes_scikit_learns_check(estimator, check):
    check(estimator)


def test_every_estimator_that_a_stored_model_may_hold_is_checked():
    checked = {f"{type(each).__module__}.{type(each).__name__}" for each in ESTIMATORS}
    assert {name for name in TRUSTED_TYPES if name.startswith("pulseward.")} <= checked
