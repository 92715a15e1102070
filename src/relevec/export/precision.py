"""Choose the cheapest arithmetic that gives the right numbers in float32, or refuse.

A candidate graph is run in float32 on rows like the training rows, and every output is compared
with that of the plain graph in float64.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from relevec.export import pairs
from relevec.export.graph import Graph
from relevec.export.plan import Plan
from relevec.export.prediction import make_graph
from relevec.export.probes import Probes, likely_rows
from relevec.kernels.points import dense
from relevec.linalg.arrays import Floats, blocks

TOLERANCE = 1e-4  # in a probability, or as a share of the spread of a regression's outputs
STD_TOLERANCE = 1e-2  # as a share of the standard deviation itself, if that is stricter
_MARGIN = 2  # for other inputs than the probes, and other orders of summation than NumPy's
# onnxruntime has erred 2.2 times as much as NumPy, so pairs take over sooner where they can.
_MARGIN_BESIDE_PAIRS = 3
_LIMITS = np.finfo(np.float32)
_OUT_OF_RANGE = "its numbers, or their squares, are outside the range of float32"


def safe_graph(plan: Plan, dtype: np.dtype[Any]) -> Graph:
    plain = make_graph(plan)
    if dtype == np.float64:  # the precision in which the model was fitted
        return plain
    # A mean's limit depends on the standard deviation, whether or not that is exported.
    whole = plan.uncertainty or plan.classes is not None
    reference = plain if whole else make_graph(replace(plan, uncertainty=True))
    can_pair = getattr(plan.model.centres.kernel, "name", None) in pairs.KERNELS
    fault = _fault(plain, reference, plan, _MARGIN_BESIDE_PAIRS if can_pair else _MARGIN)
    if fault is None:
        return plain
    if can_pair:
        paired = make_graph(plan, paired=True)
        if (fault := _fault(paired, reference, plan, _MARGIN)) is None:
            return paired
    raise ValueError(f"float32 is unsafe for this model: {fault}. Export with dtype='double'.")


def _fault(graph: Graph, reference: Graph, plan: Plan, margin: float) -> str | None:
    """Return why the graph is unsafe in float32, if it is."""
    sizes = np.array([np.abs(array).max(initial=0) for array in graph.constants.values()])
    # Some targets flush numbers below the normal range to zero, which NumPy would not show.
    if ((sizes > _LIMITS.max**0.9) | ((sizes > 0) & (sizes < _LIMITS.tiny**0.9))).any():
        return _OUT_OF_RANGE
    probes = likely_rows(plan.model, plan.n_features)
    faults = (_fault_at(graph, reference, plan, margin, each) for each in probes)
    return next(filter(None, faults), None)


def _fault_at(
    graph: Graph, reference: Graph, plan: Plan, margin: float, probes: Probes
) -> str | None:
    rows, wanted = probes.rows, probes.outputs

    def run(graph: Graph, convert: Callable[[Floats], Any]) -> dict[str, Floats]:
        size = max(int(np.prod(graph.shapes[name])) for name in graph.nodes)
        with np.errstate(all="ignore"):
            parts = [
                graph.run(convert(plan.scaling.undo(dense(rows[part]))))
                for part in blocks(rows.shape[0], size, 2**20)
            ]
        return {name: np.vstack([part[name] for part in parts])[:, wanted] for name in parts[0]}

    def rounded(X: Floats) -> Floats:
        signs = np.random.default_rng(0).choice([-1, 1], X.shape)
        return (X + signs * plan.input_errors).astype(np.float32)

    exact, rough = run(reference, np.asarray), run(graph, rounded)
    if not all(np.isfinite(values).all() for values in rough.values()):
        return _OUT_OF_RANGE
    allowed = _allowances(exact, probes.n_typical)
    for name in rough:
        errors = np.abs(rough[name] - exact[name])
        if (excess := margin * (errors / allowed[name]).max()) <= 1:
            continue
        from_inputs = run(reference, lambda X: rounded(X).astype(np.float64))[name] - exact[name]
        # Either offset inflates the later terms too, so it is named if it explains a tenth.
        if 10 * np.abs(from_inputs).max() > errors.max():
            cause = "its inputs are far from zero compared with their spread, or it is steep"
        elif 10 * _LIMITS.eps * np.abs(exact[name]).max() > errors.max():
            cause = "its outputs are far from zero compared with their spread"
        else:
            cause = "large terms cancel"
        return f"{cause}, so the error in its {name} could be {excess:.3g} times the limit"
    return None


def _allowances(exact: dict[str, Floats], n_typical: int | None) -> dict[str, Any]:
    if "probabilities" in exact:
        return {"probabilities": TOLERANCE}
    spread, std = np.ptp(exact["mean"][:n_typical], axis=0), np.maximum(exact["std"], 1e-150)
    least = std.min(axis=0)
    # An error e in the std is one of 2·e·std in the variance. The same error may arise between
    # the probes, just where the variance starts to rise, so it is set against the smallest std.
    return {
        "mean": TOLERANCE * np.maximum(spread, least),
        "std": np.minimum(TOLERANCE * np.maximum(spread, std), STD_TOLERANCE * least**2 / std),
    }
