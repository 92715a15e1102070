"""The fit of `RVR` and `ARDRegressor`."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from relevec.estimators.fitting.ard_choice import choose
from relevec.estimators.fitting.companions import Effort, Regression, settle_regression
from relevec.estimators.fitting.held_out import held_out_latent
from relevec.estimators.fitting.learning import KernelChoice, with_widths
from relevec.estimators.fitting.problem import Problem
from relevec.estimators.fitting.sparse import SparseSolver, in_user_units
from relevec.estimators.model import Fitted
from relevec.kernels.basis import Basis, FeatureBasis
from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.likelihoods.gaussian import LEAST_NOISE, Gaussian
from relevec.posterior.likelihoods.interface import Likelihood
from relevec.solvers.calibration.anchors import Anchors, find_anchors
from relevec.solvers.calibration.errors import capped, heeded_rows
from relevec.solvers.calibration.parameters import fitted_parameters
from relevec.solvers.evidence.prior import Prior
from relevec.solvers.kernel_prior.ridge import RidgeFit
from relevec.solvers.solution import Solution

EFFORT = Effort(landmarks=512, slack=2, rows=20_000)
NOISE_SHARE = 0.7  # of the companion's noise, below which the sparse fit's may not go
LOST = 10  # times the companion's noise, at which a sparse fit has missed part of the signal
PRIOR = Prior(surcharge=2.0)  # targets are meant to share their vectors
ROWS_PER_WEIGHT = 50  # beyond which choosing the columns flatters the residuals only slightly
_UNRELATED = 1.0  # nats a row that a start may lose to the companion, and still be of use
ROUNDS = 4  # of adding anchors, or of re-estimating a likelihood's parameters


def fit_rvr(
    problem: Problem,
    choice: KernelChoice,
    solver: SparseSolver,
    basis: Basis | None = None,
    error_bars: bool = True,
) -> Fitted:
    """`basis` is that of a given kernel, if it is at hand."""
    solver.require_room(len(problem.rows), problem.observations.n_outputs)
    regression = settle_regression(problem, choice, solver.options, EFFORT, basis)
    return _fit(regression, solver, error_bars)


def fit_ard_regressor(problem: Problem, solver: SparseSolver) -> Fitted:
    basis = FeatureBasis(problem.X, problem.rows)
    solver.require_room(basis.n_candidates, problem.observations.n_outputs)
    regression = settle_regression(problem, KernelChoice(None), solver.options, EFFORT, basis)
    return _fit(regression, solver, True)


def _fit(regression: Regression, solver: SparseSolver, error_bars: bool) -> Fitted:
    problem, options, process = regression.problem, solver.options, None
    if regression.companion is None:
        solution, latent = choose(_solve_alone, problem, regression.basis, regression.rank, solver)
        noises = np.array([likelihood.noise_variance for likelihood in solution.likelihoods])
        if error_bars and solution.likelihoods[0].quadratic and problem.given_noise is None:
            noises = _held_out_noises(regression, solver, solution, latent) + problem.scatter
    else:
        solution = _solve_beside_companion(regression, solver)
        process, noises = regression.error_bars()
    solver.check_digits(problem, solution)
    solution = solver.finish(problem, regression.basis, regression.rank, _prior(problem), solution)
    model, attributes = in_user_units(solution, problem, options)
    likelihoods, noises, own = describe_noise(problem, solution.likelihoods, noises)
    model = replace(
        model,
        likelihoods=likelihoods,
        noises=noises,
        log_noise=regression.log_noise,
        companion=process,
    )
    return with_widths(Fitted(model, attributes | own, solution.converged), regression.learned)


def describe_noise(
    problem: Problem, fitted: tuple[Likelihood, ...], noises: Floats
) -> tuple[tuple[Likelihood, ...], Floats, dict[str, Any]]:
    """Return the likelihoods and a new row's noises in the user's units, and their attributes."""
    likelihoods = tuple(f.rescaled(unit) for f, unit in zip(fitted, problem.units, strict=True))
    used = np.array([likelihood.noise_variance for likelihood in likelihoods])
    used *= problem.weight_units[0] if fitted[0].quadratic else 1
    noises = np.maximum(noises, LEAST_NOISE) * problem.units**2
    stated = noises.copy() if problem.given_noise is None else 0 * noises + problem.given_noise
    if problem.given_noise:  # under zero, what the kernel cannot follow is still an error
        noises = stated.copy()
    values = {"noise_variance_": stated, "fit_noise_variance_": used}
    return (
        likelihoods,
        noises,
        {name: x if len(x) > 1 else float(x[0]) for name, x in values.items()},
    )


def _prior(problem: Problem) -> Prior:
    """Under a flat prior, the log rate of counts that are all zero would have no mode."""
    given = problem.observations
    bounded = given.likelihood.identity_link or given.targets.any(axis=1).all()
    return PRIOR if bounded else replace(PRIOR, intercept_precision=1.0)


def _solve_beside_companion(regression: Regression, solver: SparseSolver) -> Solution:
    problem, basis, companion = regression.problem, regression.basis, regression.companion
    assert companion is not None
    given, likelihoods = problem.observations, companion.likelihoods
    for k, (found, unexplained) in enumerate(zip(likelihoods, companion.unexplained, strict=True)):
        noise = max(found.noise_variance - unexplained, 0.1 * found.noise_variance)
        if companion.complete and found.quadratic:
            # No fit to the rows is worth much more than what the companion makes of new ones.
            noise = max(noise, 0.25 * _typical_square(companion.fits[k]))
        found = found.with_noise(noise, max(NOISE_SHARE * noise, LEAST_NOISE))
        likelihoods[k] = given.likelihood if given.likelihood.noise_is_fixed else found
    prior, start = _prior(problem), _start(regression, solver, likelihoods)
    solution = solver.solve(problem, basis, regression.rank, prior, start, likelihoods=likelihoods)
    pairs = zip(solution.likelihoods, likelihoods, strict=True)
    lost = any(own.noise_variance > LOST * other.noise_variance for own, other in pairs)
    if lost and solver.name != "mackay" and not solver.options.n_restarts:
        solver = replace(solver, options=replace(solver.options, n_restarts=1))
        fitted = list(solution.likelihoods)
        solution = solver.solve(
            problem, basis, regression.rank, prior, solution, likelihoods=fitted
        )
    generator, anchored = np.random.default_rng(solver.options.seed), problem
    for _ in range(ROUNDS * (basis.kernel is not None)):
        if (probes := find_anchors(solution, companion, generator)) is None:
            break
        anchored = _with_anchors(anchored, probes, solution.likelihoods[0])
        n_anchors = len(anchored.rows) - basis.n_rows
        rank = np.r_[regression.rank, basis.n_rows + np.arange(n_anchors)]
        fixed = [each.with_noise(each.noise_variance, None) for each in solution.likelihoods]
        wider = Basis(basis.kernel, anchored.X, anchored.rows)
        held = solver.solve(
            anchored,
            wider,
            rank,
            prior,
            None if given.likelihood.quadratic else solution,
            n_anchors=n_anchors,
            likelihoods=fixed,
        )
        solution = held.indexed(problem.rows)
    return solution


def _start(
    regression: Regression, solver: SparseSolver, likelihoods: list[Likelihood]
) -> Solution | None:
    """Return where the search begins, or None for an empty model."""
    assert regression.companion is not None
    problem, basis, process = regression.problem, regression.basis, regression.companion.process
    given, start = problem.observations.under(likelihoods[0]), solver.start_for(problem)
    if given.likelihood.quadratic and start is None:
        return None
    assert process.weights is not None
    latent = basis.design_of(process.landmarks).combine(process.weights) - given.offset
    if start is not None:
        earlier = basis.design_of(start.centres).combine(start.weights) - given.offset
        if given.expand(earlier).loss < given.expand(latent).loss + _UNRELATED * given.count:
            return start
    if given.likelihood.quadratic or not given.likelihood.constant_curvature:
        return None
    # To an empty model every row is an outlier, and none pulls. So the first search is under the
    # likelihood's expansion about the companion's mean.
    expansions = [
        given.output(k).under(each).expand(latent[k : k + 1]) for k, each in enumerate(likelihoods)
    ]
    targets = latent + np.vstack([each.residual / each.curvature for each in expansions])
    gaussians: list[Likelihood] = [Gaussian(1 / each.unit_curvature, None) for each in likelihoods]
    expanded = problem.with_observations(replace(given, likelihood=gaussians[0], targets=targets))
    found = solver.solve(expanded, basis, regression.rank, PRIOR, None, likelihoods=gaussians)
    return replace(found, likelihoods=())


def _typical_square(fit: RidgeFit) -> float:
    """Of the leave-one-out errors at unit weight, by a measure that a few rows cannot inflate."""
    return float(np.median(fit.observations.weights * fit.held_out_errors**2)) / 0.455


def _with_anchors(problem: Problem, probes: Anchors, likelihood: Likelihood) -> Problem:
    """Return the problem on a copy of its rows, and then the anchors."""
    given, X = problem.observations, problem.X[problem.rows]
    X = type(X)(sp.vstack([X, probes.points])) if sp.issparse(X) else np.vstack([X, probes.points])
    targets = likelihood.moments(probes.means, 0.0, 0.0)[0]
    ones = np.ones(targets.shape[1])
    curvature = likelihood.terms(probes.means[0], targets[0], ones)[1]
    # No anchor counts for more than a real row.
    weights = np.r_[given.weights, 1 / np.maximum(probes.variances[0] * curvature, 1)]
    given = replace(given, targets=np.hstack([given.targets, targets]), weights=weights)
    return replace(problem, X=X, rows=np.arange(X.shape[0]), observations=given)


def _solve_alone(problem: Problem, basis: Basis, rank: Indices, solver: SparseSolver) -> Solution:
    """With no companion, the fit estimates its likelihood's parameters itself."""
    given, start = problem.observations, solver.start_for(problem)
    estimated = given.likelihood.identity_link and not given.likelihood.noise_is_fixed
    prior = replace(_prior(problem), crowding=estimated)
    solution = solver.solve(problem, basis, rank, prior, start)
    for _ in range(2 * ROUNDS * bool(len(given.likelihood.parameters))):
        latent = basis.design_of(solution.centres).combine(solution.weights) - given.offset
        likelihoods, gain = fitted_parameters(given, latent, solution)
        if gain < 10 * solver.options.tol:
            break
        solution = solver.solve(problem, basis, rank, prior, solution, likelihoods=likelihoods)
    return solution


def _held_out_noises(
    regression: Regression, solver: SparseSolver, solution: Solution, latent: Floats | None
) -> Floats:
    """Return the noise that, with the weights' own uncertainty, matches errors on new rows."""
    problem, basis, given = regression.problem, regression.basis, regression.problem.observations
    design = basis.design_of(solution.centres)
    means, variances = design.moments(solution.weights, solution.roots, solution.places)
    heeded = heeded_rows(given.weights)
    n_weights = max(map(len, solution.places))
    own = np.average((given.targets - means) ** 2, axis=1, weights=heeded)
    determined = variances @ given.weights * [each.precision for each in solution.likelihoods]
    own = own * given.count / np.maximum(given.count - determined, 0.5)
    if given.likelihood.noise_is_fixed:
        return own
    if latent is None:
        if not 3 <= basis.n_rows < ROWS_PER_WEIGHT * n_weights:
            return own
        latent = held_out_latent(_solve_alone, problem, basis, regression.rank, solver)
    squares = capped((given.targets - latent) ** 2)
    return np.maximum(
        own, np.average(squares, axis=1, weights=heeded) - np.median(variances, axis=1)
    )
