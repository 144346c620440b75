"""A quick look at whether an array needs screening for undeclared fills."""

from __future__ import annotations

import numpy as np

from xr_regimes.numerics.fields.fills import without_fills
from xr_regimes.numerics.threads import spans, thread_map

_BLOCK_VALUES = 2**17
_TASK_VALUES = 2**22


def may_hold_fills(values: np.ndarray) -> bool:
    """False only if screening would find nothing. One threaded pass, where screening takes two."""
    flat = values.ravel("K")

    def extremes(task: slice) -> list[np.ndarray]:
        blocks = [flat[task][block] for block in spans(task.stop - task.start, _BLOCK_VALUES)]
        return [extreme.reduce(block) for block in blocks for extreme in (np.fmin, np.fmax)]

    found = np.concatenate(thread_map(extremes, spans(flat.size, _TASK_VALUES)))
    return bool(without_fills(np.array([np.fmin.reduce(found), np.fmax.reduce(found)]))[1])
