"""Fields as raw matrices: loaded once if they fit in memory, and otherwise left to dask."""

from __future__ import annotations

import math
import sys
from collections.abc import Hashable

import xarray as xr

from xr_regimes.numerics.fields.matrix import Dense, Matrix
from xr_regimes.numerics.memory import require_memory, total_memory
from xr_regimes.regimes.variables import screened, screened_chunks

_CONFIG_KEY = "xr_regimes.load_limit"
_BUDGET_RANGE = (2**18, 2**27)


def space_dims(field: xr.DataArray, dims: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    """The dimensions of one snapshot, in the field's order."""
    return tuple(dim for dim in field.dims if dim not in dims)


def raw_matrices(fields: xr.Dataset, dims: tuple[Hashable, ...]) -> dict[Hashable, Matrix]:
    """Each variable as snapshots (``dims``, flattened) by cells, with NaN for undeclared fills."""
    bare = xr.Dataset({name: field.variable for name, field in fields.data_vars.items()})
    is_lazy = any(field.chunks is not None for field in bare.data_vars.values())
    if is_lazy and bare.nbytes > (limit := load_limit()):
        budget = min(max(limit // 2, _BUDGET_RANGE[0]), _BUDGET_RANGE[1])
        return {name: _tiled(field, dims, budget) for name, field in bare.data_vars.items()}
    require_memory(
        4 * sum(field.size for field in bare.data_vars.values()),
        "These fields, to be worked on in memory,",
        "Open them with chunks={}, so that dask reads them piece by piece.",
    )
    n_samples = math.prod(bare.sizes[dim] for dim in dims)
    return {
        name: Dense(screened(field).transpose(*dims, ...).values.reshape(n_samples, -1))
        for name, field in bare.compute().data_vars.items()
    }


def _tiled(field: xr.DataArray, dims: tuple[Hashable, ...], budget: int) -> Matrix:
    from xr_regimes.numerics.fields.lazy_cycle import with_cycles_fitted
    from xr_regimes.numerics.fields.tiled import joined_rows, tile_array

    field = field.chunk("auto") if field.chunks is None else field
    field = field.copy(deep=False, data=with_cycles_fitted(field.data)).transpose(*dims, ...)
    array = joined_rows(field.data, len(dims), budget)
    return tile_array(screened_chunks(array, field.name), budget)


def load_limit() -> int:
    """Bytes of dask-backed input up to which it is loaded whole."""
    import dask

    chosen = dask.config.get(_CONFIG_KEY, None)
    if chosen is not None:
        return dask.utils.parse_bytes(chosen)
    # Loading passes the whole array through one worker, which then holds it twice.
    return min([total_memory() // 8, *(limit // 4 for limit in _worker_limits())])


def _worker_limits() -> list[int]:
    if "distributed" not in sys.modules:
        return []
    try:
        workers = sys.modules["distributed"].default_client().scheduler_info()["workers"]
    except ValueError:  # no client
        return []
    return [worker["memory_limit"] for worker in workers.values() if worker["memory_limit"]]
