"""The default solver: climb to an optimum of the evidence, and then look for a better one."""

from dataclasses import replace

from relevec.solvers.evidence.budget import meet_budget
from relevec.solvers.evidence.few_rows import keep_small_classes
from relevec.solvers.evidence.policy import Policy
from relevec.solvers.evidence.prior import Prior
from relevec.solvers.evidence.search import Search
from relevec.solvers.options import Options
from relevec.solvers.rows.function import all_columns
from relevec.solvers.rows.local import Rows
from relevec.solvers.solution import Solution


def maximise_evidence(
    rows: Rows, start: Solution | None, prior: Prior, policy: Policy, options: Options
) -> Solution:
    """`start` may come from other rows, or from a similar kernel."""
    search = Search(rows, start, prior, policy, options)
    converged, failures = search.converge(), 0
    while converged and failures < options.n_restarts:
        if search.restart():
            converged, failures = search.converge(), 0
        else:
            failures += 1
    if prior.keeps_small_classes:
        keep_small_classes(search)
    limit = options.max_vectors
    if limit is not None and len(all_columns(search.functions)) > limit:
        converged = meet_budget(search, limit)
    # Without a sample, a quadratic loss reached its mode in one Newton step.
    if not (rows.likelihood.quadratic and rows.exhaustive):
        tol = 1e-10 if rows.exhaustive else search.tol / 100
        search.functions = rows.joint_mode(search.functions, tol)
    search.report()
    solution = rows.solution(search.functions, search.n_iter, converged)
    return replace(solution, objective=search.objective)
