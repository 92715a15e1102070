"""Give a call its threads, and hold BLAS at one thread meanwhile.

BLAS's spinning threads fight with ours, and would make results depend on their number.
"""

import ctypes
import os
from functools import cache
from pathlib import Path

from relevec.runtime import _team
from relevec.runtime.arguments import as_count

_MACHINE_CORES = os.cpu_count() or 1
# The C getter and setter of each kind of BLAS. threadpoolctl's methods wrap the same ones, but
# Ctrl-C can stop Python code halfway.
_SYMBOLS = {
    "openblas": ("openblas_get_num_threads", "openblas_set_num_threads"),
    "mkl": ("MKL_Get_Max_Threads", "MKL_Set_Num_Threads_Local"),
    "blis": ("bli_thread_get_num_threads", "bli_thread_set_num_threads"),
    "flexiblas": ("flexiblas_get_num_threads", "flexiblas_set_num_threads"),
}


@cache
def _blas_limits() -> list[_team.BlasLimit]:
    from threadpoolctl import ThreadpoolController  # importing it sets an environment variable

    limits = []
    for library in ThreadpoolController().select(internal_api=list(_SYMBOLS)).lib_controllers:
        kind, on_openmp = library.internal_api, getattr(library, "threading_layer", "") == "openmp"
        functions = [library._get_symbol(name) for name in _SYMBOLS[kind]]
        if kind == "openblas" and on_openmp:
            names = "omp_get_max_threads", "omp_set_num_threads"
            functions = [getattr(library.dynlib, name, None) for name in names]
        getter, setter = (ctypes.cast(function, ctypes.c_void_p).value for function in functions)
        if getter and setter:
            limits.append(_team.BlasLimit(getter, setter, kind == "mkl" or on_openmp))
    return limits


@cache
def _allowed_cores() -> int:
    """Unlike OpenMP, joblib reads a container's CPU quota."""
    # Importing these sets environment variables. threadpoolctl's must precede the first call to
    # OpenMP, or LLVM's runtime aborts when another package has brought its own copy.
    import threadpoolctl  # noqa: F401
    from joblib import cpu_count

    # It also reads this thread's affinity, which is a single core once OpenMP has bound it.
    return _MACHINE_CORES if _team.binds_threads() else cpu_count()


def _born_of_fork() -> bool:
    """Whether Linux has flagged this process as forked with no exec since."""
    try:
        return bool(int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]) & 0x40)
    except OSError, IndexError, ValueError:
        return False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_team.after_fork)
if _born_of_fork():
    _team.after_fork()


def thread_count(n_threads: int | None) -> int:
    """Return how many threads a call may use; None is as many as this thread is allowed."""
    if n_threads is None:
        return min(_allowed_cores(), _team.default_threads())
    return min(as_count(n_threads, "n_threads"), _MACHINE_CORES)


def threads(n_threads: int | None, *, at_most: int = _MACHINE_CORES) -> _team.Hold:
    """Return a context that runs compiled jobs on up to `n_threads`. The outermost call rules.

    Inside it NumPy ignores underflow, which kernels and probabilities do by design.

    OpenMP's limit belongs to one thread. So whoever hands work to others should pass them its
    own `thread_count` as `at_most`.
    """
    return _team.Hold(min(thread_count(n_threads), at_most), _blas_limits())
