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
from relevec.posterior.likelihoods.bernoulli import Bernoulli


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
    reference = LogisticRegression(alpha=alpha, fit_intercept=False, tol=1e-12)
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
    residual, curvature, loss = Bernoulli().terms(f, ones, 2 * ones)
    assert_allclose(residual, 2 * expit(-f), rtol=1e-14)
    assert_allclose(curvature, 2 * expit(f) * expit(-f), rtol=1e-14)
    assert_allclose(loss, -2 * log_expit(f), rtol=1e-14)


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


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("alpha", [0.0, 2.0])
@pytest.mark.parametrize("origin", [1e4, 1e6, 1.6e9, 1e12])
@pytest.mark.parametrize("n_groups", [1, 3])
def test_the_origin_of_a_column_does_not_matter(n_groups, origin, alpha, form):
    X, y, rng = problem(300, 2)
    X = np.round(X * 1024) / 128  # so that adding the origin rounds nothing
    intercepts = np.eye(n_groups)[np.arange(300) % n_groups]
    precisions = np.r_[alpha, alpha, np.zeros(n_groups)]
    options = {"sample_weight": rng.random(300), "offset": rng.normal(size=300)}
    near, far = (
        irls(form(np.c_[A, intercepts]), y, precisions, **options) for A in (X, X + origin)
    )
    tolerance = max(1e-6, 1e-15 * origin)
    assert near.converged and far.converged
    assert_allclose(far.weights[:2], near.weights[:2], atol=tolerance)
    assert_allclose(np.diag(far.covariance)[:2], np.diag(near.covariance)[:2], rtol=tolerance)
    assert_allclose(far.log_evidence, near.log_evidence, atol=tolerance)


STEPS = np.arange(10.0)
NO_MODE = {
    "separable": (STEPS, STEPS > 4, None),
    "tied at the border": (np.r_[STEPS, 4], np.r_[STEPS > 4, 1], None),
    "a share at the border": (STEPS, np.clip(STEPS - 3.7, 0, 1), None),
    "one pure group": (STEPS > 7, (STEPS % 2 == 0) | (STEPS > 7), None),
    "one class": (STEPS, np.ones(10), None),
    "overlap without weight": (STEPS, (STEPS > 4) | (STEPS == 0), STEPS),
    "dependent": (np.c_[STEPS, 3 * STEPS], STEPS % 3 == 0, None),
}


@pytest.mark.parametrize("name", NO_MODE)
@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-90, 0), (1, 1e6), (1, 1.6e9)])
@pytest.mark.parametrize("tol", [1e-16, 1e-2])
def test_there_is_no_convergence_without_a_mode(name, unit, origin, tol):
    x, y, weights = NO_MODE[name]
    design = np.c_[np.ones(len(y)), unit * x + origin]
    assert not irls(design, y, 0.0, sample_weight=weights, tol=tol).converged
    assert irls(design, y, 1.0, sample_weight=weights, tol=tol).converged


@pytest.mark.parametrize("tol", [1e-16, 1.0])
def test_a_mode_is_recognised_however_narrowly_it_exists(tol):
    x = np.r_[np.linspace(-1, 1, 200), 1e-4, -1e-4]
    y, design = np.r_[x[:200] > 0, 0, 1], np.c_[np.ones(202), x]
    assert irls(design, y, 0.0, tol=tol).converged
    assert irls(design[:200], y[:200], [0, 1e-12], tol=tol).converged
    X, y, _ = problem(200, 2)
    X[0, 0], y[0] = 1e9, 1
    assert irls(X, y, 0.0).converged
