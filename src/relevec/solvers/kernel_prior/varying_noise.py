"""Fit the logarithm of the noise as a second Gaussian process, to a first one's squared errors."""

import numpy as np

from relevec.linalg.arrays import Floats
from relevec.posterior.likelihoods.interface import Likelihood
from relevec.posterior.observations import Observations
from relevec.solvers.kernel_prior.ridge import RidgeFit

# Of the average noise. Where y is exactly constant, rows would otherwise outweigh all the rest.
LEAST_SHARE = 1e-3


def squared_errors(
    fits: list[RidgeFit], weights: Floats, factors: Floats, likelihood: Likelihood
) -> Observations:
    """Return observations whose expectation is each row's noise, as a share of the average.

    The fits took that share to be `factors`, and `weights` are the rows' own.
    """
    squares = weights * np.mean([f.standardised_errors**2 / f.noise for f in fits], axis=0)
    squares = np.maximum(squares / max(squares.mean(), 1e-300), LEAST_SHARE)
    # Tails heavier than a normal's make each error worth less than one observation.
    ratios = squares / factors
    worth = min(len(fits), 2 / max((ratios / ratios.mean()).var(), 1e-3))
    return Observations.of(likelihood, squares, np.full(len(squares), worth)).about_baseline()
