import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import moons, output, posix_only, run_python, sinc
from joblib import Parallel, delayed
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_info, threadpool_limits

import relevec
from relevec.runtime import _team
from relevec.runtime.threads import thread_count, threads


def blas_threads():
    return [info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"]


def fit_and_predict(seed, n_threads=None):
    X, y = moons(700, seed)
    return relevec.RVC(gamma=2.0, n_threads=n_threads).fit(X, y).predict_proba(X)


@pytest.mark.parametrize(
    ("estimator", "data"),
    [
        (relevec.RVC(), moons(1000)),
        (relevec.RVC(), moons(8000)),
        (relevec.RVC(), [part[:600] for part in load_digits(return_X_y=True)]),
        (relevec.RVC(solver="mackay"), moons(200)),
        (relevec.RVR(), sinc(1000)),
        (relevec.RVCCV(gammas=3), moons(300)),
        (relevec.KernelLogisticRegression(), moons(1000)),
        (relevec.KernelLogisticRegression(n_components=50), moons(3000)),
    ],
)
def test_thread_count_changes_nothing(estimator, data):
    one, two = (output(estimator.set_params(n_threads=n).fit(*data), data[0]) for n in (1, 2))
    assert_array_equal(one, two)


def test_python_threads_get_the_same_answers_and_restore_blas():
    before, expected = blas_threads(), [fit_and_predict(seed) for seed in range(12)]
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(fit_and_predict, range(12))), expected)
    assert blas_threads() == before


def test_blas_is_restored_when_the_first_caller_leaves_first():
    before, entered, release = blas_threads(), threading.Event(), threading.Event()

    def second_caller():
        with threads(None):
            entered.set()
            release.wait()

    worker = threading.Thread(target=second_caller)
    with threads(None):
        worker.start()
        entered.wait()
    assert set(blas_threads()) <= {1}
    release.set()
    worker.join()
    assert blas_threads() == before


def test_blas_is_restored_after_an_error():
    before = blas_threads()
    with pytest.raises(ZeroDivisionError):
        relevec.RVC(kernel=lambda A, B: 1 // 0).fit(*moons())
    assert blas_threads() == before


def test_limits_from_outside_are_respected():
    with threadpool_limits(1):
        assert thread_count(None) == 1
        fit_and_predict(0)
        assert set(blas_threads()) <= {1}
    code = "import relevec; print(relevec.runtime.threads.thread_count(None))"
    assert run_python(code, OMP_NUM_THREADS="1").strip() == "1"
    # joblib counts this limit as it counts a container's quota, which a test cannot set.
    assert run_python(code, LOKY_MAX_CPU_COUNT="1").strip() == "1"


def test_joblib_workers_share_the_cores_and_agree():
    def job(seed):
        from relevec.runtime.threads import thread_count

        X, y = data[seed]
        return thread_count(None), relevec.RVC(gamma=2.0).fit(X, y).predict_proba(X)

    data = [moons(700, seed) for seed in range(2)]
    counts, results = zip(*Parallel(2)(delayed(job)(seed) for seed in range(2)), strict=True)
    assert sum(counts) <= max(2, os.cpu_count()) or "OMP_NUM_THREADS" in os.environ
    assert_array_equal(results, [fit_and_predict(seed) for seed in range(2)])


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_fits_after_its_parent_used_threads():
    expected = fit_and_predict(0, n_threads=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit_and_predict, (0, 2)).get(120), expected)


@pytest.mark.skipif(not _team.HAS_OPENMP or not os.path.isdir("/proc/self/task"), reason="Linux")
def test_one_thread_starts_no_others():
    code = """
        import os, numpy as np, relevec
        X, count = np.ones((2000, 8)), lambda: len(os.listdir("/proc/self/task"))
        before = count()
        relevec.gram(X, n_threads=1)
        print(count() - before)
    """
    assert run_python(code).strip() == "0"


@posix_only
@pytest.mark.parametrize(
    ("estimator", "rows"),
    [
        (relevec.RVC(gamma=3.0), 200_000),
        (relevec.RVC(solver="mackay"), 3000),
        (relevec.KernelLogisticRegression(n_components=2000), 200_000),
        (relevec.KernelLogisticRegression(solver="coordinate", max_iter=10**6), 2000),
    ],
)
def test_ctrl_c_stops_a_fit_and_leaves_everything_as_it_was(estimator, rows):
    X = np.random.default_rng(0).normal(size=(rows, 6))
    y, before = np.sin(3 * X).sum(axis=1) > 0, blas_threads()
    timer = threading.Timer(0.7, signal.raise_signal, [signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            estimator.fit(X, y)
            time.sleep(1)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert not hasattr(estimator, "n_features_in_")
    assert blas_threads() == before


def test_verbose_shows_vectors_and_evidence(capsys):
    relevec.RVC().fit(*moons())
    assert capsys.readouterr().err == ""
    model = relevec.RVC(verbose=True).fit(*moons())
    shown = capsys.readouterr().err
    assert f"vectors={len(model.relevance_)}" in shown and "evidence=-" in shown
