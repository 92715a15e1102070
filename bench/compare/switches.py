"""The heuristics that `ablation` switches off: a table of names and patches."""

from dataclasses import fields, replace
from unittest import mock

from relevec.estimators.fitting import learning, sparse, sparse_classes, sparse_regression
from relevec.solvers.evidence.policy import Policy
from relevec.solvers.evidence.prior import Prior
from relevec.solvers.rows import shrinking


def _search(cls, **changes):
    """Return a patch that changes these fields of the search's argument of this class."""
    solve = sparse.maximise_evidence

    def patched(*arguments):
        return solve(*(replace(a, **changes) if isinstance(a, cls) else a for a in arguments))

    return mock.patch.object(sparse, "maximise_evidence", patched)


def _widths(**changes):
    return mock.patch.object(learning, "POLICY", replace(learning.POLICY, **changes))


# A field that is a number takes the value at which its device does nothing, or else a plain one.
SEARCH = {
    "useful_range": _search(Policy, useful_range=(64, 64)),
    "drawn_share": _search(Policy, drawn_share=0.0),
    "novel_share": _search(Policy, novel_share=0.0),
    "rapid_growth": _search(Policy, rapid_growth=1e6),
    "wide_factor": _search(Policy, wide_factor=1),
    "shrinking": mock.patch.object(shrinking, "MOST_SHARE", 0),
    "rounds": _search(Policy, rounds=1),
    "allowed_losses": _search(Policy, allowed_losses=(0.1, 0.1, 0.1)),
    "shorter_steps": _search(Policy, allowed_losses=Policy.allowed_losses[:1]),
    "patience": _search(Policy, patience=10**6),
    "escapes": _search(Policy, escapes=False),
    "escape_first": _search(Policy, escape_first=False),
    "notable_share": _search(Policy, notable_share=0.0),
    "idle_factor": _search(Policy, idle_factor=1.0),
    "weakest_prior": _search(Policy, weakest_prior=1e-4),
    "price": _search(Prior, price=0.0),
    "surcharge": _search(Prior, surcharge=0.0),
    "keep_small_classes": _search(Prior, keeps_small_classes=False),
    "restart_if_lost": mock.patch.object(sparse_regression, "LOST", float("inf")),
    "anchors": mock.patch.object(sparse_regression, "find_anchors", lambda *_: None),
}
WIDTHS = {
    "freedom": _widths(freedom=1e3),  # a Gaussian prior
    "class_freedom": _widths(class_freedom=learning.POLICY.freedom),
    "spread": _widths(spread=30.0),  # next to no prior
    "level": _widths(level=0.0),
    "first_rank": _widths(first_rank=learning.POLICY.most_rank),
    "most_rank": _widths(most_rank=learning.POLICY.first_rank),
    "fullness": _widths(fullness=0.0),
    "tol": _widths(tol=learning.POLICY.tol / 100),
    "other_scales": _widths(other_scales=False),
    "most_log_amplitude": mock.patch.object(learning, "SPARSE_LOG_AMPLITUDE", 1e3),
    "screened_start": _widths(screened_start=False),
    "revival": _widths(revival=False),
    "narrow_start": _widths(narrow_start=False),
    "shrunk_logits": mock.patch.object(sparse_classes, "_held_out", lambda *_: None),
}


def without_a_switch():
    """Return the policies' fields that the table leaves out."""
    names = (field.name for policy in (Policy, learning.POLICY) for field in fields(policy))
    return [name for name in names if name not in SEARCH | WIDTHS]
