"""What the sparse classifiers and regressors share: their solvers, and their attributes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from relevec.estimators.fitting.problem import Problem
from relevec.estimators.model import Model
from relevec.kernels.basis import Basis
from relevec.kernels.kernel import DOT_PRODUCT_KERNELS, Kernel
from relevec.linalg.arrays import Indices
from relevec.posterior.likelihoods.interface import Likelihood
from relevec.solvers.calibration.digits import require_digits
from relevec.solvers.evidence.all_rows import finish_on_all_rows
from relevec.solvers.evidence.policy import Policy
from relevec.solvers.evidence.prior import Prior
from relevec.solvers.evidence.solver import maximise_evidence
from relevec.solvers.options import Options
from relevec.solvers.rows.local import Rows
from relevec.solvers.rows.sampling import RowRandom
from relevec.solvers.rows.shrinking import ShrinkingRows
from relevec.solvers.rows.summed import SummedRows
from relevec.solvers.solution import Solution
from relevec.solvers.topdown import mackay


@dataclass(frozen=True, eq=False)
class SparseSolver:
    """`start` and the limits on the precisions are in the user's units."""

    name: str
    options: Options
    alpha_init: float | None = None
    alpha_max: float | None = None
    start: Solution | None = None

    def require_room(self, n_candidates: int, n_outputs: int) -> None:
        if self.name == "mackay":
            mackay.require_room(n_candidates, n_outputs)

    def start_for(self, problem: Problem) -> Solution | None:
        start = self.start
        if start is None or len(start.weights) != len(problem.units):
            return None
        return start.shifted(-problem.origins).rescaled(1 / problem.units)

    def solve(
        self,
        problem: Problem,
        basis: Basis,
        rank: Indices,
        prior: Prior,
        start: Solution | None,
        *,
        n_anchors: int = 0,
        likelihoods: list[Likelihood] | None = None,
        centre: bool = False,
    ) -> Solution:
        """Return the solution in the solver's units, which are also those of this `start`.

        The top-down solver's columns are centred only on request, since the original's are not.
        """
        options, given, top_down = self.options, problem.observations, self.name == "mackay"
        rows = (ShrinkingRows if given.likelihood.couples_outputs else Rows)(
            basis,
            given,
            RowRandom(options.seed, rank),
            intercept=options.intercept,
            centre=self._may_centre(prior) and (centre or not top_down),
            n_anchors=n_anchors,
            likelihoods=likelihoods,
        )
        if top_down:
            limits = [
                None if x is None else x * problem.units**2
                for x in (self.alpha_init, self.alpha_max)
            ]
            return mackay.fit_mackay(rows, options, *limits)
        if not basis.centred_on_rows:  # features often pay only together, and a restart is cheap
            options = replace(options, n_restarts=1)
        policy = Policy.for_likelihood(given.likelihood)
        return maximise_evidence(rows, start, prior, policy, options)

    def finish(
        self, problem: Problem, basis: Basis, rank: Indices, prior: Prior, solution: Solution
    ) -> Solution:
        """Carry the solution over to all rows, if it was found on a sample."""
        if problem.beyond is None:
            return solution
        options = self.options
        centre = self._may_centre(prior)
        random = RowRandom(options.seed + 1, rank)
        rows = SummedRows(
            basis, problem.all_rows(), random, intercept=options.intercept, centre=centre
        )
        prior, policy = (
            replace(prior, max_vectors=options.max_vectors),
            Policy.for_likelihood(rows.likelihood),
        )
        return finish_on_all_rows(
            rows, solution.shifted(problem.sampling_shifts), prior, policy, options
        )

    def _may_centre(self, prior: Prior) -> bool:
        """Only under a flat intercept is centring the columns a mere change of variables."""
        return self.options.intercept and not prior.intercept_precision

    def check_digits(self, problem: Problem, solution: Solution) -> None:
        kernel = solution.centres.kernel
        unlimited = self.options.max_vectors is None and solution.converged
        if unlimited and isinstance(kernel, Kernel) and kernel.name in DOT_PRODUCT_KERNELS:
            X, given = problem.X[problem.rows[:5000]], problem.observations
            given = given.on_rows(np.arange(X.shape[0]))
            if not given.likelihood.couples_outputs:
                given = given.under(solution.likelihoods[0])
            scales = np.ones(X.shape[1]) if kernel.name == "linear" else kernel.scales(X.shape[1])
            require_digits(X, scales, given.expand(solution.means(X) - given.offset))


def in_user_units(
    solution: Solution, problem: Problem, options: Options
) -> tuple[Model, dict[str, Any]]:
    """Return the model without its calibration, and the attributes."""
    given, units = problem.observations, problem.units
    found = solution.rescaled(units).shifted(problem.origins)
    if not all(np.isfinite(array).all() for array in (found.weights, *found.roots)):
        raise ValueError("The model's weights overflow. Rescale X or y.")
    assert found.precisions is not None
    alpha, evidence = found.precisions, solution.log_evidence
    if given.likelihood.identity_link:  # a density of the targets, less one for a flat intercept
        evidence -= (given.count - (alpha[:, 0] == 0)) @ np.log(units)
        evidence += 0.5 * given.likelihood.quadratic * len(units) * np.log(given.weights).sum()
    attributes = {
        "alpha_": alpha[0, 1:] if len(alpha) == 1 else alpha[:, 1:],
        "intercept_alpha_": alpha[:, 0],
        "log_evidence_": float(evidence),
        "n_iter_": solution.n_iter,
    }
    model = Model(found.centres, found.weights, options.intercept, found.places, found.roots)
    return model, attributes


def solution_of(model: Model, attributes: dict[str, Any]) -> Solution:
    """Return what a later fit can start from, in the user's units."""
    precisions = np.c_[attributes["intercept_alpha_"], np.atleast_2d(attributes["alpha_"])]
    noises = np.atleast_1d(attributes.get("fit_noise_variance_", ()))
    pairs = zip(model.likelihoods, noises, strict=True)
    likelihoods = tuple(likelihood.with_noise(noise, None) for likelihood, noise in pairs)
    return Solution(model.centres, model.weights, likelihoods, precisions)
