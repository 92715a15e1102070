import warnings
from functools import partial

import numpy as np
import pytest
from helpers import golden, moons, plain_gram
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris, load_wine, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

from relevec import KernelLogisticRegression, KernelLogisticRegressionCV
from relevec.solvers.kernel_prior.preconditioners import Direct

KLR = partial(KernelLogisticRegression, gamma="scale")


def logistic_regression(C, **options):
    return LogisticRegression(alpha=1 / C, solver="newton-cg", tol=1e-10, max_iter=1000, **options)


@pytest.mark.parametrize("n_components", [None, 20])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("binary", [True, False])
def test_a_linear_kernel_is_logistic_regression(binary, fit_intercept, n_components):
    X, y = load_iris(return_X_y=True)
    y, weights = 1 * (y == 1) if binary else y, np.random.default_rng(0).random(len(y))
    options = {"fit_intercept": fit_intercept, "class_weight": {0: 2.0, 1: 0.5}}
    model = KLR("linear", C=2.0, n_components=n_components, **options).fit(X, y, weights)
    reference = logistic_regression(2.0, **options).fit(X, y, weights)
    assert_allclose(model.predict_proba(X), reference.predict_proba(X), atol=3e-4)
    assert_allclose(model.coef_, reference.coef_, atol=2e-3)
    assert_allclose(model.intercept_, reference.intercept_, atol=1e-2)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_features_in_raw_units():
    X, y = load_wine(return_X_y=True)
    expected = logistic_regression(1.0).fit(X, y).predict_proba(X)
    assert_allclose(KLR("linear", C=1).fit(X, y).predict_proba(X), expected, atol=1e-3)


def test_the_latent_function_is_a_gaussian_process_mode():
    X, y = moons(400)
    process = GaussianProcessClassifier(RBF(0.5), optimizer=None).fit(X, y).base_estimator_
    new = moons(50, 1)[0]
    expected = RBF(0.5)(new, X) @ (y - process.pi_)
    assert_allclose(
        KLR(gamma=2.0, C=1, fit_intercept=False).fit(X, y).decision_function(new),
        expected,
        atol=1e-4,
    )


@pytest.mark.parametrize("C", [1e-3, 10.0, 1e4])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_exact_fits_are_stationary(n_classes, C):
    X, y = make_classification(900, 8, n_informative=5, n_classes=n_classes, random_state=0)
    model = KLR(C=C).fit(X, y)
    residual = (np.eye(n_classes)[y] - model.predict_proba(X)).T[-len(model.dual_coef_) :]
    gap = residual - model.dual_coef_ / C
    assert model.n_components_ is None
    assert np.abs(gap @ plain_gram(X, X, "rbf", model.gamma_)).max() < 1e-3
    assert np.abs(residual.sum(axis=1)).max() < 1e-3


@pytest.mark.parametrize("intercept", [True, False])
def test_the_direct_preconditioner_inverts_the_hessian(intercept):
    rng, X = np.random.default_rng(0), moons(40)[0]
    K, rows, curvature = plain_gram(X, X, "rbf", 1.0), np.arange(5, 35), np.zeros(40)
    curvature[rows] = rng.uniform(0.001, 0.25, 30)
    theta = np.r_[0.7 * intercept, rng.normal(size=40)]
    pull = curvature * (theta[0] + K @ theta[1:])
    gradient = np.r_[pull.sum() * intercept, pull + 1e-3 * theta[1:]]
    assert_allclose(Direct(K, rows, curvature, 1e-3, intercept)(gradient[None])[0], theta, 1e-7)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("ranks", "leading"), [((256,), 2048), ((15, 30), 2048), ((15, 30), 25)])
def test_nystrom_is_logistic_regression_on_its_features(n_classes, ranks, leading, monkeypatch):
    monkeypatch.setattr("relevec.solvers.kernel_prior.nystrom.RANKS", ranks)
    monkeypatch.setattr("relevec.solvers.kernel_prior.nystrom.LEADING", leading)
    X, y = make_classification(3000, 6, n_informative=4, n_classes=n_classes, random_state=0)
    model = KLR(C=10.0, gamma=0.1, n_components=60).fit(X, y)
    K = plain_gram(X, X[model.support_], "rbf", 0.1)
    features = np.linalg.solve(np.linalg.cholesky(K[model.support_]), K.T).T
    assert model.n_components_ == 60
    expected = logistic_regression(10.0).fit(features, y).predict_proba(features)
    assert_allclose(model.predict_proba(X), expected, atol=3e-3)


def test_landmarks_go_to_the_rows_that_are_hard_to_fit():
    X, y = make_classification(
        5000, 10, n_informative=10, n_redundant=0, weights=[0.98], flip_y=0, random_state=0
    )
    model, exact = (KLR(C=1, n_components=rank).fit(X, y) for rank in (512, None))
    assert y[model.support_].sum() > 0.8 * y.sum()
    assert_allclose(model.predict_proba(X), exact.predict_proba(X), atol=0.02)


def test_the_chosen_rank_loses_nothing(monkeypatch):
    monkeypatch.setattr("relevec.estimators.fitting.logistic.EXACT_ROWS", 6000)
    X, y = make_classification(9000, 6, n_informative=5, n_redundant=0, random_state=0)
    auto, exact = (KLR(C=1, n_components=rank).fit(X[:6500], y[:6500]) for rank in ("auto", None))
    assert 256 <= auto.n_components_ <= 2048
    losses = [log_loss(y[6500:], model.predict_proba(X[6500:])) for model in (auto, exact)]
    assert losses[0] < losses[1] + 1e-3


@pytest.mark.parametrize("C", [100, 1e3, 1e5])
def test_a_low_rank_kernel_with_a_weak_penalty_reaches_the_optimum(C):
    X, y = load_iris(return_X_y=True)
    K = plain_gram(X, X, "poly", 0.064, coef0=1)
    values, vectors = np.linalg.eigh(K)
    features = vectors[:, -35:] * np.sqrt(values[-35:])  # a cubic in four variables has 35 terms
    reference = LogisticRegression(alpha=1 / C, solver="newton-cholesky", tol=1e-10).fit(
        features, y
    )
    model = KLR("poly", gamma=0.064, coef0=1, C=C).fit(X, y)
    assert_allclose(model.predict_proba(X), reference.predict_proba(features), atol=5e-3)


@pytest.mark.parametrize("seed", range(3))
def test_an_offset_changes_nothing_for_a_linear_kernel(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(500, 5))
    y = X[:, 0] - X[:, 1] + 0.3 * rng.normal(size=500) > 0
    plain, moved = (KLR("linear", C=1).fit(A, y).predict_proba(A) for A in (X, X + 1000))
    assert_allclose(moved, plain, atol=1e-3)
    assert_allclose(*(KLR("linear").fit(A, y).C_ for A in (X, X + 1000)), rtol=1e-4)


def test_each_c_of_a_search_gets_the_rank_of_a_plain_fit(monkeypatch):
    monkeypatch.setattr("relevec.estimators.fitting.logistic.EXACT_ROWS", 100)
    monkeypatch.setattr("relevec.solvers.kernel_prior.nystrom.RANKS", (16, 32, 64, 128, 256))
    X, y = make_classification(1000, 6, n_informative=5, n_redundant=0, random_state=0)
    Cs, fold = [0.01, 0.01, 100, 0.01], (np.arange(900), np.arange(900, 1000))
    search = KernelLogisticRegressionCV(
        gammas=[0.05], Cs=Cs, cv=[fold], scoring=lambda model, X, y: model.n_components_
    )
    expected = [KLR(gamma=0.05, C=C).fit(X[:900], y[:900]).n_components_ for C in Cs]
    assert search.fit(X, y).cv_results_["mean_test_score"].tolist() == expected
    assert expected[0] < expected[2]


@pytest.mark.parametrize("n_components", [None, 50])
@pytest.mark.parametrize(
    "kernel", ["sigmoid", "multiquadric", "epanechnikov", lambda A, B: -A @ B.T]
)
def test_an_indefinite_kernel_points_to_rvc(kernel, n_components):
    X, y = moons(200)
    with pytest.raises(ValueError, match=r"indefinite.*RVC"):
        KLR(kernel, gamma=1.0, degree=1, n_components=n_components).fit(scale(X), y)


def test_rounding_in_a_precomputed_kernel_is_not_taken_for_indefiniteness():
    X, y = moons(500)
    K = plain_gram(X, X, "rbf", 0.2).astype(np.float32)
    expected = KLR(gamma=0.2).fit(X, y).predict_proba(X)
    assert_allclose(KLR("precomputed").fit(K, y).predict_proba(K), expected, atol=1e-3)


@pytest.mark.parametrize("case", golden("klr")["cases"], ids=lambda case: case["name"])
def test_the_original_coordinate_ascent(case):
    kernel = {
        "linear": {"kernel": "linear"},
        "polynomial": {"kernel": "poly", "gamma": 1.0, "coef0": 1.0, "degree": case["param"]},
        "gaussian": {"gamma": 0.5 / (case["param"] or 1) ** 2},
    }[case["kernel"]]
    model = KLR(
        **kernel, solver="coordinate", learning_rate=case["learning_rate"], max_iter=case["epochs"]
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(case["X"], case["y"])
    expected = case["expected"]
    assert_allclose(model.dual_coef_[0], expected["alpha"], rtol=0, atol=1e-10)
    assert_allclose(model.decision_function(case["X_test"]), expected["decision"], 1e-10, 1e-10)
    assert_array_equal(model.predict(case["X_test"]), expected["predictions"])


def test_the_default_rate_is_safe_where_a_given_one_warns():
    case = golden("klr")["cases"][-1]
    X, y = case["X"], case["y"]
    model = KLR("poly", gamma=1.0, coef0=1.0, degree=2, solver="coordinate")
    losses = [
        log_loss(y, model.set_params(max_iter=n).fit(X, y).predict_proba(X)) for n in (1, 2, 9)
    ]
    assert np.log(2) > losses[0] > losses[1] > losses[2]
    with pytest.warns(ConvergenceWarning, match="learning_rate"):
        model.set_params(learning_rate=case["learning_rate"], max_iter=case["epochs"]).fit(X, y)
