"""Regression with outliers, varying noise, counts, several targets and no noise at all."""

import warnings
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from scipy.stats import norm, qmc
from sklearn.cross_decomposition import PLSRegression
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import KFold
from sklearn.multioutput import MultiOutputRegressor

from relevec import RVR, SparseGPRegressor

from . import data, rivals, simulators
from .measure import (
    ONCE,
    UNTIMED,
    Result,
    average,
    count_vectors,
    evaluate,
    inside,
    kept_rows,
    rmse,
    seconds,
)
from .tables import Table

MODELS = RVR, SparseGPRegressor
# Test log densities on 90/10 splits, which are not always the splits used here. The sparse GP
# has 100 points, and is from Salimbeni's bayesian_benchmarks. The rest is from table 1 of
# Matsubara, "Wasserstein Gradient Boosting".
PUBLISHERS = "sparse GP", "deep ensembles", "NGBoost", "WGBoost"
PUBLISHED = {
    "yacht": (-0.77, -1.18, -0.20, -0.16),
    "energy": (-1.08, -1.38, -0.60, -0.53),
    "concrete": (-3.17, -3.06, -3.04, -2.83),
    "power_plant": (-2.80, -2.79, -2.79, -2.60),
    "kin8nm": (0.98, 1.20, 0.49, 0.44),
    "protein": (-2.90, -2.83, -2.81, -2.70),
}


def _spoiled(task, seed):
    """Return the task with a tenth of its targets far off, and with one of them at −999."""
    rng, gross, coded = np.random.default_rng(seed), task.y.copy(), task.y.copy()
    hit = rng.choice(len(gross), len(gross) // 10, replace=False)
    gross[hit] += rng.choice([-1, 1], len(hit)) * rng.uniform(3, 10, len(hit)) * task.y.std()
    coded[hit[0]] = -999
    return replace(task, y=gross), replace(task, y=coded)


def student(run):
    for name in run.source.present("neal_outliers"):
        file, table = run.source.file(name), Table(name, "Student-t: RMSE to f", "Gaussian")
        X, train = file["X"], file["train_idx"][0]
        near = np.abs(X[:, 0]) <= 2.7
        task = data.Task(name, X[train], file["y"][train], X[near], file["f"][near])
        for cls in MODELS:
            models = cls(likelihood="student"), cls()
            table.add(cls.__name__, *(evaluate(m, task, budget=UNTIMED).loss for m in models))
    clean = [data.friedman(1, 500, seed) for seed in range(run.shuffles(20))]
    spoiled = list(zip(*(_spoiled(task, seed) for seed, task in enumerate(clean)), strict=True))
    table = Table(
        *("Friedman 1, 500 rows", "Gaussian RMSE, clean", "s", "Student-t over it: clean", "time"),
        *("10% outliers", "one −999", "Gaussian over it: 10% outliers"),
    )

    def mean(model, tasks, budget=UNTIMED):
        return average([evaluate(model, task, budget=budget) for task in tasks])

    for cls in MODELS:
        robust = cls(likelihood="student")
        plain, same = mean(cls(), clean, 0.2), mean(robust, clean, 0.2)
        others = *(mean(robust, tasks) for tasks in spoiled), mean(cls(), spoiled[0])
        table.add(
            *(cls.__name__, plain.loss, plain.seconds, same.loss / plain.loss),
            *(same.seconds / plain.seconds, *(other.loss / plain.loss for other in others)),
        )


def _held_out_rows(model, tasks):
    """Return each test row's log density, deviation and coverage, and the mean time of a fit."""
    parts, times = [], []
    for task in tasks:
        times.append(seconds(partial(model.fit, task.X, task.y), UNTIMED))
        mean, std = model.predict(task.X_test, return_std=True)
        covered = inside(model, task.X_test, task.y_test)
        parts.append([norm.logpdf(task.y_test, mean, std), std, covered])
    return *np.hstack(parts), np.mean(times)


def _splits(run, name):
    """Small sets need every split, since each has few test rows. Large ones get one."""
    if name == "mcycle":
        return run.source.folds(name, KFold(10, shuffle=True, random_state=0))
    tasks = run.source.published(name)
    usual = 1 if len(tasks[0].y) > 2000 else 3 if run.quick else len(tasks)
    return tasks[: run.asked_shuffles or usual]


def noise(run):
    """The thirds are those of the test rows, by the deviation that the model gives them."""
    sets = run.chosen({"mcycle": (np.nan,) * len(PUBLISHERS)} | PUBLISHED)
    if run.quick and not run.only:
        del sets["protein"]
    table = Table(
        *("set", "splits", "estimator", "log density, varying", "constant", "gain"),
        *("coverage %, quiet third", "noisy third", "s, varying", "constant", *PUBLISHERS),
    )
    for name, cls in product(run.source.present(*sets), MODELS):
        tasks = _splits(run, name)
        varying, std, covered, time = _held_out_rows(cls(likelihood="heteroscedastic"), tasks)
        constant, _, _, constant_time = _held_out_rows(cls(), tasks)
        quiet, _, noisy = np.array_split(covered[np.argsort(std)], 3)
        densities = varying.mean(), constant.mean(), varying.mean() - constant.mean()
        table.add(
            *(name, len(tasks), cls.__name__, *(f"{density:.3f}" for density in densities)),
            *(100 * quiet.mean(), 100 * noisy.mean(), time, constant_time, *sets[name]),
        )


def _deviance(model, task):
    return Result(loss=mean_poisson_deviance(task.y_test, model.predict(task.X_test)))


def _bikes(run, name):
    file = run.source.file(name)
    task = data.split(name, file["X"], file["y"].astype(float), 2000)
    table = Table(
        f"{name}, 2,000", "deviance", "s", "× faster than GPBoost", "coverage %", digits=4
    )
    peer = run.peer(rivals.GPBoost("negative_binomial"), task, _deviance)
    table.add("GPBoost, negative binomial", peer.loss, peer.time, "", "")
    for cls in MODELS:
        model = cls(likelihood="poisson")
        time = seconds(partial(model.fit, task.X, task.y), ONCE)
        loss, covered = _deviance(model, task).loss, inside(model, task.X_test, task.y_test)
        table.add(cls.__name__, loss, time, peer.seconds / time, 100 * covered.mean())


def _claims(run, name):
    """Counts are cut at 4 and exposures at 1. Density is logged; brand and region are one-hot."""
    file = run.source.file(name)
    X, claims, years = file["X"], np.minimum(file["y"], 4), np.minimum(file["exposure"], 1.0)
    codes = [X[:, [column]] == np.unique(X[:, column]) for column in (7, 8)]
    X = np.column_stack([X[:, :4], np.log(X[:, 4]), X[:, 5:7], *codes]).astype(float)
    train, test = file["train_idx"][0][: 30_000 if run.quick else None], file["test_idx"][0]
    whole = test[years[test] == 1][:4000]  # the intervals are those of an exposure of one
    table = Table(f"{name}, {len(train):,}", "deviance × 100", "s", "coverage %", digits=4)

    def deviance(rates):
        return 100 * mean_poisson_deviance(claims[test], rates * years[test])

    table.add("constant", deviance(claims[train].sum() / years[train].sum()), "", "")
    for cls in MODELS:
        model, rates = cls(likelihood="poisson"), claims[train] / years[train].astype(float)
        time = seconds(partial(model.fit, X[train], rates, sample_weight=years[train]), ONCE)
        covered = inside(model, X[whole], claims[whole])
        table.add(cls.__name__, deviance(model.predict(X[test])), time, 100 * covered.mean())


def counts(run):
    cases = run.chosen({"bike_hourly": _bikes, "fremtpl2_sample": _claims})
    for name in run.source.present(*cases):
        cases[name](run, name)


def _robot_arm(run, name):
    """Separate models are charged for their distinct vectors, and then for all that they store."""
    file, rows = run.source.file(name), 500 if run.quick else 2000
    task = data.split(name, file["X"], file["y"], rows)
    table = Table(
        *(f"{name}, {rows:,}", "vectors", "MultiOutputRegressor's, distinct", "summed", "s"),
        *("× faster", "RMSE over its, mean", "worst target"),
    )
    for cls in MODELS:
        ours = evaluate(cls(), task, budget=ONCE)
        apart = evaluate(separate := MultiOutputRegressor(cls()), task, budget=ONCE)
        distinct = np.unique(np.concatenate([kept_rows(each) for each in separate.estimators_]))
        ratios = ours.loss / apart.loss
        table.add(
            *(cls.__name__, ours.vectors, len(distinct)),
            *(sum(map(count_vectors, separate.estimators_)), ours.seconds),
            *(apart.seconds / ours.seconds, ratios.mean(), ratios.max()),
        )


def _meat(run, name):
    (task,) = run.source.published(name, data.raw)
    table = Table(f"{name}, RMSE", *run.source.file(name)["target_names"])
    for model in (PLSRegression(15), *(cls() for cls in MODELS)):
        table.add(repr(model), *rmse(model.fit(task.X, task.y).predict(task.X_test), task.y_test))


def targets(run):
    cases = run.chosen({"sarcos": _robot_arm, "tecator": _meat})
    for name in run.source.present(*cases):
        cases[name](run, name)


def _regret(model, seed, first=5, steps=25):
    """Maximise the expected improvement over random points, a third of them near the best."""
    rng, U = np.random.default_rng(seed), qmc.LatinHypercube(2, seed=seed).random(first)
    for _ in range(steps):
        y = simulators.branin(U)
        near = np.clip(U[y.argmin()] + 0.02 * rng.normal(size=(1000, 2)), 0, 1)
        candidates = np.vstack([rng.random((2000, 2)), near])
        mean, std = model.fit(U, y).predict(candidates, return_std=True)
        z = (y.min() - mean) / np.maximum(std, 1e-12)
        U = np.vstack([U, candidates[np.argmax(std * (z * norm.cdf(z) + norm.pdf(z)))]])
    return simulators.branin(U).min() - simulators.BRANIN_MINIMUM


def branin(run):
    seeds = range(run.shuffles(9))
    table = Table(f"30 runs, {len(seeds)} seeds", "median regret", "worst", "over the GP's")
    with warnings.catch_warnings(action="ignore"):
        peer = [_regret(rivals.exact_gp(2, noisy=False), seed) for seed in seeds]
    table.add("scikit-learn's GP", np.median(peer), max(peer), "")
    for cls in MODELS:
        ours = [_regret(cls(noise_variance=0), seed) for seed in seeds]
        table.add(cls.__name__, np.median(ours), max(ours), np.median(ours) / np.median(peer))


PARTS = student, noise, counts, targets, branin
