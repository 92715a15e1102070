import numpy as np
import pytest
import scipy.sparse as sp
from helpers import plain_gram
from numpy.testing import assert_allclose, assert_array_equal

from relevec.kernels.basis import Basis, bases_along
from relevec.kernels.distinct import find_distinct
from relevec.kernels.kernel import NAMES, make_kernel
from relevec.kernels.landmarks import Landmarks


@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_array])
def test_distinct_rows_are_those_of_numpy(form):
    rng = np.random.default_rng(0)
    X, weights = (
        rng.integers(-1, 2, (500, 4)) * rng.choice([-1.0, 1.0], (500, 4)),
        rng.integers(3, size=500),
    )
    distinct = find_distinct(form(X), weights)
    expected, counts = np.unique(np.repeat(X + 0.0, weights, axis=0), axis=0, return_counts=True)
    order = np.lexsort(X[distinct.rows].T[::-1])
    assert_array_equal(X[distinct.rows][order], expected)
    assert_array_equal(distinct.total(weights)[order], counts)


@pytest.mark.parametrize("name", NAMES)
def test_shared_distances_give_each_gammas_own_matrix(name):
    X, gammas = np.random.default_rng(0).normal(size=(30, 6)), (0.01, 0.3)
    kernels = [make_kernel(name, gamma, 3, 0.5, None, 6) for gamma in gammas]
    for basis, gamma in zip(bases_along(kernels, X, np.arange(30)), gammas, strict=True):
        assert_allclose(basis.matrix, plain_gram(X, X, name, gamma, coef0=0.5), atol=1e-12)


def test_landmarks_give_the_nystrom_approximation():
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(400, 5)), np.arange(400)
    basis = Basis(make_kernel("rbf", 0.2, 3, 0, None, 5), X, rows)
    landmarks = Landmarks(basis, rows, lambda: rng.random(400))
    landmarks.grow(40, 0)
    landmarks.grow(150, 0)
    K, chosen, F = plain_gram(X, X, "rbf", 0.2), landmarks.columns, landmarks.features
    assert len(set(chosen)) == 150
    assert_allclose(
        F.T @ F, K[:, chosen] @ np.linalg.solve(K[chosen][:, chosen], K[chosen]), atol=1e-8
    )
    assert_allclose(landmarks.whitener() @ K[chosen], F, atol=1e-8)
    assert_allclose(landmarks.residual, np.diag(K - F.T @ F), atol=1e-10)
