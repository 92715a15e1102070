"""Training data after its checks, and the kernel that an estimator's parameters give on it."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from relevec.estimators.inputs import require_choice
from relevec.kernels.designs import AnyKernel
from relevec.kernels.distinct import Distinct, find_distinct, row_hashes
from relevec.kernels.kernel import NAMES, STATIONARY_KERNELS, make_kernel
from relevec.linalg.arrays import Floats, Indices, Matrix, blocks
from relevec.solvers.rows.sampling import RowRandom
from relevec.solvers.rows.shards import LocalShards, Shards

SAMPLE_ROWS = 50_000  # on which a large fit searches, before it finishes on all rows


def few_enough(n_rows: int) -> bool:
    """Whether a sample would save too little of the search."""
    return n_rows <= 1.5 * SAMPLE_ROWS


def sampling_chances(counts: Indices) -> Floats:
    """Return the chance that a row of each class is drawn. A rare class keeps more of its rows."""
    quotas = np.maximum(SAMPLE_ROWS * counts / counts.sum(), SAMPLE_ROWS / 5 / len(counts))
    return np.minimum(quotas / np.maximum(counts, 1), 1)


@dataclass(frozen=True, eq=False)
class Training:
    """Checked training data. For a classifier, y holds positions in `classes`."""

    X: Matrix
    y: NDArray[Any]  # for a regressor, a column for each target
    sample_weight: Floats
    weights: Floats  # times the class weights
    labels: NDArray[Any] | None = None  # every class in y
    modelled: Indices | None = None  # the positions in `labels` of those that have any weight
    # If these rows are a sample: all rows, and the share of each class, or of all, that was drawn.
    shards: Shards | None = None
    coverage: Floats | None = None

    @property
    def classes(self) -> NDArray[Any] | None:
        return None if self.labels is None else self.labels[self.modelled]

    @property
    def has_one_class(self) -> bool:
        """Whether one class has all the weight, so that there is nothing to fit."""
        return self.modelled is not None and len(self.modelled) == 1

    @cached_property
    def distinct(self) -> Distinct:
        return find_distinct(self.X, self.weights)

    def sampled(self, seed: int) -> Training:
        """Return it with weight on a sample only, if there are too many distinct rows to search."""
        if few_enough(len(self.weights)) or few_enough(len(self.distinct.rows)):
            return self
        distinct = self.distinct
        strata = np.zeros(len(self.y), np.intp) if self.labels is None else np.maximum(self.y, 0)
        chances = sampling_chances(np.bincount(strata[distinct.rows]))[strata[distinct.rows]]
        order = np.argsort(np.argsort(row_hashes(self.X)[distinct.rows]))
        drawn = np.zeros(len(self.y), bool)
        drawn[distinct.members] = (RowRandom(seed, order).uniform() <= chances)[distinct.groups]
        weights = self.weights * drawn
        return replace(
            self,
            sample_weight=self.sample_weight * drawn,
            weights=weights,
            shards=LocalShards([(self.X, self.y, self.sample_weight)]),
            coverage=np.bincount(strata, weights) / np.bincount(strata, self.weights),
        )

    def variance(self) -> float:
        """Return the weighted variance of all of X's entries."""
        X, shares = self.X, self.sample_weight / (self.sample_weight.sum() * self.X.shape[1])
        # About one of the entries, so that equal entries give exactly zero.
        origin = float(X[shares.argmax(), 0])
        if sp.issparse(X):
            values, sizes = np.r_[X.data.astype(np.float64), 0] - origin, np.diff(X.indptr)
            shares = np.r_[np.repeat(shares, sizes), shares @ (X.shape[1] - sizes)]
            return shares @ (values - shares @ values) ** 2
        parts = blocks(len(X), X.shape[1], 2**16)
        shifted = partial(np.subtract, dtype=float, order="C")  # X's layout must not round it
        mean = sum((shares[part] @ shifted(X[part], origin)).sum() for part in parts)
        return sum((shares[part] @ (shifted(X[part], origin) - mean) ** 2).sum() for part in parts)


def learns_widths(estimator: Any, gamma: Any) -> bool:
    """Whether this gamma is to be learned. With other kernels and solvers "learn" means "scale"."""
    original = getattr(estimator, "solver", None) in ("mackay", "coordinate")
    stationary = isinstance(estimator.kernel, str) and estimator.kernel in STATIONARY_KERNELS
    return isinstance(gamma, str) and gamma == "learn" and stationary and not original


def make_kernel_for(estimator: Any, training: Training, gamma: Any) -> AnyKernel:
    """Return the estimator's kernel with this gamma; None if it is precomputed."""
    kernel, params, X = estimator.kernel, estimator.kernel_params, training.X
    if callable(kernel):
        if hasattr(kernel, "set_params"):  # the estimator's set_params changes it in place
            kernel = deepcopy(kernel)
        return partial(kernel, **params) if params else kernel
    require_choice(kernel, "kernel", (*NAMES, "precomputed"))
    if kernel == "precomputed":
        if X.shape[0] != X.shape[1]:
            raise ValueError(f"A precomputed kernel X must be a square matrix, got {X.shape}.")
        return None
    if learns_widths(estimator, gamma):
        gamma = 1.0
    elif isinstance(gamma, str):
        require_choice(gamma, "gamma", ("learn", "scale", "auto"))
        with np.errstate(over="ignore", divide="ignore"):
            variance = training.variance() if gamma != "auto" and kernel != "linear" else 1.0
            gamma = 1 / (X.shape[1] * (variance or 1.0))
        underflowed = not variance and 0 < max(X.max(), -X.min()) < 1e-140
        if underflowed or not 1e-307 < gamma < np.inf:
            raise ValueError("X's variance is too large or too small for gamma='scale'. Rescale X.")
    return make_kernel(kernel, gamma, estimator.degree, estimator.coef0, params, X.shape[1])
