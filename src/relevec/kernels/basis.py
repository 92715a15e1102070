"""The basis: all that a solver sees of the inputs.

It has candidate columns, on distinct rows. For a kernel, candidate j is centred on row j;
for plain features it is the j-th column of X that is not all zeros.

Solvers work on (φ − shift) × scale. The scale frees them from the data's units. The shift,
used when a flat prior on the intercept makes it a mere change of variables, keeps the digits
of columns that are nearly constant.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from relevec.kernels._tiles import KernelDesign
from relevec.kernels.centres import Centres, points_at
from relevec.kernels.designs import AnyKernel, make_design
from relevec.kernels.distinct import row_hashes
from relevec.kernels.kernel import STATIONARY_KERNELS, Kernel
from relevec.linalg._design import AffineDesign, Design, StoredDesign
from relevec.linalg.arrays import Floats, Indices, Matrix, blocks
from relevec.runtime.buffers import work_array

# A kernel matrix of up to this many rows (32 MiB) is computed once and kept.
STORED_ROWS = 2048


class Basis:
    """Columns of a kernel on `rows` of X. Without a kernel, X is the kernel matrix."""

    centred_on_rows = True

    def __init__(
        self,
        kernel: AnyKernel,
        X: Matrix,
        rows: Indices,
        matrix: Floats | None = None,
        store: bool = True,
    ) -> None:
        self.kernel, self.X, self.rows = kernel, X, rows
        self.candidates = rows  # where each is found among the rows, or the columns, of X
        self.matrix = matrix
        if store and self.centred_on_rows and len(rows) <= STORED_ROWS:
            self.keep_matrix()

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    @property
    def n_candidates(self) -> int:
        return len(self.candidates)

    def on_rows(self, rows: Indices) -> Basis:
        return Basis(self.kernel, self.X, self.rows[rows])

    def centres(self, columns: Indices) -> Centres:
        """Return these candidates by value."""
        indices = self.candidates[columns]
        return Centres(self.kernel, indices, points_at(self.kernel, self.X, indices))

    def with_candidates(self, columns: Indices) -> Basis:
        """Return a basis of plain features with only these."""
        part = copy(self)
        part.candidates = self.candidates[columns]
        return part

    def gram_of(self, centres: Centres) -> Floats:
        """Return the kernel between the centres."""
        if centres.kernel is None:
            return centres.design(self.X, centres.indices).to_array()
        return centres.design(centres.points).to_array()

    def design_of(self, centres: Centres) -> Design:
        """Return [1, φ] on the rows, for any centres."""
        return centres.design_with_ones(self.X, self.rows)

    def nearest(self, centres: Centres, stop: int) -> Indices:
        """Return the candidate before `stop` that is most like each centre, or −1 for none."""
        if self.kernel is None:
            positions = np.full(self.X.shape[1], -1)
            positions[self.candidates[:stop]] = np.arange(stop)
            return positions[centres.indices]
        # A row that is still there is found by its hash, and any other by the kernel.
        hashes, wanted = row_hashes(self.X)[self.rows[:stop]], row_hashes(centres.points)
        order = np.argsort(hashes)
        found = order[np.minimum(np.searchsorted(hashes, wanted, sorter=order), stop - 1)]
        missing = np.flatnonzero(hashes[found] != wanted)
        if self.peak is None:
            found[missing] = -1
            return found
        for part in blocks(len(missing), stop):
            design = make_design(self.kernel, centres.points, self.X, missing[part], self.rows)
            found[missing[part]] = design.to_array()[:, :stop].argmax(axis=1)
        return found

    def keep_matrix(self) -> Floats:
        """Compute the whole kernel matrix, and read from it from now on."""
        if self.matrix is None:
            design = self.raw()
            self.matrix = (
                design.fill(work_array((self.n_rows, self.n_rows)), True)
                if isinstance(design, KernelDesign)
                else design.to_array()
            )
        return self.matrix

    def raw(self, columns: Indices | None = None, rows: Indices | None = None) -> Design:
        """Return these columns on these rows, as the kernel gives them. None means all."""
        if self.matrix is not None:
            return StoredDesign(self.matrix, columns, rows)
        return make_design(
            self.kernel,
            self.X,
            self.X,
            self.candidates if columns is None else self.candidates[columns],
            self.rows if rows is None else self.rows[rows],
        )

    def design(
        self, columns: Indices | None, rows: Indices | None, *, centre: bool, intercept: bool
    ) -> Design:
        """Return these columns scaled, shifted if `centre`, after ones if `intercept`."""
        chosen = np.arange(self.n_candidates) if columns is None else columns
        shift, scale = self.normalisation(chosen, centre)
        return AffineDesign(self.raw(columns, rows), shift, scale, intercept, flush=True)

    def normalisation(self, columns: Indices, centre: bool) -> tuple[Floats, Floats]:
        means, size = self._means_and_size
        shift = means[columns] if centre else np.zeros(len(columns))
        return shift, np.full(len(columns), 1 / size)

    @property
    def is_flat(self) -> bool:
        """Whether the kernel stays near its peak across the rows, so that columns are alike."""
        if not self.centred_on_rows:
            return False
        means, size = self._means_and_size
        return bool(abs(means.mean()) > 0.55 * size)

    @cached_property
    def _means_and_size(self) -> tuple[Floats, float]:
        """Any shift near a column's mean will do, so with many rows a few are enough."""
        if self.matrix is not None:
            probes, rows = np.arange(self.n_rows), None
        else:
            probes = rows = np.argsort(self._signature())[self.n_rows // 64 :: self.n_rows // 32]
        shares = np.full(len(probes), 1 / len(probes))
        parts = [np.arange(part.start, part.stop) for part in blocks(self.n_rows, 1, STORED_ROWS)]
        means = np.concatenate(
            [self.raw(part if len(parts) > 1 else None, rows).correlate(shares) for part in parts]
        )
        size = max(np.abs(means).max(), np.abs(self.diagonal(probes)).max())
        return means, size if size > 1e-305 else 1.0

    @cached_property
    def peak(self) -> float | None:
        """k(x, x), if it is the same for all rows, as for a kernel that fades with distance."""
        if isinstance(self.kernel, Kernel):
            return 1.0 if self.kernel.name in STATIONARY_KERNELS else None
        if not self.centred_on_rows:
            return None
        diagonal = self.diagonal(np.arange(min(self.n_rows, STORED_ROWS)))
        level = diagonal.min() > (1 - 1e-6) * diagonal.max()
        some = self.raw(np.arange(min(self.n_rows, 16))).to_array()
        return float(diagonal.max()) if level and some.min() >= 0 else None

    def diagonal(self, rows: Indices) -> Floats:
        """Return k(x, x) for these rows."""
        if self.matrix is not None:
            return self.matrix[rows, rows]
        parts = [rows[part] for part in blocks(len(rows), 1, 64)]
        return np.concatenate([self.raw(part, part).to_array().diagonal() for part in parts])

    def _signature(self, tags: Floats | None = None) -> Floats:
        """Return a number for each row whose ranks survive a change of order or of units."""
        if self.matrix is not None or self.kernel is None:
            tags = np.ones(self.n_rows) if tags is None else tags
            return self.raw().combine(tags / tags.sum())
        if not sp.issparse(self.X):
            return StoredDesign(self.X.T).combine(_irrational(np.arange(self.X.shape[1])))[
                self.rows
            ]
        terms = self.X.data * _irrational(self.X.indices), self.X.indices, self.X.indptr
        return sp.csr_array(terms, shape=self.X.shape).sum(axis=1)[self.rows]

    def canonical_rank(self, labels: Floats, weights: Floats) -> Indices:
        """Rank the rows in a way that their order, units and format leave unchanged.

        Random draws are dealt out by this rank. While the kernel matrix is at hand the rank
        comes from it, so that a precomputed kernel gives the same model as a built-in one.
        """
        labels = labels.round(9)  # rounding errors must not break ties
        signature = self._signature(weights * (2 + np.cos(labels)))
        signature = signature - signature.min()
        signature = (signature / max(signature.max(), 1e-305)).round(10)
        rank = np.empty(self.n_rows, np.intp)
        rank[np.lexsort((signature, labels))] = np.arange(self.n_rows)
        return rank


def bases_along(kernels: Sequence[AnyKernel], X: Matrix, rows: Indices) -> Iterator[Basis]:
    """Yield the bases of kernels that differ only in gamma, computing distances once."""
    measures, first = None, np.ones(1)
    for kernel in kernels:
        matrix = None
        if isinstance(kernel, Kernel) and kernel.name != "linear" and len(rows) <= STORED_ROWS:
            gamma = np.full(X.shape[1] if np.ndim(kernel.gamma) else 1, kernel.gamma)
            if measures is None and gamma.any():
                design = KernelDesign(kernel, X, X, rows, rows).skip_formula()
                measures, first = design.fill(np.empty((len(rows), len(rows))), True), gamma
            factor = gamma.max() / first.max()
            if measures is not None and np.allclose(gamma, factor * first, 1e-12, 0):
                matrix = KernelDesign(kernel, X, X, rows, rows).apply_formula(measures, factor)
        yield Basis(kernel, X, rows, matrix)


class FeatureBasis(Basis):
    """The columns of X themselves, each with its own scale."""

    centred_on_rows = False

    def __init__(self, X: Matrix, rows: Indices) -> None:
        super().__init__(None, X, rows)
        _, low, high = self._means_and_extremes
        used = (low != 0) | (high != 0)  # in sparse data, most columns may be empty
        self.candidates = np.flatnonzero(used) if used.any() else np.arange(1)

    def on_rows(self, rows: Indices) -> FeatureBasis:
        return FeatureBasis(self.X, self.rows[rows])

    def canonical_rank(self, labels: Floats, weights: Floats) -> Indices:
        return np.argsort(np.lexsort((self._signature().round(9), labels.round(9))))

    def _signature(self, tags: Floats | None = None) -> Floats:
        some = np.arange(min(self.n_candidates, 32))
        return self.design(some, None, centre=True, intercept=False).combine(_irrational(some))

    def normalisation(self, columns: Indices, centre: bool) -> tuple[Floats, Floats]:
        means, low, high = (moment[self.candidates[columns]] for moment in self._means_and_extremes)
        shift = means if centre else np.zeros(len(columns))
        size = np.maximum(high - shift, shift - low)
        # A column that varies only by rounding is constant, and must not be magnified.
        varies = size > np.maximum(1e-15 * np.abs(shift), 1e-305)
        return shift, np.divide(1, size, out=np.zeros(len(columns)), where=varies)

    @cached_property
    def _means_and_extremes(self) -> tuple[Floats, Floats, Floats]:
        n_features = self.X.shape[1]
        width = self.X.nnz // self.X.shape[0] if sp.issparse(self.X) else n_features
        means = np.zeros(n_features)
        low, high = np.full(n_features, np.inf), np.full(n_features, -np.inf)
        for part in blocks(self.n_rows, width):
            block = self.X[self.rows[part]].astype(np.float64, copy=False)
            means += block.T @ np.full(block.shape[0], 1 / self.n_rows)
            extremes = block.min(axis=0), block.max(axis=0)
            least, most = (x.toarray().ravel() if sp.issparse(x) else x for x in extremes)
            low, high = np.minimum(low, least), np.maximum(high, most)
        return np.clip(means, low, high), low, high


def _irrational(features: Indices) -> Floats:
    """Weights under which different rows, even of zeros and ones, seldom have equal sums."""
    return np.sqrt(features + np.pi)
