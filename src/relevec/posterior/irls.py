"""The public IRLS routine."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from relevec.kernels.designs import make_design
from relevec.kernels.points import as_points
from relevec.linalg._design import AffineDesign, StoredDesign
from relevec.linalg.arrays import Floats, Matrix, as_real, as_vector
from relevec.posterior.laplace import find_posterior
from relevec.posterior.likelihoods import Bernoulli
from relevec.runtime.arguments import as_count, as_number
from relevec.runtime.memory import require_memory
from relevec.runtime.threads import threads


@dataclass(frozen=True, eq=False)
class IRLSResult:
    """The posterior mode, with the Laplace approximation's covariance and log evidence."""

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
        Prior precisions. Zero is a flat prior, which adds no term to the evidence.
    sample_weight, offset : arrays of shape (n,), optional
    start : array of shape (m,), optional
        Weights to start from; by default zeros.
    tol : float
        Stop when a Newton step would gain at most this many nats.
    max_iter : int
        The most Newton steps. Reaching it leaves ``converged`` false.
    n_threads : int, optional
        By default, all the cores that the process may use.
    """
    design = as_points(design, "design")
    n, m = design.shape
    if as_real(y, "y").ndim != 1:
        raise ValueError(f"y must have shape ({n},), got {np.shape(y)}.")
    targets = as_vector(y, "y", n)
    if ((targets < 0) | (targets > 1)).any():
        raise ValueError("y must lie between 0 and 1.")
    weights = as_vector(1.0 if sample_weight is None else sample_weight, "sample_weight", n, 0)
    offsets = None if offset is None else as_vector(offset, "offset", n)
    precisions = as_vector(alpha, "alpha", m, 0)
    first = as_vector(0.0 if start is None else start, "start", m)
    max_iter = as_count(max_iter, "max_iter", least=0)
    require_memory(64 * m * m, f"IRLS on {m:,} columns", "ARDClassifier keeps only a few.")

    # In units where no column or prior is large, the Hessian can neither overflow nor vanish.
    scale = 1 / np.maximum(np.maximum(_column_sizes(design), np.sqrt(precisions)), 1e-300)
    with threads(n_threads):
        posterior = find_posterior(
            AffineDesign(make_design(None, None, design), np.zeros(m), scale, False, flush=False),
            Bernoulli(targets, weights, offsets),
            np.maximum(precisions * scale * scale, np.where(precisions > 0, 1e-300, 0)),
            first / scale,
            tol=as_number(tol, "tol", 0),
            max_iter=min(max_iter, 2**30),
        )
        root, mode = posterior.root * scale, posterior.mode
        covariance = StoredDesign(root.T).cross(np.ones(m))
    # The evidence was computed in the scaled units, on which only flat priors depend.
    evidence = float(posterior.log_evidence + np.log(scale[precisions == 0]).sum())
    if not (np.isfinite(evidence) and np.isfinite(covariance).all()):
        raise ValueError("The posterior overflows: rescale design, or give alpha larger values.")
    return IRLSResult(mode.weights * scale, covariance, evidence, mode.n_iter, mode.converged)


def _column_sizes(design: Matrix) -> Floats:
    if design.shape[0] == 0:
        return np.zeros(design.shape[1])
    if sp.issparse(design):
        return abs(design).max(axis=0).toarray().ravel().astype(np.float64)
    return np.maximum(design.max(axis=0), -design.min(axis=0), dtype=np.float64)
