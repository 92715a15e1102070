"""The default solver against its optimality conditions, recomputed in plain NumPy."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import moons, plain_gram, rms
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import expit, log_expit, softmax
from sklearn.datasets import (
    load_breast_cancer,
    load_diabetes,
    load_digits,
    make_classification,
    make_friedman1,
)
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

from relevec import RVC, RVR
from relevec.solvers.evidence._ascent import Ascent
from relevec.solvers.rows.sampling import sample_rows
from relevec.solvers.rows.sweep import Sweeper

PRICE, TOL = 0.05, 0.1


def best_move(K, active, alpha, weights, residual, curvature, intercept_alpha=0.0):
    """Check the mode, and return the most that one move gains (Tipping and Faul 2003), and H."""
    phi, prior = np.c_[np.ones(len(K)), K[:, active]], np.r_[intercept_alpha, alpha]
    H = phi.T * curvature @ phi + np.diag(prior)
    gradient = phi.T @ residual - prior * weights
    assert gradient @ np.linalg.solve(H, gradient) < 1e-6
    # Least squares on the stacked system gives S without the cancellation of the usual formula.
    root = np.sqrt(curvature)[:, None]
    Q = np.linalg.qr(np.vstack([phi * root, np.diag(np.sqrt(prior))]))[0]
    stacked = np.vstack([K * root, np.zeros((len(prior), K.shape[1]))])
    s, q = ((stacked - Q @ (Q.T @ stacked)) ** 2).sum(axis=0), K.T @ residual
    variances = np.diag(np.linalg.inv(H))[1:]
    s[active], q[active] = 1 / variances - alpha, weights[1:] / variances
    x = np.maximum(q**2 / s, 1)
    best, now = np.maximum(0.5 * (x - 1 - np.log(x)) - PRICE, 0), np.zeros(len(s))
    now[active] = 0.5 * (np.log(alpha * variances) + weights[1:] ** 2 / variances) - PRICE
    return (best - now).max(), H


def mode_of(model, y):
    """Return the weights at the mode, less their prior's mean, and that mean: the log shares."""
    logs = np.log(np.bincount(y))
    baseline = logs[1:] - logs[0] if len(logs) == 2 else logs - logs.mean()
    return np.c_[model.intercept_ - model._model.shifts - baseline, model.dual_coef_], baseline


BINARY = {
    "moons": (*moons(500), 1.0),
    "cancer": (*load_breast_cancer(return_X_y=True), 1 / 30),
    "noisy": (*make_classification(800, 12, n_informative=6, flip_y=0.15, random_state=0), 1 / 12),
    "rare": (*make_classification(800, 6, weights=[0.97], random_state=1), 1 / 6),
    "separable": (*make_classification(300, 5, class_sep=3, flip_y=0, random_state=2), 0.2),
}


@pytest.mark.parametrize("name", BINARY)
def test_classification_is_optimal(name):
    X, y, gamma = BINARY[name]
    X = scale(X)
    model, K = RVC(gamma=gamma).fit(X, y), plain_gram(X, X, "rbf", gamma)
    active, alpha, ((weights,), baseline) = model.relevance_, model.alpha_, mode_of(model, y)
    f, prior = (
        baseline + weights[0] + K[:, active] @ weights[1:],
        np.r_[model.intercept_alpha_, alpha],
    )
    gain, H = best_move(K, active, alpha, weights, y - expit(f), expit(f) * expit(-f), prior[0])
    assert gain < TOL
    fit = log_expit((2 * y - 1) * f).sum() - 0.5 * prior @ weights**2
    assert_allclose(
        model.log_evidence_, fit + 0.5 * (np.log(prior).sum() - np.linalg.slogdet(H)[1])
    )
    phi = np.c_[np.ones(len(X)), K[:, active]]
    variance = np.einsum("ij,ji->i", phi, np.linalg.solve(H, phi.T))

    def excess(share):
        """What averaging adds to the training loss, beyond a nat for each weight."""
        margins = (2 * y - 1) * f
        averaged = margins / np.sqrt(1 + share * np.pi * variance / 8)
        return (log_expit(margins) - log_expit(averaged)).sum() - len(weights)

    share, shift = brentq(excess, 0, 1) if excess(1) > 0 else 1, model._model.shifts
    variance *= share
    assert_allclose(model.sigma_, share * np.linalg.inv(H), rtol=1e-5, atol=1e-7)
    assert_allclose(model.latent_mean_and_variance(X), (f + shift, variance), rtol=1e-6, atol=1e-8)
    assert_allclose(
        model.predict_proba(X)[:, 1], expit(shift + f / np.sqrt(1 + np.pi * variance / 8)), 1e-5
    )
    assert model.predict_proba(X)[:, 1].sum() == pytest.approx(y.sum(), abs=0.3)


@pytest.mark.parametrize("noise", [None, 2500.0])
def test_regression_is_optimal(noise):
    X, y = load_diabetes(return_X_y=True)
    X = scale(X)
    model, K = RVR(gamma=0.1, noise_variance=noise).fit(X, y), plain_gram(X, X, "rbf", 0.1)
    active, alpha, weights = (
        model.relevance_,
        model.alpha_,
        np.r_[model.intercept_, model.dual_coef_[0]],
    )
    errors, beta = y - weights[0] - K[:, active] @ weights[1:], 1 / model.fit_noise_variance_
    gain, H = best_move(K, active, alpha, weights, beta * errors, np.full(len(y), beta))
    assert gain < TOL
    assert_allclose(model.sigma_, np.linalg.inv(H), rtol=1e-6)
    misfit = beta * errors @ errors + alpha @ weights[1:] ** 2
    logs = len(y) * np.log(beta / (2 * np.pi)) + np.log(alpha).sum() - np.linalg.slogdet(H)[1]
    assert_allclose(model.log_evidence_, 0.5 * (logs - misfit))
    free = len(y) - 1 - (1 - alpha * np.diag(model.sigma_)[1:]).sum()
    assert_allclose(1 / beta, noise or errors @ errors / free, rtol=0.03)


@pytest.mark.parametrize("widest", [2560, 300])
def test_a_regression_of_many_vectors_is_optimal(widest, monkeypatch):
    """Its wide sets hold every candidate at once, or else a few hundred at a time."""
    monkeypatch.setattr("relevec.solvers.evidence.search._WIDEST", widest)
    monkeypatch.setattr("relevec.estimators.fitting.sparse_regression.ROUNDS", 0)
    X, y = make_classification(1400, 10, n_informative=10, n_redundant=0, random_state=0)
    X = scale(X)
    model, K = RVR("exponential", gamma=1.0).fit(X, y), plain_gram(X, X, "exponential", 1.0)
    active, weights = model.relevance_, np.r_[model.intercept_, model.dual_coef_[0]]
    errors, beta = y - weights[0] - K[:, active] @ weights[1:], 1 / model.fit_noise_variance_
    gain, _ = best_move(K, active, model.alpha_, weights, beta * errors, np.full(len(y), beta))
    assert len(active) > 500
    assert gain < (TOL if widest > 300 else 40 * TOL)


def test_a_wide_set_ends_with_the_posterior_of_all_rows(monkeypatch):
    monkeypatch.setattr("relevec.estimators.fitting.sparse_regression.ROUNDS", 0)
    monkeypatch.setattr("relevec.solvers.evidence.search._WIDEST", 500)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(7000, 3))
    y = np.sin(3 * X).sum(axis=1) + 0.1 * rng.normal(size=7000)
    model = RVR(gamma=5.0).fit(X, y)
    phi = np.c_[np.ones(7000), plain_gram(X, model.relevance_vectors_, "rbf", 5.0)]
    H = phi.T @ phi / model.fit_noise_variance_ + np.diag(np.r_[0, model.alpha_])
    assert len(model.alpha_) > 400
    assert_allclose(model.sigma_.diagonal(), np.linalg.inv(H).diagonal(), rtol=1e-4)


def test_classes_that_are_refined_on_few_rows_reach_the_mode_of_all(monkeypatch):
    X, y = make_classification(
        10_000, 8, n_informative=8, n_redundant=0, n_classes=12, class_sep=2.5, flip_y=0,
        random_state=0,
    )  # fmt: skip
    X, sizes, within = scale(X), [], Sweeper.scores_within
    monkeypatch.setattr(
        Sweeper, "scores_within", lambda *given: sizes.append(len(given[-1].rows)) or within(*given)
    )
    model = RVC(gamma=0.1).fit(X[:7000], y[:7000])
    assert 0 < np.median(sizes) < 2500
    K = np.c_[np.ones(7000), plain_gram(X[:7000], model.relevance_vectors_, "rbf", 0.1)]
    modes, baseline = mode_of(model, y[:7000])
    p, left = softmax(K @ modes.T + baseline, axis=1).T, 0
    for k, alpha in enumerate(np.c_[model.intercept_alpha_, model.alpha_]):
        phi, prior = K[:, alpha < np.inf], alpha[alpha < np.inf]
        slope = ((y[:7000] == k) - p[k]) @ phi - prior * modes[k, alpha < np.inf]
        left += slope @ np.linalg.solve(phi.T * (p[k] * (1 - p[k])) @ phi + np.diag(prior), slope)
    assert left < 0.01
    monkeypatch.setattr("relevec.solvers.rows.shrinking.MOST_SHARE", 0)
    plain = RVC(gamma=0.1).fit(X[:7000], y[:7000])
    losses = [log_loss(y[7000:], each.predict_proba(X[7000:])) for each in (model, plain)]
    assert losses[0] < 1.15 * losses[1]


def test_softmax_is_at_its_joint_mode_and_classes_share_vectors():
    X, y = (part[:600] for part in load_digits(return_X_y=True))
    model = RVC(gamma="scale").fit(X, y)
    K, used = plain_gram(X, X, "rbf", model.gamma_), np.isfinite(model.alpha_)
    modes, baseline = mode_of(model, y)
    p = softmax(K[:, model.relevance_] @ model.dual_coef_.T + modes[:, 0] + baseline, axis=1).T
    for k, mask in enumerate(used):
        terms = modes[k, np.r_[True, mask]], (y == k) - p[k], p[k] * (1 - p[k])
        active, alpha = model.relevance_[mask], model.alpha_[k, mask]
        gain, _ = best_move(K, active, alpha, *terms, model.intercept_alpha_[k])
        assert gain < TOL + 0.25  # the surcharge on a vector that is not shared
    assert not model.dual_coef_[~used].any()
    assert used.any(axis=0).all() and used.sum() > used.shape[1]


@pytest.mark.parametrize(
    ("size", "gamma", "tol", "least_moves"),
    [(60, 0.5, 1e-3, 30), (60, 0.5, 1e-9, 101), (500, 15, 1e-6, 600)],
)
def test_rank_one_updates_track_the_exact_evidence(size, gamma, tol, least_moves):
    """After many moves the table starts afresh, and a large model moves within shortlists."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, (5 * size // 2, 2))
    phi = np.c_[np.ones(len(X)), plain_gram(X, X[:size], "rbf", gamma)]
    G, b = 25 * phi.T @ phi, 25 * phi.T @ np.sin(2 * X[:, 0])
    price = np.r_[0, np.full(size, PRICE)]

    def exact(alpha):
        on = np.isfinite(alpha)
        H = G[on][:, on] + np.diag(alpha[on])
        w = np.linalg.solve(H, b[on])
        logs = np.log(alpha[on][1:]).sum() - np.linalg.slogdet(H)[1]
        return 0.5 * (b[on] @ w + logs) - price[on].sum(), w

    start = np.r_[0, np.ones(size // 3), np.full(size - size // 3, np.inf)]
    ascent = Ascent(G / 25, b, start, price, 1, 25)
    ascent.run(tol, size + 1, 10_000)
    value, weights = exact(ascent.alpha)
    assert ascent.n_moves > least_moves
    assert_allclose(ascent.gain, value - exact(start)[0], rtol=1e-7)
    assert_allclose(ascent.weights()[np.isfinite(ascent.alpha)], weights, rtol=1e-6)


def test_a_wide_kernel_finds_its_cancelling_weights():
    X, y = make_friedman1(1400, 5, noise=0.1, random_state=0)
    assert rms(RVR(gamma=0.3).fit(X[:400], y[:400]).predict(X[400:]) - y[400:]) < 0.25


@pytest.mark.parametrize("seed", range(4))
def test_a_flat_kernel_finds_a_boundary_that_no_single_column_hints_at(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1.7, 1.7, (1400, 2))
    y = X[:, 1] + 0.1 * rng.normal(size=len(X)) > 1.2 * X[:, 0] ** 3 - 1.5 * X[:, 0]
    assert RVC(gamma=0.03).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.93


def test_restarts_reach_a_better_optimum_or_leave_the_first():
    gains = []
    for seed in range(6):
        X, y = make_classification(
            700, 6, n_informative=6, n_redundant=0, class_sep=1.5, flip_y=0, random_state=seed
        )
        X = scale(X)
        plain, model = (RVC(gamma=0.05, n_restarts=n).fit(X, y) for n in (0, 2))
        gains.append(model.log_evidence_ - plain.log_evidence_)
        if gains[-1] < 1:
            assert_allclose(model.predict_proba(X), plain.predict_proba(X), atol=1e-9)
        K, ((weights,), baseline) = plain_gram(X, X, "rbf", 0.05), mode_of(model, y)
        f = baseline + weights[0] + K[:, model.relevance_] @ weights[1:]
        terms = y - expit(f), expit(f) * expit(-f), model.intercept_alpha_[0]
        assert best_move(K, model.relevance_, model.alpha_, weights, *terms)[0] < TOL
    assert max(gains) > 3


@pytest.mark.parametrize("seed", range(3))
def test_a_restart_finds_fine_detail_with_a_wide_kernel(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1.7, 1.7, (1200, 2))
    truth = np.sin(2 * X[:, 0]) * np.cos(X[:, 1])
    y = truth[:300] + 0.01 * rng.normal(size=300)
    errors = RVR(gamma=0.02, n_restarts=1).fit(X[:300], y).predict(X[300:]) - truth[300:]
    # This kernel is nearly a polynomial, and no quartic comes within 0.15.
    assert np.sqrt(np.mean(errors**2)) < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_a_chequerboard_that_no_single_column_helps_with(seed):
    X = np.random.default_rng(seed).uniform(0, 4, (1500, 2))
    y = X.astype(int).sum(axis=1) % 2
    assert RVC().fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.9


def test_a_step_that_loses_a_little_does_not_end_the_search():
    """Under this narrow kernel, a search that only ever climbs ends with over 20% of errors."""
    X, y = make_classification(7000, 10, n_informative=10, n_redundant=0, random_state=0)
    order = np.random.default_rng(0).permutation(len(y))
    train, test = order[:3000], order[3000:]
    X = (X - X[train].mean(axis=0)) / X[train].std(axis=0)
    models = [RVC(gamma=3.0, random_state=seed).fit(X[train], y[train]) for seed in (1, 4)]
    assert np.mean([model.score(X[test], y[test]) for model in models]) > 0.81


def test_rounding_does_not_decide_a_step_that_gains_nothing():
    rng = np.random.RandomState(42)
    X, y, weights = rng.rand(15, 30), rng.randint(3, size=15), rng.randint(5, size=15)
    gamma = RVR().fit(X, y, weights).gamma_
    fits = [RVR(gamma=gamma * (1 + k * 2.3e-16)).fit(X, y, weights).predict(X) for k in range(30)]
    assert np.ptp(fits, axis=0).max() < 1e-5


def test_sampled_sums_are_unbiased():
    rng = np.random.default_rng(0)
    values, forced = rng.lognormal(size=500), np.arange(5)
    samples = [sample_rows(values**0.5, 50, rng.random(500), forced) for _ in range(2000)]
    assert all(len(sample.rows) == 55 and (sample.factors[:5] == 1).all() for sample in samples)
    assert_allclose(np.mean([values[s.rows] @ s.factors for s in samples]), values.sum(), rtol=0.01)


def test_more_rows_keep_helping_across_the_changes_of_strategy():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 3))
    chance = expit(3 * np.sin(2 * X[:, 0]) + 2 * X[:, 1] * X[:, 2])
    y = rng.random(len(X)) < chance
    least = log_loss(y[40_000:], chance[40_000:])
    models = [RVC().fit(X[:n], y[:n]) for n in (2040, 2060, 8000, 40_000)]
    excess = [log_loss(y[40_000:], model.predict_proba(X[40_000:])) - least for model in models]
    assert abs(excess[0] - excess[1]) < 0.015
    assert excess[3] < excess[2] < min(excess[:2]) and excess[3] < 0.005


@pytest.mark.parametrize("n_classes", [None, 2, 3])
@pytest.mark.parametrize(
    ("options", "form"),
    [
        ({}, np.asarray),
        ({"fit_intercept": False, "n_restarts": 1}, sp.csr_array),
        ({"kernel": partial(plain_gram, kernel="rbf", gamma=0.3)}, np.asfortranarray),
    ],
)
def test_a_pilot_leads_to_as_good_a_model(n_classes, options, form, monkeypatch):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(9000, 3)), rng.integers(3, size=6000)
    y = np.sin(X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=9000)
    y = np.digitize(y, [-0.5, 0.5][: n_classes - 1]) if n_classes else y
    model = (RVC if n_classes else RVR)(**options)
    direct = model.fit(form(X[:6000]), y[:6000], weights).score(form(X[6000:]), y[6000:])
    monkeypatch.setattr("relevec.estimators.training.SAMPLE_ROWS", 2500)
    piloted = model.fit(form(X[:6000]), y[:6000], weights).score(form(X[6000:]), y[6000:])
    assert piloted > direct - 0.015 > 0.75
