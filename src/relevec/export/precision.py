"""Refuse a precision in which an exported model would give wrong numbers.

Rounding errors are estimated at probes that lie where the training rows did. Each kernel value,
each weight and each input is taken to be off by one rounding, and the errors are added in
quadrature.
"""

from typing import Any

import numpy as np

from relevec.export.plan import Plan
from relevec.linalg.arrays import Floats

TOLERANCE = 1e-4  # in a probability, or as a share of the spread of a regression's outputs
_PROBES = 300
_MARGIN = 3  # the worst of many inputs, against the typical error at the worst probe


def require_safe(plan: Plan, dtype: np.dtype[Any]) -> None:
    if dtype == np.float64:
        return  # the precision in which the model was fitted
    model, limits = plan.model, np.finfo(dtype)
    arrays = [plan.centres, plan.mean, plan.deviation, plan.gamma, model.weights, *model.roots]
    sizes = np.array([np.abs(array).max(initial=0) for array in arrays] + [plan.noise**0.5])
    if ((sizes > limits.max**0.45) | ((sizes > 0) & (sizes < limits.tiny**0.45))).any():
        _refuse("its numbers, or their squares, are outside the range of float32")
    if not plan.n_vectors:
        return
    probes = _likely_features(plan) if plan.selects_features else _among(plan.centres)
    values, means = model.design(probes).to_array(), model.means(probes)
    rounding = limits.eps / 2

    arithmetic = rounding * np.sqrt(3 * model.weights**2 @ values**2)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], probes.shape)
    nudge = rounding * signs * (np.abs(probes) + np.abs(probes + plan.mean / plan.deviation))
    inputs = np.abs(model.means(probes + nudge) - means)
    # A probability's steepest slope is 1/4.
    sensitivity = 1 / max(np.ptp(means), plan.noise**0.5) if plan.classes is None else 0.25
    causes: list[tuple[Floats, str]] = [
        (arithmetic, f"weights as large as {np.abs(model.weights).max():.3g} cancel"),
        # Either offset inflates the intercept too, so it is named if it explains a third.
        (3 * inputs, "its inputs are far from zero compared with their spread"),
        (3 * rounding * np.abs(means), "its outputs are far from zero compared with their spread"),
    ]
    _, cause = max(causes, key=lambda pair: pair[0].max())
    error = _MARGIN * sensitivity * np.hypot(arithmetic, inputs).max()
    if error > TOLERANCE:
        _refuse(f"{cause}, so outputs could be off by {error:.1e}, more than {TOLERANCE:.0e}")


def _among(centres: Floats) -> Floats:
    some = centres[:: -(-len(centres) // _PROBES)]
    return np.vstack([some, (some + np.roll(some, 1, axis=0)) / 2])


def _likely_features(plan: Plan) -> Floats:
    """ARD keeps no rows, but its posterior precision LL' is a weighted sum of their φφ'."""
    model, generator, probes = plan.model, np.random.default_rng(0), []
    for root, places, weights in zip(model.roots, model.places, model.weights, strict=True):
        free = np.count_nonzero(root, axis=0) > 0
        places, L = places[free], np.linalg.inv(np.linalg.qr(root[:, free], mode="r"))
        draws = generator.standard_normal((_PROBES, len(L)))
        if free[0]:
            size = np.linalg.norm(L[0])
            draws += np.outer(1 - draws @ L[0] / size, L[0] / size)  # so that φ starts with 1
        else:
            # With no intercept to give the rows' size, take the one that gives ordinary outputs.
            size = np.linalg.norm(weights[places] @ L) / (3 * plan.noise**0.5 or 3)
        features = draws @ L[places > 0].T / (size or 1)
        probes.append(features @ plan.centres[places[places > 0] - 1])
    return np.vstack(probes)


def _refuse(reason: str) -> None:
    raise ValueError(f"float32 is unsafe for this model: {reason}. Export with dtype='double'.")
