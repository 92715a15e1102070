"""A set of columns under study, kept in memory if they fit and recomputed if not."""

import numpy as np

from relevec.kernels.basis import Basis
from relevec.linalg._design import Design, StoredDesign
from relevec.linalg._factor import factor_of
from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.laplace import Posterior, RowSample, find_posterior
from relevec.posterior.likelihoods import Gaussian, OneOutput
from relevec.runtime import memory

_SKETCH = 8  # random directions, enough to get each leverage within a factor of two or so


def _store(design: Design) -> Floats | None:
    fits = 8 * design.n_columns * design.n_rows <= memory.COLUMN_CACHE_BYTES
    return design.to_array() if fits else None


def cached(design: Design) -> Design:
    values = _store(design)
    return design if values is None else StoredDesign(values)


class ColumnSet:
    """[1 if `intercept`, `columns`], whose subsets are named by their positions in that list."""

    def __init__(
        self,
        basis: Basis,
        columns: Indices,
        *,
        intercept: bool,
        centre: bool,
        sample: RowSample | None = None,
    ) -> None:
        self.basis, self.columns = basis, columns
        self.intercept, self.centre = intercept, centre
        self.size = len(columns) + intercept
        self._values = _store(self._computed(None, None))
        self.use_sample(sample)

    def use_sample(self, sample: RowSample | None) -> None:
        """Sum curvature over these rows from now on; None means all."""
        self.sample, self._sample_values = sample, None
        if sample is not None and self._values is not None:
            self._sample_values = StoredDesign(self._values, None, sample.rows).to_array()
        elif sample is not None:
            self._sample_values = _store(self._computed(None, sample.rows))
        self._unit_cross: Floats | None = None

    def candidates_at(self, positions: Indices) -> Indices:
        return self.columns[positions[positions >= self.intercept] - self.intercept]

    def _computed(self, positions: Indices | None, rows: Indices | None) -> Design:
        columns, intercept = self.columns, self.intercept
        if positions is not None:
            columns = self.candidates_at(positions)
            intercept = len(columns) < len(positions)
        return self.basis.design(columns, rows, centre=self.centre, intercept=intercept)

    def design(self, positions: Indices | None = None) -> Design:
        if self._values is None:
            return self._computed(positions, None)
        return StoredDesign(self._values, positions)

    def _sample_design(self, sample: RowSample, positions: Indices | None = None) -> Design:
        if self._sample_values is None:
            return self._computed(positions, sample.rows)
        return StoredDesign(self._sample_values, positions)

    def cross(self, curvature: Floats) -> Floats:
        """Return Φ'BΦ over the whole set."""
        if self.sample is None:
            return self.design().cross(curvature)
        weights = curvature[self.sample.rows] * self.sample.factors
        return self._sample_design(self.sample).cross(weights)

    def unit_cross(self, likelihood: Gaussian) -> Floats:
        """Return Φ'BΦ at unit noise, which regression needs to sum only once."""
        if self._unit_cross is None:
            self._unit_cross = self.cross(likelihood.weights)
        return self._unit_cross

    def spreads(self, curvature: Floats, generator: np.random.Generator) -> Floats:
        """Estimate φ'(Φ'BΦ)⁻¹φ for each row: its leverage, over its curvature.

        It is largest for rows in directions that the present sample misses.
        """
        cross = self.cross(curvature)
        root = factor_of(cross, 1e-10 * cross.diagonal() + 1e-30).root()
        sketch = generator.standard_normal((_SKETCH, self.size)) @ root
        return self.design().squared_norms(sketch) / _SKETCH

    def posterior(
        self, positions: Indices, likelihood: OneOutput, alpha: Floats, start: Floats, tol: float
    ) -> Posterior:
        """Return the posterior of the model made of these positions, in increasing order."""
        cross = sample = None
        if isinstance(likelihood, Gaussian):
            cross = self.unit_cross(likelihood)[positions][:, positions] / likelihood.noise
        elif self.sample is not None:
            sample = self._sample_design(self.sample, positions), self.sample
        return find_posterior(
            self.design(positions), likelihood, alpha, start, tol=tol, sample=sample, cross=cross
        )
