"""Refuse a precision in which an exported model would give wrong numbers.

Rounding errors are estimated at the model's own centres and between them, which is where its
inputs lie. Each kernel value, each weight and each input is taken to be off by one rounding,
and the errors are added in quadrature.
"""

from typing import Any

import numpy as np

from relevec.export.plan import Plan
from relevec.linalg.arrays import Floats

TOLERANCE = 1e-4  # in a probability, or as a share of the spread of a regression's outputs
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
    probes = plan.centres[:: -(-len(plan.centres) // 300)]
    probes = np.vstack([probes, (probes + np.roll(probes, 1, axis=0)) / 2])
    values, means = model.design(probes).to_array(), model.means(probes)
    rounding = limits.eps / 2

    arithmetic = rounding * np.sqrt(3 * model.weights**2 @ values**2)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], probes.shape)
    nudge = rounding * signs * (np.abs(probes) + np.abs(probes + plan.mean / plan.deviation))
    inputs = np.abs(model.means(probes + nudge) - means)
    if plan.classes is None:
        sensitivity = 1 / max(np.ptp(means), plan.noise**0.5, 1e-2 * np.abs(means).max())
    else:
        sensitivity = 0.25  # the steepest slope of a probability
    causes: list[tuple[Floats, str]] = [
        (arithmetic, f"weights as large as {np.abs(model.weights).max():.3g} cancel"),
        (inputs, "its inputs are far from zero compared with their spread"),
    ]
    _, cause = max(causes, key=lambda pair: pair[0].max())
    error = _MARGIN * sensitivity * np.hypot(arithmetic, inputs).max()
    if error > TOLERANCE:
        _refuse(f"{cause}, so outputs could be off by {error:.1e}, more than {TOLERANCE:.0e}")


def _refuse(reason: str) -> None:
    raise ValueError(f"float32 is unsafe for this model: {reason}. Export with dtype='double'.")
