"""The search's heuristics. The `ablation` suite in bench/ switches off each in turn."""

from dataclasses import dataclass
from typing import Self

from relevec.posterior.likelihoods.interface import Likelihood


@dataclass(frozen=True)
class Policy:
    # A working set takes about as many useful candidates as there are active ones, within this.
    useful_range: tuple[int, int] = (64, 192)
    drawn_share: float = 0.5  # of them at random, since the best are near-copies of one another
    novel_share: float = 0.5  # and this many more, drawn for what they add to the span
    # A regression of over twice the top of that range, which still grows by this share in a
    # sweep, takes this many candidates for each column that it gained.
    rapid_growth: float = 0.25
    wide_factor: int = 8
    rounds: int = 6  # of ascent and IRLS on one working set
    # What each attempt at a step may lose, in units of `tol`. Each is shorter than the last. The
    # quadratic's direction need not climb the true evidence, yet the steps after it mostly do.
    allowed_losses: tuple[float, ...] = (0.5, 10.0, 100.0)
    patience: int = 3  # sweeps without a better objective, which mean that steps are circling
    escapes: bool = True  # whether to try top-down at all
    escape_first: bool = False  # rather than once single moves run out
    # The loss that an escape must save to earn another: 4% of a log-loss, or 7% of an error.
    notable_share: float = 0.04
    # A gain that is too small to go on for, as a multiple of `tol`.
    idle_factor: float = 10.0
    # The weakest prior that a thorough escape starts from, as a share of the data's precision.
    # A wide kernel needs the weakest that rounding allows, but classes would overshoot.
    weakest_prior: float = 1e-7

    @classmethod
    def for_likelihood(cls, likelihood: Likelihood) -> Self:
        """Single moves under-fit a smooth target badly, and seldom a set of labels."""
        if not likelihood.constant_curvature:
            return cls()
        return cls(escape_first=True, notable_share=0.15, idle_factor=40.0, weakest_prior=1e-13)

    def thresholds(self, tol: float, size: float) -> tuple[float, float]:
        """Return the least gain of a move, and of a sweep, in a problem of this relative size.

        The evidence grows in proportion to the rows, and its noise as their square root.
        """
        return tol * size**0.5, self.idle_factor * tol * size
