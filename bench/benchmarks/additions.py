"""Learned widths, the likelihoods, several targets, budgets and warm starts."""

import copy
import pickle
from functools import partial

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import relevec
from relevec import export

from . import common

TARGETS = {
    "real": lambda y: y,
    "counts": lambda y: 1.0 * np.random.default_rng(0).poisson(np.exp(y / 10)),
    "several": lambda y: np.c_[y, y**2, np.sin(y / 5), -100 * y],
}


def _unfitted(name, target, rows, parameters):
    """`target` is one of TARGETS, or a number of classes."""
    X, y = common.friedman(rows, None if target in TARGETS else target)
    return getattr(relevec, name)(**parameters), X, TARGETS[target](y) if target in TARGETS else y


def fit(name, target, **parameters):
    def prepare(rows):
        model, X, y = _unfitted(name, target, rows, parameters)
        return partial(model.fit, X, y)

    return prepare


def warm_fit(name, target):
    def prepare(rows):
        model, X, y = _unfitted(name, target, rows, {"warm_start": True})
        model.fit(X[rows // 20 :], y[rows // 20 :])
        return lambda: copy.deepcopy(model).fit(X, y)

    return prepare


def predict(method, name, target, **parameters):
    """Of a model that was fitted to 1,000 rows."""

    def prepare(rows):
        model = fit(name, target, **parameters)(1000)()
        return partial(getattr(model, method), common.friedman(rows)[0])

    return prepare


def keep(function, name, target, **parameters):
    return lambda rows: partial(function, fit(name, target, **parameters)(rows)())


def pipeline_to_onnx(rows):
    X, y = common.friedman(rows, 2)
    pipeline = make_pipeline(SimpleImputer(), relevec.RVC()).fit(X, y)
    return partial(export.to_onnx, pipeline, dtype="double")


def _pickled(model):
    return pickle.loads(pickle.dumps(model))


KLR, GP = "KernelLogisticRegression", "SparseGPRegressor"
LIKELIHOODS = {
    "gaussian": "real",
    "student": "real",
    "heteroscedastic": "real",
    "poisson": "counts",
}
FIT_ROWS, NEW_ROWS, KEPT_ROWS = (500, 20_000), (1, 20_000), (200, 3000)
# name: (a function of the number of rows that returns the call, a small and a large number)
CALLS = {
    **{f"{n}, {k} classes": (fit(n, k), FIT_ROWS) for n in ("RVC", KLR) for k in (2, 5)},
    **{
        f"{name}, {likelihood}": (fit(name, target, likelihood=likelihood), FIT_ROWS)
        for name in ("RVR", GP, "ARDRegressor")
        for likelihood, target in LIKELIHOODS.items()
        if (name, likelihood) != ("ARDRegressor", "heteroscedastic")
    },
    **{f"{name}, 4 targets": (fit(name, "several"), FIT_ROWS) for name in ("RVR", GP)},
    f"{GP}, no noise": (fit(GP, "real", noise_variance=0), (100, 1000)),
    **{
        f"{name}, {label}": (prepare(name, target), FIT_ROWS)
        for name, target in {"RVC": 2, KLR: 2, "RVR": "real", GP: "real"}.items()
        for label, prepare in {"16 vectors": partial(fit, max_vectors=16), "warm": warm_fit}.items()
    },
    f"{GP}.predict": (predict("predict", GP, "real"), NEW_ROWS),
    **{
        f"RVR.{method}, {likelihood}": (predict(method, "RVR", target, likelihood=likelihood), rows)
        for method, rows in {"predict_interval": NEW_ROWS, "sample_y": (1, 2000)}.items()
        for likelihood, target in LIKELIHOODS.items()
    },
    f"pickle, {GP}": (keep(_pickled, GP, "real"), KEPT_ROWS),
    f"to_c, {GP}": (keep(export.to_c, GP, "real"), KEPT_ROWS),
    f"to_onnx, {GP}": (keep(partial(export.to_onnx, dtype="double"), GP, "real"), KEPT_ROWS),
    "to_c, float, no uncertainty": (
        keep(partial(export.to_c, dtype="float", uncertainty=False), "RVC", 5),
        KEPT_ROWS,
    ),
    "to_onnx, pipeline": (pipeline_to_onnx, KEPT_ROWS),
}


class Additions(common.TimeAndMemory):
    params = (tuple(CALLS), ("small", "large"))
    param_names = ("call", "size")

    def setup(self, name, size):
        prepare, rows = CALLS[name]
        self.call = prepare(rows[size == "large"])
