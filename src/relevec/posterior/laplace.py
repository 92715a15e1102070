"""The Gaussian approximation to the posterior of one latent function, and its evidence.

At the mode w, with H = Φ'BΦ + diag α and J the penalised loss,
    log evidence = −J + ½ Σ log α − ½ log det H.
A weight with α = 0 has a flat prior, and no log α term.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relevec.linalg._design import Design
from relevec.linalg._factor import Factor
from relevec.linalg.arrays import Floats, Indices
from relevec.posterior._newton import CallbackNewton, Newton, RowsNewton
from relevec.posterior.likelihoods.interface import Likelihood
from relevec.posterior.observations import Observations


@dataclass(frozen=True, eq=False)
class RowSample:
    """Rows that stand for all of them when curvature is summed; `factors` are 1 / p(drawn)."""

    rows: Indices
    factors: Floats

    def weigh(self, values: Floats) -> Floats:
        """Return the drawn rows' values, scaled so that their sum estimates that of all."""
        return values[self.rows] * self.factors


@dataclass(frozen=True, eq=False)
class RowTerms:
    """What a posterior's mode gives on each row. `latent` leaves out the offset."""

    latent: Floats
    residual: Floats
    curvature: Floats


@dataclass(frozen=True, eq=False)
class Posterior:
    """Everything here has the size of the model, and nothing that of the rows."""

    likelihood: Likelihood
    count: float  # of observations
    alpha: Floats
    weights: Floats
    next_weights: Floats  # after the Newton step that was too small to take
    cross: Floats  # Φ'BΦ
    factor: Factor
    loss: float
    n_iter: int
    converged: bool
    is_sampled: bool = False  # whether `cross` was summed over a sample of the rows

    @cached_property
    def log_evidence(self) -> float:
        prior = np.log(self.alpha[self.alpha > 0]).sum() - self.alpha @ self.weights**2
        occam = 0.5 * float(prior - self.factor.log_determinant)
        return self.likelihood.log_normaliser(self.count) - self.loss + occam

    @cached_property
    def root(self) -> Floats:
        """R, where the covariance is R'R."""
        return self.factor.root()

    @cached_property
    def variances(self) -> Floats:
        return self.factor.inverse_diagonal()

    @cached_property
    def adapted_likelihood(self) -> Likelihood:
        """The likelihood with its noise, if it has any to estimate, re-estimated."""
        if not self.likelihood.quadratic:
            return self.likelihood
        n_determined = len(self.alpha) - float(self.alpha @ self.variances)
        return self.likelihood.reestimated(self.loss, self.count - n_determined)


def find_posterior(
    design: Design,
    given: Observations,
    alpha: Floats,
    start: Floats,
    *,
    tol: float,
    max_iter: int = 100,
    sample: tuple[Design, RowSample] | None = None,
    cross: Floats | None = None,
) -> tuple[Posterior, RowTerms]:
    """Run IRLS from `start`. Φ'BΦ is `cross` if given, else summed over `sample` or all rows."""
    likelihood, terms = given.likelihood, RowTerms(*np.empty((3, design.n_rows)))
    mode: Newton
    if likelihood.compiled is None:
        mode = _interpreted(design, given, alpha, start, terms, sample)
    else:
        weights = given.weights * likelihood.precision
        mode = RowsNewton(
            design, likelihood.compiled, given.targets[0], weights, given.offset[0], terms, alpha,
            start,
        )  # fmt: skip
        if sample is not None:
            mode.use_sample(sample[0], sample[1].rows, sample[1].factors)
    if cross is not None:
        mode.use_cross(cross)
    mode.run(tol, max_iter)
    found = mode.weights, mode.next_weights(), mode.cross, mode.factor, mode.loss
    return Posterior(likelihood, given.count, alpha, *found, mode.n_iter, mode.converged), terms


def _interpreted(
    design: Design,
    given: Observations,
    alpha: Floats,
    start: Floats,
    terms: RowTerms,
    sample: tuple[Design, RowSample] | None,
) -> Newton:
    """Return the same loop for a likelihood whose row terms are written in NumPy."""

    def sums(weights: Floats) -> tuple[float, Floats]:
        terms.latent[:] = design.combine(weights)
        terms.residual[:], terms.curvature[:], losses = given.likelihood.terms(
            terms.latent + given.offset[0], given.targets[0], given.weights
        )
        return float(losses.sum()), design.correlate(terms.residual)

    def cross() -> Floats:
        if sample is None:
            return design.cross(terms.curvature)
        return sample[0].cross(sample[1].weigh(terms.curvature))

    return CallbackNewton(sums, cross, alpha, start)
