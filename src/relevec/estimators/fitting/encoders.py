"""Turn any part of the training data into observations in the solver's units."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from relevec.estimators.model import Model
from relevec.linalg.arrays import Floats, Indices, Matrix
from relevec.posterior.likelihoods.bernoulli import Bernoulli
from relevec.posterior.likelihoods.interface import Likelihood
from relevec.posterior.likelihoods.softmax import Softmax
from relevec.posterior.observations import Observations


def class_observations(totals: Floats) -> Observations:
    """`totals` has each class's weight on each row."""
    weights = totals.sum(axis=0)
    shares = totals / np.where(weights > 0, weights, 1)
    if len(totals) == 2:
        return Observations.of(Bernoulli(), shares[1], weights)
    return Observations.of(Softmax(), shares, weights)


def encode_classes(factors: Floats, X: Matrix, codes: Indices, weights: Floats) -> Observations:
    """`factors` multiply each class's weights. A code of −1 is a class that has no weight."""
    hits = codes == np.arange(len(factors))[:, None]
    return class_observations(hits * weights * factors[:, None])


def encode_targets(
    likelihood: Likelihood,
    origins: Any,
    units: Any,
    weight_unit: float,
    X: Matrix,
    y: Floats,
    weights: Floats,
) -> Observations:
    return Observations.of(likelihood, ((y - origins) / units).T, weights / weight_unit)


def reweighted(
    encode: Callable[..., Observations],
    log_dispersion: Model | float,
    X: Matrix,
    y: Floats,
    weights: Floats,
) -> Observations:
    given = encode(X, y, weights)
    logs = log_dispersion.means(X)[0] if isinstance(log_dispersion, Model) else log_dispersion
    return replace(given, weights=given.weights * np.exp(-logs))
