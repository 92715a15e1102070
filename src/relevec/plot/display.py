"""What the displays share."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from relevec.estimators.rvm import RelevanceMachine
from relevec.linalg.arrays import Floats
from relevec.runtime.extras import import_extra

VECTOR_STYLE = {"s": 150, "facecolors": "none", "edgecolors": "black", "linewidths": 1.4}


class Display:
    """After `plot`, a display has `ax_` and `figure_`."""

    def _use(self, ax: Any) -> Any:
        self.ax_ = import_extra("matplotlib.pyplot", "plot").subplots()[1] if ax is None else ax
        self.figure_ = self.ax_.figure
        return self.ax_


def final_step(estimator: Any) -> Any:
    final = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    check_is_fitted(final)
    return final


def as_text(value: Any) -> str:
    """Keep matplotlib from reading a label as mathematics."""
    return str(value).replace("$", r"\$")


def coordinates(X: Any, n_features: int) -> tuple[Floats, list[str]]:
    """Return X as an array, and the names of its columns if it has any."""
    points = check_array(X, dtype=np.float64, input_name="X")
    if points.shape[1] != n_features:
        raise ValueError(f"This display needs {n_features} feature(s), X has {points.shape[1]}.")
    return points, [as_text(name) for name in getattr(X, "columns", [""] * n_features)]


def span(values: Floats, margin: float, count: int) -> Floats:
    pad = margin * (np.ptp(values) or 1)
    return np.linspace(values.min() - pad, values.max() + pad, count)


def like(X: Any, points: Floats) -> Any:
    """Give `points` the column names of X, which the estimator will expect."""
    if not hasattr(X, "columns"):
        return points
    return type(X)(dict(zip(X.columns, points.T, strict=True)))


def vectors_of(estimator: Any) -> Floats | None:
    """Return the relevance vectors in the units of the estimator's input, if it has any."""
    final = final_step(estimator)
    if not isinstance(final, RelevanceMachine) or not final.relevance_vectors_.size:
        return None
    vectors = final.relevance_vectors_
    if final is estimator or len(estimator) == 1:
        return vectors
    before = estimator[:-1]
    return (
        np.asarray(before.inverse_transform(vectors))
        if hasattr(before, "inverse_transform")
        else None
    )
