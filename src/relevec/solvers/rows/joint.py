"""Tie the classes of a sparse softmax model together.

The solvers change one class at a time. That converges slowly where two classes overlap, so
after each round the weights of all classes are taken to their joint mode. The posterior is
approximated as independent between classes, each with its own block of the Hessian.

Among many classes a row is in doubt between a few. So products with the Hessian leave out the
classes that a row all but excludes. Losses and gradients are exact, and so is the mode.
"""

from typing import Any

import numpy as np

from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.likelihoods.interface import Expansion
from relevec.posterior.newton_cg import minimise, newton_step
from relevec.solvers.rows.columns import WorkingSet
from relevec.solvers.rows.function import Function

_EXCLUDED = 1e-4  # a class's probability, below which its curvature is left out
_GATHERING = 40  # the cost of an entry that is gathered, over that of one in a dense product


def after_intercept(positions: Indices, first: int) -> Indices:
    """Return the intercept's place, if `first` is 1, and then these positions among the columns."""
    return np.r_[np.arange(first), first + positions]


def places_in(union: Indices, function: Function) -> Indices:
    """Return where the function's weights lie in [the intercept, `union`]."""
    return after_intercept(np.searchsorted(union, function.columns), function.first)


def scatter(vectors: list[Floats], all_places: list[Indices], width: int) -> Floats:
    matrix = np.zeros((len(vectors), width))
    for row, places, vector in zip(matrix, all_places, vectors, strict=True):
        row[places] = vector
    return matrix


class _JointWeights:
    """The space of `newton_cg`. A row of θ has zeros at the columns that its class leaves out."""

    def __init__(self, columns: WorkingSet, functions: list[Function]) -> None:
        self.width, self.functions = columns.size, functions
        self.places = [places_in(columns.columns, function) for function in functions]
        self.columns, self.design = columns, columns.design()
        self.alpha = self.scatter([function.posterior.alpha for function in functions])
        self.used = self.scatter([np.ones(len(places)) for places in self.places])

    def scatter(self, vectors: list[Floats]) -> Floats:
        return scatter(vectors, self.places, self.width)

    def image(self, theta: Floats) -> Floats:
        return theta

    def latent(self, theta: Floats, image: Floats) -> Floats:
        return self.design.combine(theta)

    def adjoint(self, values: Floats) -> Floats:
        return self.design.correlate(values) * self.used

    def prior(self, theta: Floats) -> Floats:
        return self.alpha * theta

    def prepare(self, expansion: Expansion) -> None:
        """Keep each class's last Hessian, which is near enough."""

    def precondition(self, gradient: Floats) -> Floats:
        parts = zip(self.functions, gradient, self.places, strict=True)
        return self.scatter([f.posterior.factor.solve(g[places]) for f, g, places in parts])


class _DoubtfulRows(_JointWeights):
    """The same space, seen only at the pairs of a class and a row that `kept` marks.

    It is also the expansion there, with each row's shares made to sum to one again.
    """

    def __init__(self, whole: _JointWeights, expansion: Expansion, kept: Any) -> None:
        assert expansion.shares is not None
        self.__dict__.update(whole.__dict__)
        rows = [np.flatnonzero(row) for row in kept]
        pairs = zip(self.places, rows, strict=True)
        self.blocks = [self.columns.design(*pair).to_array() for pair in pairs]
        self.rows, ends = np.concatenate(rows), np.cumsum([len(each) for each in rows])
        self.parts = [slice(end - len(each), end) for end, each in zip(ends, rows, strict=True)]
        self.residual, self.scales = expansion.residual[kept], expansion.scales[kept]
        self.shares = expansion.shares[kept]
        self.shares /= np.bincount(self.rows, self.shares)[self.rows]

    def latent(self, theta: Floats, image: Floats) -> Floats:
        parts = zip(theta, self.places, self.blocks, strict=True)
        return np.concatenate([row[places] @ block for row, places, block in parts])

    def adjoint(self, values: Floats) -> Floats:
        pairs = zip(self.blocks, self.parts, strict=True)
        return self.scatter([block @ values[part] for block, part in pairs])

    def hessian_times(self, change: Floats) -> Floats:
        return self.scales * (change - np.bincount(self.rows, self.shares * change)[self.rows])


def _step(
    space: _JointWeights, expansion: Expansion, *arguments: Any
) -> tuple[Floats, Floats, Floats] | None:
    assert expansion.shares is not None
    kept = expansion.shares > _EXCLUDED
    kept &= kept.sum(axis=0) > 1
    if _GATHERING * (kept.sum(axis=1) @ space.used.sum(axis=1)) > kept.size * space.width:
        return newton_step(space, expansion, *arguments)
    doubtful: Any = _DoubtfulRows(space, expansion, kept)
    found = newton_step(doubtful, doubtful, *arguments)
    return found and (found[0], found[1], space.latent(found[0], found[1]))


def joint_mode(
    columns: WorkingSet, functions: list[Function], tol: float, rough: bool
) -> tuple[list[Floats], Floats]:
    """Return each class's weights at the joint mode, and the latent values there.

    A `rough` answer takes a few steps only, for when the columns are about to change again.
    """
    space = _JointWeights(columns, functions)
    start = space.scatter([function.posterior.weights for function in functions])
    max_iter, max_cg_steps = (2, 10) if rough else (50, 100)
    minimum = minimise(
        space,
        columns.given,
        start,
        tol=tol,
        max_iter=max_iter,
        max_cg_steps=max_cg_steps,
        find_step=_step,
    )
    weights = [row[places] for row, places in zip(minimum.theta, space.places, strict=True)]
    return weights, minimum.latent
