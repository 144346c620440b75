"""Fields as the matrix that the algorithms work on, and the way back."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xr_regimes.numerics.fields import operations as ops
from xr_regimes.numerics.fields.matrix import Dense, Matrix
from xr_regimes.numerics.fields.standardize import Columns, standardize_dense
from xr_regimes.regimes.axes import chronological
from xr_regimes.regimes.gaps import Observed, observe, usable_cells
from xr_regimes.regimes.storage import raw_matrices, space_dims
from xr_regimes.regimes.variables import portable_attrs, portable_coords
from xr_regimes.vectors import vector_pairs


class Part(NamedTuple):
    """One variable: its grid, its raw values, and how it enters the distance."""

    name: Hashable
    grid: xr.DataArray
    observed: Observed
    weights: np.ndarray  # per cell, 0 where unused
    scale: float
    columns: Columns


@dataclass(frozen=True)
class Record:
    """Centred and weighted snapshots, whose plain distances are ``unit`` times the metric's."""

    fields: xr.Dataset
    dims: tuple[Hashable, ...]
    parts: list[Part]
    rows: np.ndarray  # the flat sample position of each row
    chronology: np.ndarray  # rows from oldest to newest
    unit: float
    matrix: Matrix
    eofs: np.ndarray | None = None  # if set, the matrix holds scores on these
    shared: dict[str, Any] = field(default_factory=dict)  # work that a sweep's fits reuse

    def in_eofs(self, scores: np.ndarray, eofs: np.ndarray) -> Record:
        """The record with its snapshots replaced by their scores."""
        return replace(self, matrix=Dense(np.ascontiguousarray(scores)), eofs=eofs)

    def reduced(self, vectors: np.ndarray) -> np.ndarray:
        """Vectors over the working columns, in the matrix's own coordinates."""
        return vectors if self.eofs is None else vectors @ self.eofs.T

    def to_working(self, values: list[np.ndarray]) -> np.ndarray:
        """Raw ``(n, cell)`` arrays, one per part, as points like the matrix's rows."""
        pieces = [
            (raw[:, part.columns.source] - part.columns.mean) * part.columns.factor
            for part, raw in zip(self.parts, values, strict=True)
        ]
        return self.reduced(np.hstack(pieces))

    def to_raw(self, points: np.ndarray) -> list[np.ndarray]:
        """Points like the matrix's rows as ``(n, cell)`` arrays in the data's units."""
        points = points if self.eofs is None else points @ self.eofs
        mean, factor = (np.concatenate([p.columns[i] for p in self.parts]) for i in (1, 2))
        return self.on_cells(points / factor + mean)

    def on_cells(self, vectors: np.ndarray) -> list[np.ndarray]:
        """Vectors over the working columns as ``(n, cell)`` arrays, NaN at unused cells."""
        arrays, start = [], 0
        for part in self.parts:
            source = part.columns.source
            array = np.full((len(vectors), part.grid.size), np.nan, vectors.dtype)
            array[:, source] = vectors[:, start : start + source.size]
            arrays.append(array)
            start += source.size
        return arrays

    def on_samples(self, values: np.ndarray, missing: float) -> np.ndarray:
        """One value per row as one per flat sample position."""
        out = np.full(self.parts[0].observed.raw.shape[0], missing, values.dtype)
        out[self.rows] = values
        return out

    def series(self, values: np.ndarray, missing: float, **attrs: Any) -> xr.DataArray:
        """One value per row on the input's sample coordinates, in the input's order."""
        shape = [self.fields.sizes[dim] for dim in self.dims]
        coords = portable_coords(self.fields, self.dims)
        array = xr.DataArray(self.on_samples(values, missing).reshape(shape), coords, self.dims)
        order = [dim for dim in self.fields[self.parts[0].name].dims if dim in self.dims]
        return array.assign_attrs(attrs).transpose(*order)


def grid_of(field: xr.DataArray, dims: tuple[Hashable, ...]) -> xr.DataArray:
    """A field's cells, attrs and coordinates without its values or its length-1 dimensions."""
    space = space_dims(field, dims)
    blank = np.broadcast_to(np.nan, [field.sizes[dim] for dim in space])
    coords = portable_coords(field, space)
    return xr.DataArray(blank, coords, space, field.name, portable_attrs(field.attrs)).squeeze()


def thinned(obj: Any, dims: tuple[Hashable, ...], most: int) -> tuple[Any, int]:
    """Every n-th time, so that about ``most`` snapshots are left; and n."""
    stride = max(1, -(-math.prod(obj.sizes[dim] for dim in dims) // most))
    return obj.isel({dims[-1]: slice(None, None, stride)}), stride


def build_record(
    fields: xr.Dataset,
    dims: tuple[Hashable, ...],
    weights: Mapping[Hashable, np.ndarray],
    gaps: str,
    *,
    scales: Mapping[Hashable, float] | None = None,
    dtype: type = np.float32,
    drop_static: bool = False,
) -> Record:
    """Read the fields and weight them. Given ``scales``, the weights are final as well.

    ``drop_static`` leaves out variables that never change, such as a bathymetry that
    ``open_mfdataset`` has repeated along time.
    """
    observed, has_data = observe(raw_matrices(fields, dims), gaps)
    varying = {name: seen for name, seen in observed.items() if seen.survey.variance.any()}
    if drop_static and varying:
        observed, fields = varying, fields[list(varying)]
    used = {name: usable_cells(name, observed[name], weights[name], gaps) for name in observed}
    if scales is None:
        used = {name: values / values[values > 0].mean() for name, values in used.items()}
    totals = {name: float(used[name] @ observed[name].survey.variance) for name in observed}
    scales = scales or _scales(fields, totals)
    # A power of two brings the values near 1, so float32 squares neither overflow nor vanish.
    total = sum(totals[name] / scales[name] ** 2 for name in observed)
    unit = 2.0 ** -round(math.log2(total) / 2) if total > 0 else 1.0
    parts = [
        Part(
            name,
            grid_of(fields[name], dims),
            observed[name],
            used[name],
            scales[name],
            _columns(observed[name].survey, used[name], unit / scales[name]),
        )
        for name in observed
    ]
    oldest_first = chronological(fields, dims)
    oldest_first = oldest_first[has_data[oldest_first]]
    pieces: list = [(part.observed.raw, part.columns) for part in parts]
    if pieces[0][0].in_memory:
        matrix: Matrix = standardize_dense(pieces, oldest_first, dtype)
        return Record(fields, dims, parts, oldest_first, np.arange(oldest_first.size), unit, matrix)
    from xr_regimes.numerics.fields.tiled import standardize_tiled

    rows = np.flatnonzero(has_data)
    matrix = standardize_tiled(pieces, rows, dtype)
    return Record(fields, dims, parts, rows, np.searchsorted(rows, oldest_first), unit, matrix)


def _scales(fields: xr.Dataset, totals: dict[Hashable, float]) -> dict[Hashable, float]:
    """Divisors that give each of several variables unit total variance, a pair on average."""
    if len(totals) == 1:
        return dict.fromkeys(totals, 1.0)
    shared = dict(totals)
    for u, v in vector_pairs(fields):
        shared[u] = shared[v] = (totals[u] + totals[v]) / 2
    return {name: math.sqrt(total) or 1.0 for name, total in shared.items()}


def _columns(survey: ops.Survey, weights: np.ndarray, multiplier: float) -> Columns:
    # Ordered by their values, cells give the same rounding however the file lays them out.
    source = np.flatnonzero(weights > 0)
    source = source[np.argsort(survey.first[source] - survey.mean[source])]
    return Columns(source, survey.mean[source], np.sqrt(weights[source]) * multiplier)
