"""From one latent function to two classes. On one row, each NumPy call costs more than this."""

import numpy as np

from libc.math cimport exp, fabs, log1p, sqrt

from relevec.linalg._view cimport View, doubles_of, entry, view_of

cdef double PI = np.pi  # M_PI is not standard C


def moderated_odds(means, variances, double shift):
    """Shrink log-odds of shape (1, rows) towards `shift`."""
    cdef Py_ssize_t i, n = means.shape[1]
    if not means.shape == variances.shape == (1, n):
        raise ValueError("expected one mean and one variance for each row")
    odds = np.empty((1, n))
    cdef View mean = view_of(means), variance = view_of(variances)
    cdef double* out = doubles_of(odds)
    with nogil:
        for i in range(n):
            out[i] = shift + (
                (entry(&mean, 0, i) - shift) / sqrt(1 + PI / 8 * entry(&variance, 0, i)))
    return odds


def log_probabilities_of_odds(odds):
    """Return shape (rows, 2), from log-odds of shape (1, rows)."""
    cdef Py_ssize_t i, n = odds.shape[1]
    if odds.shape != (1, n):
        raise ValueError("expected one log-odds for each row")
    logs = np.empty((n, 2))
    cdef View view = view_of(odds)
    cdef double* out = doubles_of(logs)
    cdef double value, likelier
    with nogil:
        for i in range(n):
            value = entry(&view, 0, i)
            likelier = -log1p(exp(-fabs(value)))
            out[2 * i], out[2 * i + 1] = likelier - max(value, 0.0), likelier + min(value, 0.0)
    return logs
