"""One climb of the log evidence, less the price of the active columns.

Each sweep scores the candidates against the current model, in one pass of level-3 BLAS.
Each latent function that can still gain is then refined within a working set of its active
columns and some promising others. It ends when no addition, deletion or change of one
precision is predicted to gain more than `tol`, or the true objective has stopped rising.

With many rows the candidates are sampled. Those always offer something, so the climb then ends
after two sweeps that gain little.

A regression of many vectors would need many sweeps, each dearer than the last. But its loss is
exactly quadratic, so it can take thousands of candidates at once, unscored, and often all of them.
"""

import numpy as np

from relevec.linalg.arrays import Indices
from relevec.runtime.progress import silent
from relevec.solvers.evidence.escapes import Escapes
from relevec.solvers.evidence.moves import addition_gains, newcomers, own_gain
from relevec.solvers.evidence.policy import Policy
from relevec.solvers.evidence.prior import Prices, Prior
from relevec.solvers.evidence.refine import Refiner
from relevec.solvers.options import Options
from relevec.solvers.rows.function import Function, all_columns
from relevec.solvers.rows.local import CANDIDATES, EXHAUSTIVE_ROWS, Rows
from relevec.solvers.rows.sweep import Scores
from relevec.solvers.solution import Solution

# In nats. An escape that gains less than this is as likely to have fitted noise, and a search
# whose best move gains less is near its end.
SIGNIFICANT = 3.0
# The stages of an escape, as numbers of MacKay's updates.
_QUICK, _THOROUGH = (6,), (3, 3, 3, 3, 3, 3, 0)
_THOROUGH_BREADTH = 4.0
_WIDEST = 2560  # candidates in a wide set, which takes all if they are at most twice as many
_LOST = 1.25  # times the expected noise, at which a start has lost a group of columns
_WEAK_PRIOR = 1e-9  # as a share of the data's precision


class Search:
    def __init__(
        self, rows: Rows, start: Solution | None, prior: Prior, policy: Policy, options: Options
    ) -> None:
        self.rows, self.prior, self.policy, self.options = rows, prior, policy, options
        # The problem's size, relative to the largest in which every candidate is scored.
        self.size = 1.0 if rows.exhaustive else rows.n_rows / EXHAUSTIVE_ROWS
        self.tol, self.idle_gain = policy.thresholds(options.tol, self.size)
        self._round_gain = self.idle_gain / self.size**0.25  # a round is cheaper than a sweep
        if start is None:
            alpha, none = np.full(int(rows.intercept), prior.intercept_precision), np.arange(0)
            self.functions = [
                rows.settled(
                    k, none, rows.conditional_likelihood(k), alpha, 0 * alpha, self.tol / 100
                )
                for k in range(rows.n_outputs)
            ]
            self._escapes = [Escapes(policy, policy.escape_first) for _ in self.functions]
        else:
            self.functions = rows.resume(start, prior.intercept_precision, self.tol / 1000)
            fitted = [function.posterior.adapted_likelihood for function in self.functions]
            lost = [
                _LOST * x.precision < rows.conditional_likelihood(k).precision
                for k, x in enumerate(fitted)
            ]
            self._escapes = [Escapes(policy, paying, 0) for paying in lost]
        self._steps = [0] * rows.n_outputs
        self._couple(self.tol)

    @property
    def n_iter(self) -> int:
        """Sweeps and steps, of the function that took most."""
        return max(self._steps)

    @property
    def objective(self) -> float:
        return self.prior.objective(self.functions, self.rows)

    def reset(self, functions: list[Function]) -> None:
        self.functions = list(functions)
        for k, function in enumerate(functions):
            self.rows.adopt(k, function)

    def converge(self) -> bool:
        """Sweep until an optimum and return True, or until `max_iter`."""
        best, best_objective, since_best, idle_sweeps = list(self.functions), -np.inf, 0, 0
        while self.n_iter < self.options.max_iter:
            all_scores, n_before = self.rows.scores(self.functions), self._widest
            gains = [self._improve(k, each, idle_sweeps > 0) for k, each in enumerate(all_scores)]
            if all(gain is None for gain in gains):
                if self.n_iter < self.options.max_iter:
                    return True
                break
            idle = sum(gain or 0 for gain in gains) < self.idle_gain
            idle_sweeps = idle_sweeps + 1 if idle else 0
            self._couple(self.tol / 100, rough=not (idle and self.rows.exhaustive))
            self.report()
            if self._outgrows_sweeps(n_before):
                return self._converge_widely()
            if not self.rows.exhaustive and idle_sweeps >= 2:
                return True
            objective, since_best = self.objective, since_best + 1
            if objective > best_objective + self.tol:
                best, best_objective, since_best = list(self.functions), objective, 0
            if since_best >= self.policy.patience and idle:
                self.reset(best)
                return True
        if self.objective < best_objective:
            self.reset(best)
        return False

    def restart(self) -> bool:
        """Make a thorough escape for each function. Return whether any found a better optimum."""
        found, policy, rows = False, self.policy, self.rows
        for k, scores in enumerate(rows.scores(self.functions)):
            function, prices = self.functions[k], self._prices(k)
            gains = addition_gains(function, scores, prices)
            joining = newcomers(rows, function, scores, gains, policy, _THOROUGH_BREADTH)
            refiner = self._refiner(k, joining, prices)
            weakness = policy.weakest_prior if rows.columns_are_rows else _WEAK_PRIOR
            if refiner.escape(weakness, _THOROUGH, SIGNIFICANT * self.size):
                self._adopt(k, refiner.function)
                found = True
        if found:
            self._couple(self.tol / 100, rough=True)
        return found

    def report(self) -> None:
        if self.options.report is not silent:
            evidence = self.rows.log_evidence(self.functions)
            self.options.report(vectors=len(all_columns(self.functions)), evidence=evidence)

    @property
    def _widest(self) -> int:
        return max(len(function.columns) for function in self.functions)

    def _outgrows_sweeps(self, n_before: int) -> bool:
        """`n_before` is the size of the largest function before the last sweep."""
        prior, policy, rows = self.prior, self.policy, self.rows
        fixed_prices = rows.columns_are_rows and not prior.crowding and prior.max_vectors is None
        least = max(2 * policy.useful_range[1], (1 + policy.rapid_growth) * n_before)
        return rows.likelihood.quadratic and fixed_prices and self._widest > least

    def _converge_widely(self) -> bool:
        """Refine each function on wide sets until one holds every candidate, or gains little."""
        rows, n_candidates, max_iter = self.rows, self.rows.n_candidates, self.options.max_iter
        for k in range(rows.n_outputs):
            n_before, complete, gain = 0, False, np.inf
            while not complete and gain > self.idle_gain and self._steps[k] < max_iter:
                function = self.functions[k]
                growth = len(function.columns) - n_before
                count = min(max(self.policy.wide_factor * growth, CANDIDATES), _WIDEST)
                complete = 2 * count >= n_candidates
                drawn = rows.draw([function], None if complete else count)
                refiner = self._refiner(k, np.setdiff1d(drawn, function.columns), self._prices(k))
                if not n_before:  # small steps would only creep down to the expected noise
                    refiner.leap(rows.conditional_likelihood(k))
                refiner.climb(self._round_gain, max_iter - self._steps[k])
                self._steps[k] += 1 + refiner.n_steps
                self._adopt(k, refiner.function)
                self.report()
                n_before, gain = len(function.columns), refiner.gain
        return self.n_iter < max_iter

    def _couple(self, tol: float, rough: bool = False) -> None:
        if self.rows.likelihood.couples_outputs:
            self.functions = self.rows.joint_mode(self.functions, tol, rough)

    def _adopt(self, k: int, function: Function) -> None:
        self.functions[k] = function
        self.rows.adopt(k, function)

    def _prices(self, k: int) -> Prices:
        return Prices(self.prior, self.rows, self.functions, k)

    def _refiner(self, k: int, joining: Indices, prices: Prices) -> Refiner:
        function = self.functions[k]
        columns = self.rows.working_set(k, np.concatenate([function.columns, joining]), function)
        stale = columns.is_sampled or function.posterior.is_sampled
        stale |= self.rows.likelihood.couples_outputs
        return Refiner(columns, function, prices, self.policy, self.tol, stale)

    def _improve(self, k: int, scores: Scores, idling: bool) -> float | None:
        """Refine function k. Return the gain, or None if it is at its optimum."""
        function, escapes, prices = self.functions[k], self._escapes[k], self._prices(k)
        self._steps[k] += 1
        n_active = len(function.columns)
        gains = addition_gains(function, scores, prices)
        gap = max(gains.max(), own_gain(function, prices.each(function.columns, n_active)))
        may_climb = gap > 0.85 * self.tol  # the margin covers the last polish of the weights
        due = escapes.due(self.rows, function, scores, idling or gap < SIGNIFICANT * self.size)
        if not (may_climb or due):
            return None
        breadth = self.policy.novel_share * (3 if escapes.paying else 1)
        joining = newcomers(self.rows, function, scores, gains, self.policy, breadth)
        refiner = self._refiner(k, joining, prices)
        budget, enough = self.options.max_iter - self._steps[k], self._round_gain
        if may_climb and not (escapes.paying and n_active):
            refiner.climb(max(enough, 0.25 * gap), budget)
            escapes.gained_since += refiner.gain
        if due and not refiner.sample_is_stale and refiner.n_steps < budget:
            before = refiner.gain
            if refiner.escape(_WEAK_PRIOR, _QUICK, self.size) or not before:
                refiner.climb(enough, budget)
            escapes.record(refiner.function, refiner.gain - before)
        self._steps[k] += refiner.n_steps
        if not refiner.n_steps:
            return None
        self._adopt(k, refiner.function)
        return np.inf if refiner.sample_is_stale else refiner.gain
