"""Choose between a sparse and a top-down fit of plain features, where rows are few.

The price on a feature keeps out those that fit by chance. It also keeps out a signal that is spread
over many, as in spectra, and with few rows the evidence cannot tell which is the case. Rows that
are held out can.

The top-down fit is also a second start, from which the search finds sparse signals that it missed.
"""

from dataclasses import replace

import numpy as np

from relevec.estimators.fitting.held_out import Recipe, held_out_latent
from relevec.estimators.fitting.problem import Problem
from relevec.estimators.fitting.sparse import SparseSolver
from relevec.kernels.basis import Basis
from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.observations import Observations
from relevec.solvers.evidence.prior import Prior
from relevec.solvers.solution import Solution

FEW_ROWS = 200
MOST_FEATURES = 640  # that the top-down fit starts from
TOP_DOWN_TOL = 0.1
_CLEARLY = 0.7
SETTLED = 0.01  # the share of a constant's error below which the sparse fit has found the signal


def may_be_dense(problem: Problem, basis: Basis, solver: SparseSolver) -> bool:
    few = 10 <= basis.n_rows <= min(FEW_ROWS, 4 * basis.n_candidates)
    plain = solver.name == "working_set" and solver.options.max_vectors is None
    return few and plain and not basis.centred_on_rows and problem.beyond is None


def top_down(problem: Problem, basis: Basis, rank: Indices, solver: SparseSolver) -> Solution:
    given = problem.observations.about_baseline()
    if basis.n_candidates > MOST_FEATURES:
        design = basis.design(None, None, centre=True, intercept=False)
        slopes = design.correlate(given.expand(np.zeros(given.targets.shape)).residual)
        strongest = np.argsort(-np.abs(slopes).max(axis=0), kind="stable")[:MOST_FEATURES]
        basis = basis.with_candidates(np.sort(strongest))
    options = replace(solver.options, tol=TOP_DOWN_TOL, max_iter=10_000)
    return SparseSolver("mackay", options).solve(problem, basis, rank, Prior(), None, centre=True)


def squared_error(given: Observations, latent: Floats) -> float:
    """Of the targets, or of the probabilities, since one confident miss must not decide."""
    plain = given.under(given.likelihood.with_noise(1.0, None))
    return float((plain.expand(latent - given.offset).residual ** 2 / given.weights).sum())


def choose(
    sparse: Recipe, problem: Problem, basis: Basis, rank: Indices, solver: SparseSolver
) -> tuple[Solution, Floats | None]:
    """Return the better recipe's solution, and its held-out latent values if they were needed."""
    given, arguments = problem.observations, (problem, basis, rank, solver)
    solution = sparse(*arguments)
    if not may_be_dense(problem, basis, solver) or len(given.likelihood.parameters):
        return solution, None
    baseline = given.about_baseline().offset + np.zeros(given.targets.shape)
    constant = squared_error(given, baseline)

    def settles(found: Solution) -> bool:
        fitted = basis.design_of(found.centres).combine(found.weights)
        return given.likelihood.quadratic and squared_error(given, fitted) < SETTLED * constant

    if settles(solution):
        return solution, None
    dense = top_down(*arguments)
    if given.likelihood.quadratic:
        # Its noise is that of a model that interpolates, and is left behind.
        start = dense.rescaled(problem.units).shifted(problem.origins)
        again = sparse(problem, basis, rank, replace(solver, start=replace(start, likelihoods=())))
        if again.objective > solution.objective and settles(again):
            return again, None
    own, other = (held_out_latent(recipe, *arguments) for recipe in (sparse, top_down))
    error = squared_error(given, own)
    # The more that the sparse fit has found, the more clearly it must be beaten.
    if squared_error(given, other) < error * np.clip(error / constant, _CLEARLY, 1):
        return dense, other
    return solution, own
