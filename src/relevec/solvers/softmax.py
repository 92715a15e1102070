"""Tie the classes of a sparse softmax model together.

The solvers change one class at a time. That converges slowly where two classes overlap, so
after each round the weights of all classes are taken to their joint mode. The posterior is
approximated as independent between classes, each with its own block of the Hessian.
"""

import numpy as np

from relevec.kernels.basis import Basis
from relevec.linalg.arrays import Floats
from relevec.posterior.likelihoods import Expansion, Softmax
from relevec.posterior.newton_cg import minimise
from relevec.solvers.columns import ColumnSet
from relevec.solvers.problem import Function, all_columns


class _JointWeights:
    """All classes' weights over [1, the union of their columns], zero where unused."""

    def __init__(self, basis: Basis, functions: list[Function]) -> None:
        union = all_columns(functions)
        columns = ColumnSet(basis, union, intercept=True, centre=functions[0].centred)
        self.width = columns.size
        self.functions = functions
        self.places = [
            np.r_[-1, np.searchsorted(union, f.columns)][1 - f.intercept :] + 1 for f in functions
        ]
        self.designs = [columns.design(places) for places in self.places]
        self.alpha = self.spread([function.posterior.alpha for function in functions])

    def spread(self, vectors: list[Floats]) -> Floats:
        matrix = np.zeros((len(vectors), self.width))
        for row, places, vector in zip(matrix, self.places, vectors, strict=True):
            row[places] = vector
        return matrix

    def image(self, theta: Floats) -> Floats:
        return theta

    def latent(self, theta: Floats, image: Floats) -> Floats:
        parts = zip(self.designs, theta, self.places, strict=True)
        return np.array([design.combine(row[places]) for design, row, places in parts])

    def adjoint(self, values: Floats) -> Floats:
        return self.spread([d.correlate(row) for d, row in zip(self.designs, values, strict=True)])

    def prior(self, theta: Floats) -> Floats:
        return self.alpha * theta

    def prepare(self, expansion: Expansion) -> None:
        """Keep each class's last Hessian, which is near enough."""

    def precondition(self, gradient: Floats) -> Floats:
        parts = zip(self.functions, gradient, self.places, strict=True)
        return self.spread([f.posterior.mode.factor.solve(g[places]) for f, g, places in parts])


def joint_mode(
    basis: Basis, likelihood: Softmax, functions: list[Function], tol: float, rough: bool
) -> tuple[list[Floats], Floats]:
    """Return each class's weights at the joint mode, and the latent values there.

    A `rough` answer takes a few steps only, for when the columns are about to change again.
    """
    space = _JointWeights(basis, functions)
    start = space.spread([function.posterior.mode.weights for function in functions])
    max_iter, max_cg_steps = (2, 10) if rough else (50, 100)
    minimum = minimise(
        space, likelihood, start, tol=tol, max_iter=max_iter, max_cg_steps=max_cg_steps
    )
    weights = [row[places] for row, places in zip(minimum.theta, space.places, strict=True)]
    return weights, minimum.latent
