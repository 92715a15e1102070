"""Improve one latent function within a working set of columns.

The log-likelihood is replaced by its quadratic at the mode, the evidence is climbed on that,
and IRLS then finds the true mode and evidence of the result.
"""

from dataclasses import dataclass

import numpy as np

from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.laplace import Posterior
from relevec.posterior.likelihoods import Gaussian, OneOutput
from relevec.solvers._ascent import Ascent
from relevec.solvers.columns import ColumnSet
from relevec.solvers.damping import SHORTEN, Caution, part_way
from relevec.solvers.problem import Function
from relevec.solvers.quadratic import Quadratic

ROUNDS = 6  # of ascent and IRLS on one working set
ATTEMPTS = 5  # at a step, each shorter than the last
TOP_DOWN_UPDATES = 6
RESTART_ROUNDS, RESTART_UPDATES = 6, 3
# First prior precisions, as shares of the data's. A wide kernel needs the weakest that rounding
# allows to follow a target with little noise, but classes would overshoot into separation.
TRIAL_PRIOR, RESTART_PRIOR, REGRESSION_RESTART_PRIOR = 1e-9, 1e-7, 1e-13


@dataclass(frozen=True, eq=False)
class _Model:
    positions: Indices
    posterior: Posterior


class Refiner:
    """Starts from `function`, whose columns lead the working set. `tol` is in nats."""

    def __init__(
        self,
        columns: ColumnSet,
        function: Function,
        likelihood: OneOutput,
        prices: Floats,
        tol: float,
        caution: Caution,
    ) -> None:
        self.columns, self.tol, self.caution = columns, tol, caution
        self.prices = np.concatenate([np.zeros(int(columns.intercept)), prices])
        self.gain, self.n_steps, self.sample_is_stale = 0.0, 0, False
        self._mode_tol = tol * (1e-3 if columns.sample is None else 0.1)
        posterior = function.posterior
        alpha, positions = posterior.alpha, np.arange(len(posterior.alpha))
        if likelihood is not posterior.likelihood or columns.sample is not None:
            start = posterior.mode.weights
            posterior = columns.posterior(positions, likelihood, alpha, start, self._mode_tol)
        self._model = _Model(positions, posterior)
        self._quadratic: Quadratic | None = None
        self._first_sample_size = self._effective_sample_size()

    @property
    def function(self) -> Function:
        candidates = self.columns.candidates_at(self._model.positions)
        return Function(candidates, self._model.posterior, self.columns.centre)

    def climb(self, enough: float, max_steps: int) -> None:
        """Ascend and re-linearise until a round gains less than `enough`, or `max_steps`."""
        for _ in range(min(ROUNDS, max_steps - self.n_steps)):
            quadratic, n_active = self._expand(), len(self._model.positions)
            alpha = self._spread(self._model.posterior.alpha, np.inf)
            # Growing by half at a time keeps the quadratic near the truth.
            ascent = self._ascend(quadratic, alpha, n_active + max(16, n_active // 2))
            if not ascent.n_moves and quadratic.likelihood is self._model.posterior.likelihood:
                return
            gain = self._step(quadratic.likelihood, alpha, ascent)
            if gain is None or self.sample_is_stale or max(gain, ascent.gain) < enough:
                return

    def try_top_down(self, enough: float) -> bool:
        """Switch the whole set on and prune it. Keep the result if it gains `enough`.

        This finds groups of near-parallel columns whose weights cancel, which no single
        move can.
        """
        trial = self._pruned(self._weak_priors(TRIAL_PRIOR), TOP_DOWN_UPDATES)
        better = self._gain_of(trial) > enough
        if better:
            self._accept(trial)
        return better

    def restart(self) -> None:
        """Prune the whole set slowly, re-linearising on the way, whatever that gains or loses.

        Unlike a trial, it can reach a model whose curvature is far from the present one.
        """
        regression = isinstance(self._model.posterior.likelihood, Gaussian)
        alpha = self._weak_priors(REGRESSION_RESTART_PRIOR if regression else RESTART_PRIOR)
        for _ in range(RESTART_ROUNDS):
            quadratic, alpha = self._expand().prune(alpha, self.columns.intercept, RESTART_UPDATES)
            self._accept(self._evaluate(quadratic.likelihood, alpha, quadratic.minimum(alpha)))
        self._accept(self._pruned(alpha, 0))

    def _weak_priors(self, share: float) -> Floats:
        """Return precisions that switch every column on."""
        first = int(self.columns.intercept)
        sizes = self._expand().cross.diagonal()[first:]
        weak = share * sizes.sum() / max(len(sizes), 1)
        return np.concatenate([np.zeros(first), np.where(sizes > 0, weak, np.inf)])

    def _pruned(self, alpha: Floats, n_updates: int) -> _Model:
        quadratic, alpha = self._expand().prune(alpha, self.columns.intercept, n_updates)
        ascent = self._ascend(quadratic, alpha, self.columns.size)
        return self._evaluate(quadratic.likelihood, ascent.alpha, ascent.weights())

    def _spread(self, values: Floats, absent: float) -> Floats:
        spread = np.full(self.columns.size, absent, float)
        spread[self._model.positions] = values
        return spread

    def _expand(self) -> Quadratic:
        if self._quadratic is None:
            model = self._model
            self._quadratic = Quadratic.at_mode(self.columns, model.positions, model.posterior)
        return self._quadratic

    def _ascend(self, quadratic: Quadratic, alpha: Floats, max_active: int) -> Ascent:
        fixed = self.columns.intercept
        ascent = Ascent(quadratic.cross, quadratic.linear, alpha, self.prices, fixed)
        ascent.run(0.6 * self.tol, max_active, 20 * self.columns.size)
        return ascent

    def _evaluate(self, likelihood: OneOutput, alpha: Floats, weights: Floats) -> _Model:
        positions = np.flatnonzero(alpha < np.inf)
        posterior = self.columns.posterior(
            positions, likelihood, alpha[positions], weights[positions], self._mode_tol
        )
        return _Model(positions, posterior)

    def _gain_of(self, trial: _Model) -> float:
        evidence = trial.posterior.log_evidence - self._model.posterior.log_evidence
        charge = self.prices[trial.positions].sum() - self.prices[self._model.positions].sum()
        return evidence - charge

    def _step(self, likelihood: OneOutput, alpha: Floats, ascent: Ascent) -> float | None:
        """Move towards the ascent's result. Return the gain, or None if no step would do."""
        caution, first = self.caution, int(self.columns.intercept)
        weights = self._spread(self._model.posterior.mode.weights, 0)
        leaving = np.flatnonzero((alpha < np.inf) & (ascent.alpha == np.inf))
        shares = np.ones(self.columns.size)
        shares[first:] = caution.shares(self.columns.columns, alpha[first:], ascent.alpha[first:])
        for attempt in range(ATTEMPTS):
            damped = attempt or shares.min(initial=1) < 1
            start = weights if damped else ascent.weights()
            trial = self._evaluate(likelihood, part_way(alpha, ascent.alpha, shares), start)
            gain = self._gain_of(trial)
            caution.wary |= gain < -0.01 * self.tol  # not 0, which rounding would decide
            # The quadratic's optimum need not be the evidence's, so small losses are allowed.
            if gain > -5 * self.tol * 2**attempt:
                self._accept(trial)
                return gain
            caution.regretted.update(self.columns.candidates_at(leaving).tolist())
            self.prices[leaving] = 0
            shares *= SHORTEN
        return None

    def _accept(self, trial: _Model) -> None:
        self.gain += self._gain_of(trial)
        self._model, self._quadratic = trial, None
        self.n_steps += 1
        self.sample_is_stale = self._effective_sample_size() < 0.4 * self._first_sample_size

    def _effective_sample_size(self) -> float:
        """It falls as the curvature moves away from the rows that were drawn for it."""
        sample = self.columns.sample
        if sample is None:
            return np.inf
        terms = self._model.posterior.mode.curvature[sample.rows] * sample.factors
        return terms.sum() ** 2 / (terms @ (terms * (1 - 1 / sample.factors)) + 1e-200)
