"""How much memory to keep, and the refusal of a job that cannot fit before it starts."""

import os

import numpy as np

# Columns of the design are kept between passes only while they take less than this.
COLUMN_CACHE_BYTES = 512 * 2**20
BLAS_INT_MAX = 2**31 - 1

# glibc gives freed memory back to the system once it exceeds twice the largest block ever freed,
# and faulting it in again is a sixth of a small fit. This block is never touched, so it is free.
np.empty(30 * 2**20, np.uint8)


def require_memory(n_bytes: float, job: str, remedy: str) -> None:
    """Raise MemoryError, with the size and the remedy, unless `n_bytes` can be had."""
    if n_bytes < 2**26:
        return
    try:
        # Windows refuses what it cannot back; other systems may promise more than they have.
        if os.name == "posix" and n_bytes > os.sysconf("SC_PHYS_PAGES") * os.sysconf(
            "SC_PAGE_SIZE"
        ):
            raise MemoryError
        np.empty(int(n_bytes), np.uint8)  # untouched pages are free, but count against ulimit
    except MemoryError:
        raise MemoryError(
            f"{job} needs {n_bytes / 2**30:,.1f} GiB, more memory than is available. {remedy}"
        ) from None


def require_blas_size(name: str, *shape: int) -> None:
    if max(shape) > BLAS_INT_MAX:
        raise ValueError(
            f"{name} has shape {shape}, but BLAS can index at most {BLAS_INT_MAX:,} entries "
            "along an axis. Work on it in parts."
        )
