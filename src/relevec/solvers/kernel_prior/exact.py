"""Exact kernel logistic regression: minimise Σ loss(b + Ka) + λ/2 a'Ka, with λ = 1 / C.

A row of θ is [b, a], with inner product b b' + a'Ka'.
"""

import numpy as np

from relevec.kernels.basis import Basis
from relevec.kernels.kernel import Kernel
from relevec.kernels.landmarks import Landmarks
from relevec.linalg._design import StoredDesign
from relevec.linalg._products import symmetric_product
from relevec.linalg.arrays import Floats, Indices, blocks
from relevec.posterior.likelihoods.interface import Expansion
from relevec.posterior.newton_cg import minimise
from relevec.posterior.observations import Observations
from relevec.runtime.memory import require_memory
from relevec.solvers.kernel_prior.preconditioners import Direct, LowRank
from relevec.solvers.options import Options
from relevec.solvers.rows.sampling import RowRandom
from relevec.solvers.solution import Solution, dense_solution

DIRECT_ROWS = 8000  # the largest direct factor, of 0.5 GiB


def indefinite_kernel() -> ValueError:
    return ValueError(
        "The kernel is indefinite on this data, so the penalised objective of "
        "KernelLogisticRegression has no minimum. Use RVC, which takes any kernel."
    )


def require_room(n_rows: int) -> None:
    require_memory(
        8.0 * (n_rows**2 + max(4000 * n_rows, min(n_rows, DIRECT_ROWS) ** 2)),
        f"Exact kernel logistic regression on {n_rows:,} rows",
        "Use n_components='auto', or an integer rank.",
    )


class ExactSolver:
    """Solves for one C after another, each from the last solution."""

    def __init__(self, basis: Basis, observations: Observations, options: Options) -> None:
        self.basis, self.observations, self.options = basis, observations, options
        self.matrix = basis.keep_matrix()
        self.kernel = StoredDesign(self.matrix)
        random = RowRandom(options.seed, np.arange(basis.n_rows))
        self.landmarks = Landmarks(basis, np.arange(basis.n_rows), random.uniform)
        if not isinstance(basis.kernel, Kernel):
            self._require_symmetry()
        self.theta: Floats = np.zeros((observations.n_outputs, basis.n_rows + 1))
        self.penalty, self.cg_steps = np.nan, 0.0
        self.inverse: LowRank | Direct

    def resume(self, matches: Indices, weights: Floats) -> None:
        """Start from an earlier model's weights, on the rows that match its centres, if better."""
        theta, found = np.zeros_like(self.theta), matches >= 0
        np.add.at(theta.T, 1 + matches[found], weights[:, 1:][:, found].T)
        theta[:, 0] = self.options.intercept * weights[:, 0]
        losses = [
            self.observations.expand(self.latent(x, self.image(x))).loss
            for x in (self.theta, theta)
        ]
        self.theta = theta if losses[1] < losses[0] else self.theta

    def solve(self, C: float) -> Solution:
        weaker, self.penalty, options = self.penalty >= 1 / C, 1 / C, self.options
        if weaker and isinstance(self.inverse, Direct):
            self.cg_steps = np.inf  # so that it is factorised again at once
        else:
            self._cover()
            self.inverse = LowRank(self.landmarks, self.penalty, options.intercept)
            self.cg_steps = 0
        minimum = minimise(
            self,
            self.observations,
            self.theta,
            tol=options.tol * self.observations.weights.sum(),
            max_iter=options.max_iter,
            report=options.report,
        )
        self.theta = minimum.theta
        columns = np.arange(len(self.matrix))
        return dense_solution(self.basis, columns, minimum.theta, minimum.n_iter, minimum.converged)

    def _require_symmetry(self) -> None:
        for part in blocks(len(self.matrix), len(self.matrix)):
            if (
                np.abs(self.matrix[part] - self.matrix[:, part].T).max()
                > 1e-5 * self.landmarks.size
            ):
                raise ValueError("The kernel matrix is not symmetric. Use RVC, which takes any.")

    def _cover(self) -> None:
        """Add landmarks until a Hessian on them costs about what it saves in CG steps."""
        landmarks, weights = self.landmarks, self.observations.weights
        most = int(min(0.3 * len(weights) + 200, 1500) / self.observations.n_outputs**0.33)

        def enough() -> bool:
            missed = weights @ landmarks.residual / (4 * self.penalty)
            return landmarks.rank >= max(128, float(missed))

        landmarks.grow(most, 0, enough)
        if landmarks.indefinite:
            raise indefinite_kernel()

    def image(self, theta: Floats) -> Floats:
        coefficients = theta[:, 1:]
        values = symmetric_product(self.kernel, coefficients)
        rounding = 1e-5 * self.landmarks.size * np.vdot(coefficients, coefficients)
        if np.vdot(coefficients, values) < -rounding:
            raise indefinite_kernel()
        return np.hstack([theta[:, :1], values])

    def latent(self, theta: Floats, image: Floats) -> Floats:
        return image[:, :1] + image[:, 1:]

    def adjoint(self, values: Floats) -> Floats:
        return np.hstack([values.sum(axis=1, keepdims=True) * self.options.intercept, values])

    def prior(self, theta: Floats) -> Floats:
        return np.hstack([np.zeros((len(theta), 1)), self.penalty * theta[:, 1:]])

    def prepare(self, expansion: Expansion) -> None:
        """Factorise directly whenever CG has cost as much as that would."""
        curvature = expansion.curvature
        rows = np.flatnonzero(curvature[0] * self.landmarks.size > 0.01 * self.penalty)
        # A CG step waits on memory, so each kernel entry costs about 30 operations.
        price = max(12, len(rows) ** 3 / 3 / (30 * self.matrix.size))
        if len(curvature) == 1 and 0 < len(rows) <= DIRECT_ROWS and self.cg_steps > price:
            del self.inverse  # never hold two
            self.inverse, self.cg_steps = (
                Direct(self.matrix, rows, curvature[0], self.penalty, self.options.intercept),
                0,
            )
        elif isinstance(self.inverse, LowRank):
            self.inverse.prepare(curvature)
            self.cg_steps = 0

    def precondition(self, gradient: Floats) -> Floats:
        self.cg_steps += 1 if isinstance(self.inverse, LowRank) else 2
        return self.inverse(gradient)
