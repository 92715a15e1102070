"""The one parallel loop. Every threaded routine is a list of tasks handed to `run_tasks`.

Jobs cut their work into tasks by its size alone, so no result depends on how many threads
run them, and this module is free to change that number from one job to the next.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid
from libc.math cimport sqrt


cdef extern from *:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define RELEVEC_OPENMP 1
    #else
    #define RELEVEC_OPENMP 0
    #define omp_get_max_threads() 1
    #endif
    #if defined(_OPENMP) && _OPENMP >= 201307
    #define RELEVEC_BINDS (omp_get_proc_bind() != omp_proc_bind_false)
    #else
    #define RELEVEC_BINDS 0
    #endif
    #if defined(_OPENMP) && defined(__linux__)
    /* Only LLVM's and Intel's runtimes have this, and conda may link either in libgomp's name. */
    extern int kmp_get_library(void) __attribute__((weak));
    #define RELEVEC_LIBGOMP (!kmp_get_library)
    #else
    #define RELEVEC_LIBGOMP 0
    #endif
    #if defined(__x86_64__) && defined(__GNUC__)
    #define cpu_has(feature) __builtin_cpu_supports(feature)
    #else
    #define cpu_has(feature) 0
    #endif
    #define RELEVEC_AVX2 (cpu_has("avx2") && cpu_has("fma"))
    #define RELEVEC_AVX512 (cpu_has("avx512f") && cpu_has("avx512dq") && cpu_has("avx512vl"))
    #ifdef _MSC_VER
    #define _Thread_local __declspec(thread)
    #endif
    static _Thread_local int requested_threads = 1, holding = 0;
    static _Thread_local double last_interrupt_check = 0;
    #ifdef _WIN32
    #define WIN32_LEAN_AND_MEAN
    #include <windows.h>
    static double now(void) {
        LARGE_INTEGER ticks, rate;
        QueryPerformanceCounter(&ticks);
        QueryPerformanceFrequency(&rate);
        return (double)ticks.QuadPart / rate.QuadPart;
    }
    #else
    #include <time.h>
    static double now(void) {
        struct timespec t;
        clock_gettime(CLOCK_MONOTONIC, &t);
        return t.tv_sec + 1e-9 * t.tv_nsec;
    }
    #endif
    """
    bint RELEVEC_OPENMP, RELEVEC_BINDS, RELEVEC_LIBGOMP, RELEVEC_AVX2, RELEVEC_AVX512
    int requested_threads
    bint holding
    double last_interrupt_check
    int omp_get_max_threads() noexcept nogil
    double now() noexcept nogil

ctypedef int (*GetLimit)() noexcept nogil
# BLIS takes a 64-bit count and the others an int. Both arrive in the same register.
ctypedef void (*SetLimit)(Py_ssize_t count) noexcept nogil
ctypedef int (*UncheckedTask)(void* context, Py_ssize_t index, int worker) noexcept nogil

cdef struct Region:
    bint failed
    double last_finish  # of the calling thread
    double longest_task

# About 50 µs of work: below it, waking a thread costs more than it saves.
cdef double FLOPS_PER_THREAD = 1.5e6
# Taking the GIL can cost 5 ms when another thread holds it, so look for Ctrl-C sparingly.
cdef double INTERRUPT_PERIOD = 0.05
# A barrier that waits this long is waiting for a thread that has lost its core.
cdef double STALL = 1e-3

# The Python threads inside a Hold share the cores, and the last to leave restores BLAS.
cdef int concurrent_callers = 0
cdef list process_limits = []
cdef object guard = object()  # of those two, where there is no GIL
cdef bint forked = False
cdef double stalled_time = 0, last_stall = 0, serial_until = 0

HAS_OPENMP = RELEVEC_OPENMP
THREADS_AFTER_FORK = RELEVEC_LIBGOMP


def instruction_sets():
    """Name the builds that this CPU can run, slowest first."""
    runs = {"baseline": True, "avx2": RELEVEC_AVX2, "avx512": RELEVEC_AVX512}
    return [name for name in runs if runs[name]]


def binds_threads():
    return RELEVEC_BINDS


def default_threads():
    return omp_get_max_threads()


@cython.final
cdef class BlasLimit:
    """A BLAS library's thread count, from the addresses of its C getter and setter."""

    cdef GetLimit get
    cdef SetLimit set
    cdef bint per_thread
    cdef int previous

    def __cinit__(self, size_t getter, size_t setter, bint per_thread):
        self.get, self.set, self.per_thread = <GetLimit>getter, <SetLimit>setter, per_thread


cdef void lower(list limits) noexcept:
    cdef BlasLimit limit
    for limit in limits:
        limit.previous = limit.get()
        if limit.previous > 1:
            limit.set(1)


cdef void restore(list limits) noexcept:
    cdef BlasLimit limit
    for limit in limits:
        if limit.previous > 1:
            limit.set(limit.previous)


@cython.final
@cython.no_gc
cdef class Hold:
    """While entered: this thread's team size, BLAS at one thread, and silent underflow.

    Python raises KeyboardInterrupt only between bytecodes, and the thread settings change in
    code that has none.
    """

    cdef int size
    cdef bint held
    cdef list shared, own
    cdef str underflow

    def __cinit__(self, int size, list limits not None):
        cdef BlasLimit limit
        self.size, self.shared, self.own = size, [], []
        for limit in limits:
            if limit.per_thread:
                self.own.append(BlasLimit(<size_t>limit.get, <size_t>limit.set, True))
            else:
                self.shared.append(limit)

    def __enter__(self):
        global holding, requested_threads, concurrent_callers, process_limits
        if holding:
            return
        underflow = np.geterr()["under"]
        if underflow != "ignore":
            self.underflow = underflow
            try:
                np.seterr(under="ignore")
            except BaseException:
                self.release()
                raise
        self.held = holding = True
        requested_threads = self.size if RELEVEC_OPENMP else 1
        lower(self.own)
        with cython.critical_section(guard):
            concurrent_callers += 1
            if concurrent_callers == 1:
                process_limits = self.shared
                lower(process_limits)

    def __exit__(self, kind, error, traceback):
        self.release()

    def __dealloc__(self):
        # Python 3.14 can be interrupted just after __enter__, and then never calls __exit__.
        self.release()

    cdef int release(self) except -1:
        global holding, requested_threads, concurrent_callers
        if self.held:
            self.held = holding = False
            requested_threads = 1
            restore(self.own)
            with cython.critical_section(guard):
                concurrent_callers -= 1
                if concurrent_callers == 0:
                    restore(process_limits)
        if self.underflow is not None:
            try:
                np.seterr(under=self.underflow)
            except BaseException:  # seterr does have bytecodes
                np.seterr(under=self.underflow)
                raise
            finally:
                self.underflow = None
        return 0


def after_fork():
    """Note that this process is a fork, in which only the calling thread lives on."""
    global forked, concurrent_callers
    if concurrent_callers and not holding:
        restore(process_limits)
    forked, concurrent_callers = True, holding


cdef int team_size() noexcept nogil:
    return requested_threads


cdef int run_signal_handlers() except -1 with gil:
    return PyErr_CheckSignals()


cdef int check_interrupt() except -1 nogil:
    global last_interrupt_check
    cdef double time = now()
    if time - last_interrupt_check < INTERRUPT_PERIOD:
        return 0
    last_interrupt_check = time
    return run_signal_handlers()


cdef void work(Task task, void* context, Py_ssize_t index, int worker,
               Region* region) noexcept nogil:
    # The casts leave an exception pending on the calling thread until the region has ended.
    cdef double start
    if region.failed:
        return
    if worker != 0:
        (<UncheckedTask>task)(context, index, worker)
        return
    start = now()
    if (<UncheckedTask>task)(context, index, 0) or (<UncheckedTask>poll)(NULL, 0, 0):
        region.failed = True
    region.last_finish = now()
    region.longest_task = max(region.longest_task, region.last_finish - start)


cdef int poll(void* context, Py_ssize_t index, int worker) except -1 nogil:
    return check_interrupt()


cdef void note_wait(Region* region) noexcept nogil:
    """Go serial for a while when barriers keep waiting on a busy core."""
    global stalled_time, last_stall, serial_until
    cdef double time = now()
    cdef double wait = time - region.last_finish - 2 * region.longest_task
    if wait < STALL:
        return
    if time - max(last_stall, serial_until) > 20 * STALL:
        stalled_time = 0  # a lone hiccup, as when a sleeping thread wakes
    serial_until = time + min(10 * stalled_time, 0.25)
    stalled_time += wait
    last_stall = time


cdef void share_out(Task task, void* context, Py_ssize_t n_tasks, int threads,
                    Region* region) noexcept nogil:
    cdef Py_ssize_t index
    if n_tasks <= 16:
        # Small jobs follow one another over the same rows, which should stay in one core's cache.
        for index in prange(n_tasks, schedule="static", chunksize=1, num_threads=threads):
            work(task, context, index, threadid(), region)
    else:
        for index in prange(n_tasks, schedule="dynamic", num_threads=threads):
            work(task, context, index, threadid(), region)


cdef int run_tasks(Task task, void* context, Py_ssize_t n_tasks, double flops) except -1 nogil:
    """Run tasks 0 to n_tasks - 1, which cost `flops` in all; zero keeps them on this thread."""
    cdef Region region = Region(False, now(), 0)
    cdef Py_ssize_t index, _
    cdef double worthwhile = flops / FLOPS_PER_THREAD
    if forked:
        # OpenMP would wait for ever for its pooled threads, which a fork does not copy. In libgomp
        # alone a nested region starts its own, one after another, so that fewer are worthwhile.
        worthwhile = sqrt(worthwhile) if RELEVEC_LIBGOMP else 1
    cdef int threads = <int>min(
        <double>min(n_tasks, requested_threads // max(1, concurrent_callers)), worthwhile)
    if threads < 2 or region.last_finish < serial_until:
        for index in range(n_tasks):
            task(context, index, 0)
            check_interrupt()
        return 0
    if forked:
        for _ in prange(1, num_threads=1):
            share_out(task, context, n_tasks, threads, &region)
    else:
        share_out(task, context, n_tasks, threads, &region)
    note_wait(&region)
    return -1 if region.failed else 0
