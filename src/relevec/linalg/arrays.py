"""Array types, and the checks that every public building block makes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from relevec.linalg.entries import require_plain

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
# A dense float array, or a CSR matrix in canonical format.
type Matrix = Any


def as_real(values: ArrayLike, name: str, keep: tuple[DTypeLike, ...] = ()) -> Floats:
    """Convert to an aligned array of float64, unless its type is one to `keep`."""
    require_plain(values, name)
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its type is {array.dtype}")
        dtype = array.dtype if array.dtype in keep else np.float64
        return array.astype(dtype, copy=not array.flags.aligned)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}.") from error


def require_finite(array: Floats, name: str) -> None:
    # Unlike isfinite, these need no array of the input's size. The sum alone may overflow.
    if np.isfinite(np.einsum("ij"[: array.ndim] + "->", array)):
        return
    if not (np.isfinite(array.min()) and np.isfinite(array.max())):
        raise ValueError(f"{name} contains NaN or infinity.")


def as_vector(values: ArrayLike, name: str, size: int, low: float = -np.inf) -> Floats:
    """Convert to `size` finite numbers of at least `low`; a single number is repeated."""
    array = as_real(values, name)
    if array.shape not in ((), (size,)):
        raise ValueError(f"{name} must have shape ({size},), got {array.shape}.")
    require_finite(array, name)
    if (array < low).any():
        raise ValueError(f"{name} must not be {'negative' if low == 0 else f'below {low}'}.")
    return np.full(size, array)


def blocks(count: int, width: int, entries: int = 2**20) -> list[slice]:
    """Cut `count` items of `width` entries each into slices of about `entries` entries."""
    step = max(1, entries // max(1, width))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]
