import multiprocessing
import os
import signal
import subprocess
import sys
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

needs_a_team = pytest.mark.skipif(
    not _team.HAS_OPENMP or sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2,
    reason="needs OpenMP, Linux and two cores",
)


def blas_threads():
    libraries = sorted(threadpool_info(), key=lambda info: info["filepath"])  # from hash order
    return [info["num_threads"] for info in libraries if info["user_api"] == "blas"]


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


@posix_only
@pytest.mark.parametrize("underflow", ["ignore", "raise"])
def test_ctrl_c_at_any_moment_leaves_the_settings_as_they_were(underflow):
    code = """
        import random, signal, sys, time, numpy as np
        from threadpoolctl import ThreadpoolController
        from relevec.runtime.threads import threads
        import relevec
        blas = ThreadpoolController().select(user_api="blas")
        blas.limit(limits=2)
        np.seterr(under=sys.argv[1])
        settings = lambda: ([lib.num_threads for lib in blas.lib_controllers], np.geterr())
        before = settings()
        with threads(2):
            inside = settings()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        random.seed(0)
        def spin():
            signal.setitimer(signal.ITIMER_REAL, 1e-5 + 1e-4 * random.random())
            while True:
                for _ in range(1000):
                    with threads(2), threads(1):
                        pass
                time.sleep(0)  # a signal that lands on a BLAS thread waits for the GIL to move
        for _ in range(3000):
            try:
                spin()
            except KeyboardInterrupt:
                assert settings() == before
            with threads(2):
                assert settings() == inside
    """
    run_python(code, underflow)


def test_a_hold_that_is_never_left_ends_with_its_last_reference():
    before = blas_threads()
    threads(None).__enter__()
    assert blas_threads() == before


def test_a_hold_lets_numbers_underflow_in_silence():
    with np.errstate(under="raise"):
        with threads(None):
            assert np.exp(-1e4) == 0
        assert np.geterr()["under"] == "raise"
    with pytest.raises(ValueError, match="n_threads"):
        threads(0)


@needs_a_team
@pytest.mark.parametrize("at_most", [1, 2])
def test_a_limit_can_be_handed_to_another_thread(at_most):
    code = """
        import os, sys, numpy as np, relevec
        from concurrent.futures import ThreadPoolExecutor
        from threadpoolctl import threadpool_limits
        from relevec.runtime.threads import thread_count, threads
        def job(at_most):
            before = len(os.listdir("/proc/self/task"))
            with threads(None, at_most=at_most):
                relevec.gram(np.ones((2000, 8)))
            return 1 + len(os.listdir("/proc/self/task")) - before
        with threadpool_limits(int(sys.argv[1])), ThreadPoolExecutor(1) as pool:
            print(pool.submit(job, thread_count(None)).result())
    """
    assert int(run_python(code, at_most, OMP_NUM_THREADS="2")) == at_most


@needs_a_team
@pytest.mark.parametrize("first", ["relevec", "sklearn"])
def test_bound_threads_are_all_used(first):
    code = f"import {first}, relevec, sklearn; print(relevec.runtime.threads.thread_count(None))"
    assert int(run_python(code, OMP_NUM_THREADS="2", OMP_PROC_BIND="true")) == 2


@needs_a_team
def test_importing_changes_nothing_in_the_process():
    code = """
        import ctypes, os, signal, sys, warnings, numpy as np, scipy.linalg, scipy.sparse
        import scipy.special
        def settings():
            return (dict(os.environ), os.sched_getaffinity(0), np.geterr(), warnings.filters[:],
                    os.listdir("/proc/self/task"), signal.getsignal(signal.SIGINT),
                    getattr(sys, "_is_gil_enabled", bool)())
        for name in [name for name in os.environ if name.startswith("KMP_")]:
            del os.environ[name]
        before = settings()
        import tracemalloc
        tracemalloc.start()
        import relevec
        assert settings() == before
        # glibc retunes itself for good once a large block is freed.
        kept, peak = tracemalloc.get_traced_memory()
        assert peak - kept < 2**22
    """
    run_python(code, OMP_PROC_BIND="true")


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


CHILD = """
import ctypes, multiprocessing, os, sys, time
import numpy as np

def job():
    import relevec
    X = np.random.default_rng(0).normal(size=(1500, 8))
    expected = relevec.gram(X, n_threads=1)
    # The process's clock counts every thread, so the difference is the work of the others.
    others = lambda: time.process_time() - time.thread_time()
    with relevec.runtime.threads.threads(2):
        before = others()
        assert (relevec.gram(X) == expected).all()
        while relevec.runtime._team.THREADS_AFTER_FORK and others() - before < 0.05:
            relevec.gram(X)

if sys.argv[2] == "relevec":
    import relevec
    relevec.gram(np.ones((2000, 8)), n_threads=2)
else:  # another user of the same runtime
    idle = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda data: None)
    ctypes.CDLL("libgomp.so.1").GOMP_parallel(idle, None, 2, 0)

if __name__ == "__main__":
    child = multiprocessing.get_context(sys.argv[1]).Process(target=job)
    child.start()
    child.join(120)
    child.kill()
    sys.exit(child.exitcode != 0)
"""


@needs_a_team
@pytest.mark.parametrize("method", ["fork", "forkserver"])
@pytest.mark.parametrize("used_by_parent", ["relevec", "another"])
def test_a_forked_child_has_threads_and_does_not_hang(method, used_by_parent, tmp_path):
    (tmp_path / "main.py").write_text(CHILD)
    command = [sys.executable, tmp_path / "main.py", method, used_by_parent]
    subprocess.run(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}, check=True)


@needs_a_team
def test_libgomp_is_told_from_the_runtimes_that_stand_in_for_it():
    code = """
        from threadpoolctl import threadpool_info
        from relevec.runtime import _team
        (runtime,) = [lib["prefix"] for lib in threadpool_info() if lib["user_api"] == "openmp"]
        assert _team.THREADS_AFTER_FORK == (runtime == "libgomp")
    """
    run_python(code)


@posix_only
def test_a_fork_during_a_call_restores_blas_in_the_child():
    code = """
        import os, threading, relevec
        from threadpoolctl import threadpool_info
        from relevec.runtime.threads import threads
        counts = lambda: {info["filepath"]: info["num_threads"] for info in threadpool_info()}
        before = counts()
        def fork_from_outside():
            if os.fork() == 0:
                os._exit(counts() != before)
        with threads(None):
            other = threading.Thread(target=fork_from_outside)
            other.start()
            other.join()
            child = os.fork()
        if child == 0:
            os._exit(counts() != before)
        print(os.wait()[1], os.wait()[1])
    """
    assert run_python(code).split() == ["0", "0"]


@needs_a_team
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
