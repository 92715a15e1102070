"""The working-set solver's random choices: what to score, what to study, and on which rows."""

import numpy as np

from relevec.kernels.basis import SMALL, Basis
from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.laplace import RowSample
from relevec.solvers.columns import ColumnSet
from relevec.solvers.problem import Function
from relevec.solvers.sampling import Dice, blend, sample_rows, smallest
from relevec.solvers.sweep import Scores

CANDIDATES = 1000  # scored in a sweep, when there are too many to score all
PILOT_ROWS = 50_000
SAMPLE_ROWS = 3000
ROWS_PER_COLUMN = 8  # enough for a sampled Hessian that IRLS converges with in a few steps


def n_useful(function: Function) -> int:
    """Return how many useful candidates a working set takes: about as many as are active."""
    return min(max(len(function.columns), 64), 192)


class Selector:
    def __init__(self, basis: Basis, n_outputs: int, dice: Dice) -> None:
        self.basis, self.dice = basis, dice
        # Kernel columns on nearby rows can stand in for one another; features cannot.
        self.exhaustive = not basis.centred_on_rows or basis.n_rows <= SMALL
        self._spreads: list[Floats | float] = [1e-9] * n_outputs

    def pilot(self) -> RowSample | None:
        """Return rows on which to find most of the model first, if there are very many."""
        if self.exhaustive or self.basis.n_rows <= 1.5 * PILOT_ROWS:
            return None
        return sample_rows(np.ones(self.basis.n_rows), PILOT_ROWS, self.dice.roll())

    def candidates(self, functions: list[Function]) -> Indices:
        if self.exhaustive:
            return np.arange(self.basis.n_candidates)
        modes = [function.posterior.mode for function in functions]
        importance = blend(
            np.ones(self.basis.n_rows),
            np.sum([mode.curvature for mode in modes], axis=0),
            np.sum([mode.residual**2 for mode in modes], axis=0),
        )
        return np.sort(smallest(self.dice.roll() / importance, CANDIDATES))

    def samples(self, functions: list[Function], candidates: Indices) -> list[RowSample] | None:
        """Return the rows for each function's sweep, or None if sampling would save little."""
        size = max(SAMPLE_ROWS, ROWS_PER_COLUMN * max(len(f.columns) for f in functions))
        if self.exhaustive or size + len(candidates) > 0.7 * self.basis.n_rows:
            return None
        return [
            self._sample(k, f, size, np.union1d(candidates, f.columns))
            for k, f in enumerate(functions)
        ]

    def resample(self, output: int, function: Function, columns: ColumnSet) -> RowSample:
        """Return rows for a working set, by their leverage under the sample that it has now."""
        curvature = function.posterior.mode.curvature
        self._spreads[output] = columns.spreads(curvature, self.dice.generator)
        # Leverages sum to the number of columns, or to more if the present sample misses much.
        total = max(columns.size, np.minimum(curvature * self._spreads[output], 1).sum())
        size = max(SAMPLE_ROWS, int(ROWS_PER_COLUMN * total))
        return self._sample(output, function, size, columns.columns)

    def _sample(self, output: int, function: Function, size: int, centres: Indices) -> RowSample:
        """The `centres` are always drawn, since a narrow column may touch no other row."""
        mode = function.posterior.mode
        leverage = np.minimum(mode.curvature * self._spreads[output], 1)
        importance = blend(mode.curvature, leverage, leverage, mode.residual**2)
        return sample_rows(importance, size, self.dice.roll(), centres)

    def parallel(self, scores: Scores) -> bool:
        """Whether most candidates are nearly parallel to one another, or to the model's span."""
        # With many rows a fit ends sooner, while more of each candidate is still unspanned.
        novel = scores.novelty > (0.03 if self.exhaustive else 0.3)
        return 2 * int(np.count_nonzero(novel)) < len(novel) or self.basis.is_flat

    def newcomers(self, function: Function, scores: Scores, gains: Floats, n_novel: int) -> Indices:
        """Choose the candidates that join the active ones in a working set.

        The best are near-copies of one another, so half are drawn from all that are useful.
        Another `n_novel` are drawn for what they add to the span.
        """
        size, candidates = n_useful(function), scores.candidates
        if not self.basis.centred_on_rows:
            return candidates[smallest(np.where(scores.x > 0, -scores.x, np.inf), size)]
        useful = scores.x > 1
        best = smallest(np.where(useful, -gains, np.inf), size // 2)
        useful[best] = False
        drawn = smallest(np.where(useful, self.dice.roll()[candidates], np.inf), size - len(best))
        appeal = function.posterior.mode.curvature[candidates] * scores.novelty
        appeal[best] = appeal[drawn] = 0
        keys = np.full(len(candidates), np.inf)
        np.divide(self.dice.roll()[candidates], appeal, out=keys, where=appeal > 1e-200)
        novel = smallest(keys, n_novel)
        return candidates[np.concatenate([best, drawn, novel])]
