import numpy as np
import pytest
import scipy.sparse as sp
from helpers import golden, laid_out, layouts, odd_sizes, plain_gram, scales, seeds
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics import pairwise_kernels

from relevec import gram
from relevec.kernels.kernel import NAMES

RNG = np.random.default_rng(0)


def from_rapidminer(name, p):
    if name in ("rbf", "cauchy", "laplace", "poly"):
        name = {"laplace": "exponential"}.get(name, name)
        extra = {"coef0": p["bias"], "degree": p["degree"]} if name == "poly" else {}
        return {"kernel": name, "gamma": p["lengthscale"] ** -2, **extra}
    if name == "sigmoid":
        return {"kernel": name, "gamma": p["a"], "coef0": p["b"]}
    if name == "gaussian_combination":
        return {"kernel": name, "gamma": 1, "kernel_params": {"sigmas": list(p.values())}}
    extra = {"degree": p["degree"]} if name == "epanechnikov" else {"coef0": p["shift"]}
    return {"kernel": name, "gamma": 1 / p["sigma1"], **extra}


@pytest.mark.parametrize("case", golden("kernels")["cases"], ids=lambda case: case["kernel"])
def test_rapidminers_kernels(case):
    data = golden("kernels")
    K = gram(data["X"], data["Y"], **from_rapidminer(case["kernel"], case["params"]))
    assert_allclose(K, case["K"], rtol=1e-12, atol=1e-14)


def test_scikit_learns_kernels():
    X, Y = RNG.normal(size=(2, 30, 6))
    for name in ("linear", "poly", "sigmoid", "rbf", "laplacian"):
        expected = pairwise_kernels(X, Y, name, filter_params=True, coef0=0.5)
        assert_allclose(gram(X, Y, kernel=name, coef0=0.5), expected, atol=1e-13)
    for name, nu in (("exponential", 0.5), ("matern32", 1.5), ("matern52", 2.5)):
        assert_allclose(gram(X, Y, kernel=name, gamma=0.25), Matern(2.0, nu=nu)(X, Y), atol=1e-13)


@settings(max_examples=300)
@given(
    st.sampled_from(NAMES),
    odd_sizes | st.sampled_from([0, 513]),
    odd_sizes | st.sampled_from([0, None]),
    odd_sizes | st.just(385),
    seeds,
    layouts | st.sampled_from(["csr", "csc", "mixed"]),
    st.sampled_from([np.float32, np.float64]),
    st.booleans(),
)
def test_against_plain_numpy(kernel, n, m, d, seed, layout, dtype, per_feature):
    rng = np.random.default_rng(seed)
    X, Y = (rng.normal(size=(k, d)).astype(dtype) * (rng.random((k, d)) < 0.6) for k in (n, m or 0))
    gamma = rng.random(d) / d if per_feature else 0.4 / d
    if layout in ("csr", "csc", "mixed"):
        left = sp.csc_array(X) if layout == "csc" else sp.csr_matrix(X)
        right = Y if layout == "mixed" else sp.csr_array(Y)
    else:
        left, right = laid_out(X, layout), laid_out(Y, layout)
    K = gram(left, None if m is None else right, kernel=kernel, gamma=gamma, coef0=0.3)
    expected = plain_gram(X, X if m is None else Y, kernel, gamma, coef0=0.3)
    assert K.dtype == dtype and K.shape == expected.shape
    tolerance = (1e-11 if dtype is np.float64 else 3e-5) * np.abs(expected).max(initial=1)
    assert_allclose(K, expected, rtol=0, atol=tolerance)
    if m is None:
        assert_array_equal(K, K.T)


@given(st.sampled_from(NAMES[1:]), scales, st.sampled_from([2, 9]), st.booleans())
def test_units_do_not_matter(kernel, scale, d, sparse):
    X = np.random.default_rng(0).normal(size=(20, d))
    gamma = 0.1 / scale if kernel == "laplacian" else 0.1 / scale**2
    K = gram(sp.csr_array(X * scale) if sparse else X * scale, kernel=kernel, gamma=gamma)
    assert_allclose(K, plain_gram(X, X, kernel, 0.1), atol=1e-12)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "exponential", "laplacian"])
def test_timestamps_far_clusters_and_near_copies_keep_their_digits(kernel, form):
    X = RNG.normal(size=(60, 8)) + 1.7e9
    X[40:] -= 1e7
    X[:10] = X[10:20] + 1e-5
    K = gram(form(X), form(X.copy()), kernel=kernel, gamma=0.1)
    assert_allclose(K, plain_gram(X, X, kernel, 0.1), rtol=0, atol=1e-9)
    assert (np.diag(K) == 1).all()


@pytest.mark.parametrize(("dtype", "lowest"), [(np.float64, 700), (np.float32, 85)])
def test_exp_and_tanh_are_good_to_a_few_ulp(dtype, lowest):
    x = np.geomspace(1e-20, lowest, 5001).astype(dtype)[None].T
    zero, one, rtol = np.zeros((1, 1), dtype), np.ones((1, 1), dtype), 4 * np.finfo(dtype).eps
    assert_allclose(gram(zero, x, kernel="laplacian").T, np.exp(-x.astype(float)), rtol)
    assert_allclose(gram(-one, x, kernel="sigmoid").T, np.tanh(-x.astype(float)), rtol)


@pytest.mark.parametrize("kernel", ["rbf", "matern52", "cauchy", "epanechnikov"])
def test_distances_that_overflow_give_zero(kernel):
    assert_array_equal(gram(1e200 * np.eye(6), kernel=kernel), np.eye(6))


@pytest.mark.parametrize("degree", [0, 1, 2.5, 7, 15, 16])
def test_degrees(degree):
    X = RNG.random((9, 3))
    assert_allclose(gram(X, kernel="poly", degree=degree), plain_gram(X, X, "poly", 1 / 3, degree))


def test_out_is_filled_in_its_own_precision():
    X, out = RNG.integers(5, size=(7, 5)), np.empty((7, 7), np.float32)
    assert gram(X, out=out) is out
    assert_allclose(out, plain_gram(X, X, "rbf", 0.2), rtol=1e-5)


def test_unsorted_and_repeated_sparse_entries_are_summed_without_changing_the_input():
    X = sp.csr_array(([1.0, 2.0, 3.0, 4.0], [2, 0, 2, 1], [0, 3, 4]), shape=(2, 3))
    assert_allclose(gram(X, kernel="laplacian"), gram([[2, 0, 4], [0, 4, 0]], kernel="laplacian"))
    assert_array_equal(X.indices, [2, 0, 2, 1])


def test_sparse_input_may_have_billions_of_features():
    X = sp.csr_array(([1.0, 2.0], [5, 2**33], [0, 1, 2]), shape=(2, 2**34))
    assert_allclose(gram(X, gamma=0.1)[0, 1], np.exp(-0.5))


@given(st.sampled_from(["indices", "indptr"]), st.integers(1, 4), st.sampled_from([-1, 99, 2**30]))
def test_malformed_csr_is_refused(field, position, value):
    X = sp.csr_array(np.ones((4, 3)))
    getattr(X, field)[position] = value
    with pytest.raises(ValueError, match="malformed"):
        gram(X)


SQUARE = np.ones((2, 2))


@pytest.mark.parametrize(
    ("X", "options", "cause"),
    [
        ([[np.nan]], {}, "X contains NaN"),
        (SQUARE, {"Y": [[1, np.inf]]}, "Y contains NaN or inf"),
        (SQUARE, {"Y": np.ones((2, 3))}, "features"),
        ([1, 2], {}, "2-D"),
        ([["a"]], {}, "real numbers"),
        (SQUARE, {"kernel": "rfb"}, "kernel"),
        (SQUARE, {"gamma": -1}, "gamma"),
        (SQUARE, {"gamma": [1, 2, 3]}, "gamma"),
        (SQUARE, {"kernel_params": {"nu": 1}}, "kernel_params"),
        (SQUARE, {"out": np.empty((2, 3))}, "out"),
        (SQUARE, {"out": SQUARE}, "overlap"),
        (SQUARE * 1e200, {"kernel": "linear"}, "overflow"),
        ([[1], [-1]], {"kernel": "poly", "degree": 0.5}, "fractional"),
    ],
)
def test_bad_input(X, options, cause):
    with pytest.raises(ValueError, match=cause):
        gram(X, **options)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("shape", [(515, 4100, 7), (1030, 3, 90), (600, 0, 5)])
def test_tiles_of_whole_rows(form, shape):
    X, Y = (RNG.normal(size=(n, shape[2])) for n in shape[:2])
    expected = pairwise_kernels(X, Y, "rbf") if len(Y) else np.empty(shape[:2])
    assert_allclose(gram(form(X), form(Y)), expected, atol=1e-13)
