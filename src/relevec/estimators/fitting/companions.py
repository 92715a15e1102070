"""A regression's companion, with noise that varies if its likelihood asks for that."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from relevec.estimators.fitting.encoders import reweighted
from relevec.estimators.fitting.learning import KernelChoice, at_least
from relevec.estimators.fitting.problem import Problem
from relevec.estimators.model import Model
from relevec.kernels.basis import Basis
from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.likelihoods.interface import Likelihood
from relevec.posterior.process import Process
from relevec.solvers.calibration.errors import heeded_rows
from relevec.solvers.kernel_prior.companion import Companion, fit_companion
from relevec.solvers.kernel_prior.hyperparameters import Hyperparameters
from relevec.solvers.kernel_prior.ridge import RidgeFit
from relevec.solvers.kernel_prior.varying_noise import squared_errors
from relevec.solvers.options import Options
from relevec.solvers.rows.sampling import RowRandom
from relevec.solvers.rows.shards import AllRows

NOISE_ROUNDS = 3  # of fitting the noise to the mean's errors, and the mean under that noise


@dataclass(frozen=True)
class Effort:
    """How closely the companion follows the exact Gaussian process."""

    landmarks: int
    slack: float  # the unexplained variance allowed at any row, as a share of the noise
    rows: int


_NOISE_EFFORT = Effort(64, 0.05, 20_000)


@dataclass(frozen=True, eq=False)
class Regression:
    """A problem with its kernel settled, and the companion on it if the kernel can have one."""

    problem: Problem  # its weights include any varying noise
    basis: Basis
    rank: Indices
    learned: Hyperparameters
    companion: Companion | None = None
    log_noise: Model | None = None
    noises: Floats | None = None  # of a new row, if the companion's own are for other weights

    def accompanied(self, options: Options, effort: Effort) -> Regression:
        """Return it with its companion."""
        basis, given = self.basis, self.problem.observations
        random, learned = RowRandom(options.seed, self.rank), self.learned
        if basis.n_rows > effort.rows:
            rows = np.sort(random.choose(effort.rows, np.minimum(given.weights, 1)))
            basis, given = basis.on_rows(rows), given.on_rows(rows)
            random = RowRandom(options.seed, np.argsort(np.argsort(self.rank[rows])))
        if given.likelihood.noise_is_fixed and basis.n_rows > effort.landmarks:
            given = given.under(at_least(given.likelihood))
        companion = fit_companion(
            basis,
            given,
            random,
            most=effort.landmarks,
            slack=effort.slack,
            amplitude=learned.amplitude,
            likelihood=given.likelihood.with_parameters(learned.likelihood.parameters),
        )
        return replace(self, companion=companion)

    def error_bars(self) -> tuple[Process, Floats]:
        """Return the companion in the user's units, and the noise of a new row in the solver's.

        The fit took what the landmarks leave unexplained for noise, so it is not counted twice.
        """
        assert self.companion is not None
        companion, problem = self.companion, self.problem
        process, noises = companion.process, np.array([self._noise(f) for f in companion.fits])
        noises = noises if self.noises is None else self.noises
        if process.peak and companion.likelihoods[0].identity_link:
            counted = np.minimum(companion.unexplained, 0.7 * noises)
            shares = np.minimum(1, 0.7 * noises / np.maximum(companion.unexplained, 1e-300))
            least = np.minimum(process.amplitudes, 1)  # far away, the variance of y at least
            process = replace(process, amplitudes=np.maximum(process.amplitudes * shares, least))
            noises = noises - counted
        return process.in_units(problem.origins, problem.units), noises + problem.scatter

    def _noise(self, fit: RidgeFit) -> float:
        """A new row is taken to be like the training rows, whatever their weights."""
        noise, weights = fit.likelihood.noise_variance, fit.observations.weights
        if not fit.likelihood.quadratic or self.log_noise is not None:
            return noise
        heeded = heeded_rows(weights)
        if self.basis.peak is None:
            # Nothing says what the landmarks leave of a new row, but a row left out shows it.
            error = float(np.average(fit.held_out_errors**2, weights=heeded))
            return max(error - float(np.mean(fit.variances)) * noise, 0.5 * error)
        if np.ptp(weights) == 0:
            return noise / weights[0]
        squares = fit.standardised_errors**2
        weighted = weights @ squares / fit.observations.count
        return noise * float(np.average(squares, weights=heeded) / weighted) if weighted else noise


def settle_regression(
    problem: Problem, choice: KernelChoice, options: Options, effort: Effort, basis: Basis | None
) -> Regression:
    """`basis` is that of a given kernel, if it is at hand."""
    regression = _settled(problem, choice, options, effort, basis)
    noise_likelihood = problem.observations.likelihood.noise_likelihood
    if noise_likelihood is None:
        return _without_excess_dispersion(regression, choice, options, effort)
    if regression.companion is None or regression.basis.peak is None:
        raise ValueError(
            "likelihood='heteroscedastic' needs RVR or SparseGPRegressor, with a positive "
            "definite kernel of the distance such as 'rbf'."
        )
    noise_choice = replace(choice, earlier=None)
    for _ in range(NOISE_ROUNDS):
        log_noise, learned = _fit_log_noise(
            problem, regression, noise_likelihood, noise_choice, options
        )
        noise_choice = replace(noise_choice, earlier=learned)
        weighted = _under_dispersion(problem, log_noise)
        choice = replace(choice, earlier=regression.learned)
        basis = None if choice.learn else regression.basis
        regression = _settled(weighted, choice, options, effort, basis)
        regression = replace(regression, log_noise=log_noise)
    return regression


def _without_excess_dispersion(
    regression: Regression, choice: KernelChoice, options: Options, effort: Effort
) -> Regression:
    """Fit again under smaller weights, if the likelihood asks. New rows keep the first noise."""
    if regression.companion is None:
        return regression
    fits = regression.companion.fits
    excess = max(
        fit.likelihood.excess_dispersion(
            fit.latent + fit.observations.offset, fit.observations.targets, fit.observations.weights
        )
        for fit in fits
    )
    if excess < 2:
        return regression
    problem = _under_dispersion(regression.problem, float(np.log(excess)))
    again = _settled(problem, choice, options, effort, None if choice.learn else regression.basis)
    return replace(again, noises=np.array([fit.likelihood.noise_variance for fit in fits]))


def _under_dispersion(problem: Problem, log_dispersion: Model | float) -> Problem:
    """Return the problem with each weight, here and beyond, divided by its row's dispersion."""
    given, beyond = problem.observations, problem.beyond
    logs = (
        _values(log_dispersion, problem, problem.rows)
        if isinstance(log_dispersion, Model)
        else log_dispersion
    )
    if beyond is not None:
        sample = replace(beyond.sample, weights=beyond.sample.weights * np.exp(-logs))
        beyond = AllRows(beyond.shards, partial(reweighted, beyond.encode, log_dispersion), sample)
    given = replace(given, weights=given.weights * np.exp(-logs))
    return replace(problem, observations=given, beyond=beyond)


def _settled(
    problem: Problem, choice: KernelChoice, options: Options, effort: Effort, basis: Basis | None
) -> Regression:
    learned, given = choice.settle(problem, options), problem.observations
    basis = basis or Basis(learned.kernel, problem.X, problem.rows)
    rank = basis.canonical_rank(given.labels, given.weights)
    regression = Regression(problem, basis, rank, learned)
    return regression.accompanied(options, effort) if basis.centred_on_rows else regression


def _fit_log_noise(
    problem: Problem,
    regression: Regression,
    likelihood: Likelihood,
    choice: KernelChoice,
    options: Options,
) -> tuple[Model, Hyperparameters]:
    assert regression.companion is not None
    fits, rows = regression.companion.fits, regression.companion.rows
    factors = np.ones(len(rows))
    if regression.log_noise is not None:
        factors = np.exp(_values(regression.log_noise, problem, rows))
    errors = squared_errors(fits, fits[0].observations.weights * factors, factors, likelihood)
    noise_problem = replace(problem, rows=rows, observations=errors)
    found = _settled(noise_problem, choice, replace(options, intercept=True), _NOISE_EFFORT, None)
    assert found.companion is not None
    process = found.companion.process
    assert process.weights is not None
    return Model(process.landmarks, process.weights), found.learned


def _values(model: Model, problem: Problem, rows: Indices) -> Floats:
    return model.centres.design_with_ones(problem.X, rows).combine(model.weights[0])
