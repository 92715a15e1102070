"""Fit relevec and its peers in one run, and print Markdown tables of time and held-out loss."""

import argparse
import platform
from importlib.metadata import version
from pathlib import Path

from relevec.runtime import simd
from relevec.runtime.threads import thread_count

from . import blocks, conditions, large, search, small
from .data import Source

SUITES = {
    suite.__name__: suite
    for suite in (
        *(small.binary, small.regression, small.multiclass, small.mackay, small.klr, small.ard),
        *(blocks.gram, blocks.cholesky, blocks.irls),
        *(large.large, large.large_regression, large.many_classes, large.scaling),
        *(search.cv, search.tipping, conditions.threads, conditions.corners),
    )
}


def main():
    parser = argparse.ArgumentParser("python -m bench.compare", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; default binary")
    parser.add_argument("--data", type=Path, help="a folder of .npz sets, each with X and y")
    parser.add_argument("--limit", type=float, default=60, help="seconds allowed to each peer")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"unknown suites: {', '.join(unknown)}")
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn"))
    print(f"{platform.machine()}, {simd.CHOSEN}, {thread_count(None)} threads, {versions}")
    for name in arguments.suites or ["binary"]:
        print(f"\n## {name}", flush=True)
        SUITES[name](Source(arguments.data), arguments.limit)


if __name__ == "__main__":
    main()
