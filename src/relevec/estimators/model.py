"""A fitted model as plain arrays: all that prediction, storage and export need.

Latent function k is weights[k] · [1, φ(x)], where φ holds the kernel's values at the centres.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from relevec.kernels.centres import Centres
from relevec.linalg._design import Design
from relevec.linalg._finite import all_finite
from relevec.linalg.arrays import Floats, Indices, Matrix
from relevec.posterior.likelihoods.interface import Likelihood
from relevec.posterior.moderation import moderated
from relevec.posterior.process import Process


@dataclass(frozen=True, eq=False)
class Model:
    centres: Centres
    weights: Floats
    has_intercept: bool = True
    # Function k uses columns places[k] of [1, φ], with posterior covariance roots[k]' roots[k].
    places: tuple[Indices, ...] = ()
    roots: tuple[Floats, ...] = ()
    # If the widths were learned: the companion's amplitude then, and each feature's share.
    amplitude: float | None = None
    importances: Floats | None = None

    # Of a classifier. `modelled` are the positions in `classes_` of the classes that the functions
    # describe; None means all. The others had no weight. A lone class has one function, zero.
    modelled: Indices | None = None
    shifts: Floats | None = None  # the part of each intercept that averaging leaves whole

    # Of a regressor, for each target.
    likelihoods: tuple[Likelihood, ...] = ()
    noises: Floats | None = None  # of a new row, as its likelihood's `moments` takes it
    log_noise: Model | None = None  # one function, whose exponential multiplies `noises`
    companion: Process | None = None

    def design(self, X: Matrix) -> Design:
        """Return [1, φ] on the rows of X."""
        return self.centres.design_with_ones(X)

    def means(self, X: Matrix) -> Floats:
        """Return the latent values, shape (functions, rows)."""
        return _finite(self.design(X).combine(self.weights))

    def moments(self, X: Matrix) -> tuple[Floats, Floats]:
        """Return the latent values, and their expected squared errors.

        Under a companion that is its variance plus the squared gap between the two means.
        """
        companion = self.companion
        if companion is not None and companion.weights is not None:
            means, (others, variances) = self.means(X), companion.moments(X)
            return means, _finite(variances + (means - others) ** 2)
        means, variances = self.design(X).moments(self.weights, self.roots, self.places)
        if companion is not None:
            variances += companion.unexplained(X)
        return _finite(means), _finite(variances)

    def logits(self, X: Matrix) -> Floats:
        """Return a classifier's log-odds, shape (1, rows), or the modelled classes' logits."""
        if not self.roots:
            return self.means(X)
        return moderated(*self.moments(X), self.shifts)

    def noise_at(self, X: Matrix) -> Floats:
        """Return a regressor's noise, shape (targets, 1) or (targets, rows)."""
        assert self.noises is not None
        factors = 1.0 if self.log_noise is None else np.exp(self.log_noise.means(X))
        return self.noises[:, None] * factors


@dataclass(frozen=True, eq=False)
class Fitted:
    """What a fit returns: the model, and the plain attributes that describe how it went."""

    model: Model
    attributes: dict[str, Any] = field(default_factory=dict)
    converged: bool = True


def _finite(values: Floats) -> Floats:
    if not all_finite(values):
        raise ValueError("The prediction overflows: X is far larger than the training data.")
    return values
