"""Every method of the five papers, as an imputer, an encoder and a classifier in a row."""

from collections.abc import Callable, Iterator
from functools import partial

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from pulseward.models.cad.training.evaluation import Estimator
from pulseward.models.papers import learners
from pulseward.models.papers.encoding import WordCodes, binariser, one_hot
from pulseward.models.papers.imbalance import Oversampled
from pulseward.models.papers.imputation import ListwiseDeletion, TableImputer
from pulseward.models.papers.learners import MEAN, Part
from pulseward.models.papers.selection import GainRatioSelector, WithoutAgeAndSex

Entry = tuple[str, str, Callable[[], Estimator]]
"""Key, description and maker."""


def _standardised(imputer: Part, classifier: Part) -> Estimator:
    return make_pipeline(
        TableImputer(StandardScaler(), imputer.make()), WordCodes(), StandardScaler(), classifier.make()
    )


def _binarised(imputer: Part, classifier: Part) -> Estimator:
    return make_pipeline(TableImputer(StandardScaler(), imputer.make()), binariser(), classifier.make())


def _on_complete_rows(system: Callable[[Part, Part], Estimator], classifier: Part) -> Estimator:
    return ListwiseDeletion(system(MEAN, classifier))


def _balanced(imputer: Part, classifier: Part, below: float = 0.25) -> Estimator:
    return make_pipeline(
        TableImputer(MinMaxScaler(), imputer.make()), WordCodes(), MinMaxScaler(), Oversampled(classifier.make(), below)
    )


def _selected(imputer: Part, classifier: Part) -> Estimator:
    return make_pipeline(
        WithoutAgeAndSex(),
        TableImputer(StandardScaler(), imputer.make()),
        WordCodes(),
        GainRatioSelector(),
        StandardScaler(),
        classifier.make(),
    )


def _as_in_weka(classifier: Part) -> Estimator:
    return make_pipeline(TableImputer(MinMaxScaler(), MEAN.make()), one_hot(), MinMaxScaler(), classifier.make())


def _etc() -> Iterator[Entry]:
    ensembles = {"ensemble": learners.ROTATING, "drawn": learners.DRAWN}
    for name, classifier in (learners.ETC_CLASSIFIERS | ensembles).items():
        for suffix, encoding, system in (("", "binarisation", _binarised), ("-plain", "z-scores", _standardised)):
            if suffix and name in ensembles:
                continue
            rest = f"{encoding}, {classifier.description}"
            yield (
                f"etc/listwise-{name}{suffix}",
                f"listwise deletion, {rest}",
                partial(_on_complete_rows, system, classifier),
            )
            for way, imputer in learners.ETC_IMPUTERS.items():
                yield (
                    f"etc/{way}-{name}{suffix}",
                    f"{imputer.description}, {rest}",
                    partial(system, imputer, classifier),
                )


def _stacking() -> Iterator[Entry]:
    mice = learners.STACKING_IMPUTERS["mice"]
    for way, imputer in learners.STACKING_IMPUTERS.items():
        for name, classifier in ({"stack": learners.STACK} | learners.COMPARATORS).items():
            yield f"stacking/{way}-{name}", _balancing(imputer, classifier), partial(_balanced, imputer, classifier)
    for name, classifier in learners.STACKED.items():
        yield f"stacking/{name}", _balancing(mice, classifier), partial(_balanced, mice, classifier)
    for name, words, below in (("smote", "SMOTE always", 0.5), ("no-smote", "no SMOTE", 0.0)):
        yield (
            f"stacking/{name}",
            _balancing(mice, learners.STACK, words),
            partial(_balanced, mice, learners.STACK, below),
        )


def _balancing(imputer: Part, classifier: Part, words: str = "SMOTE if an outcome is rare") -> str:
    return f"{imputer.description}, {words}, {classifier.description}"


def _im_hdd() -> Iterator[Entry]:
    for name, classifier in ({"integrated": learners.PARTITIONED} | learners.COMPARATORS).items():
        words = f"listwise deletion, selection by gain ratio, {classifier.description}"
        yield f"im-hdd/{name}", words, partial(_on_complete_rows, _selected, classifier)


def _elm() -> Iterator[Entry]:
    for prefix, imputer in (("", learners.ELM_IMPUTER), ("mean-", MEAN)):
        for name, classifier in learners.ELM_CLASSIFIERS.items():
            words = f"{imputer.description}, z-scores, {classifier.description}"
            yield f"elm/{prefix}{name}", words, partial(_standardised, imputer, classifier)


def _ten_classifiers() -> Iterator[Entry]:
    for name, classifier in learners.TEN_CLASSIFIERS.items():
        words = f"mean imputation, one-hot words, {classifier.description}"
        yield f"ten-classifiers/{name}", words, partial(_as_in_weka, classifier)


HEADLINES = {
    "etc": "etc/knn-ensemble",
    "stacking": "stacking/mice-stack",
    "im-hdd": "im-hdd/integrated",
    "elm": "elm/200",
    "ten-classifiers": "ten-classifiers/svm",
}
"""A paper's name alone stands for the system that it proposes."""

_VARIANTS = {
    key: Part(words, make)
    for paper in (_etc, _stacking, _im_hdd, _elm, _ten_classifiers)
    for key, words, make in paper()
}
_ALL = {paper: _VARIANTS[key] for paper, key in HEADLINES.items()} | _VARIANTS

METHODS: dict[str, Callable[[], Estimator]] = {key: method.make for key, method in _ALL.items()}
DESCRIPTIONS: dict[str, str] = {key: method.description for key, method in _ALL.items()}

TRUSTED_TYPES = [
    "collections.OrderedDict",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "numpy.dtype",
    "pulseward.models.papers.encoding.Thresholds",
    "pulseward.models.papers.encoding.WordCodes",
    "pulseward.models.papers.extreme_learning.ExtremeLearningMachine",
    "pulseward.models.papers.hybrid_ensemble.HybridEnsemble",
    "pulseward.models.papers.imbalance.FeasibleNuSVC",
    "pulseward.models.papers.imbalance.Oversampled",
    "pulseward.models.papers.imputation.ListwiseDeletion",
    "pulseward.models.papers.imputation.NaiveBayesImputer",
    "pulseward.models.papers.imputation.TableImputer",
    "pulseward.models.papers.partition.LeafPartition",
    "pulseward.models.papers.selection.GainRatioSelector",
    "pulseward.models.papers.selection.WithoutAgeAndSex",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.impute._iterative.IterativeImputer",
    "sklearn.impute._iterative._ImputerTriplet",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.model_selection._split.StratifiedKFold",
    "sklearn.model_selection._split.StratifiedShuffleSplit",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
]
"""What skops must be told to trust, beyond its own list, to load any of `METHODS`."""
