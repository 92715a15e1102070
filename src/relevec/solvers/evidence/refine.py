"""Improve one latent function within a working set of columns.

The log-likelihood is replaced by its quadratic at the mode, the evidence is climbed on that,
and IRLS then finds the true mode and evidence of the result, which decide whether it stays.
"""

from dataclasses import dataclass

import numpy as np

from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.laplace import Posterior
from relevec.posterior.likelihoods.interface import Likelihood
from relevec.posterior.quadratic import Quadratic
from relevec.solvers.evidence._ascent import Ascent
from relevec.solvers.evidence.moves import safe_growth
from relevec.solvers.evidence.policy import Policy
from relevec.solvers.evidence.prior import Prices
from relevec.solvers.rows.columns import WorkingSet
from relevec.solvers.rows.function import Function

_SHORTEN = 0.3
_STALE = 0.4  # of a curvature sample's first effective size, at which it must be drawn again


@dataclass(frozen=True, eq=False)
class _Subset:
    positions: Indices
    posterior: Posterior


class Refiner:
    """Starts from `function`, whose columns lead the working set. `tol` is in nats.

    `stale`: the other functions, or the sample of rows, have changed since it was at its mode.
    """

    def __init__(
        self,
        columns: WorkingSet,
        function: Function,
        prices: Prices,
        policy: Policy,
        tol: float,
        stale: bool,
    ) -> None:
        self.columns, self.prices, self.policy, self.tol = columns, prices, policy, tol
        self.gain, self.n_steps, self.sample_is_stale = 0.0, 0, False
        self._mode_tol = tol * (0.1 if columns.is_sampled else 1e-3)
        posterior, positions = function.posterior, np.arange(len(function.posterior.alpha))
        if stale:
            posterior = columns.posterior(
                positions, posterior.likelihood, posterior.alpha, posterior.weights, self._mode_tol
            )
        self._model, self._most = _Subset(positions, posterior), len(positions) + prices.room
        self._quadratic: Quadratic | None = None
        self._first_sample_size = columns.effective_sample_size(posterior)

    @property
    def function(self) -> Function:
        return self.columns.function(self._model.positions, self._model.posterior)

    def climb(self, enough: float, max_steps: int) -> None:
        """Ascend and re-linearise until a round gains less than `enough`, or `max_steps`."""
        for _ in range(min(self.policy.rounds, max_steps - self.n_steps)):
            quadratic, n_active = self._expand(), len(self._model.positions)
            alpha = self._spread(self._model.posterior.alpha, np.inf)
            ascent = self._ascend(quadratic, alpha, n_active + safe_growth(n_active))
            if not ascent.n_moves and quadratic.likelihood is self._model.posterior.likelihood:
                return
            gain = self._step(quadratic.likelihood, alpha, ascent)
            if gain is None or self.sample_is_stale or max(gain, ascent.gain) < enough:
                return

    def leap(self, likelihood: Likelihood) -> None:
        """Ascend as far as it goes under this noise, which a quadratic loss makes safe."""
        quadratic, alpha = self._expand(), self._spread(self._model.posterior.alpha, np.inf)
        ascent = self._ascend(quadratic.under(likelihood), alpha, self.columns.size)
        self._step(likelihood, alpha, ascent)

    def escape(self, weakness: float, stages: tuple[int, ...], enough: float) -> bool:
        """Switch the whole set on and prune it. Keep the result if it gains `enough`.

        This finds groups of columns that pay only together, which no single move can. The first
        priors have `weakness` times the data's precision. Each stage is so many of MacKay's
        updates, and the loss is expanded afresh between stages.
        """
        before, first = (self._model, self._quadratic, self.gain), self.columns.first
        quadratic = self._expand()
        sizes = quadratic.scale * quadratic.cross.diagonal()[first:]
        alpha = self._spread(self._model.posterior.alpha, np.inf)
        alpha[first:] = np.where(sizes > 0, weakness * sizes.sum() / max(len(sizes), 1), np.inf)
        for n_updates in stages[:-1]:
            quadratic, alpha = quadratic.prune(alpha, first, n_updates)
            self._accept(self._evaluate(quadratic.likelihood, alpha, quadratic.minimum(alpha)))
            quadratic = self._expand()
        quadratic, alpha = quadratic.prune(alpha, first, stages[-1])
        ascent = self._ascend(quadratic, alpha, self.columns.size)
        self._accept(self._evaluate(quadratic.likelihood, ascent.alpha, ascent.weights()))
        if len(stages) > 1:
            self.climb(enough, self.n_steps + self.policy.rounds)
        if self.gain - before[2] > enough and len(self._model.positions) <= self._most:
            return True
        (self._model, self._quadratic, self.gain), self.sample_is_stale = before, False
        return False

    def _spread(self, values: Floats, absent: float) -> Floats:
        spread = np.full(self.columns.size, absent, float)
        spread[self._model.positions] = values
        return spread

    def _expand(self) -> Quadratic:
        if self._quadratic is None:
            self._quadratic = self.columns.quadratic(self._model.positions, self._model.posterior)
        return self._quadratic

    def _ascend(self, quadratic: Quadratic, alpha: Floats, max_active: int) -> Ascent:
        return ascend(
            quadratic, alpha, self.columns, self.prices, self.tol, int(min(max_active, self._most))
        )

    def _evaluate(self, likelihood: Likelihood, alpha: Floats, weights: Floats) -> _Subset:
        positions = np.flatnonzero(alpha < np.inf)
        posterior = self.columns.posterior(
            positions, likelihood, alpha[positions], weights[positions], self._mode_tol
        )
        return _Subset(positions, posterior)

    def _objective(self, model: _Subset) -> float:
        columns = self.columns.function(model.positions, model.posterior).columns
        return model.posterior.log_evidence - self.prices.total(columns)

    def _step(self, likelihood: Likelihood, alpha: Floats, ascent: Ascent) -> float | None:
        """Move towards the ascent's result. Return the gain, or None if no step would do."""
        target, start = ascent.alpha, ascent.weights()
        for allowed in self.policy.allowed_losses:
            trial = self._evaluate(likelihood, target, start)
            gain = self._objective(trial) - self._objective(self._model)
            if gain > -allowed * self.tol and len(trial.positions) <= self._most:
                self._accept(trial)
                return gain
            # Variances are interpolated, so that columns fade in and out.
            with np.errstate(divide="ignore"):
                target = np.where(
                    target == alpha, alpha, 1 / ((1 - _SHORTEN) / alpha + _SHORTEN / target)
                )
            start = self._spread(self._model.posterior.weights, 0)
        return None

    def _accept(self, trial: _Subset) -> None:
        self.gain += self._objective(trial) - self._objective(self._model)
        self._model, self._quadratic = trial, None
        self.n_steps += 1
        size = self.columns.effective_sample_size(trial.posterior)
        self.sample_is_stale = size < _STALE * self._first_sample_size


def ascend(
    quadratic: Quadratic, alpha: Floats, columns: WorkingSet, prices: Prices, tol: float, most: int
) -> Ascent:
    """Make single moves on the quadratic, up to `most` active columns."""
    first, each = columns.first, np.zeros(columns.size)
    each[first:] = prices.each(columns.columns, int(np.sum(alpha < np.inf)) - first)
    ascent = Ascent(quadratic.cross, quadratic.linear, alpha, each, first, quadratic.scale)
    ascent.run(0.6 * tol, most, 20 * columns.size)
    return ascent
