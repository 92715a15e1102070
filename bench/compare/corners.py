"""Cases that have been slow: with gamma given, in an earlier release, and at the defaults."""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC

import relevec

from ..benchmarks.additions import CALLS
from . import data
from .blocks import gram
from .measure import ONCE, Result, seconds, seconds_in_turn
from .processes import Named, evaluate_peer
from .shapes import forms, shapes
from .tables import Table

KLR = "KernelLogisticRegression"


class Corner(Table):
    """Every fit is made once, under the time limit. A loss of classes is followed by the error."""

    def __init__(self, run, peer="peer"):
        self.run = run
        super().__init__(
            *("case", "s", "loss", "baseline s", "loss", "times faster", f"{peer} s", "loss"),
            *(f"time over {peer}'s", "defaults s", "loss"),
        )

    def fit(self, name, task, peer=None, factor=1, kernel="rbf", earlier=True):
        """Add a row, and return the times with gamma given, in the baseline and at the defaults."""
        run, blank = self.run, Result()
        given = {"gamma": factor * task.gamma} | ({"C": 1} if name == KLR else {})
        named = Named(name, kernel=kernel, **given)
        fit = partial(evaluate_peer, task=task, limit=run.limit, budget=ONCE)
        ours, old = fit(named), run.earlier(named, task) if earlier else blank
        theirs = blank if peer is None else run.peer(peer, task)
        defaults = fit(Named(name, kernel=kernel)) if factor == 1 else blank

        def cells(result):
            figures = (f"{x:.3g}" for x in (result.loss, result.error) if not np.isnan(x))
            return result.time, ", ".join(figures)

        self.add(
            *(f"{name.replace(KLR, 'KLR')}, {task.name}", *cells(ours), *cells(old)),
            *(old.seconds / ours.seconds, *cells(theirs), ours.seconds / theirs.seconds),
            *cells(defaults),
        )
        return np.array([ours.seconds, old.seconds, defaults.seconds])


def _growth(ratios):
    table = Table("ratio of times", "gamma given", "baseline", "defaults")
    for name, row in ratios.items():
        table.add(name, *row)


def _svc(task, factor=1):
    return SVC(gamma=factor * task.gamma, cache_size=2000)


def _classes(name, rows, features=10, **options):
    return data.split(name, *data.classes(rows + 4000, features, **options), rows)


def linear(run):
    """A linear target with little noise. The baseline meets only the two smallest."""
    rng, table, times = np.random.default_rng(0), Corner(run, "KernelRidge"), {}
    X = rng.normal(size=(54_000, 10))
    y = X @ rng.normal(size=10) + 0.01 * rng.normal(size=len(X))
    for rows in (2000, 5000, 20_000, 50_000)[: 3 if run.quick else None]:
        task = data.split(f"linear, {rows:,}", X, y, rows)
        peer = KernelRidge(1e-4, kernel="rbf", gamma=task.gamma) if rows <= 5000 else None
        times[rows] = table.fit("RVR", task, peer, earlier=rows <= (2000 if run.quick else 5000))
    _growth(
        {f"{10 * n:,} rows over {n:,}": times[10 * n] / times[n] for n in times if 10 * n in times}
    )


def classes(run):
    tasks = [_classes("50 classes", 2000, 20, n_classes=50, n_clusters_per_class=1, class_sep=2)]
    if not run.quick and run.source.present("letter"):
        tasks += run.source.tasks("multiclass", {"letter": 16_000})
    table = Corner(run, "SVC")
    for task in tasks:
        table.fit("RVC", task, _svc(task))


def narrow(run):
    """SVC has only the RBF kernel, so beside a rough one it is a yardstick of time alone."""
    table, rows = Corner(run, "SVC"), 1000 if run.quick else 3000
    for kernel, factor in (("rbf", 10), ("rbf", 30), ("exponential", 1), ("laplacian", 1)):
        task = _classes(f"{kernel}, gamma × {factor}", rows)
        table.fit("RVC", task, _svc(task, factor), factor, kernel)
        table.fit(
            "RVR", replace(task, y=1.0 * task.y, y_test=1.0 * task.y_test), None, factor, kernel
        )
    table = Table(
        "RVC, rbf, gamma × 30: random_state",
        *("s", "loss", "vectors", "baseline s", "loss", "vectors", "× faster", "× its loss"),
    )
    for seed in range(run.shuffles(6)):
        named = Named("RVC", gamma=30 * task.gamma, random_state=seed)
        ours, old = (
            evaluate_peer(named, task=task, limit=run.limit, budget=ONCE),
            run.earlier(named, task),
        )
        cells = (cell for fit in (ours, old) for cell in (fit.time, fit.loss, fit.vectors))
        table.add(str(seed), *cells, old.seconds / ours.seconds, ours.loss / old.loss)
    table.close()


def million(run):
    table = Corner(run)
    for name in run.chosen(dict.fromkeys(("RVC", "RVR", KLR))):
        table.fit(name, data.many_rows(100_000 if run.quick else 1_000_000, name == "RVR"))


def jumps(run):
    """KLR on each side of the size at which it stops being exact, and with a rare class."""
    table = Corner(run)
    X, y = data.classes(16_100, 10)
    below, above = (table.fit(KLR, data.split(f"{n:,}", X, y, n)) for n in (12_000, 12_100))
    rare = table.fit(KLR, _classes("12,100, 1% positive", 12_100, weights=[0.99], flip_y=0))
    _growth({"12,100 rows over 12,000": above / below, "rare over balanced": rare / above})


def one_row(run):
    """SVC gets only 8,000 rows, to save time. It keeps fewer vectors, which favours it."""
    table = Table("set", "µs", "defaults µs", "SVC µs", "× faster", "× faster, defaults")
    for task in run.large_sets():
        models = [relevec.RVC(gamma=gamma).fit(task.X, task.y) for gamma in (task.gamma, "learn")]
        models.append(_svc(task).fit(task.X[:8000], task.y[:8000]))
        times = 1e6 * seconds_in_turn([partial(model.predict, task.X_test[:1]) for model in models])
        table.add(task.name, *times, times[2] / times[0], times[2] / times[1])
    table.close()


def additions(run):
    """The calls that asv tracks for learned widths, likelihoods, budgets and warm starts."""
    sizes = ("small",) if run.quick else ("small", "large")
    table = Table("call", *(f"{size}: {what}" for size in sizes for what in ("rows", "s")))
    for name, (prepare, rows) in run.chosen(CALLS).items():
        cells = [(n, seconds(prepare(n), ONCE)) for n in rows[: len(sizes)]]
        table.add(name, *(cell for pair in cells for cell in pair))
    slowest = sorted(table.rows, key=lambda row: -row[-1])[:3]
    print(f"\nSlowest: {'; '.join(row[0] for row in slowest)}")


PARTS = linear, classes, narrow, million, jumps, gram, one_row, additions, shapes, forms
