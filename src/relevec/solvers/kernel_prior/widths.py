"""Learn a width for each feature. The evidence has local optima, so this chooses where to start."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import polygamma

from relevec.kernels._tiles import KernelDesign
from relevec.kernels.kernel import Kernel
from relevec.kernels.scales import feature_scales, marginal_effects, typical_distance
from relevec.linalg.arrays import Floats, Matrix
from relevec.posterior.observations import Observations
from relevec.runtime.progress import Report
from relevec.solvers.kernel_prior.amplitude import by_evidence
from relevec.solvers.kernel_prior.hyperparameters import (
    Hyperparameters,
    Optimum,
    WidthEvidence,
    WidthPolicy,
)

_WARM = 10  # times the tolerance: widths that were right before move only for a clear gain
_CLEARLY = 0.05  # the share of the leave-one-out loss that other scales must save
# The correlation of neighbours' residuals that calls for a narrow kernel. Those of labels agree
# more by themselves, since a few near-copies on the wrong side hold most of them.
_AGREEMENT, _CLASS_AGREEMENT = 0.3, 0.7
_REVIVED = -1.0  # the level at which a dropped feature is tried again
_SCREENED = 6.0  # standard deviations above chance, at which a feature shows by itself

Start = tuple[WidthEvidence, Floats]


def learn_widths(
    kernel: Kernel,
    X: Matrix,
    observations: Observations,
    policy: WidthPolicy,
    report: Report,
    earlier: Hyperparameters | None = None,
) -> Hyperparameters:
    """X is float64 and in a random order. Sparse X gets one width for all features."""
    scales = None if sp.issparse(X) else feature_scales(X)
    starts = [
        WidthEvidence(replace(kernel, gamma=gamma), X, observations, policy, report)
        for gamma in _unit_gammas(kernel, X, scales, policy)
    ]
    found = _best_of(starts, earlier)
    if scales is None:
        return found
    shares = (found.kernel.scales(X.shape[1]) * scales[1]) ** kernel.power
    return replace(
        found, importances=shares / shares.sum() if shares.any() else shares + 1 / len(shares)
    )


def _best_of(starts: list[WidthEvidence], earlier: Hyperparameters | None) -> Hyperparameters:
    policy, X = starts[0].policy, starts[0].X
    evidence, rank = starts[0], min(policy.first_rank, X.shape[0])
    if not np.any(evidence.kernel.gamma):
        return evidence.at(evidence.start)
    points = [(each, each.start) for each in starts]
    if policy.screened_start and (screened := _screened_start(evidence)) is not None:
        points.append((evidence, screened))
    if earlier is not None and (resumed := _resumed(starts, earlier, points, rank)) is not None:
        evidence, best = resumed
    else:
        evidence, theta = _most_promising(points, rank) if len(points) > 1 else points[0]
        best = evidence.deepen(evidence.climb(theta, rank, evidence.tol))
    if policy.revival and (revived := _revived(evidence, best)) is not None:
        best = evidence.deepen(evidence.climb(revived, best.fit.features.n_columns, evidence.tol))
    if policy.narrow_start and (narrow := _narrow_start(evidence, best)) is not None:
        rival = evidence.climb(narrow, evidence.most_rank, evidence.tol)
        best = rival if _held_out(rival) < _held_out(best) else best
    fit = best.fit  # of a row that counts many observations, only one is left out
    shift = (fit.held_out_latent - fit.latent) / np.maximum(fit.observations.weights, 1)
    return replace(evidence.at(best.theta), held_out=(fit.observations, fit.latent + shift))


def _resumed(
    starts: list[WidthEvidence], earlier: Hyperparameters, points: list[Start], rank: int
) -> tuple[WidthEvidence, Optimum] | None:
    """Climb from earlier widths, unless a cold start beats them, or a constant nearly does."""
    evidence = min(starts, key=lambda each: each.prior(each.theta_of(earlier))[0])
    theta = evidence.theta_of(earlier)
    fit = evidence.evaluate(evidence.marginal(theta, evidence.most_rank), theta).fit
    own, constant = fit.held_out_loss, fit.observations.row_losses(0 * fit.latent).sum()
    if own > min(*_losses(points, rank), constant - _CLEARLY * abs(constant)):
        return None
    while evidence.is_full(rank, fit):
        rank = evidence.larger(rank)
    best = evidence.climb(theta, rank, _WARM * evidence.tol)
    # Widths that had far to go were wrong, and so are climbed as cold ones are.
    if _held_out(best) < own - _CLEARLY * abs(own):
        best = evidence.deepen(evidence.climb(best.theta, rank, evidence.tol))
    return evidence, best


def _losses(points: list[Start], rank: int) -> list[float]:
    return [_held_out(each.evaluate(each.marginal(theta, rank), theta)) for each, theta in points]


def _most_promising(points: list[Start], rank: int) -> Start:
    """Judge each start by its leave-one-out loss. The first wins unless clearly beaten."""
    losses = _losses(points, rank)
    losses[0] -= _CLEARLY * abs(losses[0])
    return points[int(np.argmin(losses))]


def _screened_start(evidence: WidthEvidence) -> Floats | None:
    """Return a start on the few features that move the target's mean or its spread, if few do.

    Among many features, a kernel on all of them cannot see an effect that is far from linear.
    """
    given, n_own = evidence.observations, len(evidence.start) - evidence.first
    if n_own < 8:
        return None
    shown = _shown(evidence, np.zeros(given.targets.shape))
    if not 0 < shown.sum() <= n_own / 4:
        return None
    theta = evidence.start.copy()
    theta[0] -= 2
    theta[evidence.first :] = shown * (2 + np.log(n_own / shown.sum()))
    return theta


def _revived(evidence: WidthEvidence, best: Optimum) -> Floats | None:
    """Return a better start that brings back features which the climb dropped, if there is one.

    A width near zero has no slope towards an interaction, however much that would add.
    """
    if len(best.theta) == evidence.first:
        return None
    dropped = best.theta[0] + best.theta[evidence.first :] < _REVIVED - 3
    if not (dropped.any() and (dropped := dropped & _shown(evidence, best.fit.latent)).any()):
        return None
    theta = best.theta.copy()
    theta[evidence.first :][dropped] = _REVIVED - theta[0]
    trial = evidence.evaluate(evidence.marginal(theta, best.fit.features.n_columns), theta)
    return theta if trial.objective < best.objective - evidence.tol else None


def _shown(evidence: WidthEvidence, latent: Floats) -> Any:
    """Return whether each feature moves the mean or the spread of the residuals by itself."""
    if evidence.X.shape[0] < 200:
        return np.zeros(evidence.X.shape[1], bool)
    residual = evidence.observations.expand(latent).residual
    return marginal_effects(evidence.X, np.vstack([residual, np.abs(residual)])) > _SCREENED


def _held_out(optimum: Optimum) -> float:
    return optimum.fit.held_out_loss


def _unit_gammas(
    kernel: Kernel, X: Matrix, scales: tuple[Floats, Floats] | None, policy: WidthPolicy
) -> list[Any]:
    """Features in different units need a scale each, and pixels one for all.

    A code such as −999 needs a scale that ignores it, and a long tail one that does not.
    """
    if scales is None:
        distance = typical_distance(X, kernel.power)
        return [2 / distance if distance else 0.0]
    used = scales[0] > 0
    if not used.any():
        return [np.zeros(len(used))]
    with np.errstate(over="ignore"):
        plain, robust = (each[used] ** kernel.power * used.sum() for each in scales)
    if not (robust.min() > 1e-305 and plain.max() < 1e305):
        raise ValueError("A feature's variance is too large or too small to square. Rescale X.")
    sizes, shares = [plain], plain / plain.max()
    # On a few rows, variances that differ no more than samples of one would are taken as equal.
    if len(X) < 30 and np.log(plain).var() < 1.5 * polygamma(1, (len(X) - 1) / 2):
        sizes = [np.full(len(plain), plain.mean())]
    elif policy.other_scales and 0.2 < shares.mean() ** 2 / np.mean(shares**2) < 0.9:
        sizes.append(np.full(len(plain), plain.mean()))
    if policy.other_scales and (plain > 4 * robust).any():
        sizes.append(robust)
    gammas = np.zeros((len(sizes), len(used)))
    gammas[:, used] = np.reciprocal(sizes)
    return list(gammas)


def _narrow_start(evidence: WidthEvidence, best: Optimum) -> Floats | None:
    """Return a start for detail that the optimum took for noise, if neighbours show any.

    The evidence has no slope towards such detail, as with seasons on a trend.
    """
    X, fit, n_probes = evidence.X, best.fit, min(evidence.X.shape[0], 256)
    if X.shape[0] < 20:
        return None
    kernel = evidence.at(np.r_[0, evidence.start[1:]]).kernel
    design = KernelDesign(kernel, X[:n_probes], X).skip_formula()
    distances = design.fill(np.empty((n_probes, X.shape[0])), False)
    distances[distances == 0] = np.inf
    residual = fit.observations.expand(fit.held_out_latent).residual
    residual = np.clip(residual, *np.quantile(residual, [0.02, 0.98]))
    own, near = residual[:, :n_probes], residual[:, distances.argmin(axis=1)]
    agreement = np.vdot(own, near) / np.sqrt(np.vdot(own, own) * np.vdot(near, near) + 1e-300)
    needed = _CLASS_AGREEMENT if fit.likelihood.classifies else _AGREEMENT
    if not agreement > max(needed, 3 / np.sqrt(n_probes)):
        return None
    # The narrowest kernel that the landmarks still cover. The climb widens it as far as it pays.
    spacing = np.median(distances[:, : evidence.most_rank].min(axis=1))
    level = min(-np.log(spacing) - 2, 15)
    if level < best.theta[0] + 1:
        return None
    theta = np.r_[level, evidence.start[1:]]
    point, marginal = evidence.at(theta), evidence.marginal(theta, evidence.most_rank)
    fit = by_evidence(marginal.ridge(point.kernel), float(np.exp(theta[1])), point.likelihood)
    theta[1 : evidence.first] = np.log(fit.amplitude), *fit.likelihood.parameters
    return theta
