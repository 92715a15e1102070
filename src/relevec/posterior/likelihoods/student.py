"""A target is f plus Student-t noise with ν degrees of freedom, so that outliers pull little.

The true curvature is negative at an outlier, so its expectation, the Fisher information, stands
in for it (Lange, Little and Taylor 1989). That changes Newton's path, but not the mode.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import betaln, ndtr, ndtri, softmax, stdtr, stdtrit

from relevec.linalg.arrays import Floats
from relevec.posterior.likelihoods.interface import Likelihood


@dataclass(frozen=True)
class Student(Likelihood):
    scale: float = 0.3
    freedom: float = 4.0

    constant_curvature = identity_link = True
    merges_copies = False
    # ν stays above 2, so that there is a standard deviation to report.
    bounds = (np.log(1e-5), np.log(1e3)), (np.log(2.2), np.log(100))

    def terms(
        self, latent: Floats, targets: Floats, weights: Floats
    ) -> tuple[Floats, Floats, Floats]:
        errors, nu, spread = targets - latent, self.freedom, self.freedom * self.scale**2
        squares = errors * errors
        constant = betaln(nu / 2, 0.5) + 0.5 * np.log(spread)
        return (
            (nu + 1) * weights * errors / (spread + squares),
            (nu + 1) / (nu + 3) / self.scale**2 * weights,
            weights * ((nu + 1) / 2 * np.log1p(squares / spread) + constant),
        )

    def baseline(self, targets: Floats, weights: Floats) -> Floats:
        return np.array([_weighted_quantile(row, weights, 0.5) for row in targets])

    def spread(self, deviations: Floats, weights: Floats) -> float:
        typical = _weighted_quantile(np.abs(deviations), weights, 0.68)  # a normal's σ
        return typical or super().spread(deviations, weights)

    @property
    def parameters(self) -> Floats:
        return np.log([self.scale, self.freedom])

    def with_parameters(self, parameters: Floats) -> Self:
        scale, freedom = np.exp(parameters).tolist()
        return replace(self, scale=scale, freedom=freedom)

    @property
    def noise_variance(self) -> float:
        return self.scale**2 * self.freedom / (self.freedom - 2)

    def rescaled(self, unit: float) -> Self:
        return replace(self, scale=self.scale * unit)

    def _scale_of(self, noise: Any) -> Any:
        return np.sqrt(noise * (self.freedom - 2) / self.freedom)

    def quantile(self, level: float, mean: Floats, variance: Floats, noise: Any) -> Floats:
        spread, scale = np.sqrt(variance), self._scale_of(noise)
        size = spread + scale
        share = np.divide(spread, size, out=np.zeros(np.shape(size)), where=size > 0)
        return mean + size * _unit_quantiles(self.freedom, level)(share)

    def draw(self, latent: Floats, noise: Any, generator: np.random.RandomState) -> Floats:
        return latent + self._scale_of(noise) * generator.standard_t(self.freedom, latent.shape)


def _weighted_quantile(values: Floats, weights: Floats, level: float) -> float:
    """No row counts for more than one observation, since a heavy one may be an outlier too."""
    order = np.lexsort((weights, values))
    shares = np.minimum(weights[order], 1)
    return float(np.interp(level * shares.sum(), np.cumsum(shares) - shares / 2, values[order]))


@lru_cache
def _unit_quantiles(freedom: float, level: float) -> Callable[[Floats], Floats]:
    """Return the quantile of s × a standard normal + (1 − s) × a Student's t, as a function of s.

    One distribution function is averaged over the other, whichever way is smoother.
    """
    spread, nodes = np.linspace(0, 1, 49), np.linspace(-7, 7, 57)
    weights = softmax(-0.5 * nodes**2)
    scale, noisy = 1 - spread, spread < 0.75
    t_nodes = stdtrit(freedom, ndtr(nodes))
    narrow = np.where(noisy, spread * nodes[:, None], scale * t_nodes[:, None])
    wide, freedoms = np.where(noisy, scale, spread), np.where(noisy, freedom, np.inf)
    tail = min(level, 1 - level) / 2
    high = -spread * ndtri(tail) - scale * stdtrit(freedom, tail)
    low = -high
    for _ in range(32):
        middle = (low + high) / 2
        above = weights @ stdtr(freedoms, (middle - narrow) / wide) >= level
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return CubicSpline(spread, high)
