"""What single moves are predicted to gain, and which candidates are worth a closer look."""

import numpy as np

from relevec.linalg.arrays import Floats, Indices
from relevec.solvers.evidence.policy import Policy
from relevec.solvers.evidence.prior import Prices
from relevec.solvers.rows.function import Function
from relevec.solvers.rows.local import Rows
from relevec.solvers.rows.sampling import smallest
from relevec.solvers.rows.sweep import Scores


def worth(ratio: Floats) -> Floats:
    """Return what a column with this q² / s adds to the log evidence at its best precision."""
    ratio = np.maximum(ratio, 1)
    return 0.5 * (ratio - 1 - np.log(ratio))


def addition_gains(function: Function, scores: Scores, prices: Prices) -> Floats:
    return worth(scores.ratio) - prices.each(scores.candidates, len(function.columns))


def safe_growth(n_active: int) -> int:
    """Growing by half at a time keeps the quadratic near the truth."""
    return max(16, n_active // 2)


def own_terms(function: Function) -> tuple[Floats, Floats]:
    """Return q² / s for each active column, and what it adds at its present precision."""
    posterior, first = function.posterior, function.first
    kept = posterior.alpha[first:] * posterior.variances[first:]
    signal = posterior.weights[first:] ** 2 / posterior.variances[first:]
    return signal / np.maximum(1 - kept, 1e-12), 0.5 * (np.log(kept) + signal)


def own_gain(function: Function, prices: Floats) -> float:
    """Return the most to be gained by deleting or re-estimating a column, or the noise."""
    posterior, (ratio, added) = function.posterior, own_terms(function)
    change = np.log(posterior.adapted_likelihood.precision / posterior.likelihood.precision)
    gain = (np.maximum(worth(ratio), prices) - added).max(initial=0)
    return max(gain, 0.25 * posterior.count * change**2)


def newcomers(
    rows: Rows, function: Function, scores: Scores, gains: Floats, policy: Policy, breadth: float
) -> Indices:
    """Choose the candidates that join the active ones in a working set.

    For each useful one, `breadth` more are drawn for their novelty.
    """
    candidates, size = scores.candidates, int(np.clip(len(function.columns), *policy.useful_range))
    allowed = (scores.ratio > 0) & (gains > -np.inf)
    if not rows.columns_are_rows:
        keys = np.where(allowed, -scores.ratio, np.inf)
        return candidates[smallest(keys, int(size * max(1, 2 * breadth)))]
    useful = allowed & (scores.ratio > 1)
    best = smallest(np.where(useful, -gains, np.inf), int(size * (1 - policy.drawn_share)))
    useful[best] = False
    drawn = smallest(np.where(useful, rows.uniforms(candidates), np.inf), size - len(best))
    appeal = rows.own_curvatures(function, candidates) * scores.novelty * allowed
    appeal[best] = appeal[drawn] = 0
    keys = np.full(len(candidates), np.inf)
    np.divide(rows.uniforms(candidates), appeal, out=keys, where=appeal > 1e-200)
    return candidates[np.concatenate([best, drawn, smallest(keys, int(size * breadth))])]
