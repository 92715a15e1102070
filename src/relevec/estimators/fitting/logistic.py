"""The fits of `KernelLogisticRegression`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from relevec.estimators.fitting.learning import KernelChoice, draw_sample, sample_size, with_widths
from relevec.estimators.fitting.limited import settled
from relevec.estimators.fitting.problem import Problem, class_problem
from relevec.estimators.model import Fitted, Model
from relevec.estimators.training import Training
from relevec.kernels.basis import Basis
from relevec.kernels.designs import AnyKernel
from relevec.kernels.distinct import Distinct
from relevec.solvers.kernel_prior import exact
from relevec.solvers.kernel_prior.amplitude import by_held_out_loss
from relevec.solvers.kernel_prior.companion import Features
from relevec.solvers.kernel_prior.coordinate import fit_coordinate
from relevec.solvers.kernel_prior.nystrom import fit_nystrom
from relevec.solvers.options import Options
from relevec.solvers.rows.sampling import RowRandom
from relevec.solvers.solution import Solution, dense_solution

EXACT_ROWS = 12_000  # up to here n_components="auto" is exact, with a kernel matrix of 1.1 GiB
RANK_FOR_C = 256


def fit_logistic(
    training: Training,
    choice: KernelChoice,
    options: Options,
    C: float | None,
    n_components: Any,
    earlier: Fitted | None,
) -> Fitted:
    """A C of None is learned. A given one multiplies the weights just as they are."""
    problem = class_problem(training, as_evidence=True, intercept=options.intercept)
    learned = choice.settle(problem, options)
    basis, intercept = Basis(learned.kernel, problem.X, problem.rows), options.intercept
    if problem.has_one_class:
        return _certain(basis, problem, intercept)
    if C is not None:
        problem = class_problem(training, as_evidence=False, intercept=intercept)
    else:
        C = _learn_amplitude(problem, basis, learned.amplitude, options)
        if intercept and basis.peak is not None:  # far from the rows, the class shares remain
            problem = problem.with_observations(problem.observations.about_baseline())
            options = replace(options, intercept=False)
    solution, is_exact = next(solve_path(problem, basis, options, n_components, [C], earlier))
    return with_widths(as_fitted(solution, problem, is_exact, intercept, C), learned)


def fit_by_coordinates(
    training: Training, kernel: AnyKernel, options: Options, rate: float | None
) -> Fitted:
    if options.max_vectors is not None:
        raise ValueError("max_vectors needs solver='newton'.")
    rows = np.flatnonzero(training.weights)  # every copy is a coordinate, in the given order
    apart, basis = Distinct(rows, rows, np.arange(len(rows))), Basis(kernel, training.X, rows)
    problem = class_problem(training, as_evidence=False, intercept=False, distinct=apart)
    if problem.has_one_class:
        return _certain(basis, problem, False)
    solution = fit_coordinate(basis, problem.observations, options, rate)
    return as_fitted(solution, problem, True, False, np.inf)


def _certain(basis: Basis, problem: Problem, intercept: bool) -> Fitted:
    nothing = dense_solution(basis, np.arange(0), np.zeros((1, 1)))
    return as_fitted(nothing, problem, True, intercept, 1.0)


def _learn_amplitude(
    problem: Problem, basis: Basis, guess: float | None, options: Options
) -> float:
    """Return the C with the least leave-one-out loss, on a sample and at a modest rank."""
    given = problem.observations
    random = RowRandom(options.seed, basis.canonical_rank(given.labels, given.weights))
    if (size := sample_size(basis.n_rows)) < basis.n_rows:
        drawn = draw_sample(given, random, size)
        basis, given = basis.on_rows(drawn), given.on_rows(drawn)
        random = RowRandom(options.seed, np.arange(size))
    given = given.about_baseline() if options.intercept else given
    features, guess = Features(basis, given.weights, random, RANK_FOR_C), guess or 10.0
    features.landmarks.grow(RANK_FOR_C, 0.1 * features.size / max(guess, 10.0))
    if features.landmarks.indefinite:
        raise exact.indefinite_kernel()
    if not features.landmarks.rank:
        return 1.0
    return by_held_out_loss(features.ridge(given), guess) / features.size


def solve_path(
    problem: Problem,
    basis: Basis,
    options: Options,
    n_components: Any,
    Cs: Iterable[float],
    earlier: Fitted | None = None,
) -> Iterator[tuple[Solution, bool]]:
    """Yield the solution for each C in turn, and whether it is exact."""
    given, rank = problem.observations, None if n_components == "auto" else n_components
    limit = EXACT_ROWS if n_components == "auto" else rank or basis.n_rows
    solve: Callable[[float], Solution] = partial(fit_nystrom, basis, given, options, rank)
    if basis.n_rows <= limit:
        exact.require_room(basis.n_rows)
        solver = exact.ExactSolver(basis, given, options)
        if earlier and basis.kernel is not None and len(earlier.model.weights) == given.n_outputs:
            model = earlier.model
            weights = Solution(model.centres, model.weights).shifted(-problem.origins).weights
            solver.resume(basis.nearest(model.centres, basis.n_rows), weights)
        solve = solver.solve
    for C in Cs:
        found = solve(C).shifted(given.offset[:, 0])
        final = settled(found, np.full(given.n_outputs, C), problem, basis, options)
        yield final, basis.n_rows <= limit and final is found


def as_fitted(
    solution: Solution, problem: Problem, is_exact: bool, intercept: bool, C: float
) -> Fitted:
    model = Model(solution.centres, solution.shifted(problem.origins).weights, intercept)
    rank = None if is_exact else len(solution.centres)
    attributes = {"n_iter_": solution.n_iter, "n_components_": rank, "C_": C}
    return Fitted(model, attributes, solution.converged)
