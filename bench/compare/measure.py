"""Time whole public calls by the wall clock, and print what was measured."""

import multiprocessing
import time
import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import log_loss


def seconds(call, budget=1.0):
    """Return the median time of as many calls as fit in `budget` seconds."""
    time.sleep(0.15)  # let the last library's threads stop spinning
    times = []
    while sum(times) < budget and len(times) < 1000:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


@dataclass
class Result:
    seconds: float
    vectors: float = np.nan
    loss: float = np.nan  # log-loss, or RMSE
    error: float = np.nan  # the error rate, or the coverage of 95% intervals
    timed_out: bool = False

    @property
    def time(self):
        return f"{'>' * self.timed_out}{self.seconds:.3g}"


def count_vectors(model):
    if hasattr(model, "calibrated_classifiers_"):
        model = model.calibrated_classifiers_[0].estimator
    return next(
        (len(getattr(model, a)) for a in ("relevance_", "support_") if hasattr(model, a)), np.nan
    )


def evaluate(model, task, intervals=False):
    result = Result(seconds(lambda: model.fit(task.X, task.y)), count_vectors(model))
    if task.y.dtype.kind == "f":
        errors = np.abs(model.predict(task.X_test) - task.y_test)
        result.loss = np.sqrt(np.mean(errors**2))
        if intervals:
            result.error = np.mean(errors < 1.96 * model.predict(task.X_test, return_std=True)[1])
    else:
        result.error = np.mean(model.predict(task.X_test) != task.y_test)
        if hasattr(model, "predict_proba"):
            result.loss = log_loss(
                task.y_test, model.predict_proba(task.X_test), labels=np.unique(task.y)
            )
    return result


def _quietly(model, task):
    warnings.simplefilter("ignore")
    return evaluate(model, task)


def evaluate_peer(model, task, limit):
    """Fit in a process of its own. One that passes `limit` counts as that limit."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(_is_loaded, (model,))
        try:
            return pool.apply_async(_quietly, (model, task)).get(limit + 1)
        except multiprocessing.TimeoutError:
            return Result(limit, timed_out=True)


def _is_loaded(model):
    """Unpickling has imported the peer, outside its time limit."""
    return True


def geometric_mean(values):
    values = np.asarray(values, float)
    return (
        np.exp(np.log(values[np.isfinite(values)]).mean()) if np.isfinite(values).any() else np.nan
    )


class Table:
    """Prints each row as it comes. Columns whose title starts with × get a geometric mean."""

    def __init__(self, *titles):
        self.titles, self.rows = titles, []
        print()
        self._print(titles)
        self._print(["---"] * len(titles))

    def _print(self, cells):
        def text(x):
            if isinstance(x, str):
                return x
            return "" if np.isnan(x) else f"{x:,.0f}" if abs(x) >= 100 else f"{x:.3g}"

        print("| " + " | ".join(map(text, cells)) + " |", flush=True)

    def add(self, *cells):
        self.rows.append(cells)
        self._print(cells)

    def close(self):
        columns = list(zip(self.titles, *self.rows, strict=True))[1:]
        means = [geometric_mean(rest) if title.startswith("×") else "" for title, *rest in columns]
        self._print(["geometric mean", *means])
