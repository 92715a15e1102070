"""Rows that are too many to hold a working set on, or that lie in other processes.

Losses and gradients are summed over all of them, a round at a time. Curvature, which only has to
be roughly right, comes from a local sample, and so do the candidates.
"""

from dataclasses import replace

import numpy as np

from relevec.kernels.basis import Basis
from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.descent import preconditioned_mode
from relevec.posterior.likelihoods.interface import Likelihood
from relevec.posterior.quadratic import Quadratic
from relevec.solvers.rows.columns import WorkingSet
from relevec.solvers.rows.function import Function, all_columns
from relevec.solvers.rows.joint import after_intercept, places_in, scatter
from relevec.solvers.rows.local import Rows
from relevec.solvers.rows.sampling import RowRandom
from relevec.solvers.rows.shards import AllRows, Columns
from relevec.solvers.rows.sweep import Scores
from relevec.solvers.solution import Solution

Proposal = tuple[Indices, Likelihood, Floats, Floats]  # a function's columns, and α and w


class SummedRows(Rows):
    def __init__(
        self, basis: Basis, rows: AllRows, random: RowRandom, *, intercept: bool, centre: bool
    ) -> None:
        super().__init__(basis, rows.sample, random, intercept=intercept, centre=centre)
        self._all, self.n_rounds, self._slopes = rows, 0, np.zeros((0, 0))
        self.n_rows = self.count = rows.shards.n_rows

    def proposals_of(self, solution: Solution) -> list[Proposal]:
        """Return a solution that was found on the sample, in the normalised columns' units."""
        assert solution.precisions is not None
        matches, proposals = self._basis.nearest(solution.centres, self.n_candidates), []
        for k, places in enumerate(solution.places):
            columns, skipped = matches[places[1:] - 1], int(not self.intercept)
            shift, scale = self._basis.normalisation(columns, self._dictionary.centre)
            weights, alpha = solution.weights[k, places], solution.precisions[k, places]
            weights[0] += weights[1:] @ shift - self._observations.offset[k, 0]
            scale = np.r_[1.0, scale]
            likelihood = solution.likelihoods[k]
            if likelihood.quadratic:
                likelihood = likelihood.with_noise(likelihood.noise_variance, None)
            found = (alpha * scale * scale)[skipped:], (weights / scale)[skipped:]
            proposals.append((columns, likelihood, *found))
        return proposals

    def mode_of(
        self, proposals: list[Proposal], tol: float, max_iter: int = 1000
    ) -> list[Function]:
        """Return the functions at their joint mode on all rows."""
        functions = self._as_functions(proposals)
        union = all_columns(functions)
        places = [places_in(union, function) for function in functions]

        def sums(weights: list[Floats]) -> tuple[float, list[Floats]]:
            loss, slopes = self._sum(union, functions, weights)
            return loss, [row[these] for row, these in zip(slopes, places, strict=True)]

        posteriors = [function.posterior for function in functions]
        roots, alphas, starts = [
            [getattr(p, name) for p in posteriors] for name in ("root", "alpha", "weights")
        ]
        weights, loss = preconditioned_mode(sums, roots, alphas, starts, tol, max_iter)
        moved = self._as_functions([(*p[:3], w) for p, w in zip(proposals, weights, strict=True)])
        for k, function in enumerate(moved):
            posterior = replace(function.posterior, loss=loss / len(moved), count=self.count)
            self._dictionary.terms[posterior] = self._terms(function)
            moved[k] = Function(function.columns, posterior)
        return moved

    def log_evidence(self, functions: list[Function]) -> float:
        return sum(function.posterior.log_evidence for function in functions)

    def scores(self, functions: list[Function]) -> list[Scores]:
        candidates, first = self._candidates(functions), int(self.intercept)
        union = np.union1d(candidates, all_columns(functions))
        slopes = self._sum(union, functions, [f.posterior.weights for f in functions])[1]
        self._slopes = np.zeros((len(functions), first + self.n_candidates))
        self._slopes[:, after_intercept(union, first)] = slopes
        samples = self._draw_samples(functions, candidates)
        return self._sweeper.scores(
            functions, candidates, samples, self._slopes[:, first + candidates]
        )

    def quadratic(self, k: int, columns: WorkingSet, function: Function) -> Quadratic:
        """Expand about function k, which leads this set of columns that were last scored."""
        first, posterior = int(self.intercept), function.posterior
        slopes = self._slopes[k, after_intercept(columns.columns, first)]
        return columns.quadratic(np.arange(len(posterior.alpha)), posterior, slopes)

    def _as_functions(self, proposals: list[Proposal]) -> list[Function]:
        """Return the functions with exactly these weights, and the sample's curvature there."""
        for k, (columns, _, _, weights) in enumerate(proposals):
            self._latent[k] = self._dictionary.design(columns).combine(weights)
        return [
            Function(
                columns,
                self.working_set(k, columns).posterior(
                    np.arange(len(alpha)), likelihood, alpha, weights, 0, 0
                ),
            )
            for k, (columns, likelihood, alpha, weights) in enumerate(proposals)
        ]

    def _sum(
        self, union: Indices, functions: list[Function], weights: list[Floats]
    ) -> tuple[float, Floats]:
        self.n_rounds += 1
        skipped = int(not self.intercept)
        places = [skipped + places_in(union, function) for function in functions]
        matrix = scatter(weights, places, 1 + len(union))
        matrix[:, 0] += self._observations.offset[:, 0]
        normalisation = self._basis.normalisation(union, self._dictionary.centre)
        columns = Columns(self._basis.centres(union), *normalisation)
        loss, slopes = self._all.sums(columns, matrix, [f.posterior.likelihood for f in functions])
        return loss, slopes[:, skipped:]
