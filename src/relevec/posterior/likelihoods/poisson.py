"""Counts: t is a rate and w an exposure, so that the count tw has mean μ = w exp f.

Real counts vary more than Poisson's law allows, so the variance is μ + dμ², which is the negative
binomial. The overdispersion d is learned, and vanishes for counts that are truly Poisson.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import betainc, betaln, kl_div, ndtr, ndtri, softmax

from relevec.linalg.arrays import Floats
from relevec.posterior.likelihoods.interface import Likelihood

_LOG_LIMIT = 300.0  # keeps a trial step's rates, and their squares, finite
_OVERSHOOT = 1.1  # of the fitted total over the true one
# Gauss–Hermite quadrature for a standard normal.
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
_WEIGHTS /= _WEIGHTS.sum()
_GRID = np.linspace(-9, 9, 61)  # for the trapezoidal rule, in standard deviations


@dataclass(frozen=True)
class Poisson(Likelihood):
    overdispersion: float = 0.1

    bounds = ((np.log(1e-6), np.log(1e3)),)

    def terms(
        self, latent: Floats, targets: Floats, weights: Floats
    ) -> tuple[Floats, Floats, Floats]:
        d, counts = self.overdispersion, targets * weights
        log_mean = np.clip(latent + np.log(weights), -_LOG_LIMIT, _LOG_LIMIT)
        mean = np.exp(log_mean)
        inflation = 1 + d * mean
        ways = betaln(1 / d, counts + 1) + np.log(counts + 1 / d)
        loss = (counts + 1 / d) * np.log1p(d * mean) - counts * (log_mean + np.log(d)) + ways
        return (counts - mean) / inflation, mean / inflation * (1 + d * counts) / inflation, loss

    def baseline(self, targets: Floats, weights: Floats) -> Floats:
        counts = targets @ weights
        return np.log(np.where(counts > 0, counts, 0.5) / weights.sum())

    def check_targets(self, targets: Floats) -> None:
        if targets.min() < 0:
            raise ValueError("y must not be negative with likelihood='poisson'.")

    def excess_dispersion(self, latent: Floats, targets: Floats, weights: Floats) -> float:
        """A variance of φμ, with φ large, is taken for a large d, which forgives huge rates.

        That shows in their total. Counting in units of φ, the mean deviance, is then
        quasi-likelihood (Wedderburn 1974).
        """
        counts, means = targets * weights, np.exp(np.minimum(latent, _LOG_LIMIT)) * weights
        if not (means.sum(axis=1) > _OVERSHOOT * counts.sum(axis=1) + 1).any():
            return 1.0
        deviances = 2 * kl_div(counts, np.clip(means, 1e-300, counts.max()))
        return max(float(deviances.mean()), 1.0)

    @property
    def parameters(self) -> Floats:
        return np.log([self.overdispersion])

    def with_parameters(self, parameters: Floats) -> Self:
        return replace(self, overdispersion=float(np.exp(parameters[0])))

    @property
    def noise_variance(self) -> float:
        """The relative variance that is left of a rate however long the exposure."""
        return self.overdispersion

    def moments(self, mean: Any, variance: Any, noise: Any, exp: Any = np.exp) -> tuple[Any, Any]:
        """The rate is the median, exp(mean), which stays sane where f is very uncertain."""
        rate = exp(mean)  # the exporters' symbols cannot subtract, so −1 is added
        return rate, rate + rate * rate * (exp(variance) * (noise + 1) + -1)

    def under_known_noise(self, noise: Floats) -> Likelihood:
        if noise.any():
            raise ValueError("For counts, noise_variance can only be 0, which describes the rate.")
        return _Rate()

    def slope(self, mean: Floats) -> Floats:
        return mean

    def quantile(self, level: float, mean: Floats, variance: Floats, noise: Any) -> Floats:
        """Return a whole count, for an exposure of one."""
        d, mean, variance = np.broadcast_arrays(np.maximum(noise, 1e-9), mean, variance)
        centre = np.exp(np.minimum(mean + variance / 2, _LOG_LIMIT))
        excess = np.expm1(np.minimum(variance + np.log1p(d), _LOG_LIMIT))
        spread = np.sqrt(centre) * np.sqrt(1 + centre * excess)
        # Cantelli's inequality gives a count that falls short of the level, and one that does not.
        odds = np.sqrt(level / (1 - level))
        low = np.maximum(np.floor(centre - spread / odds), 0) - 1
        high = np.minimum(np.ceil(centre + spread * odds), np.exp(_LOG_LIMIT))
        while len(rows := np.flatnonzero(high - low > np.maximum(1, 1e-7 * high))):
            # The geometric middle, since far from the data the range spans many powers of ten.
            middle = np.floor(np.sqrt(low[rows] + 2) * np.sqrt(high[rows] + 2) - 2)
            middle = np.clip(middle, low[rows] + 1, high[rows] - 1)
            reached = _at_most(middle, mean[rows], np.sqrt(variance[rows]), d[rows]) >= level
            high[rows[reached]], low[rows[~reached]] = middle[reached], middle[~reached]
        return high

    def draw(self, latent: Floats, noise: Any, generator: np.random.RandomState) -> Floats:
        d = np.maximum(noise, 1e-9)
        rates = generator.gamma(1 / d, d * np.exp(np.minimum(latent, 40)))
        return generator.poisson(np.minimum(rates, 1e18)).astype(float)


def _at_most(counts: Floats, mean: Floats, spread: Floats, d: Floats) -> Floats:
    """Return the chance of no more than these counts, where f is normal with this spread.

    It is the chance that f < T, where exp T is a ratio of gamma variables, of shapes count + 1 and
    1 / d. The distribution function of the wider of f and T is averaged over the other.
    """
    shape, chances = counts + 1, np.empty(len(counts))
    own = np.sqrt(1 / shape + 1 / shape**2 + d + d * d)  # a little over T's standard deviation
    rows = spread < 0.7 * own
    rates = np.exp(np.minimum(mean[rows] + spread[rows] * _NODES[:, None], _LOG_LIMIT))
    chances[rows] = _WEIGHTS @ betainc(1 / d[rows], shape[rows], 1 / (1 + d[rows] * rates))
    shape, d, gaps = shape[~rows], d[~rows], own[~rows] * _GRID[:, None]  # from T's mode
    # The log density, in a form that keeps its digits when either shape is huge.
    left, right = -np.log1p(shape * d), -np.log1p(1 / (shape * d))
    logs = -shape * np.logaddexp(left - gaps, right) - np.logaddexp(left, right + gaps) / d
    below = ndtr((np.log(shape) + gaps - mean[~rows]) / spread[~rows])
    chances[~rows] = (softmax(logs, axis=0) * below).sum(axis=0)
    return chances


@dataclass(frozen=True)
class _Rate(Poisson):
    """The rate itself, with no count drawn from it. It is never exported."""

    def moments(self, mean: Any, variance: Any, noise: Any, exp: Any = np.exp) -> tuple[Any, Any]:
        return exp(mean), exp(2 * mean) * np.expm1(variance)

    def quantile(self, level: float, mean: Floats, variance: Floats, noise: Any) -> Floats:
        return np.exp(mean + ndtri(level) * np.sqrt(variance))
