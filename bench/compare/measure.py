"""Time whole public calls by the wall clock, and score models on held-out rows."""

import resource
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from timeit import timeit

import numpy as np
from scipy.stats import norm
from sklearn.metrics import log_loss

from .tables import geometric_mean

ONCE = 0.0  # a budget: time one call
UNTIMED = None  # a budget: one call, without waiting for a quiet machine


def seconds(call, budget=1.0):
    """Return the median time of as many calls as fit in `budget` seconds, and at least one."""
    if budget is not UNTIMED:
        time.sleep(0.15)  # let the last library's threads stop spinning
    times = []
    while not times or (sum(times) < (budget or 0) and len(times) < 1000):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def seconds_in_turn(calls, rounds=200, repeats=20):
    """Return each short call's median time. They take turns, since a machine's speed drifts."""
    times = [[timeit(call, number=repeats) for call in calls] for _ in range(rounds)]
    return np.median(times, axis=0) / repeats


@dataclass
class Result:
    seconds: float = np.nan
    vectors: float = np.nan
    loss: float = np.nan  # log-loss, or RMSE
    error: float = np.nan  # the error rate, or the coverage of 95% intervals
    density: float = np.nan  # the mean log density of a regression's test targets
    timed_out: bool = False

    @property
    def time(self):
        return "" if np.isnan(self.seconds) else f"{'>' * self.timed_out}{self.seconds:.3g}"


def average(results):
    fields = "seconds", "vectors", "loss", "error", "density"
    means = (np.mean([getattr(result, field) for result in results]) for field in fields)
    return Result(*means, any(result.timed_out for result in results))


def ratio(results, others, field="loss"):
    """Return the geometric mean of the ratios, over the shuffles that both lists have."""
    least = {"vectors": 1, "error": 1e-4}.get(field, 0)  # these can be zero
    pairs = [[getattr(each, field) for each in pair] for pair in zip(results, others, strict=False)]
    return geometric_mean([np.divide(*np.maximum(pair, least)) for pair in pairs])


def speedup(results, others):
    """Return how many times faster the first shuffle was, the only one that is timed with care."""
    return ratio(others[:1], results, "seconds")


def count_vectors(model):
    if hasattr(model, "calibrated_classifiers_"):
        model = model.calibrated_classifiers_[0].estimator
    names = "relevance_", "support_", "support_vectors_"
    return next(
        (np.shape(getattr(model, name))[0] for name in names if hasattr(model, name)), np.nan
    )


def kept_rows(model):
    return model.relevance_ if hasattr(model, "relevance_") else model.support_


def rmse(predicted, y):
    return np.sqrt(np.mean((predicted - y) ** 2, axis=0))


def score(model, task, intervals=False):
    """Return a fitted model's result, without a time."""
    result = Result(vectors=count_vectors(model))
    if task.y.dtype.kind != "f":
        result.error = np.mean(np.ravel(model.predict(task.X_test)) != task.y_test)
        if hasattr(model, "predict_proba"):
            chances = model.predict_proba(task.X_test)
            result.loss = log_loss(task.y_test, chances, labels=np.unique(task.y))
    elif intervals:
        mean, std = model.predict(task.X_test, return_std=True)
        result.loss = rmse(mean, task.y_test)
        result.error = np.mean(np.abs(mean - task.y_test) < 1.96 * std)
        result.density = norm.logpdf(task.y_test, mean, std).mean()
    else:
        result.loss = rmse(model.predict(task.X_test), task.y_test)
    return result


def evaluate(model, task, intervals=False, budget=1.0):
    elapsed = seconds(lambda: model.fit(task.X, task.y), budget)
    result = score(model, task, intervals)
    result.seconds = elapsed
    return result


def over_shuffles(evaluate, model, tasks, intervals=False, budget=0.2):
    """Return a result for each task, of which only the first is timed with care."""
    return [
        evaluate(model, task, intervals=intervals, budget=UNTIMED if k else budget)
        for k, task in enumerate(tasks)
    ]


def peak_gib():
    """Return the most memory that this process has held."""
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage starts from the parent's peak
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 2**20
    unit = 2**30 if sys.platform == "darwin" else 2**20
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def inside(model, X, y):
    """Return which targets lie in the model's own 95% intervals."""
    low, high = model.predict_interval(X).T
    return (low <= y) & (y <= high)
