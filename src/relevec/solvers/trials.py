"""Decide when a top-down trial is worth its cost, which is that of several sweeps.

Regression starts with trials, since single moves under-fit a smooth target badly.
Classification, where they seldom help, tries one only when single moves run out.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from relevec.posterior.likelihoods import Gaussian
from relevec.solvers.problem import Function

QUIET = 0.05  # noise, as a share of the variance, below which each kernel needs groups of its own


def _notable_gain(function: Function) -> float:
    """In nats: about what lowers a regression's error by 7%, or a log-loss by 4%."""
    share = 0.15 if isinstance(function.posterior.likelihood, Gaussian) else 0.04
    return max(5.0, share * function.posterior.mode.loss)


def found_little(function: Function) -> bool:
    """Whether the model is nearly a constant, as when only a group of columns can fit at all."""
    mode, n_columns = function.posterior.mode, len(function.columns)
    if not 3 <= n_columns < 10:
        return n_columns < 3
    level = mode.curvature @ mode.latent / max(mode.curvature.sum(), 1e-200)
    return bool(0.5 * mode.curvature @ (mode.latent - level) ** 2 < 0.1 * mode.loss)


@dataclass(eq=False)
class Trials:
    """The record of one latent function's trials."""

    paying: bool
    decisive: bool = False  # the last one gained so much that the next comes before single moves
    gained_since: float = np.inf  # by single moves

    @classmethod
    def resumed(cls, function: Function) -> Self:
        """For a fit that starts from one with a similar kernel, whose groups it inherits."""
        likelihood = function.posterior.likelihood
        precise = (
            isinstance(likelihood, Gaussian)
            and likelihood.noise < QUIET * likelihood.weights.mean()
        )
        return cls(paying=precise, gained_since=0)

    @property
    def breadth(self) -> float:
        """How many columns a trial should get for their novelty, for each useful one."""
        return 2.0 if self.decisive else 1.5 if self.paying else 0.5

    def due(self, function: Function, promising: bool) -> bool:
        """`promising`: single moves are running out, where a group of columns may hide."""
        return self.paying or (promising and self.gained_since >= 2 * _notable_gain(function))

    def record(self, function: Function, gain: float) -> None:
        self.paying = gain > _notable_gain(function)
        self.decisive = gain > 3 * _notable_gain(function)
        self.gained_since = 0
