"""The one way that this package compiles a loop."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call, cached on disk, without the GIL.

    Kernels are serial: numba's own threads are unsafe under fork and under dask's threads. Keep a
    kernel and its compiled helpers in one file, as numba's cache misses edits elsewhere.
    """
    return _compile(function, fastmath=False)


def vector_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, and so vectorised. NaN keeps its meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def inlined(function: Function) -> Function:
    """Compile into each calling kernel, which spares counting references to every array passed."""
    return register_jitable(forceinline=True, error_model="numpy")(function)


def _compile(function: Function, fastmath: bool | set[str]) -> Function:
    options: dict[str, Any] = {"nogil": True, "fastmath": fastmath, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no writable cache folder
        return cast(Function, numba.njit(**options)(function))
