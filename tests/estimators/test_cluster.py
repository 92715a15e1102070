"""Fits and predictions on Dask collections, on two worker processes."""

import os
import pickle
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import run_python
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

from relevec import (
    RVC,
    RVCCV,
    RVR,
    RVRCV,
    ARDClassifier,
    ARDRegressor,
    KernelLogisticRegression,
    KernelLogisticRegressionCV,
    SparseGPRegressor,
    save,
)
from relevec.estimators import training
from relevec.runtime import memory

distributed = pytest.importorskip("distributed")
dd = pytest.importorskip("dask.dataframe")

import dask  # noqa: E402
import dask.array as da  # noqa: E402
import pandas as pd  # noqa: E402

from relevec.estimators.cluster import course  # noqa: E402
from relevec.estimators.cluster.rounds import DaskShards  # noqa: E402

N, SAMPLE, CHUNK = 6000, 600, 2000
COLUMNS = ["a", "b", "c"]


def problem(n=N, seed=0):
    """Return X, and a target of each kind."""
    generator = np.random.default_rng(seed)
    X = generator.uniform(-2, 2, (n, 3))
    f, noise = np.sin(2 * X[:, 0]) + 0.5 * X[:, 1], generator.standard_normal(n)
    return X, {
        "gaussian": f + 0.3 * noise,
        "student": f + 0.2 * generator.standard_t(3, n),
        "heteroscedastic": f + 0.2 * np.exp(0.5 * X[:, 1]) * noise,
        "poisson": generator.poisson(np.exp(f)).astype(float),
        "targets": np.c_[f + 0.3 * noise, X[:, 2] - f + 0.3 * noise[::-1]],
        "binary": np.where(f + 0.5 * noise > 0, "yes", "no"),
        "classes": np.digitize(f + 0.5 * noise, [-0.6, 0.6]),
    }


X, Y = problem()
X_NEW, Y_NEW = problem(4000, 1)


def lazy(values, chunks=CHUNK):
    return da.from_array(values, chunks=(chunks, *values.shape[1:]))


def outputs(model):
    return getattr(model, "predict_proba", model.predict)(X_NEW)


def loss(model, kind):
    if hasattr(model, "predict_proba"):
        return log_loss(Y_NEW[kind], outputs(model))
    return np.sqrt(np.mean((outputs(model) - Y_NEW[kind]) ** 2))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_idle(client):
    return client.run_on_scheduler(lambda dask_scheduler: not dask_scheduler.tasks)


@pytest.fixture(scope="module", autouse=True)
def client():
    # Rows are kept only while a worker has room, and under the sanitizers it starts at 600 MiB.
    settings = {"threads_per_worker": 1, "memory_limit": "3GiB", "dashboard_address": None}
    cluster = distributed.LocalCluster(n_workers=2, host="127.0.0.1", **settings)
    with cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(training, "SAMPLE_ROWS", SAMPLE)


@pytest.fixture
def rounds(monkeypatch):
    """The bytes that each round sends and gets back."""
    sizes, total = [], DaskShards.total

    def recorded(shards, job):
        result = total(shards, job)
        sizes.append(len(pickle.dumps((job, result))))
        return result

    monkeypatch.setattr(DaskShards, "total", recorded)
    return sizes


@pytest.fixture
def samples(monkeypatch):
    """What each fit searches on, and its positions among all rows."""
    found, sample = [], course._sample
    monkeypatch.setattr(course, "_sample", lambda *args: found.append(sample(*args)) or found[-1])
    return found


def before_round(monkeypatch, number, action):
    total = DaskShards.total

    def interrupted(shards, job):
        if shards.n_rounds + 1 == number:
            action()
        return total(shards, job)

    monkeypatch.setattr(DaskShards, "total", interrupted)


CASES = [
    (RVC(), "binary"),
    (RVC(gamma=0.3), "classes"),
    (KernelLogisticRegression(n_components=60), "binary"),
    (KernelLogisticRegression(gamma=0.3, C=10, n_components=60), "classes"),
    (ARDClassifier(), "classes"),
    (ARDRegressor(), "targets"),
    (ARDRegressor(likelihood="student"), "student"),
    (ARDRegressor(likelihood="poisson"), "poisson"),
    (RVR(gamma=[0.6, 0.05, 0.02]), "targets"),
    *(
        (estimator(likelihood=name), name)
        for estimator in (RVR, SparseGPRegressor)
        for name in ("gaussian", "student", "heteroscedastic", "poisson")
    ),
]


@pytest.mark.parametrize(
    ("model", "kind"), CASES, ids=[f"{type(model).__name__}-{kind}" for model, kind in CASES]
)
def test_every_estimator_and_likelihood_fits_as_well_as_in_one_process(model, kind, rounds):
    fitted = clone(model).fit(lazy(X), lazy(Y[kind]))
    assert 1 <= len(rounds) <= 100
    # The two search on different samples, which are a hundredth of their usual size.
    assert loss(fitted, kind) < 1.02 * loss(clone(model).fit(X, Y[kind]), kind)
    assert_array_equal(outputs(pickle.loads(pickle.dumps(fitted))), outputs(fitted))
    inner = fitted._model
    every = inner.centres, inner.companion and inner.companion.landmarks
    for centres in (*every, inner.log_noise and inner.log_noise.centres):
        if centres is not None and centres.kernel is not None:
            assert_array_equal(X[centres.indices], centres.points)


def test_the_rounds_use_every_row_and_its_weight():
    y, weights = X @ [1.0, -2.0, 3.0] + Y["gaussian"], np.arange(N) % 3.0
    model = ARDRegressor().fit(lazy(X), lazy(y), lazy(weights))
    roots = np.sqrt(weights)
    exact = np.linalg.lstsq(np.c_[np.ones(N), X] * roots[:, None], y * roots, rcond=None)[0]
    assert_allclose(np.r_[model.intercept_, model.coef_], exact, atol=5e-3)  # a sample errs by 0.03


def test_few_rows_give_the_local_fit(rounds):
    rows, y = X[:300], Y["binary"][:300]
    model, local = RVC().fit(lazy(rows, 70), lazy(y, 110)), RVC().fit(rows, y)
    assert not rounds
    assert_array_equal(model.relevance_, local.relevance_)
    assert_array_equal(outputs(model), outputs(local))


def test_a_local_x_takes_a_lazy_y():
    rows, y = X[:300], Y["gaussian"][:300]
    series, local = dd.from_pandas(pd.Series(y), 3), ARDRegressor().fit(rows, y)
    assert_array_equal(ARDRegressor().fit(rows, series).coef_, local.coef_)
    assert local.score(rows, series) == local.score(rows, y)


def test_partitions_and_containers_change_nothing(samples):
    y, weights = Y["classes"], 1.0 + np.arange(N) % 2
    table = pd.DataFrame(X, columns=COLUMNS).assign(y=y, w=weights)
    frame = dd.from_pandas(table, 4)
    inputs = [
        (lazy(X), lazy(y), lazy(weights)),
        (da.from_array(X, (2500, 2)), lazy(y, 700), weights),
        (lazy(X, (0, 10, 0, N - 10, 0)), list(y), lazy(weights, (N, 0))),
        (frame[COLUMNS].values, dd.from_pandas(table.y, 7), table.w),
        (lazy(X).map_blocks(sp.csr_array), lazy(y, N), frame.w),
        (frame[COLUMNS], frame.y, frame.w),
    ]
    first, *others = (ARDClassifier().fit(*each) for each in inputs)
    for model, (_, positions) in zip(others, samples[1:], strict=True):
        assert_array_equal(positions, samples[0][1])
        assert_allclose(model.coef_, first.coef_, atol=1e-6)
    assert list(others[-1].feature_names_in_) == COLUMNS
    assert not hasattr(others[-1].fit(*inputs[0]), "feature_names_in_")


def test_rows_keep_their_targets_through_a_shuffle():
    table = pd.DataFrame(X, columns=COLUMNS).assign(y=X @ [1.0, 2.0, 3.0] + 0.01 * Y["gaussian"])
    frame = dd.from_pandas(table.assign(key=np.arange(N) % 17), 6).shuffle("key")
    model = ARDRegressor().fit(frame[COLUMNS], frame.y)
    assert_allclose(model.coef_, [1, 2, 3], atol=0.02)
    assert model.score(frame[COLUMNS], frame.y) > 0.999


def test_parquet_that_does_not_fit_is_read_again_in_each_round(tmp_path, monkeypatch, client):
    table = pd.DataFrame(X, columns=COLUMNS).assign(y=pd.Categorical(Y["binary"]))
    dd.from_pandas(table, 4).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    frame, held, models = frame[frame.c > -1.5], [], []

    def count_held():
        keys = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))
        held.append(sum(str(key).startswith("check_partition") for key in keys))

    before_round(monkeypatch, 2, lambda: (time.sleep(0.2), count_held()))
    for room in (course.room, lambda: 120_000, lambda: 0):
        monkeypatch.setattr(course, "room", room)
        models.append(ARDClassifier().fit(frame[COLUMNS], frame.y))
    assert held == [4, 2, 0]
    for model in models[1:]:
        assert_array_equal(model.coef_, models[0].coef_)
    assert list(models[0].classes_) == ["no", "yes"]
    wait_until(lambda: is_idle(client))


def test_the_sample_is_fair_when_rows_are_sorted_and_one_partition_has_a_class(samples):
    y = np.where(X[:, 2] > 1.96, 2, Y["binary"] == "yes")
    order = np.lexsort((X[:, 0], y))
    model = RVC(gamma=0.5).fit(lazy(X[order], 1000), lazy(y[order], 1000))
    sample, positions = samples[0]
    assert list(model.classes_) == [0, 1, 2]
    assert_allclose(np.bincount(positions // 1000)[:5], 100, atol=35)
    assert_allclose(sample.coverage, np.bincount(sample.y) / np.bincount(y))
    assert sample.coverage[2] > 4 * sample.coverage[0]
    assert_allclose(model.predict_proba(X).mean(axis=0), np.bincount(y) / N, atol=0.005)


def test_classes_are_balanced_over_all_rows(samples):
    y = np.sort(Y["gaussian"]) > 1
    rows = X[np.argsort(Y["gaussian"])]
    model = ARDClassifier(class_weight="balanced").fit(lazy(rows), lazy(y))
    sample = samples[0][0]
    assert_allclose(sample.weights, (N / 2 / np.bincount(y))[sample.y])
    local = clone(model).fit(rows, y)
    assert_allclose(outputs(model), outputs(local), atol=0.02)


def test_a_class_or_a_partition_may_have_no_weight():
    weights = 1.0 * (np.arange(N) >= CHUNK)
    model = ARDClassifier(class_weight={0: 0}).fit(lazy(X), lazy(Y["classes"]), weights)
    local = clone(model).fit(X, Y["classes"], weights)
    assert not outputs(model)[:, 0].any()
    assert_allclose(outputs(model), outputs(local), atol=0.02)


def test_rows_that_recur_give_their_means_and_their_noise():
    rows = np.round(X[:, :1])
    y = rows[:, 0] ** 2 + 0.3 * np.random.default_rng(2).standard_normal(N)
    levels = np.arange(-2.0, 3.0)[:, None]
    mean, std = RVR().fit(lazy(rows), lazy(y)).predict(levels, return_std=True)
    assert_allclose(mean, levels[:, 0] ** 2, atol=0.04)
    assert_allclose(std, 0.3, rtol=0.1)


def test_bytes_a_round_do_not_grow_with_the_rows(rounds):
    largest = []
    for n in (N, 20 * N):
        rows, y = problem(n)
        SparseGPRegressor(gamma=0.3, n_components=40).fit(lazy(rows, 3000), y["gaussian"])
        largest.append(max(rounds))
        rounds.clear()
    assert largest[0] == largest[1] < 5000


@pytest.fixture(scope="module")
def reference(client):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "SAMPLE_ROWS", SAMPLE)
        return fit_reference()


def fit_reference():
    return outputs(RVC(gamma=0.3).fit(lazy(X), Y["binary"]))


def test_one_worker_and_no_cluster_give_the_same_model(client, reference):
    one, other = client.nthreads()

    def executed():
        return client.run(lambda dask_worker: dask_worker.state.executed_count)

    before = executed()
    with dask.config.set(scheduler=lambda *args, **_: client.get(*args, workers=[one])):
        assert_array_equal(fit_reference(), reference)
    assert executed()[other] == before[other] and executed()[one] > before[one]
    for scheduler in ("threads", "synchronous"):
        with dask.config.set(scheduler=scheduler):
            assert_array_equal(fit_reference(), reference)


def test_one_partition_leaves_a_worker_idle(reference):
    assert_allclose(outputs(RVC(gamma=0.3).fit(lazy(X, N), Y["binary"])), reference, atol=1e-6)


def test_two_fits_at_once(reference, monkeypatch):
    usual, limits = memory.COLUMN_CACHE_BYTES, []
    before_round(monkeypatch, 1, lambda: limits.append(memory.COLUMN_CACHE_BYTES))
    with ThreadPoolExecutor(2) as pool:
        for future in [pool.submit(fit_reference) for _ in range(2)]:
            assert_array_equal(future.result(60), reference)
    assert (limits, memory.COLUMN_CACHE_BYTES) == ([64 * 2**20] * 2, usual)


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_cancels_the_work_and_leaves_the_estimator(client, tmp_path, monkeypatch):
    started, gate, pid = tmp_path / "started", tmp_path / "gate", os.getpid()

    def stall(*part):
        with started.open("a") as file:
            file.write(".")
        try:
            Path(f"{started}.first").touch(exist_ok=False)
            os.kill(pid, signal.SIGINT)
        except FileExistsError:
            pass
        for _ in range(3000):
            if not gate.exists():
                time.sleep(0.02)
        return (0,)

    total, model = DaskShards.total, ARDRegressor()
    monkeypatch.setattr(DaskShards, "total", lambda shards, job: total(shards, stall))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            model.fit(lazy(X, 300), Y["gaussian"])
        wait_until(lambda: is_idle(client))
        assert caught.traceback  # still held, as an interactive interpreter would hold it
        wait_until(
            lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.ready)).values())
        )
    finally:
        gate.touch()
        signal.signal(signal.SIGINT, handler)
    assert len(started.read_text()) <= 2  # of 20 tasks
    assert vars(model) == vars(ARDRegressor())


def spoilt(values, value):
    values = values.astype(type(value) if isinstance(value, float) else object)
    values[4500] = value
    return lazy(values)


BAD = {
    "partition 2: Input X contains NaN": (RVR(), spoilt(X, np.nan), Y["gaussian"]),
    "partition 2: Input y contains inf": (RVR(), lazy(X), spoilt(Y["gaussian"], np.inf)),
    "partition 2: y has missing": (RVC(), lazy(X), spoilt(Y["binary"], None)),
    "partition 2: y must not be negative": (
        *(RVR(likelihood="poisson"), lazy(X), spoilt(Y["poisson"], -1.0)),
    ),
    "partition 2: sample_weight must not be negative": (
        *(RVR(), lazy(X), Y["gaussian"], spoilt(np.ones(N), -1.0)),
    ),
    "sample_weight is zero for every row": (RVR(), lazy(X), Y["gaussian"], np.zeros(N)),
    "X has 6,000 rows, but y has 5,999": (RVR(), lazy(X), lazy(Y["gaussian"][1:])),
    "X has 6,000 rows, but sample_weight has 2": (RVR(), lazy(X), Y["gaussian"], [1, 2]),
    "X has no rows": (RVR(), lazy(X)[:0], np.zeros(0)),
    "X must be 2-D": (RVR(), lazy(X[:, 0]), Y["gaussian"]),
    "requires y": (RVR(), lazy(X), None),
    "only one class": (RVC(), lazy(X), np.ones(N, int)),
    "Unknown label type": (RVC(), lazy(X), Y["gaussian"]),
    "likelihood must be one of": (RVR(likelihood="normal"), lazy(X), Y["gaussian"]),
    "Use RVC,": (RVCCV(), lazy(X), Y["binary"]),
    "Use RVR,": (RVRCV(), lazy(X), Y["gaussian"]),
    "Use KernelLogisticRegression,": (KernelLogisticRegressionCV(), lazy(X), Y["binary"]),
    "mackay.*X.compute": (RVC(solver="mackay"), lazy(X), Y["binary"]),
    "precomputed.*X.compute": (RVR("precomputed"), lazy(X), Y["gaussian"]),
    "n_components=None.*X.compute": (SparseGPRegressor(n_components=None), lazy(X), Y["gaussian"]),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_named(message, client):
    model, *arguments = BAD[message]
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    assert not hasattr(model, "n_features_in_")
    wait_until(lambda: is_idle(client))


def test_verbose_shows_the_rounds(capsys):
    ARDRegressor(verbose=True).fit(lazy(X), Y["gaussian"])
    assert "round=" in capsys.readouterr().err


def test_a_warm_start_moves_from_local_rows_to_a_cluster():
    model = RVR(warm_start=True).fit(X[:200], Y["gaussian"][:200])
    assert loss(model.fit(lazy(X), Y["gaussian"]), "gaussian") < 0.31
    assert_array_equal(X[model.relevance_], model.relevance_vectors_)


CUTS = (100, 0, 250, 50)


@pytest.mark.parametrize("kind", ["binary", "classes"])
def test_a_classifier_predicts_lazily(kind):
    model, rows, y = RVC(gamma=0.3).fit(X[:200], Y[kind][:200]), X_NEW[:400], Y_NEW[kind][:400]
    for name in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        found, wanted = getattr(model, name)(lazy(rows, CUTS)), getattr(model, name)(rows)
        assert (found.chunks[0], found.shape, found.dtype) == (CUTS, wanted.shape, wanted.dtype)
        (assert_array_equal if name == "predict" else assert_allclose)(found.compute(), wanted)
    weights = np.arange(400) // 100
    found = model.score(lazy(rows, CUTS), lazy(y, 130), weights)
    assert found == pytest.approx(model.score(rows, y, weights), rel=1e-12)


@pytest.mark.parametrize("kind", ["gaussian", "targets"])
def test_a_regressor_predicts_lazily(kind):
    model, rows, y = RVR(gamma=0.3).fit(X[:200], Y[kind][:200]), X_NEW[:400], Y_NEW[kind][:400]
    cut, noise = lazy(rows, CUTS), np.linspace(0, 1, 400)
    pairs = [
        (model.predict(cut), model.predict(rows)),
        (model.predict_interval(cut, 0.8), model.predict_interval(rows, 0.8)),
    ]
    for given, local in ((None, None), (0, 0), (noise, noise), (lazy(noise, 130), noise)):
        found = model.predict(cut, True, noise_variance=given)
        pairs += zip(found, model.predict(rows, True, noise_variance=local), strict=True)
    for target in (y, 1e8 + y, np.full(y.shape, 0.1)):
        wanted = model.score(rows, target, np.arange(400) // 100) if np.ptp(target) else 0
        assert model.score(cut, lazy(target, 130), np.arange(400) // 100) == pytest.approx(wanted)
    model.fit(X[:50], -Y[kind][:50])  # too late to change them
    for found, wanted in pairs:
        assert (found.chunks[0], found.shape) == (CUTS, wanted.shape)
        assert_allclose(found.compute(), wanted)


def test_predictions_on_a_table_compute_nothing_and_join_it():
    table = pd.DataFrame(X[:300], columns=COLUMNS)
    model, frame = ARDRegressor().fit(table, Y["gaussian"][:300]), dd.from_pandas(table, 3)
    frame = frame[~frame.a.isin(list(table.a[:100]))]
    with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("computed")):
        found = model.predict(frame)
    assert found.numblocks == (3,)
    assert_allclose(frame.assign(p=found).compute().p, model.predict(table[100:]))
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame[COLUMNS[::-1]])


def test_bad_predictions_are_refused():
    with pytest.raises(NotFittedError):
        RVR().predict(lazy(X))
    model = ARDRegressor().fit(X[:100], Y["gaussian"][:100])
    for message, call in {
        "X has 2 features": lambda: model.predict(lazy(X[:, :2])),
        "coverage must": lambda: model.predict_interval(lazy(X), 2),
        "Ask for return_std": lambda: model.predict(lazy(X), return_cov=True),
        "X.compute": lambda: model.sample_y(lazy(X)),
        "partition 2: Input X contains NaN": model.predict(spoilt(X, np.nan)).compute,
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_a_model_from_a_cluster_is_used_without_dask(tmp_path):
    model = RVR(gamma=0.3).fit(lazy(X), Y["gaussian"])
    save(model, tmp_path / "model.npz")
    code = """
        import sys
        from relevec import load
        print(load("model.npz").predict([[0.5, 0.5, 0.5]])[0], "dask" in sys.modules)
    """
    value, imported = run_python(code, cwd=tmp_path).split()
    assert (float(value), imported) == (model.predict([[0.5, 0.5, 0.5]])[0], "False")


def test_a_killed_worker_changes_nothing(client, reference, monkeypatch):
    killed = []

    def kill():
        def held(dask_worker):
            return sum(str(key).startswith("check_partition") for key in dask_worker.data)

        counts = client.run(held)
        address = max(counts, key=counts.get)
        killed.append(counts[address])
        os.kill(client.run(os.getpid)[address], getattr(signal, "SIGKILL", signal.SIGTERM))

    before_round(monkeypatch, 2, kill)
    assert_array_equal(fit_reference(), reference)
    assert killed[0] > 0
    client.wait_for_workers(2, 60)
