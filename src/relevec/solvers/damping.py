"""Keep steps from circling where the frozen curvature misleads.

With nearly separable classes a column can look useful while it is out of the model and
useless once it is in. The optimum then lies between, so once any step has lost evidence,
a column that reverses direction moves only part of the way, which closes in as bisection
does. A column whose removal was regretted is no longer charged its price.
"""

from dataclasses import dataclass, field

import numpy as np

from relevec.linalg.arrays import Floats, Indices

SHORTEN, LENGTHEN = 0.3, 1.5


@dataclass(eq=False)
class Caution:
    """What one latent function's earlier steps have taught."""

    wary: bool = False
    regretted: set[int] = field(default_factory=set)
    last_steps: dict[int, tuple[bool, float]] = field(default_factory=dict)

    def shares(self, candidates: Indices, old: Floats, new: Floats) -> Floats:
        """Return how much of each proposed change of precision to make, and remember it."""
        shares = np.ones(len(candidates))
        moved = np.flatnonzero(old != new)
        steps = moved.tolist(), candidates[moved].tolist(), (new < old)[moved].tolist()
        for position, candidate, growing in zip(*steps, strict=True):
            grew, share = self.last_steps.get(candidate, (growing, 1.0))
            if self.wary:
                share = min(1.0, share * (LENGTHEN if growing == grew else SHORTEN))
                shares[position] = share
            self.last_steps[candidate] = growing, share
        return shares


def part_way(old: Floats, new: Floats, shares: Floats) -> Floats:
    """Interpolate between precisions by their variances, so that columns fade in and out."""
    alpha = new.copy()
    damped = (shares < 1) & (old != new)
    share = shares[damped]
    alpha[damped] = 1 / ((1 - share) / old[damped] + share / new[damped])
    return alpha
