"""The default grids and folds of the cross-validated estimators."""

from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)

from relevec.estimators.inputs import Training, as_count
from relevec.kernels.gram import gram
from relevec.kernels.kernel import DOT_PRODUCT_KERNELS
from relevec.linalg.arrays import Floats, Indices

# Distances are measured from about this many rows, to at most this many.
_PROBES, _TARGETS = 100, 4000
_NEIGHBOURS = 8


def _distances(training: Training, kernel: str) -> Floats:
    """Return what gamma multiplies, from some distinct rows spread through the data to others."""
    rows = training.distinct.rows
    rows = rows[np.argsort(training.X.sum(axis=1)[rows], kind="stable")]
    probes, targets = (
        training.X[rows[:: -(-len(rows) // count)]].astype(np.float64)
        for count in (_PROBES, _TARGETS)
    )
    if kernel == "laplacian":
        return pairwise_distances(probes, targets, metric="manhattan")
    if kernel in DOT_PRODUCT_KERNELS:
        return np.abs(gram(probes, targets, kernel="linear"))
    return gram(probes, targets, kernel="multiquadric", gamma=1.0) ** 2


def gamma_grid(
    training: Training, kernel: str, count: int | None, step: float, decay: float
) -> Floats:
    """Run from a kernel that is nearly flat over the data to one that covers a few neighbours.

    Without a `count`, neighbouring values differ by a factor of about `step`. At the narrow end,
    gamma times the distance to a typical row's eighth neighbour is `decay`.
    """
    distances = _distances(training, kernel)
    if not distances.any():
        return np.ones(1)
    near = typical = np.median(distances[distances > 0])
    if kernel not in DOT_PRODUCT_KERNELS:
        seen = distances.shape[1]
        rank = min(max(2, _NEIGHBOURS * seen // len(training.distinct.rows)), 1 + seen // 20)
        near = np.median(np.partition(distances, rank)[:, rank]) or typical
    # With many features all distances are alike, and the grid must still pass gamma="scale".
    low, high = 0.05 / typical, max(decay / near, 3 / typical)
    count = count or int(np.clip(1.5 + np.log(high / low) / np.log(step), 5, 12))
    return np.geomspace(low, high, count)


def as_grid(grid: Any, name: str) -> list[Any] | int | None:
    """Return the values to try, or how many to choose; None leaves both open."""
    if grid is None or isinstance(grid, int | np.integer):
        return grid if grid is None else as_count(grid, name)
    if isinstance(grid, str) or not np.iterable(grid) or not len(values := list(grid)):
        raise ValueError(f"{name} must be None, a count or a list of values, got {grid!r}.")
    return values


def make_folds(
    training: Training, cv: Any, groups: Any, seed: int
) -> list[tuple[Indices, Indices]]:
    """Return the folds that can be used: those with weight on each side, and two classes."""
    X, y, classify = training.X, training.y, training.classes is not None
    if groups is not None and len(groups) != len(y):
        raise ValueError(f"groups has {len(groups)} entries, but X has {len(y)} rows.")
    if groups is not None and (cv is None or isinstance(cv, int | np.integer)):
        n_splits = cv or min(5, len(np.unique(groups)))
        cv = (StratifiedGroupKFold if classify else GroupKFold)(n_splits)
    elif cv is None:
        n_splits = max(2, min(5, np.bincount(y).max() if classify else len(y)))
        cv = (StratifiedKFold if classify else KFold)(n_splits, shuffle=True, random_state=seed)
    everything, weights = np.arange(len(y)), training.weights
    splits = check_cv(cv, y, classifier=classify).split(X, y, groups)
    folds = [
        (train, test)
        for train, test in ((everything[train], everything[test]) for train, test in splits)
        if weights[test].any() and len(np.unique(y[train][weights[train] > 0])) > classify
    ]
    if not folds:
        raise ValueError("cv gives no fold that can be both fitted and scored: y has too few rows.")
    return folds
