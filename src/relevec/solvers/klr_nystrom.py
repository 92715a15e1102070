"""Kernel logistic regression on m landmarks: minimise Σ loss(b + K_nm a) + λ/2 a'K_mm a.

This equals ridge-penalised logistic regression on Nystrom features, which are never formed.
The preconditioner is the Hessian summed over a few times m rows, drawn by their curvature.
"""

import numpy as np

from relevec.kernels.basis import Basis
from relevec.kernels.landmarks import Landmarks
from relevec.linalg._design import AffineDesign, Design
from relevec.linalg._factor import Factor, factor_of
from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.likelihoods import Bernoulli, Expansion, Softmax
from relevec.posterior.newton_cg import Minimum, minimise
from relevec.runtime.memory import require_memory
from relevec.solvers.columns import cached
from relevec.solvers.klr_exact import indefinite_kernel
from relevec.solvers.klr_preconditioners import across_classes, has_moved
from relevec.solvers.problem import DenseFit, Options
from relevec.solvers.sampling import Dice, blend, sample_rows, smallest

RANKS = (256, 512, 1024, 2048, 4096)  # tried in turn when none is given
PILOT_ROWS = 50_000  # on which the rank is chosen, and a start found for more


class _Space:
    """A row of θ is [b, a × size], on the first `rank` landmarks and on `rows`; None means all."""

    def __init__(
        self, solver: "NystromSolver", rank: int, rows: Indices | None, penalty: float
    ) -> None:
        self.basis, self.dice, self.rows = solver.basis, solver.dice, rows
        self.columns, self.size = solver.landmarks.columns[:rank], solver.landmarks.size
        self.free = np.ones(len(self.columns) + 1)
        self.free[0] = solver.options.intercept
        self.design = cached(self._design(rows))
        gram = self.basis.raw(self.columns, self.columns).to_array() / self.size
        self.penalty = np.pad(gram * (penalty / self.size), ((1, 0), (1, 0)))
        self.factors: list[Factor] = []
        self._prepared_for: Floats | None = None

    def _design(self, rows: Indices | None) -> Design:
        zeros = np.zeros(len(self.columns))
        raw = self.basis.raw(self.columns, rows)
        return AffineDesign(raw, zeros, zeros + 1 / self.size, True, flush=True)

    def image(self, theta: Floats) -> Floats:
        return theta

    def latent(self, theta: Floats, image: Floats) -> Floats:
        return self.design.combine(theta)

    def adjoint(self, values: Floats) -> Floats:
        return self.design.correlate(values) * self.free

    def prior(self, theta: Floats) -> Floats:
        return theta @ self.penalty

    def prepare(self, expansion: Expansion) -> None:
        curvature = expansion.curvature
        if has_moved(curvature, self._prepared_for):
            self.factors.clear()
            self.factors.extend(self._factor(row) for row in curvature)
            self._prepared_for = curvature

    def _factor(self, curvature: Floats) -> Factor:
        rows = np.arange(self.basis.n_rows) if self.rows is None else self.rows
        # A landmark far from the rest is constrained by its own row and little else.
        own = np.flatnonzero(np.isin(rows, self.columns))
        size = max(2000, 3 * len(self.columns), len(rows) // 25)
        sample = sample_rows(blend(curvature), size, self.dice.roll()[rows], own)
        hessian = self._design(rows[sample.rows]).cross(curvature[sample.rows] * sample.factors)
        hessian[0, 1:] *= self.free[0]
        hessian += self.penalty
        return factor_of(hessian, 1e-12 * hessian.diagonal())

    def precondition(self, gradient: Floats) -> Floats:
        pairs = zip(self.factors, across_classes(gradient), strict=True)
        return across_classes(np.array([factor.solve(row) for factor, row in pairs])) * self.free


class NystromSolver:
    """Solves for one C after another, each from the last solution. A `rank` of None is chosen."""

    def __init__(
        self, basis: Basis, likelihood: Bernoulli | Softmax, options: Options, rank: int | None
    ) -> None:
        self.basis, self.likelihood, self.options = basis, likelihood, options
        self.ranks = RANKS if rank is None else (rank,)
        self.dice = Dice(options.seed, basis.canonical_rank(likelihood.labels, likelihood.weights))
        pool = self._draw(max(4000, 2 * self.ranks[-1]))
        self.landmarks = Landmarks(basis, pool, lambda: self.dice.roll()[pool])
        self._solutions: dict[int, Floats] = {}  # the last θ at each rank

    def solve(self, C: float) -> DenseFit:
        pilot = self._draw(PILOT_ROWS) if self.basis.n_rows > 2 * PILOT_ROWS else None
        total = self.likelihood.weights[slice(None) if pilot is None else pilot].sum()
        theta: Floats = np.zeros((self.likelihood.n_outputs, 1))
        before = np.inf
        for rank in self.ranks:
            self._grow(rank, C)
            minimum = self._minimise(rank, pilot, C, self._solutions.get(rank, theta))
            theta = self._solutions[rank] = minimum.theta
            # Done when doubling the rank gained under 0.001 nats a row and under 1%.
            gain, before = before - minimum.objective, minimum.objective
            if self.landmarks.rank < rank or gain < min(1e-3 * total, 0.01 * minimum.objective):
                break
        if pilot is not None:
            minimum = self._minimise(rank, None, C, theta)
        weights = minimum.theta.copy()
        weights[:, 1:] /= self.landmarks.size
        return DenseFit(self.landmarks.columns[:rank], weights, minimum.n_iter, minimum.converged)

    def _draw(self, count: int) -> Indices:
        return np.sort(smallest(self.dice.roll() / self.likelihood.weights, count))

    def _grow(self, rank: int, C: float) -> None:
        require_memory(
            8 * rank * (rank * (5 + 2 * self.likelihood.n_outputs) + 2 * len(self.landmarks.pool)),
            f"A Nystrom fit of rank {rank:,}",
            "Give n_components a smaller number.",
        )
        # The penalty holds a direction with less variance than this at zero.
        self.landmarks.grow(rank, floor=1e-3 / C / self.likelihood.weights.sum())
        if self.landmarks.indefinite:
            raise indefinite_kernel()
        self.landmarks.size = self.landmarks.size or 1.0

    def _minimise(self, rank: int, rows: Indices | None, C: float, start: Floats) -> Minimum:
        likelihood = self.likelihood if rows is None else self.likelihood.on_rows(rows)
        space = _Space(self, rank, rows, 1 / C)
        return minimise(
            space,
            likelihood,
            np.pad(start, ((0, 0), (0, len(space.free) - start.shape[1]))),
            # Far below what the low rank itself gives up.
            tol=self.options.tol * 1000 * likelihood.weights.sum(),
            max_iter=self.options.max_iter,
            report=self.options.report,
        )
