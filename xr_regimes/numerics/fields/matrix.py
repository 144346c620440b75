"""A matrix of snapshots that is only ever visited tile by tile.

Algorithms describe their work as :class:`Operation` objects and never see where the tiles live, so
one implementation serves :class:`Dense` arrays and the dask-backed ``Tiled``.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from xr_regimes.numerics.threads import spans, thread_map

Merge = Callable[[np.ndarray, np.ndarray], np.ndarray]

_SMALL_TILE_BYTES = 2**22
_LARGE_TILE_BYTES = 2**28  # keeps every uninterruptible call well under a second
_TILE_GROUPS = 8


@dataclass(frozen=True)
class Operation:
    """``function(tile, *per_row, *per_column)``, and how its results on tiles fit together.

    ``per_row`` arrays are cut to the tile along their first axis, ``per_column`` along their last.
    ``down`` merges the results of tiles above one another; None stacks them on the first axis.
    ``across`` merges those of tiles side by side; None joins them on the last axis.
    """

    function: Callable[..., np.ndarray]
    per_row: tuple[np.ndarray, ...] = ()
    per_column: tuple[np.ndarray, ...] = ()
    down: Merge | None = None
    across: Merge | None = None
    uses_blas: bool = False


class Matrix(Protocol):
    """Snapshots by cells."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def in_memory(self) -> bool:
        """False if every pass reads from storage."""

    @property
    def budget(self) -> int:
        """Bytes that one working array may take."""

    def run(self, *operations: Operation) -> list[np.ndarray]:
        """The result of each operation, from one pass."""

    def transformed(self, operation: Operation) -> Matrix:
        """The matrix with each tile replaced by the operation's result, of the same shape."""

    def pairs(
        self, function: Callable[..., Any], per_row: Sequence[np.ndarray], dtype: type
    ) -> Iterator[tuple[slice, slice, Any]]:
        """Visit the upper triangle of the rows' dot products in blocks ``(first, second)``.

        Yields both slices and ``function(products, is_diagonal, per_row cut to first, per_row cut
        to second)``. A block is either square on the diagonal or wholly above it.
        """


def tile_dtype(dtype: DTypeLike) -> type:
    """The precision at which values of this type are worked on."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def as_tile(values: np.ndarray) -> np.ndarray:
    """Contiguous, native, floating and read-only, so that kernels compile once per precision."""
    tile: np.ndarray = np.ascontiguousarray(values, tile_dtype(values.dtype)).view()
    tile.flags.writeable = False
    return tile


def aligned_empty(shape: tuple[int, int], dtype: DTypeLike) -> np.ndarray:
    """An array that starts on a cache line, so that no vector load straddles two."""
    n_bytes = shape[0] * shape[1] * np.dtype(dtype).itemsize
    buffer = np.empty(n_bytes + 64, np.uint8)
    return buffer[-buffer.ctypes.data % 64 :][:n_bytes].view(dtype).reshape(shape)


def merged(pieces: Sequence[np.ndarray], merge: Merge | None) -> np.ndarray:
    """Pieces merged in order, or stacked."""
    if len(pieces) == 1:
        return pieces[0]
    return np.concatenate(pieces) if merge is None else functools.reduce(merge, pieces)


def dot_products(first: np.ndarray, second: np.ndarray, dtype: type) -> np.ndarray:
    """``first @ second.T`` at this precision; BLAS halves the work when they are one array."""
    left: np.ndarray = first.astype(dtype, copy=False)
    return left @ (left if second is first else second.astype(dtype, copy=False)).T


def rows_within_budget(matrix: Matrix, wanted: int) -> int:
    """How many of ``wanted`` float32 rows may be held at once."""
    return min(wanted, matrix.shape[0], max(16, matrix.budget // (4 * matrix.shape[1])))


class Dense:
    """A matrix in memory, of any layout and numeric type."""

    in_memory = True
    budget = 2**62

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        self.shape = (values.shape[0], values.shape[1])

    def run(self, *operations: Operation) -> list[np.ndarray]:
        return [self._run(operation) for operation in operations]

    def transformed(self, operation: Operation) -> Dense:
        return Dense(self._run(operation))

    def _run(self, operation: Operation) -> np.ndarray:
        is_by_column = operation.down and not operation.across and not operation.uses_blas
        if is_by_column and self.shape[1] > max(16 * self.shape[0], 2**15):
            return self._run_on_strips(operation)
        per_column = [np.ascontiguousarray(array) for array in operation.per_column]

        def on_tile(rows: slice) -> np.ndarray:
            per_row = [array[rows] for array in operation.per_row]
            return operation.function(as_tile(self.values[rows]), *per_row, *per_column)

        def on_group(tiles: list[slice]) -> np.ndarray:
            if operation.down is None:
                return merged([on_tile(rows) for rows in tiles], None)
            return functools.reduce(operation.down, map(on_tile, tiles))

        if operation.uses_blas:
            return on_group(spans(self.shape[0], self._rows_in(_LARGE_TILE_BYTES)))
        return merged(thread_map(on_group, self.tile_groups()), operation.down)

    def _run_on_strips(self, operation: Operation) -> np.ndarray:
        """For wide matrices, where a partial result per group of rows would outweigh the data."""

        def on_strip(columns: slice) -> np.ndarray:
            per_column = [np.ascontiguousarray(a[..., columns]) for a in operation.per_column]
            tile = as_tile(self.values[:, columns])
            return operation.function(tile, *operation.per_row, *per_column)

        width = max(1024, _SMALL_TILE_BYTES // (8 * self.shape[0]))
        return np.concatenate(thread_map(on_strip, spans(self.shape[1], width)), axis=-1)

    def tile_groups(self) -> list[list[slice]]:
        """Rows for each thread's task. The cut ignores the thread count, so sums never vary."""
        n_rows = self.shape[0]
        small = self._rows_in(_SMALL_TILE_BYTES)
        step = min(max(small, 64, -(-n_rows // _TILE_GROUPS)), self._rows_in(_LARGE_TILE_BYTES))
        # Rows that must be copied go a few at a time, to stay in cache.
        is_ready = self.values.flags.c_contiguous and self.values.dtype in (np.float32, np.float64)
        return [
            [
                slice(group.start + rows.start, group.start + rows.stop)
                for rows in spans(group.stop - group.start, step if is_ready else max(small, 16))
            ]
            for group in spans(n_rows, step)
        ]

    def _rows_in(self, n_bytes: int) -> int:
        return max(1, n_bytes // (4 * self.shape[1]))

    def pairs(
        self, function: Callable[..., Any], per_row: Sequence[np.ndarray], dtype: type
    ) -> Iterator[tuple[slice, slice, Any]]:
        side = int(np.clip(np.sqrt(2e10 / self.shape[1]), 512, 1536))
        bands = spans(self.shape[0], side)
        for index, first in enumerate(bands):
            left: np.ndarray = self.values[first].astype(dtype, copy=False)
            for second in bands[index:]:
                right = left if second is first else self.values[second]
                cut = [[array[rows] for array in per_row] for rows in (first, second)]
                products = dot_products(left, right, dtype)
                yield first, second, function(products, second is first, *cut)
