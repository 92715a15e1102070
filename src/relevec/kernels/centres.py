"""The columns of a model, by value, so that they can be evaluated on any rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from relevec.kernels.designs import AnyKernel, make_design
from relevec.linalg._design import AffineDesign, Design
from relevec.linalg.arrays import Floats, Indices, Matrix


@dataclass(frozen=True, eq=False)
class Centres:
    """Points at which a kernel is centred. Without a kernel they are the columns `indices` of X.

    With one, `indices` are the training rows that the points came from, or None if they moved.
    """

    kernel: AnyKernel
    indices: Indices | None
    points: Matrix

    def __len__(self) -> int:
        return self.points.shape[0] if self.indices is None else len(self.indices)

    def take(self, positions: Indices) -> Centres:
        return Centres(
            self.kernel,
            None if self.indices is None else self.indices[positions],
            self.points if self.kernel is None else self.points[positions],
        )

    def design(self, X: Matrix, rows: Indices | None = None) -> Design:
        columns = self.indices if self.kernel is None else None
        return make_design(self.kernel, self.points, X, columns, rows)

    @cached_property
    def _unchanged(self) -> tuple[Floats, Floats]:
        return np.zeros(len(self)), np.ones(len(self))

    def design_with_ones(self, X: Matrix, rows: Indices | None = None) -> Design:
        return AffineDesign(self.design(X, rows), *self._unchanged, True, flush=False)


def points_at(kernel: AnyKernel, X: Matrix, indices: Indices) -> Matrix:
    """Return the rows that a model keeps, in the types that compiled code reads in place."""
    points: Matrix = np.empty((0, 0)) if kernel is None else X[indices].astype(np.float64)
    if sp.issparse(points):
        points.indices = points.indices.astype(np.intp)
        points.indptr = points.indptr.astype(np.intp)
    return points
