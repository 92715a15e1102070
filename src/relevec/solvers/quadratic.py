"""The loss to second order over a set of columns: constant − b'w + ½ w'Gw."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from relevec.linalg._factor import factor_of
from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.laplace import Posterior
from relevec.posterior.likelihoods import Gaussian, OneOutput
from relevec.solvers.columns import ColumnSet
from relevec.solvers.mackay import reestimate


@dataclass(frozen=True, eq=False)
class Quadratic:
    likelihood: OneOutput
    cross: Floats
    linear: Floats
    constant: float

    @classmethod
    def at_mode(cls, columns: ColumnSet, positions: Indices, posterior: Posterior) -> Self:
        """Expand about the mode of the model made of `positions`, with its noise re-estimated."""
        mode, likelihood = posterior.mode, posterior.adapted_likelihood()
        if isinstance(likelihood, Gaussian):
            cross = columns.unit_cross(likelihood) / likelihood.noise
        else:
            cross = columns.cross(mode.curvature)
        ratio = likelihood.precisions[0] / posterior.likelihood.precisions[0]
        slope = ratio * columns.design().correlate(mode.residual)
        pull = mode.weights @ cross[positions]
        constant = ratio * mode.loss + (slope + 0.5 * pull)[positions] @ mode.weights
        return cls(likelihood, cross, slope + pull, float(constant))

    @classmethod
    def at_latent(cls, columns: ColumnSet, likelihood: OneOutput, other: Posterior) -> Self:
        """Expand about the latent values that a model with other columns reached."""
        mode, design = other.mode, columns.design()
        pull = mode.curvature * mode.latent
        constant = mode.loss + (mode.residual + 0.5 * pull) @ mode.latent
        linear = design.correlate(mode.residual + pull)
        return cls(likelihood, columns.cross(mode.curvature), linear, float(constant))

    def prune(self, alpha: Floats, n_fixed: int, n_updates: int) -> tuple["Quadratic", Floats]:
        """Run MacKay's updates. Return the quadratic under the new noise, and the precisions."""
        likelihood, alpha = self.likelihood, alpha.copy()
        ratio = 1.0  # of the present noise precision to the first
        for _ in range(n_updates):
            on = np.flatnonzero(alpha < np.inf)
            precisions, linear = alpha[on], self.linear[on]
            factor = factor_of(self.cross, alpha / ratio, on)
            weights, variances = factor.solve(linear), factor.inverse_diagonal() / ratio
            alpha[on[n_fixed:]] = reestimate(precisions, weights, variances, least=0.01)[n_fixed:]
            if isinstance(likelihood, Gaussian):
                loss = ratio * (self.constant - 0.5 * float(linear @ weights))
                loss = max(loss - 0.5 * float(precisions @ weights**2), 0)
                likelihood = likelihood.reestimated(loss, len(on) - float(precisions @ variances))
                ratio = likelihood.precisions[0] / self.likelihood.precisions[0]
        if likelihood is self.likelihood:
            return self, alpha
        scaled = self.cross * ratio, self.linear * ratio, self.constant * ratio
        return Quadratic(likelihood, *scaled), alpha

    def minimum(self, alpha: Floats) -> Floats:
        """Return the best weights, which are zero where the precision is infinite."""
        on, weights = np.flatnonzero(alpha < np.inf), np.zeros(len(alpha))
        weights[on] = factor_of(self.cross, alpha, on).solve(self.linear[on])
        return weights
