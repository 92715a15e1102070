"""The fit of `RVC` and `ARDClassifier`."""

from dataclasses import replace

import numpy as np

from relevec.estimators.fitting.ard_choice import choose
from relevec.estimators.fitting.learning import KernelChoice, with_widths
from relevec.estimators.fitting.problem import Problem
from relevec.estimators.fitting.sparse import SparseSolver, in_user_units
from relevec.estimators.model import Fitted, Model
from relevec.kernels.basis import Basis, FeatureBasis
from relevec.linalg.arrays import Indices
from relevec.solvers.calibration.probabilities import HeldOut, calibrate
from relevec.solvers.evidence.prior import Prior
from relevec.solvers.kernel_prior.hyperparameters import Hyperparameters
from relevec.solvers.solution import Solution

# Far from the rows a fading kernel leaves only the intercept, which is held this close to the
# log class shares: to a standard deviation of about 0.3.
INTERCEPT_PRECISION = 10.0


def fit_rvc(
    problem: Problem, choice: KernelChoice, solver: SparseSolver, basis: Basis | None = None
) -> Fitted:
    """`basis` is that of a given kernel, if it is at hand."""
    solver.require_room(len(problem.rows), problem.observations.n_outputs)
    learned = choice.settle(problem, solver.options)
    basis = basis or Basis(learned.kernel, problem.X, problem.rows)
    return with_widths(_fit(problem, basis, solver, learned), learned)


def fit_ard_classifier(problem: Problem, solver: SparseSolver) -> Fitted:
    basis = FeatureBasis(problem.X, problem.rows)
    solver.require_room(basis.n_candidates, problem.observations.n_outputs)
    return _fit(problem, basis, solver)


def _fit(
    problem: Problem, basis: Basis, solver: SparseSolver, learned: Hyperparameters | None = None
) -> Fitted:
    if problem.has_one_class:
        return _certain(basis, solver.options.intercept)
    options, given, prior = (
        solver.options,
        problem.observations,
        Prior(keeps_small_classes=basis.peak is not None),
    )
    if options.intercept and basis.peak is not None and solver.name != "mackay":
        problem = problem.with_observations(given := given.about_baseline())
        prior = replace(prior, intercept_precision=INTERCEPT_PRECISION)
    rank = basis.canonical_rank(given.labels, given.weights)

    def sparse(problem: Problem, basis: Basis, rank: Indices, solver: SparseSolver) -> Solution:
        return solver.solve(problem, basis, rank, prior, solver.start_for(problem))

    solution = choose(sparse, problem, basis, rank, solver)[0]
    solver.check_digits(problem, solution)
    if problem.beyond is None:
        solution, shifts = calibrate(
            solution,
            basis.design_of(solution.centres),
            given,
            options.intercept and solver.name != "mackay",
            None if learned is None else _held_out(learned, problem, solution),
        )
    else:  # on so many rows the Gaussian is narrow, and right
        solution, shifts = solver.finish(problem, basis, rank, prior, solution), 0 * problem.origins
    model, attributes = in_user_units(solution.shifted(shifts), problem, options)
    return Fitted(replace(model, shifts=shifts + problem.origins), attributes, solution.converged)


def _held_out(learned: Hyperparameters, problem: Problem, solution: Solution) -> HeldOut | None:
    """A companion that saw under half of the rows knows too little to judge the solution."""
    if (
        learned.held_out is None
        or learned.rows is None
        or 2 * len(learned.rows) < len(problem.rows)
    ):
        return None
    return HeldOut(solution.centres.design_with_ones(problem.X, learned.rows), *learned.held_out)


def _certain(basis: Basis, intercept: bool) -> Fitted:
    """Return the model of a lone class."""
    posterior = (np.zeros(1, np.intp),), (np.zeros((1, 1)),)
    model = Model(basis.centres(np.arange(0)), np.zeros((1, 1)), intercept, *posterior)
    attributes = {"alpha_": np.empty(0), "intercept_alpha_": np.full(1, np.inf)}
    return Fitted(model, attributes | {"log_evidence_": 0.0, "n_iter_": 0})
