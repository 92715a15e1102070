import numpy as np
import pytest
from helpers import GRID, TRUTH, coverage, golden, moons, plain_gram, rms, sinc
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from relevec import RVC, RVR


@pytest.mark.parametrize("name", ["rvm_moons100_rbf", "rvm_moons60_laplace", "rvm_cancer120_rbf"])
def test_rapidminers_results(name):
    data = golden(name)
    params, expected = data["params"], data["expected"]
    model = RVC(
        {"laplace": "exponential", "rbf": "rbf"}[data["kernel"]["name"]],
        gamma=data["kernel"]["lengthscale"] ** -2,
        solver="mackay",
        alpha_init=params["init_alpha"],
        alpha_max=params["alpha_max"],
        tol=params["min_delta_log_alpha"],
        max_iter=params["max_iterations"],
    ).fit(data["X"], data["y"])
    assert_array_equal(model.relevance_, expected["kept_indices"])
    assert_allclose(model.dual_coef_[0], expected["weights"], rtol=1e-3)
    assert_allclose(model.intercept_, expected["bias"], rtol=1e-3)
    latent, _ = model.latent_mean_and_variance(data["X_test"])
    assert_allclose(expit(latent), expected["prob"], atol=1e-4)


def test_regression_reaches_the_fixed_point():
    X, y = sinc(150)
    model = RVR(gamma=0.1, solver="mackay", fit_intercept=False, tol=1e-3).fit(X, y)
    phi, w = plain_gram(X, model.relevance_vectors_, "rbf", 0.1), model.dual_coef_[0]
    sigma = np.linalg.inv(phi.T @ phi / model.fit_noise_variance_ + np.diag(model.alpha_))
    determined = 1 - model.alpha_ * np.diag(sigma)
    assert_allclose(model.sigma_, sigma, rtol=1e-3)
    assert_allclose(model.alpha_, determined / w**2, rtol=1e-3)
    assert_allclose(
        model.fit_noise_variance_, ((y - phi @ w) ** 2).sum() / (150 - determined.sum()), 1e-3
    )
    assert rms(model.predict(GRID) - TRUTH) < 0.05
    assert 0.9 < coverage(model, *sinc(1000, seed=1)) < 0.985


def test_pruning_everything_leaves_the_base_rate():
    X, y = moons(100)[0], np.arange(100) < 55
    model = RVC(solver="mackay", alpha_init=1.0, alpha_max=0.5).fit(X, y)
    assert len(model.relevance_) == 0
    assert_allclose(model.predict_proba(X)[:, 1], 0.55, atol=2e-3)


def test_copies_of_a_row_make_one_vector():
    X, y = moons(14)
    assert len(RVC(solver="mackay").fit(np.tile(X, (10, 1)), np.tile(y, 10)).relevance_) <= 14
