"""The rows of a sparse fit in this process. Every array as long as the data stays in here.

With many rows, candidates are sampled, and so are the rows that curvature is summed over. Losses
and gradients use every row, except in `shrinking.py`. Each `tol` is in nats.
"""

from weakref import WeakKeyDictionary

import numpy as np

from relevec.kernels.basis import Basis
from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.laplace import RowSample, RowTerms
from relevec.posterior.likelihoods.interface import Likelihood
from relevec.posterior.observations import Observations
from relevec.solvers.rows.columns import Dictionary, WorkingSet
from relevec.solvers.rows.function import Function, all_columns
from relevec.solvers.rows.joint import joint_mode, places_in
from relevec.solvers.rows.sampling import RowRandom, blend, sample_rows
from relevec.solvers.rows.sweep import Scores, Sweeper
from relevec.solvers.solution import Solution

EXHAUSTIVE_ROWS = 2048  # up to here every row is scored in every sweep
CANDIDATES = 1000  # scored in a sweep beyond that
SAMPLE_ROWS = 3000
ROWS_PER_COLUMN = 8  # enough for a sampled Hessian that IRLS converges with in a few steps
_WORTH_SAMPLING = 0.7  # the largest share of the rows that a sample may be


class Rows:
    """The last `n_anchors` rows are made up, and are not candidates.

    `likelihoods` has one for each output, if their parameters differ.
    """

    def __init__(
        self,
        basis: Basis,
        observations: Observations,
        random: RowRandom,
        *,
        intercept: bool,
        centre: bool,
        n_anchors: int = 0,
        likelihoods: list[Likelihood] | None = None,
    ) -> None:
        self._basis, self._observations, self._random = basis, observations, random
        self._dictionary = Dictionary(basis, intercept, centre, WeakKeyDictionary())
        self._likelihoods = likelihoods
        self._sweeper = Sweeper(self._dictionary)
        self._latent: Floats = np.zeros((observations.n_outputs, basis.n_rows))
        self._samples: list[RowSample] | None = None
        self._spreads: list[Floats | float] = [1e-9] * observations.n_outputs
        self.likelihood, self.n_outputs = observations.likelihood, observations.n_outputs
        self.n_rows, self.n_candidates = basis.n_rows - n_anchors, basis.n_candidates - n_anchors
        self.intercept, self.count = intercept, observations.count
        # Kernel columns on nearby rows can stand in for one another; features cannot.
        self.columns_are_rows = basis.centred_on_rows
        self.exhaustive = not self.columns_are_rows or self.n_rows <= EXHAUSTIVE_ROWS

    @property
    def kernel_is_flat(self) -> bool:
        return self._basis.is_flat

    # Modes.

    def adopt(self, k: int, function: Function) -> None:
        """Take this as function k, which the others are conditioned on from now on."""
        self._latent[k] = self._terms(function).latent

    def working_set(self, k: int, columns: Indices, around: Function | None = None) -> WorkingSet:
        """Curvature is sampled afresh for `around`, the function that is to be improved."""
        given = self._observations.conditional(k, self._latent)
        if ROWS_PER_COLUMN * len(columns) > _WORTH_SAMPLING * self._basis.n_rows:
            return WorkingSet(self._dictionary, columns, given)
        sample = self._last_sample(k, columns if around is None else columns[:0])
        columns_set = WorkingSet(self._dictionary, columns, given, sample)
        if self._samples is not None and around is not None:
            self._samples[k] = self._resample(k, around, columns_set)
            columns_set.use_sample(self._samples[k])
        return columns_set

    def for_output(self, k: int, columns: WorkingSet) -> WorkingSet:
        """Return the same set, now for function k given the others as they are."""
        columns.given = self._observations.conditional(k, self._latent)
        return columns

    def column_scales(self) -> Floats:
        """Return the factor on the intercept and on each candidate's own values."""
        scales = self._basis.normalisation(np.arange(self.n_candidates), False)[1]
        return np.r_[np.ones(int(self.intercept)), scales]

    def conditional_likelihood(self, k: int) -> Likelihood:
        if self._likelihoods:
            return self._likelihoods[k]
        return self.likelihood.conditional(slice(k, k + 1), self._latent[:, :1])[0]

    def settled(
        self,
        k: int,
        columns: Indices,
        likelihood: Likelihood,
        alpha: Floats,
        start: Floats,
        tol: float,
    ) -> Function:
        """Return function k at its mode given the others, and adopt it."""
        positions = np.arange(len(alpha))
        posterior = self.working_set(k, columns).posterior(positions, likelihood, alpha, start, tol)
        function = Function(columns, posterior)
        self.adopt(k, function)
        return function

    def joint_mode(
        self, functions: list[Function], tol: float, rough: bool = False
    ) -> list[Function]:
        """Return the functions with all their weights at the mode together."""
        olds = [function.posterior for function in functions]
        if not self.likelihood.couples_outputs:
            return [
                self.settled(k, functions[k].columns, old.likelihood, old.alpha, old.weights, tol)
                for k, old in enumerate(olds)
            ]
        columns = WorkingSet(self._dictionary, all_columns(functions), self._observations)
        weights, self._latent = joint_mode(columns, functions, tol, rough)
        found = []
        for k, given in enumerate(self._observations.conditionals(self._latent)):
            columns.given, places = given, places_in(columns.columns, functions[k])
            columns.use_sample(self._last_sample(k, functions[k].columns), keep=False)
            start = olds[k].likelihood, olds[k].alpha, weights[k]
            found.append(
                columns.function(places, columns.posterior(places, *start, tol, max_iter=0))
            )
        return found

    def log_evidence(self, functions: list[Function]) -> float:
        total = sum(function.posterior.log_evidence for function in functions)
        if self.likelihood.couples_outputs:
            # Each class's evidence holds its own logistic loss, in place of the one joint loss.
            total += sum(function.posterior.loss for function in functions)
            latent = np.array([self._terms(function).latent for function in functions])
            total -= self._observations.expand(latent).loss
        return float(total)

    def explained(self, function: Function) -> float:
        """Return about how much less the function loses than a constant would."""
        terms = self._terms(function)
        level = terms.curvature @ terms.latent / max(terms.curvature.sum(), 1e-200)
        return float(0.5 * terms.curvature @ (terms.latent - level) ** 2)

    # Candidates.

    def scores(self, functions: list[Function]) -> list[Scores]:
        candidates = self._candidates(functions)
        self._samples = self._draw_samples(functions, candidates)
        return self._sweeper.scores(functions, candidates, self._samples)

    def uniforms(self, candidates: Indices) -> Floats:
        """Return a random number for each candidate."""
        return self._random.uniform()[candidates]

    def own_curvatures(self, function: Function, candidates: Indices) -> Floats:
        """Return the curvature on the row that each candidate is centred on."""
        return self._terms(function).curvature[candidates]

    def classes_of(self, k: int) -> list[Indices]:
        """Return the rows of each class that function k stands for: one class, or two."""
        shares = self._observations.targets[k]
        sides = [shares > 0.5] if self.n_outputs > 1 else [shares > 0.5, shares < 0.5]
        return [np.flatnonzero(side) for side in sides]

    def _terms(self, function: Function) -> RowTerms:
        return self._dictionary.terms[function.posterior]

    def _candidates(self, functions: list[Function]) -> Indices:
        return self.draw(functions, None if self.exhaustive else CANDIDATES)

    def draw(self, functions: list[Function], count: int | None) -> Indices:
        """Return candidates on rows that the functions fit badly or barely. None takes all."""
        if count is None:
            return np.arange(self.n_candidates)
        terms = [self._terms(function) for function in functions]
        importance = blend(
            np.ones(self._basis.n_rows),
            np.sum([each.curvature for each in terms], axis=0),
            np.sum([each.residual**2 for each in terms], axis=0),
        )
        drawn = np.sort(self._random.choose(count, importance))
        return drawn[drawn < self.n_candidates]

    def _draw_samples(
        self, functions: list[Function], candidates: Indices
    ) -> list[RowSample] | None:
        """Return the rows for each function's sweep, or None if sampling would save little."""
        size = max(SAMPLE_ROWS, ROWS_PER_COLUMN * max(len(f.columns) for f in functions))
        if self.exhaustive or size + len(candidates) > _WORTH_SAMPLING * self._basis.n_rows:
            return None
        return [
            self._sample(k, f, size, np.union1d(candidates, f.columns))
            for k, f in enumerate(functions)
        ]

    def _last_sample(self, k: int, centres: Indices) -> RowSample | None:
        """Return function k's sample, unless it was drawn for a model without these centres."""
        if self._samples and np.isin(centres, self._samples[k].rows).all():
            return self._samples[k]
        return None

    def _resample(self, k: int, function: Function, columns: WorkingSet) -> RowSample:
        """Return rows for a working set, by their leverage under the sample that it has now."""
        curvature = self._terms(function).curvature
        self._spreads[k] = columns.spreads(curvature, self._random.generator)
        # Leverages sum to the number of columns, or to more if the present sample misses much.
        total = max(columns.size, np.minimum(curvature * self._spreads[k], 1).sum())
        size = max(SAMPLE_ROWS, int(ROWS_PER_COLUMN * total))
        return self._sample(k, function, size, columns.columns)

    def _sample(self, k: int, function: Function, size: int, centres: Indices) -> RowSample:
        """The `centres` are always drawn, since a narrow column may touch no other row."""
        terms = self._terms(function)
        leverage = np.minimum(terms.curvature * self._spreads[k], 1)
        importance = blend(terms.curvature, leverage, leverage, terms.residual**2)
        anchors = np.arange(self.n_candidates, self._basis.n_rows)
        return sample_rows(importance, size, self._random.uniform(), np.r_[centres, anchors])

    # Solutions.

    def resume(self, start: Solution, intercept_precision: float, tol: float) -> list[Function]:
        """Return the functions nearest to a solution for other rows, or a similar kernel."""
        assert start.precisions is not None
        basis, first = self._basis, int(self.intercept)
        self._latent = (
            basis.design_of(start.centres).combine(start.weights) - self._observations.offset
        )
        matches, functions = basis.nearest(start.centres, self.n_candidates), []
        for k, precisions in enumerate(start.precisions[:, 1:]):
            used = np.flatnonzero((precisions < np.inf) & (matches >= 0))
            columns, position = np.unique(matches[used], return_index=True)
            scale = basis.normalisation(columns, self._dictionary.centre)[1]
            alpha = np.r_[[intercept_precision] * first, precisions[used[position]] * scale * scale]
            likelihood = self.conditional_likelihood(k)
            if start.likelihoods:
                likelihood = likelihood.resumed(start.likelihoods[k])
            columns_set = self.working_set(k, columns)
            quadratic = columns_set.quadratic_about(self._latent[k], likelihood)
            quadratic, alpha = quadratic.prune(alpha, first, 3)
            on = np.flatnonzero(alpha < np.inf)
            weights = quadratic.minimum(alpha)[on]
            posterior = columns_set.posterior(on, quadratic.likelihood, alpha[on], weights, tol)
            functions.append(columns_set.function(on, posterior))
        for k, function in enumerate(functions):
            self.adopt(k, function)
        return functions

    def solution(self, functions: list[Function], n_iter: int, converged: bool) -> Solution:
        """Return the functions in terms of the kernel's own columns, in the order of X."""
        basis, columns = self._basis, all_columns(functions)
        columns = columns[np.argsort(basis.candidates[columns])]
        indices = basis.candidates[columns]
        weights = np.zeros((len(functions), len(columns) + 1))
        precisions, all_places, roots = np.full(weights.shape, np.inf), [], []
        for k, function in enumerate(functions):
            places = np.r_[0, 1 + np.searchsorted(indices, basis.candidates[function.columns])]
            weights[k, places], precisions[k, places], root = self._in_raw_units(function)
            all_places.append(np.sort(places))
            roots.append(np.ascontiguousarray(root[:, np.argsort(places)]))
        weights[:, 0] += self._observations.offset[:, 0]
        likelihoods = tuple(function.posterior.likelihood for function in functions)
        posterior = precisions, tuple(all_places), tuple(roots), self.log_evidence(functions)
        return Solution(basis.centres(columns), weights, likelihoods, *posterior, n_iter, converged)

    def _in_raw_units(self, function: Function) -> tuple[Floats, Floats, Floats]:
        """Return weights, precisions and covariance root for [1, the kernel's own columns].

        An absent intercept has weight 0, infinite precision and no variance.
        """
        shift, scale = self._basis.normalisation(function.columns, self._dictionary.centre)
        posterior = function.posterior
        weights, alpha, root = posterior.weights, posterior.alpha, posterior.root
        if not function.first:
            weights, alpha = np.r_[0.0, weights], np.r_[np.inf, alpha]
            root = np.pad(root, ((1, 0), (1, 0)))
        scale = np.r_[1.0, scale]
        with np.errstate(over="ignore", invalid="ignore"):
            weights, root = weights * scale, root * scale
            weights[0] -= weights[1:] @ shift
            root[:, 0] -= root[:, 1:] @ shift
            return weights, alpha / scale / scale, root
