import numpy as np
import pytest
import scipy.sparse as sp
from helpers import laid_out, layouts, odd_sizes, scales, seeds
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, log_expit
from sklearn.linear_model import LogisticRegression

from relevec import irls
from relevec.posterior._newton import row_terms
from relevec.posterior.likelihoods import Softmax


def problem(n, m, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, m))
    return X, 1.0 * (X[:, 0] + rng.normal(size=n) > 0), rng


@given(odd_sizes | st.just(0), odd_sizes, seeds, scales, layouts | st.just("csr"))
def test_mode_covariance_and_evidence(n, m, seed, scale, layout):
    X, y, rng = problem(n, m, seed)
    alpha, weights, offset = 10 ** rng.uniform(-1, 3, m), 2 * rng.random(n), rng.normal(size=n)
    design = sp.csr_array(X * scale) if layout == "csr" else laid_out(X * scale, layout)
    result = irls(design, y, alpha * scale**2, sample_weight=weights, offset=offset)
    w = result.weights * scale
    f = X @ w + offset
    H = X.T * (weights * expit(f) * expit(-f)) @ X + np.diag(alpha)
    fit = weights @ log_expit((2 * y - 1) * f) - 0.5 * alpha @ w**2
    assert result.converged
    assert_allclose(X.T @ (weights * (y - expit(f))), alpha * w, atol=1e-6)
    assert_allclose(result.covariance * scale * scale, np.linalg.inv(H), atol=1e-9)
    evidence = fit + 0.5 * (np.log(alpha).sum() - np.linalg.slogdet(H)[1])
    assert_allclose(result.log_evidence, evidence, atol=1e-8)


@pytest.mark.parametrize("alpha", [0.0, 0.5])
def test_logistic_regression_agrees(alpha):
    X, y, _ = problem(300, 4)
    reference = LogisticRegression(C=1 / (alpha or 1e-12), fit_intercept=False, tol=1e-12)
    assert_allclose(irls(X, y, alpha).weights, reference.fit(X, y).coef_[0], atol=1e-6)


def test_separable_rows_a_huge_precision_and_a_wild_start():
    X, _, _ = problem(200, 3)
    y, alpha = X[:, 0] > 0, [1e-8, 1e12, 1.0]
    cold, wild = irls(X, y, alpha), irls(X, y, alpha, start=[-500, 3, 100])
    assert cold.converged and wild.converged and cold.weights[0] > 100
    assert_allclose(wild.weights, cold.weights, rtol=1e-4, atol=1e-12)
    assert irls(X, y, alpha, start=cold.weights).n_iter == 0
    assert not irls(X, y, alpha, max_iter=2).converged


def test_confident_rows_keep_their_relative_accuracy():
    f, ones = np.linspace(-90, 90, 1001), np.ones(1001)
    residual, curvature, loss = row_terms(f, ones, 2 * ones)
    assert_allclose(residual, 2 * expit(-f), rtol=1e-14)
    assert_allclose(curvature, 2 * expit(f) * expit(-f), rtol=1e-14)
    assert_allclose(loss, -2 * log_expit(f), rtol=1e-14)


def test_softmax_derivatives_by_finite_differences():
    rng = np.random.default_rng(0)
    likelihood = Softmax(rng.dirichlet(np.ones(4), 9).T.copy(), rng.random(9))
    f, step = rng.normal(size=(4, 9)), 1e-6 * rng.normal(size=(4, 9))
    here, up, down = (likelihood.expand(f + sign * step) for sign in (0, 1, -1))
    assert_allclose((down.loss - up.loss) / 2, np.vdot(here.residual, step), rtol=1e-6)
    assert_allclose((down.residual - up.residual) / 2, here.hessian_times(step), atol=1e-13)
    one = likelihood.conditional(2, f)
    residual, curvature, _ = row_terms(f[2] + one.offset, one.targets, one.weights)
    assert_allclose([residual, curvature], [here.residual[2], here.curvature[2]])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"y": [0, 2]}, "y must lie"),
        ({"y": [0, 1, 1]}, "y must have shape"),
        ({"alpha": -1}, "alpha must not be negative"),
        ({"sample_weight": [1, -1]}, "sample_weight"),
        ({"offset": [0, np.nan]}, "offset"),
        ({"design": [[np.inf], [0]]}, "design"),
    ],
)
def test_bad_input(options, cause):
    with pytest.raises(ValueError, match=cause):
        irls(**{"design": [[1.0], [2.0]], "y": [0, 1], "alpha": 1.0} | options)
