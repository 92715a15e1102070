"""The compiled path for two classes, against SciPy and against the path for any number."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_expit

from relevec.posterior.moderation import log_probabilities, moderated


def test_two_classes_keep_their_digits_in_both_tails():
    odds = np.array([-np.inf, -800, -40, -1e-20, 0, 0.3, 40, 800, np.inf, np.nan])
    expected = np.c_[log_expit(-odds), log_expit(odds)]
    assert_allclose(log_probabilities(odds[None], 2), expected, rtol=1e-15)


@pytest.mark.parametrize("shift", [0.0, -1.5])
def test_log_odds_shrink_as_a_pair_of_logits_does(shift):
    rng = np.random.default_rng(0)
    means, variances = 5 * rng.normal(size=(1, 60))[:, ::-2], rng.exponential(size=(30, 2)).T[:1]
    pair = moderated(np.r_[0 * means, means], np.r_[0 * means, variances], np.array([0, shift]))
    assert_allclose(moderated(means, variances, np.array([shift]))[0], pair[1] - pair[0])
