"""What a column must add to the log evidence to stay, and what the best single move gains."""

import numpy as np

from relevec.kernels.basis import Basis
from relevec.linalg.arrays import Floats
from relevec.posterior.likelihoods import Gaussian
from relevec.solvers.problem import Function

# In nats.
PRICE = 0.05  # it removes the many columns that do nothing
SURCHARGE = 0.25  # with several classes, on a column that no other class has paid for
_FLAT_ROWS = 5120  # beyond these the price grows with the rows, as the evidence does


def worth(x: Floats) -> Floats:
    """Return what a column with q² / s = x adds at its best precision."""
    x = np.maximum(x, 1)
    return 0.5 * (x - 1 - np.log(x))


def prices_for(k: int, functions: list[Function], basis: Basis) -> Floats:
    """Return what function k pays for each candidate."""
    if basis.centred_on_rows:
        price = PRICE * max(1, basis.n_rows / _FLAT_ROWS)
    else:
        # Among thousands of features some fit by chance: charge the prior odds against one.
        n_active = len(functions[k].columns) + 1
        price = max(PRICE, np.log(max(basis.n_candidates - n_active, 1) / n_active))
    others = functions[:k] + functions[k + 1 :]
    prices = np.full(basis.n_candidates, price + SURCHARGE * bool(others))
    for other in others:
        prices[other.columns] = price
    return prices


def own_gain(function: Function, prices: Floats) -> float:
    """Return the most to be gained by deleting or re-estimating a column, or the noise."""
    posterior, first = function.posterior, int(function.intercept)
    kept = posterior.alpha[first:] * posterior.variances[first:]
    signal = posterior.mode.weights[first:] ** 2 / posterior.variances[first:]
    saved = np.maximum(prices[function.columns], PRICE)
    best = np.maximum(worth(signal / np.maximum(1 - kept, 1e-12)), saved)
    gain = (best - 0.5 * (np.log(kept) + signal)).max(initial=0)
    adapted = posterior.adapted_likelihood()
    if isinstance(adapted, Gaussian):
        change = np.log(adapted.precisions[0] / posterior.likelihood.precisions[0])
        gain = max(gain, 0.25 * (len(adapted.targets) + adapted.replicates[1]) * change**2)
    return gain
