"""The companion's log evidence as a function of its widths, amplitude and likelihood.

log γ_j = level + δ_j − log s_j², where s_j is the feature's scale. The prior on δ is Student's t,
which holds the widths together where the data say little, and lets some go far where they insist.
The rank starts small, and doubles for as long as the fit uses most of it.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from relevec.kernels.basis import Basis
from relevec.kernels.kernel import Kernel
from relevec.kernels.landmarks import Landmarks
from relevec.linalg.arrays import Floats, Indices, Matrix
from relevec.posterior.descent import descend
from relevec.posterior.observations import Observations
from relevec.runtime.progress import Report
from relevec.solvers.kernel_prior.amplitude import AmplitudePrior
from relevec.solvers.kernel_prior.marginal import Marginal
from relevec.solvers.kernel_prior.ridge import RidgeFit


@dataclass(frozen=True)
class WidthPolicy:
    """The `ablation` suite in bench/ varies each of these."""

    # Of the prior on the level and on each δ. A target says more than a label, and so can be
    # trusted to drop a feature altogether.
    freedom: float = 1.0
    class_freedom: float = 5.0
    spread: float = 0.9
    level: float = -0.7  # the first, and the centre of its prior
    first_rank: int = 64
    most_rank: int = 256
    fullness: float = 0.5  # the share of the rank that a fit may determine before it is doubled
    tol: float = 1.0  # nats, for each thousand rows
    most_log_amplitude: float = np.inf
    other_scales: bool = True  # also try robust scales, and one scale for all features
    screened_start: bool = True  # also try only the features that show an effect by themselves
    revival: bool = True  # try dropped features again at the end
    narrow_start: bool = True  # also try a narrow kernel, if neighbours' residuals agree


@dataclass(frozen=True, eq=False)
class Hyperparameters:
    kernel: Any
    amplitude: float | None  # None unless the widths were learned
    likelihood: Any  # None in a start that leaves it open
    importances: Floats | None = None  # each feature's share of the distance between rows
    # The rows of X that they were learned on, and the companion's leave-one-out fit there.
    rows: Indices | None = None
    held_out: tuple[Observations, Floats] | None = None


@dataclass(frozen=True, eq=False)
class Optimum:
    theta: Floats
    objective: float
    fit: RidgeFit


class WidthEvidence:
    """θ is the level, log c, the likelihood's parameters, and then δ. X is in a random order."""

    def __init__(
        self,
        kernel: Kernel,
        X: Matrix,
        observations: Observations,
        policy: WidthPolicy,
        report: Report,
    ) -> None:
        """`kernel` has the gamma at which the level and δ are zero."""
        self.kernel, self.X, self.observations = kernel, X, observations
        self.policy, self.report, likelihood = policy, report, observations.likelihood
        self.amplitude_prior = AmplitudePrior.under(likelihood)
        self.first = 2 + len(likelihood.parameters)
        n_own = np.size(kernel.gamma) if np.count_nonzero(kernel.gamma) > 1 else 0
        centre = policy.level, self.amplitude_prior.centre
        self.start = np.r_[centre, likelihood.parameters, np.zeros(n_own)]
        bounds = (-16, 16), self.amplitude_prior.bounds, *likelihood.bounds, *[(-40, 40)] * n_own
        self.bounds = np.array(bounds, float)
        self.bounds[1, 1] = min(self.bounds[1, 1], policy.most_log_amplitude)
        self.tol = policy.tol * max(1, X.shape[0] / 1000)
        self.most_rank = min(policy.most_rank, X.shape[0])

    def at(self, theta: Floats) -> Hyperparameters:
        own = theta[self.first :] if len(theta) > self.first else 0
        with np.errstate(over="ignore"):
            gamma = np.minimum(self.kernel.gamma * np.exp(theta[0] + own), 1e306)
        return Hyperparameters(
            replace(self.kernel, gamma=gamma if np.ndim(gamma) else float(gamma)),
            float(np.exp(theta[1])),
            self.observations.likelihood.with_parameters(theta[2 : self.first]),
        )

    def theta_of(self, earlier: Hyperparameters) -> Floats:
        unit, gamma = np.broadcast_arrays(self.kernel.gamma, earlier.kernel.gamma)
        known = (unit > 0) & (gamma > 0)
        logs = np.log(np.divide(gamma, unit, out=np.ones(unit.shape), where=known))
        level = np.median(logs[known]) if known.any() else self.policy.level
        own = np.ravel((logs - level) * known)[: len(self.start) - self.first]
        parameters = earlier.likelihood.parameters
        theta = np.r_[level, np.log(earlier.amplitude or 1), parameters, own]
        return np.clip(theta, *self.bounds.T)

    def prior(self, theta: Floats) -> tuple[float, Floats]:
        """Return minus the log prior, and its gradient."""
        policy, gaps = self.policy, theta.copy()
        gaps[0], gaps[1 : self.first] = theta[0] - policy.level, 0
        freedom = (
            policy.class_freedom if self.observations.likelihood.classifies else policy.freedom
        )
        base = freedom * policy.spread**2
        gradient = (freedom + 1) * gaps / (base + gaps**2)
        value, gradient[1] = self.amplitude_prior.terms(theta[1])
        return value + 0.5 * (freedom + 1) * np.log1p(gaps**2 / base).sum(), gradient

    def marginal(self, theta: Floats, rank: int) -> Marginal:
        """A few landmarks are best spent on typical rows, and more on covering all of them."""
        rows = np.arange(self.X.shape[0])
        if self.policy.first_rank < rank < len(rows):
            pool, generator = rows[: 8 * rank], np.random.default_rng(rank)
            basis = Basis(self.at(theta).kernel, self.X, pool, store=False)
            landmarks = Landmarks(basis, pool, lambda: generator.random(len(pool)))
            landmarks.grow(rank, 1e-8)
            rows = np.r_[landmarks.columns, np.setdiff1d(rows, landmarks.columns)]
        return Marginal(self.X, self.X[rows[:rank]], self.observations)

    def evaluate(self, marginal: Marginal, theta: Floats) -> Optimum:
        point = self.at(theta)
        fit = marginal.fit(point.kernel, float(np.exp(theta[1])), point.likelihood)
        return Optimum(theta, fit.objective + self.prior(theta)[0], fit)

    def climb(self, theta: Floats, rank: int, tol: float) -> Optimum:
        marginal, n_own = self.marginal(theta, rank), len(theta) - self.first
        # The likelihood's parameters are determined by every row, and so far more sharply.
        units = np.r_[1, 1, np.full(self.first - 2, 0.3), np.ones(n_own)]

        def objective(scaled: Floats) -> tuple[float, Floats]:
            point = self.evaluate(marginal, scaled * units)
            self.report(evidence=-point.objective)
            widths, others = marginal.gradient()
            gradient = np.r_[widths.sum(), others, widths[:n_own]] + self.prior(point.theta)[1]
            return point.objective, gradient * units

        found, value = descend(objective, theta / units, tol, bounds=self.bounds / units[:, None])
        assert marginal.last is not None
        return Optimum(found * units, value, marginal.last)

    def is_full(self, rank: int, fit: RidgeFit) -> bool:
        return rank < self.most_rank and fit.n_determined > self.policy.fullness * rank

    def larger(self, rank: int) -> int:
        return self.most_rank if 2 * rank > 0.7 * self.most_rank else 2 * rank

    def deepen(self, best: Optimum) -> Optimum:
        while self.is_full(rank := best.fit.features.n_columns, best.fit):
            best = self.climb(best.theta, self.larger(rank), self.tol)
        return best
