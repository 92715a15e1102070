"""The default solver: maximise the evidence, less a small price for each active column.

Each sweep scores the candidates against the current model, in one pass of level-3 BLAS.
Each latent function that can still gain is then refined within a working set of its active
columns and some promising others. The fit ends when no addition, deletion or change of one
precision is predicted to gain more than `tol`, and a top-down trial has failed.

Beyond `SMALL` rows, candidates are sampled, and so is curvature. The evidence grows with the
rows, and so does the price, while `tol` grows as their square root. Fresh candidates always
offer something, so the fit also ends after two sweeps that gain little. With very many rows
the search first runs on a pilot sample of them.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from relevec.kernels.basis import SMALL, Basis
from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.laplace import RowSample
from relevec.posterior.likelihoods import Gaussian, Likelihood, OneOutput, Softmax
from relevec.solvers.columns import ColumnSet
from relevec.solvers.damping import Caution
from relevec.solvers.noise import with_raised_floor
from relevec.solvers.problem import Function, Options, SparseFit, total_evidence
from relevec.solvers.quadratic import Quadratic
from relevec.solvers.refine import Refiner
from relevec.solvers.sampling import Dice
from relevec.solvers.selection import Selector, n_useful
from relevec.solvers.softmax import joint_mode
from relevec.solvers.sweep import Scores, Sweeper, worth
from relevec.solvers.trials import Trials

# In nats.
PRICE = 0.05  # of a column; it removes the many that do nothing
SURCHARGE = 0.25  # with several classes, on a column that no other class has paid for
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


class _Search:
    def __init__(
        self, basis: Basis, likelihood: Likelihood, options: Options, start: SparseFit | None
    ) -> None:
        self.basis, self.likelihood, self.intercept = basis, likelihood, options.intercept
        self.options = options
        rank = start.rank if start else basis.canonical_rank(likelihood.labels, likelihood.weights)
        self.selector = Selector(basis, likelihood.n_outputs, Dice(options.seed, rank))
        self.sweeper = Sweeper(basis, centre=options.intercept)
        self.unit = 1.0 if self.selector.exhaustive else basis.n_rows / SMALL
        self.tol = options.tol * self.unit**0.5
        self.little = LITTLE * options.tol * self.unit
        if isinstance(likelihood, Gaussian):
            self.little *= 4  # on many rows, about 0.2% of the error
        self.latent: Floats = np.zeros((likelihood.n_outputs, basis.n_rows))
        self.samples: list[RowSample] | None = None
        self.idle_sweeps = 0
        self.tracks = [_Track(Trials(isinstance(likelihood, Gaussian))) for _ in self.latent]
        if start is not None:
            self.tracks = [_Track(Trials.resumed(function)) for function in start.functions]
            self.latent[:] = [function.posterior.mode.latent for function in start.functions]
            self.functions = [self._adapted(k, f) for k, f in enumerate(start.functions)]
            self.latent[:] = [function.posterior.mode.latent for function in self.functions]
        elif pilot := self.selector.pilot():
            self.functions = self._from_pilot(pilot, options)
        else:
            none, flat = np.zeros(0, np.intp), np.zeros(int(self.intercept))
            self.functions = [
                self._settled(k, none, self._conditional(k), flat, flat, 0.01 * self.tol)
                for k in range(likelihood.n_outputs)
            ]
        self._couple(self.tol)

    def _adapted(self, k: int, other: Function) -> Function:
        """Keep the columns found with a similar kernel, and adapt their precisions to this one."""
        columns = self._column_set(k, other.columns)
        quadratic = Quadratic.at_latent(columns, self._resumed(k, other), other.posterior)
        quadratic, alpha = quadratic.prune(other.posterior.alpha, self.intercept, 3)
        on = np.flatnonzero(alpha < np.inf)
        posterior = columns.posterior(
            on, quadratic.likelihood, alpha[on], quadratic.minimum(alpha)[on], 1e-3 * self.tol
        )
        return Function(columns.candidates_at(on), posterior, self.intercept)

    def _from_pilot(self, pilot: RowSample, options: Options) -> list[Function]:
        """Search some of the rows to the end, and refit the result to all of them."""
        basis, likelihood = self.basis.on_rows(pilot.rows), self.likelihood.on_rows(pilot.rows)
        found = fit_working_set(basis, likelihood, options).functions
        self.samples, self.idle_sweeps, functions = [pilot] * len(found), 1, []
        for k, function in enumerate(found):
            moved = replace(function, columns=pilot.rows[function.columns])
            self.latent[k] = moved.design(self.basis).combine(function.posterior.mode.weights)
            self.tracks[k].trials = Trials(paying=False, gained_since=0)
            functions.append(moved)
        return [
            self._settled(
                k,
                f.columns,
                self._resumed(k, f),
                f.posterior.alpha,
                f.posterior.mode.weights,
                self.tol,
            )
            for k, f in enumerate(functions)
        ]

    def _resumed(self, k: int, earlier: Function) -> OneOutput:
        given, used = self._conditional(k), earlier.posterior.likelihood
        if isinstance(given, Gaussian) and isinstance(used, Gaussian):
            return replace(given, noise=used.noise)
        return given

    @property
    def n_iter(self) -> int:
        return max(track.n_iter for track in self.tracks)

    @property
    def evidence(self) -> float:
        return total_evidence(self.likelihood, self.functions)

    def converge(self) -> bool:
        """Sweep until an optimum, and return True, or until `max_iter`."""
        best, best_evidence, since_best, going = self.functions, -np.inf, 0, True
        while going and self.n_iter < self.options.max_iter:
            floor = self._noise_floor()
            going = self.sweep()
            self.options.report_on(self.likelihood, self.functions)
            evidence, since_best = self.evidence, since_best + 1
            # Models found under a lower floor have more evidence, but are no longer allowed.
            if evidence > best_evidence + self.tol or floor != self._noise_floor():
                best, best_evidence, since_best = list(self.functions), evidence, 0
            going &= since_best < PATIENCE
        if since_best == PATIENCE or (going and evidence < best_evidence):
            self.functions = best
            self.latent[:] = [function.posterior.mode.latent for function in best]
        return not going

    def restart(self) -> bool:
        """Seek a better optimum for each function, top-down. Return whether any was found."""
        found = False
        for k, scores in enumerate(self._scores()):
            function, prices = self.functions[k], self._prices(k)
            n_novel = min(10 * len(function.columns), RESTART_COLUMNS)
            newcomers = self.selector.newcomers(function, scores, worth(scores.x), n_novel)
            refiner = self._refiner(k, newcomers, function.posterior.likelihood, prices, Caution())
            refiner.restart()
            refiner.climb(self.little, self.options.max_iter)
            if refiner.gain > RESTART_GAIN * self.unit:
                self._adopt(k, refiner.function)
                self.tracks[k].caution, self.idle_sweeps, found = Caution(), 0, True
        if found:
            self._couple(0.01 * self.tol, rough=True)
        return found

    def _noise_floor(self) -> float | None:
        likelihood = self.functions[0].posterior.likelihood
        return likelihood.least_noise if isinstance(likelihood, Gaussian) else None

    def _scores(self) -> list[Scores]:
        candidates = self.selector.candidates(self.functions)
        self.samples = self.selector.samples(self.functions, candidates)
        return self.sweeper.scores(self.functions, candidates, self.samples)

    def _adopt(self, k: int, function: Function) -> None:
        self.functions[k], self.latent[k] = function, function.posterior.mode.latent

    def sweep(self) -> bool:
        """Score the candidates and refine what can gain. Return whether to go on."""
        gains = [self._improve(k, scores) for k, scores in enumerate(self._scores())]
        if all(gain is None for gain in gains):
            return False
        idle = sum(gain or 0 for gain in gains) < self.little
        self.idle_sweeps = self.idle_sweeps + 1 if idle else 0
        self._couple(0.01 * self.tol, rough=not (idle and self.selector.exhaustive))
        return self.selector.exhaustive or self.idle_sweeps < 2

    def polish(self) -> None:
        """Take the weights to their mode far more closely than the search needed."""
        tol = 1e-10 if self.selector.exhaustive else 0.01 * self.tol
        if isinstance(self.likelihood, Softmax):
            self._couple(tol)
            return
        columns, posterior = self.functions[0].columns, self.functions[0].posterior
        if self.samples is None and isinstance(posterior.likelihood, Gaussian):
            return  # one exact Newton step has already reached it
        self.functions[0] = self._settled(
            0, columns, posterior.likelihood, posterior.alpha, posterior.mode.weights, tol
        )

    def _conditional(self, k: int) -> OneOutput:
        return self.likelihood.conditional(k, self.latent)

    def _column_set(self, k: int, columns: Indices) -> ColumnSet:
        sample = None if self.samples is None else self.samples[k]
        return ColumnSet(
            self.basis, columns, intercept=self.intercept, centre=self.intercept, sample=sample
        )

    def _settled(
        self, k: int, columns: Indices, given: OneOutput, alpha: Floats, start: Floats, tol: float
    ) -> Function:
        positions = np.arange(len(alpha))
        posterior = self._column_set(k, columns).posterior(positions, given, alpha, start, tol)
        self.latent[k] = posterior.mode.latent
        return Function(columns, posterior, self.intercept)

    def _couple(self, tol: float, rough: bool = False) -> None:
        if isinstance(self.likelihood, Softmax):
            weights, self.latent = joint_mode(
                self.basis, self.likelihood, self.functions, tol, rough
            )
            self.functions = [
                self._settled(
                    k, f.columns, self._conditional(k), f.posterior.alpha, weights[k], tol
                )
                for k, f in enumerate(self.functions)
            ]

    def _prices(self, k: int) -> Floats:
        price = PRICE * max(1, self.unit / 2.5)
        if not self.basis.centred_on_rows:
            # Among thousands of features some fit by chance: charge the prior odds against one.
            n_active = len(self.functions[k].columns) + 1
            price = max(price, np.log(max(self.basis.n_candidates - n_active, 1) / n_active))
        others = self.functions[:k] + self.functions[k + 1 :]
        prices = np.full(self.basis.n_candidates, price + SURCHARGE * bool(others))
        for other in others:
            prices[other.columns] = price
        prices[list(self.tracks[k].caution.regretted)] = 0
        return prices

    def _improve(self, k: int, scores: Scores) -> float | None:
        """Refine function k. Return the gain, or None if it is at its optimum."""
        function, track, prices = self.functions[k], self.tracks[k], self._prices(k)
        trials, given = track.trials, function.posterior.likelihood
        track.n_iter += 1
        if isinstance(given, Gaussian):
            given = with_raised_floor(given, self.basis, function)
        gains = worth(scores.x) - prices[scores.candidates]
        gap = max(gains.max(), _own_gap(function, np.maximum(prices[function.columns], PRICE)))
        # The margin covers what the last polish of the weights may change.
        may_climb = gap > 0.85 * self.tol or given is not function.posterior.likelihood
        ending = gap < NEAR_THE_END * self.unit or self.idle_sweeps > 0
        stuck = (self.idle_sweeps > 0 or not may_climb) and len(function.columns) < 3
        trial_is_due = trials.due(function, ending and (stuck or self.selector.parallel(scores)))
        if not (may_climb or trial_is_due):
            return None

        n_novel = int(n_useful(function) * (trials.breadth if trial_is_due else 0.5))
        newcomers = self.selector.newcomers(function, scores, gains, n_novel)
        refiner = self._refiner(k, newcomers, given, prices, track.caution)
        budget, enough = (
            self.options.max_iter - track.n_iter,
            max(self.little / self.unit**0.25, 0.25 * gap),
        )
        trial_first = trials.decisive
        if may_climb and not trial_first:
            refiner.climb(enough, budget)
        trials.gained_since += refiner.gain
        if trial_is_due and not refiner.sample_is_stale and refiner.n_steps < budget:
            before = refiner.gain
            if refiner.try_top_down(TRIAL_GAIN * self.unit) or trial_first:
                refiner.climb(self.little / self.unit**0.25, budget)
            trials.record(refiner.function, refiner.gain - before)
        track.n_iter += refiner.n_steps
        if not refiner.n_steps:
            return None if budget else 0.0
        self._adopt(k, refiner.function)
        # Classes can undo one another's steps, though each step gains when it is made.
        track.caution.wary |= self.idle_sweeps > 2
        return np.inf if refiner.sample_is_stale else refiner.gain

    def _refiner(
        self, k: int, newcomers: Indices, given: OneOutput, prices: Floats, caution: Caution
    ) -> Refiner:
        function = self.functions[k]
        columns = self._column_set(k, np.concatenate([function.columns, newcomers]))
        if self.samples is not None:
            self.samples[k] = self.selector.resample(k, function, columns)
            columns.use_sample(self.samples[k])
        if len(self.functions) > 1:
            given = self._conditional(k)
        return Refiner(columns, function, given, prices[columns.columns], self.tol, caution)


def _own_gap(function: Function, prices: Floats) -> float:
    """Return the most to be gained by deleting or re-estimating a column, or the noise."""
    posterior, first = function.posterior, int(function.intercept)
    kept = posterior.alpha[first:] * posterior.variances[first:]
    signal = posterior.mode.weights[first:] ** 2 / posterior.variances[first:]
    best = np.maximum(worth(signal / np.maximum(1 - kept, 1e-12)), prices)
    gap = (best - 0.5 * (np.log(kept) + signal)).max(initial=0)
    adapted = posterior.adapted_likelihood()
    if isinstance(adapted, Gaussian):
        change = np.log(adapted.precisions[0] / posterior.likelihood.precisions[0])
        gap = max(gap, 0.25 * (len(adapted.targets) + adapted.replicates[1]) * change**2)
    return gap


def fit_working_set(
    basis: Basis, likelihood: Likelihood, options: Options, start: SparseFit | None = None
) -> SparseFit:
    """`start` is a fit to the same rows with a similar kernel."""
    search = _Search(basis, likelihood, options, start)
    converged, failures = search.converge(), 0
    while converged and failures < options.n_restarts:
        if search.restart():
            converged, failures = search.converge(), 0
        else:
            failures += 1
    search.polish()
    return SparseFit(
        search.functions, search.evidence, search.n_iter, converged, search.selector.dice.rank
    )
