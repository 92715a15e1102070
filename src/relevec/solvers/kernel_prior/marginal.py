"""The companion's evidence as a function of the kernel, and its exact gradient.

For landmarks Z with LL' = K_zz, the features of `ridge.py` are Ψ = L⁻¹K_zx (Nystrom's method).
With S_k the posterior covariance of output k and R the residuals,

    A = ∂F/∂Ψ = Σ_k S_k Ψ B_k − W'R + W'(g − ΛUΨ) + U'R.

Here Λ is the rows' Hessian, and g and U are as in `ridge.py`. Then ∂F/∂K_zx = L⁻ᵀA and
∂F/∂K_zz = −½ L⁻ᵀ(AΨ')L⁻¹, where AΨ' = Σ_k (I − S_k / c) − (W'W − W'U − U'W) / c.
"""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from relevec.kernels._tiles import KernelDesign
from relevec.kernels.gradient import level_gradient, width_and_centre_gradients
from relevec.kernels.kernel import Kernel
from relevec.linalg._design import StoredDesign
from relevec.linalg._products import WhitenedDesign, sandwich
from relevec.linalg.arrays import Floats, Matrix
from relevec.posterior.likelihoods.interface import Likelihood
from relevec.posterior.observations import Observations
from relevec.runtime.buffers import work_array
from relevec.solvers.kernel_prior.ridge import Ridge, RidgeFit

JITTER = 1e-13  # on the diagonal of K_zz: just above its rounding error


def whitener_of(gram: Floats) -> Floats:
    """Return L⁻¹, for the kernel matrix of some landmarks."""
    jitter = JITTER * gram[0, 0]
    while True:
        upper, failed = lapack.dpotrf((gram + jitter * np.eye(len(gram))).T, overwrite_a=True)
        if not failed:
            return lapack.dtrtri(upper, overwrite_c=True)[0].T
        jitter *= 100


class Marginal:
    """F on fixed rows and landmarks. Each fit starts from the last, and reuses its arrays."""

    def __init__(self, X: Matrix, landmarks: Matrix, observations: Observations) -> None:
        self.X, self.landmarks, self.observations = X, landmarks, observations
        shape = 3, landmarks.shape[0], X.shape[0]
        self._values, self._features, self._adjoint = work_array(shape)
        self.last: RidgeFit | None = None

    def ridge(self, kernel: Kernel) -> Ridge:
        Z, size = self.landmarks, len(self._values)
        self._kernel = kernel
        self._gram = KernelDesign(kernel, Z, Z).fill(np.empty((size, size)), True)
        self._whitener = whitener_of(self._gram)
        KernelDesign(kernel, Z, self.X).fill(self._values, False)
        WhitenedDesign(StoredDesign(self._values), self._whitener).write(self._features)
        return Ridge(StoredDesign(self._features), self.observations)

    def fit(self, kernel: Kernel, amplitude: float, likelihood: Likelihood) -> RidgeFit:
        self.last = self.ridge(kernel).fit(amplitude, likelihood, self.last)
        return self.last

    def gradient(self) -> tuple[Floats, Floats]:
        """Return that of the last fit's F in each log γ, and in its other parameters.

        Sparse points have one γ for all features.
        """
        fit, whitener = self.last, self._whitener
        assert fit is not None
        given, expansion, c = fit.observations, fit.expansion, fit.amplitude
        copies = given.n_outputs / len(fit.roots)  # outputs that each factor serves
        covariances = np.array([root.T @ root for root in fit.roots])
        scales = np.ascontiguousarray(copies * expansion.curvature[: len(covariances)])
        variances = sandwich(
            fit.features, whitener.T @ covariances, self._values, scales, self._adjoint
        )
        W, R = fit.weights / fit.noise**0.5, expansion.residual / fit.noise**0.5
        left, right, outer = W, -R, W.T @ W
        slope, U, drift = implicit = fit.implicit_terms(variances)
        if not given.likelihood.constant_curvature:
            left = np.vstack([W, U])
            right = np.vstack([slope - expansion.hessian_times(drift) - R, R])
            outer -= W.T @ U + U.T @ W
        # Minus half of AΨ'.
        inner = (copies * covariances.sum(axis=0) + outer) / (2 * c)
        inner.flat[:: len(inner) + 1] -= 0.5 * given.n_outputs
        nothing = np.zeros((1, len(inner)))
        widths = self._widths(self.X, left @ whitener, right, self._adjoint, self._values)
        widths += self._widths(
            self.landmarks, nothing, nothing, whitener.T @ inner @ whitener, self._gram
        )
        return widths, fit.gradient(variances, implicit)

    def _widths(
        self, points: Matrix, left: Floats, right: Floats, adjoint: Floats, values: Floats
    ) -> Floats:
        operands = self._kernel, self.landmarks, points, left, right, adjoint
        if sp.issparse(points):
            return np.array([level_gradient(*operands)])
        return width_and_centre_gradients(*operands, values)[0]
