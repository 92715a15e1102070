"""Decide when a top-down trial is worth its cost, which is that of several sweeps.

Regression starts with trials, since single moves under-fit a smooth target badly.
Classification, where they seldom help, tries one only when single moves run out.
"""

from dataclasses import dataclass

import numpy as np

from relevec.solvers.problem import Function
from relevec.solvers.sweep import Scores

PARALLEL = 0.03  # the median novelty of candidates below which they are nearly parallel


def _notable_gain(function: Function) -> float:
    """In nats: about what lowers a regression's error by 2%."""
    return max(5.0, 0.04 * function.posterior.mode.loss)


@dataclass(eq=False)
class Trials:
    """The record of one latent function's trials."""

    paying: bool
    decisive: bool = False  # once true, trials come first and get larger working sets
    gained_since: float = np.inf  # by single moves

    @property
    def breadth(self) -> float:
        """How many columns a trial should get for their novelty, for each useful one."""
        return 2.5 if self.decisive else 1.5 if self.paying else 0.5

    def due(self, function: Function, scores: Scores, ending: bool, sampled: bool) -> bool:
        if self.paying:
            return True
        if not ending or self.gained_since < 2 * _notable_gain(function):
            return False
        # Groups can hide only where columns are nearly parallel, or before any is active.
        return sampled or len(function.columns) < 3 or float(np.median(scores.novelty)) < PARALLEL

    def record(self, function: Function, gain: float) -> None:
        self.decisive |= gain > 5 * _notable_gain(function)
        self.paying = gain > _notable_gain(function) * (0.5 if self.decisive else 1)
        self.gained_since = 0
