"""The default solver: climb to an optimum of the evidence, and then look for a better one."""

from dataclasses import replace

import numpy as np

from relevec.kernels.basis import Basis
from relevec.posterior.likelihoods import Gaussian, Likelihood
from relevec.solvers.noise import CROWDED
from relevec.solvers.problem import Options, SparseFit
from relevec.solvers.sampling import Dice
from relevec.solvers.search import RESTART_GAIN, EvidenceSearch

LENIENT_PRICE = 0.3  # nats
LENIENT_NOISE = 0.15  # as a share of what the first search left unexplained


def fit_working_set(
    basis: Basis, likelihood: Likelihood, options: Options, start: SparseFit | None = None
) -> SparseFit:
    """`start` is a fit to the same rows with a similar kernel."""
    rank = start.rank if start else basis.canonical_rank(likelihood.labels, likelihood.weights)
    search = EvidenceSearch(basis, likelihood, options, Dice(options.seed, rank))
    if start:
        search.begin(start.functions)
    elif pilot := search.selector.pilot():
        part = basis.on_rows(pilot.rows), likelihood.on_rows(pilot.rows)
        search.begin(fit_working_set(*part, options).functions, pilot)
    else:
        search.begin()
    converged, failures = search.converge(), 0
    if converged and search.suspects_a_crowd() and (rival := _admit_a_crowd(search)):
        search = rival
    while converged and failures < options.n_restarts:
        if search.restart():
            converged, failures = search.converge(), 0
        else:
            failures += 1
    state = search.state
    state.polish(1e-10 if search.selector.exhaustive else 0.01 * search.tol)
    return SparseFit(state.functions, state.evidence, search.n_iter, converged, rank)


def _admit_a_crowd(search: EvidenceSearch) -> EvidenceSearch | None:
    """Return a better search, if features too weak to pay their price singly can do so together.

    They enter at a low price. Meanwhile the noise is fixed, or the model would interpolate.
    """
    basis, likelihood = search.state.basis, search.state.likelihood
    held, fitted = likelihood, search.state.functions[0].posterior.likelihood
    if isinstance(fitted, Gaussian) and fitted.least_noise is not None:
        held = replace(fitted, noise=LENIENT_NOISE * fitted.noise, least_noise=None)
    lenient = EvidenceSearch(basis, held, search.options, search.selector.dice, LENIENT_PRICE)
    lenient.begin()
    lenient.converge()
    rival = EvidenceSearch(basis, likelihood, search.options, search.selector.dice)
    rival.begin(lenient.state.functions)
    # With more features than rows, a crowd that still grows is sliding into interpolation.
    wide = basis.n_candidates > basis.n_rows
    most = max(lenient.state.widest, CROWDED * basis.n_rows) if wide else np.inf
    better = rival.converge(most) and rival.objective > search.objective + RESTART_GAIN
    return rival if better else None
