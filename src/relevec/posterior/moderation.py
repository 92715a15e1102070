"""Class probabilities averaged over a Gaussian posterior (MacKay 1992)."""

import numpy as np

from relevec.linalg.arrays import Floats, blocks
from relevec.posterior._odds import log_probabilities_of_odds, moderated_odds


def moderated(means: Floats, variances: Floats, shifts: Floats | None = None) -> Floats:
    """Return the log-odds, or logits, after each log-odds has shrunk by √(1 + π variance / 8).

    `shifts` are the part of each function that stays whole.
    """
    if len(means) == 1:
        return moderated_odds(means, variances, 0.0 if shifts is None else shifts[0])
    if shifts is not None:
        return moderated(means - shifts[:, None], variances) + shifts[:, None]
    variances, logits = np.pi / 8 * variances, np.empty_like(means)
    for part in blocks(means.shape[1], len(means) ** 2, 2**15):
        mean, variance = means[:, part], variances[:, part]
        odds = (mean - mean[:, None]) / np.sqrt(1 + variance + variance[:, None])
        logits[:, part] = -_log_sum_exp(odds, axis=1)
    return logits - _log_sum_exp(logits, axis=0)


def log_probabilities(logits: Floats, n_classes: int) -> Floats:
    """Return shape (rows, classes), from log-odds or logits with a line for each function."""
    if n_classes == 2:
        return log_probabilities_of_odds(logits)
    return np.ascontiguousarray((logits - _log_sum_exp(logits, axis=0)).T)


def _log_sum_exp(values: Floats, axis: int) -> Floats:
    """As SciPy's, which takes ten times as long on one row."""
    top = values.max(axis=axis, keepdims=True)
    return np.log(np.exp(values - top).sum(axis=axis)) + top.squeeze(axis)
