"""The public IRLS routine.

With design Φ, row weights W, curvatures B and precisions α, Newton's method factorises
Φ'BΦ + diag α. That squares the condition number of Φ, which a column far from its origin makes
large. Such a problem is solved again in a basis found by QR, which does not square it.

There is no single mode if the columns with flat priors are dependent or separate the classes.
Newton's method then still comes to rest, as the gains vanish, so that is tested apart.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from relevec.kernels.designs import make_design
from relevec.kernels.points import as_points, dense
from relevec.linalg._design import AffineDesign, CallbackDesign, Design, StoredDesign
from relevec.linalg.arrays import Floats, Matrix, as_real, as_vector, blocks
from relevec.posterior.laplace import find_posterior
from relevec.posterior.likelihoods.bernoulli import Bernoulli
from relevec.posterior.observations import Observations
from relevec.runtime.arguments import as_count, as_number
from relevec.runtime.memory import require_memory
from relevec.runtime.threads import threads

_INFLATION = 1e9  # beyond this, a variance from the Hessian's own factor has under seven digits
_COLLINEAR = 1e-13  # a share of the largest singular value that QR's rounding can account for
_UNBOUNDED = 1e11  # a whitened weight's variance is about 10 at a mode, and over 1e13 without one


@dataclass(frozen=True, eq=False)
class IRLSResult:
    """The posterior mode, with the Laplace approximation's covariance and log evidence.

    Attributes
    ----------
    weights : array of shape (m,)
        The mode.
    covariance : array of shape (m, m)
        The inverse of the Hessian of minus the log posterior there.
    log_evidence : float
        The log marginal likelihood, by Laplace's method.
    n_iter : int
        The number of Newton steps.
    converged : bool
        False if `max_iter` was reached, or if there is no single mode.

    Examples
    --------
    >>> from relevec import irls
    >>> result = irls([[1.0], [1.0]], [0, 1], alpha=0.5)
    >>> print(result.covariance.round(3))
    [[1.]]
    """

    weights: Floats
    covariance: Floats
    log_evidence: float
    n_iter: int
    converged: bool


def irls(
    design: Matrix,
    y: ArrayLike,
    alpha: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    start: ArrayLike | None = None,
    tol: float = 1e-16,
    max_iter: int = 100,
    n_threads: int | None = None,
) -> IRLSResult:
    """Find the mode of a logistic model whose weights have independent Gaussian priors.

    Parameters
    ----------
    design : array or sparse matrix of shape (n, m)
        The model is ``p(y = 1) = σ(design @ weights + offset)``.
    y : array of shape (n,)
        Zeros and ones, or shares in between.
    alpha : float or array of shape (m,)
        Prior precisions. Zero is a flat prior, which adds no term to the evidence. If the
        columns with flat priors are dependent or separate the classes, there is no single mode,
        and ``converged`` is false.
    sample_weight : array of shape (n,), optional
        The factor on each row's log-likelihood.
    offset : array of shape (n,), optional
        A fixed part of each row's log-odds.
    start : array of shape (m,), optional
        Weights to start from; by default zeros.
    tol : float
        Stop when a Newton step would gain at most this many nats.
    max_iter : int
        The most Newton steps. Reaching it leaves ``converged`` false.
    n_threads : int, optional
        By default, all the cores that the process may use.

    Returns
    -------
    result : IRLSResult
        The mode, its covariance and the log evidence. Check `converged`, since nothing warns.

    References
    ----------
    .. [1] C. M. Bishop, "Pattern Recognition and Machine Learning", Springer, 2006,
           sections 4.3.3 and 4.5.

    Examples
    --------
    >>> from relevec import irls
    >>> result = irls([[1.0], [1.0], [1.0], [1.0]], [1, 1, 1, 0], alpha=0.0)
    >>> print(result.weights.round(3), result.converged)  # log 3
    [1.099] True
    """
    design = as_points(design, "design")
    n, m = design.shape
    if as_real(y, "y").ndim != 1:
        raise ValueError(f"y must have shape ({n},), got {np.shape(y)}.")
    targets = as_vector(y, "y", n)
    if ((targets < 0) | (targets > 1)).any():
        raise ValueError("y must lie between 0 and 1.")
    weights = as_vector(1.0 if sample_weight is None else sample_weight, "sample_weight", n, 0)
    offsets = np.zeros(1) if offset is None else as_vector(offset, "offset", n)
    precisions = as_vector(alpha, "alpha", m, 0)
    first = as_vector(0.0 if start is None else start, "start", m)
    max_iter = as_count(max_iter, "max_iter", least=0)
    require_memory(64 * m * m, f"IRLS on {m:,} columns", "ARDClassifier keeps only a few.")

    tol, max_iter = as_number(tol, "tol", 0), min(max_iter, 2**30)

    # In units where no column or prior is large, the Hessian can neither overflow nor vanish.
    sizes = np.abs(_extremes(design)).max(axis=0)
    scale = 1 / np.maximum(np.maximum(sizes, np.sqrt(precisions)), 1e-300)
    flat = precisions == 0
    problem = _Problem(
        design,
        scale,
        np.maximum(precisions * scale * scale, np.where(flat, 0, 1e-300)),
        Observations(Bernoulli(), targets[None], weights, offsets[None], n),
    )
    with threads(n_threads):
        fit = _solve(problem.design(), problem, first / scale, tol, max_iter)
        sound = fit.inflation < _INFLATION
        has_mode = not flat.any() or (sound and _is_settled(problem, fit)) or _overlap(problem)
        if has_mode and not sound and (whitening := _whiten(problem)):
            fit = _solve_whitened(problem, whitening, first / scale, tol, max_iter)
        covariance = StoredDesign((fit.root * scale).T).cross(np.ones(m))
    # The evidence was computed in the scaled units, on which only flat priors depend.
    evidence = float(fit.log_evidence + np.log(scale[flat]).sum())
    if has_mode and not (np.isfinite(evidence) and np.isfinite(covariance).all()):
        raise ValueError("The posterior overflows: rescale design, or give alpha larger values.")
    converged = fit.converged and has_mode
    return IRLSResult(fit.weights * scale, covariance, evidence, fit.n_iter, converged)


def _extremes(design: Matrix) -> Floats:
    """Return each column's least and greatest entries, shape (2, columns)."""
    if design.shape[0] == 0:
        return np.zeros((2, design.shape[1]))
    return np.array([dense(x).ravel() for x in (design.min(axis=0), design.max(axis=0))], float)


@dataclass(frozen=True, eq=False)
class _Problem:
    """Φ is ``matrix * scale``, and `alpha` is in Φ's units."""

    matrix: Matrix
    scale: Floats
    alpha: Floats
    given: Observations

    def design(self) -> Design:
        raw = make_design(None, None, self.matrix)
        return AffineDesign(raw, np.zeros(len(self.scale)), self.scale, False, flush=False)

    def rows(self, part: slice, origin: Floats | float = 0.0) -> Floats:
        return (dense(self.matrix[part]) - origin) * self.scale

    def design_times(self, T: Floats) -> Design:
        """Return ΦT, made a tile at a time so that a sparse Φ is never dense as a whole."""
        # Taking out a distant origin is exact, and leaves one rounding that all rows share.
        # Otherwise each row's own would break the ties on which a mode's existence can hang.
        origin = np.clip(0, *_extremes(self.matrix))
        shift = (origin * self.scale) @ T
        return CallbackDesign(
            lambda part: (self.rows(part, origin) @ T + shift).T, len(T), self.matrix.shape[0]
        )


@dataclass(frozen=True, eq=False)
class _Fit:
    weights: Floats
    root: Floats  # the covariance is root' root
    log_evidence: float
    n_iter: int
    converged: bool
    inflation: float  # the largest factor by which collinearity raises a weight's variance


def _solve(design: Design, problem: _Problem, start: Floats, tol: float, max_iter: int) -> _Fit:
    alpha = problem.alpha
    mode, _ = find_posterior(design, problem.given, alpha, start, tol=tol, max_iter=max_iter)
    root = mode.root
    diagonal = mode.cross.diagonal() + alpha
    inflation = (root**2 * diagonal).sum(axis=0).max() if diagonal.min() > 1e-200 else np.inf
    return _Fit(mode.weights, root, mode.log_evidence, mode.n_iter, mode.converged, inflation)


def _whiten(problem: _Problem) -> tuple[Floats, Floats] | None:
    """Return T and its inverse with T'(Φ'WΦ + diag α)T = I, or None if that sum is singular."""
    triangle, roots = np.diag(np.sqrt(problem.alpha)), np.sqrt(problem.given.weights)
    width = problem.matrix.shape[1]
    for part in blocks(len(roots), width, max(2**20, width**2)):
        stack = np.vstack([triangle, roots[part, None] * problem.rows(part)])
        triangle = np.asarray(np.linalg.qr(stack, mode="r"))
    norms = np.asarray(np.hypot.reduce(triangle, axis=0))
    if not norms.all():
        return None
    _, values, axes = np.linalg.svd(triangle / norms)
    if values[-1] < _COLLINEAR * values[0]:
        return None
    return axes.T / values / norms[:, None], values[:, None] * axes * norms


def _solve_whitened(
    problem: _Problem, whitening: tuple[Floats, Floats], start: Floats, tol: float, max_iter: int
) -> _Fit:
    """Solve for v with w = Tv, where T is rotated until the priors on v are independent too."""
    (T, inverse), proper = whitening, problem.alpha > 0
    _, values, axes = np.linalg.svd(np.sqrt(problem.alpha[proper, None]) * T[proper])
    alpha = np.pad(np.maximum(values**2, 1e-300), (0, len(T) - len(values)))
    T, start = T @ axes.T, axes @ (inverse @ start)
    fit = _solve(problem.design_times(T), replace(problem, alpha=alpha), start, tol, max_iter)
    priors = np.log(problem.alpha[proper]).sum() - np.log(alpha[alpha > 0]).sum()
    evidence = fit.log_evidence + priors / 2 + np.linalg.slogdet(T)[1]
    return replace(fit, weights=T @ fit.weights, root=fit.root @ T.T, log_evidence=evidence)


def _is_settled(problem: _Problem, fit: _Fit) -> bool:
    """Whether one more Newton step barely moves any row, which proves that there is a mode.

    The residuals r − BΦ·step are orthogonal to the flat columns. If no latent value moves by 1,
    each keeps the sign of its r, and so no combination of those columns separates the classes.
    """
    design, given = problem.design(), problem.given
    latent = design.combine(fit.weights) + given.offset[0]
    up, down = expit(latent), expit(-latent)
    with np.errstate(under="ignore"):
        residual = given.weights * (given.targets[0] * down - (1 - given.targets[0]) * up)
        gradient = design.correlate(residual) - problem.alpha * fit.weights
        moves = design.combine(fit.root.T @ (fit.root @ gradient))
        return bool((np.abs(moves[given.weights * up * down > 0]) < 0.5).all())


def _overlap(problem: _Problem) -> bool:
    """Whether the flat columns are independent, and no combination of them separates the classes.

    Neither depends on the other columns, the offsets, or the sizes of weights and shares. Without
    those, a separating direction loses all its curvature as Newton's method follows it.
    """
    flat, targets = np.flatnonzero(problem.alpha == 0), problem.given.targets[0]
    targets = np.where((targets > 0) & (targets < 1), 0.5, targets)
    given = Observations.of(Bernoulli(), targets, 1.0 * (problem.given.weights > 0))
    zeros = np.zeros(len(flat))
    plain = _Problem(problem.matrix[:, flat], problem.scale[flat], zeros, given)
    if (whitening := _whiten(plain)) is None:
        return False
    fit = _solve(plain.design_times(whitening[0]), plain, zeros, 1e-16, 200)
    return fit.converged and bool(np.abs(fit.root).max() < _UNBOUNDED**0.5)
