"""Recognise Dask input without importing Dask, and hand it to `cluster/`."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any, cast


def is_dask(values: Any) -> bool:
    """Whether it is a Dask array, DataFrame or Series. A table's attributes include its columns."""
    kind = type(values)
    return hasattr(kind, "to_delayed") and hasattr(kind, "ndim")


def in_memory(values: Any) -> Any:
    """Return what goes with an X that is in memory, and so is small enough to join it there."""
    return values.compute() if is_dask(values) else values


def require_in_memory(X: Any, who: str, remedy: str) -> None:
    if is_dask(X):
        raise ValueError(
            f"{who} needs all rows in one process, but X is a Dask collection. {remedy}, or pass "
            "X.compute() if it fits in memory."
        )


def row_by_row[Method: Callable[..., Any]](method: Method) -> Method:
    """Make a method whose results have an entry for each row of X lazy on a Dask collection."""

    @wraps(method)
    def dispatch(estimator: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_dask(X):
            return method(estimator, X, *args, **kwargs)
        from relevec.estimators.cluster.lazy import predict_lazily

        arguments = signature(method).bind(estimator, X, *args, **kwargs).arguments
        return predict_lazily(estimator, method.__name__, X, dict(list(arguments.items())[2:]))

    return cast(Method, dispatch)
