"""Count all rows by class, and draw the sample that a fit searches on.

A regression's rows are all of one class.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relevec.estimators.cluster.checking import Checked
from relevec.estimators.inputs import encode_labels
from relevec.linalg.arrays import Floats, Indices, Matrix

_NOWHERE = np.iinfo(np.intp).max


@dataclass(frozen=True, eq=False)
class Census:
    """Of each class: its rows that have weight, their total weight, and where the first lies."""

    labels: NDArray[Any] | None
    counts: Indices
    totals: Floats
    firsts: Indices
    features: dict[str, Any]


def classes_of(part: Checked, labels: NDArray[Any] | None) -> Indices:
    """Return each row's position in these labels."""
    if labels is None or part.labels is None:
        return np.zeros(len(part.y), np.intp)
    return np.searchsorted(labels, part.labels)[part.y]


def count(part: Checked) -> Census:
    size = 1 if part.labels is None else len(part.labels)
    rows = np.flatnonzero(part.weights)
    classes, firsts = classes_of(part, part.labels)[rows], np.full(size, _NOWHERE)
    np.minimum.at(firsts, classes, part.start + rows)
    counts = np.bincount(classes, minlength=size)
    totals = np.bincount(classes, part.weights[rows], size)
    return Census(part.labels, counts, totals.astype(float), firsts, part.features)


def merged(parts: list[Census]) -> Census:
    features, labels, classes = parts[0].features, None, np.zeros(len(parts), np.intp)
    for other in (part.features for part in parts):
        if not all(np.array_equal(features.get(k, ()), other.get(k, ())) for k in features | other):
            raise ValueError(f"X's partitions differ in their columns: {features} and {other}.")
    if parts[0].labels is not None:
        own = [part.labels for part in parts if part.labels is not None]
        if len({each.dtype.kind in "biuf" for each in own}) > 1:  # NumPy would make all strings
            own = [each.astype(object) for each in own]
        labels, classes = encode_labels(np.concatenate(own))
    counts, totals = (
        np.bincount(classes, np.concatenate([getattr(part, name) for part in parts]))
        for name in ("counts", "totals")
    )
    firsts = np.full(len(counts), _NOWHERE)
    np.minimum.at(firsts, classes, np.concatenate([part.firsts for part in parts]))
    return Census(labels, counts.astype(np.intp), totals.astype(float), firsts, features)


def draw(
    census: Census, chances: Floats, seed: int, part: Checked
) -> tuple[Indices, Indices, Matrix, NDArray[Any], Floats]:
    """Return the positions, classes, X, y and weights of the rows drawn, by their class's chance.

    Row i gets number i of one random stream, so neither partitions nor workers change the draw.
    """
    stream = np.random.PCG64(seed).jumped()  # clear of the numbers that the solvers use
    uniform = np.random.Generator(stream.advance(part.start)).random(len(part.y))
    classes = classes_of(part, census.labels)
    # Among many classes, chance alone would leave one out.
    first = census.firsts[classes] == part.start + np.arange(len(classes))
    rows = np.flatnonzero((uniform < chances[classes]) & (part.weights > 0) | first)
    return part.start + rows, classes[rows], part.X[rows], part.y[rows], part.weights[rows]
