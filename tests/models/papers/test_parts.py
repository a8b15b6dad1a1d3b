"""Each part written here, against a value worked out another way."""

from math import log2

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.dummy import DummyClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from pulseward.models.papers.encoding import WordCodes, binariser
from pulseward.models.papers.extreme_learning import ExtremeLearningMachine
from pulseward.models.papers.hybrid_ensemble import HybridEnsemble
from pulseward.models.papers.imbalance import FeasibleNuSVC, Oversampled, smote
from pulseward.models.papers.imputation import ListwiseDeletion, NaiveBayesImputer, TableImputer
from pulseward.models.papers.partition import LeafPartition
from pulseward.models.papers.protocols import average_estimated_error
from pulseward.models.papers.selection import GainRatioSelector, WithoutAgeAndSex, gain_ratio

nan = np.nan
FEATURES = np.random.default_rng(0).normal(size=(60, 3))
LABELS = (FEATURES[:, 0] > 0).astype(int)


def test_words_are_numbered_in_ucis_order_or_else_the_alphabets():
    table = pd.DataFrame({"st_slope": ["down", "up", "flat"], "ward": ["b", nan, "a"]}, dtype=object)
    np.testing.assert_array_equal(WordCodes().fit_transform(table), [[2, 1], [0, nan], [1, 0]])


def test_binarisation_takes_the_papers_threshold_or_else_the_median():
    table = pd.DataFrame({"scan": ["a", "b", "a"], "age": [40, 55, 56], "other": [1, 2, 9], "flag": [1, 1, 0]})
    assert binariser().fit_transform(table).tolist() == [[1, 0, 0, 0, 1], [0, 1, 0, 0, 1], [1, 0, 1, 1, 0]]


def test_a_table_is_filled_in_its_own_units_and_words():
    table = pd.DataFrame({"age": [40, 50, 90, nan], "scan": [nan, "b", "b", "a"]})
    filled = TableImputer(StandardScaler(), SimpleImputer()).fit_transform(table)
    assert filled["age"].tolist() == [40, 50, 90, pytest.approx(60)]
    assert filled["scan"].tolist() == ["b", "b", "b", "a"]


def test_naive_bayes_imputation_agrees_with_scikit_learns_classifier():
    codes = np.random.default_rng(1).integers(3, size=(80, 4)).astype(float)
    imputer, asked = NaiveBayesImputer().fit(codes), codes.copy()
    asked[:, 0] = nan
    expected = CategoricalNB().fit(codes[:, 1:], codes[:, 0]).predict(codes[:, 1:])
    assert imputer.transform(asked)[:, 0].tolist() == expected.tolist()
    asked[:, 1] = nan
    expected = CategoricalNB().fit(codes[:, 2:], codes[:, 0]).predict(codes[:, 2:])
    assert imputer.transform(asked)[:, 0].tolist() == expected.tolist()


def test_naive_bayes_imputation_gives_a_quantity_the_mean_of_its_quintile():
    values = np.column_stack([np.arange(20.0), np.arange(20) // 4])
    assert NaiveBayesImputer().fit(values).transform(np.array([[nan, 4]]))[0, 0] == 17.5


@pytest.mark.parametrize(("gaps", "deleted", "risk"), [(10, 10, 20 / 30), (15, 0, 0.5)])
def test_listwise_deletion_drops_incomplete_rows_unless_too_few_would_be_left(gaps, deleted, risk):
    table = pd.DataFrame({"x": [nan] * gaps + [1.0] * (40 - gaps), "empty": nan})
    model = ListwiseDeletion(DummyClassifier()).fit(table, [0] * 20 + [1] * 20)
    assert model.deleted_ == deleted
    assert model.risks(table) == pytest.approx(risk)


def test_the_ensemble_rotates_through_its_learners_on_different_samples():
    learners = [DecisionTreeClassifier(), LogisticRegression(), GaussianNB()]
    members = HybridEnsemble(learners, 4).fit(FEATURES, LABELS).members_
    assert list(map(type, members)) == [LogisticRegression, GaussianNB, DecisionTreeClassifier, LogisticRegression]
    assert not np.allclose(members[0].coef_, members[3].coef_)
    assert members[1].class_count_.sum() == len(LABELS)


@pytest.mark.parametrize(("chances", "risk"), [(None, 2 / 3), ([1, 0], 0), ([0, 1], 1)])
def test_the_ensemble_averages_the_members_that_it_rotated_or_drew(chances, risk):
    learners = [DummyClassifier(strategy="constant", constant=label) for label in (0, 1)]
    assert HybridEnsemble(learners, 3, chances).fit(FEATURES, LABELS).risks(FEATURES) == pytest.approx(risk)


def test_the_gain_ratio_divides_by_the_entropy_of_the_class():
    labels = np.array([1, 0, 0, 0])
    of_class = -(0.25 * log2(0.25) + 0.75 * log2(0.75))
    assert gain_ratio(np.array([0.0, 0, 1, 1]), labels) == pytest.approx((of_class - 0.5) / of_class)
    assert gain_ratio(np.arange(4.0), labels) == pytest.approx(1)  # C4.5's would be 0.41


def test_selection_drops_age_sex_and_what_tells_nothing():
    table = pd.DataFrame({"Age": [1.0, 1, 2, 2], "sex": [0.0, 0, 1, 1], "noise": [0.0, 1, 0, 1], "x": [5.0, 5, 7, 7]})
    rest = WithoutAgeAndSex().fit_transform(table).to_numpy()
    assert GainRatioSelector().fit_transform(rest, np.array([0, 0, 1, 1])).tolist() == [[5], [5], [7], [7]]


@pytest.mark.parametrize(("right", "risk"), [([1, 1, 1, 1], 1), ([1, 1, 1, 0], 0.75)])
def test_each_leaf_has_its_own_model(right, risk):
    features = np.array([[0.0]] * 4 + [[1.0]] * 4)
    model = LeafPartition(DecisionTreeClassifier(max_depth=1), GaussianNB()).fit(features, [0, 0, 0, 0, *right])
    assert model.risks(np.array([[1.0], [0.0]])).tolist() == [risk, 0]


@pytest.mark.parametrize("neurons", [20, 100], ids=["more rows than neurons", "fewer"])
def test_both_closed_forms_are_ridge_regression(neurons):
    machine = ExtremeLearningMachine(neurons, 0.1).fit(FEATURES, LABELS)
    hidden = expit(FEATURES @ machine.input_weights_ + machine.biases_)
    ridge = Ridge(0.1, fit_intercept=False, solver="svd").fit(hidden, 2 * LABELS - 1)
    assert machine.output_weights_ == pytest.approx(ridge.coef_)


@pytest.mark.parametrize("neurons", [20, 100])
@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_partial_fit_equals_the_batch_solution(neurons, first):
    machine = ExtremeLearningMachine(neurons)
    getattr(machine, first)(FEATURES[:7], LABELS[:7])
    machine.partial_fit(FEATURES[7:8], LABELS[7:8]).partial_fit(FEATURES[8:], LABELS[8:])
    batch = ExtremeLearningMachine(neurons).fit(FEATURES, LABELS)
    assert machine.output_weights_ == pytest.approx(batch.output_weights_, abs=1e-6)


def test_partial_fit_refuses_an_outcome_that_it_was_not_told_of():
    with pytest.raises(ValueError, match="outcome 2 is not one of"):
        ExtremeLearningMachine().partial_fit(FEATURES, LABELS + 1)


def test_a_model_that_was_stored_without_its_classes_or_width_still_answers():
    machine = ExtremeLearningMachine().fit(FEATURES, LABELS)
    del machine.classes_, machine.n_features_in_
    assert machine.predict(FEATURES).tolist() == LABELS.tolist()


def test_smote_fills_the_space_between_near_neighbours_only():
    rare = np.array([0.0, 1, 2, 100, 101, 102])
    features, labels = smote(np.append(rare, np.full(200, 50))[:, None], np.array([1] * 6 + [0] * 200))
    made = features[206:, 0]
    assert np.bincount(labels).tolist() == [200, 200]
    assert ((np.abs(made - 1) < 1) | (np.abs(made - 101) < 1)).all()
    assert len(set(made)) == 194


@pytest.mark.parametrize(("ill", "risk"), [(6, 0.5), (24, 0.4)])
def test_only_a_rare_outcome_is_oversampled(ill, risk):
    labels = (np.arange(60) < ill).astype(int)
    assert Oversampled(DummyClassifier()).fit(FEATURES, labels).risks(FEATURES) == pytest.approx(risk)


def test_nu_is_lowered_for_a_rare_outcome_and_the_setting_kept():
    assert FeasibleNuSVC(nu=0.5).fit(FEATURES, (np.arange(60) < 6).astype(int)).nu == 0.5


def test_the_estimated_error_is_a_share_of_each_columns_range():
    known, filled = np.array([[0.0, 100], [10, 300]]), np.array([[1.0, 100], [10, 200]])
    assert average_estimated_error(known, filled, np.eye(2, dtype=bool)) == pytest.approx((0.1 + 0.5) / 2)
