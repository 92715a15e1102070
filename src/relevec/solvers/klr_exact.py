"""Exact kernel logistic regression: minimise Σ loss(b + Ka) + λ/2 a'Ka, with λ = 1 / C.

A row of θ is [b, a], with inner product b b' + a'Ka'. The preconditioner inverts the Hessian
exactly on the span of some landmarks, and takes it to be λ on the rest.
"""

import numpy as np

from relevec.kernels.basis import Basis
from relevec.kernels.kernel import Kernel
from relevec.kernels.landmarks import Landmarks
from relevec.linalg._design import StoredDesign
from relevec.linalg._factor import Factor, factor_of
from relevec.linalg.arrays import Floats, blocks
from relevec.posterior.likelihoods import Bernoulli, Expansion, Softmax
from relevec.posterior.newton_cg import minimise
from relevec.runtime.memory import require_memory
from relevec.solvers.problem import DenseFit, Options
from relevec.solvers.sampling import Dice


def indefinite_kernel() -> ValueError:
    return ValueError(
        "The kernel is indefinite on this data, so the penalised objective of "
        "KernelLogisticRegression has no minimum. Use RVC, which takes any kernel."
    )


def require_room(n_rows: int) -> None:
    require_memory(
        8 * n_rows * (n_rows + 4000.0),
        f"Exact kernel logistic regression on {n_rows:,} rows",
        "Use n_components='auto', or an integer rank.",
    )


def across_classes(theta: Floats) -> Floats:
    """Remove what all classes share, which softmax ignores and the penalty sets to zero."""
    return theta - theta.mean(axis=0) if len(theta) > 1 else theta


class ExactSolver:
    """Solves for one C after another, each from the last solution."""

    def __init__(self, basis: Basis, likelihood: Bernoulli | Softmax, options: Options) -> None:
        self.likelihood, self.options = likelihood, options
        self.matrix = basis.keep_matrix()
        self.kernel = StoredDesign(self.matrix)
        dice = Dice(options.seed, np.arange(basis.n_rows))
        self.landmarks = Landmarks(basis, np.arange(basis.n_rows), dice.roll)
        if not isinstance(basis.kernel, Kernel):
            self._require_symmetry()
        self.theta: Floats = np.zeros((likelihood.n_outputs, basis.n_rows + 1))
        self.penalty = np.nan
        self.factors: list[Factor] = []
        self._prepared_for: Floats | None = None

    def solve(self, C: float) -> DenseFit:
        self.penalty, self._prepared_for = 1 / C, None
        self._cover()
        options = self.options
        minimum = minimise(
            self,
            self.likelihood,
            self.theta,
            tol=options.tol * self.likelihood.weights.sum(),
            max_iter=options.max_iter,
            report=options.report,
        )
        self.theta = minimum.theta
        columns = np.arange(len(self.matrix))
        return DenseFit(columns, minimum.theta, minimum.n_iter, minimum.converged)

    def _require_symmetry(self) -> None:
        for part in blocks(len(self.matrix), len(self.matrix)):
            if (
                np.abs(self.matrix[part] - self.matrix[:, part].T).max()
                > 1e-5 * self.landmarks.size
            ):
                raise ValueError("The kernel matrix is not symmetric. Use RVC, which takes any.")

    def _cover(self) -> None:
        """Add landmarks until a Hessian on them costs about what it saves in CG steps."""
        landmarks, weights = self.landmarks, self.likelihood.weights
        most = int(min(0.3 * len(weights) + 200, 1500) / self.likelihood.n_outputs**0.33)

        def enough() -> bool:
            missed = weights @ landmarks.residual / (4 * self.penalty)
            return landmarks.rank >= max(128, float(missed))

        landmarks.grow(most, 0, enough)
        if landmarks.indefinite:
            raise indefinite_kernel()
        features = np.vstack(
            [np.full(len(weights), 1.0 * self.options.intercept), landmarks.features]
        )
        self.features, self.whitener = StoredDesign(features), landmarks.whitener()

    def image(self, theta: Floats) -> Floats:
        coefficients = theta[:, 1:]
        values = self.kernel.combine(coefficients)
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
        curvature = expansion.curvature
        if has_moved(curvature, self._prepared_for):
            prior = np.full(self.features.n_columns, self.penalty)
            prior[0] = not self.options.intercept
            self.factors = [factor_of(self.features.cross(row), prior) for row in curvature]
            self._prepared_for = curvature

    def precondition(self, gradient: Floats) -> Floats:
        gradient = across_classes(gradient)
        spanned = self.features.correlate(gradient[:, 1:])
        spanned[:, 0] = gradient[:, 0]
        solved = np.array([f.solve(row) for f, row in zip(self.factors, spanned, strict=True)])
        step = gradient / self.penalty
        step[:, 0] = solved[:, 0]
        step[:, 1 + self.landmarks.pivots] += (solved - spanned / self.penalty)[
            :, 1:
        ] @ self.whitener
        return across_classes(step)


def has_moved(curvature: Floats, earlier: Floats | None) -> bool:
    """Whether a preconditioner made for the earlier curvature is due to be made again."""
    return earlier is None or np.abs(curvature - earlier).sum() > 0.2 * curvature.sum()
