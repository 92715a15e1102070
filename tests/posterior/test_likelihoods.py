"""Each likelihood against SciPy's distributions, finite differences and its own draws."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

from relevec.kernels.basis import FeatureBasis
from relevec.posterior.likelihoods.bernoulli import Bernoulli
from relevec.posterior.likelihoods.gaussian import Gaussian
from relevec.posterior.likelihoods.heteroscedastic import SquaredError
from relevec.posterior.likelihoods.interface import Likelihood
from relevec.posterior.likelihoods.poisson import Poisson
from relevec.posterior.likelihoods.softmax import Softmax
from relevec.posterior.likelihoods.student import Student
from relevec.posterior.observations import Observations
from relevec.solvers.evidence.policy import Policy
from relevec.solvers.evidence.prior import Prior
from relevec.solvers.evidence.solver import maximise_evidence
from relevec.solvers.options import Options
from relevec.solvers.rows.local import Rows
from relevec.solvers.rows.sampling import RowRandom

F, COUNTS, ONES = np.linspace(-2, 3, 9), np.array([0.0, 1, 0, 1, 4, 2, 9, 30, 7]), np.ones(9)
ORACLES = [
    (Bernoulli(), COUNTS % 2, lambda t: stats.bernoulli.logpmf(t, expit(F))),
    (Gaussian(0.5), COUNTS, lambda t: stats.norm.logpdf(t, F, 0.5**0.5)),
    (Student(0.7, 3.0), COUNTS, lambda t: stats.t.logpdf(t, 3, F, 0.7)),
    (Poisson(0.25), COUNTS, lambda t: stats.nbinom.logpmf(t, 4, 4 / (4 + np.exp(F)))),
    (Poisson(1e-6), COUNTS, lambda t: stats.poisson.logpmf(t, np.exp(F))),
    (SquaredError(), COUNTS, lambda t: stats.norm.logpdf(t**0.5, 0, np.exp(F / 2)) + 0.9189385),
]


@pytest.mark.parametrize(("likelihood", "targets", "log_density"), ORACLES)
def test_terms(likelihood, targets, log_density):
    here, up, down = (likelihood.terms(F + h, targets, ONES) for h in (0, 1e-5, -1e-5))
    assert_allclose(likelihood.log_normaliser(1) - here[2], log_density(targets), atol=3e-4)
    assert_allclose((down[2] - up[2]) / 2e-5, here[0], atol=1e-4)
    if likelihood.quadratic or not likelihood.constant_curvature:
        assert_allclose((down[0] - up[0]) / 2e-5, here[1], atol=1e-6)


def test_students_curvature_is_the_variance_of_its_residual():
    likelihood, errors = Student(0.7, 3.0), stats.t.ppf((np.arange(10**5) + 0.5) / 10**5, 3, 0, 0.7)
    residual, curvature, _ = likelihood.terms(0 * errors, errors, np.ones(len(errors)))
    assert_allclose(curvature, residual.var(), rtol=1e-3)


def test_softmax_derivatives_by_finite_differences():
    rng = np.random.default_rng(0)
    given = Observations.of(Softmax(), rng.dirichlet(np.ones(4), 9).T, rng.random(9))
    f, step = rng.normal(size=(4, 9)), 1e-6 * rng.normal(size=(4, 9))
    here, up, down = (given.expand(f + sign * step) for sign in (0, 1, -1))
    assert_allclose((down.loss - up.loss) / 2, np.vdot(here.residual, step), rtol=1e-6)
    assert_allclose((down.residual - up.residual) / 2, here.hessian_times(step), atol=1e-13)
    one = given.conditional(2, f).expand(f[2:3])
    assert_allclose([one.residual[0], one.curvature[0]], [here.residual[2], here.curvature[2]])


@pytest.mark.parametrize("likelihood", [Gaussian(0.5), Student(0.7, 6.0), Poisson(0.25)], ids=str)
@pytest.mark.parametrize("variance", [0.01, 0.5, 4.0])
def test_quantiles_agree_with_draws(likelihood, variance):
    generator, noise = np.random.RandomState(0), likelihood.noise_variance
    draws = likelihood.draw(generator.normal(2, variance**0.5, 200_000), noise, generator)
    for level in (0.05, 0.5, 0.975):
        (end,) = likelihood.quantile(level, np.array([2.0]), np.array([variance]), noise)
        assert np.mean(draws < end) - 0.015 < level < np.mean(draws <= end) + 0.015


@pytest.mark.parametrize("level", [1e-3, 0.3, 0.975])
def test_quantiles_against_scipy(level):
    student, means = Student(0.7, 3.5), np.linspace(-6, 12, 40)
    spreads = np.r_[0, np.geomspace(0.01, 30, 8)]
    ends = student.quantile(level, 0 * spreads, spreads**2, student.noise_variance)
    z = np.linspace(-9, 9, 20_001)[:, None]
    reached = np.average(stats.t.cdf(ends - spreads * z, 3.5, 0, 0.7), 0, stats.norm.pdf(z[:, 0]))
    assert_allclose(reached, level, atol=0.005 * min(level, 1 - level))
    counts = Poisson(0.25).quantile(level, means, 0 * means, 0.25)
    assert_allclose(counts, stats.nbinom.ppf(level, 4, 4 / (4 + np.exp(means))))


@pytest.mark.parametrize("d", [1e-6, 1e-3, 0.3, 20])
@pytest.mark.parametrize("spread", [0.005, 0.1, 0.3, 1.5, 6])
def test_count_quantiles_under_any_uncertainty_of_the_rate(d, spread):
    means, z = np.log([0.05, 3, 40, 1e3, 1e4]), np.linspace(-7, 7, 20_001)[:, None]

    def reached(counts):
        chances = stats.nbinom.cdf(counts, 1 / d, 1 / (1 + d * np.exp(means + spread * z)))
        return np.average(chances, 0, stats.norm.pdf(z[:, 0]))

    for level in (0.05, 0.95):
        counts = Poisson(d).quantile(level, means, np.full(5, spread**2), d)
        assert (reached(counts - 1) < level + 2e-3).all() and (reached(counts) > level - 2e-3).all()
        assert np.isfinite(
            Poisson(d).quantile(level, 30 * means, np.full(5, 400 * spread), d)
        ).all()


def test_rows_of_no_weight_do_not_move_students_baseline_or_spread():
    values = np.random.default_rng(0).normal(size=200)
    padded, weights = np.r_[values, np.full(300, 1000)], np.r_[np.ones(200), np.full(300, 1e-9)]
    assert_allclose(Student().baseline(padded[None], weights), np.median(values), atol=1e-6)
    assert_allclose(Student().spread(padded, weights), np.quantile(abs(values), 0.68), atol=0.02)


def test_every_class_given_the_others_keeps_its_digits():
    latent = np.random.default_rng(0).normal(size=(4, 200)) * np.geomspace(0.1, 100, 200)
    latent[:2, 0] = 5  # a tie for the lead
    found = Observations.of(Softmax(), np.full((4, 200), 0.25), np.ones(200)).conditionals(latent)
    for k, one in enumerate(found):
        assert_allclose(one.offset[0], -logsumexp(np.delete(latent, k, 0), 0), 1e-12, 1e-12)


@dataclass(frozen=True)
class Exponential(Likelihood):
    """Waiting times of mean exp f, which no solver has heard of."""

    def terms(self, latent, targets, weights):
        ratio = weights * targets * np.exp(-latent)
        return ratio - weights, ratio, ratio + weights * latent


def test_a_new_likelihood_reaches_its_known_optimum():
    rng = np.random.default_rng(0)
    X, everything = rng.normal(size=(2000, 12)), np.arange(2000)
    y = rng.exponential(np.exp(1 + 0.8 * X[:, 2] - 0.5 * X[:, 7]))
    given = Observations.of(Exponential(), y, np.ones(2000))
    random = RowRandom(0, everything)
    rows = Rows(FeatureBasis(X, everything), given, random, intercept=True, centre=True)
    solution = maximise_evidence(rows, None, Prior(), Policy(), Options(True, 0.1, 1000))
    assert solution.centres.indices.tolist() == [2, 7]
    design, alpha = np.c_[np.ones(2000), X[:, [2, 7]]], solution.precisions[0]
    best = minimize(
        lambda w: alpha @ w**2 / 2 - stats.expon.logpdf(y, 0, np.exp(design @ w)).sum(), np.zeros(3)
    )
    assert_allclose(solution.weights[0], best.x, atol=1e-5)
    assert_allclose(solution.weights[0], [1, 0.8, -0.5], atol=0.06)
