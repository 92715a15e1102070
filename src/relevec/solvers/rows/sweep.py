"""Score candidates against the current model.

With R'R the posterior covariance, candidate φ has slope q = φ'r and spare curvature
s = φ'Bφ − |RΦ'Bφ|²: the quality and sparsity factors of Tipping and Faul (2003).

Scores only choose what to study in float64, so they are computed in float32 until a model
spans its candidates so nearly that s is lost in rounding.
"""

from dataclasses import dataclass

import numpy as np

from relevec.kernels.basis import STORED_ROWS
from relevec.linalg._factor import factor_of
from relevec.linalg._project import project
from relevec.linalg.arrays import Floats, Indices, blocks
from relevec.posterior.laplace import RowSample
from relevec.runtime.buffers import work_array
from relevec.solvers.rows.columns import Dictionary
from relevec.solvers.rows.function import Function

# The share of φ'Bφ below which s is rounding error.
_RESOLUTION = {np.float32: 1e-5, np.float64: 1e-11}


@dataclass(frozen=True, eq=False)
class Scores:
    """For one function, over `candidates`. The arrays are 0 for those that are active."""

    candidates: Indices
    ratio: Floats  # q² / s
    novelty: Floats  # s / φ'Bφ: the share of a candidate that the model does not span


class Sweeper:
    def __init__(self, dictionary: Dictionary) -> None:
        self.dictionary, self.basis, self.centre = dictionary, dictionary.basis, dictionary.centre
        self.dtype: type[np.float32 | np.float64] = np.float32
        self._kept: tuple[Indices, Floats] | None = None

    def scores(
        self,
        functions: list[Function],
        candidates: Indices,
        samples: list[RowSample] | None,
        slopes: Floats | None = None,
    ) -> list[Scores]:
        """Score for all functions from the same kernel values. Only s comes from `samples`.

        `slopes` are the q of each, if they were summed over other rows than these.
        """
        if samples is None:
            own_slopes, spare, total = self._sums(functions, candidates, None)
        elif self._sampling_is_dearer(functions, samples):
            every = RowSample(np.arange(self.basis.n_rows), np.ones(self.basis.n_rows))
            own_slopes, spare, total = self._sums(functions, candidates, every)
        else:
            pairs = zip(functions, samples, strict=True)
            _, spare, total = np.hstack([self._sums([f], candidates, rows) for f, rows in pairs])
            if slopes is None:
                design = self.basis.design(candidates, None, centre=self.centre, intercept=False)
                terms = [self.dictionary.terms[function.posterior] for function in functions]
                own_slopes = design.correlate(np.array([each.residual for each in terms]))
        quality = own_slopes if slopes is None else slopes
        found = self._ratios(functions, candidates, quality, spare, total)
        return found or self.scores(functions, candidates, samples, slopes)

    def scores_within(self, function: Function, candidates: Indices, sample: RowSample) -> Scores:
        """Score with q from the sample too."""
        found = self._ratios([function], candidates, *self._sums([function], candidates, sample))
        return found[0] if found else self.scores_within(function, candidates, sample)

    def _ratios(
        self,
        functions: list[Function],
        candidates: Indices,
        quality: Floats,
        spare: Floats,
        total: Floats,
    ) -> list[Scores] | None:
        """Return None if the sums must be taken again, in the float64 that this switches to."""
        inactive = np.ones((len(functions), self.basis.n_candidates), bool)
        for row, function in zip(inactive, functions, strict=True):
            row[function.columns] = False
        usable = inactive[:, candidates] & (total != 0)
        floor = _RESOLUTION[self.dtype] * total
        if self.dtype is np.float32 and (usable & ~(spare >= floor)).sum() > 0.02 * usable.sum():
            self.dtype, self._kept = np.float64, None
            return None
        usable &= np.isfinite(spare)
        spare = np.maximum(spare, floor)
        ratio = np.divide(quality**2, spare, out=np.zeros(spare.shape), where=usable)
        novelty = np.divide(spare, total, out=np.zeros(spare.shape), where=usable)
        return [Scores(candidates, *arrays) for arrays in zip(ratio, novelty, strict=True)]

    def _sampling_is_dearer(self, functions: list[Function], samples: list[RowSample]) -> bool:
        """Each sample needs its own kernel values, while those on all rows are needed anyway."""
        # In float32 operations, and from the shape alone, so that X's format changes no model.
        per_entry = 80 + 4 * min(self.basis.X.shape[1], 256)
        per_row = np.array([2 * len(function.columns) + 10 for function in functions])
        sizes = np.array([len(sample.rows) for sample in samples])
        return bool(sizes @ (per_row + per_entry) > self.basis.n_rows * per_row.sum())

    def _sums(
        self, functions: list[Function], candidates: Indices, sample: RowSample | None
    ) -> Floats:
        """Return q, s and φ'Bφ over the sample or all rows, each (functions, candidates)."""
        n_rows = self.basis.n_rows if sample is None else len(sample.rows)
        terms = [self.dictionary.terms[function.posterior] for function in functions]
        roots = [self._root(function, sample) for function in functions]
        # Each function has a direction for each row of R, and then one for its residual.
        ends = np.cumsum([len(root) + 1 for root in roots])
        # Sums are taken in units of the largest curvature, to stay in the range of float32.
        units = np.array([max(each.curvature.max(), 1e-200) for each in terms])
        products = np.zeros((len(candidates), ends[-1]))
        sums = np.zeros((3, len(functions), len(candidates)))
        for part in blocks(n_rows, max(ends[-1], 512), 2**22):
            rows = np.arange(part.start, part.stop) if sample is None else sample.rows[part]
            chosen = None if len(rows) == self.basis.n_rows else rows
            curvatures = np.array([each.curvature[rows] for each in terms])
            factors = 1 if sample is None else sample.factors[part]
            curvatures *= factors / units[:, None]
            directions = np.empty((ends[-1], len(rows)), self.dtype)
            for k, (function, end) in enumerate(zip(functions, ends, strict=True)):
                design = self.dictionary.design(function.columns, chosen)
                whitened = design.combine(roots[k] * units[k] ** 0.5)
                np.multiply(
                    whitened, curvatures[k], out=directions[end - 1 - len(whitened) : end - 1]
                )
                directions[end - 1] = factors * terms[k].residual[rows] / units[k] ** 0.5
            for group in blocks(len(candidates), len(rows), STORED_ROWS**2):
                columns = self._columns(candidates[group], chosen)
                dots, squares = project(columns, directions, curvatures)
                products[group] += dots
                sums[2, :, group] += squares.T
        for k, end in enumerate(ends):
            spanned = products[:, end - 1 - len(roots[k]) : end - 1]
            sums[0, k] = products[:, end - 1] * units[k] ** 0.5
            sums[1, k] = sums[2, k] - np.einsum("ij,ij->i", spanned, spanned)
        sums[1:] *= units[:, None]
        return sums

    def _root(self, function: Function, sample: RowSample | None) -> Floats:
        """s is a small difference, so both of its terms must come from the same rows."""
        posterior = function.posterior
        if sample is None:
            return posterior.root
        weights = sample.weigh(self.dictionary.terms[posterior].curvature)
        cross = self.dictionary.design(function.columns, sample.rows).cross(weights)
        return factor_of(cross, posterior.alpha).root()

    def _columns(self, candidates: Indices, rows: Indices | None) -> Floats:
        if rows is None and self._kept and np.array_equal(self._kept[0], candidates):
            return self._kept[1]
        chosen = None if len(candidates) == self.basis.n_candidates else candidates
        design = self.basis.design(chosen, rows, centre=self.centre, intercept=False)
        self._kept = None
        columns = design.write(work_array((design.n_columns, design.n_rows), self.dtype))
        if rows is None:
            self._kept = candidates, columns
        return columns
