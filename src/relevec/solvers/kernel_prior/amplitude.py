"""Choose the amplitude c, and the likelihood's own parameters, for fixed features."""

from dataclasses import dataclass

import numpy as np

from relevec.linalg.arrays import Floats
from relevec.posterior.descent import descend
from relevec.posterior.likelihoods.interface import Likelihood
from relevec.solvers.kernel_prior.ridge import Ridge, RidgeFit

_TOL = 0.05  # nats

_STEP = 2.5  # between the amplitudes whose held-out losses are compared
_FALL = 0.002  # the share of that loss that a step must save


@dataclass(frozen=True)
class AmplitudePrior:
    """A broad Student's t prior on log c, which decides only where a few rows cannot."""

    centre: float
    spread: float
    bounds: tuple[float, float]

    @classmethod
    def under(cls, likelihood: Likelihood) -> AmplitudePrior:
        if not likelihood.quadratic:
            return cls(2.5 if not likelihood.identity_link else 0.0, 4.0, (-9, 14))
        # It is then the ratio of signal to noise, which the rounding of a kernel limits.
        return cls(float(np.log(likelihood.precision)), 4.0, (-9, 32))

    def terms(self, log_amplitude: float) -> tuple[float, float]:
        """Return minus the log density, and its slope."""
        gap = (log_amplitude - self.centre) / self.spread
        return 2 * float(np.log1p(gap**2 / 3)), 4 * gap / (3 + gap**2) / self.spread


def by_evidence(ridge: Ridge, amplitude: float, likelihood: Likelihood) -> RidgeFit:
    """Return the fit of most evidence, starting from these values."""
    prior, fits = AmplitudePrior.under(ridge.observations.likelihood), list[RidgeFit]()

    def objective(theta: Floats) -> tuple[float, Floats]:
        given = likelihood.with_parameters(theta[1:])
        fit = ridge.fit(float(np.exp(theta[0])), given, fits[0] if fits else None)
        penalty, slope = prior.terms(theta[0])
        if not fits or fit.objective + penalty <= best[0]:
            fits[:], best[0] = [fit], fit.objective + penalty
        return fit.objective + penalty, fit.gradient() + np.r_[slope, 0 * theta[1:]]

    best, start = [np.inf], np.r_[np.log(amplitude), likelihood.parameters]
    steps = 1 + len(likelihood.parameters)
    descend(objective, start, _TOL * 10, steps=steps, bounds=[prior.bounds, *likelihood.bounds])
    return fits[0]


def by_held_out_loss(ridge: Ridge, amplitude: float) -> float:
    """Return the amplitude with the least approximate leave-one-out loss, near this one.

    Laplace's evidence puts it too low where classes barely overlap.
    """
    likelihood = ridge.observations.likelihood
    low, high = np.exp(AmplitudePrior.under(likelihood).bounds)
    first = best = ridge.fit(amplitude, likelihood)
    for factor in (_STEP, 1 / _STEP):
        while low < best.amplitude * factor < high:
            fit = ridge.fit(best.amplitude * factor, likelihood, best)
            if not fit.held_out_loss < (1 - _FALL) * best.held_out_loss - _TOL:
                break
            best = fit
        if best is not first:
            break
    return best.amplitude
