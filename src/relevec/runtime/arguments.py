"""Checks of single numbers, whose errors name the argument."""

import math
from numbers import Integral, Real
from typing import Any


def as_number(value: Any, name: str, low: float = -math.inf, strict: bool = False) -> float:
    """Return a finite number of at least `low`, or above it if `strict`."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not math.isfinite(number) or number < low or (strict and number == low):
        bound = "" if low == -math.inf else f" {'above' if strict else 'of at least'} {low:g}"
        raise ValueError(f"{name} must be a finite number{bound}, got {value!r}.")
    return number


def as_count(value: Any, name: str, least: int = 1) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        kind = "positive" if least else "non-negative"
        raise ValueError(f"{name} must be a {kind} integer, got {value!r}.")
    return int(value)
