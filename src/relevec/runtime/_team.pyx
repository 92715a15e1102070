"""The one parallel loop. Every threaded routine is a list of tasks handed to `run_tasks`.

Jobs cut their work into tasks by its size alone, so no result depends on how many threads
run them, and this module is free to change that number from one job to the next.
"""

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid


cdef extern from *:
    """
    #include <time.h>
    #ifdef _OPENMP
    #include <omp.h>
    #define RELEVEC_OPENMP 1
    #else
    #define RELEVEC_OPENMP 0
    #define omp_get_max_threads() 1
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
    static _Thread_local int requested_threads = 1;
    static _Thread_local double last_interrupt_check = 0;
    static double now(void) {
        struct timespec t;
        timespec_get(&t, TIME_UTC);
        return t.tv_sec + 1e-9 * t.tv_nsec;
    }
    """
    bint RELEVEC_OPENMP, RELEVEC_AVX2, RELEVEC_AVX512
    int requested_threads
    double last_interrupt_check
    int omp_get_max_threads() noexcept nogil
    double now() noexcept nogil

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

cdef int concurrent_callers = 0
cdef double stalled_time = 0, last_stall = 0, serial_until = 0

HAS_OPENMP = RELEVEC_OPENMP


def instruction_sets():
    """Name the builds that this CPU can run, slowest first."""
    runs = {"baseline": True, "avx2": RELEVEC_AVX2, "avx512": RELEVEC_AVX512}
    return [name for name in runs if runs[name]]


def default_threads():
    return omp_get_max_threads()


def swap_threads(int n_threads):
    """Set the calling thread's team size, and return the previous one."""
    global requested_threads
    previous, requested_threads = requested_threads, n_threads if RELEVEC_OPENMP else 1
    return previous


def set_concurrent_callers(int count):
    global concurrent_callers
    concurrent_callers = count


cdef int team_size() noexcept nogil:
    return requested_threads


cdef int run_signal_handlers() except -1 with gil:
    return PyErr_CheckSignals()


cdef int check_interrupt() except -1 nogil:
    global last_interrupt_check
    cdef double time = now()
    if 0 <= time - last_interrupt_check < INTERRUPT_PERIOD:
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


cdef int run_tasks(Task task, void* context, Py_ssize_t n_tasks, double flops) except -1 nogil:
    """Run tasks 0 to n_tasks - 1, which cost `flops` in all; zero keeps them on this thread."""
    cdef Region region = Region(False, now(), 0)
    cdef Py_ssize_t index
    cdef int threads = <int>min(
        <double>min(n_tasks, requested_threads // max(1, concurrent_callers)),
        flops / FLOPS_PER_THREAD,
    )
    if threads < 2 or 0 < serial_until - region.last_finish < 1:
        for index in range(n_tasks):
            task(context, index, 0)
            check_interrupt()
        return 0
    if n_tasks <= 16:
        # Small jobs follow one another over the same rows, which should stay in one core's cache.
        for index in prange(n_tasks, schedule="static", chunksize=1, num_threads=threads):
            work(task, context, index, threadid(), &region)
    else:
        for index in prange(n_tasks, schedule="dynamic", num_threads=threads):
            work(task, context, index, threadid(), &region)
    note_wait(&region)
    return -1 if region.failed else 0
