"""A low-rank kernel, K ≈ F'F, by blocked, randomly pivoted Cholesky.

Pivots, the landmarks, are drawn in proportion to what F leaves of the diagonal. So they
follow the density of the rows at first and then seek out what is still uncovered.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack, solve_triangular

from relevec.kernels.basis import Basis
from relevec.linalg._design import StoredDesign
from relevec.linalg.arrays import Floats, Indices
from relevec.runtime.buffers import work_array

_BLOCK = 96


class Landmarks:
    """Grows the factor on the rows in `pool`. `uniform` gives a random number for each row."""

    def __init__(self, basis: Basis, pool: Indices, uniform: Callable[[], Floats]) -> None:
        self.basis, self.pool, self.uniform = basis, pool, uniform
        self.residual = basis.diagonal(pool)
        self.resolution = 1e-11 if basis.peak is None else 1e-13  # of the residual, by rounding
        self.size = np.abs(self.residual).max()
        self.pivots = np.zeros(0, np.intp)  # positions in the pool
        self._factor: Floats = np.zeros((0, len(pool)))

    @property
    def rank(self) -> int:
        return len(self.pivots)

    @property
    def columns(self) -> Indices:
        return self.pool[self.pivots]

    @property
    def features(self) -> Floats:
        """F, of shape (rank, pool). Its columns at the pivots form an upper triangle."""
        return self._factor[: self.rank]

    @property
    def indefinite(self) -> bool:
        """Whether the kernel is further from positive semi-definite than rounding can explain."""
        # No entry of such a kernel exceeds its largest diagonal entry.
        some = self.basis.raw(self.pool[:16], self.pool).to_array()
        too_large = np.abs(some).max() > 1.001 * self.size
        return bool(too_large or self.residual.min() < -1e-3 * self.size)

    def condition_on(self, features: Floats) -> None:
        """Start from the features of landmarks that are not among the rows."""
        self._factor, self.pivots = features, np.zeros(len(features), np.intp)
        self.residual = self.residual - np.einsum("ij,ij->j", features, features)

    def whitener(self) -> Floats:
        """Return the matrix that maps kernel values at the landmarks to features."""
        return _inverse_lower(self.features[:, self.pivots].T)

    def weights_of(self, coordinates: Floats) -> Floats:
        """Return the weights on the landmarks of functions with these weights on the features."""
        if not self.rank:
            return coordinates
        return solve_triangular(self.features[:, self.pivots], coordinates.T, check_finite=False).T

    def trim(self, floor: float) -> bool:
        """Drop the last pivots while no residual exceeds `floor`. Return whether any went."""
        before = self.rank
        while self.rank > 1:
            residual = self.residual + self.features[-1] ** 2
            if residual.max() > floor:
                break
            self.residual, self.pivots = residual, self.pivots[:-1]
        return self.rank < before

    def grow(
        self,
        rank: int,
        floor: float,
        enough: Callable[[], bool] = lambda: False,
        among: Indices | None = None,
    ) -> None:
        """Add pivots up to `rank`, while any residual exceeds `floor` and until `enough`.

        `among` are the only rows that may be taken.
        """
        allowed = True if among is None else np.isin(self.pool, among)
        rank, features = min(rank, self.rank + len(self.pool)), self.features
        self._factor = work_array((max(rank, self.rank), len(self.pool)))
        self._factor[: self.rank] = features
        rows = None if len(self.pool) == self.basis.n_rows else self.pool
        while self.rank < rank and not enough():
            # A negative residual shows the kernel's own noise; pivots near it would amplify it.
            least = max(floor, self.resolution * self.size, -10 * self.residual.min())
            open_rows = np.flatnonzero((self.residual > least) & allowed)
            if not len(open_rows):
                return
            keys = self.uniform()[self.pool[open_rows]] / (self.residual[open_rows] / self.size)
            # A small first block gauges the noise before much rests on it.
            count = min(_BLOCK, rank - self.rank, 16 + 2 * self.rank)
            drawn = open_rows[np.argsort(keys)[:count]]
            block = self.basis.raw(self.pool[drawn], rows).to_array()
            block -= StoredDesign(self.features).combine(self.features[:, drawn].T)
            core = block[:, drawn]
            # Ties in LAPACK's pivot search go to the first drawn, whatever the rounding.
            order = np.arange(len(drawn))
            core[order, order] *= 1 + 1e-12 * order[::-1]
            least = max(least, 1e-3 * core.diagonal().max())
            _, order, count, _ = lapack.dpstrf(core, tol=least, lower=True)
            if not count:
                return
            # Factorised afresh, since even that nudge would outweigh a weak penalty.
            kept = order[:count].astype(np.intp) - 1
            lower, _ = lapack.dpotrf(block[np.ix_(kept, drawn[kept])], lower=True)
            new = StoredDesign(block, kept).combine(_inverse_lower(lower))
            self._factor[self.rank : self.rank + count] = new
            self.pivots = np.concatenate([self.pivots, drawn[kept]])
            self.residual = self.residual - np.einsum("ij,ij->j", new, new)


def _inverse_lower(matrix: Floats) -> Floats:
    return np.tril(lapack.dtrtri(matrix, lower=True)[0]) if len(matrix) else matrix
