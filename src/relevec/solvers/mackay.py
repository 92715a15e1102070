"""The top-down solver (Tipping 2001): start with every column, and prune.

Each round finds the mode, and then sets α ← γ / w², where γ = 1 − αΣ says how far the data
determine a weight. A column whose α passes a limit is dropped for good. The intercept is a
column like the others.
"""

from dataclasses import replace

import numpy as np

from relevec.kernels.basis import Basis
from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.likelihoods import Gaussian, Likelihood, OneOutput
from relevec.runtime.memory import require_memory
from relevec.solvers.columns import ColumnSet
from relevec.solvers.noise import LEAST_NOISE, noise_floor
from relevec.solvers.problem import Function, Options, SparseFit, total_evidence

# By default a column goes when its prior is this much stiffer than all of the data.
STIFFNESS_LIMIT = 1e3


def reestimate(alpha: Floats, weights: Floats, variances: Floats, least: float = 0.0) -> Floats:
    """Return MacKay's new precisions; infinite where γ is `least` or less."""
    determined = 1 - alpha * variances
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        return np.where(determined > least, determined / weights**2, np.inf)


def require_room(n_candidates: int, n_outputs: int) -> None:
    require_memory(
        8 * (4 + 6 * n_outputs) * n_candidates**2,
        f"solver='mackay' with {n_candidates:,} columns",
        "Use solver='working_set', whose memory is linear in the rows.",
    )


class _Pruner:
    """One latent function, and the precisions for its next round."""

    def __init__(self, columns: ColumnSet, alpha: Floats, limit: Floats | None) -> None:
        self.columns, self.limit = columns, limit
        self.positions: Indices = np.flatnonzero(alpha < (np.inf if limit is None else limit))
        self.alpha = alpha[self.positions]
        self.weights: Floats = np.zeros(len(self.positions))
        self.change = np.inf

    def round(self, likelihood: OneOutput) -> Function:
        # The mode need only be as exact as the precisions have become.
        tol = max(1e-2 * min(self.change, 1), 1e-10) ** 2
        posterior = self.columns.posterior(
            self.positions, likelihood, self.alpha, self.weights, tol
        )
        function = Function(self.columns.candidates_at(self.positions), posterior, centred=False)
        # A fading weight is too small to earn a Newton step, yet its α depends on its value.
        weights = posterior.mode.next_weights()
        alpha = reestimate(self.alpha, weights, posterior.variances)
        if self.limit is None:
            kept = alpha < STIFFNESS_LIMIT * posterior.mode.cross.diagonal()
        else:
            kept = alpha < self.limit[self.positions]
        self.change = np.abs(np.log(alpha / self.alpha)).max(initial=0) if kept.all() else np.inf
        self.positions, self.alpha, self.weights = self.positions[kept], alpha[kept], weights[kept]
        return function


def _next_noise(likelihood: Gaussian, basis: Basis, function: Function) -> OneOutput:
    floor = noise_floor(likelihood, basis, function)
    posterior = function.posterior
    if floor is not None:
        least = max(floor, LEAST_NOISE * likelihood.weights.mean())
        likelihood = replace(likelihood, least_noise=least)
    return likelihood.reestimated(posterior.mode.loss, posterior.n_determined)


def fit_mackay(
    basis: Basis,
    likelihood: Likelihood,
    options: Options,
    alpha_init: float | None,
    alpha_max: float | None,
) -> SparseFit:
    """A given `alpha_init` or `alpha_max` applies to the kernel's own, unscaled columns."""
    everything = np.arange(basis.n_candidates)
    columns = ColumnSet(basis, everything, intercept=options.intercept, centre=False)
    units = np.r_[np.ones(int(options.intercept)), basis.normalisation(everything, False)[1] ** 2]
    alpha = np.full(columns.size, basis.n_rows**-2.0) if alpha_init is None else alpha_init * units
    alpha[alpha == 0] = np.inf  # a column of zeros
    limit = None if alpha_max is None else alpha_max * units
    pruners = [_Pruner(columns, alpha, limit) for _ in range(likelihood.n_outputs)]
    latent = np.zeros((likelihood.n_outputs, basis.n_rows))
    n_iter, converged = 0, False
    while not converged and n_iter < options.max_iter:
        functions = []
        for k, pruner in enumerate(pruners):
            functions.append(pruner.round(likelihood.conditional(k, latent)))
            latent[k] = functions[k].posterior.mode.latent
        change = max(pruner.change for pruner in pruners)
        if isinstance(likelihood, Gaussian):
            previous, likelihood = likelihood, _next_noise(likelihood, basis, functions[0])
            change = max(change, abs(np.log(likelihood.precisions[0] / previous.precisions[0])))
        n_iter, converged = n_iter + 1, change < options.tol
        options.report_on(likelihood, functions)
    if options.intercept and not any(len(function.columns) for function in functions):
        functions = _base_rate(columns, likelihood)
    rank = basis.canonical_rank(likelihood.labels, likelihood.weights)
    return SparseFit(functions, total_evidence(likelihood, functions), n_iter, converged, rank)


def _base_rate(columns: ColumnSet, likelihood: Likelihood) -> list[Function]:
    """With no vector left, predict the mean or the class shares, unshrunk."""
    zero, intercept = np.zeros(1), np.zeros(1, np.intp)
    shares = np.atleast_2d(likelihood.targets) @ likelihood.weights
    latent = np.log(np.abs(shares) + 1e-300)[:, None] + np.zeros(len(likelihood.weights))
    givens = [likelihood.conditional(k, latent) for k in range(likelihood.n_outputs)]
    posteriors = [columns.posterior(intercept, given, zero, zero, 1e-16) for given in givens]
    return [Function(intercept[:0], posterior, centred=False) for posterior in posteriors]
