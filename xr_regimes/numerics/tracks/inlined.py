"""Helpers that only kernels call."""

from __future__ import annotations

from numba.extending import register_jitable

from xr_regimes.numerics.compiled import Function


def inlined(function: Function) -> Function:
    """Compile into each calling kernel, which spares counting references to every array passed."""
    return register_jitable(forceinline=True, error_model="numpy")(function)
