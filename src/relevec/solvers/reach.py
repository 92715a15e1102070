"""Measure how far the training rows reach, so that intervals can widen beyond them.

A model of local columns has no weight uncertainty far from all of them. Distance is measured
instead by the share of k(x, x) that a few landmarks among the training rows leave unexplained.
"""

import numpy as np

from relevec.kernels.basis import Basis
from relevec.kernels.landmarks import Landmarks
from relevec.linalg.arrays import Floats, Indices
from relevec.solvers.sampling import Dice, smallest


def find_reach(basis: Basis, dice: Dice, n_vectors: int) -> tuple[Indices, Floats, float] | None:
    """Return landmarks, R with |R k(x)|² the explained share, and the usual unexplained share.

    Return None unless k(x, x) is constant: other columns grow with distance by themselves.
    """
    rank = max(48, n_vectors)
    pool = np.sort(smallest(dice.roll(), max(500, 4 * rank)))
    landmarks = Landmarks(basis, pool, lambda: dice.roll()[pool])
    if not landmarks.residual.min() > (1 - 1e-6) * landmarks.size:
        return None
    landmarks.grow(rank, floor=1e-3 * landmarks.size)
    if not landmarks.rank:
        return None
    usual = np.quantile(landmarks.residual, 0.98) / landmarks.size
    root = landmarks.whitener() / np.sqrt(landmarks.size)
    return landmarks.columns, root, float(np.clip(usual, 1e-3, 1 - 1e-9))
