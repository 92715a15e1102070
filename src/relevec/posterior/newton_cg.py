"""Newton's method with preconditioned conjugate gradients, for Hessians too large to factorise.

It minimises J(θ) = loss(Aθ) + ½ ⟨θ, Rθ⟩, where θ has a row for each output. A `Space` says
what A, R and the inner product ⟨u, v⟩ = u · image(v) are. Gradients are taken in that inner
product, so a kernel expansion, whose image is Kθ, needs one product with K an iteration.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from relevec.linalg.arrays import Floats
from relevec.posterior.likelihoods.interface import Expansion
from relevec.posterior.observations import Observations
from relevec.runtime.progress import Report, silent


class Space(Protocol):
    def image(self, theta: Floats) -> Floats: ...

    def latent(self, theta: Floats, image: Floats) -> Floats:
        """Return Aθ."""

    def adjoint(self, values: Floats) -> Floats:
        """Return A's adjoint applied to a value for each output and row."""

    def prior(self, theta: Floats) -> Floats:
        """Return Rθ."""

    def prepare(self, expansion: Expansion) -> None:
        """Fit the preconditioner to this curvature."""

    def precondition(self, gradient: Floats) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Minimum:
    theta: Floats
    latent: Floats
    objective: float
    n_iter: int
    converged: bool


def minimise(
    space: Space,
    observations: Observations,
    theta: Floats,
    *,
    tol: float,
    max_iter: int,
    max_cg_steps: int = 500,
    report: Report = silent,
    find_step: Callable[..., tuple[Floats, Floats, Floats] | None] | None = None,
) -> Minimum:
    """Iterate from `theta` until a Newton step promises to lower J by at most `tol`.

    `find_step` stands in for `newton_step`.
    """
    find_step = find_step or newton_step
    image = space.image(theta)
    latent = space.latent(theta, image)
    expansion = observations.expand(latent)
    objective = expansion.loss + 0.5 * _dot(space.prior(theta), image)
    for n_iter in range(1, max_iter + 1):
        space.prepare(expansion)
        descent = space.adjoint(expansion.residual) - space.prior(theta)
        found = find_step(space, expansion, descent, objective, tol, max_cg_steps)
        if found is None:
            return Minimum(theta, latent, objective, n_iter, False)
        step, step_image, step_latent = found
        slope = _dot(descent, step_image)
        for length in 0.5 ** np.arange(40):
            moved = theta + length * step, image + length * step_image
            trial = observations.expand(latent + length * step_latent)
            value = trial.loss + 0.5 * _dot(space.prior(moved[0]), moved[1])
            if value <= objective - 1e-2 * length * slope + 1e-14 * abs(objective):
                break
        else:
            return Minimum(theta, latent, objective, n_iter, slope <= 1e-9 * abs(objective))
        (theta, image), latent = moved, latent + length * step_latent
        expansion, objective = trial, value
        report(objective=objective)
        if 0.5 * slope <= max(tol, 1e-14 * objective):
            return Minimum(theta, latent, objective, n_iter, True)
    return Minimum(theta, latent, objective, max_iter, False)


def _dot(a: Floats, b: Floats) -> float:
    return float(np.vdot(a, b))


def newton_step(
    space: Space,
    expansion: Expansion,
    descent: Floats,
    objective: float,
    tol: float,
    max_steps: int,
) -> tuple[Floats, Floats, Floats] | None:
    """Solve H step = descent, roughly while J is far from its minimum, closely when near.

    Return None if rounding leaves no direction, although the gradient is far from zero.
    """
    step, step_image = np.zeros_like(descent), np.zeros_like(descent)
    step_latent = np.zeros_like(expansion.residual)
    direction, direction_image = np.zeros_like(descent), np.zeros_like(descent)
    remainder, size, gained = descent, np.inf, 0.0
    for _ in range(max_steps):
        guess = space.precondition(remainder)
        guess_image = space.image(guess)
        size, previous = _dot(remainder, guess_image), size
        accuracy = min(0.1, max(np.sqrt(gained / objective), 1e-3)) if objective > 0 else 0.1
        if size <= max(accuracy * gained, 1e-3 * tol):
            break
        direction = guess + size / previous * direction
        direction_image = guess_image + size / previous * direction_image
        change = space.latent(direction, direction_image)
        product = space.adjoint(expansion.hessian_times(change)) + space.prior(direction)
        curvature = _dot(product, direction_image)
        if curvature <= 0:
            break
        length = size / curvature
        step += length * direction
        step_image += length * direction_image
        step_latent += length * change
        remainder = remainder - length * product
        gained += length * size
    lost = not gained and abs(size) > max(tol, 1e-4 * objective)
    return None if lost else (step, step_image, step_latent)
