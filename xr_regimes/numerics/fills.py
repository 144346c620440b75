"""Fill values that a file failed to declare."""

from __future__ import annotations

import numpy as np

from xr_regimes.numerics.threads import spans, thread_map

_MAGNITUDES = np.array(
    [
        *(999, 999.9, 999.99, 999.999, 999.9999, 9999, 9999.9, 99999, 999999, 32766, 32767, 32768),
        *(65535, 2**31, 1e10, 1e15, 9.99e8, 1e20, 9.999e20, 1e30, 1e33, 9e33, 1e34, 1e35, 1e36),
        *(9.96921e36, 1e37, 1e38, 3.4028235e38),
    ]
)
_SMALL_NEGATIVES = np.array([-99, -99.9, -99.99])
_KNOWN = np.concatenate([_MAGNITUDES, -_MAGNITUDES, _SMALL_NEGATIVES])
FREE_OF_FILLS = (float(_KNOWN[_KNOWN < 0].max() + 1), float(_KNOWN[_KNOWN > 0].min() - 1))
TOO_SMALL_FOR_A_FILL = min(map(abs, FREE_OF_FILLS))
_TOLERANCE = 6e-8  # float32 rounding, and no more: 1000 is not 999.9999
_BLOCK_VALUES = 2**17
_TASK_VALUES = 2**22


def without_fills(values: np.ndarray) -> tuple[np.ndarray, list[float]]:
    """The values with NaN for undeclared fills, and the fills found. Copies only if there are any.

    A well-known fill counts only as the least or greatest value, with no other value within a
    third of its size: 999 hPa is weather, and -999 K is not.
    """
    found: list[float] = []
    while values.size:
        least, greatest = _extremes(values)
        masked = _mask(values, least, np.fmin) or _mask(values, greatest, np.fmax)
        if masked is None:
            break
        values = masked[0]
        found.append(masked[1])
    return values, found


def may_hold_fills(values: np.ndarray) -> bool:
    """False only if :func:`without_fills` would find nothing."""
    return bool(values.size) and any(map(_is_known, _extremes(values)))


def _is_known(value: float) -> bool:
    return bool((np.abs(value - _KNOWN) <= _TOLERANCE * np.abs(_KNOWN)).any())


def _extremes(values: np.ndarray) -> tuple[float, float]:
    """The least and greatest value, from one trip through memory."""

    def in_blocks(piece: np.ndarray) -> list[np.ndarray]:
        blocks = [piece[rows] for rows in spans(len(piece), _BLOCK_VALUES // piece[0].size)]
        return [extreme.reduce(b, axis=None) for b in blocks for extreme in (np.fmin, np.fmax)]

    in_order = np.atleast_1d(values.transpose(np.argsort(np.abs(values.strides))[::-1]))
    tasks = spans(len(in_order), _TASK_VALUES // in_order[0].size)
    found = np.concatenate(thread_map(in_blocks, [in_order[rows] for rows in tasks]))
    return float(np.fmin.reduce(found)), float(np.fmax.reduce(found))


def _mask(values: np.ndarray, fill: float, extreme: np.ufunc) -> tuple[np.ndarray, float] | None:
    if not _is_known(fill):
        return None
    masked, nearest = values.astype(np.result_type(values.dtype, np.float32)), fill
    while abs(nearest - fill) < abs(fill) / 3:
        if not _is_known(nearest):  # twin fills, such as -32767 and -32768, go together
            return None
        masked[masked == nearest] = np.nan
        nearest = float(extreme.reduce(masked, axis=None))
    return masked, fill
