"""One climb of the evidence, less a small price for each active column.

Each sweep scores the candidates against the current model, in one pass of level-3 BLAS.
Each latent function that can still gain is then refined within a working set of its active
columns and some promising others. It ends when no addition, deletion or change of one
precision is predicted to gain more than `tol`, and a top-down trial has failed.

Beyond `SMALL` rows, candidates are sampled, and so is curvature. The evidence grows with the
rows, and so does the price, while `tol` grows as their square root. Fresh candidates always
offer something, so it also ends after two sweeps that gain little.
"""

from dataclasses import dataclass, field

import numpy as np

from relevec.kernels.basis import SMALL, Basis
from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.laplace import RowSample
from relevec.posterior.likelihoods import Gaussian, Likelihood, OneOutput
from relevec.solvers.damping import Caution
from relevec.solvers.noise import with_raised_floor
from relevec.solvers.prices import hides_a_crowd, own_gain, prices_for, total_price, worth
from relevec.solvers.problem import Function, Options
from relevec.solvers.refine import Refiner
from relevec.solvers.sampling import Dice
from relevec.solvers.selection import Selector, n_useful
from relevec.solvers.state import State
from relevec.solvers.sweep import Scores, Sweeper
from relevec.solvers.trials import Trials, found_little

# In nats.
NEAR_THE_END = 3.0  # the best single move is worth less than this
TRIAL_GAIN = 1.0  # a top-down trial is kept if it gains this
RESTART_GAIN = 3.0  # and a restart: less than this is as likely to be fitted noise

LITTLE = 10  # times `tol`: a gain too small for another round, or a sweep that was idle
PATIENCE = 10  # sweeps without a new best evidence, which mean that steps are circling
RESTART_COLUMNS = 320  # the most that a restart draws for their novelty


@dataclass(eq=False)
class _Track:
    """The history of one latent function."""

    trials: Trials
    caution: Caution = field(default_factory=Caution)
    n_iter: int = 0  # sweeps and steps


class EvidenceSearch:
    def __init__(
        self,
        basis: Basis,
        likelihood: Likelihood,
        options: Options,
        dice: Dice,
        most_price: float = np.inf,
    ) -> None:
        self.state = State(basis, likelihood, options.intercept)
        self.options, self.most_price = options, most_price
        self.selector = Selector(basis, likelihood.n_outputs, dice)
        self.sweeper = Sweeper(basis, centre=options.intercept)
        self.unit = 1.0 if self.selector.exhaustive else basis.n_rows / SMALL
        self.tol = options.tol * self.unit**0.5
        self.little = LITTLE * options.tol * self.unit
        if isinstance(likelihood, Gaussian):
            self.little *= 4  # on many rows, about 0.2% of the error
        self.tracks: list[_Track] = []
        self.last_scores: list[Scores] = []
        self.idle_sweeps = 0

    @property
    def n_iter(self) -> int:
        return max(track.n_iter for track in self.tracks)

    @property
    def objective(self) -> float:
        return self.state.evidence - total_price(self.state.functions, self.state.basis)

    def begin(self, start: list[Function] | None = None, pilot: RowSample | None = None) -> None:
        """`start` was found on the `pilot` rows, or else on all rows under other settings."""
        state = self.state
        if start is None:
            state.start_empty(0.01 * self.tol)
            regression = isinstance(state.likelihood, Gaussian)
            trials = [Trials(paying=regression) for _ in state.functions]
        elif pilot is None:
            state.start_from_similar(start, 1e-3 * self.tol)
            trials = [Trials.resumed(function) for function in start]
        else:
            state.start_from_pilot(start, pilot, self.tol)
            trials = [Trials(paying=False, gained_since=0) for _ in start]
            self.idle_sweeps = 1
        self.tracks = [_Track(record) for record in trials]
        state.couple(self.tol)

    def converge(self, most_columns: float = np.inf) -> bool:
        """Sweep until an optimum, and return True, or until past `max_iter` or `most_columns`."""
        state = self.state
        best, best_evidence, since_best, going = state.functions, -np.inf, 0, True
        while going and self.n_iter < self.options.max_iter and state.widest <= most_columns:
            floor = state.noise_floor
            going = self.sweep()
            self.options.report_on(state.likelihood, state.functions)
            evidence, since_best = state.evidence, since_best + 1
            # Models found under a lower floor have more evidence, but are no longer allowed.
            if evidence > best_evidence + self.tol or floor != state.noise_floor:
                best, best_evidence, since_best = list(state.functions), evidence, 0
            going &= since_best < PATIENCE
        if since_best == PATIENCE or (going and state.evidence < best_evidence):
            state.reset(best)
        return not going

    def sweep(self) -> bool:
        """Score the candidates and refine what can gain. Return whether to go on."""
        self.last_scores = self._scores()
        gains = [self._improve(k, scores) for k, scores in enumerate(self.last_scores)]
        if all(gain is None for gain in gains):
            return False
        idle = sum(gain or 0 for gain in gains) < self.little
        self.idle_sweeps = self.idle_sweeps + 1 if idle else 0
        self.state.couple(0.01 * self.tol, rough=not (idle and self.selector.exhaustive))
        return self.selector.exhaustive or self.idle_sweeps < 2

    def restart(self) -> bool:
        """Seek a better optimum for each function, top-down. Return whether any was found."""
        found = False
        for k, scores in enumerate(self._scores()):
            function, prices = self.state.functions[k], self._prices(k)
            n_novel = min(10 * len(function.columns), RESTART_COLUMNS)
            newcomers = self.selector.newcomers(function, scores, worth(scores.x), n_novel)
            refiner = self._refiner(k, newcomers, function.posterior.likelihood, prices, Caution())
            refiner.restart()
            refiner.climb(self.little, self.options.max_iter)
            if refiner.gain > RESTART_GAIN * self.unit:
                self.state.adopt(k, refiner.function)
                self.tracks[k].caution, self.idle_sweeps, found = Caution(), 0, True
        if found:
            self.state.couple(0.01 * self.tol, rough=True)
        return found

    def suspects_a_crowd(self) -> bool:
        basis, pairs = self.state.basis, zip(self.state.functions, self.last_scores, strict=True)
        return not basis.centred_on_rows and any(hides_a_crowd(f, s.x, basis) for f, s in pairs)

    def _scores(self) -> list[Scores]:
        state = self.state
        candidates = self.selector.candidates(state.functions)
        state.samples = self.selector.samples(state.functions, candidates)
        return self.sweeper.scores(state.functions, candidates, state.samples)

    def _prices(self, k: int) -> Floats:
        prices = np.minimum(prices_for(k, self.state.functions, self.state.basis), self.most_price)
        prices[list(self.tracks[k].caution.regretted)] = 0
        return prices

    def _improve(self, k: int, scores: Scores) -> float | None:
        """Refine function k. Return the gain, or None if it is at its optimum."""
        function, track, prices = self.state.functions[k], self.tracks[k], self._prices(k)
        trials, given = track.trials, function.posterior.likelihood
        track.n_iter += 1
        if isinstance(given, Gaussian):
            given = with_raised_floor(given, self.state.basis, function)
        gains = worth(scores.x) - prices[scores.candidates]
        gap = max(gains.max(), own_gain(function, prices))
        # The margin covers what the last polish of the weights may change.
        may_climb = gap > 0.85 * self.tol or given is not function.posterior.likelihood
        ending = gap < NEAR_THE_END * self.unit or self.idle_sweeps > 0
        stuck = (self.idle_sweeps > 0 or not may_climb) and found_little(function)
        trial_is_due = trials.due(function, ending and (stuck or self.selector.parallel(scores)))
        if not (may_climb or trial_is_due):
            return None

        n_novel = int(n_useful(function) * (trials.breadth if trial_is_due else 0.5))
        newcomers = self.selector.newcomers(function, scores, gains, n_novel)
        refiner = self._refiner(k, newcomers, given, prices, track.caution)
        budget, enough = self.options.max_iter - track.n_iter, self.little / self.unit**0.25
        trial_first = trials.decisive
        if may_climb and not trial_first:
            refiner.climb(max(enough, 0.25 * gap), budget)
        trials.gained_since += refiner.gain
        if trial_is_due and not refiner.sample_is_stale and refiner.n_steps < budget:
            before = refiner.gain
            if refiner.try_top_down(TRIAL_GAIN * self.unit) or trial_first:
                refiner.climb(enough, budget)
            trials.record(refiner.function, refiner.gain - before)
        track.n_iter += refiner.n_steps
        if not refiner.n_steps:
            return None if budget else 0.0
        self.state.adopt(k, refiner.function)
        # Classes can undo one another's steps, though each step gains when it is made.
        track.caution.wary |= self.idle_sweeps > 2
        return np.inf if refiner.sample_is_stale else refiner.gain

    def _refiner(
        self, k: int, newcomers: Indices, given: OneOutput, prices: Floats, caution: Caution
    ) -> Refiner:
        state, function = self.state, self.state.functions[k]
        columns = state.column_set(k, np.concatenate([function.columns, newcomers]))
        if state.samples is not None:
            state.samples[k] = self.selector.resample(k, function, columns)
            columns.use_sample(state.samples[k])
        if len(state.functions) > 1:
            given = state.conditional(k)
        return Refiner(columns, function, given, prices[columns.columns], self.tol, caution)
