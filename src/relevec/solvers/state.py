"""The latent functions of a working-set fit: where they start, and how they stay consistent."""

from dataclasses import replace

import numpy as np

from relevec.kernels.basis import Basis
from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.laplace import RowSample
from relevec.posterior.likelihoods import Gaussian, Likelihood, OneOutput, Softmax
from relevec.solvers.columns import ColumnSet
from relevec.solvers.problem import Function, total_evidence
from relevec.solvers.quadratic import Quadratic
from relevec.solvers.softmax import joint_mode


class State:
    """Each function is at its mode given the others. Every `tol` is in nats."""

    def __init__(self, basis: Basis, likelihood: Likelihood, intercept: bool) -> None:
        self.basis, self.likelihood, self.intercept = basis, likelihood, intercept
        self.functions: list[Function] = []
        self.latent: Floats = np.zeros((likelihood.n_outputs, basis.n_rows))
        self.samples: list[RowSample] | None = None  # for each function's curvature

    def start_empty(self, tol: float) -> None:
        none, flat = np.zeros(0, np.intp), np.zeros(int(self.intercept))
        self.functions = [
            self._settled(k, none, self.conditional(k), flat, flat, tol)
            for k in range(len(self.latent))
        ]

    def start_from_similar(self, others: list[Function], tol: float) -> None:
        """Keep the columns found with a similar kernel, and adapt their precisions to this one."""
        self.reset(others)
        self.reset([self._adapted(k, other, tol) for k, other in enumerate(others)])

    def start_from_pilot(self, found: list[Function], pilot: RowSample, tol: float) -> None:
        """Refit to all rows what was found on some."""
        self.samples = [pilot] * len(found)
        self.functions = [replace(f, columns=pilot.rows[f.columns]) for f in found]
        for row, function in zip(self.latent, self.functions, strict=True):
            row[:] = function.design(self.basis).combine(function.posterior.mode.weights)
        for k, function in enumerate(self.functions):
            self._resettle(k, self._resumed(k, function), function.posterior.mode.weights, tol)

    @property
    def evidence(self) -> float:
        return total_evidence(self.likelihood, self.functions)

    @property
    def widest(self) -> int:
        return max(len(function.columns) for function in self.functions)

    @property
    def noise_floor(self) -> float | None:
        likelihood = self.functions[0].posterior.likelihood
        return likelihood.least_noise if isinstance(likelihood, Gaussian) else None

    def reset(self, functions: list[Function]) -> None:
        self.functions = list(functions)
        self.latent[:] = [function.posterior.mode.latent for function in functions]

    def adopt(self, k: int, function: Function) -> None:
        self.functions[k], self.latent[k] = function, function.posterior.mode.latent

    def conditional(self, k: int) -> OneOutput:
        return self.likelihood.conditional(k, self.latent)

    def column_set(self, k: int, columns: Indices) -> ColumnSet:
        sample = None if self.samples is None else self.samples[k]
        return ColumnSet(
            self.basis, columns, intercept=self.intercept, centre=self.intercept, sample=sample
        )

    def couple(self, tol: float, rough: bool = False) -> None:
        """With several classes, take all weights to their joint mode."""
        if isinstance(self.likelihood, Softmax):
            weights, self.latent = joint_mode(
                self.basis, self.likelihood, self.functions, tol, rough
            )
            for k, start in enumerate(weights):
                self._resettle(k, self.conditional(k), start, tol)

    def polish(self, tol: float) -> None:
        """Take the weights to their mode more closely than the search needed."""
        posterior = self.functions[0].posterior
        if isinstance(self.likelihood, Softmax):
            self.couple(tol)
        # Without a sample, a regression reached its mode in one Newton step.
        elif self.samples is not None or not isinstance(self.likelihood, Gaussian):
            self._resettle(0, posterior.likelihood, posterior.mode.weights, tol)

    def _resumed(self, k: int, earlier: Function) -> OneOutput:
        given, used = self.conditional(k), earlier.posterior.likelihood
        if isinstance(given, Gaussian) and isinstance(used, Gaussian):
            return replace(given, noise=used.noise)
        return given

    def _adapted(self, k: int, other: Function, tol: float) -> Function:
        columns = self.column_set(k, other.columns)
        quadratic = Quadratic.at_latent(columns, self._resumed(k, other), other.posterior)
        quadratic, alpha = quadratic.prune(other.posterior.alpha, self.intercept, 3)
        on = np.flatnonzero(alpha < np.inf)
        start = quadratic.minimum(alpha)[on]
        posterior = columns.posterior(on, quadratic.likelihood, alpha[on], start, tol)
        return Function(columns.candidates_at(on), posterior, self.intercept)

    def _resettle(self, k: int, given: OneOutput, start: Floats, tol: float) -> None:
        columns, alpha = self.functions[k].columns, self.functions[k].posterior.alpha
        self.functions[k] = self._settled(k, columns, given, alpha, start, tol)

    def _settled(
        self, k: int, columns: Indices, given: OneOutput, alpha: Floats, start: Floats, tol: float
    ) -> Function:
        positions = np.arange(len(alpha))
        posterior = self.column_set(k, columns).posterior(positions, given, alpha, start, tol)
        self.latent[k] = posterior.mode.latent
        return Function(columns, posterior, self.intercept)
