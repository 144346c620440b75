"""Fill values that a file failed to declare."""

from __future__ import annotations

import numpy as np

_MAGNITUDES = np.array(
    [
        *(999, 999.9, 999.99, 999.999, 999.9999, 9999, 9999.9, 99999, 999999, 32766, 32767, 32768),
        *(65535, 2**31, 1e10, 1e15, 9.99e8, 1e20, 9.999e20, 1e30, 1e33, 9e33, 1e34, 1e35, 1e36),
        *(9.96921e36, 1e37, 1e38, 3.4028235e38),
    ]
)
_SMALL_NEGATIVES = np.array([-99, -99.9, -99.99])
_KNOWN = np.concatenate([_MAGNITUDES, -_MAGNITUDES, _SMALL_NEGATIVES])
_TOLERANCE = 6e-8  # float32 rounding, and no more: 1000 is not 999.9999


def without_fills(values: np.ndarray) -> tuple[np.ndarray, list[float]]:
    """The values with NaN for undeclared fills, and the fills found. Copies only if there are any.

    A well-known fill counts only as the least or greatest value, with no other value within a
    third of its size: 999 hPa is weather, and -999 K is not.
    """
    found: list[float] = []
    while values.size:
        masked = _mask_one(values, np.fmin) or _mask_one(values, np.fmax)
        if masked is None:
            break
        values = masked[0]
        found.append(masked[1])
    return values, found


def _mask_one(values: np.ndarray, extreme: np.ufunc) -> tuple[np.ndarray, float] | None:
    fill = float(extreme.reduce(values, axis=None))
    if not (np.abs(fill - _KNOWN) <= _TOLERANCE * np.abs(_KNOWN)).any():
        return None
    masked = values.astype(np.result_type(values.dtype, np.float32))
    margin = _TOLERANCE * abs(fill)
    masked[values <= fill + margin if extreme is np.fmin else values >= fill - margin] = np.nan
    nearest = float(extreme.reduce(masked, axis=None))
    return None if abs(nearest - fill) < abs(fill) / 3 else (masked, fill)
