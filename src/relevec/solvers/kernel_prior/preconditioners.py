"""Two approximate inverses of exact kernel logistic regression's Hessian.

A row of θ is [b, a]. In the kernel's inner product the Hessian maps a to (BK + λ) a, where B
holds each row's curvature. `LowRank` is cheap, and enough unless the penalty λ is weak and the
kernel's spectrum decays slowly. `Direct` is for then.
"""

import numpy as np

from relevec.kernels.landmarks import Landmarks
from relevec.linalg._design import StoredDesign
from relevec.linalg._factor import Factor, factor_of
from relevec.linalg.arrays import Floats, Indices


def across_classes(theta: Floats) -> Floats:
    """Remove what all classes share, which softmax ignores and the penalty sets to zero."""
    return theta - theta.mean(axis=0) if len(theta) > 1 else theta


def has_moved(curvature: Floats, earlier: Floats | None) -> bool:
    """Whether a preconditioner made for the earlier curvature is due to be made again."""
    return earlier is None or bool(np.abs(curvature - earlier).sum() > 0.2 * curvature.sum())


class LowRank:
    """Exact on the span of the landmarks, and 1 / λ on the rest."""

    def __init__(self, landmarks: Landmarks, penalty: float, intercept: bool) -> None:
        self.pivots, self.whitener = landmarks.pivots, landmarks.whitener()
        self.penalty, self.intercept = penalty, intercept
        ones = np.full(len(landmarks.pool), float(intercept))
        self.features = StoredDesign(np.vstack([ones, landmarks.features]))
        self.factors: list[Factor] = []
        self._prepared_for: Floats | None = None

    def prepare(self, curvature: Floats) -> None:
        if has_moved(curvature, self._prepared_for):
            prior = np.full(self.features.n_columns, self.penalty)
            prior[0] = not self.intercept
            self.factors = [factor_of(self.features.cross(row), prior) for row in curvature]
            self._prepared_for = curvature

    def __call__(self, gradient: Floats) -> Floats:
        gradient = across_classes(gradient)
        spanned = self.features.correlate(gradient[:, 1:])
        spanned[:, 0] = gradient[:, 0]
        solved = np.array([f.solve(row) for f, row in zip(self.factors, spanned, strict=True)])
        correction = solved - spanned / self.penalty
        step = gradient / self.penalty
        step[:, 0] = solved[:, 0]
        step[:, 1 + self.pivots] += correction[:, 1:] @ self.whitener
        return across_classes(step)


class Direct:
    """For two classes: exact if only `rows` have any curvature.

    By Woodbury's identity, (BK + λ)⁻¹ = (I − (K + λ/B)⁻¹ K) / λ, the inner inverse over `rows`.
    """

    def __init__(
        self, matrix: Floats, rows: Indices, curvature: Floats, penalty: float, intercept: bool
    ) -> None:
        self.rows, self.penalty = rows, penalty
        self.kernel = StoredDesign(matrix, rows)
        slack = np.zeros(len(matrix))
        slack[rows] = penalty / curvature[rows]
        self.factor = factor_of(matrix, slack, rows)
        # (BK + λ)⁻¹ B 1 on `rows`: how a gives way to a unit change of the intercept.
        self.yielding = self.factor.solve(np.ones(len(rows))) if intercept else None

    def __call__(self, gradient: Floats) -> Floats:
        step = gradient[0].copy()
        taken = self.factor.solve(self.kernel.correlate(step[1:]))
        step[1 + self.rows] -= taken
        step /= self.penalty
        if self.yielding is not None:
            step[0] = (gradient[0, 0] - taken.sum()) / (self.penalty * self.yielding.sum())
            step[1 + self.rows] -= step[0] * self.yielding
        return step[None]
