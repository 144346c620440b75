"""A matrix whose tiles are dask tasks: every pass reads them once, wherever dask runs them."""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import dask
import numpy as np
from dask import delayed

from xr_regimes.numerics.fields.matrix import Operation, as_tile, dot_products, merged
from xr_regimes.numerics.fields.standardize import Columns, standardize_tile
from xr_regimes.numerics.progress import note_pass
from xr_regimes.numerics.threads import spans

_TILE_BYTES = 2**25
_FAN_IN = 4


class Strip(NamedTuple):
    """Tiles above one another: their columns in the matrix, and each one's rows and task."""

    columns: np.ndarray
    tiles: list[tuple[slice, Any]]


class Tiled:
    """Strips side by side. Tiles follow the stored chunks, so no chunking needs a shuffle."""

    in_memory = False

    def __init__(self, strips: list[Strip], budget: int) -> None:
        self.strips = strips
        self.budget = budget
        self.shape = (strips[0].tiles[-1][0].stop, sum(strip.columns.size for strip in strips))

    def run(self, *operations: Operation) -> list[np.ndarray]:
        # by_strip[s][o] holds the tasks for operation o on strip s.
        by_strip = [_on_strip(strip, operations) for strip in self.strips]
        plans = []
        for index, operation in enumerate(operations):
            pieces = [tasks[index] for tasks in by_strip]
            plans.append(self._merge_across(pieces, operation) if operation.across else pieces)
        results = _compute(plans)
        note_pass()
        return list(map(self._assemble, results, operations))

    def transformed(self, operation: Operation) -> Tiled:
        strips = []
        for strip in self.strips:
            rows = [rows for rows, _ in strip.tiles]
            tasks = _on_strip(strip, [operation])[0]
            strips.append(Strip(strip.columns, list(zip(rows, tasks, strict=True))))
        return Tiled(strips, self.budget)

    def _merge_across(self, pieces: list[list[Any]], operation: Operation) -> list[list[Any]]:
        cuts = [[rows for rows, _ in strip.tiles] for strip in self.strips]
        if any(cut != cuts[0] for cut in cuts):
            pieces = [[delayed(merged)(tasks, None)] for tasks in pieces]
        return [[_tree(list(band), operation.across) for band in zip(*pieces, strict=True)]]

    def _assemble(self, result: list[list[np.ndarray]], operation: Operation) -> np.ndarray:
        first = merged(result[0], None)
        if operation.across or len(self.strips) == 1:
            return first
        out = np.empty((*first.shape[:-1], self.shape[1]), first.dtype)
        for strip, pieces in zip(self.strips, result, strict=True):
            out[..., strip.columns] = merged(pieces, None)
        return out

    def pairs(
        self, function: Callable[..., Any], per_row: Sequence[np.ndarray], dtype: type
    ) -> Iterator[tuple[slice, slice, Any]]:
        # Workers hold one panel of rows while the tiles below it stream past.
        bands = max(([rows for rows, _ in strip.tiles] for strip in self.strips), key=len)
        tallest = max(band.stop - band.start for band in bands)
        held = (
            max(strip.columns.size for strip in self.strips) if len(bands) == 1 else self.shape[1]
        )
        itemsize = np.dtype(dtype).itemsize
        height = max(16, min(2 * self.budget // (held * itemsize), math.isqrt(self.budget // 8)))
        height = max(16, min(height, self.budget // (2 * tallest * itemsize)))
        for first in spans(self.shape[0], height):
            panel = [_rows_of(strip, first) for strip in self.strips]
            below = [slice(max(b.start, first.stop), b.stop) for b in bands if b.stop > first.stop]
            tasks = []
            for second in [first, *below]:
                others = panel if second is first else [_rows_of(s, second) for s in self.strips]
                parts = [
                    delayed(dot_products)(left, right, dtype)
                    for left, right in zip(panel, others, strict=True)
                ]
                cut = [[array[rows] for array in per_row] for rows in (first, second)]
                tasks.append(delayed(function)(_tree(parts, np.add), second is first, *cut))
            for second, result in zip([first, *below], _compute(tasks), strict=True):
                yield first, second, result


def joined_rows(array: Any, n_sample_axes: int, budget: int) -> Any:
    """A dask array with its leading axes made one, along which small chunks are joined."""
    if n_sample_axes > 1:
        array = array.rechunk(dict.fromkeys(range(n_sample_axes - 1), 1), method="tasks")
        array = array.reshape((-1, *array.shape[n_sample_axes:]))
    row_bytes = math.prod(array.chunksize[1:]) * array.dtype.itemsize
    heights = _joined(array.chunks[0], min(_TILE_BYTES, budget) // row_bytes)
    return array.rechunk({0: heights}, method="tasks")


def tile_array(array: Any, budget: int) -> Tiled:
    """A dask array shaped (sample, *space) as a matrix, with a tile for each chunk."""
    space = array.shape[1:]
    tasks, cells = array.to_delayed(), np.arange(math.prod(space)).reshape(space)
    rows, *cuts = [_slices(sizes) for sizes in array.chunks]
    strips = []
    for position in np.ndindex(tasks.shape[1:]):
        columns = cells[tuple(cut[at] for cut, at in zip(cuts, position, strict=True))].ravel()
        tiles = zip(rows, tasks[(slice(None), *position)], strict=True)
        if columns.size:
            strips.append(Strip(columns, [tile for tile in tiles if tile[0].stop > tile[0].start]))
    return Tiled(strips, budget)


def lazy_row_sums(array: Any, n_sample_axes: int, operation: Operation, width: int) -> Any:
    """An operation that adds across columns, as a dask array shaped (*samples, width)."""
    space = array.shape[n_sample_axes:]
    shared = _constant([a.reshape(a.shape[:-1] + space) for a in operation.per_column])
    chunks = (*array.chunks[:n_sample_axes], *((1,) * n for n in array.numblocks[n_sample_axes:]))
    partial = array.map_blocks(
        _on_block,
        operation.function,
        shared,
        n_sample_axes,
        chunks=(*chunks, (width,)),
        new_axis=array.ndim,
        meta=np.empty((0,) * (array.ndim + 1)),
    )
    return partial.sum(axis=tuple(range(n_sample_axes, array.ndim)))


def _on_block(
    block: np.ndarray,
    function: Callable[..., np.ndarray],
    per_cell: list[Any],
    n_sample_axes: int,
    block_info: Any = None,
) -> np.ndarray:
    place = [slice(*ends) for ends in block_info[0]["array-location"][n_sample_axes:]]
    samples, n_cells = block.shape[:n_sample_axes], math.prod(block.shape[n_sample_axes:])
    per_column = [
        a[(..., *place)].reshape((*a.shape[: a.ndim - len(place)], n_cells)).copy()
        for a in per_cell
    ]
    result = function(as_tile(block.reshape(math.prod(samples), n_cells)), *per_column)
    return result.reshape(*samples, *(1,) * len(place), result.shape[-1])


def standardize_tiled(
    parts: Sequence[tuple[Tiled, Columns]], rows: np.ndarray, dtype: type
) -> Tiled:
    """The chosen rows, which ascend, of every part, with the parts side by side."""
    is_kept = np.zeros(parts[0][0].shape[0], bool)
    is_kept[rows] = True
    kept_before = np.concatenate([[0], np.cumsum(is_kept)]).tolist()
    strips, start = [], 0
    for raw, columns in parts:
        working = np.full(raw.shape[1], -1)
        working[columns.source] = np.arange(columns.source.size)
        for strip in raw.strips:
            local = np.flatnonzero(working[strip.columns] >= 0)
            local = local[np.argsort(working[strip.columns[local]])]
            chosen = working[strip.columns[local]]
            shared = _constant(Columns(local, columns.mean[chosen], columns.factor[chosen]))
            tiles = [
                (
                    slice(kept_before[cut.start], kept_before[cut.stop]),
                    delayed(_standardized)(task, is_kept[cut], shared, dtype),
                )
                for cut, task in strip.tiles
                if is_kept[cut].any()
            ]
            if local.size:
                strips.append(Strip(start + chosen, tiles))
        start += columns.source.size
    return Tiled(strips, parts[0][0].budget)


def _standardized(block: np.ndarray, *arguments: Any) -> np.ndarray:
    return standardize_tile(block.reshape(len(block), -1), *arguments)


def _on_strip(strip: Strip, operations: Sequence[Operation]) -> list[list[Any]]:
    tasks = []
    for operation in operations:
        shared = _constant(
            [np.ascontiguousarray(array[..., strip.columns]) for array in operation.per_column]
        )
        pieces = [
            delayed(_on_tile)(
                operation.function, task, [a[rows] for a in operation.per_row], shared
            )
            for rows, task in strip.tiles
        ]
        tasks.append([_tree(pieces, operation.down)] if operation.down else pieces)
    return tasks


def _on_tile(
    function: Callable[..., np.ndarray], block: np.ndarray, per_row: list, per_column: list
) -> np.ndarray:
    return function(as_tile(block.reshape(len(block), -1)), *per_row, *per_column)


def _rows_of(strip: Strip, wanted: slice) -> Any:
    pieces = [
        task
        if wanted.start <= rows.start and rows.stop <= wanted.stop
        else delayed(_cut)(task, max(wanted.start - rows.start, 0), wanted.stop - rows.start)
        for rows, task in strip.tiles
        if rows.start < wanted.stop and wanted.start < rows.stop
    ]
    return pieces[0] if len(pieces) == 1 else delayed(merged)(pieces, None)


def _cut(tile: np.ndarray, start: int, stop: int) -> np.ndarray:
    return tile[start:stop].copy()  # a view would keep the whole tile alive


def _constant(value: Any) -> Any:
    """One task that many share, so that the value is sent once."""
    return delayed(value, traverse=False)


def _tree(tasks: list[Any], merge: Any) -> Any:
    """Merge on the workers, in a fixed order: a lost worker cannot change the rounding."""
    while len(tasks) > 1:
        tasks = [delayed(merged)(tasks[group], merge) for group in spans(len(tasks), _FAN_IN)]
    return tasks[0]


def _compute(tasks: list[Any]) -> Any:
    with warnings.catch_warnings():
        # Patterns travel in the graph on purpose: scattered data would die with a worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        return dask.compute(*tasks)


def _slices(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(sizes)])]


def _joined(sizes: Sequence[int], most: int) -> tuple[int, ...]:
    """Neighbouring chunks joined while they stay within ``most``; none is ever split."""
    joined = [sizes[0]]
    for size in sizes[1:]:
        if joined[-1] + size <= most:
            joined[-1] += size
        else:
            joined.append(size)
    return tuple(joined)
