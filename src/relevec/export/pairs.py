"""Numbers held as the sum of two floats, for a model whose weights cancel beyond float32.

The high part has so few bits that products of high parts, and sums of those, are exact. Rounding
then touches only terms with a low part in them, which are hundreds of times smaller.

A product is either exact or small, so a compiler may fuse it with an addition and do no harm.
"""

from dataclasses import dataclass
from math import factorial
from typing import Any

import numpy as np

from relevec.export.graph import Term, triangle_of
from relevec.linalg.arrays import Floats

# Rougher kernels do not give weights that cancel. These lie between 0 and 1, as `_product` needs.
KERNELS = ("rbf", "matern32", "matern52", "cauchy")
_BITS = 24  # of a float32
_GRID = 2.0**-10  # squares of its multiples add up exactly to 16, by when a kernel has faded
_HALVINGS = 5  # of an exponent, after which 7 terms of the series err by 1e-11 in the result


@dataclass(frozen=True, eq=False)
class Pair:
    """high + low, where `high` has 12 bits. It stands in for a `Term` in a kernel's formula."""

    high: Term
    low: Term

    @staticmethod
    def of(large: Term, small: Term) -> Pair:
        high = _leading(large + small)
        return Pair(high, (large - high) + small)

    @property
    def rounded(self) -> Term:
        return self.high + self.low

    def __neg__(self) -> Pair:
        return Pair(-self.high, -self.low)

    def __add__(self, other: Pair | float) -> Pair:
        high, low = _parts(other)
        total = self.high + high
        share = total - self.high
        lost = (self.high - (total - share)) + (-share + high)  # Knuth's two-sum
        return Pair.of(total, lost + self.low + low)

    def __mul__(self, other: Pair | float) -> Pair:
        high, low = _parts(other)
        return Pair.of(self.high * high, self.low * high + self.rounded * low)

    def then(self, operator: str, *others: float) -> Pair:
        match operator:
            case "Prepend":
                return Pair(self.high.then(operator, *others), self.low.then(operator, 0))
            case "Reciprocal":
                high = _leading(self.rounded.then(operator))
                return Pair(high, (-(high * self.high) + 1 - high * self.low) / self.rounded)
            case "Sqrt":
                root = self.rounded.then("Max", 1e-30).then(operator)
                high = _leading(root)
                return Pair(high, (self.high - high * high + self.low) / (high + root))
        assert operator == "Exp"
        return self._exp()

    def _exp(self) -> Pair:
        """For exponents below zero: sum the series of e^r − 1 at a small r, then double r."""
        scale = 2.0**-_HALVINGS
        low = (self.low * scale).then("Max", -1e-3).then("Min", 1e-3)
        r = Pair((self.high * scale).then("Max", -1), low)
        x, tail = r.rounded, r.rounded * (1 / factorial(7))
        for power in range(6, 2, -1):
            tail = (tail + 1 / factorial(power)) * x
        square = r * r
        result = r + Pair(square.high * 0.5, square.low * 0.5 + tail * x * x)
        for _ in range(_HALVINGS - 1):
            result = result * (result + 2)
        root = result + 1
        result = root * root  # which keeps the digits of a small result
        # Past r = −1 it must be truly zero, since a Matérn kernel multiplies it by the distance.
        near = (self.high + 1 / scale).then("Max", 0).then("Min", 1)
        return Pair(result.high * near, result.low * near)

    def _product(self, matrix: Floats, multiply: Any) -> tuple[Term, Term]:
        """Return the exact part of matrix @ self, and the rest. No value may exceed 1."""
        bits = (_BITS - int(np.log2(matrix.shape[1]))) // 2
        high = _on_grid(self.high, 2.0**-bits)
        low = (self.high - high) + self.low
        # With these steps, no partial sum along a line needs more than 24 bits.
        steps = np.ldexp(1.0, np.frexp(np.abs(matrix).sum(axis=1))[1] + bits + 1 - _BITS)[:, None]
        coarse = np.round(matrix / steps) * steps
        rest = multiply(low, coarse) + multiply(self.rounded, matrix - coarse)
        return multiply(high, coarse), rest

    def _image(self, root: Floats) -> tuple[Term, Term]:
        used, triangle = triangle_of(root)
        picked = Pair(self.high.pick(used), self.low.pick(used))
        return picked._product(triangle, Term.times_triangle)

    def combined(self, weights: Floats) -> Term:
        return _added(*self._product(weights, Term.combined))

    def squared_norm(self, root: Floats) -> Term:
        return _added(*self._image(root)).then("Square").then("Sum")

    def shortfall(self, root: Floats, peak: float) -> Term:
        exact, rest = self._image(root)
        high = _on_grid(_added(exact, rest), _GRID)
        large, small = _sum_of_squares(high, (exact - high) + rest)
        return (-large + peak) - small


def squared_distances(z: Term, centres: Floats) -> Pair:
    high, coarse, constant = _on_grid(z, _GRID), np.round(centres / _GRID) * _GRID, z.graph.constant
    gaps = high.then("Across") - constant(coarse, "centres")
    rest = (z - high).then("Across") - constant(centres - coarse, "centres")
    return Pair.of(*_sum_of_squares(gaps, rest))


def _sum_of_squares(high: Term, low: Term) -> tuple[Term, Term]:
    return high.then("Square").then("Sum"), (low * (high + high + low)).then("Sum")


def _added(exact: Term, rest: Term) -> Term:
    """A runtime would fuse a plain addition into the matrix product, which is then not exact."""
    return exact - (-rest)


def _leading(x: Term) -> Term:
    """Return x rounded to 12 bits, by Veltkamp's splitting."""
    large = x * 2.0 ** (_BITS // 2) + x
    return large - (large - x)


def _on_grid(x: Term, step: float) -> Term:
    """Round to multiples of `step`, by adding a number whose last bit is worth that much."""
    large = 1.5 * 2.0 ** (_BITS - 1) * step
    return (x + large) - large


def _parts(value: Pair | float) -> tuple[Any, Any]:
    if isinstance(value, Pair):
        return value.high, value.low
    fraction, exponent = np.frexp(value)
    high = np.ldexp(np.round(fraction * 2 ** (_BITS // 2)), exponent - _BITS // 2)
    return high, value - high
