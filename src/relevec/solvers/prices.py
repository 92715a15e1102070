"""What a column must add to the log evidence to stay, and what the best single move gains."""

import numpy as np

from relevec.kernels.basis import Basis
from relevec.linalg.arrays import Floats
from relevec.posterior.likelihoods import Gaussian
from relevec.solvers.problem import Function, all_columns

# In nats.
PRICE = 0.05  # it removes the many columns that do nothing
SURCHARGE = 0.25  # with several classes, on a column that no other class has paid for
_FLAT_ROWS = 5120  # beyond these the price grows with the rows, as the evidence does


def worth(x: Floats) -> Floats:
    """Return what a column with q² / s = x adds at its best precision."""
    x = np.maximum(x, 1)
    return 0.5 * (x - 1 - np.log(x))


def _next_price(n_active: int, basis: Basis) -> float:
    if basis.centred_on_rows:
        return PRICE * max(1, basis.n_rows / _FLAT_ROWS)
    # Among thousands of features some fit by chance: charge the prior odds against one more.
    return max(PRICE, np.log(max(basis.n_candidates - n_active - 1, 1) / (n_active + 1)))


def total_price(functions: list[Function], basis: Basis) -> float:
    total = sum(_next_price(n, basis) for f in functions for n in range(len(f.columns)))
    return total + SURCHARGE * len(all_columns(functions)) * (len(functions) > 1)


def prices_for(k: int, functions: list[Function], basis: Basis) -> Floats:
    """Return what function k pays for each candidate."""
    price = _next_price(len(functions[k].columns), basis)
    others = functions[:k] + functions[k + 1 :]
    prices = np.full(basis.n_candidates, price + SURCHARGE * bool(others))
    for other in others:
        prices[other.columns] = price
    return prices


def _own_terms(function: Function) -> tuple[Floats, Floats]:
    """Return x for each active column, and what it adds at its present precision."""
    posterior, first = function.posterior, int(function.intercept)
    kept = posterior.alpha[first:] * posterior.variances[first:]
    signal = posterior.mode.weights[first:] ** 2 / posterior.variances[first:]
    return signal / np.maximum(1 - kept, 1e-12), 0.5 * (np.log(kept) + signal)


def hides_a_crowd(function: Function, x: Floats, basis: Basis) -> bool:
    """Whether the weak features' x are on the whole larger than the χ²₁ of useless ones."""
    own, price = _own_terms(function)[0], _next_price(len(function.columns), basis)
    weak = np.concatenate([x[x > 0], own[worth(own) < 3 * price]])
    return bool(weak.sum() > len(weak) + 1.5 * np.sqrt(2 * len(weak)))


def own_gain(function: Function, prices: Floats) -> float:
    """Return the most to be gained by deleting or re-estimating a column, or the noise."""
    posterior, (x, added) = function.posterior, _own_terms(function)
    saved = np.maximum(prices[function.columns], PRICE)
    gain = (np.maximum(worth(x), saved) - added).max(initial=0)
    adapted = posterior.adapted_likelihood()
    if isinstance(adapted, Gaussian):
        change = np.log(adapted.precisions[0] / posterior.likelihood.precisions[0])
        gain = max(gain, 0.25 * (len(adapted.targets) + adapted.replicates[1]) * change**2)
    return gain
