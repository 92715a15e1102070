"""Fit a likelihood's own parameters to the errors of a sparse model that has no companion."""

import numpy as np
from scipy.optimize import minimize

from relevec.linalg.arrays import Floats
from relevec.posterior.likelihoods.interface import Likelihood
from relevec.posterior.observations import Observations
from relevec.solvers.solution import Solution


def fitted_parameters(
    observations: Observations, latent: Floats, solution: Solution
) -> tuple[list[Likelihood], float]:
    """Return each output's likelihood of most evidence, and what they gain in all."""
    pairs = enumerate(zip(solution.likelihoods, solution.places, strict=True))
    found = [
        _fitted(observations.output(k).under(likelihood), latent[k : k + 1], len(places))
        for k, (likelihood, places) in pairs
    ]
    return [likelihood for likelihood, _ in found], sum(gain for _, gain in found)


def _fitted(given: Observations, latent: Floats, n_weights: int) -> tuple[Likelihood, float]:
    likelihood = given.likelihood

    def objective(parameters: Floats) -> float:
        """The log determinant grows with the curvature, once for each weight."""
        expansion = given.under(likelihood.with_parameters(parameters)).expand(latent)
        return expansion.loss + 0.5 * n_weights * float(np.log(expansion.curvature.sum()))

    # The loss of huge counts has too few digits for the usual step of the differences.
    result = minimize(
        objective, likelihood.parameters, bounds=likelihood.bounds, options={"eps": 1e-3}
    )
    return likelihood.with_parameters(result.x), objective(likelihood.parameters) - result.fun
