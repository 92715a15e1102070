"""Some columns on all local rows, kept in memory if they fit and recomputed if not."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from relevec.kernels.basis import Basis
from relevec.linalg._design import Design, StoredDesign
from relevec.linalg._factor import factor_of
from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.laplace import Posterior, RowSample, RowTerms, find_posterior
from relevec.posterior.likelihoods.interface import Likelihood
from relevec.posterior.observations import Observations
from relevec.posterior.quadratic import Quadratic
from relevec.runtime import memory
from relevec.runtime.buffers import work_array
from relevec.solvers.rows.function import Function

_SKETCH = 8  # random directions, enough to get each leverage within a factor of two or so


def _store(design: Design) -> Floats | None:
    fits = 8 * design.n_columns * design.n_rows <= memory.COLUMN_CACHE_BYTES
    return design.write(work_array((design.n_columns, design.n_rows))) if fits else None


def cached(design: Design) -> Design:
    values = _store(design)
    return design if values is None else StoredDesign(values)


@dataclass(frozen=True, eq=False)
class Dictionary:
    """A basis as a fit sees it, with the row terms of each posterior that is still in use."""

    basis: Basis
    intercept: bool
    centre: bool
    terms: WeakKeyDictionary[Posterior, RowTerms]

    def design(self, columns: Indices, rows: Indices | None = None) -> Design:
        return self.basis.design(columns, rows, centre=self.centre, intercept=self.intercept)


class WorkingSet:
    """[the intercept, `columns`] for one output. Subsets are named by positions in that list.

    `given` is on `rows`, or on all. `sample` counts within those.
    """

    def __init__(
        self,
        dictionary: Dictionary,
        columns: Indices,
        given: Observations,
        sample: RowSample | None = None,
        rows: Indices | None = None,
    ) -> None:
        self._rows = rows
        self._dictionary, self.columns, self.given = dictionary, columns, given
        self.first = int(dictionary.intercept)
        self.size = len(columns) + self.first
        self._values = _store(self._computed(None, None))
        self.use_sample(sample)

    def use_sample(self, sample: RowSample | None, keep: bool = True) -> None:
        """Sum curvature over these rows from now on; None means all. `keep` stores their values."""
        self._sample, self._sample_values, self.is_sampled = sample, None, sample is not None
        if sample is not None and keep:
            self._sample_values = _store(self.design(None, sample.rows))
        self._unit_cross: Floats | None = None

    def function(self, positions: Indices, posterior: Posterior) -> Function:
        return Function(self._candidates_at(positions), posterior)

    def posterior(
        self,
        positions: Indices,
        likelihood: Likelihood,
        alpha: Floats,
        start: Floats,
        tol: float,
        max_iter: int = 100,
    ) -> Posterior:
        """Return the posterior of the model made of these positions, the intercept's first."""
        cross = sample = None
        if likelihood.constant_curvature:
            cross = self._constant_cross()[np.ix_(positions, positions)]
            cross *= likelihood.unit_curvature
        elif self._sample is not None:
            sample = self._sample_design(self._sample, positions), self._sample
        design, given = self.design(positions), self.given.under(likelihood)
        posterior, terms = find_posterior(
            design, given, alpha, start, tol=tol, max_iter=max_iter, sample=sample, cross=cross
        )
        if self.is_sampled:
            posterior = replace(posterior, is_sampled=True)
        self._dictionary.terms[posterior] = terms
        return posterior

    def quadratic(
        self, positions: Indices, posterior: Posterior, slopes: Floats | None = None
    ) -> Quadratic:
        """Expand about the mode of the model made of `positions`, with its noise re-estimated.

        `slopes` are Φ'r, if that was summed over other rows than these.
        """
        terms, likelihood = self._dictionary.terms[posterior], posterior.adapted_likelihood
        ratio = likelihood.precision / posterior.likelihood.precision
        cross, scale = self._cross_under(likelihood, terms.curvature)
        slope = ratio * (self.design().correlate(terms.residual) if slopes is None else slopes)
        pull = scale * StoredDesign(cross, positions).combine(posterior.weights)
        constant = ratio * posterior.loss + (slope + 0.5 * pull)[positions] @ posterior.weights
        return Quadratic(likelihood, self.given.count, cross, scale, slope + pull, float(constant))

    def quadratic_about(self, latent: Floats, likelihood: Likelihood) -> Quadratic:
        """Expand about the latent values that some other model reached."""
        expansion = self.given.under(likelihood).expand(latent[None])
        residual, curvature = expansion.residual[0], expansion.curvature[0]
        pull = curvature * latent
        constant = expansion.loss + (residual + 0.5 * pull) @ latent
        cross, scale = self._cross_under(likelihood, curvature)
        linear = self.design().correlate(residual + pull)
        return Quadratic(likelihood, self.given.count, cross, scale, linear, float(constant))

    def effective_sample_size(self, posterior: Posterior) -> float:
        """It falls as the curvature moves away from the rows that were drawn for it."""
        if (sample := self._sample) is None:
            return np.inf
        terms = sample.weigh(self._dictionary.terms[posterior].curvature)
        return terms.sum() ** 2 / (terms @ (terms * (1 - 1 / sample.factors)) + 1e-200)

    def spreads(self, curvature: Floats, generator: np.random.Generator) -> Floats:
        """Estimate φ'(Φ'BΦ)⁻¹φ for each row: its leverage, over its curvature.

        It is largest for rows in directions that the present sample misses.
        """
        cross = self._cross(curvature)
        root = factor_of(cross, 1e-10 * cross.diagonal() + 1e-30).root()
        sketch = generator.standard_normal((_SKETCH, self.size)) @ root
        return self.design().squared_norms(sketch) / _SKETCH

    def design(self, positions: Indices | None = None, rows: Indices | None = None) -> Design:
        if self._values is None:
            return self._computed(positions, rows)
        return StoredDesign(self._values, positions, rows)

    def _candidates_at(self, positions: Indices) -> Indices:
        return self.columns[positions[positions >= self.first] - self.first]

    def _computed(self, positions: Indices | None, rows: Indices | None) -> Design:
        if self._rows is not None:
            rows = self._rows if rows is None else self._rows[rows]
        if positions is None:
            return self._dictionary.design(self.columns, rows)
        columns, whole = self._candidates_at(positions), self._dictionary
        intercept = len(columns) < len(positions)
        return whole.basis.design(columns, rows, centre=whole.centre, intercept=intercept)

    def _sample_design(self, sample: RowSample, positions: Indices | None = None) -> Design:
        if self._sample_values is None:
            return self.design(positions, sample.rows)
        return StoredDesign(self._sample_values, positions)

    def _cross(self, curvature: Floats) -> Floats:
        if self._sample is None:
            return self.design().cross(curvature)
        weights = self._sample.weigh(curvature)
        return self._sample_design(self._sample).cross(weights)

    def _cross_under(self, likelihood: Likelihood, curvature: Floats) -> tuple[Floats, float]:
        """Return Φ'BΦ as a matrix and a factor on it."""
        if likelihood.constant_curvature:
            return self._constant_cross(), likelihood.unit_curvature
        return self._cross(curvature), 1.0

    def _constant_cross(self) -> Floats:
        if self._unit_cross is None:
            self._unit_cross = self._cross(self.given.weights)
        return self._unit_cross
