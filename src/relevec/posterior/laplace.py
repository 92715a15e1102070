"""The Gaussian approximation to the posterior of one latent function, and its evidence.

At the mode w, with H = Φ'BΦ + diag α and J the penalised loss,
    log evidence = −J + ½ Σ log α − ½ log det H.
A weight with α = 0 has a flat prior, and no log α term.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relevec.linalg._design import Design
from relevec.linalg.arrays import Floats, Indices
from relevec.posterior._newton import Newton
from relevec.posterior.likelihoods import Bernoulli, Gaussian, OneOutput


@dataclass(frozen=True, eq=False)
class RowSample:
    """Rows that stand for all of them when curvature is summed; `factors` are 1 / p(drawn)."""

    rows: Indices
    factors: Floats


@dataclass(frozen=True, eq=False)
class Posterior:
    likelihood: OneOutput
    alpha: Floats
    mode: Newton

    @cached_property
    def log_evidence(self) -> float:
        prior = np.log(self.alpha[self.alpha > 0]).sum()
        occam = 0.5 * (prior - self.mode.factor.log_determinant)
        return self.likelihood.log_normaliser - self.mode.objective + occam

    @cached_property
    def root(self) -> Floats:
        """R, where the covariance is R'R."""
        return self.mode.factor.root()

    @cached_property
    def variances(self) -> Floats:
        return self.mode.factor.inverse_diagonal()

    @property
    def n_determined(self) -> float:
        """How many weights the data determine, rather than the prior."""
        return len(self.alpha) - float(self.alpha @ self.variances)

    def adapted_likelihood(self) -> OneOutput:
        """Return the likelihood with its noise, if it has any to estimate, re-estimated."""
        if not isinstance(self.likelihood, Gaussian):
            return self.likelihood
        return self.likelihood.reestimated(self.mode.loss, self.n_determined)


def find_posterior(
    design: Design,
    likelihood: OneOutput,
    alpha: Floats,
    start: Floats,
    *,
    tol: float,
    max_iter: int = 100,
    sample: tuple[Design, RowSample] | None = None,
    cross: Floats | None = None,
) -> Posterior:
    """Run IRLS from `start`. Φ'BΦ is `cross` if given, else summed over `sample` or all rows."""
    logistic = isinstance(likelihood, Bernoulli)
    mode = Newton(
        design, logistic, likelihood.targets, likelihood.precisions, likelihood.offset, alpha, start
    )
    if cross is not None:
        mode.use_cross(cross)
    elif sample is not None:
        mode.use_sample(sample[0], sample[1].rows, sample[1].factors)
    mode.run(tol, max_iter)
    return Posterior(likelihood, alpha, mode)
