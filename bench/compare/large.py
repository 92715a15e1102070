"""Many rows, beside the support vector machine."""

from functools import partial
from pathlib import Path

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from relevec import RVC, RVR, KernelLogisticRegression

from . import data
from .measure import evaluate, seconds
from .processes import evaluate_alone
from .tables import Table


def nystroem(gamma, C):
    features = Nystroem(gamma=gamma, n_components=1000, random_state=0)
    return make_pipeline(features, LogisticRegression(alpha=1 / C, max_iter=1000))


def svr(gamma):
    return TransformedTargetRegressor(
        SVR(gamma=gamma, cache_size=2000), transformer=StandardScaler()
    )


def large(run):
    tasks = list(run.source.tasks("binary", data.LARGE))
    table = Table(
        *("set", "RVC s", "SVC s", "× fit", "error %", "SVC's", "vectors", "SVC's"),
        *("× predict 4,000", "× predict one"),
    )
    for task in tasks:
        model, svc = RVC(gamma=task.gamma), SVC(gamma=task.gamma, cache_size=2000)
        ours, peer = evaluate(model, task), evaluate(svc, task)
        speeds = [
            seconds(partial(svc.predict, X), 0.3) / seconds(partial(model.predict_proba, X), 0.3)
            for X in (task.X_test, task.X_test[:1])
        ]
        table.add(
            *(f"{task.name}, {len(task.y):,}", ours.time, peer.time, peer.seconds / ours.seconds),
            *(
                f"{100 * ours.error:.2f}",
                f"{100 * peer.error:.2f}",
                ours.vectors,
                peer.vectors,
                *speeds,
            ),
        )
    table.close()
    table = Table("set", "KLR s", "Nystroem s", "× fit", "log-loss", "× Nystroem's")
    for task in tasks:
        ours = evaluate(KernelLogisticRegression(gamma=task.gamma, C=10, n_components=1000), task)
        peer = evaluate(nystroem(task.gamma, 10), task)
        table.add(
            task.name,
            ours.time,
            peer.time,
            peer.seconds / ours.seconds,
            ours.loss,
            ours.loss / peer.loss,
        )
    table.close()


def large_regression(run):
    table = Table("set", "RVR s", "SVR s", "× fit", "vectors", "RMSE", "SVR's", "95% coverage")
    for task in run.source.tasks("regression", {"california": 16_000, "protein": 41_000}):
        ours, peer = evaluate(RVR(gamma=task.gamma), task, True), evaluate(svr(task.gamma), task)
        table.add(
            *(f"{task.name}, {len(task.y):,}", ours.time, peer.time, peer.seconds / ours.seconds),
            *(ours.vectors, ours.loss, peer.loss, ours.error),
        )


def many_classes(run):
    table = Table("set", "RVC s", "SVC s", "vectors", "SVC's", "error", "SVC's", "log-loss")
    for task in run.source.tasks("multiclass", {"usps": 7291, "letter": 16_000}):
        ours = evaluate(RVC(gamma=task.gamma), task)
        svc = evaluate(SVC(gamma=task.gamma, cache_size=2000), task)
        table.add(
            *(f"{task.name}, {len(task.y):,}", ours.time, svc.time, ours.vectors, svc.vectors),
            *(ours.error, svc.error, ours.loss),
        )


SCALING = {
    "RVC": partial(RVC, gamma=0.1),
    "RVR": partial(RVR, gamma=0.1),
    "KLR": partial(KernelLogisticRegression, gamma=0.1, C=1),
    "SVC": partial(SVC, gamma=0.1, cache_size=2000),
    "SVR": partial(svr, 0.1),
    "Nystroem": partial(nystroem, 0.1, 1),
}
ROWS = 1000, 3000, 10_000, 30_000, 100_000, 1_000_000


def scaling(run):
    """Also writes scaling.png. A peer stops once its next size would pass the time limit."""
    from matplotlib.figure import Figure

    figure = Figure((9, 3.6), layout="constrained")
    time_axes, memory_axes = figure.subplots(1, 2)
    table = Table("estimator", "rows", "seconds", "peak GiB", "vectors", "held-out loss")
    for index, name in enumerate(SCALING):
        ours, points = index < 3, []
        for rows in ROWS:
            task = data.many_rows(rows, regression=name in ("RVR", "SVR"))
            result, peak = evaluate_alone(SCALING[name](), task)
            loss = "" if np.isnan(result.loss) else f"{result.loss:.4f}"
            table.add(name, rows, result.seconds, peak, result.vectors, loss)
            points.append((rows, result.seconds, peak))
            if not ours and (result.seconds > run.limit / 8 or peak > 4):
                break
        rows, times, peaks = zip(*points, strict=True)
        style = {"color": f"C{index % 3}", "linestyle": "-" if ours else "--", "marker": "."}
        time_axes.loglog(rows, times, label=name, **style)
        memory_axes.semilogx(rows, peaks, **style)
    time_axes.set(xlabel="rows", ylabel="seconds to fit")
    memory_axes.set(xlabel="rows", ylabel="peak memory of the process, GiB", ylim=(0, None))
    time_axes.legend(ncols=2)
    figure.savefig(Path("scaling.png"), dpi=110)
