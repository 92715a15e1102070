"""Hold Laplace's Gaussian to two facts about the true posterior of a classifier.

Averaging over a true posterior adds at most about half a nat for each weight to the training
loss. With separable classes the Gaussian adds thousands, since the curvature at the mode says
nothing of the cliff beside it. And the averaged probabilities of the training rows sum to each
class's count, which the Gaussian overshoots for a rare class.

Laplace's Gaussian also ignores that the vectors were chosen on the same rows, which among many
useless features makes it far too sure. A companion has chosen nothing. So if there is one, the
logits are shrunk to have the least loss under its leave-one-out probabilities.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from relevec.linalg._design import Design
from relevec.linalg.arrays import Floats
from relevec.posterior.moderation import moderated
from relevec.posterior.observations import Observations
from relevec.solvers.solution import Solution


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A companion's leave-one-out latent values on some rows, where `design` is [1, φ]."""

    design: Design
    observations: Observations
    latent: Floats


def calibrate(
    solution: Solution,
    design: Design,
    observations: Observations,
    intercept: bool,
    held_out: HeldOut | None,
) -> tuple[Solution, Floats]:
    """Return it with a credible covariance, and what to add to each moderated logit.

    `design` is [1, φ] on the training rows.
    """
    given = replace(observations, offset=0 * observations.offset)
    means, variances = design.moments(solution.weights, solution.roots, solution.places)
    scales = [
        _credible_scale(given.conditional(k, means), means[k], variances[k], len(places))
        for k, places in enumerate(solution.places)
    ]
    roots = tuple(root * scale for root, scale in zip(solution.roots, scales, strict=True))
    solution, baseline = replace(solution, roots=roots), observations.offset
    variances *= np.square(scales)[:, None]
    if held_out is not None:
        share = _justified_share(solution.shifted(-baseline[:, 0]), held_out)
        weights = solution.shifted((1 / share - 1) * baseline[:, 0]).weights * share
        solution = replace(solution, weights=weights, roots=tuple(share * root for root in roots))
        means, variances = baseline + share * (means - baseline), share**2 * variances
    logits, shifts = moderated(means, variances), np.zeros(len(means))
    for _ in range(20 * intercept):
        expansion = given.expand(logits + shifts[:, None])
        # One observation's worth of curvature keeps a separable class from pulling far.
        step = expansion.residual.sum(axis=1) / (expansion.scales.sum(axis=1) + 1)
        shifts += np.clip(step, -1, 1)
        if np.abs(step).max() < 0.01:
            break
    return solution, shifts


def _justified_share(solution: Solution, held_out: HeldOut) -> float:
    """Return the factor on the logits, which are taken about their prior's mean."""
    given = held_out.observations
    means, variances = held_out.design.moments(solution.weights, solution.roots, solution.places)

    # The labels first calibrate the companion, whose evidence favours too small an amplitude.
    sharpness = _least(lambda factor: given.expand(factor * held_out.latent).loss, 1, 5)
    residual = given.expand(sharpness * held_out.latent).residual
    expected = replace(given, targets=given.targets - residual / given.weights)

    def loss(share: float) -> float:
        logits = moderated(given.offset + share * means, share**2 * variances)
        return expected.expand(logits - given.offset).loss

    return _least(loss, 0.05, 1)


def _least(function: Callable[[float], float], low: float, high: float) -> float:
    return float(minimize_scalar(function, bounds=(low, high), options={"xatol": 1e-4}).x)


def _credible_scale(given: Observations, mean: Floats, variance: Floats, n_weights: int) -> float:
    """Return the factor on the posterior's spread at which it adds at most a nat a weight."""
    odds, targets = mean + given.offset[0], given.targets[0]

    def loss(scale: float) -> float:
        averaged = moderated(odds[None], scale**2 * variance[None])[0]
        return float(given.likelihood.terms(averaged, targets, given.weights)[2].sum())

    allowed = loss(0) + n_weights
    return brentq(lambda scale: loss(scale) - allowed, 0, 1, xtol=1e-9) if loss(1) > allowed else 1
