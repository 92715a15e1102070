"""The companion: a Gaussian process on a given kernel, with as many landmarks as it needs.

A sparse model has chosen its vectors on the training rows, so its own evidence flatters its noise
and its error bars. The companion has chosen nothing, and supplies both.
"""

from dataclasses import dataclass

import numpy as np

from relevec.kernels.basis import Basis
from relevec.kernels.kernel import Kernel
from relevec.kernels.landmarks import Landmarks
from relevec.linalg._design import AffineDesign, Design, StoredDesign
from relevec.linalg._products import WhitenedDesign
from relevec.linalg.arrays import Floats, Indices
from relevec.posterior.likelihoods.interface import Likelihood
from relevec.posterior.observations import Observations
from relevec.posterior.process import Process
from relevec.runtime.memory import require_memory
from relevec.solvers.kernel_prior.amplitude import by_evidence
from relevec.solvers.kernel_prior.ridge import Ridge, RidgeFit
from relevec.solvers.rows.columns import cached
from relevec.solvers.rows.sampling import RowRandom

_FULL = 0.7  # the share of its rank that a fit may determine
POOL = 4000  # rows among which landmarks are sought


class Features:
    """Nystrom features on the rows of a basis, from landmarks that can be added to."""

    def __init__(self, basis: Basis, weights: Floats, random: RowRandom, most: int) -> None:
        self.basis, self.weights = basis, weights
        pool = np.sort(random.choose(max(POOL, 2 * most), np.minimum(weights, 1)))
        self.landmarks = Landmarks(basis, pool, random.uniform)
        self.size = float(self.landmarks.residual.mean())  # the variance that the kernel implies
        if basis.peak is None:
            some = random.choose(1024)
            gram = basis.raw(some, some).to_array()
            self.size = max(float(gram.diagonal().mean() - gram.mean()), 1e-12 * self.size)
        self.size = self.size if self.size > 0 else 1.0
        self.shift: Floats = np.zeros(0)

    def ridge(self, observations: Observations) -> Ridge:
        return Ridge(self._design(), observations, centred=self.basis.peak is None)

    def _design(self) -> Design:
        """A kernel that does not fade leaves the intercept free, so its features are centred."""
        basis, landmarks = self.basis, self.landmarks
        design: Design = StoredDesign(landmarks.features)
        if len(landmarks.pool) < basis.n_rows:
            design = WhitenedDesign(basis.raw(landmarks.columns), landmarks.whitener())
        self.shift = np.zeros(landmarks.rank)
        if basis.peak is None:
            self.shift = design.correlate(self.weights / self.weights.sum())
        elif len(landmarks.pool) == basis.n_rows and self.size == 1:
            return design
        scale = np.full(landmarks.rank, self.size**-0.5)
        return cached(AffineDesign(design, self.shift, scale, False, flush=False))

    def on_columns(self, matrix: Floats, whitener: Floats) -> Floats:
        """Return the matrix that does to [1, φ] what this one does to the features."""
        return np.c_[-matrix @ self.shift, StoredDesign(whitener).combine(matrix)] / self.size**0.5


@dataclass(frozen=True, eq=False)
class Companion:
    process: Process
    fits: list[RidgeFit]  # one for each output
    rows: Indices  # of X, that it was fitted to
    amplitudes: Floats  # the factor on the kernel in each output's prior
    unexplained: Floats  # each output's variance that they leave on the rows, on average
    complete: bool  # whether that is negligible

    @property
    def likelihoods(self) -> list[Likelihood]:
        return [fit.likelihood for fit in self.fits]


def fit_companion(
    basis: Basis,
    observations: Observations,
    random: RowRandom,
    *,
    most: int,
    slack: float,
    amplitude: float | None = None,
    likelihood: Likelihood | None = None,
) -> Companion | None:
    """Return None if the kernel is indefinite. `amplitude` and `likelihood` are first guesses.

    Landmarks are added, up to `most`, until they leave no row's prior variance unexplained by
    more than `slack` times its noise. They are never chosen by the targets, which would
    flatter the noise.
    """
    most = min(most, basis.n_rows)
    require_memory(
        8.0 * most * (8 * most + 3 * min(basis.n_rows, max(POOL, 2 * most))),
        f"A Gaussian process on {most:,} landmarks",
        "Give n_components a smaller number.",
    )
    features = Features(basis, observations.weights, random, most)
    landmarks, n_outputs = features.landmarks, observations.n_outputs
    guesses = [(amplitude or 30.0, likelihood or observations.likelihood)] * n_outputs
    strength = guesses[0][0] * _typical_curvature(observations, guesses[0][1])
    # With no amplitude to go by, look at all of a wide kernel's detail, however faint.
    target, floor = (most, slack / strength) if amplitude else (min(most, 128), 0.0)
    fits: list[RidgeFit] = []
    while True:
        before = landmarks.rank
        landmarks.grow(target, min(floor, 0.5) * features.size)
        if (not isinstance(basis.kernel, Kernel) or basis.peak is None) and landmarks.indefinite:
            return None
        if fits and landmarks.rank == before:
            break
        ridge = features.ridge(observations)
        ridges = [ridge.output(k) for k in range(n_outputs)]
        if not fits and not amplitude:
            guesses = [(_scan(each, guesses[0][1]), guesses[0][1]) for each in ridges]
        first = not fits
        fits = [by_evidence(each, *guess) for each, guess in zip(ridges, guesses, strict=True)]
        guesses = [(fit.amplitude, fit.likelihood) for fit in fits]
        strength = max(fit.amplitude * fit.expansion.curvature.mean() for fit in fits)
        target, floor, worst = most, slack / strength, landmarks.residual.max() / features.size
        guessed = first and not amplitude
        if guessed and landmarks.trim(min(0.01 * floor, 0.01) * features.size):
            ridge = features.ridge(observations)
            fits = [ridge.output(k).fit(*guess) for k, guess in enumerate(guesses)]
            break
        # A fit that uses most of its rank has taken what it lacks for noise.
        if max(fit.n_determined for fit in fits) > _FULL * landmarks.rank:
            target, floor = min(most, 2 * landmarks.rank + 8), min(floor, worst / 30)
        if landmarks.rank >= most or worst < 3 * floor:
            break
    whitener, peak = landmarks.whitener(), basis.peak
    weights = features.on_columns(np.vstack([fit.weights for fit in fits]), whitener)
    weights[:, 0] += observations.offset[:, 0]
    amplitudes = np.array([fit.amplitude * fit.noise for fit in fits]) / features.size
    roots = tuple(features.on_columns(fit.roots[0] * fit.noise**0.5, whitener) for fit in fits)
    centres = basis.centres(landmarks.columns)
    process = Process(centres, whitener, peak or 0.0, amplitudes * bool(peak), weights, roots)
    left = max(float(landmarks.residual.mean()), 0)
    complete = landmarks.rank < most or left * strength < 0.1 * features.size
    return Companion(process, fits, basis.rows, amplitudes, amplitudes * left, complete)


def _typical_curvature(observations: Observations, likelihood: Likelihood) -> float:
    given = observations.under(likelihood.with_noise(1.0, None))
    return float(given.expand(np.zeros(given.targets.shape)).curvature.mean())


def _scan(ridge: Ridge, likelihood: Likelihood) -> float:
    """Return a first amplitude. A wide kernel has one optimum for a trend, and one for detail."""
    if not likelihood.quadratic:
        return 1.0
    fits = [ridge.fit(amplitude, likelihood) for amplitude in 3.0 * 100.0 ** np.arange(7)]
    return min(fits, key=lambda fit: fit.objective).amplitude
