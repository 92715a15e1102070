"""What a solver returns, and can start from: plain arrays that refer to no rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from relevec.kernels.basis import Basis
from relevec.kernels.centres import Centres
from relevec.linalg.arrays import Floats, Indices, Matrix
from relevec.posterior.likelihoods.interface import Likelihood


@dataclass(frozen=True, eq=False)
class Solution:
    """Latent function k is weights[k] · [1, φ(x)], where φ is the kernel at the centres.

    A sparse solver also gives each weight's prior precision, infinite where it is unused, and
    function k's posterior covariance roots[k]' roots[k] over the columns places[k] of [1, φ].
    """

    centres: Centres
    weights: Floats
    likelihoods: tuple[Likelihood, ...] = ()  # one for each function
    precisions: Floats | None = None
    places: tuple[Indices, ...] = ()
    roots: tuple[Floats, ...] = ()
    log_evidence: float = np.nan
    n_iter: int = 0
    converged: bool = True
    objective: float = np.nan  # of a search: the log evidence, less the price of the columns

    def means(self, X: Matrix) -> Floats:
        return self.centres.design_with_ones(X).combine(self.weights)

    def indexed(self, rows: Indices) -> Self:
        """Return it with its centres' indices, which count these rows of X, counting all."""
        assert self.centres.indices is not None and self.precisions is not None
        indices = rows[self.centres.indices]
        order = np.argsort(indices)
        columns: Indices = np.r_[0, 1 + order]
        places = [np.argsort(columns)[these] for these in self.places]
        return replace(
            self,
            centres=replace(self.centres, indices=indices).take(order),
            weights=np.take(self.weights, columns, axis=1),
            precisions=np.take(self.precisions, columns, axis=1),
            places=tuple(np.sort(these) for these in places),
            roots=tuple(r.take(np.argsort(p), 1) for r, p in zip(self.roots, places, strict=True)),
        )

    def shifted(self, change: Floats) -> Self:
        """Return it with `change` added to each function."""
        weights = self.weights.copy()
        weights[:, 0] += change
        return replace(self, weights=weights)

    def rescaled(self, units: Floats) -> Self:
        """Return it with each function multiplied by its unit."""

        def scaled(parts: tuple[Any, ...], times: Any) -> tuple[Any, ...]:
            return tuple(map(times, parts, units.tolist(), strict=True)) if parts else ()

        column = units[:, None]
        with np.errstate(over="ignore"):
            return replace(
                self,
                weights=self.weights * column,
                likelihoods=scaled(self.likelihoods, lambda each, unit: each.rescaled(unit)),
                precisions=None if self.precisions is None else self.precisions / column / column,
                roots=scaled(self.roots, np.multiply),
            )


def dense_solution(
    basis: Basis, columns: Indices, weights: Floats, n_iter: int = 0, converged: bool = True
) -> Solution:
    """Return the solution with these weights on [1, columns], its centres in the order of X."""
    order = np.argsort(basis.candidates[columns])
    weights = np.take(weights, np.r_[0, 1 + order], axis=1)
    return Solution(basis.centres(columns[order]), weights, n_iter=n_iter, converged=converged)
