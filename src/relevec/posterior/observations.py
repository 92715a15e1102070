"""Targets and weights of some rows, under a likelihood."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.likelihoods.interface import Expansion, Likelihood


@dataclass(frozen=True, eq=False)
class Observations:
    """The likelihood sees a model's latent values plus `offset`, the mean of their prior."""

    likelihood: Likelihood
    targets: Floats  # (outputs, rows)
    weights: Floats
    offset: Floats  # (outputs, 1), or (outputs, rows)
    count: float  # how many observations of the noise the rows amount to

    @classmethod
    def of(cls, likelihood: Likelihood, targets: Floats, weights: Floats) -> Self:
        targets = np.ascontiguousarray(np.atleast_2d(targets))
        return cls(likelihood, targets, weights, np.zeros((len(targets), 1)), len(weights))

    @property
    def n_outputs(self) -> int:
        return len(self.targets)

    @property
    def labels(self) -> Floats:
        """One number for each row that tells differing targets apart."""
        return np.sqrt(np.arange(1, self.n_outputs + 1)) @ self.targets

    def under(self, likelihood: Likelihood) -> Self:
        return self if likelihood is self.likelihood else replace(self, likelihood=likelihood)

    def about_baseline(self) -> Self:
        """Return them with the best constant as the prior's mean."""
        return replace(self, offset=self.likelihood.baseline(self.targets, self.weights)[:, None])

    def on_rows(self, rows: Indices) -> Self:
        return replace(
            self,
            targets=self.targets.take(rows, axis=1),
            weights=self.weights[rows],
            offset=self.offset if self.offset.shape[1] == 1 else self.offset.take(rows, axis=1),
            count=self.count * len(rows) / len(self.weights),
        )

    def output(self, k: int) -> Self:
        """Return one of several outputs that are not coupled."""
        return replace(self, targets=self.targets[k : k + 1], offset=self.offset[k : k + 1])

    def conditional(self, k: int, latent: Floats) -> Self:
        """Return output k alone, with the others held at `latent`."""
        if self.n_outputs == 1:
            return self
        return self.conditionals(latent, slice(k, k + 1))[0]

    def conditionals(self, latent: Floats, outputs: slice = slice(None)) -> list[Self]:
        """Return each of these outputs alone, for little more than the cost of one."""
        likelihood, shifts = self.likelihood.conditional(outputs, latent + self.offset)
        return [
            replace(self, likelihood=likelihood, targets=targets[None], offset=offset[None])
            for targets, offset in zip(
                self.targets[outputs], self.offset[outputs] + shifts, strict=True
            )
        ]

    def expand(self, latent: Floats) -> Expansion:
        return self.likelihood.expand(latent + self.offset, self.targets, self.weights)

    def row_losses(self, latent: Floats) -> Floats:
        return self.likelihood.row_losses(latent + self.offset, self.targets, self.weights)
