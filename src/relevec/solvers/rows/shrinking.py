"""Many rows of several classes, of which each class is in doubt about few.

A class is then scored and refined on those rows alone, with a weighted sample of the rest, much
as an SVM's solver shrinks its problem (Joachims 1999). The joint mode that ends each sweep uses all
rows, so one that has gone wrong meanwhile is drawn for the next.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relevec.linalg.arrays import Indices
from relevec.posterior.laplace import RowSample
from relevec.solvers.rows.columns import WorkingSet
from relevec.solvers.rows.function import Function, all_columns
from relevec.solvers.rows.local import ROWS_PER_COLUMN, Rows
from relevec.solvers.rows.sampling import blend, sample_rows, smallest
from relevec.solvers.rows.sweep import Scores

LEAST_ROWS = 1500
MOST_SHARE = 0.4  # of the rows, beyond which shrinking saves nothing
_CANDIDATES = 200  # that a class draws; it also tries as many of the others' columns
_NOISE = 0.05  # the variance that sampling may add to a slope, as a share of its curvature


class ShrinkingRows(Rows):
    _shrunk: Sequence[RowSample] = ()  # each class's rows in this sweep

    def scores(self, functions: list[Function]) -> list[Scores]:
        self._shrunk, taken, found = (), all_columns(functions), []
        if self.exhaustive:
            return super().scores(functions)
        allowed = MOST_SHARE * self.n_rows * len(functions)
        for function in functions:
            shared = taken[smallest(-self._terms(function).curvature[taken], _CANDIDATES)]
            candidates = np.union1d(self.draw([function], _CANDIDATES), shared)
            found.append((function, candidates, sample := self._rows_for(function, candidates)))
            if (allowed := allowed - len(sample.rows)) < 0:
                return super().scores(functions)
        self._shrunk = self._samples = [sample for _, _, sample in found]
        return [self._sweeper.scores_within(*each) for each in found]

    def working_set(self, k: int, columns: Indices, around: Function | None = None) -> WorkingSet:
        if around is None or not self._shrunk:
            return super().working_set(k, columns, around)
        rows, factors = self._shrunk[k].rows, self._shrunk[k].factors
        given = self._observations.on_rows(rows).conditional(k, self._latent[:, rows])
        given = replace(given, weights=given.weights * factors, count=self.count)
        return WorkingSet(self._dictionary, columns, given, rows=rows)

    def adopt(self, k: int, function: Function) -> None:
        if len(self._terms(function).latent) == self.n_rows:
            super().adopt(k, function)
        else:
            design = self._dictionary.design(function.columns)
            self._latent[k] = design.combine(function.posterior.weights)

    def _rows_for(self, function: Function, candidates: Indices) -> RowSample:
        terms, centres = self._terms(function), np.union1d(candidates, function.columns)
        # The root reaches the rows that are safe now, but would be the first to go wrong.
        importance = blend(np.sqrt(np.abs(terms.residual) + terms.curvature))
        size = max(LEAST_ROWS, ROWS_PER_COLUMN * len(function.columns))
        uniform = self._random.uniform()
        while True:
            sample = sample_rows(importance, size, uniform, centres)
            noise = terms.residual[sample.rows] ** 2 @ (sample.factors * (sample.factors - 1))
            if size >= self.n_rows or noise <= _NOISE * terms.curvature.sum():
                return sample
            size *= 2
