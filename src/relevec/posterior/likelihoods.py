"""Likelihoods over distinct rows: a target is the mean, and a weight the count, of a row's copies.

The sparse solvers fit one latent function at a time, so each likelihood can give the
`conditional` likelihood of one function with the others held fixed.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self, TypeAlias

import numpy as np

from relevec.linalg.arrays import Floats, Indices
from relevec.posterior._newton import row_terms


@dataclass(frozen=True, eq=False)
class Bernoulli:
    """p(class 1) = σ(f + offset)."""

    targets: Floats
    weights: Floats
    offset: Floats | None = None
    n_outputs: ClassVar[int] = 1
    log_normaliser: ClassVar[float] = 0.0

    @property
    def precisions(self) -> Floats:
        return self.weights

    @property
    def labels(self) -> Floats:
        return self.targets

    def conditional(self, output: int, latent: Floats) -> Self:
        return self

    def on_rows(self, rows: Indices) -> "Bernoulli":
        return Bernoulli(self.targets[rows], self.weights[rows])

    def expand(self, latent: Floats) -> "Expansion":
        residual, curvature, loss = row_terms(latent[0], self.targets, self.weights)
        return Expansion(loss.sum(), residual[None], curvature[None])


@dataclass(frozen=True, eq=False)
class Softmax:
    """p(class k) ∝ exp f_k. Targets have a row for each class."""

    targets: Floats
    weights: Floats

    @property
    def n_outputs(self) -> int:
        return len(self.targets)

    @property
    def labels(self) -> Floats:
        return np.arange(self.n_outputs) @ self.targets

    def conditional(self, output: int, latent: Floats) -> Bernoulli:
        """Given the others, class k is logistic with offset −log Σ exp(the others)."""
        others = np.delete(latent, output, axis=0)
        top = others.max(axis=0)
        others -= top
        offset = -top - np.log(np.exp(others, out=others).sum(axis=0))
        return Bernoulli(self.targets[output], self.weights, offset)

    def on_rows(self, rows: Indices) -> "Softmax":
        return Softmax(self.targets.take(rows, axis=1), self.weights[rows])

    def expand(self, latent: Floats) -> "Expansion":
        shifted = latent - latent.max(axis=0)
        shares = np.exp(np.maximum(shifted, -100))  # the cap keeps products of them normal
        total = shares.sum(axis=0)
        shares /= total
        loss = self.weights @ (np.log(total) - np.einsum("kn,kn->n", self.targets, shifted))
        residual = self.weights * (self.targets - shares)
        return Expansion(loss, residual, self.weights * shares, shares)


@dataclass(frozen=True, eq=False)
class Expansion:
    """A loss to second order in the latent values. Arrays have a row for each output.

    A row's Hessian is diag(scales), less scales × shares' if there are `shares`.
    """

    loss: float
    residual: Floats
    scales: Floats
    shares: Floats | None = None

    @property
    def curvature(self) -> Floats:
        """The diagonal of each row's Hessian."""
        return self.scales if self.shares is None else self.scales * (1 - self.shares)

    def hessian_times(self, change: Floats) -> Floats:
        if self.shares is not None:
            change = change - np.einsum("kn,kn->n", self.shares, change)
        return self.scales * change


@dataclass(frozen=True, eq=False)
class Gaussian:
    """Each target is f plus noise of variance noise / weight.

    `scatter` is each row's weighted sum of squares of its copies about their mean, and `counts`
    how many measurements they are.
    """

    targets: Floats
    weights: Floats
    scatter: Floats
    counts: Floats
    noise: float
    least_noise: float | None  # None if the noise is fixed
    # The sum of the scatter and its degrees of freedom, if the noise is to be learned from them.
    replicates: tuple[float, float] = (0.0, 0.0)
    offset: ClassVar[None] = None
    n_outputs: ClassVar[int] = 1

    @cached_property
    def precisions(self) -> Floats:
        return self.weights / self.noise

    @property
    def labels(self) -> Floats:
        return self.targets

    @cached_property
    def log_normaliser(self) -> float:
        squares, freedom = self.replicates
        copies = freedom * np.log(2 * np.pi * self.noise) + squares / self.noise
        return 0.5 * (np.log(self.precisions / (2 * np.pi)).sum() - copies)

    def conditional(self, output: int, latent: Floats) -> Self:
        return self

    def on_rows(self, rows: Indices) -> Self:
        names = "targets", "weights", "scatter", "counts"
        parts = {name: getattr(self, name)[rows] for name in names}
        share = len(rows) / len(self.targets)
        return replace(
            self, **parts, replicates=(share * self.replicates[0], share * self.replicates[1])
        )

    def reestimated(self, loss: float, n_determined: float) -> Self:
        """MacKay's update: squared error over the rows that the weights leave free."""
        if self.least_noise is None:
            return self
        squares, freedom = self.replicates
        freedom += len(self.targets) - n_determined
        noise = (squares + 2 * loss * self.noise) / max(freedom, 1e-3)
        return replace(self, noise=max(noise, self.least_noise))


OneOutput: TypeAlias = Bernoulli | Gaussian
Likelihood: TypeAlias = Bernoulli | Gaussian | Softmax
