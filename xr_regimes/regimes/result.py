"""The Dataset that a fit returns."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xr_regimes.metadata import attribute, units_of, words
from xr_regimes.numerics.fields import operations as ops
from xr_regimes.numerics.fields.overlap import group_sizes
from xr_regimes.provenance import provenance
from xr_regimes.regimes.methods import Outcome
from xr_regimes.regimes.record import Part, Record

_LONG_NAMES = {
    "counts": "snapshots in the regime",
    "frequency": "fraction of the non-empty snapshots",
    "inertia": "sum of squared distances to the own centroid",
    "index_std": "standard deviation of the projections on the regime",
    "scale": "divisor of the variable in distances",
    "quantization_error": "mean distance to the nearest codebook vector",
    "topographic_error": "fraction of snapshots whose two nearest units are not neighbours",
    "threshold": "similarity above which snapshots are linked",
    "n_links": "links in the graph",
    "codelength": "map equation of the modules, in bits",
}
_RESERVED = {
    *_LONG_NAMES,
    *words("regime field long_name eof eofs labels centroids codebook mean_field distance weights"),
}


def check_names(fields: xr.Dataset, method: str) -> None:
    """Refuse dimensions that a result's own names would overwrite."""
    reserved = _RESERVED | ({"row", "col"} if method == "som" else set())
    if clashes := [dim for dim in fields.dims if dim in reserved]:
        raise ValueError(
            f"The result needs the name {clashes[0]!r}, which is a dimension of the data. "
            f"Rename it first: data.rename({clashes[0]}='{clashes[0]}_index')."
        )


class Description(NamedTuple):
    centroids: list[np.ndarray]  # (regime, cell), for each variable
    squared: np.ndarray  # each row's squared distance to its own centroid
    spread: np.ndarray  # standard deviation of the rows' projections on each centroid


def describe(record: Record, outcome: Outcome) -> Description:
    """The regimes' means in the data's units, and the rows around them in the metric."""
    labels = record.on_samples(outcome.labels, -1)
    centroids = []
    for part in record.parts:
        raw, has_gaps = part.observed.raw, bool(part.observed.is_gappy.any())
        means = ops.group_means(raw, labels, outcome.n_regimes, has_gaps=has_gaps)
        means[:, part.observed.survey.n_valid == 0] = np.nan
        centroids.append(means)
    squared, spread = outcome.squared, outcome.spread
    if squared is None or spread is None:
        centres = record.to_working(centroids)
        squared, dots = record.matrix.run(
            ops.own_distances(centres, outcome.labels), ops.products(centres)
        )
        spread = dots.std(axis=0, dtype=np.float64)
    return Description(centroids, squared / record.unit**2, spread / record.unit**2)


def build_result(
    record: Record, outcome: Outcome, method: str, parameters: dict[str, Any]
) -> xr.Dataset:
    """Labels, centroids and the metric, with all that later calls need."""
    attrs = provenance(method, **parameters)
    if approximation := _approximation(record, outcome):
        attrs["approximation"] = approximation
    centroids, squared, spread = describe(record, outcome)
    counts = group_sizes(outcome.labels, outcome.n_regimes)
    described = {"long_name": "regime", "n_regimes": outcome.n_regimes, **attrs}
    variables: dict[Any, Any] = {
        "labels": record.series(outcome.labels.astype(np.int32), -1, **described),
        **_maps(record.parts, "centroids", centroids, "regime"),
        "counts": ("regime", counts),
        "frequency": ("regime", counts / record.rows.size),
        "distance": record.series(np.sqrt(squared), np.nan, long_name="distance to own centroid"),
        "inertia": np.nansum(squared),
        **_maps(record.parts, "mean_field", [_mean_field(part) for part in record.parts], None),
        "index_std": ("regime", spread),
        **_metric(record),
        **outcome.scalars,
    }
    coords: dict[Hashable, Any] = {"regime": np.arange(outcome.n_regimes)}
    if outcome.codebook is not None:
        variables |= _maps(record.parts, "codebook", record.to_raw(outcome.codebook), "regime")
        row, col = np.divmod(coords["regime"], parameters["shape"][1])
        coords |= {"row": ("regime", row), "col": ("regime", col)}
    if len(record.parts) > 1:
        coords |= field_coords([part.grid for part in record.parts])
    return _assemble(variables, coords, attrs)


def field_coords(grids: list[xr.DataArray]) -> dict[Hashable, Any]:
    """What each variable's own attrs said, once several share an array."""
    long_names = [
        attribute(grid, "long_name") or attribute(grid, "standard_name").replace("_", " ")
        for grid in grids
    ]
    return {
        "field": np.array([str(grid.name) for grid in grids], object),
        "units": ("field", np.array([units_of(grid) for grid in grids], object)),
        "long_name": ("field", np.array(long_names, object)),
    }


def _assemble(variables: dict, coords: dict, attrs: dict) -> xr.Dataset:
    """One Dataset, in which the result's own names come before any coordinate of the input."""
    inherited: dict = {}
    for array in variables.values():
        inherited |= dict(array.coords.variables) if isinstance(array, xr.DataArray) else {}
    inherited = {name: coord for name, coord in inherited.items() if name not in _RESERVED}
    bare = {name: getattr(array, "variable", array) for name, array in variables.items()}
    result = xr.Dataset(bare, inherited | coords, attrs)
    for name in _LONG_NAMES.keys() & result.keys():
        result[name].attrs["long_name"] = _LONG_NAMES[name]
    return result


def _mean_field(part: Part) -> np.ndarray:
    return np.where(part.observed.survey.n_valid > 0, part.observed.survey.mean, np.nan)


def _approximation(record: Record, outcome: Outcome) -> str:
    if record.eofs is not None and not record.parts[0].observed.raw.in_memory:
        return "EOFs from two rounds of subspace iteration"
    return outcome.approximation


def _metric(record: Record) -> dict[Hashable, Any]:
    parts = record.parts
    scales = [part.scale for part in parts]
    metric = _maps(
        parts, "weights", [p.weights for p in parts], None, "weight in squared distances"
    )
    weights = metric.get("weights")
    if weights is not None and "field" in weights.dims and (weights == weights[0]).all():
        metric["weights"] = weights[0]
    metric["scale"] = ("field", scales) if len(parts) > 1 else scales[0]
    if record.eofs is not None:
        cells = record.on_cells(record.eofs.astype(np.float64))
        metric |= _maps(parts, "eofs", cells, "eof", "orthonormal EOF of the weighted fields")
    return metric


def _maps(
    parts: list[Part], kind: str, values: list[np.ndarray], dim: str | None, long_name: str = ""
) -> dict[Hashable, Any]:
    """Arrays over each part's cells as one variable, or as one each if the grids differ."""
    leading = () if dim is None else (dim,)
    maps = [
        xr.DataArray(
            array.reshape(array.shape[:-1] + part.grid.shape),
            part.grid.coords,
            leading + part.grid.dims,
            attrs={"long_name": long_name} if long_name else part.grid.attrs,
        )
        for part, array in zip(parts, values, strict=True)
    ]
    if len(maps) == 1:
        return {kind: maps[0]}
    if any(set(other.dims) != set(maps[0].dims) for other in maps):
        return {f"{part.name}_{kind}": array for part, array in zip(parts, maps, strict=True)}
    stacked = np.stack([array.transpose(*maps[0].dims).values for array in maps], len(leading))
    coords = {name: c for array in maps for name, c in array.coords.variables.items()}
    attrs = {
        key: value
        for key, value in maps[0].attrs.items()
        if all(np.array_equal(value, other.attrs.get(key, "")) for other in maps)
    }
    return {
        kind: xr.DataArray(stacked, coords, (*leading, "field", *parts[0].grid.dims), attrs=attrs)
    }
