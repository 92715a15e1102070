"""What the solvers take and return."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from relevec.kernels.basis import Basis
from relevec.linalg._design import Design
from relevec.linalg.arrays import Floats, Indices
from relevec.posterior._newton import row_terms
from relevec.posterior.laplace import Posterior
from relevec.posterior.likelihoods import Gaussian, Likelihood, Softmax
from relevec.runtime.progress import Report, silent


@dataclass(frozen=True)
class Options:
    intercept: bool
    tol: float
    max_iter: int
    seed: int = 0
    report: Report = silent
    n_restarts: int = 0

    def report_on(self, likelihood: Likelihood, functions: list["Function"]) -> None:
        if self.report is not silent:
            evidence = total_evidence(likelihood, functions)
            self.report(vectors=len(all_columns(functions)), evidence=evidence)


@dataclass(frozen=True, eq=False)
class Function:
    """One latent function: its candidates, and a posterior over [intercept, their weights].

    The weights are those of the basis's scaled and, if `centred`, shifted columns.
    """

    columns: Indices
    posterior: Posterior
    centred: bool

    @property
    def intercept(self) -> bool:
        return len(self.posterior.alpha) > len(self.columns)

    def design(self, basis: Basis, rows: Indices | None = None) -> Design:
        return basis.design(self.columns, rows, centre=self.centred, intercept=self.intercept)

    def _credible_root(self, basis: Basis) -> Floats:
        """Return R, narrowed if the Gaussian spreads to where the labels rule the weights out.

        Averaging over a true posterior adds at most about half a nat for each weight to the
        training loss. With separable classes the Gaussian adds thousands, since the curvature
        at the mode says nothing of the cliff beside it. It is allowed one nat for each.
        """
        posterior, given = self.posterior, self.posterior.likelihood
        if isinstance(given, Gaussian) or not len(posterior.alpha):
            return posterior.root
        odds = posterior.mode.latent + (0 if given.offset is None else given.offset)
        spread = np.pi / 8 * self.design(basis).squared_norms(posterior.root)

        def loss(scale: float) -> float:
            averaged = odds / np.sqrt(1 + scale**2 * spread)
            return row_terms(averaged, given.targets, given.weights)[2].sum()

        allowed = loss(0) + len(posterior.alpha)
        if not loss(1) > allowed:
            return posterior.root
        return posterior.root * brentq(lambda scale: loss(scale) - allowed, 0, 1)

    def in_raw_units(self, basis: Basis) -> tuple[Floats, Floats, Floats]:
        """Return weights, precisions and covariance root for [1, the kernel's own columns].

        An absent intercept has weight 0, infinite precision and no variance.
        """
        shift, scale = basis.normalisation(self.columns, self.centred)
        weights, alpha = self.posterior.mode.weights, self.posterior.alpha
        root = self._credible_root(basis)
        if not self.intercept:
            weights, alpha = np.r_[0.0, weights], np.r_[np.inf, alpha]
            root = np.pad(root, ((1, 0), (1, 0)))
        scale = np.r_[1.0, scale]
        weights, root = weights * scale, root * scale
        weights[0] -= weights[1:] @ shift
        root[:, 0] -= root[:, 1:] @ shift
        with np.errstate(over="ignore"):
            return weights, alpha / scale / scale, root


@dataclass(frozen=True, eq=False)
class SparseFit:
    functions: list[Function]
    log_evidence: float
    n_iter: int
    converged: bool
    rank: Indices  # the rows' canonical one, for whatever is drawn from them next


@dataclass(frozen=True, eq=False)
class DenseFit:
    columns: Indices
    weights: Floats  # a row for each output: the intercept, then one for each column
    n_iter: int
    converged: bool


def all_columns(functions: list[Function]) -> Indices:
    return np.unique(np.concatenate([function.columns for function in functions]))


def total_evidence(likelihood: Likelihood, functions: list[Function]) -> float:
    posteriors = [function.posterior for function in functions]
    total = sum(posterior.log_evidence for posterior in posteriors)
    if isinstance(likelihood, Softmax):
        # Each class's evidence holds its own logistic loss, in place of the one joint loss.
        total += sum(posterior.mode.loss for posterior in posteriors)
        total -= likelihood.expand(np.array([p.mode.latent for p in posteriors])).loss
    return float(total)
