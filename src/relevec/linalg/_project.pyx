"""The two products that score many stored columns at once, in either precision."""

import numpy as np

from cython cimport floating

from relevec.linalg._blas cimport gemm
from relevec.linalg._view cimport view_of
from relevec.runtime._team cimport run_tasks, team_size

cdef enum:
    STRIP = 128  # columns in a task
    DEPTH = 512  # rows at a time, so that a tile is still in cache when it is squared

cdef struct Job:
    const char* columns
    const char* directions
    const char* weights
    const char* products
    const char* squares
    const char* scratch
    Py_ssize_t n_columns, n_rows, n_directions, n_weights
    bint single


cdef void project_strip(Job* job, Py_ssize_t first, floating* squared) noexcept nogil:
    cdef Py_ssize_t i, j, part, start, depth
    cdef Py_ssize_t n = job.n_rows, width = min(STRIP, job.n_columns - first)
    cdef const floating* tile
    for part in range((n + DEPTH - 1) // DEPTH):
        start = part * DEPTH
        depth = min(DEPTH, n - start)
        tile = <const floating*>job.columns + first * n + start
        gemm(False, True, width, job.n_directions, depth, <floating>1, tile, n,
             <const floating*>job.directions + start, n, <floating>1,
             <floating*>job.products + first * job.n_directions, job.n_directions)
        for j in range(width):
            for i in range(depth):
                squared[j * depth + i] = tile[j * n + i] * tile[j * n + i]
        gemm(False, True, width, job.n_weights, depth, <floating>1, squared, depth,
             <const floating*>job.weights + start, n, <floating>1,
             <floating*>job.squares + first * job.n_weights, job.n_weights)


cdef int run_strip(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef Job* job = <Job*>context
    if job.single:
        project_strip(job, index * STRIP, <float*>job.scratch + worker * STRIP * DEPTH)
    else:
        project_strip(job, index * STRIP, <double*>job.scratch + worker * STRIP * DEPTH)
    return 0


def project(columns, directions, weights):
    """Return columns @ directions.T and columns**2 @ weights.T, in the type of `columns`."""
    dtype = columns.dtype
    columns, directions, weights = [
        np.ascontiguousarray(array, dtype) for array in (columns, directions, weights)]
    if not columns.shape[1] == directions.shape[1] == weights.shape[1]:
        raise ValueError("the operands differ in their number of rows")
    products = np.zeros((len(columns), len(directions)), dtype)
    squares = np.zeros((len(columns), len(weights)), dtype)
    scratch = np.empty((team_size(), STRIP * DEPTH), dtype)
    cdef Job job = Job(
        view_of(columns).data, view_of(directions).data, view_of(weights).data,
        view_of(products).data, view_of(squares).data, view_of(scratch).data,
        len(columns), columns.shape[1], len(directions), len(weights), dtype == np.float32)
    with nogil:
        run_tasks(run_strip, &job, (job.n_columns + STRIP - 1) // STRIP,
                  (job.n_directions + job.n_weights + 8.0) * job.n_columns * job.n_rows)
    return products, squares
