"""Choose among the builds of a module, one for each instruction set."""

import importlib
import os
from types import ModuleType

from relevec.runtime._team import instruction_sets

SUPPORTED = instruction_sets()
CHOSEN = os.environ.get("RELEVEC_SIMD") or SUPPORTED[-1]
if CHOSEN not in SUPPORTED:
    raise ImportError(f"RELEVEC_SIMD is {CHOSEN!r}, but this CPU can only run {SUPPORTED}.")


def load(module: str) -> ModuleType:
    """Import the chosen build of `module`."""
    return importlib.import_module(module if CHOSEN == "baseline" else f"{module}_{CHOSEN}")
