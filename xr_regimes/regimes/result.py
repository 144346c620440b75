"""The Dataset that a fit returns."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xr_regimes.metadata import words
from xr_regimes.numerics.fields import operations as ops
from xr_regimes.numerics.fields.overlap import group_sizes
from xr_regimes.provenance import provenance
from xr_regimes.regimes.layout import combined, field_coords
from xr_regimes.regimes.methods import Outcome
from xr_regimes.regimes.record import Record

_LONG_NAMES = {
    "counts": "snapshots in the regime",
    "frequency": "fraction of the non-empty snapshots",
    "inertia": "sum of squared distances to the own centroid",
    "index_std": "standard deviation of the projections on the regime",
    "weights": "weight in squared distances",
    "eofs": "orthonormal EOF of the weighted fields",
    "scale": "divisor of the variable in distances",
    "quantization_error": "mean distance to the nearest codebook vector",
    "topographic_error": "fraction of snapshots whose two nearest units are not neighbours",
    "threshold": "similarity above which snapshots are linked",
    "n_links": "links in the graph",
    "codelength": "map equation of the modules, in bits",
}
_RESERVED = {
    *_LONG_NAMES,
    *words("regime field long_name eof labels centroids codebook mean_field distance"),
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
    counts, scales = group_sizes(outcome.labels, outcome.n_regimes), [p.scale for p in record.parts]
    described = {"long_name": "regime", "n_regimes": outcome.n_regimes, **attrs}
    labels = record.series(outcome.labels.astype(np.int32), -1, **described)
    distance = record.series(np.sqrt(squared), np.nan, long_name="distance to own centroid")
    maps = _maps(record, centroids, outcome.codebook)
    variables: dict = {
        "labels": labels.variable,
        **maps.data_vars.variables,
        "counts": ("regime", counts),
        "frequency": ("regime", counts / record.rows.size),
        "distance": distance.variable,
        "inertia": np.nansum(squared),
        "index_std": ("regime", spread),
        "scale": ("field", scales) if len(scales) > 1 else scales[0],
        **outcome.scalars,
    }
    # The result's own names come before any coordinate of the input.
    inherited = {**labels.coords.variables, **maps.coords.variables}
    coords: dict = {name: coord for name, coord in inherited.items() if name not in _RESERVED}
    coords["regime"] = np.arange(outcome.n_regimes)
    if outcome.codebook is not None:
        row, col = np.divmod(coords["regime"], parameters["shape"][1])
        coords |= {"row": ("regime", row), "col": ("regime", col)}
    if len(record.parts) > 1:
        coords |= field_coords({part.name: part.grid for part in record.parts})
    result = xr.Dataset(variables, coords, attrs)
    for name in _LONG_NAMES.keys() & result.keys():
        result[name].attrs["long_name"] = _LONG_NAMES[name]
    return result


def _approximation(record: Record, outcome: Outcome) -> str:
    if record.eofs is not None and not record.parts[0].observed.raw.in_memory:
        return "EOFs from two rounds of subspace iteration"
    return outcome.approximation


def _maps(record: Record, centroids: list[np.ndarray], codebook: np.ndarray | None) -> xr.Dataset:
    """Everything that has a value per cell."""
    surveys = [part.observed.survey for part in record.parts]
    kinds = {  # leading dimensions, and one array for each variable
        "centroids": (("regime",), centroids),
        "mean_field": ((), [np.where(s.n_valid > 0, s.mean, np.nan) for s in surveys]),
        "weights": ((), [part.weights for part in record.parts]),
    }
    if codebook is not None:
        kinds["codebook"] = ("regime",), record.to_raw(codebook)
    if record.eofs is not None:
        kinds["eofs"] = ("eof",), record.on_cells(record.eofs.astype(np.float64))
    by_name = {}
    for index, (name, grid, *_) in enumerate(record.parts):
        variables = {
            kind: xr.Variable(
                leading + grid.dims,
                arrays[index].reshape(arrays[index].shape[:-1] + grid.shape),
                {} if kind in _LONG_NAMES else grid.attrs,
            )
            for kind, (leading, arrays) in kinds.items()
        }
        coords = {n: c for n, c in grid.coords.variables.items() if n not in _RESERVED}
        by_name[name] = xr.Dataset(variables, coords)
    maps = combined(by_name, "centroids")
    if "field" in maps.dims and (maps["weights"] == maps["weights"][0]).all():
        maps["weights"] = maps["weights"].isel(field=0, drop=True)
    return maps
