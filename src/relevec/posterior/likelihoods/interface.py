"""What solvers, predictions and exporters ask of a likelihood.

A likelihood holds its own parameters and no data. A row has a target t, a weight w and a latent
value f. Its loss is −log p(t | f), its residual is minus the loss's slope in f, and its curvature
is the loss's second derivative, or a positive stand-in for it. All three include the weight.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from relevec.linalg.arrays import Floats

STEP = 1e-5  # of central differences: about the cube root of the rounding error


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


@dataclass(frozen=True)
class Likelihood:
    """A subclass needs only `terms`. The rest are traits and hooks with neutral defaults."""

    compiled: ClassVar[Any] = None  # a capsule of `RowTerms`, if `terms` has a compiled form
    constant_curvature: ClassVar[bool] = False  # the curvature does not depend on f
    quadratic: ClassVar[bool] = False  # the loss is w (t − f)² × precision / 2
    classifies: ClassVar[bool] = False  # targets are the shares of classes
    couples_outputs: ClassVar[bool] = False  # one loss spans all latent functions
    merges_copies: ClassVar[bool] = True  # copies of an input may be replaced by their mean
    identity_link: ClassVar[bool] = False  # f is in the units of t, which may be standardised
    noise_likelihood: ClassVar[Likelihood | None] = None  # of squared errors, if noise varies
    bounds: ClassVar[tuple[tuple[float, float], ...]] = ()  # of `parameters`

    def terms(
        self, latent: Floats, targets: Floats, weights: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Return each row's residual, curvature and loss, for one output."""
        raise NotImplementedError

    def row_losses(self, latent: Floats, targets: Floats, weights: Floats) -> Floats:
        """Return each row's loss over all outputs."""
        pairs = zip(latent, targets, strict=True)
        return np.sum([self.terms(f, t, weights)[2] for f, t in pairs], axis=0)

    def expand(self, latent: Floats, targets: Floats, weights: Floats) -> Expansion:
        terms = np.array([self.terms(f, t, weights) for f, t in zip(latent, targets, strict=True)])
        return Expansion(float(terms[:, 2].sum()), terms[:, 0], terms[:, 1])

    def conditional(self, outputs: slice, latent: Floats) -> tuple[Likelihood, Floats | float]:
        """Return an output's likelihood with the rest fixed, and what they add to each of these."""
        return self, 0.0

    def curvature_slope(
        self, latent: Floats, targets: Floats, weights: Floats, factors: Floats
    ) -> Floats:
        """Return the gradient in f of Σ factors × curvature."""
        up, down = (self.expand(latent + h, targets, weights).curvature for h in (STEP, -STEP))
        return factors * (up - down) / (2 * STEP)

    def baseline(self, targets: Floats, weights: Floats) -> Floats:
        """Return the constant latent values that suit the targets, one for each output."""
        return np.zeros(len(targets))

    def spread(self, deviations: Floats, weights: Floats) -> float:
        """Return the size of one output's deviations from its baseline, which are at most 1."""
        return float(np.sqrt(np.average(deviations**2, weights=weights)))

    def check_targets(self, targets: Floats) -> None:
        """Raise ValueError if these are outside the likelihood's support."""

    def excess_dispersion(self, latent: Floats, targets: Floats, weights: Floats) -> float:
        """Return what to divide the weights by, if this fit shows the likelihood to mislead."""
        return 1.0

    # Its own parameters.

    @property
    def parameters(self) -> Floats:
        """Those that the companion's evidence learns, on a scale without constraints."""
        return np.zeros(0)

    def with_parameters(self, parameters: Floats) -> Self:
        return self

    def with_noise(self, noise: float, least: float | None) -> Self:
        """Return a quadratic likelihood with this noise, and this floor; None fixes it."""
        return self

    @property
    def noise_is_fixed(self) -> bool:
        return False

    @property
    def precision(self) -> float:
        """A factor on every term, which `compiled` gets as part of the weights."""
        return 1.0

    @property
    def unit_curvature(self) -> float:
        """That of a row of weight 1, if the curvature is constant."""
        return float(self.terms(*np.ones((3, 1)))[1][0])

    def reestimated(self, loss: float, freedom: float) -> Self:
        """Return it with `precision` fitted to a loss with these degrees of freedom, or itself."""
        return self

    def resumed(self, earlier: Likelihood) -> Self:
        """Return it with `precision` as an earlier fit left it, if that is still open."""
        return self.reestimated(0.5 * self.precision / earlier.precision, 1.0)

    def log_normaliser(self, count: float) -> float:
        """Return what `terms` leaves out of the log-likelihood of `count` observations."""
        return 0.0

    # The predictive distribution of a regression, given that f is Gaussian.

    @property
    def noise_variance(self) -> float:
        """What `moments`, `quantile` and `draw` take as `noise`, unless the caller knows better."""
        return 0.0

    def rescaled(self, unit: float) -> Self:
        """Return the likelihood of targets that are `unit` times as large."""
        return self

    def moments(self, mean: Any, variance: Any, noise: Any, exp: Any = np.exp) -> tuple[Any, Any]:
        """Return a new target's mean and variance.

        Only +, × and `exp` may be used, since the exporters pass symbols for numbers.
        """
        return mean, variance + noise

    def under_known_noise(self, noise: Floats) -> Likelihood:
        """Return the likelihood of new rows whose noise variance the caller gives."""
        return self

    def slope(self, mean: Floats) -> Floats:
        """Return how fast the target's mean moves with f, where it is `mean`."""
        return np.ones_like(mean)

    def quantile(self, level: float, mean: Floats, variance: Floats, noise: Any) -> Floats:
        raise NotImplementedError

    def draw(self, latent: Floats, noise: Any, generator: np.random.RandomState) -> Floats:
        """Return a new target for each latent value."""
        raise NotImplementedError
