"""Fits that search on a sample, and finish with sums over parts of the rows."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import output
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.metrics import log_loss, mean_squared_error

import relevec
from relevec.solvers.rows.shards import LocalShards

CASES = [
    (relevec.RVC(), 2),
    (relevec.RVC(), 3),
    (relevec.RVC(gamma=0.3, fit_intercept=False, class_weight={0: 2}), 2),
    (relevec.ARDClassifier(), 3),
    (relevec.KernelLogisticRegression(), 3),
    (relevec.KernelLogisticRegression(C=3, max_vectors=10), 2),
    (relevec.ARDRegressor(), 0),
    *((cls(likelihood=name), 0) for cls in (relevec.RVR, relevec.SparseGPRegressor)
      for name in ("gaussian", "student", "heteroscedastic", "poisson")),
]  # fmt: skip


def received(value):
    """Return it as a Dask worker may: each array starts at an odd byte. UBSan sees any misuse."""
    buffers = []
    message = pickle.dumps(value, 5, buffer_callback=buffers.append)
    return pickle.loads(message, buffers=[memoryview(b"." + each.raw())[1:] for each in buffers])


class RemoteShards(LocalShards):
    def map(self, job):
        return [received(received(job)(*received(part))) for part in self.parts]


@pytest.mark.parametrize(("model", "n_classes"), CASES, ids=str)
def test_two_shards_match_one_and_the_single_fit(model, n_classes, monkeypatch):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(8000, 3)), rng.integers(3, size=5000)
    y = np.sin(X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=8000)
    y = np.digitize(y, [-0.5, 2][: n_classes - 1]) if n_classes else rng.poisson(np.exp(y / 2))

    def fitted():
        return clone(model).fit(X[:5000], y[:5000], weights)

    def loss(fit):
        if is_classifier(fit):
            return log_loss(y[5000:], fit.predict_proba(X[5000:]))
        return mean_squared_error(y[5000:], fit.predict(X[5000:]))

    def halves(parts):
        return RemoteShards(
            [tuple(a[h] for a in parts[0]) for h in np.split(np.arange(5000), [1700])]
        )

    single = fitted()
    monkeypatch.setattr("relevec.estimators.training.SAMPLE_ROWS", 1200)
    one = fitted()
    monkeypatch.setattr("relevec.estimators.training.LocalShards", halves)
    assert_allclose(output(fitted(), X[:50]), output(one, X[:50]), rtol=1e-6, atol=1e-9)
    assert loss(one) < 1.04 * loss(single)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("model", [relevec.RVC(), relevec.ARDClassifier()], ids=str)
def test_a_received_model_reads_received_rows(model, form):
    X = np.random.default_rng(0).normal(size=(200, 3))
    X, y = form(X), X[:, 0] > X[:, 1]
    fitted = clone(model).fit(X, y)._model
    assert not received(fitted).weights.flags.aligned
    assert_allclose(received(fitted).logits(received(X)), fitted.logits(X), rtol=1e-12)
