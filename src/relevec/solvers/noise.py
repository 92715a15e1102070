"""Honest noise for regression.

The evidence underestimates the noise once columns have been selected on the same rows. In the
worst case each added column lowers the estimate, which admits another, until the model
interpolates. So the noise is kept above a floor while fitting, and predictive intervals use
a separate estimate of the error on rows that the model has not seen.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh
from scipy.special import ndtri

from relevec.kernels.basis import Basis
from relevec.kernels.distinct import FEW_INPUTS
from relevec.linalg.arrays import Floats
from relevec.posterior.likelihoods import Gaussian
from relevec.solvers.problem import Function

LEAST_NOISE = 1e-10  # of a standardised target; below it rounding takes over
CROWDED = 0.25  # columns per row, beyond which a model's own errors cannot be trusted
# Held-out error exceeds leave-one-out error by about exp(OPTIMISM × columns / rows). The
# constant was measured on real and generated sets of 30 to 1,000 rows.
OPTIMISM = 4.5
_SKETCH = 64
DENSE_LIMIT = 1500  # rows for which an eigendecomposition takes under a second


def initial_likelihood(
    targets: Floats, weights: Floats, scatter: Floats, counts: Floats, noise: float | None
) -> Gaussian:
    """Return the likelihood of standardised targets; a `noise` of None is to be estimated."""
    if noise is not None:
        return Gaussian(targets, weights, scatter, counts, max(noise, 1e-30), None)
    # Copies that agree exactly, as with integer weights, say nothing about the noise. Copies
    # that differ do, and are used where they are the rule, as in a designed experiment.
    repeated, least = scatter > 0, LEAST_NOISE * weights.mean()
    replicates = 0.0, 0.0
    if repeated.mean() > 0.5:
        replicates = scatter.sum(), (counts[repeated] - 1).sum()
    first = replicates[0] / replicates[1] if replicates[1] else 0.1 * weights.mean()
    return Gaussian(targets, weights, scatter, counts, max(first, least), least, replicates)


def _leave_one_out(basis: Basis, function: Function) -> tuple[Floats, Floats]:
    """Return each row's error when it is left out with the precisions fixed, and its leverage."""
    posterior, likelihood = function.posterior, function.posterior.likelihood
    root, limit = posterior.root, 1 - 1e-9
    if len(root) > _SKETCH and basis.n_rows > 200 * len(root):
        # Leverages are then so small that rough ones, from random directions, will do.
        directions = np.random.default_rng(0).standard_normal((_SKETCH, len(root)))
        root, limit = directions @ root / _SKETCH**0.5, 0.5
    variances = function.design(basis).squared_norms(root)
    leverage = np.minimum(variances * likelihood.precisions, limit)
    residuals = likelihood.targets - posterior.mode.latent
    errors = residuals / (1 - leverage)
    # A row that alone holds up part of the model can err by any amount once it is left out.
    # Such rows are rare, and new ones like them get a wide interval from the weights.
    most = np.maximum(3 * np.quantile(np.abs(errors), 0.95, method="lower"), np.abs(residuals))
    return np.clip(errors, -most, most), leverage


def noise_floor(likelihood: Gaussian, basis: Basis, function: Function) -> float | None:
    """Return a floor for the noise if the model is crowded and nothing else pins the noise."""
    if (
        likelihood.least_noise is None
        or len(function.columns) < CROWDED * basis.n_rows
        or likelihood.replicates[1]
    ):
        return None
    errors, _ = _leave_one_out(basis, function)
    # From the mean absolute error, since a few rows at the edges dominate the squares.
    variance = np.pi / 2 * np.mean(np.abs(errors) * np.sqrt(likelihood.weights)) ** 2
    return 0.4 * variance


def with_raised_floor(likelihood: Gaussian, basis: Basis, function: Function) -> Gaussian:
    floor = noise_floor(likelihood, basis, function)
    if floor is None or floor < 1.2 * likelihood.noise:
        return likelihood
    return replace(likelihood, noise=floor, least_noise=floor)


def held_out_noise(likelihood: Gaussian, basis: Basis, function: Function, priced: bool) -> float:
    """Return the variance that, with the weights' uncertainty, matches errors on new rows.

    `priced`: each column had to pay a price to be chosen.
    """
    weights = likelihood.weights
    errors, leverage = _leave_one_out(basis, function)
    spread = leverage / likelihood.precisions  # the posterior variance at each row
    chosen = np.zeros(basis.n_rows, bool)
    if basis.centred_on_rows:
        chosen[function.columns] = True
        # Leaving a row out already undoes a column that serves that row alone.
        optimism = (1 - leverage[chosen]).sum() / basis.n_rows
    else:
        # Chance features grow with the number passed over, though a price keeps most of them out.
        choice = min((basis.n_candidates - len(function.columns)) / basis.n_rows, 2)
        optimism = (0.25 + choice * (0.15 if priced else 1)) * len(function.columns) / basis.n_rows
    plain = float(np.average(errors**2, weights=weights))
    # However much was chosen by chance, the model is hardly worse than twice a constant's error.
    total = min(plain * np.exp(OPTIMISM * min(optimism, 10)), max(plain, 2.0))
    if chosen.mean() >= CROWDED and 20 <= basis.n_rows <= DENSE_LIMIT:
        # A sparse model errs a little more than a dense one, unless its own errors rule that out.
        dense = 1.1 * _tail_variance(_ridge_errors(basis.keep_matrix(), likelihood.targets))
        own = _tail_variance(errors) * np.exp(np.array([0.5, 2.5]) * OPTIMISM * optimism)
        total = np.clip(dense, *own)
    usual = 0 if chosen.all() else np.median((spread / (1 - leverage))[~chosen])
    unseen = max(total - usual, min(total, likelihood.noise / weights.mean()))

    # Inputs that were measured again and again are likely to come again. Many inputs with a few
    # measurements each are more likely to be replicates, and new rows will lie between them.
    returning = 1.0 * (likelihood.scatter > 0)
    if basis.n_rows >= FEW_INPUTS:
        returning *= np.clip(likelihood.counts / 5 - 1, 0, 1)
    seen = (likelihood.targets - function.posterior.mode.latent) ** 2 + spread
    squares = likelihood.scatter + weights * (returning * seen + (1 - returning) * unseen)
    return max(squares.sum() / weights.sum(), LEAST_NOISE)


def _tail_variance(errors: Floats) -> float:
    """Return the variance of the normal law that matches the errors near their 95% point."""
    levels = np.linspace(0.9, 0.98, 9)
    return np.mean(np.quantile(errors**2, levels) / ndtri((1 + levels) / 2) ** 2)


def _ridge_errors(matrix: Floats, targets: Floats) -> Floats:
    """Return the leave-one-out errors of the best kernel ridge fit, which selects no columns."""
    matrix = (matrix + matrix.T) / max(np.abs(matrix).max(), 1e-305)
    means = matrix.mean(axis=0)
    matrix += means.mean() - means - means[:, None]
    values, vectors = eigh(matrix, overwrite_a=True, check_finite=False, driver="evd")
    values = np.abs(values) + 1e-300  # an indefinite kernel still says what is smooth
    penalties = values.max() * np.logspace(-9, 1, 21)
    unfitted = penalties / (values[:, None] + penalties)
    residuals = vectors @ (unfitted * (vectors.T @ (targets - targets.mean()))[:, None])
    errors = residuals / np.maximum(vectors**2 @ unfitted - 1 / len(targets), 1e-12)
    return errors[:, np.einsum("ij,ij->j", errors, errors).argmin()]
