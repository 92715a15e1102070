"""Each kernel as an expression, which ONNX and C both render.

The formulas are written with Python's operators on `Term`s. A backend decides what applying
an operation means: adding a node to a graph, or writing a piece of C.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from relevec.kernels.kernel import DOT_PRODUCT_KERNELS, Kernel

Measure = Literal["dot", "squares", "magnitudes"]


@dataclass(frozen=True)
class Term:
    """A value called `name`. `apply` names the result of an ONNX operator on its operands."""

    name: str
    apply: Callable[..., str]

    def then(self, operator: str, *others: "Term | float") -> "Term":
        operands = [other.name if isinstance(other, Term) else float(other) for other in others]
        return Term(self.apply(operator, self.name, *operands), self.apply)

    def __add__(self, other: "Term | float") -> "Term":
        return self.then("Add", other)

    def __mul__(self, other: "Term | float") -> "Term":
        return self.then("Mul", other)

    def __truediv__(self, other: "Term | float") -> "Term":
        return self.then("Div", other)

    def __neg__(self) -> "Term":
        return self.then("Neg")


def measure_of(kernel: Kernel) -> Measure:
    """What is summed over the features, each term times its gamma."""
    if kernel.name in DOT_PRODUCT_KERNELS:
        return "dot"
    return "magnitudes" if kernel.name == "laplacian" else "squares"


def kernel_value(kernel: Kernel, u: Term) -> Term:
    """Return the kernel as a function of its measure."""
    match kernel.name:
        case "linear":
            return u
        case "poly":
            return (u + kernel.coef0).then("Pow", kernel.degree)
        case "sigmoid":
            return (u + kernel.coef0).then("Tanh")
        case "rbf" | "laplacian":
            return (-u).then("Exp")
        case "exponential":
            return (-u.then("Sqrt")).then("Exp")
        case "matern32":
            r = (u * 3).then("Sqrt")
            return (r + 1) * (-r).then("Exp")
        case "matern52":
            r = (u * 5).then("Sqrt")
            return (r + 1 + u * (5 / 3)) * (-r).then("Exp")
        case "cauchy":
            return (u + 1).then("Reciprocal")
        case "epanechnikov":
            return (-u + 1).then("Max", 0).then("Pow", kernel.degree)
        case "multiquadric":
            return (u + kernel.coef0**2).then("Sqrt")
    pairs = zip(kernel.sigmas, (1, 1, -1), strict=True)
    return sum(((u / -sigma).then("Exp") * sign for sigma, sign in pairs if sigma), u * 0)
