import numpy as np
import pytest
from helpers import laid_out, odd_sizes, seeds
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from relevec.kernels._tiles import KernelDesign
from relevec.kernels.kernel import make_kernel
from relevec.linalg._design import AffineDesign, CallbackDesign, StoredDesign
from relevec.linalg._factor import factor_of
from relevec.linalg._products import symmetric_product
from relevec.linalg._project import project
from relevec.runtime.threads import threads


@given(
    odd_sizes | st.just(0),
    odd_sizes | st.just(1500),
    seeds,
    st.sampled_from(["C", "F", "strided", "reversed", "float32", "indexed", "called", "affine"]),
)
def test_sums_over_rows(m, n, seed, kind):
    rng = np.random.default_rng(seed)
    stored = rng.normal(size=(m + 1, n)).astype(np.float32 if kind == "float32" else float)
    phi = stored[:m].astype(float)
    if kind == "indexed":
        columns, rows = rng.integers(m + 1, size=m), rng.integers(n, size=n)
        design, phi = StoredDesign(stored, columns, rows), stored[columns][:, rows]
    elif kind == "called":
        design = CallbackDesign(lambda part: stored[:m, part], m, n)
    elif kind == "affine":
        shift, scale = rng.normal(size=(2, m))
        design = AffineDesign(StoredDesign(phi), shift, scale, True, flush=True)
        phi = np.vstack([np.ones(n), (phi - shift[:, None]) * scale[:, None]])
    else:
        design = StoredDesign(laid_out(stored[:m], kind))
    weights, C, V = rng.random(n), rng.normal(size=(3, len(phi))), rng.normal(size=(3, n))
    with threads(2):
        assert_allclose(design.to_array(), phi, atol=1e-14)
        assert_allclose(design.cross(weights), phi * weights @ phi.T, atol=1e-10)
        assert_allclose(design.squared_norms(C), ((C @ phi) ** 2).sum(axis=0), atol=1e-10)
        for rows in (0, slice(None)):
            assert_allclose(design.combine(C[rows]), C[rows] @ phi, atol=1e-10)
            assert_allclose(design.correlate(V[rows]), V[rows] @ phi.T, atol=1e-10)


def test_indices_and_shapes_are_checked_before_they_are_used():
    with pytest.raises(IndexError):
        StoredDesign(np.ones((2, 3)), np.array([2]))
    with pytest.raises(ValueError, match="shape"):
        StoredDesign(np.ones((2, 3))).combine(np.ones(3))


@pytest.mark.parametrize("dtype", ["int32", "int64", "uint8", "uint64", ">i4"])
def test_indices_may_be_of_any_integer_type(dtype):
    X = np.random.default_rng(0).normal(size=(5, 4))
    K, chosen = X @ X.T, np.array([3, 9, 0, 9, 2], dtype)[::2]
    block = K[np.ix_(chosen, chosen)]
    assert_allclose(StoredDesign(K, chosen, chosen).to_array(), block)
    kernel = make_kernel("linear", 1.0, 3, 0.0, None, 4)
    assert_allclose(KernelDesign(kernel, X, X, chosen, chosen).to_array(), block)
    assert_allclose((block + np.eye(3)) @ factor_of(K, np.ones(5), chosen).solve(np.ones(3)), 1)
    with pytest.raises(IndexError):
        StoredDesign(K, np.array([-1]).astype(dtype))
    with pytest.raises(TypeError, match="integers"):
        StoredDesign(K, chosen > 0)


@given(odd_sizes, odd_sizes | st.just(1100), st.sampled_from([np.float32, np.float64]))
def test_project(m, n, dtype):
    rng = np.random.default_rng(0)
    columns, directions, weights = rng.random((m, n)), rng.random((5, n)), rng.random((1, n))
    with threads(2):
        products, squares = project(columns.astype(dtype), directions, weights)
    assert_allclose(products, columns @ directions.T, rtol=200 * np.finfo(dtype).eps)
    assert_allclose(squares, columns**2 @ weights.T, rtol=200 * np.finfo(dtype).eps)


@pytest.mark.parametrize("n", [1, 33, 750])
def test_factor_is_unmoved_by_precisions_of_very_different_sizes(n):
    rng = np.random.default_rng(0)
    A, alpha, b = rng.normal(size=(n, 2 * n)), 10 ** rng.uniform(-3, 12, n), rng.normal(size=n)
    H = A @ A.T + np.diag(alpha)
    unit = np.sqrt(np.diag(H))
    inverse = np.linalg.inv(H / np.outer(unit, unit))
    factor = factor_of(A @ A.T, alpha)
    root = factor.root() * unit
    assert_allclose(root.T @ root, inverse, atol=1e-10)
    assert_allclose(factor.inverse_diagonal() * unit**2, np.diag(inverse))
    assert_allclose(H @ factor.solve(b), b, atol=1e-8)
    assert_allclose(factor.log_determinant, np.linalg.slogdet(H)[1])


def test_a_large_singular_matrix_still_gets_a_definite_factor():
    A = np.random.default_rng(0).normal(size=(400, 300))
    factor, b = factor_of(A @ A.T, np.zeros(400)), A @ np.ones(300)
    assert_allclose(A @ (A.T @ factor.solve(b)), b, atol=1e-6)
    assert (factor.inverse_diagonal() > 0).all()


@given(odd_sizes | st.just(700), st.sampled_from([1, 3]))
def test_a_symmetric_product(n, k):
    rng = np.random.default_rng(0)
    A, vectors = rng.normal(size=(n, n)), rng.normal(size=(k, n))
    with threads(2):
        found = symmetric_product(StoredDesign(A + A.T), vectors)
    assert_allclose(found, vectors @ (A + A.T), atol=1e-11)
