"""The check on every prediction's input and result, where NumPy's calls would slow one row."""

from libc.math cimport isfinite

from relevec.linalg._view cimport View, aligned, entry, view_of


def all_finite(matrix):
    cdef Py_ssize_t i, j, height, width
    height, width = matrix.shape
    matrix = aligned(matrix)
    cdef View view = view_of(matrix)
    for i in range(height):
        for j in range(width):
            if not isfinite(entry(&view, i, j)):
                return False
    return True
