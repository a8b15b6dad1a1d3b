import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from pulseward.core.errors import UserError
from pulseward.models.cad.training.evaluation import cross_validate, distinct, leave_site_out


@pytest.fixture
def noise():
    random = np.random.default_rng(0)
    return pd.DataFrame(random.normal(size=(300, 4))), random.random(300) < 0.5


def test_a_model_that_memorises_gains_nothing_from_copies_of_a_patient(noise):
    features, labels = pd.concat([noise[0]] * 4), np.tile(noise[1], 4)
    auroc = cross_validate(DecisionTreeClassifier(random_state=0), features, labels, repeats=2, jobs=1).figures["auroc"]
    assert auroc.low < 0.5 < auroc.high
    assert auroc.high - auroc.low > 0.08


def test_a_site_is_not_scored_by_a_model_that_saw_its_patients_elsewhere(noise):
    features, labels = noise
    rows = np.r_[:200, 100:300]
    sites = pd.Series(["a"] * 200 + ["b"] * 200)
    results = leave_site_out(DecisionTreeClassifier(random_state=0), features.iloc[rows], labels[rows], sites)
    assert [result.figures["auroc"].value for result in results.values()] == pytest.approx([0.5, 0.5], abs=0.1)


def test_equal_rows_of_a_coarse_table_are_different_people(noise):
    assert distinct(noise[0] > 0, noise[1]).all()


def test_too_few_patients_are_refused(noise):
    with pytest.raises(UserError, match="at least 10"):
        cross_validate(DecisionTreeClassifier(), noise[0][:12], noise[1][:12])
