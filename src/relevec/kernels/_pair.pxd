# Two sets of points and a kernel: all that a tile of their Gram matrix depends on.

from relevec.kernels._loops cimport Formula, Loops
from relevec.linalg._view cimport View

cdef enum Measure:
    DOT
    SQUARED_DISTANCE
    MANHATTAN_DISTANCE

cdef struct Points:
    Py_ssize_t count
    const Py_ssize_t* rows  # which rows of the matrix; NULL for all
    View values  # the dense matrix, or the stored entries of a CSR matrix as one row
    const Py_ssize_t* indptr  # NULL if dense
    const Py_ssize_t* indices

cdef struct Pair:
    Points left, right
    Py_ssize_t n_features
    Measure measure
    Formula formula
    const Loops* loops
    const double* centre  # subtracted from dense points before their distances are expanded
    const double* scale  # multiplies each feature
    double factor  # multiplies each dot product
    bint scaled  # whether any scale differs from 1
    Py_ssize_t scale_step  # 0 if one scale serves all features
    bint faulty  # set on meeting a kernel value that is not finite

cdef struct Block:
    # Left points top to top + height - 1 against right points first to first + width - 1.
    Py_ssize_t top, height, first, width, stride
