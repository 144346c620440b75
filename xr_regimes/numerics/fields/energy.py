"""Half the sum of two squares, in one pass over memory."""

from __future__ import annotations

import numpy as np

from xr_regimes.numerics.threads import spans, thread_map

_BLOCK_VALUES = 2**17
_BLOCKS_PER_TASK = 16


def half_squared_speed(east: np.ndarray, north: np.ndarray) -> tuple[np.ndarray, float]:
    """The energy, and its greatest value."""
    # Flatten in the order of memory, so that a transposed array is not copied.
    axes = np.argsort([-abs(stride) for stride in east.strides], kind="stable")
    u, v = (component.transpose(axes).ravel() for component in (east, north))
    energy = np.empty(u.size, np.result_type(u, v, np.float32))
    blocks = spans(u.size, _BLOCK_VALUES)

    def fill(task: slice) -> float:
        peak = 0.0
        for block in blocks[task]:
            with np.errstate(over="ignore"):  # a fill of 1e20, squared in float32
                out = np.square(u[block], out=energy[block], dtype=energy.dtype)
                out += np.square(v[block], dtype=energy.dtype)
            out *= 0.5
            peak = np.fmax.reduce(out, initial=peak)
        return peak

    peak = max(thread_map(fill, spans(len(blocks), _BLOCKS_PER_TASK)), default=0.0)
    return energy.reshape(east.transpose(axes).shape).transpose(np.argsort(axes)), peak
