"""Give a call its threads, and hold BLAS at one thread meanwhile.

BLAS's spinning threads fight with ours, and would make results depend on their number.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from joblib import cpu_count
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from relevec.runtime import _team
from relevec.runtime.arguments import as_count

_Limits = list[tuple[LibController, int]]

_allowed_cores = cache(cpu_count)  # unlike OpenMP, it reads a container's CPU quota


@cache
def _blas_libraries(per_thread: bool) -> list[LibController]:
    """Return the libraries whose limit belongs to one thread, or to the whole process."""
    return [
        library
        for library in ThreadpoolController().select(user_api="blas").lib_controllers
        if per_thread
        == (library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp")
    ]


def _swap(limits: _Limits) -> _Limits:
    """Apply the limits, and return those that undo them."""
    previous = [(library, library.get_num_threads()) for library, _ in limits]
    # Only the thread that set an OpenBLAS limit may change it, but ours is lifted by
    # whichever caller leaves last.
    OpenBLASController.clear_controlling_thread(force=True)
    for library, limit in limits:
        library.set_num_threads(limit)
    OpenBLASController.clear_controlling_thread(force=True)
    return previous


class _Callers:
    """The Python threads now inside relevec, which share the cores and the BLAS limit."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.inside: set[int] = set()
        self.process_limits: _Limits = []
        self.forked = False

    def enter(self, caller: int) -> None:
        with self.lock:
            self.inside.add(caller)
            _team.set_concurrent_callers(len(self.inside))
            if len(self.inside) == 1:
                self.process_limits = _swap([(library, 1) for library in _blas_libraries(False)])

    def leave(self, caller: int) -> None:
        with self.lock:
            self.inside.discard(caller)
            _team.set_concurrent_callers(len(self.inside))
            if not self.inside:
                _swap(self.process_limits)
                self.process_limits = []

    def after_fork(self) -> None:
        # OpenMP's threads do not survive a fork, and a child that waits for them hangs.
        self.forked = True
        self.lock = threading.Lock()
        self.inside.clear()
        if self.process_limits:
            self.leave(0)


_callers = _Callers()
if os.name == "posix":
    os.register_at_fork(after_in_child=_callers.after_fork)


def thread_count(n_threads: int | None) -> int:
    """Return how many threads a call may use; None is as many as the process is allowed."""
    if n_threads is None:
        count = min(_team.default_threads(), _allowed_cores())
    else:
        count = min(as_count(n_threads, "n_threads"), os.cpu_count() or 1)
    return 1 if _callers.forked else count


@contextmanager
def threads(n_threads: int | None) -> Iterator[None]:
    """Run compiled jobs on up to `n_threads`. The outermost call rules."""
    caller = threading.get_ident()
    if caller in _callers.inside:
        yield
        return
    previous = _team.swap_threads(thread_count(n_threads))
    own_limits: _Limits = []
    try:
        _callers.enter(caller)
        own_limits = _swap([(library, 1) for library in _blas_libraries(True)])
        with np.errstate(under="ignore"):  # kernels and probabilities underflow by design
            yield
    finally:
        _swap(own_limits)
        _callers.leave(caller)
        _team.swap_threads(previous)
