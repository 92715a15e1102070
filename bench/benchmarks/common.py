import numpy as np
from sklearn.datasets import make_friedman1


class TimeAndMemory:
    """Measures `self.call`, which a subclass's `setup` makes."""

    timeout = 600

    def setup(self, *parameters):
        raise NotImplementedError  # asv skips the base class

    def time_call(self, *parameters):
        self.call()

    def peakmem_call(self, *parameters):
        self.call()


def friedman(rows, classes=None):
    """Friedman's first problem, standardised, with its target cut into classes if asked."""
    X, y = make_friedman1(rows, noise=1.0, random_state=0)
    if classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y)
    return (X - 0.5) * 12**0.5, y
