import pickle

import numpy as np
import pytest
from helpers import moons, output
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_friedman1

import relevec

MODELS = [
    *(relevec.RVC(), relevec.RVR(), relevec.RVR(gamma=0.5), relevec.RVR(likelihood="student")),
    *(relevec.ARDClassifier(), relevec.ARDRegressor()),
    *(relevec.KernelLogisticRegression(), relevec.SparseGPRegressor()),
]


def data_for(model):
    X, y = make_friedman1(3000, 7, noise=1, random_state=0)
    return X, y > 14 if is_classifier(model) else y


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_more_rows_keep_most_vectors_and_lose_nothing(model, tmp_path):
    X, y = data_for(model)
    first = clone(model).set_params(warm_start=True).fit(X[:1000], y[:1000])
    relevec.save(first, tmp_path / "model")
    stored = relevec.load(tmp_path / "model"), pickle.loads(pickle.dumps(first))
    before, order = getattr(first, "relevance_", None), np.random.default_rng(0).permutation(1050)
    warm, cold = (each.fit(X[order], y[order]) for each in (first, clone(model)))
    assert warm.score(X[1050:], y[1050:]) > cold.score(X[1050:], y[1050:]) - 0.015
    if hasattr(warm, "relevance_vectors_"):
        assert np.isin(before, order[warm.relevance_]).mean() >= 0.7
    for copy in stored:
        assert_allclose(output(copy.fit(X[order], y[order]), X), output(warm, X))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_other_rows_and_another_problem_are_fitted_as_well_as_from_cold(model):
    X, y = data_for(model)
    warm = clone(model).set_params(warm_start=True).fit(X[:500], y[:500])
    for A, target in ((X, y), (X[:, ::-1], ~y if y.dtype == bool else 100 - 3 * y), moons(3000)):
        fits = (each.fit(A[500:1000], target[500:1000]) for each in (warm, clone(model)))
        one, other = (each.score(A[1000:], target[1000:]) for each in fits)
        assert one > other - 0.03


@pytest.mark.parametrize("n_first", [15, 40])
def test_widths_that_found_nothing_are_not_kept(n_first):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (1500, 30))
    y = X[:, 3] * np.cos(2.5 * X[:, 7]) + 0.1 * rng.normal(size=1500)
    model = relevec.RVR(warm_start=True).fit(X[:n_first], y[:n_first]).fit(X[:900], y[:900])
    assert model.score(X[900:], y[900:]) > 0.95
