"""The loss to second order over a set of columns, constant − b'w + ½ w'Gw, and MacKay's updates.

With γ = 1 − αΣ saying how far the data determine a weight w, an update sets α ← γ / w².
"""

from dataclasses import dataclass

import numpy as np

from relevec.linalg._factor import factor_of
from relevec.linalg.arrays import Floats
from relevec.posterior.likelihoods.interface import Likelihood


def mackay_update(alpha: Floats, weights: Floats, variances: Floats, least: float = 0.0) -> Floats:
    """Return the new precisions; infinite where γ is `least` or less."""
    determined = 1 - alpha * variances
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        return np.where(determined > least, determined / weights**2, np.inf)


@dataclass(frozen=True, eq=False)
class Quadratic:
    likelihood: Likelihood
    count: float  # of observations
    cross: Floats
    scale: float  # G is this times `cross`, which is too large to copy for each new noise
    linear: Floats
    constant: float

    def prune(self, alpha: Floats, n_fixed: int, n_updates: int) -> tuple[Quadratic, Floats]:
        """Run MacKay's updates. Return the quadratic under the new noise, and the precisions."""
        likelihood, alpha = self.likelihood, alpha.copy()
        ratio = 1.0  # of the present noise precision to the first
        for _ in range(n_updates):
            on = np.flatnonzero(alpha < np.inf)
            precisions, linear = alpha[on], self.linear[on]
            factor = factor_of(self.cross, alpha / (ratio * self.scale), on)
            weights = factor.solve(linear) / self.scale
            variances = factor.inverse_diagonal() / (ratio * self.scale)
            if not np.abs(weights).max(initial=0) < 1e100:  # rounding has swamped so weak a prior
                alpha[on[n_fixed:]] *= 1e3
                continue
            least = 0.01 * min(1, self.count / max(len(on), 1))  # the rows are shared among them
            alpha[on[n_fixed:]] = mackay_update(precisions, weights, variances, least)[n_fixed:]
            loss = ratio * (self.constant - 0.5 * float(linear @ weights))
            loss = max(loss - 0.5 * float(precisions @ weights**2), 0)
            freedom = self.count - len(on) + float(precisions @ variances)
            likelihood = likelihood.reestimated(loss, freedom)
            ratio = likelihood.precision / self.likelihood.precision
        return self.under(likelihood), alpha

    def under(self, likelihood: Likelihood) -> Quadratic:
        """Return it for a likelihood that differs only in its precision."""
        if likelihood is self.likelihood:
            return self
        ratio = likelihood.precision / self.likelihood.precision
        scaled = self.scale * ratio, self.linear * ratio, self.constant * ratio
        return Quadratic(likelihood, self.count, self.cross, *scaled)

    def minimum(self, alpha: Floats) -> Floats:
        """Return the best weights, which are zero where the precision is infinite."""
        on, weights = np.flatnonzero(alpha < np.inf), np.zeros(len(alpha))
        weights[on] = factor_of(self.cross, alpha / self.scale, on).solve(self.linear[on])
        return weights / self.scale
