"""Carry a search that was made on a sample over to all rows, in few rounds of sums.

The moves are those of `search.py`. But a round is dear, so each sweep makes one ascent for every
function at once, and all of them then go to their mode together.
"""

import numpy as np

from relevec.solvers.evidence.moves import addition_gains, newcomers, safe_growth
from relevec.solvers.evidence.policy import Policy
from relevec.solvers.evidence.prior import Prices, Prior
from relevec.solvers.evidence.refine import ascend
from relevec.solvers.options import Options
from relevec.solvers.rows.function import all_columns
from relevec.solvers.rows.local import EXHAUSTIVE_ROWS
from relevec.solvers.rows.summed import Proposal, SummedRows
from relevec.solvers.rows.sweep import Scores
from relevec.solvers.solution import Solution

ROUNDS = 60  # after which no sweep is begun
TRIAL_STEPS = 20  # towards the mode of a proposal, which is judged as it then stands
LEAST_GROWTH = 0.05


def finish_on_all_rows(
    rows: SummedRows, start: Solution, prior: Prior, policy: Policy, options: Options
) -> Solution:
    size = rows.n_rows / EXHAUSTIVE_ROWS if rows.columns_are_rows else 1.0
    tol, idle_gain = policy.thresholds(options.tol, size)

    def propose(k: int, scores: Scores) -> Proposal:
        function, prices = functions[k], Prices(prior, rows, functions, k)
        n_active, posterior = len(function.columns), function.posterior
        gains = addition_gains(function, scores, prices)
        joining = newcomers(rows, function, scores, gains, policy, policy.novel_share)
        columns = rows.working_set(k, np.concatenate([function.columns, joining]))
        alpha = np.r_[posterior.alpha, np.full(len(joining), np.inf)]
        most = len(posterior.alpha) + min(
            growth * safe_growth(n_active), prices.room / rows.n_outputs
        )
        ascent = ascend(
            rows.quadratic(k, columns, function), alpha, columns, prices, tol, int(most)
        )
        on = np.flatnonzero(ascent.alpha < np.inf)
        kept = columns.function(on, posterior).columns
        return kept, posterior.likelihood, ascent.alpha[on], ascent.weights()[on]

    functions, growth, n_iter = rows.mode_of(rows.proposals_of(start), tol), 1.0, start.n_iter
    all_scores = None
    while growth > LEAST_GROWTH and rows.n_rounds < ROUNDS:
        options.report(vectors=len(all_columns(functions)), evidence=rows.log_evidence(functions))
        all_scores = all_scores or rows.scores(functions)
        trial = rows.mode_of(
            [propose(k, scores) for k, scores in enumerate(all_scores)], tol, TRIAL_STEPS
        )
        gain, n_iter = prior.objective(trial, rows) - prior.objective(functions, rows), n_iter + 1
        if gain > 0:
            functions, all_scores = trial, None
        else:  # the sample's curvature misled, so fewer columns are added
            growth /= 4
            for k, function in enumerate(functions):
                rows.adopt(k, function)
        if abs(gain) < idle_gain:
            break
    return rows.solution(functions, n_iter, start.converged)
