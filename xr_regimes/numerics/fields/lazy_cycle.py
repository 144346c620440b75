"""Anomalies of a dask array, as a graph that runs in bounded memory.

Every anomaly depends on the whole record, so a plain graph holds each chunk from the moment it is
summed until the fit is known. Here a large array is instead read a second time, after the fit.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask._task_spec import List, Task, TaskRef
from dask.base import tokenize
from dask.graph_manipulation import checkpoint
from dask.highlevelgraph import HighLevelGraph

from xr_regimes.numerics.fields import cycle
from xr_regimes.numerics.fields.graph_copies import read_again, with_layers_computed
from xr_regimes.numerics.fields.matrix import as_tile, merged, tile_dtype
from xr_regimes.numerics.threads import spans

_TILE_BYTES = 2**25
_FIT = "annual-cycle"


class Series(NamedTuple):
    """A dask array whose leading axes are samples, with time last, and its times in years."""

    array: Any
    n_sample_axes: int
    years: np.ndarray

    def sample_blocks(self) -> list[tuple[tuple[int, ...], np.ndarray]]:
        """The index of each block of samples, and the years of its flattened snapshots."""
        *members, times = self.array.chunks[: self.n_sample_axes]
        years = np.split(self.years, np.cumsum(times)[:-1])
        return [
            (index, np.tile(years[index[-1]], math.prod(map(operator.getitem, members, index))))
            for index in np.ndindex(self.array.numblocks[: self.n_sample_axes])
        ]

    def space_blocks(self) -> tuple[int, ...]:
        """The number of blocks along each axis of space."""
        return self.array.numblocks[self.n_sample_axes :]


def lazy_anomalies(data: Series, reference: Series | None, basis: cycle.Basis, hold: int) -> Any:
    """``data`` less the cycle of ``reference``. An array of up to ``hold`` bytes is read once."""
    fitted = data
    if reference is not None:
        space = dict(enumerate(data.array.chunks[data.n_sample_axes :], reference.n_sample_axes))
        fitted = reference._replace(array=reference.array.rechunk(space, method="tasks"))
    joined = max(1, min(_TILE_BYTES, hold) // _chunk_bytes(fitted.array))
    # Chunks that one task sums, and whose anomalies follow at once, are never held for long.
    is_local = reference is None and len(data.sample_blocks()) <= joined

    def after(series: Series, fit: Any) -> Series:
        if is_local or series.array.nbytes <= hold:
            return series
        return series._replace(array=read_again(series.array, checkpoint(fit)))

    solve = functools.partial(cycle.fit_cycle, for_other_dates=reference is not None)
    fits = [_fit(fitted, joined, basis, cycle.cycle_sums, solve)]
    if basis.n_knots:
        again = after(fitted, fits[0])
        fits.append(_fit(again, joined, basis, cycle.spread_sums, cycle.fit_spread, fits[0]))
    return _removed(after(data, fits[-1]), basis, fits)


def with_cycles_fitted(array: Any) -> Any:
    """The array with any annual cycles in its graph computed and kept, for repeated passes."""
    names = [name for name in array.dask.layers if name.startswith(_FIT)]
    return with_layers_computed(array, names) if names else array


def _chunk_bytes(array: Any) -> int:
    return math.prod(array.chunksize) * array.dtype.itemsize


def _fit(
    series: Series,
    joined: int,
    basis: cycle.Basis,
    summed: Callable[..., cycle.Sums],
    solve: Callable[[cycle.Sums], Any],
    *earlier: Any,
) -> Any:
    """One fit per block of space, as the opaque blocks of an array. Sums merge in a fixed order."""
    token = tokenize(series, joined, vars(basis), summed, solve, earlier)
    name, blocks = f"{_FIT}-{token}", series.sample_blocks()
    sums: dict[Any, Task] = {}
    solutions: dict[Any, Task] = {}
    groups = [blocks[span] for span in spans(len(blocks), joined)]
    # Every place shares these arrays, so the graph carries them once.
    group_years = [np.concatenate([years for _, years in group]) for group in groups]
    for place in np.ndindex(series.space_blocks()):
        needed = [TaskRef((fit.name, *place)) for fit in earlier]
        level = []
        for number, (group, years) in enumerate(zip(groups, group_years, strict=True)):
            key: tuple = (f"cycle-sums-{token}", number, *place)
            chunks = List(*(TaskRef((series.array.name, *index, *place)) for index, _ in group))
            sums[key] = Task(
                key, _on_chunks, summed, chunks, series.n_sample_axes, basis, years, *needed
            )
            level.append(key)
        while len(level) > 1:
            pairs, level = [level[span] for span in spans(len(level), 2)], []
            for pair in pairs:
                key = (f"cycle-merge-{token}", len(sums))
                sums[key] = Task(key, functools.reduce, operator.add, List(*map(TaskRef, pair)))
                level.append(key)
        solutions[name, *place] = Task((name, *place), solve, TaskRef(level[0]))
    summing = HighLevelGraph.from_collections(f"cycle-sums-{token}", sums, [series.array, *earlier])
    graph = HighLevelGraph(
        {**summing.layers, name: solutions}, {**summing.dependencies, name: {f"cycle-sums-{token}"}}
    )
    return da.Array(graph, name, [(1,) * count for count in series.space_blocks()], dtype=object)


def _removed(series: Series, basis: cycle.Basis, fits: list[Any]) -> Any:
    array = series.array
    name = f"anomalies-{tokenize(series, fits)}"
    tasks: dict[Any, Task] = {}
    for index, years in series.sample_blocks():
        for place in np.ndindex(series.space_blocks()):
            needed = [TaskRef((fit.name, *place)) for fit in fits]
            key, chunk = (name, *index, *place), TaskRef((array.name, *index, *place))
            tasks[key] = Task(key, _anomalies, chunk, series.n_sample_axes, basis, years, *needed)
    graph = HighLevelGraph.from_collections(name, tasks, [array, *fits])
    return da.Array(graph, name, array.chunks, dtype=tile_dtype(array.dtype))


def _anomalies(chunk: np.ndarray, *arguments: Any) -> np.ndarray:
    return _on_chunks(cycle.remove_cycle, [chunk], *arguments).reshape(chunk.shape)


def _on_chunks(
    function: Callable[..., Any],
    chunks: list[np.ndarray],
    n_sample_axes: int,
    basis: cycle.Basis,
    years: np.ndarray,
    *fits: Any,
) -> Any:
    n_cells = math.prod(chunks[0].shape[n_sample_axes:])
    tiles = [chunk.reshape(math.prod(chunk.shape[:n_sample_axes]), n_cells) for chunk in chunks]
    return function(as_tile(merged(tiles, None)), basis.rows(years), *fits)
