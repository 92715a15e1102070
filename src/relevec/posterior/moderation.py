"""Class probabilities averaged over a Gaussian posterior (MacKay 1992)."""

import numpy as np

from relevec.linalg.arrays import Floats, blocks

_SIGNS = np.array([1.0, -1.0])


def moderated(means: Floats, variances: Floats) -> Floats:
    """Return the log-odds, or logits, after each log-odds has shrunk by √(1 + π variance / 8)."""
    variances = np.pi / 8 * variances
    if len(means) == 1:
        return means / np.sqrt(1 + variances)
    logits = np.empty_like(means)
    for part in blocks(means.shape[1], len(means) ** 2, 2**15):
        mean, variance = means[:, part], variances[:, part]
        odds = (mean - mean[:, None]) / np.sqrt(1 + variance + variance[:, None])
        logits[:, part] = -_log_sum_exp(odds, axis=1)
    return logits - _log_sum_exp(logits, axis=0)


def log_probabilities(logits: Floats, n_classes: int) -> Floats:
    """Return shape (rows, classes), from log-odds or logits with a line for each function."""
    if n_classes == 2:
        return -np.logaddexp(0, logits.T * _SIGNS)
    return (logits - _log_sum_exp(logits, axis=0)).T


def _log_sum_exp(values: Floats, axis: int) -> Floats:
    """As SciPy's, which takes ten times as long on one row."""
    top = values.max(axis=axis, keepdims=True)
    return np.log(np.exp(values - top).sum(axis=axis)) + top.squeeze(axis)
