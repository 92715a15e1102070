"""Arithmetic on one row as a list of operators, which NumPy runs and the exporters write out.

A value holds a vector for each row, or a matrix between `Across` or `Down` and the next `Sum`.
Operators that act on each element bear their ONNX names. `OPERATORS` defines them all.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from relevec.linalg.arrays import Floats, Indices

OPERATORS: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "Div": np.divide,
    "Exp": np.exp,
    "Log": np.log,
    "Max": np.maximum,
    "Min": np.minimum,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Pow": np.power,
    "Reciprocal": np.reciprocal,
    "Sqrt": np.sqrt,
    "Square": np.square,
    "Sub": np.subtract,
    "Tanh": np.tanh,
    # These only rearrange.
    "Across": lambda x: x[:, None, :],
    "Down": lambda x: x[:, :, None],
    "Gather": lambda x, columns: x[:, columns],
    "Slice": lambda x, start, stop: x[:, start:stop],
    "Concat": lambda *parts: np.hstack(parts),
    "Prepend": lambda x, value: np.insert(x, 0, value, axis=1),
    # These reduce the last axis.
    "Largest": lambda x: x.max(axis=-1, keepdims=x.ndim == 2),
    "Sum": lambda x: x.sum(axis=-1, keepdims=x.ndim == 2),
    "MatMul": np.matmul,
    "Triangle": lambda x, packed, height: x @ _unpacked(packed, height, x.shape[1]).T,
}


def _unpacked(packed: Floats, height: int, width: int) -> Floats:
    triangle = np.zeros((height, width), packed.dtype)
    triangle[np.triu_indices(height, 0, width)] = packed
    return triangle


@dataclass(frozen=True)
class Node:
    operator: str
    inputs: tuple[str, ...]
    settings: tuple[int, ...]


class Graph:
    """Operators on the input "x". Real constants stay in float64 until a precision is chosen.

    Equal constants are stored once, and equal operations are done once.
    """

    def __init__(self, n_features: int) -> None:
        self.nodes: dict[str, Node] = {}
        self.constants: dict[str, NDArray[Any]] = {}
        self.shapes: dict[str, tuple[int, ...]] = {"x": (n_features,)}  # for one row
        self.outputs: dict[str, Term] = {}
        self._names: dict[Any, str] = {}

    @property
    def input(self) -> Term:
        return Term("x", self)

    def constant(self, values: ArrayLike, role: str = "numbers") -> Term:
        array = np.asarray(values)
        array = array if array.ndim and array.dtype.kind == "i" else array.astype(np.float64)
        key = array.shape, array.dtype, array.tobytes()
        name = self._names.setdefault(key, f"{role}{len(self.constants)}")
        self.constants[name], self.shapes[name] = array, array.shape
        return Term(name, self)

    def apply(self, operator: str, *operands: Any, settings: tuple[int, ...] = ()) -> Term:
        terms = [x if isinstance(x, Term) else self.constant(x) for x in operands]
        node = Node(operator, tuple(term.name for term in terms), settings)
        name = self._names.setdefault(node, f"v{len(self.nodes)}")
        blanks = (self.constants.get(x.name, np.ones((0, *x.shape))) for x in terms)
        self.nodes[name] = node
        self.shapes[name] = OPERATORS[operator](*blanks, *settings).shape[1:]
        return Term(name, self)

    def finish(self, outputs: dict[str, Term]) -> None:
        """Set the outputs, and drop whatever they do not depend on."""
        needed = {term.name for term in outputs.values()}
        for name, node in reversed(self.nodes.items()):
            needed.update(node.inputs if name in needed else ())
        self.nodes = {name: node for name, node in self.nodes.items() if name in needed}
        self.constants = {name: x for name, x in self.constants.items() if name in needed}
        self.outputs, self._names = outputs, {}

    def constants_in(self, dtype: DTypeLike) -> dict[str, NDArray[Any]]:
        pairs = self.constants.items()
        return {
            name: a.astype(dtype, copy=False) if a.dtype.kind == "f" else a for name, a in pairs
        }

    def run(self, X: Floats) -> dict[str, Floats]:
        """Return the outputs, with every constant and every step in the precision of X."""
        values = self.constants_in(X.dtype) | {"x": X}
        last_use = {operand: name for name, node in self.nodes.items() for operand in node.inputs}
        last_use |= {term.name: "" for term in self.outputs.values()}
        for name, node in self.nodes.items():
            operands = [values[operand] for operand in node.inputs]
            values[name] = OPERATORS[node.operator](*operands, *node.settings)
            for spent in {operand for operand in node.inputs if last_use[operand] == name}:
                del values[spent]
        return {name: values[term.name] for name, term in self.outputs.items()}


@dataclass(frozen=True, eq=False)
class Term:
    """A value in a graph. Python's operators on it add nodes, unless they would change nothing."""

    name: str
    graph: Graph

    __array_ufunc__ = None  # so that NumPy's numbers defer to the operators below

    @property
    def shape(self) -> tuple[int, ...]:
        return self.graph.shapes[self.name]

    def then(self, operator: str, *others: Any) -> Term:
        return self.graph.apply(operator, self, *others)

    def _with(self, operator: str, other: Any, neutral: float) -> Term:
        if not isinstance(other, Term):
            other = np.asarray(other, float)
            fits = np.broadcast_shapes(self.shape, other.shape) == self.shape
            if fits and (other == other.flat[0]).all() and (other := other.flat[0]) == neutral:
                return self
        return self.then(operator, other)

    def __add__(self, other: Any) -> Term:
        return self._with("Add", other, 0)

    def __sub__(self, other: Any) -> Term:
        return self._with("Sub", other, 0)

    def __mul__(self, other: Any) -> Term:
        return self._with("Mul", other, 1)

    def __truediv__(self, other: Any) -> Term:
        return self._with("Div", other, 1)

    def __neg__(self) -> Term:
        return self.then("Neg")

    __radd__, __rmul__ = __add__, __mul__

    def pick(self, columns: Indices | Sequence[int]) -> Term:
        start, stop = int(columns[0]), int(columns[-1]) + 1
        if not np.array_equal(columns, np.arange(start, stop)):
            return self.then("Gather", self.graph.constant(columns, "places"))
        whole = (stop - start,) == self.shape
        return self if whole else self.graph.apply("Slice", self, settings=(start, stop))

    def times_triangle(self, triangle: Floats) -> Term:
        """Return triangle @ x, storing only the upper triangle, line after line."""
        height, width = triangle.shape
        packed = self.graph.constant(triangle[np.triu_indices(height, 0, width)], "triangle")
        return self.graph.apply("Triangle", self, packed, settings=(height,))

    def squared_norm(self, root: Floats) -> Term:
        """Return |root x|²."""
        used, triangle = triangle_of(root)
        return self.pick(used).times_triangle(triangle).then("Square").then("Sum")

    def shortfall(self, root: Floats, peak: float) -> Term:
        """Return peak − |root x|²."""
        return -self.squared_norm(root) + peak

    def combined(self, weights: Floats) -> Term:
        """Return weights @ x. Lines that are mostly zero are stored apart, without the zeros."""
        used = np.flatnonzero(weights.any(axis=0))
        if not len(used):
            return self.pick([0]) * np.zeros(len(weights))
        if 2 * np.count_nonzero(weights) < len(weights) * len(used):
            return joined([self.combined(line[None]) for line in weights])
        return self.pick(used).then("MatMul", self.graph.constant(weights[:, used].T, "weights"))


def joined(parts: Sequence[Term]) -> Term:
    return parts[0].then("Concat", *parts[1:]) if len(parts) > 1 else parts[0]


def triangle_of(root: Floats) -> tuple[Indices, Floats]:
    """Return the columns that matter, and a triangle on them that gives the same norms."""
    if not len(used := np.flatnonzero(root.any(axis=0))):
        return np.zeros(1, np.intp), np.zeros((1, 1))
    return used, np.asarray(np.linalg.qr(root[:, used], mode="r"))
