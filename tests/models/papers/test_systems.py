"""What every method promises, whichever paper it is from."""

import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.base import BaseEstimator, is_classifier
from threadpoolctl import threadpool_limits

from pulseward.core.errors import UserError
from pulseward.models.cad.metrics import auroc
from pulseward.models.cad.training.evaluation import fit
from pulseward.models.papers.systems import DESCRIPTIONS, HEADLINES, METHODS, TRUSTED_TYPES

SAMPLE = [
    *HEADLINES,
    *("etc/nb-lr", "etc/listwise-nb-plain", "stacking/forest-nb", "elm/lda", "elm/knn", "elm/tuned"),
    *("ten-classifiers/cart", "ten-classifiers/reptree", "ten-classifiers/mlp"),
]
"""Between them these hold every kind of part, as a test below makes sure."""


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


def patients(count, seed, prevalence=0.45):
    random = np.random.default_rng(seed)
    ill = random.random(count) < prevalence
    table = pd.DataFrame(
        {
            "age": random.normal(55, 9, count),
            "marker": random.normal(3 * ill),
            "smoker": random.integers(2, size=count).astype(float),
            "scan": pd.Series(np.where(ill ^ (random.random(count) < 0.1), "defect", "clear"), dtype=object),
            "never_measured": np.nan,
            "constant": 1.0,
        }
    )
    return table.mask(random.random(table.shape) < 0.04), ill


def made(key):
    try:
        return METHODS[key]()
    except UserError as error:
        pytest.skip(str(error))


@cache
def fitted(key):
    return fit(made(key), *patients(300 if "elm" in key else 100, seed=0))


def kinds(part):
    if isinstance(part, list | tuple):
        return set().union(*map(kinds, part))
    if isinstance(part, BaseEstimator):
        return {type(part)} | kinds(list(part.get_params(deep=False).values()))
    return {type(part)} if hasattr(part, "get_n_splits") else set()


def test_the_sample_holds_every_kind_of_part():
    assert kinds([made(key) for key in METHODS]) == kinds([made(key) for key in SAMPLE])


def test_every_method_is_a_described_classifier():
    assert DESCRIPTIONS.keys() == METHODS.keys()
    assert all(is_classifier(made(key)) and key.split("/")[0] in HEADLINES for key in METHODS)


@pytest.mark.parametrize("key", SAMPLE)
def test_it_learns(key):
    table, ill = patients(300, seed=1)
    chances = fitted(key).predict_proba(table)
    assert auroc(ill, chances[:, 1]) > 0.85
    assert chances.sum(axis=1) == pytest.approx(1)
    assert (fitted(key).predict(table) == ill).mean() > 0.8


@pytest.mark.parametrize("key", SAMPLE)
def test_a_new_word_is_a_gap_and_any_row_gets_its_own_answer(key):
    table = patients(4, seed=2)[0].iloc[[0, 0, 1, 2]].reset_index(drop=True)
    table.loc[0, "scan"], table.loc[1, "scan"], table.loc[3, "never_measured"] = "unheard_of", np.nan, 7.0
    table.loc[2] = np.nan
    risks = fitted(key).predict_proba(table)[:, 1]
    assert ((risks >= 0) & (risks <= 1)).all()
    assert risks[0] == pytest.approx(risks[1])
    blank = pd.DataFrame(np.nan, [0], table.columns[::-1])
    assert fitted(key).predict_proba(blank)[0, 1] == pytest.approx(risks[2])


@pytest.mark.parametrize("key", SAMPLE)
def test_it_loads_with_only_the_listed_types_trusted(key):
    table = patients(50, seed=3)[0]
    loaded = skops.io.loads(skops.io.dumps(fitted(key)), trusted=TRUSTED_TYPES)
    assert np.array_equal(loaded.predict_proba(table), fitted(key).predict_proba(table))


def test_every_random_part_is_seeded_and_single_threaded():
    def check(part):
        if isinstance(part, list | tuple):
            return all(map(check, part))
        if not isinstance(part, BaseEstimator):
            return True
        settings = part.get_params(deep=False)
        # These take a seed only for solvers and options that are not used here.
        unrandom = type(part).__name__ in {"LogisticRegression", "SVC", "FeasibleNuSVC"}
        seeded = unrandom or settings.get("random_state", 0) is not None
        return seeded and settings.get("n_jobs") in (None, 1) and check(list(settings.values()))

    assert [key for key in METHODS if not check(made(key))] == []


@pytest.mark.parametrize("key", HEADLINES)
def test_with_shuffled_labels_it_scores_about_a_half(key):
    table, ill = patients(1200, seed=4, prevalence=0.2)
    shuffled = np.random.default_rng(0).permutation(ill)
    risks = fit(made(key), table[:100], shuffled[:100]).predict_proba(table[100:])[:, 1]
    assert auroc(shuffled[100:], risks) == pytest.approx(0.5, abs=0.07)


def test_a_table_with_nothing_to_learn_from_is_refused():
    table, ill = patients(40, seed=5)
    with pytest.raises(UserError, match="two different values"):
        fit(made("im-hdd"), table[["age", "constant"]], ill)


def test_the_extra_is_needed_only_by_the_methods_that_use_it(monkeypatch):
    code = "import sys, pulseward.models.papers.systems; sys.exit('xgboost' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
    monkeypatch.setitem(sys.modules, "xgboost", None)
    METHODS["stacking/lightgbm"]()
    with pytest.raises(UserError, match=r'pip install "\.\[papers\]"'):
        METHODS["stacking"]()
