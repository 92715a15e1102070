"""The public Gram matrix."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

from relevec.kernels._tiles import KernelDesign
from relevec.kernels.kernel import make_kernel
from relevec.kernels.points import as_points, same_format
from relevec.linalg.arrays import Matrix
from relevec.runtime.memory import require_memory
from relevec.runtime.threads import threads


def gram(
    X: Matrix,
    Y: Matrix | None = None,
    *,
    kernel: str = "rbf",
    gamma: ArrayLike | None = None,
    degree: float = 3,
    coef0: float = 0.0,
    kernel_params: Mapping[str, Any] | None = None,
    out: NDArray[np.floating] | None = None,
    n_threads: int | None = None,
) -> NDArray[np.floating]:
    """Return the matrix of ``k(X[i], Y[j])``: float32 if both inputs are, else float64.

    Parameters
    ----------
    X, Y : arrays or sparse matrices of shape (n, n_features) and (m, n_features)
        Without Y the result is exactly symmetric, and only half of it is computed.
    kernel : str
        "linear", "poly", "sigmoid", "rbf", "exponential", "matern32", "matern52",
        "laplacian", "cauchy", "epanechnikov", "multiquadric" or "gaussian_combination".
    gamma : float or array of shape (n_features,), optional
        Multiplies each feature's term in the distance or dot product. By default 1 / n_features.
    degree, coef0 : float
        Parameters of the kernels that have them.
    kernel_params : dict, optional
        ``{"sigmas": (s1, s2, s3)}`` for "gaussian_combination".
    out : array of shape (n, m), optional
        A C-ordered float32 or float64 array to fill. Its type sets the precision of the work.
    n_threads : int, optional
        By default, all the cores that the process may use.

    Returns
    -------
    K : array of shape (n, m)
        The kernel's values. It is `out`, if that was given.

    Examples
    --------
    >>> from relevec import gram
    >>> gram([[0.0], [1.0]], kernel="cauchy", gamma=3.0).round(6).tolist()
    [[1.0, 0.25], [0.25, 1.0]]
    """
    symmetric = Y is None or Y is X
    X = as_points(X, "X")
    X, Y = same_format(X, X if symmetric else as_points(Y, "Y"))
    n_features, shape = X.shape[1], (X.shape[0], Y.shape[0])
    if Y.shape[1] != n_features:
        raise ValueError(f"X has {n_features} features but Y has {Y.shape[1]}.")
    gamma = 1 / n_features if gamma is None else gamma
    checked = make_kernel(kernel, gamma, degree, coef0, kernel_params, n_features)
    if out is None:
        dtype = np.promote_types(X.dtype, Y.dtype)
        require_memory(
            dtype.itemsize * shape[0] * shape[1],
            f"A {shape[0]:,} x {shape[1]:,} Gram matrix",
            "Call gram on blocks of rows, or pass a memory map as out.",
        )
        out = np.empty(shape, dtype)
    else:
        _check_out(out, shape, X, Y)
    with threads(n_threads):
        return KernelDesign(checked, X, Y).fill(out, symmetric)


def _check_out(out: NDArray[np.floating], shape: tuple[int, int], *inputs: Matrix) -> None:
    if not (
        isinstance(out, np.ndarray)
        and out.shape == shape
        and out.dtype in (np.float32, np.float64)
        and out.flags.carray
    ):
        raise ValueError(f"out must be a writable C-ordered float array of shape {shape}.")
    if any(np.may_share_memory(out, X.data if sp.issparse(X) else X) for X in inputs):
        raise ValueError("out must not overlap X or Y.")
