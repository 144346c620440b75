"""Half the sum of two squares, in one pass over memory."""

from __future__ import annotations

import numpy as np

from xr_regimes.numerics.threads import spans, thread_map

_BLOCK_VALUES = 2**17
_BLOCKS_PER_TASK = 16


def half_squared_speed(east: np.ndarray, north: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The energy; and each component's least and greatest value, which betray any fills."""
    # Flatten in the order of memory, so that a transposed array is not copied.
    axes = np.argsort([-abs(stride) for stride in east.strides], kind="stable")
    u, v = (component.transpose(axes).ravel() for component in (east, north))
    energy = np.empty(u.size, np.result_type(u, v, np.float32))
    blocks = spans(u.size, _BLOCK_VALUES)
    extremes = np.full((2, len(blocks), 2), np.nan)

    def fill(task: slice) -> None:
        for number, block in enumerate(blocks[task], task.start):
            for at, component in enumerate((u[block], v[block])):
                extremes[at, number] = np.fmin.reduce(component), np.fmax.reduce(component)
            with np.errstate(over="ignore"):  # a fill of 1e20, squared in float32
                np.square(u[block], out=energy[block], dtype=energy.dtype)
                energy[block] += np.square(v[block], dtype=energy.dtype)
            energy[block] *= 0.5

    thread_map(fill, spans(len(blocks), _BLOCKS_PER_TASK))
    shaped = energy.reshape(east.transpose(axes).shape).transpose(np.argsort(axes))
    flat = extremes.reshape(2, -1)
    ends = [extreme.reduce(flat, axis=1, initial=np.nan) for extreme in (np.fmin, np.fmax)]
    return shaped, np.stack(ends, axis=1)
