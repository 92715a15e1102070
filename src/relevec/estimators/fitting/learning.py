"""Settle the kernel: learn its widths on a sample of the rows, or take it as given."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from relevec.estimators.fitting.problem import Problem
from relevec.estimators.model import Fitted
from relevec.kernels.basis import FeatureBasis
from relevec.kernels.designs import AnyKernel
from relevec.kernels.kernel import Kernel
from relevec.linalg.arrays import Indices
from relevec.posterior.likelihoods.interface import Likelihood
from relevec.posterior.observations import Observations
from relevec.solvers.kernel_prior.hyperparameters import Hyperparameters, WidthPolicy
from relevec.solvers.kernel_prior.widths import learn_widths
from relevec.solvers.options import Options
from relevec.solvers.rows.sampling import RowRandom

POLICY = WidthPolicy()
# Without noise, ever wider kernels gain evidence. A sparse search cannot follow them, since their
# columns differ only in the last digits, so its widths are learned under this limit.
SPARSE_LOG_AMPLITUDE = 20.0


def sample_size(n_rows: int) -> int:
    """Widths are few numbers, so a sample sets them almost as well as all rows."""
    return int(min(n_rows, 2000 + n_rows / 12, 8000))


def draw_sample(observations: Observations, random: RowRandom, size: int) -> Indices:
    """Return rows in a random order, in which rare classes come early."""
    given, importance = observations, np.minimum(observations.weights, 1)
    if given.likelihood.classifies and size < len(importance):
        shares = (
            given.targets if given.n_outputs > 1 else np.vstack([1 - given.targets, given.targets])
        )
        importance = importance * (np.maximum(shares @ importance, 1e-300) ** -0.5 @ shares)
    return random.choose(size, importance)


@dataclass(frozen=True, eq=False)
class KernelChoice:
    kernel: AnyKernel
    learn: bool = False
    earlier: Hyperparameters | None = None  # to start from
    sparse: bool = False  # whether a sparse search is to use the widths

    def settle(self, problem: Problem, options: Options) -> Hyperparameters:
        given = problem.observations
        if not self.learn or problem.has_one_class:
            return Hyperparameters(self.kernel, None, given.likelihood)
        assert isinstance(self.kernel, Kernel)
        rank = FeatureBasis(problem.X, problem.rows).canonical_rank(given.labels, given.weights)
        drawn = draw_sample(given, RowRandom(options.seed, rank), sample_size(len(rank)))
        X, given = problem.X[problem.rows[drawn]].astype(np.float64), given.on_rows(drawn)
        X = X if sp.issparse(X) else np.ascontiguousarray(X)
        likelihood, policy = given.likelihood, POLICY
        if likelihood.noise_is_fixed or problem.given_noise == 0:
            if len(drawn) <= policy.most_rank:
                policy = replace(policy, first_rank=len(drawn))
            else:  # what a low rank misses acts as noise too
                given = given.under(at_least(likelihood))
        if self.sparse and not likelihood.noise_is_fixed:
            policy = replace(policy, most_log_amplitude=SPARSE_LOG_AMPLITUDE)
        given = given.about_baseline() if options.intercept else given
        earlier = self.earlier
        if earlier is not None:
            same = type(earlier.likelihood) is type(likelihood)
            own = earlier.likelihood.rescaled(1 / problem.units[0]) if same else likelihood
            earlier = replace(earlier, likelihood=own)
        learned = learn_widths(self.kernel, X, given, policy, options.report, earlier)
        return replace(learned, rows=problem.rows[drawn])


def with_widths(fitted: Fitted, learned: Hyperparameters) -> Fitted:
    """Return the fit with a record of what was learned, if anything was."""
    model = replace(fitted.model, amplitude=learned.amplitude, importances=learned.importances)
    return replace(fitted, model=model)


def at_least(likelihood: Likelihood) -> Likelihood:
    """Return the likelihood with its fixed noise as a floor."""
    return likelihood.with_noise(max(likelihood.noise_variance, 0.01), likelihood.noise_variance)
