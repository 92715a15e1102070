"""Data, and plain NumPy oracles, shared by the tests."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons

TESTS = Path(__file__).parent
SANITIZED = "libasan" in os.environ.get("LD_PRELOAD", "")
needs_memory_cap = pytest.mark.skipif(
    sys.platform != "linux" or SANITIZED, reason="needs an address-space limit"
)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or cc")

# Around every vector width, band, panel and tile.
odd_sizes = st.sampled_from(
    [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 47, 48, 49, 65, 97, 255, 256, 257]
)
seeds = st.integers(0, 2**16)
scales = st.sampled_from([1e-150, 1e-20, 1.0, 1e20, 1e150])
layouts = st.sampled_from(["C", "F", "strided", "reversed", "read-only", "unaligned"])

GRID = np.linspace(-9, 9, 200)[:, None]
TRUTH = np.sinc(GRID[:, 0] / np.pi)


def golden(name):
    return json.loads((TESTS / "golden" / f"{name}.json").read_text())


def sinc(n=100, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-10, 10, (n, 1))
    return X, np.sinc(X[:, 0] / np.pi) + noise * rng.normal(size=n)


def moons(n=100, seed=0):
    return make_moons(n, noise=0.25, random_state=seed)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def coverage(model, X, y):
    mean, std = model.predict(X, return_std=True)
    return np.mean(np.abs(y - mean) < 1.96 * std)


def output(model, X):
    """Probabilities, or means and standard deviations."""
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    return np.column_stack(model.predict(X, return_std=True))


def laid_out(array, layout):
    if layout == "strided":
        return np.repeat(np.repeat(array, 2, axis=0), 3, axis=1)[::2, ::3]
    if layout == "reversed":
        return array[::-1, ::-1].copy()[::-1, ::-1]
    if layout == "unaligned":
        return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)
    array = np.array(array, order="F" if layout == "F" else "C")
    array.flags.writeable = layout != "read-only"
    return array


def plain_gram(X, Y, kernel, gamma, degree=3, coef0=0.0, sigmas=(1, 0, 2)):
    X, Y = np.asarray(X, float), np.asarray(Y, float)
    gamma = np.full(X.shape[1], gamma, float)
    if kernel == "linear":
        return X @ Y.T
    if kernel in ("poly", "sigmoid"):
        p = X * gamma @ Y.T + coef0
        return p**degree if kernel == "poly" else np.tanh(p)
    if kernel == "laplacian":
        return np.exp(-cdist(X, Y, "cityblock", w=gamma))
    u = cdist(X, Y, "sqeuclidean", w=gamma)
    terms = [sign * np.exp(-u / s) for s, sign in zip(sigmas, (1, 1, -1), strict=True) if s]
    return {
        "rbf": np.exp(-u),
        "exponential": np.exp(-np.sqrt(u)),
        "matern32": (1 + np.sqrt(3 * u)) * np.exp(-np.sqrt(3 * u)),
        "matern52": (1 + np.sqrt(5 * u) + 5 * u / 3) * np.exp(-np.sqrt(5 * u)),
        "cauchy": 1 / (1 + u),
        "epanechnikov": np.maximum(1 - u, 0) ** degree,
        "multiquadric": np.sqrt(u + coef0**2),
        "gaussian_combination": sum(terms),
    }[kernel]


def run_python(code, *arguments, cwd=None, **environment):
    """Run code in a new interpreter, and return what it prints."""
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env=os.environ | environment,
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def run_capped(code, *arguments):
    """Run code that may map only 2 GiB more than its imports did."""
    prelude = """
        import resource, numpy as np, psutil, pytest, relevec
        relevec.load
        limit = psutil.Process().memory_info().vms + 2**31
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    """
    return run_python(textwrap.dedent(prelude) + textwrap.dedent(code), *arguments)
