"""Data as users hold it gives the model that clean data gives; bad input names its cause."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from helpers import laid_out, layouts, moons, output, plain_gram, scales, seeds, sinc
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import cross_val_predict
from sklearn.svm import SVC

from relevec import (
    RVC,
    RVR,
    ARDClassifier,
    ARDRegressor,
    KernelLogisticRegression,
    SparseGPRegressor,
    gram,
)
from relevec.kernels.kernel import NAMES

KERNEL_MODELS = [
    RVC(),
    RVR(),
    KernelLogisticRegression(),
    RVC(solver="mackay"),
    SparseGPRegressor(),
]
MODELS = [*KERNEL_MODELS, ARDClassifier(), ARDRegressor()]
each_model = pytest.mark.parametrize("model", MODELS, ids=repr)
each_kernel_model = pytest.mark.parametrize("model", KERNEL_MODELS, ids=repr)


def data_for(model, n=150):
    X, y = moons(n)
    return X, y if is_classifier(model) else np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * y


def result(model, X, y, new=None, **options):
    return output(clone(model).fit(X, y, **options), X if new is None else new)


FORMS = {
    "list": lambda X: X.tolist(),
    "float32": lambda X: X.astype(np.float32),
    "int16": lambda X: X.astype(np.int16),
    "big-endian": lambda X: X.astype(">f8"),
    "object": lambda X: X.astype(object),
    "frame": lambda X: pd.DataFrame(X, columns=["u", "v"]).astype({"u": "Int64"}),
    "csr": sp.csr_matrix,
    "csc": sp.csc_array,
    "coo": sp.coo_array,
    **{name: lambda X, name=name: laid_out(X, name) for name in ("F", "reversed", "unaligned")},
}


@each_model
@pytest.mark.parametrize("form", FORMS)
def test_formats(model, form):
    X, y = data_for(model)
    X = np.round(20 * X)
    if sp.issparse(FORMS[form](X)) and "gamma" in model.get_params():
        model = clone(model).set_params(gamma="scale")  # sparse input learns one shared width
    assert_allclose(result(model, FORMS[form](X), y), result(model, X, y), atol=1e-6)


@each_model
@pytest.mark.parametrize("n", [150, 2500])
def test_row_order_units_and_origin(model, n):
    if getattr(model, "solver", None) == "mackay" and n > 150:
        n = 40
    X, y = data_for(model, n)
    expected, order = result(model, X, y), np.random.default_rng(0).permutation(n)
    assert_allclose(result(model, X[order], y[order], X), expected, atol=1e-6)
    for changed in (1e-150 * X, 1e150 * X, 1e3 * X + 1.7e9):
        assert_allclose(result(model, changed, y), expected, atol=1e-4)


@each_model
def test_integer_weights_are_copies_and_zero_is_absence(model):
    X, y = data_for(model)
    counts = np.random.default_rng(0).integers(4, size=len(y))
    spoiled = np.where(counts == 0, 50, y)
    weighted = result(model, np.where(counts[:, None], X, 1e6), spoiled, X, sample_weight=counts)
    copied = result(model, np.repeat(X, counts, axis=0), np.repeat(y, counts), X)
    if is_classifier(model):  # the label 50 stays a class, with probability zero
        copied = np.c_[copied, np.zeros(len(X))]
    assert_allclose(weighted, copied, atol=1e-6)


@pytest.mark.parametrize("model", [RVC(), RVR(), ARDClassifier()], ids=repr)
def test_weights_that_sum_to_one_do_not_erase_the_data(model):
    X, y = data_for(model)
    weights = np.full(len(y), 1 / len(y))
    assert_allclose(result(model, X, y, sample_weight=weights), result(model, X, y), atol=1e-6)


@each_kernel_model
def test_precomputed_and_callable_kernels_match_the_built_in_one(model):
    (X, y), new = data_for(model), moons(30, 1)[0]
    expected = result(clone(model).set_params(gamma=2.0), X, y, new)
    for options in ({"kernel": RBF(0.5)}, {"kernel": rbf_kernel, "kernel_params": {"gamma": 2.0}}):
        assert_allclose(result(clone(model).set_params(**options), X, y, new), expected, atol=1e-4)
    K, K_new = (rbf_kernel(Z, X, gamma=2.0) for Z in (X, new))
    for form in (np.asarray, sp.csr_array):
        given_K = result(clone(model).set_params(kernel="precomputed"), form(K), y, form(K_new))
        assert_allclose(given_K, expected, atol=1e-4)


@each_kernel_model
def test_precomputed_inside_cross_validation(model):
    X, y = data_for(model)
    expected = cross_val_predict(clone(model).set_params(gamma=2.0), X, y, cv=3)
    precomputed = clone(model).set_params(kernel="precomputed")
    assert_allclose(
        cross_val_predict(precomputed, rbf_kernel(X, gamma=2.0), y, cv=3), expected, atol=1e-4
    )


@pytest.mark.parametrize("kernel", NAMES)
def test_every_kernel_with_a_gamma_for_each_feature(kernel):
    X, y = moons(200)
    model = RVC(kernel, gamma=[1.5, 0.7], coef0=-2.0 if kernel == "sigmoid" else 1.0).fit(X, y)
    K = plain_gram(X, model.relevance_vectors_, kernel, [1.5, 0.7], coef0=model.coef0)
    assert_allclose(
        model.latent_mean_and_variance(X)[0], K @ model.dual_coef_[0] + model.intercept_, atol=1e-6
    )
    assert_array_equal(model.relevance_vectors_, X[model.relevance_])
    assert model.score(X, y) > 0.8


def test_gamma_scale_is_that_of_svc():
    X, y = moons()
    assert_allclose(RVC(gamma="scale").fit(X, y).gamma_, 1 / (2 * X.var()))
    assert_allclose(RVC(gamma="scale").fit(X, y).gamma_, SVC().fit(X, y)._gamma)
    assert RVC(gamma="auto").fit(X, y).gamma_ == 0.5


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["no", "yes"]),
        np.array([False, True]),
        np.array([-1.0, 7.0]),
        np.array([3, 10**30], object),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
        pd.Categorical(["a", "b"]),
    ],
    ids=str,
)
def test_labels_come_back_as_given(labels):
    X, y = moons()
    assert_array_equal(
        RVC().fit(X, labels[y]).predict(X), np.asarray(labels)[RVC().fit(X, y).predict(X)]
    )


@pytest.mark.parametrize(
    ("labels", "dtype"), [([2**60, 2**60 + 1], "Int64"), ([False, True], "boolean")]
)
def test_nullable_labels_keep_their_kind(labels, dtype):
    X, y = moons()
    given = pd.Series(np.array(labels)[y], dtype=dtype)
    classes = RVC().fit(X, given).classes_.tolist()
    assert classes == labels and type(classes[0]) is type(labels[0])
    given[3] = pd.NA
    with pytest.raises(ValueError, match=r"NaN|missing"):
        RVC().fit(X, given)


def test_the_default_gamma_is_exactly_the_same_in_any_layout():
    for X in np.random.default_rng(0).normal(size=(10, 200, 3)):
        by_row, by_column = (RVC().fit(A, X[:, 0] > 0).gamma_ for A in (X, np.asfortranarray(X)))
        assert_array_equal(by_row, by_column)


def test_constant_sparse_rows_get_the_gamma_of_dense_ones():
    X, y = np.full((25, 1), 3.0), np.arange(25) % 2
    model = RVC(gamma="scale")
    assert model.fit(sp.csr_array(X), y).gamma_ == model.fit(X, y).gamma_


def test_column_names_are_remembered_and_enforced():
    X, y = moons()
    frame = pd.DataFrame(X, columns=["u", "v"])
    model = RVC().fit(frame, y)
    assert list(model.feature_names_in_) == ["u", "v"]
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["v", "u"]])


@settings(max_examples=150)
@given(
    st.sampled_from([*MODELS, RVR(solver="mackay"), RVC("linear"), RVR("poly"), RVR("laplacian")]),
    st.sampled_from([1, 2, 3, 5, 17, 65, 257]),
    st.sampled_from([1, 2, 5, 49]),
    seeds,
    scales,
    layouts,
    st.sampled_from(["plain", "constant", "copies", "outlier"]),
    st.booleans(),
)
def test_any_shape_gives_a_sound_answer_or_a_clear_error(
    model, n, d, seed, scale, layout, kind, intercept
):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    X = {"plain": X, "constant": 0 * X + 1, "copies": X.round(), "outlier": X / X[::-1] ** 2}[kind]
    y = np.arange(n) % 3 if is_classifier(model) else np.tanh(X[:, 0]) * scale
    X = laid_out(X * scale, layout)
    try:
        values = result(clone(model).set_params(fit_intercept=intercept), X, y)
    except ValueError as error:
        assert "one class" in str(error) or (scale != 1 and "escale" in str(error))
        return
    assert np.isfinite(values).all()
    assert np.allclose(values.sum(axis=1), 1) if is_classifier(model) else (values[:, 1] > 0).all()


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        *[("gamma", value) for value in (-1.0, "scael", np.nan, [1, 2, 3], None)],
        *[("kernel", value) for value in ("rfb", 3, "precomputed")],
        *[("max_iter", -5), ("tol", 0), ("solver", "em"), ("n_threads", 0), ("degree", -1)],
        *[("fit_intercept", "no"), ("random_state", "x"), ("class_weight", "even")],
        *[("class_weight", {0: -1}), ("alpha_max", 0), ("noise_variance", -1), ("C", 0)],
        *[("n_components", 0), ("n_components", "all"), ("kernel_params", {"nu": 1})],
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(parameter, value):
    for model in KERNEL_MODELS:
        if parameter in model.get_params():
            with pytest.raises(ValueError, match=parameter):
                clone(model).set_params(**{parameter: value}).fit(*data_for(model))


def malformed_csr(X):
    X = sp.csr_array(X)
    X.indices[3] = 10**6
    return X


@each_model
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda X, y: (np.where(X > 1, np.nan, X), y), "X contains NaN"),
        (lambda X, y: (np.ma.masked_greater(X, 1), y), "masked"),
        (lambda X, y: (malformed_csr(X), y), "malformed"),
        (lambda X, y: (X, np.r_[np.inf, y[1:]]), "y contains inf"),
        (lambda X, y: (X, [None, *y[1:]]), "y"),
        (lambda X, y: (X, y[1:]), "inconsistent numbers"),
        (lambda X, y: (X[:0], y[:0]), "0 sample"),
        (lambda X, y: (X, y, -np.ones(len(y))), "sample_weight must not be negative"),
        (lambda X, y: (X, y, np.zeros(len(y))), "sample_weight is zero"),
    ],
)
def test_bad_data_is_named_and_leaves_the_last_fit_whole(model, change, cause):
    X, y = data_for(model, 40)
    model = clone(model).fit(X[:, :1], y)
    expected = output(model, X[:, :1])
    with pytest.raises(ValueError, match=cause):
        model.fit(*change(X, y))
    assert_array_equal(output(model, X[:, :1]), expected)


@each_kernel_model
@pytest.mark.parametrize(
    ("kernel", "cause"),
    [(lambda A, B: np.nan * A @ B.T, "NaN"), (lambda A, B: np.ones(len(A)), "shape")],
)
def test_a_faulty_kernel_is_named(model, kernel, cause):
    with pytest.raises(ValueError, match=f"kernel.*{cause}"):
        clone(model).set_params(kernel=kernel).fit(*data_for(model))


@pytest.mark.parametrize("model", [m for m in MODELS if "max_iter" in m.get_params()], ids=repr)
def test_the_iteration_limit_warns_and_leaves_a_usable_model(model):
    X, y = data_for(model)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert np.isfinite(result(clone(model).set_params(max_iter=2), X, y)).all()


@each_model
def test_an_unfitted_model_says_so(model):
    assert not hasattr(model, "dual_coef_")
    with pytest.raises(NotFittedError):
        model.predict(sinc()[0])


DAYS = np.datetime64("2020-01-01") + np.arange(40).astype("m8[D]")
COUNTS = np.ma.masked_equal(np.arange(40.0), 3)
UNREADABLE = {
    "masked": (COUNTS, "masked"),
    "masked list": (list(COUNTS), "masked"),
    "dates": (DAYS, "dates.*Convert"),
    "date objects": (DAYS.tolist(), "dates.*Convert"),
    "date scalars": (list(DAYS), "dates.*Convert"),
    "durations": (DAYS - DAYS[0], "dates.*Convert"),
    "zoned": (pd.Series(pd.date_range("2020", periods=40, tz="UTC")), "dates.*Convert"),
    "date categories": (pd.Series(DAYS).astype("category"), "dates.*Convert"),
    "NaT among numbers": (np.array([np.datetime64("NaT", "D"), *range(39)], object), "NaT"),
}


@pytest.mark.parametrize("kind", UNREADABLE)
def test_masks_and_dates_are_refused_wherever_numbers_are_needed(kind):
    (column, cause), (X, y) = UNREADABLE[kind], sinc(40)
    model = RVR().fit(X, y)
    tables = [[[entry] for entry in column]]
    if isinstance(column, np.ndarray):
        tables += [column[:, None], list(column[:, None])]
    if cause != "masked":
        tables.append(pd.DataFrame({"a": y, "b": column}))
    for table in tables:
        for call in (lambda A: RVR().fit(A, y), model.predict, gram):
            with pytest.raises(ValueError, match=f"^X .*{cause}"):
                call(table)
    for call in (RVR().fit, model.score):
        with pytest.raises(ValueError, match=f"^y .*{cause}"):
            call(X, column)
        with pytest.raises(ValueError, match=f"^sample_weight .*{cause}"):
            call(X, y, column)


def test_dates_in_an_arrow_table_are_refused():
    table = pytest.importorskip("pyarrow").table({"day": DAYS, "count": np.arange(40)})
    with pytest.raises(ValueError, match="dates"):
        RVR().fit(table, np.arange(40))


@pytest.mark.parametrize("form", [np.asarray, list, pd.Series, lambda y: list(pd.Series(y))])
def test_dates_are_labels_unless_missing(form):
    X, y = moons()
    dates = DAYS[y]
    assert len(RVC().fit(X, form(dates)).classes_) == 2
    dates[3] = np.datetime64("NaT", "D")
    with pytest.raises(ValueError, match=r"NaT|NaN"):
        RVC().fit(X, form(dates))
    with pytest.raises(ValueError, match="masked"):
        RVC().fit(X, np.ma.masked_array(y, np.arange(100) == 3))


def test_an_empty_mask_and_a_column_called_mask_are_ordinary():
    X, y = moons()
    for table in (np.ma.masked_greater(X, 99), pd.DataFrame(X, columns=["u", "_mask"])):
        assert_allclose(result(RVC(), table, y), result(RVC(), X, y))
        assert_allclose(gram(table), gram(X))


def test_nullable_labels_are_scored():
    X, y = moons()
    labels = pd.Series(y, dtype="Int64")
    assert RVC().fit(X, labels).score(X, labels) == np.mean(RVC().fit(X, y).predict(X) == y)


@each_kernel_model
@pytest.mark.parametrize("kind", [sp.csr_matrix, sp.csc_matrix, sp.csr_array, sp.coo_array])
def test_a_callable_gets_the_users_kind_of_sparse_input(model, kind):
    X, y = data_for(model, 60)
    given, seen = kind(sp.csr_array((X[X != 0], np.nonzero(X)))), set()

    def kernel(A, B):
        seen.update([type(A), type(B)])
        return laplacian_kernel(A, B, gamma=1.0)  # it takes only 32-bit indices

    expected = result(clone(model).set_params(kernel="laplacian", gamma=1.0), X, y)
    fitted = clone(model).set_params(kernel=kernel).fit(given, y)
    assert_allclose(output(copy.deepcopy(fitted), given), expected, atol=1e-4)
    assert seen == {sp.csr_matrix if sp.isspmatrix(given) else sp.csr_array}


@pytest.mark.parametrize("model", [*MODELS, RVR(RBF(0.5)), RVC("linear")], ids=repr)
def test_set_params_leaves_the_fitted_model_alone(model):
    X, y = data_for(model)
    model = clone(model).fit(X, y)

    def snapshot():
        names = [name for name in dir(model) if name[0] != "_" == name[-1]]
        return {name: getattr(model, name, None) for name in names}, output(model, X)

    before = snapshot()
    for name, value in {
        **{"kernel__length_scale": 9.0, "kernel": "precomputed", "gamma": 9.0, "C": 9.0},
        **{"fit_intercept": False, "solver": "other", "noise_variance": 9.0, "n_components": 1},
    }.items():
        if name in model.get_params():
            model.set_params(**{name: value})
    assert_equal(snapshot(), before)
    model = pickle.loads(pickle.dumps(model))
    assert_equal(snapshot(), before)


@pytest.mark.parametrize(
    ("model", "name", "value"),
    [
        (RVC(), "alpha_init", 1.0),
        (ARDRegressor(), "alpha_max", 1e3),
        (RVR(solver="mackay"), "n_restarts", 2),
        (KernelLogisticRegression(), "learning_rate", 0.1),
        (KernelLogisticRegression(solver="coordinate"), "C", 5.0),
        (KernelLogisticRegression(solver="coordinate"), "tol", 0.1),
        (KernelLogisticRegression(solver="coordinate"), "n_components", 5),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_parameter_that_the_solver_ignores_gets_a_warning(model, name, value):
    X, y = data_for(model, 40)
    expected = result(model, X, y)
    with pytest.warns(UserWarning, match=f"{name}=.* no effect with solver='{model.solver}'"):
        assert_array_equal(result(clone(model).set_params(**{name: value}), X, y), expected)
