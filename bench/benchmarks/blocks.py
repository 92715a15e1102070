"""The three building blocks."""

import numpy as np
import scipy.sparse as sp

import relevec
from relevec.kernels.kernel import NAMES

from . import common


class Gram(common.TimeAndMemory):
    params = ((50, 4000), (10, 1000), ("float32", "float64", "csr", "symmetric"))
    param_names = ("rows", "features", "form")

    def setup(self, rows, features, form):
        X, Y = np.random.default_rng(0).normal(size=(2, rows, features))
        if form == "csr":
            X, Y = sp.csr_array(X * (X > 2)), sp.csr_array(Y * (Y > 2))
        elif form == "float32":
            X, Y = X.astype(form), Y.astype(form)
        self.call = lambda: relevec.gram(X, None if form == "symmetric" else Y)


class Kernels(common.TimeAndMemory):
    params = (NAMES,)
    param_names = ("kernel",)

    def setup(self, kernel):
        X, Y = np.random.default_rng(0).normal(size=(2, 2000, 20))
        self.call = lambda: relevec.gram(X, Y, kernel=kernel)


class ModifiedCholesky(common.TimeAndMemory):
    params = ((20, 500, 2000), ("gmw81", "se99"), ("factorise", "solve", "logdet"))
    param_names = ("order", "method", "call")

    def setup(self, order, method, call):
        A = np.random.default_rng(0).normal(size=(order, order))
        A += A.T
        factor = relevec.modified_cholesky(A, method=method)
        self.call = {
            "factorise": lambda: relevec.modified_cholesky(A, method=method),
            "solve": lambda: factor.solve(A[0]),
            "logdet": factor.logdet,
        }[call]


class IRLS(common.TimeAndMemory):
    params = ((200, 100_000), (10, 200))
    param_names = ("rows", "columns")

    def setup(self, rows, columns):
        X = np.random.default_rng(0).normal(size=(rows, columns + 1))
        y = X[:, 0] + X[:, 1] > 0
        self.call = lambda: relevec.irls(X[:, 1:], y, 1.0)


def timeraw_import():
    return "import relevec"
