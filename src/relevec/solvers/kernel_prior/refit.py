"""The weights of a kernel-prior model with given centres, from sums over all rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relevec.kernels.basis import Basis
from relevec.linalg._design import AffineDesign, StoredDesign
from relevec.linalg._factor import factor_of
from relevec.linalg._products import WhitenedDesign
from relevec.linalg.arrays import Floats
from relevec.posterior.descent import preconditioned_mode
from relevec.posterior.likelihoods.interface import Likelihood
from relevec.solvers.kernel_prior.marginal import whitener_of
from relevec.solvers.options import Options
from relevec.solvers.rows.sampling import RowRandom, blend, sample_rows
from relevec.solvers.rows.shards import AllRows, Columns
from relevec.solvers.solution import Solution

_ROWS_PER_CENTRE = 6  # that the Hessian is summed over
_TOL = 1e-6  # nats a row


def refit(
    start: Solution, amplitudes: Floats, basis: Basis, rows: AllRows, options: Options
) -> Solution:
    """Minimise the loss plus a'Ka / 2c. `basis` has the rows of `rows.sample`.

    The result has each output's posterior root over [1, φ].
    """
    centres, given, size = start.centres, rows.sample, len(start.centres)
    gram = basis.gram_of(centres)
    whitener, peak = whitener_of(gram), max(float(gram.diagonal().max()), 1e-300)
    likelihoods: Sequence[Likelihood] = start.likelihoods or [given.likelihood] * given.n_outputs
    latent = basis.design_of(centres).combine(start.weights) - given.offset
    # The unknowns are the intercept, if it is free, and the weights of the whitened columns.
    skipped, random = int(not options.intercept), RowRandom(options.seed, np.arange(basis.n_rows))
    alphas = [np.r_[0, np.full(size, 1 / amplitude)][skipped:] for amplitude in amplitudes]
    roots = []
    for k, alpha in enumerate(alphas):
        one = given.conditional(k, latent)
        one = one if given.likelihood.couples_outputs else one.under(likelihoods[k])
        curvature = one.expand(latent[k : k + 1]).curvature[0]
        sample = sample_rows(blend(curvature), max(5000, _ROWS_PER_CENTRE * size), random.uniform())
        whitened = WhitenedDesign(centres.design(basis.X, basis.rows[sample.rows]), whitener)
        design = AffineDesign(whitened, np.zeros(size), np.ones(size), options.intercept, False)
        roots.append(factor_of(design.cross(sample.weigh(curvature)), alpha).root())
    fixed = given.offset[:, 0] * skipped
    columns = Columns(centres, np.zeros(size), np.full(size, 1 / peak))

    def on_columns(matrix: Floats) -> Floats:
        matrix = np.pad(matrix, ((0, 0), (skipped, 0)))
        return np.c_[matrix[:, 0], StoredDesign(whitener).combine(matrix[:, 1:])]

    def sums(unknowns: list[Floats]) -> tuple[float, list[Floats]]:
        weights = on_columns(np.array(unknowns))
        weights[:, 0] += fixed
        weights[:, 1:] *= peak
        loss, slopes = rows.sums(columns, weights, likelihoods)
        options.report(loss=loss)
        return loss, list(np.c_[slopes[:, 0], peak * slopes[:, 1:] @ whitener.T][:, skipped:])

    first = np.c_[start.weights[:, 0], start.weights[:, 1:] @ gram @ whitener.T][:, skipped:]
    found, _ = preconditioned_mode(sums, roots, alphas, list(first), _TOL * rows.shards.n_rows)
    solution = replace(
        start, weights=on_columns(np.array(found)), roots=tuple(map(on_columns, roots))
    )
    return solution.shifted(fixed)
