"""What a `Model` predicts, as one graph that is written out as C and as ONNX."""

import numpy as np

from relevec.estimators.model import Model
from relevec.export.graph import Graph, Term, joined
from relevec.export.kernel_columns import Columns, make_columns
from relevec.export.plan import Plan
from relevec.kernels.centres import Centres
from relevec.linalg.arrays import Floats


def make_graph(plan: Plan, paired: bool = False) -> Graph:
    """Return a graph whose outputs are "probabilities", or "mean" and perhaps "std".

    If `paired`, the kernel and the sums over its values keep two floats for each number.
    """
    graph, model = Graph(plan.n_features), plan.model
    if plan.uncertainty:
        centres, weights = model.centres, model.weights
    else:
        centres, weights = _weighted(model)
    companion = model.companion if plan.uncertainty else None
    sets = [centres] if companion is None else [centres, companion.landmarks]
    columns = make_columns(graph.input, plan.scaling, sets, paired)
    weights = columns.rewritten(weights)
    if plan.classes is None:
        outputs = _regression(plan, columns, weights, paired)
    else:
        outputs = {"probabilities": _probabilities(plan, columns, weights)}
    # Zero, or NaN for a row that is not finite, which a kernel would take for a distant one.
    spoiled = (graph.input * 0).then("Sum")
    graph.finish({name: value + spoiled for name, value in outputs.items()})
    return graph


def _weighted(model: Model) -> tuple[Centres, Floats]:
    """Return the centres that have any weight, and the weights on [1, φ] for those."""
    kept = np.flatnonzero(model.weights[:, 1:].any(axis=0))
    return model.centres.take(kept), model.weights[:, np.r_[0, 1 + kept]]


def _variances(model: Model, columns: Columns, weights: Floats) -> list[Term]:
    """Return each function's expected squared error, as `Model.moments` does."""
    values, companion = columns.values, model.companion
    if companion is not None and companion.weights is not None:
        variances = [values.squared_norm(columns.rewritten(root, 1)) for root in companion.roots]
        for k, gap in enumerate(weights - columns.rewritten(companion.weights, 1)):
            if gap.any():
                variances[k] += values.combined(gap[None]).then("Square")
    else:
        pairs = zip(model.roots, model.places, strict=True)
        variances = [values.squared_norm(columns.rewritten(root, 0, at)) for root, at in pairs]
    if companion is None or not companion.amplitudes.any():
        return variances
    whitener = columns.rewritten(companion.whitener, 1, slice(1, None))
    left = values.shortfall(whitener, companion.peak).then("Max", 0)
    return [own + left * size for own, size in zip(variances, companion.amplitudes, strict=True)]


def _regression(plan: Plan, columns: Columns, weights: Floats, paired: bool) -> dict[str, Term]:
    model, latent = plan.model, columns.values.combined(weights)
    assert model.noises is not None
    variances = _variances(model, columns, weights) if plan.uncertainty else [0.0] * len(weights)
    noises = list(model.noises)
    if model.log_noise is not None and plan.uncertainty:
        centres, own = _weighted(model.log_noise)
        basis = make_columns(latent.graph.input, plan.scaling, [centres], paired)
        factor = _exp(basis.values.combined(basis.rewritten(own)))
        noises = [factor * noise for noise in noises]
    moments = [
        likelihood.moments(latent.pick([k]), variances[k], noises[k], _exp)
        for k, likelihood in enumerate(model.likelihoods)
    ]
    outputs = {"mean": joined([mean for mean, _ in moments])}
    if plan.uncertainty:
        outputs["std"] = joined([variance for _, variance in moments]).then("Sqrt")
    return outputs


def _exp[Value: (Term, float)](value: Value) -> Value:
    return value.then("Exp") if isinstance(value, Term) else np.exp(value)


def _probabilities(plan: Plan, columns: Columns, weights: Floats) -> Term:
    model, classes = plan.model, plan.classes
    assert classes is not None
    logits = columns.values.combined(weights)
    if plan.uncertainty and model.roots:
        shifts = 0 if model.shifts is None else model.shifts
        logits = _moderated(logits - shifts, joined(_variances(model, columns, weights))) + shifts
    modelled = np.arange(len(classes)) if model.modelled is None else model.modelled
    if len(modelled) == 2:
        logits = logits.then("Prepend", 0)
    odds = _exp(logits - logits.then("Largest"))
    probabilities = odds / odds.then("Sum")
    if len(modelled) == len(classes):
        return probabilities
    places = np.zeros(len(classes), np.intp)
    places[modelled] = 1 + np.arange(len(modelled))
    return probabilities.then("Prepend", 0).pick(places)


def _moderated(means: Term, variances: Term) -> Term:
    """As `posterior.moderation.moderated`, but for a constant that the softmax removes."""
    spread = variances * (np.pi / 8)
    if means.shape == (1,):
        return means / (spread + 1).then("Sqrt")
    gaps = means.then("Across") - means.then("Down")
    scale = (spread.then("Across") + spread.then("Down") + 1).then("Sqrt")
    return -_exp((gaps / scale).then("Min", 80)).then("Sum").then("Log")  # e^89 overflows a float
