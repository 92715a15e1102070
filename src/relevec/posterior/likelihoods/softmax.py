"""Several classes: p(class k) ∝ exp f_k. Targets are the shares of a row's weight in each."""

from dataclasses import dataclass

import numpy as np

from relevec.linalg.arrays import Floats
from relevec.posterior.likelihoods.bernoulli import Bernoulli
from relevec.posterior.likelihoods.interface import Expansion, Likelihood


def _shares_and_losses(latent: Floats, targets: Floats) -> tuple[Floats, Floats]:
    shifted = latent - latent.max(axis=0)
    shares = np.exp(np.maximum(shifted, -100))  # subnormal products would be slow
    total = shares.sum(axis=0)
    shares /= total
    return shares, np.log(total) - np.einsum("kn,kn->n", targets, shifted)


@dataclass(frozen=True)
class Softmax(Likelihood):
    classifies = couples_outputs = True

    def row_losses(self, latent: Floats, targets: Floats, weights: Floats) -> Floats:
        return weights * _shares_and_losses(latent, targets)[1]

    def expand(self, latent: Floats, targets: Floats, weights: Floats) -> Expansion:
        shares, losses = _shares_and_losses(latent, targets)
        return Expansion(
            float(weights @ losses), weights * (targets - shares), weights * shares, shares
        )

    def conditional(self, outputs: slice, latent: Floats) -> tuple[Likelihood, Floats | float]:
        """Given the others, class k is logistic with offset −log Σ exp(the others)."""
        top = latent.max(axis=0)
        terms = np.exp(np.maximum(latent - top, -700))
        # The largest term is summed apart, so that taking it away again cancels nothing.
        leads = terms == 1
        n_leading = leads.sum(axis=0)
        terms[leads] = 0
        others = (terms.sum(axis=0) - terms[outputs]) + (n_leading - leads[outputs])
        return Bernoulli(), -top - np.log(others)

    def curvature_slope(
        self, latent: Floats, targets: Floats, weights: Floats, factors: Floats
    ) -> Floats:
        expansion = self.expand(latent, targets, weights)
        assert expansion.shares is not None
        return expansion.hessian_times(factors * (1 - 2 * expansion.shares))

    def baseline(self, targets: Floats, weights: Floats) -> Floats:
        logs = np.log(np.maximum(targets @ weights, 1e-300))
        return logs - logs.mean()
