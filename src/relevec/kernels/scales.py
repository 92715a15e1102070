"""How far features, and rows, lie apart."""

import numpy as np

from relevec.kernels._tiles import KernelDesign
from relevec.kernels.kernel import make_kernel
from relevec.linalg.arrays import Floats, Matrix

_BINS = 10


def feature_scales(X: Floats) -> tuple[Floats, Floats]:
    """Return standard deviations, and those after clipping far outside the central 80%.

    Both are 0 for a feature that is constant.
    """
    ordered = np.sort(X.T, axis=1)
    cut = min(1 + len(X) // 10, (len(X) - 1) // 4)
    low, high = ordered[:, cut : cut + 1], ordered[:, -1 - cut, None]
    reach = np.where(high > low, 3 * (high - low), np.inf)
    ordered -= low
    plain, robust = _deviations(ordered), _deviations(np.clip(ordered, -reach, high - low + reach))
    varies = plain > 1e-15 * np.abs(low[:, 0])
    return plain * varies, robust * varies


def _deviations(ordered: Floats) -> Floats:
    size = np.maximum(np.abs(ordered[:, [0, -1]]).max(axis=1), 1e-300)  # squares could overflow
    return size * (ordered / size[:, None]).std(axis=1)


def marginal_effects(X: Floats, values: Floats) -> Floats:
    """Return how far each feature's quantiles move the mean of any line of `values`.

    It is a χ² over bins of the feature, in standard deviations above what chance gives.
    """
    size = len(X) // _BINS
    order = np.argsort(X.T, axis=1, kind="stable")[:, : size * _BINS].reshape(-1, _BINS, size)
    squares = [
        size * (line[order].mean(axis=2) - line.mean()) ** 2 / (line.var() or np.inf)
        for line in values
    ]
    return (np.sum(squares, axis=2).max(axis=0) - (_BINS - 1)) / np.sqrt(2 * (_BINS - 1))


def distances(left: Matrix, right: Matrix, power: int) -> Floats:
    """Return Σ |difference| to this power, 1 or 2, between each pair of rows."""
    kernel = make_kernel("laplacian" if power == 1 else "rbf", 1.0, 1, 0, None, left.shape[1])
    return KernelDesign(kernel, left, right).skip_formula().to_array()


def typical_distance(X: Matrix, power: int) -> float:
    """Return the median among the first rows that differ, or 0 if none do."""
    some = distances(X[:128], X[:128], power)
    return float(np.median(some[some > 0])) if some.any() else 0.0
