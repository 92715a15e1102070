"""Weights, rare classes, thin data and dense signals, each with the answer that a user expects."""

import numpy as np
import pytest
from helpers import coverage, moons, rms
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import log_loss, r2_score
from sklearn.preprocessing import normalize
from sklearn.utils.class_weight import compute_sample_weight

from relevec import RVC, RVR, ARDClassifier, ARDRegressor, SparseGPRegressor
from relevec import KernelLogisticRegression as KLR

each_classifier = pytest.mark.parametrize("cls", [RVC, ARDClassifier, KLR])
each_gamma = pytest.mark.parametrize("gamma", ["learn", "scale"])


@each_classifier
@pytest.mark.parametrize("size", [1e-3, 1e3])
def test_the_size_of_a_surveys_weights_adds_no_evidence(cls, size):
    (X, y), weights = moons(200), np.random.default_rng(0).lognormal(0, 0.5, 200)
    assert_allclose(*(cls().fit(X, y, w).predict_proba(X) for w in (weights, size * weights)), 1e-4)


@each_classifier
def test_weighting_or_copying_a_class_only_shifts_the_log_odds(cls):
    X, y = moons(400)
    X, y = (part[(y == 0) | (np.arange(400) % 8 == 0)] for part in (X, y))
    plain, copies = cls().fit(X, y).decision_function(X), 1 + 6 * y
    for model, factor in (
        (cls(class_weight={1: 7}).fit(X, y), 7),
        (cls().fit(X.repeat(copies, axis=0), y.repeat(copies)), 7),
        (cls().fit(X, y, compute_sample_weight("balanced", y)), (1 - y.mean()) / y.mean()),
    ):
        assert_allclose(model.decision_function(X), plain + np.log(factor), atol=1e-4)


@pytest.mark.parametrize("cls", [RVC, KLR])
def test_counts_of_both_outcomes_sharpen_the_fit(cls):
    x = np.linspace(-3, 3, 30)
    truth, errors = expit(0.5 * np.cos(2 * x)), []
    for trials in (20, 4000):
        hits = np.random.default_rng(0).binomial(trials, truth)
        model = cls().fit(np.r_[x, x][:, None], np.repeat([1, 0], 30), np.r_[hits, trials - hits])
        errors.append(rms(model.predict_proba(x[:, None])[:, 1] - truth))
    assert errors[1] < min(0.01, errors[0] / 3)


def test_rows_of_next_to_no_weight_are_absent():
    (X, y), new = moons(1000), moons(500, 1)
    fits = (RVC().fit(X, y, np.where(np.arange(1000) < 100, 1, tiny)) for tiny in (0, 1e-10))
    assert_allclose(*(log_loss(new[1], fit.predict_proba(new[0])) for fit in fits))


@pytest.mark.parametrize("cls", [RVC, KLR])
def test_far_away_the_class_shares_return(cls):
    X = np.random.default_rng(0).normal(size=(400, 2))
    y = np.hypot(*X.T) > 0.9
    assert cls().fit(X, y).predict_proba([[99, 99]])[0, 1] == pytest.approx(y.mean(), abs=0.15)


@pytest.mark.filterwarnings("ignore:The number of unique")
@pytest.mark.parametrize("n_classes", [2, 5, 12])
@pytest.mark.parametrize("shots", [1, 3])
def test_a_few_rows_of_each_class_are_enough_to_tell_them_apart(n_classes, shots):
    rng, n = np.random.default_rng(0), n_classes * shots
    y = np.tile(np.arange(n_classes), shots + 20)
    X = normalize(rng.normal(size=(n_classes, 100))[y] + rng.normal(size=(len(y), 100)))
    assert RVC().fit(X[:n], y[:n]).score(X[n:], y[n:]) > 0.85


@each_gamma
@pytest.mark.parametrize("seed", range(3))
def test_means_stay_near_the_targets_in_the_tails(gamma, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(2, size=(2300, 2))
    y = np.tanh(X).sum(axis=1) + 0.05 * rng.normal(size=2300)
    model = RVR(gamma=gamma).fit(X[:300], y[:300])
    assert np.abs(model.predict(X)).max() < 4 * np.abs(y).max()
    assert coverage(model, X[300:], y[300:]) > 0.9


@pytest.mark.parametrize("cls", [RVR, SparseGPRegressor, ARDRegressor])
def test_replicates_of_a_specimen_are_not_new_specimens(cls):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2100, 3))
    y = (X[:, 0] - X[:, 1] + 0.5 * rng.normal(size=2100))[:, None] + rng.normal(0, 0.05, (2100, 4))
    model = cls().fit(X[:100].repeat(4, axis=0), y[:100].ravel())
    assert rms(model.predict(X[100:]) - y[100:, 0]) < 0.6
    assert 0.9 < coverage(model, X[100:], y[100:, 0]) < 0.985


def test_seasons_are_not_taken_for_noise():
    t = np.arange(300)[:, None] / 7
    truth = (0.5 * t + 2 * np.sin(2 * np.pi * t)).ravel()
    y = truth + 0.3 * np.random.default_rng(0).normal(size=300)
    assert rms(RVR().fit(t, y).predict(t) - truth) < 0.3


@pytest.mark.parametrize("cls", [RVR, SparseGPRegressor])
def test_draws_are_smooth_across_a_gap(cls):
    x = np.r_[np.linspace(0, 1, 15), np.linspace(3, 4, 15)][:, None]
    model = cls().fit(x, np.sin(12 * x[:, 0]))
    draws = model.sample_y(np.linspace(1.9, 2.1, 50)[:, None], 200)
    assert np.corrcoef(draws).diagonal(1).min() > 0.95


def test_a_feature_whose_digits_a_linear_kernel_loses_is_named():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2)) * [1e8, 1]
    with pytest.raises(ValueError, match=r"Feature 1 .* Standardise"):
        RVR("linear").fit(X, X @ [1e-8, 1] + 0.1 * rng.normal(size=300))


def test_ard_finds_a_band_that_no_one_channel_shows():
    rng, axis = np.random.default_rng(1), np.linspace(0, 1, 200)
    y, bands = rng.normal(size=340), np.exp(-(((axis - np.linspace(0, 1, 6)[:, None]) / 0.3) ** 2))
    X = rng.normal(size=(340, 6)) @ bands + 1e-3 * rng.normal(size=(340, 200))
    X += 0.02 * y[:, None] * np.exp(-(((axis - 0.4) / 0.05) ** 2))
    assert ARDRegressor().fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.9


def test_the_deviation_of_a_clear_coefficient_is_that_of_least_squares():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3)) * [1, 100, 1]
    model = ARDRegressor().fit(X, X @ [1, 0.02, 0] + rng.normal(size=2000))
    assert_allclose(model.coef_std_[:2], np.array([1, 0.01]) / 2000**0.5, rtol=0.06)


@pytest.mark.parametrize("seed", [1, 3, 75, 85])
def test_ard_recovers_a_sparse_signal_that_its_first_search_misses(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1100, 500))
    y = X[:, :20] @ rng.normal(size=20) + 0.01 * rng.normal(size=1100)
    assert ARDRegressor().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.99


def _rough(rows):
    X = np.random.default_rng(0).uniform(-2, 2, (rows + 2000, 8))
    angles = X.cumsum(axis=1) / 2
    return X, np.hypot(np.cos(angles).sum(axis=1), np.sin(angles).sum(axis=1) - 2)


def test_intervals_hold_when_most_rows_are_vectors():
    X, y = _rough(1200)
    y += 0.3 * np.random.default_rng(1).normal(size=len(y))
    model = RVR("exponential").fit(X[:1200], y[:1200])
    assert len(model.relevance_) > 450
    assert 0.92 < coverage(model, X[1200:], y[1200:]) < 0.995


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "exponential"])
@pytest.mark.parametrize("seed", range(3))
def test_saying_that_a_hard_target_is_deterministic_does_no_harm(kernel, seed):
    X, y = _rough(600)
    plain, model = (
        SparseGPRegressor(kernel, noise_variance=noise, random_state=seed).fit(X[:600], y[:600])
        for noise in (None, 0)
    )
    assert model.score(X[600:], y[600:]) > plain.score(X[600:], y[600:]) - 0.1
    assert coverage(model, X[600:], y[600:]) > 0.88


@pytest.mark.parametrize("cls", [RVR, ARDRegressor, SparseGPRegressor])
def test_counts_that_are_all_zero_or_huge(cls):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 6, (400, 2))
    model = cls(likelihood="poisson").fit(X, np.zeros(400))
    rate, std = model.predict(X, return_std=True)
    assert rate.max() < 2 / 400 and std.max() < 0.1 and not model.predict_interval(X).any()
    assert model.fit(X, rng.poisson(1e8 * np.exp(X[:, 0] / 3))).noise_variance_ < 1e-5


@pytest.mark.parametrize("seed", range(3))
def test_useless_features_do_not_make_rvc_sure(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3300, 300))
    y = rng.random(3300) < expit(X[:, :4].sum(axis=1) / 2 - 1)
    chances = RVC().fit(X[:300], y[:300]).predict_proba(X[300:])[:, 1]
    assert log_loss(y[300:], chances) < 1.01 * log_loss(y[300:], np.full(3000, y[:300].mean()))


@pytest.mark.parametrize("cls", [RVR, SparseGPRegressor])
def test_an_easy_target_leaves_the_kernel_to_the_others_too(cls):
    X, y = _rough(600)
    alone = cls().fit(X[:600], y[:600]).score(X[600:], y[600:])
    together = cls().fit(X[:600], np.c_[y, X[:, 0]][:600]).predict(X[600:])
    assert r2_score(y[600:], together[:, 0]) > alone - 0.1
    assert r2_score(X[600:, 0], together[:, 1]) > 0.99


@pytest.mark.parametrize("cls", [RVR, SparseGPRegressor])
def test_counts_above_a_threshold_keep_their_total(cls):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (3000, 5))
    level = (
        500 * expit(6 * np.sin(2 * X[:, 0]) + 4 * X[:, 1] * X[:, 2]) * rng.lognormal(0, 0.15, 3000)
    )
    y = np.maximum(level - 300, 0).round()
    model = cls(likelihood="poisson").fit(X[:1000], y[:1000])
    assert model.predict(X[1000:]).sum() == pytest.approx(y[1000:].sum(), rel=0.15)
    assert model.score(X[1000:], y[1000:]) > 0.5


@pytest.mark.parametrize("cls", [RVR, SparseGPRegressor])
def test_rows_without_any_noise_do_not_silence_the_rest(cls):
    rng = np.random.default_rng(0)
    X = rng.random((2000, 3))
    y = (rng.random(2000) > 0.9) * (X[:, 0] > 0.5) * 10 * X[:, 0]
    assert cls(likelihood="heteroscedastic").fit(X, y).score(X, y) > 0.03
