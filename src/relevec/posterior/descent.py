"""L-BFGS, stopped by what it still gains rather than by the size of a gradient."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from relevec.linalg.arrays import Floats


def descend(
    objective: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    tol: float,
    *,
    steps: int = 3,
    bounds: Any = None,
    memory: int = 30,
    max_iter: int = 1000,
) -> tuple[Floats, float]:
    """Return the minimiser and the minimum, once `steps` in a row have gained under `tol`."""
    values: list[float] = []
    first = objective(start)
    # Within bounds the first step is the gradient itself, so that is scaled to unit length.
    size = max(float(np.linalg.norm(first[1])), 1.0)

    def check(intermediate_result: OptimizeResult) -> None:
        values.append(intermediate_result.fun * size)
        if len(values) > steps and values[-1 - steps] - values[-1] < tol:
            raise StopIteration

    def scaled(point: Floats) -> tuple[float, Floats]:
        value, gradient = first if np.array_equal(point, start) else objective(point)
        if not np.isfinite(value + gradient.sum()):
            return 1e100, np.zeros(len(point))
        return value / size, gradient / size

    limits = {"maxcor": memory, "maxiter": max_iter, "maxls": 8, "gtol": tol / 4 / size, "ftol": 0}
    result = minimize(
        scaled, start, jac=True, method="L-BFGS-B", bounds=bounds, callback=check, options=limits
    )
    return result.x, float(result.fun) * size


def preconditioned_mode(
    sums: Callable[[list[Floats]], tuple[float, list[Floats]]],
    roots: list[Floats],
    alphas: list[Floats],
    starts: list[Floats],
    tol: float,
    max_iter: int = 1000,
) -> tuple[list[Floats], float]:
    """Return each output's weights at the mode, and the loss there, in few calls of `sums`.

    It gives the loss and each output's Φ'r. Each R'R is near the inverse of an output's Hessian.
    """
    cuts, losses = np.cumsum([len(root) for root in roots])[:-1], {}

    def weights_at(point: Floats) -> list[Floats]:
        parts = zip(starts, np.split(point, cuts), roots, strict=True)
        return [start + part @ root for start, part, root in parts]

    def objective(point: Floats) -> tuple[float, Floats]:
        weights = weights_at(point)
        loss, slopes = sums(weights)
        parts = list(zip(roots, alphas, weights, slopes, strict=True))
        value = loss + 0.5 * sum(float(alpha @ w**2) for _, alpha, w, _ in parts)
        losses[point.tobytes()] = loss
        return value, np.concatenate(
            [root @ (alpha * w - slope) for root, alpha, w, slope in parts]
        )

    origin = np.zeros(sum(map(len, roots)))
    value, gradient = objective(origin)
    # L-BFGS first tries a step of unit length, which is made to be Newton's.
    length = float(np.linalg.norm(gradient))

    def stretched(point: Floats) -> tuple[float, Floats]:
        found = objective(length * point) if point.any() else (value, gradient)
        # A zero gradient ends the descent, once Newton's step promises less than `tol`.
        return found[0], length * found[1] * (found[1] @ found[1] >= 2 * tol)

    point = (
        origin
        if length**2 < 2 * tol
        else length * descend(stretched, origin, tol, steps=2, max_iter=max_iter)[0]
    )
    return weights_at(point), losses[point.tobytes()]
