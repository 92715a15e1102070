"""One way to read "these columns on these rows", whatever the kernel and the input format."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from relevec.kernels._tiles import KernelDesign
from relevec.kernels.kernel import Kernel, make_kernel
from relevec.kernels.points import dense, narrowed, same_format
from relevec.linalg._design import CallbackDesign, Design, StoredDesign
from relevec.linalg.arrays import Floats, Indices, Matrix, as_real, require_finite

# None means that X already holds the columns: a precomputed kernel, or plain features.
type AnyKernel = Kernel | Callable[[Matrix, Matrix], Matrix] | None

_DOT = make_kernel("linear", 1.0, 1, 0.0, None, 0)


def make_design(
    kernel: AnyKernel,
    centres: Matrix,
    X: Matrix,
    columns: Indices | None = None,
    rows: Indices | None = None,
) -> Design:
    """Return the design of k(X[rows], centres[columns]); without a kernel, X[rows][:, columns]."""
    if isinstance(kernel, Kernel):
        return KernelDesign(kernel, *same_format(centres, X), columns, rows)
    if kernel is not None:
        return _called_design(kernel, centres if columns is None else centres[columns], X, rows)
    if not sp.issparse(X):
        return StoredDesign(X.T, columns, rows)
    # Column j of X is its dot product with the j-th unit vector.
    columns = np.arange(X.shape[1]) if columns is None else columns
    units = np.ones(len(columns)), columns, np.arange(len(columns) + 1)
    return KernelDesign(_DOT, sp.csr_array(units, shape=(len(columns), X.shape[1])), X, None, rows)


def _called_design(
    kernel: Callable[[Matrix, Matrix], Matrix], centres: Matrix, X: Matrix, rows: Indices | None
) -> Design:
    centres = narrowed(centres.astype(np.float64, copy=False), like=X)

    def read(part: slice) -> Floats:
        points = narrowed(X[part if rows is None else rows[part]].astype(np.float64, copy=False))
        values = as_real(dense(kernel(points, centres)), "The kernel's result")
        shape = points.shape[0], centres.shape[0]
        if values.shape != shape:
            raise ValueError(
                f"kernel(X, Y) must return a matrix of shape {shape}, got {values.shape}."
            )
        require_finite(values, "The kernel's result")
        return values.T

    return CallbackDesign(read, centres.shape[0], X.shape[0] if rows is None else len(rows))
