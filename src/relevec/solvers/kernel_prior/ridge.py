"""A Gaussian process in weight space: f = WΨ, where each weight has prior variance c.

With B_k the curvature of output k at the mode, minus the log evidence is, by Laplace's method,

    F = loss + ‖W‖² / 2c + ½ Σ_k log det(I + c ΨB_kΨ').

A quadratic likelihood is taken at unit noise. Then c is the ratio of signal to noise, and the
noise is the one that minimises F. Outputs share both: with a noise each, an easy one would gain
evidence without end, and take the kernel for itself.

Unless the curvature is constant it moves with the mode, which adds to F's gradient (Rasmussen and
Williams 2006, section 5.5.1). With g the slope of the log determinant in f, the term is carried by
U, which solves the weights' Hessian against Ψg.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from relevec.linalg._design import Design
from relevec.linalg._factor import Factor, factor_of
from relevec.linalg.arrays import Floats
from relevec.posterior.laplace import find_posterior
from relevec.posterior.likelihoods.interface import STEP, Expansion, Likelihood
from relevec.posterior.newton_cg import minimise, newton_step
from relevec.posterior.observations import Observations
from relevec.solvers.kernel_prior.preconditioners import across_classes

_MODE_TOL = 1e-4  # nats; the log determinant is off by about its square root


@dataclass(frozen=True, eq=False)
class RidgeFit:
    features: Design
    observations: Observations
    likelihood: Likelihood  # with its noise, which that of `observations` leaves at 1
    amplitude: float  # c
    weights: Floats
    latent: Floats
    expansion: Expansion
    factors: list[Factor]  # of each output's Hessian, or one for all
    noise: float  # 1 unless the likelihood is quadratic
    objective: float  # F
    centred: bool  # the features have had their means taken out, as a free intercept would

    @cached_property
    def roots(self) -> list[Floats]:
        return [factor.root() for factor in self.factors]

    @cached_property
    def n_determined(self) -> float:
        """How many weights of an output the data determine, on average."""
        if "roots" in self.__dict__:
            traces = [np.vdot(root, root) for root in self.roots]
        else:
            traces = [factor.inverse_diagonal().sum() for factor in self.factors]
        return self.features.n_columns - float(np.mean(traces)) / self.amplitude

    @cached_property
    def variances(self) -> Floats:
        """The posterior variance of f on each row, with a line for each of `factors`."""
        columns = [np.arange(self.features.n_columns)] * len(self.roots)
        return self.features.moments(self.weights[:0], self.roots, columns)[1]

    @cached_property
    def _unfitted(self) -> Floats:
        """One less each row's leverage."""
        curvature = self.expansion.curvature
        variances = self.variances + self.centred / curvature.sum(axis=1, keepdims=True)
        return np.maximum(1 - variances * curvature, 1e-12)

    @property
    def standardised_errors(self) -> Floats:
        """For one quadratic output, the residuals scaled to have the variance of the noise."""
        return self.expansion.residual[0] / self.observations.weights / np.sqrt(self._unfitted[0])

    @property
    def largest_held_out_deviation(self) -> float:
        """How uncertain f is, by the other rows, at the row that they say least about."""
        return float(np.sqrt((self.variances / self._unfitted).max() * self.noise))

    @property
    def held_out_errors(self) -> Floats:
        """For one quadratic output, each row's error if it were left out."""
        return self.expansion.residual[0] / self.observations.weights / self._unfitted[0]

    @cached_property
    def held_out_latent(self) -> Floats:
        """Each row's latent value if it were left out, by one Newton step from the mode."""
        return self.latent - self.variances * self.expansion.residual / self._unfitted

    @cached_property
    def held_out_loss(self) -> float:
        return float(self.observations.row_losses(self.held_out_latent).sum())

    def implicit_terms(self, variances: Floats) -> tuple[Floats, Floats, Floats]:
        """Return g, U and UΨ."""
        given = self.observations
        if given.likelihood.constant_curvature:
            return 0 * self.latent, 0 * self.weights, 0 * self.latent
        slope = given.likelihood.curvature_slope(
            self.latent + given.offset, given.targets, given.weights, 0.5 * variances
        )
        U = self._solve(self.features.correlate(slope))
        return slope, U, self.features.combine(U)

    def gradient(self, variances: Floats | None = None, implicit: Any = None) -> Floats:
        """Return that of F in log c and the likelihood's parameters."""
        given, centre, size = self.observations, self.likelihood.parameters, 10 * STEP
        squares = np.vdot(self.weights, self.weights) / self.noise
        slope = 0.5 * (given.n_outputs * self.n_determined - squares / self.amplitude)
        if given.likelihood.quadratic:
            return np.array([slope])
        spread = self.variances if variances is None else variances
        _, U, drift = implicit or self.implicit_terms(spread)

        def change(parameters: Floats) -> float:
            """F moves with the loss, the curvature, and the mode that the residuals pull."""
            terms = given.under(given.likelihood.with_parameters(parameters)).expand(self.latent)
            pull = 0.5 * np.vdot(spread, terms.curvature) + np.vdot(drift, terms.residual)
            return terms.loss + float(pull)

        steps = size * np.eye(len(centre))
        own = [(change(centre + h) - change(centre - h)) / (2 * size) for h in steps]
        return np.r_[slope + np.vdot(self.weights, U) / self.amplitude, own]

    def _solve(self, right_side: Floats) -> Floats:
        """Return the inverse of the Hessian over all outputs, times a row for each."""
        if not self.observations.likelihood.couples_outputs:
            return _solve_each(self.factors, right_side)
        space = _CoupledWeights(self.features, self.amplitude, self.factors)
        step = newton_step(space, self.expansion, right_side, 1e5, 1e-6, 50)
        return np.zeros_like(right_side) if step is None else step[0]


def _factors(features: Design, expansion: Expansion, amplitude: float) -> list[Factor]:
    alpha = np.full(features.n_columns, 1 / amplitude)
    return [factor_of(features.cross(row), alpha) for row in expansion.curvature]


def _solve_each(factors: list[Factor], rows: Floats) -> Floats:
    return np.array([factor.solve(row) for factor, row in zip(factors, rows, strict=True)])


class _CoupledWeights:
    """The space of `newton_cg`, preconditioned by each output's own Hessian."""

    def __init__(self, features: Design, amplitude: float, factors: list[Factor]) -> None:
        self.features, self.amplitude, self.factors = features, amplitude, factors
        self.n_steps, self.patience = 0, max(8, features.n_columns // 12)

    def image(self, theta: Floats) -> Floats:
        return theta

    def latent(self, theta: Floats, image: Floats) -> Floats:
        return self.features.combine(theta)

    def adjoint(self, values: Floats) -> Floats:
        return self.features.correlate(values)

    def prior(self, theta: Floats) -> Floats:
        return theta / self.amplitude

    def prepare(self, expansion: Expansion) -> None:
        """Keep the last Hessians until the steps that they cost would have paid for new ones."""
        if not self.factors or self.n_steps > self.patience:
            self.factors, self.n_steps = _factors(self.features, expansion, self.amplitude), 0

    def precondition(self, gradient: Floats) -> Floats:
        self.n_steps += 1
        return across_classes(_solve_each(self.factors, across_classes(gradient)))


class Ridge:
    """Fits one set of features under one amplitude after another."""

    def __init__(self, features: Design, observations: Observations, centred: bool = False) -> None:
        self.features, self.observations, self.centred = features, observations, centred

    def output(self, k: int) -> Ridge:
        """Return that of one of several outputs that are not coupled."""
        if self.observations.n_outputs == 1:
            return self
        part = Ridge(self.features, self.observations.output(k), self.centred)
        part._unit_cross = self._unit_cross
        return part

    @cached_property
    def _unit_cross(self) -> Floats:
        return self.features.cross(self.observations.weights)

    @cached_property
    def _projections(self) -> Floats:
        given = self.observations
        return self.features.correlate((given.targets - given.offset) * given.weights)

    def fit(
        self, amplitude: float, likelihood: Likelihood, start: RidgeFit | None = None
    ) -> RidgeFit:
        """`start` is a fit with the same or similar features."""
        given, size = self.observations.under(likelihood), self.features.n_columns
        alpha, noise = np.full(size, 1 / amplitude), 1.0
        if start is not None and start.weights.shape[1] != size:
            start = None
        if likelihood.quadratic:
            given = given.under(likelihood.with_noise(1.0, None))
            factors = [factor_of(self._unit_cross, alpha)]
            weights = np.array([factors[0].solve(row) for row in self._projections])
        else:
            weights, factors = self._mode(given, alpha, start)
        latent = self.features.combine(weights)
        expansion = given.expand(latent)
        if likelihood.couples_outputs:
            factors = _factors(self.features, expansion, amplitude)
        penalties = np.einsum("km,km->k", weights, weights) / amplitude
        misfit = expansion.loss + 0.5 * penalties.sum()
        if likelihood.quadratic:
            count = max(given.count - self.centred, 1)
            square = float(np.mean(expansion.residual**2 @ (1 / given.weights) + penalties))
            likelihood = likelihood.reestimated(square * likelihood.precision / 2, count)
            noise = 1 / likelihood.precision
            misfit = 0.5 * given.n_outputs * (count * np.log(noise) + square / noise)
        volume = np.mean([factor.log_determinant for factor in factors]) + size * np.log(amplitude)
        objective = float(misfit + 0.5 * given.n_outputs * volume)
        found = weights, latent, expansion, factors, noise, objective
        return RidgeFit(self.features, given, likelihood, amplitude, *found, self.centred)

    def _mode(
        self, given: Observations, alpha: Floats, start: RidgeFit | None
    ) -> tuple[Floats, list[Factor]]:
        weights = np.zeros((given.n_outputs, len(alpha))) if start is None else start.weights
        if given.likelihood.couples_outputs:
            space = _CoupledWeights(self.features, 1 / alpha[0], start.factors if start else [])
            tol, steps = 100 * _MODE_TOL, space.patience + 1
            return minimise(
                space, given, weights, tol=tol, max_iter=100, max_cg_steps=steps
            ).theta, []
        cross = None
        if given.likelihood.constant_curvature:
            cross = self._unit_cross * given.likelihood.unit_curvature
        posteriors = [
            find_posterior(self.features, given.output(k), alpha, row, tol=_MODE_TOL, cross=cross)[
                0
            ]
            for k, row in enumerate(weights)
        ]
        return np.array([p.weights for p in posteriors]), [p.factor for p in posteriors]
