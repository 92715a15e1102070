"""Generated problems on which a search or the learning of widths tends to go wrong.

Each takes a random generator, and returns X, y, the number of training rows, and a gamma if the
difficulty lies in one.
"""

import numpy as np
from sklearn.datasets import load_digits, make_classification
from sklearn.preprocessing import scale

from . import data, simulators


def _noisy(rng, signal, level):
    return signal + level * rng.normal(size=len(signal))


def separable(rng):
    X = rng.normal(size=(3000, 5))
    y = 1 * (X[:, 0] + X[:, 1] > 0)
    X[:, 0] += 2 * y
    return X, y, 1000, None


def narrow_kernel(rng):
    X = rng.normal(size=(2600, 4))
    return X, 1 * (_noisy(rng, X[:, 0] * X[:, 1], 0.3) > 0), 600, 4.0


def wide_kernel(rng):
    U = rng.random((2600, 5))
    return U * 12**0.5, _noisy(rng, simulators.friedman(U), 0.01), 600, 0.02


def chequerboard(rng):
    X = rng.uniform(0, 6, (3500, 2))
    return X, X.astype(int).sum(axis=1) % 2, 1500, None


def seasons(rng):
    years = rng.uniform(0, 20, 2600)
    return years[:, None], _noisy(rng, 0.5 * years + np.sin(2 * np.pi * years), 0.2), 600, None


def pixels(rng):
    return *load_digits(return_X_y=True), 600, None


def missing_code(rng):
    U = rng.random((2500, 6))
    y = _noisy(rng, simulators.friedman(U), 1)
    U[rng.random(len(U)) < 0.02, 0] = -999
    return U, y, 500, None


def skewed(rng):
    Z = rng.normal(size=(2300, 4))
    return np.exp(1.5 * Z), _noisy(rng, Z[:, 0] + np.sin(2 * Z[:, 1]), 0.1), 300, None


def noise_free(rng):
    U = rng.random((2200, 10))
    return U, simulators.friedman(U), 200, None


def mostly_irrelevant(rng):
    U = rng.random((2200, 60))
    return U, _noisy(rng, simulators.friedman(U), 1), 200, None


def useless_features(rng):
    X = rng.normal(size=(2300, 300))
    return X, 1 * (X[:, :4].sum(axis=1) / 2 + rng.logistic(size=len(X)) > 1), 300, None


def few_shot(rng):
    """The rows come in rounds of one from each class, and the first three rounds train."""
    y = np.arange(2040) % 20
    return rng.normal(size=(20, 30))[y] + rng.normal(size=(len(y), 30)), y, 60, None


def many_rows(rng):
    U = rng.random((14_000, 10))
    return U, _noisy(rng, simulators.friedman(U), 1), 10_000, None


def many_labels(rng):
    U, y, rows, gamma = many_rows(rng)
    return U, 1 * (y > np.median(y)), rows, gamma


def _clusters(rng, rows, **options):
    return make_classification(
        rows + 2000, 10, n_informative=10, n_redundant=0, random_state=rng.integers(99), **options
    )


def narrow_clusters(rng):
    X, y = _clusters(rng, 3000)
    return scale(X), y, 3000, 1.0


def many_vectors(rng):
    X, y, rows, gamma = narrow_clusters(rng)
    return X, 1.0 * y, rows, gamma


def many_classes(rng):
    X, y = _clusters(rng, 9000, n_classes=12, class_sep=2.5, flip_y=0)
    return scale(X), y, 9000, 0.1


PROBLEMS = {
    problem.__name__: problem
    for problem in (
        *(separable, narrow_kernel, wide_kernel, chequerboard, seasons, pixels, missing_code),
        *(skewed, noise_free, mostly_irrelevant, few_shot, many_rows, many_labels),
        *(narrow_clusters, many_vectors, many_classes, useless_features),
    )
}


def draw(name, seed):
    """Return the task, in its own units, and its gamma or None."""
    X, y, rows, gamma = PROBLEMS[name](np.random.default_rng(seed))
    return data.raw(name, X, y, slice(rows), slice(rows, None)), gamma
