"""Kernel logistic regression on m landmarks: minimise Σ loss(b + K_nm a) + λ/2 a'K_mm a.

This equals ridge-penalised logistic regression on Nystrom features, which are never formed.
The preconditioner is the Hessian on the leading landmarks, summed over a few rows for each, drawn
by their curvature. What later landmarks add is faint, so there it is the penalty alone.

The exact solution is C Σ r_i k(x_i, ·), so rows with no residual r add nothing to it. The rank is
doubled, and the new landmarks are drawn by the last fit's residuals, which halves the rank needed.
"""

from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from relevec.kernels.basis import Basis
from relevec.kernels.landmarks import Landmarks
from relevec.linalg._design import AffineDesign, Design, StoredDesign
from relevec.linalg._factor import Factor, factor_of
from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.likelihoods.interface import Expansion
from relevec.posterior.newton_cg import minimise
from relevec.posterior.observations import Observations
from relevec.runtime.memory import require_memory
from relevec.solvers.kernel_prior.exact import indefinite_kernel
from relevec.solvers.kernel_prior.preconditioners import across_classes, has_moved
from relevec.solvers.options import Options
from relevec.solvers.rows.columns import cached
from relevec.solvers.rows.sampling import RowRandom, blend, sample_rows
from relevec.solvers.solution import Solution, dense_solution

RANKS = (256, 512, 1024, 2048, 4096)  # tried in turn
LEADING = 2048  # landmarks, for two classes; more classes have a Hessian each, and so fewer
POOL = 2000  # rows among which landmarks are sought, at least
_EVEN_SHARE = 0.02  # of the chance to be drawn, which no residual decides


class _Space:
    """A row of θ is [b, a × peak], where peak is the kernel's largest value."""

    def __init__(
        self,
        landmarks: Landmarks,
        random: RowRandom,
        penalty: float,
        intercept: bool,
        n_outputs: int,
    ) -> None:
        self.basis, self.random = landmarks.basis, random
        self.columns, self.peak = landmarks.columns, landmarks.size or 1.0
        self.free = np.ones(len(self.columns) + 1)  # 0 where θ is held at zero
        self.free[0] = intercept
        self.design = cached(self._design(self.columns, None))
        self.gram = self.basis.raw(self.columns, self.columns).to_array()
        self.penalty = penalty
        self.leading = self.columns[: int(LEADING / n_outputs**0.4)]
        self.upper = landmarks.features[:, landmarks.pivots]  # the Cholesky factor of `gram`
        self.factors: list[Factor] = []
        self._prepared_for: Floats | None = None

    def _design(self, columns: Indices, rows: Indices | None) -> Design:
        zeros, raw = np.zeros(len(columns)), self.basis.raw(columns, rows)
        return AffineDesign(raw, zeros, zeros + 1 / self.peak, True, flush=True)

    def image(self, theta: Floats) -> Floats:
        return theta

    def latent(self, theta: Floats, image: Floats) -> Floats:
        return self.design.combine(theta)

    def adjoint(self, values: Floats) -> Floats:
        return self.design.correlate(values) * self.free

    def prior(self, theta: Floats) -> Floats:
        pull = StoredDesign(self.gram).correlate(theta[:, 1:] / self.peak) * self.penalty
        return np.c_[np.zeros(len(theta)), pull / self.peak]

    def prepare(self, expansion: Expansion) -> None:
        curvature = expansion.curvature
        if has_moved(curvature, self._prepared_for):
            self.factors.clear()
            self.factors.extend(self._factor(row) for row in curvature)
            self._prepared_for = curvature

    def _factor(self, curvature: Floats) -> Factor:
        count = len(self.leading)
        size = max(2000, 3 * count, self.basis.n_rows // 25)
        # A landmark far from the rest is constrained by its own row and little else.
        sample = sample_rows(blend(curvature), size, self.random.uniform(), self.leading)
        design = self._design(self.leading, sample.rows)
        hessian = design.cross(sample.weigh(curvature))
        hessian[0, 1:] *= self.free[0]
        hessian[1:, 1:] += self.gram[:count, :count] / self.peak * (self.penalty / self.peak)
        return factor_of(hessian, 1e-12 * hessian.diagonal())

    def precondition(self, gradient: Floats) -> Floats:
        gradient, step, count = across_classes(gradient), 0 * gradient, len(self.leading)
        if count < len(self.columns):
            solve = partial(solve_triangular, self.upper, check_finite=False)
            faint = solve(self.peak * gradient[:, 1:].T, trans="T")
            faint[:count] = 0
            step[:, 1:] = solve(faint / self.penalty).T * self.peak
        for factor, row, part in zip(self.factors, gradient, step, strict=True):
            part[: count + 1] += factor.solve(row[: count + 1])
        return across_classes(step) * self.free


def fit_nystrom(
    basis: Basis, observations: Observations, options: Options, rank: int | None, C: float
) -> Solution:
    """A `rank` of None is chosen."""
    given, total = observations, observations.weights.sum()
    random = RowRandom(options.seed, basis.canonical_rank(given.labels, given.weights))
    ranks = RANKS if rank is None else (*(each for each in RANKS if 2 * each <= rank), rank)
    columns: Indices = np.arange(0)
    weights: Floats = np.zeros((given.n_outputs, 1))
    importance, before = given.weights, np.inf
    _require_room(rank or 0)
    for count in ranks:
        _require_room(count)
        # The penalty holds a direction with less variance than this at zero.
        landmarks = _extended(basis, columns, count, importance, random, 1e-3 / C / total)
        space = _Space(landmarks, random, 1 / C, options.intercept, given.n_outputs)
        # Rounding may have dropped an old landmark, so the last function is projected.
        spanned = weights[:, 1:] @ landmarks.features[:, np.searchsorted(landmarks.pool, columns)].T
        minimum = minimise(
            space,
            given,
            np.c_[weights[:, 0], space.peak * landmarks.weights_of(spanned)],
            tol=options.tol * 1000 * total,  # far below what the low rank itself gives up
            max_iter=options.max_iter,
            report=options.report,
        )
        columns, weights = landmarks.columns, minimum.theta.copy()
        weights[:, 1:] /= space.peak
        del landmarks, space
        # Done when doubling the rank gained under 0.001 nats a row and under 1%.
        gain, before = before - minimum.objective, minimum.objective
        if rank is None and gain < min(1e-3 * total, 0.01 * minimum.objective):
            break
        importance = np.abs(given.expand(minimum.latent).residual).sum(axis=0)
        importance += _EVEN_SHARE * (importance.sum() / total or 1) * given.weights
    return dense_solution(basis, columns, weights, minimum.n_iter, minimum.converged)


def _require_room(rank: int) -> None:
    require_memory(
        8 * rank * (rank * 4 + 2 * max(POOL, 2 * rank)),
        f"A Nystrom fit of rank {rank:,}",
        "Give n_components a smaller number.",
    )


def _extended(
    basis: Basis, columns: Indices, rank: int, importance: Floats, random: RowRandom, floor: float
) -> Landmarks:
    """Return landmarks that begin with `columns`, and go on with rows drawn by `importance`."""
    pool = np.union1d(random.choose(max(POOL, 2 * rank), importance), columns)
    landmarks = Landmarks(basis, pool, lambda: random.uniform() / importance)
    landmarks.grow(len(columns), 0, among=columns)
    landmarks.grow(rank, floor)
    if landmarks.indefinite:
        raise indefinite_kernel()
    return landmarks
