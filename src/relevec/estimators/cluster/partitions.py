"""Cut X, and whatever has an entry for each of its rows, at the same rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import dask
import numpy as np
import scipy.sparse as sp
from dask.delayed import Delayed, delayed

from relevec.estimators.dispatch import is_dask


@dataclass(frozen=True)
class Partition:
    """Rows `start` to `stop` of all, in partition `number` of X. `others` are lazy, or scalars."""

    number: int
    start: int
    stop: int
    n_features: int
    X: Delayed
    others: dict[str, Any]


def as_task(value: Any) -> Delayed:
    """Return the value as one node of a graph, which is sent once however many tasks use it."""
    return delayed(_Box(value).open, pure=False)()


class _Box:
    """Dask searches an argument for keys and collections, and takes dataclasses apart."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def open(self) -> Any:
        return self.value


def task(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Delayed:
    """Its key is its own, so that fits which run at once can be cancelled apart."""
    return delayed(function, pure=False)(*args, **kwargs)


def pieces_of(values: Any) -> list[Delayed]:
    """Return a collection's blocks of whole rows.

    Optimised apart, two selections from one table would each repeat its shuffles and joins, which
    may then put their rows in different orders.
    """
    if hasattr(type(values), "rechunk") and values.ndim == 2 and values.numblocks[1] > 1:
        values = values.rechunk({1: -1})
    pieces = values.to_delayed(optimize_graph=False)
    return list(pieces.ravel() if isinstance(pieces, np.ndarray) else pieces)


def known_lengths(values: Any) -> tuple[float, ...]:
    """Return the rows in each partition, NaN where only computing it would tell."""
    return values.chunks[0] if hasattr(type(values), "rechunk") else (np.nan,) * values.npartitions


def require_matrix(X: Any) -> None:
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D, with a column for each feature, but it is {X.ndim}-D.")


def aligned(X: Any, others: dict[str, Any]) -> list[Partition]:
    """Return every partition of X. Rows are matched by position, as scikit-learn matches them."""
    require_matrix(X)
    lazy = {name: values for name, values in {"X": X, **others}.items() if is_dask(values)}
    for name, values in lazy.items():
        if values.ndim not in (1, 2):
            raise ValueError(f"{name} must have an entry for each row, but it is {values.ndim}-D.")
    pieces = {name: pieces_of(values) for name, values in lazy.items()}
    (shapes,) = dask.compute({name: _shapes(lazy[name], pieces[name]) for name in lazy})
    edges = {name: np.cumsum([0, *(shape[0] for shape in shapes[name])]) for name in lazy}
    cuts, matched = edges["X"].tolist(), {}
    spans = list(pairwise(cuts))
    for name, values in others.items():
        if name in lazy:
            _require_rows(name, edges[name][-1], cuts[-1])
            matched[name] = [_between(pieces[name], edges[name], *span) for span in spans]
        elif np.ndim(values) == 0:
            matched[name] = [values] * len(spans)
        else:
            _require_rows(name, np.shape(values)[0], cuts[-1])
            matched[name] = [as_task(_rows(values, *span)) for span in spans]
    return [
        Partition(k, *span, shapes["X"][k][1], piece, {name: matched[name][k] for name in others})
        for k, (span, piece) in enumerate(zip(spans, pieces["X"], strict=True))
    ]


@contextmanager
def blaming(number: int) -> Iterator[None]:
    """Say where bad input lies."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from error


def stacked(blocks: list[Any]) -> Any:
    if len(blocks) == 1:
        return blocks[0]
    if sp.issparse(blocks[0]):
        return type(blocks[0])(sp.vstack(blocks))
    if hasattr(type(blocks[0]), "iloc"):
        from pandas import concat  # which keeps nullable and categorical types

        return concat(blocks)
    return np.ma.concatenate(blocks) if any(map(np.ma.isMA, blocks)) else np.concatenate(blocks)


def _shapes(values: Any, pieces: list[Delayed]) -> list[Any]:
    lengths = known_lengths(values)
    if np.isnan(lengths).any() or np.isnan(values.shape[1:]).any():
        return [task(np.shape, piece) for piece in pieces]
    return [(length, *values.shape[1:]) for length in lengths]


def _require_rows(name: str, count: int, n_rows: int) -> None:
    if count != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but {name} has {count:,}.")


def _rows(values: Any, start: int, stop: int) -> Any:
    return values.iloc[start:stop] if hasattr(type(values), "iloc") else values[start:stop]


def _between(pieces: list[Delayed], edges: Any, start: int, stop: int) -> Delayed:
    """Return rows `start` to `stop`, of pieces that begin at these edges."""
    first = min(int(np.searchsorted(edges, start, "right")) - 1, len(pieces) - 1)
    last = max(int(np.searchsorted(edges, stop)), first + 1)
    if last == first + 1 and (edges[first], edges[last]) == (start, stop):
        return pieces[first]
    return task(_cut, pieces[first:last], (edges[first:last] - start).tolist(), stop - start)


def _cut(pieces: list[Any], offsets: list[int], count: int) -> Any:
    pairs = zip(pieces, offsets, strict=True)
    return stacked([_rows(piece, max(-offset, 0), count - offset) for piece, offset in pairs])
