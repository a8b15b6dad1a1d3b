"""Each paper's imputers and classifiers, by the short name in a method's key, with a few words on each."""

from collections.abc import Callable
from typing import NamedTuple

from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold, StratifiedShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from pulseward.core.errors import UserError
from pulseward.models.cad.training.evaluation import Estimator
from pulseward.models.papers.extreme_learning import ExtremeLearningMachine
from pulseward.models.papers.hybrid_ensemble import HybridEnsemble
from pulseward.models.papers.imbalance import FeasibleNuSVC
from pulseward.models.papers.imputation import NaiveBayesImputer
from pulseward.models.papers.partition import LeafPartition


class Part(NamedTuple):
    description: str
    make: Callable[[], Estimator]


def _tree(**settings: object) -> Estimator:
    return DecisionTreeClassifier(random_state=0, **settings)


def _pruned(criterion: str, splits: Estimator) -> Estimator:
    strengths = {"ccp_alpha": [0.04, 0.02, 0.01, 0.005, 0.002, 0.0]}
    return GridSearchCV(_tree(criterion=criterion, min_samples_leaf=2), strengths, cv=splits)


def _with_risks(machine: Estimator) -> Estimator:
    """A support vector machine gives only a margin; Platt's sigmoid, fitted on held-out margins, makes it a risk."""
    return CalibratedClassifierCV(machine, cv=3, ensemble=False)


def _chained(regressor: Estimator, rounds: int) -> Estimator:
    """For columns scaled to 0-1; the bounds keep an estimate within what was seen."""
    return IterativeImputer(regressor, max_iter=rounds, min_value=0, max_value=1, random_state=0)


def _xgboost() -> Estimator:
    try:
        from xgboost import XGBClassifier
    except ImportError:
        raise UserError('this method needs XGBoost; install it with: pip install ".[papers]"') from None
    return XGBClassifier(n_jobs=1, random_state=0)


def _lightgbm() -> Estimator:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_jobs=1, random_state=0, verbose=-1)


def _stack() -> Estimator:
    # The meta-learner takes a margin as well as a risk, which saves calibrating the slowest member in every fold.
    members = {name: part.make() for name, part in STACKED.items()} | {"nusvm": FeasibleNuSVC()}
    return StackingClassifier(list(members.items()), _with_risks(FeasibleNuSVC()), cv=5)


def _partitioned() -> Estimator:
    members = [
        ("forest", RandomForestClassifier(50, random_state=0)),
        ("bagging", BaggingClassifier(random_state=0)),
        ("bayes", GaussianNB()),
    ]
    tree = _tree(criterion="entropy", max_leaf_nodes=4, min_samples_leaf=30)
    return LeafPartition(tree, VotingClassifier(members, voting="soft"))


def _hybrid(chances: list[float] | None = None) -> Estimator:
    return HybridEnsemble([part.make() for part in ETC_CLASSIFIERS.values()], chances=chances)


MEAN = Part("mean imputation", SimpleImputer)
ETC_IMPUTERS = {
    "mean": MEAN,
    "knn": Part("k-NN imputation", KNNImputer),
    "nb": Part("naive Bayes imputation", NaiveBayesImputer),
}
STACKING_IMPUTERS = {
    "mean": MEAN,
    "knn": Part("k-NN imputation (k = 6)", lambda: KNNImputer(n_neighbors=6)),
    "forest": Part(
        "random-forest imputation", lambda: _chained(RandomForestRegressor(10, min_samples_leaf=5, random_state=0), 3)
    ),
    "mice": Part("MICE imputation", lambda: _chained(LinearRegression(), 10)),
}
ELM_IMPUTER = Part("k-NN imputation (k = 2)", lambda: KNNImputer(n_neighbors=2))

ETC_CLASSIFIERS = {
    "dt": Part("decision tree", _tree),
    "lr": Part("logistic regression", lambda: LogisticRegression(max_iter=1000)),
    "nb": Part("naive Bayes", GaussianNB),
    "nn": Part("neural network", lambda: MLPClassifier(random_state=0)),
    "rf": Part("random forest", lambda: RandomForestClassifier(random_state=0)),
    "svm": Part("SVM", lambda: _with_risks(SVC())),
}
ROTATING = Part("bootstrap ensemble that rotates through six classifiers", _hybrid)
DRAWN = Part("bootstrap ensemble drawn at random from six classifiers", lambda: _hybrid([1 / 6] * 6))

COMPARATORS = {name: ETC_CLASSIFIERS[name] for name in ("svm", "nn", "nb")}
"""IM-HDD is compared with these, and the stacking paper compares its imputers by them."""

STACKED = {
    "xgboost": Part("XGBoost", _xgboost),
    "adaboost": Part("AdaBoost", lambda: AdaBoostClassifier(random_state=0)),
    "gradient-boosting": Part("gradient boosting", lambda: GradientBoostingClassifier(random_state=0)),
    "extra-trees": Part("extra trees", lambda: ExtraTreesClassifier(random_state=0)),
    "lightgbm": Part("LightGBM", _lightgbm),
    "sgd": Part("linear model by SGD", lambda: SGDClassifier(loss="log_loss", random_state=0)),
    "nusvm": Part("NuSVM", lambda: _with_risks(FeasibleNuSVC())),
}
STACK = Part("seven learners under a NuSVM", _stack)

PARTITIONED = Part("forest, bagging and naive Bayes within a tree's leaves", _partitioned)

ELM_CLASSIFIERS = {
    **{name: ETC_CLASSIFIERS[name] for name in ("dt", "lr", "nb", "svm")},
    "lda": Part("linear discriminant analysis", LinearDiscriminantAnalysis),
    "knn": Part("k nearest neighbours", KNeighborsClassifier),
    "bagging": Part("bagged trees", lambda: BaggingClassifier(n_estimators=30, random_state=0)),
    "100": Part("extreme learning machine of 100 neurons", lambda: ExtremeLearningMachine(100)),
    "200": Part("extreme learning machine of 200 neurons", lambda: ExtremeLearningMachine(200)),
    "tuned": Part(
        "extreme learning machine of 200 neurons, regularised by inner cross-validation",
        lambda: GridSearchCV(ExtremeLearningMachine(200), {"regularisation": [1e3, 1e2, 10.0, 1.0, 0.1]}, cv=3),
    ),
}

TEN_CLASSIFIERS = {
    "j48": Part("pruned entropy tree, for J48", lambda: _tree(criterion="entropy", min_samples_leaf=2, ccp_alpha=0.01)),
    "nb": ETC_CLASSIFIERS["nb"],
    "lr": Part("logistic regression, all but unpenalised", lambda: LogisticRegression(C=1e4, max_iter=1000)),
    "cart": Part(
        "CART pruned by cross-validation", lambda: _pruned("gini", StratifiedKFold(5, shuffle=True, random_state=0))
    ),
    "bagging": Part(
        "ten bagged trees", lambda: BaggingClassifier(_tree(criterion="entropy", min_samples_leaf=2), random_state=0)
    ),
    "stump": Part("decision stump", lambda: _tree(criterion="entropy", max_depth=1)),
    "adaboost": Part("AdaBoost of ten stumps", lambda: AdaBoostClassifier(n_estimators=10, random_state=0)),
    "mlp": Part(
        "multilayer perceptron",
        lambda: MLPClassifier(
            (12,), "logistic", solver="sgd", learning_rate_init=0.3, momentum=0.2, max_iter=500, random_state=0
        ),
    ),
    "reptree": Part(
        "entropy tree pruned on a held-out third, for REPTree",
        lambda: _pruned("entropy", StratifiedShuffleSplit(1, test_size=1 / 3, random_state=0)),
    ),
    "svm": Part("polynomial SVM", lambda: _with_risks(SVC(kernel="poly", degree=2, coef0=1))),
}
